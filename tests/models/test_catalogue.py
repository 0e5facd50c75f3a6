"""Holds the table in docs/models.md to the truth."""

import re
from pathlib import Path

import numpy as np
import pytest

from learnmart.errors import ModelError, PrivacyError
from learnmart.models.disclosure import describe_model
from tests.deploy.support import assert_exports
from tests.models.building import convert_model
from tests.models.catalogue import CONVERTS, HOLDS_ROWS, REFUSED
from tests.models.recipes import data_for, fitted

DOCS = Path(__file__).parents[2] / "docs" / "models.md"


def cases(groups):
    listed = [
        pytest.param(case, id=f"{row[:24]}-{n}") for row in groups for n, case in enumerate(groups[row])
    ]
    return pytest.mark.parametrize("case", listed)


def test_the_docs_list_exactly_these_verdicts():
    rows = re.findall(r"^\| (.+?) \| (converts|keeps rows|refused) \|", DOCS.read_text(), re.MULTILINE)
    verdicts = {"converts": CONVERTS, "keeps rows": HOLDS_ROWS, "refused": REFUSED}
    assert rows == [(row, verdict) for verdict, groups in verdicts.items() for row in groups]


@cases(CONVERTS)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_converted_model_agrees_on_rows_that_conversion_never_saw(case, tmp_path):
    original, X, y = fitted(*case)
    model = convert_model(original, X, y)
    fresh, _ = data_for(*case[:2], seed=1)
    if hasattr(original, "predict_proba"):
        np.testing.assert_allclose(model.predict_proba(fresh), original.predict_proba(fresh), atol=1e-4)
    elif case[1]:
        assert model.predict(fresh).tolist() == original.predict(fresh).tolist()
    else:
        np.testing.assert_allclose(model.predict(fresh), original.predict(fresh), rtol=1e-4)
    assert model.manifest.agreement.same == 1
    assert_exports(model, fresh, tmp_path)


@cases(HOLDS_ROWS)
def test_a_model_that_keeps_rows_needs_the_owner_to_insist(case):
    original, X, y = fitted(*case)
    with pytest.raises(PrivacyError, match="allow-rows"):
        convert_model(original, X, y)
    model = convert_model(original, X, y, allow_rows=True)
    assert model.score(X, y) == pytest.approx(original.score(X, y), abs=0.02)
    assert any("TRAINING ROWS" in line for line in describe_model(model))


@cases(REFUSED)
def test_a_refusal_is_one_line_with_advice(case):
    with pytest.raises(ModelError, match=r"^The model cannot be converted: it [^\n]+\. [A-Z][^\n]+\.$"):
        convert_model(*fitted(*case))
