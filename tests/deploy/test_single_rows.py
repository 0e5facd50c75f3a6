"""A few rows go through one prepared graph, and must get what the steps give."""

import copy
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnmart.data.mapping import ColumnMapping, ColumnRule
from learnmart.errors import DataError
from learnmart.mapping.models import apply_mapping
from learnmart.models.model import run_all
from learnmart.models.program import Program
from tests.models.building import train_model
from tests.models.samples import people

FRAME, AMOUNT = people(seed=2, gaps=True)
NUMBERS = (
    st.none() | st.booleans() | st.integers(-99, 99) | st.floats(width=32) | st.sampled_from(["3", "NA"])
)
WORDS = st.none() | st.sampled_from(["Lima", " OSLO ", "", "gold  PLUS", "basic", "L", 1, 1.0, True, np.nan])
RECORDS = st.fixed_dictionaries({name: WORDS if name in ("city", "plan") else NUMBERS for name in FRAME})
RULES = (
    ColumnRule(column="age", source="age", scale=2.0, offset=1.0),
    ColumnRule(column="city", source="city", values={"1": "Oslo", "L": "Lima"}),
    ColumnRule(column="level", fill=2.0),
)


@pytest.fixture(scope="module")
def models(adapted, regression_model):
    prepared = adapted, regression_model, apply_mapping(adapted, ColumnMapping(rules=RULES))
    for model in prepared:
        model.predict(FRAME[:1])
    return prepared


@pytest.mark.slow
@given(RECORDS)
def test_a_record_gets_what_the_steps_give(models, record):
    for model in models:
        for rows in ([record], pd.DataFrame([record])):
            (expected,) = run_all([model], rows)
            with mock.patch.object(Program, "run", side_effect=AssertionError("The steps were run.")):
                found = model.outputs(rows)
            np.testing.assert_allclose(found, expected, atol=1e-5, rtol=1e-5)


@pytest.mark.slow
def test_only_the_first_call_runs_the_steps_and_every_call_says_the_same(monkeypatch):
    frame = FRAME.assign(day=pd.date_range("2020", periods=300, freq="37h", tz="Asia/Tokyo"))
    model = train_model(frame, AMOUNT + frame.day.dt.hour)
    expected, first = run_all([model], frame)[0][:, 0], model.predict(frame[:3])
    assert copy.deepcopy(model).predict(frame[:3]).tolist() == first.tolist()
    monkeypatch.delattr(Program, "run")
    assert model.predict(frame[:3]).tolist() == first.tolist()
    assert model.predict(frame[:8].rename(columns=str.upper).to_dict("records")) == pytest.approx(
        expected[:8], abs=1e-4
    )
    assert model.predict(frame[:3].astype(str).replace("nan", None)) == pytest.approx(first, abs=1e-4)


@pytest.mark.parametrize(
    ("rows", "fault"),
    [
        (FRAME[:1].drop(columns="age"), "lacks 'age'"),
        (FRAME[:1].assign(age="old"), "Column 'age' holds 'old'"),
        (FRAME[:1].assign(AGE=1), "have the same name"),
    ],
)
def test_bad_rows_get_the_usual_error(table_model, rows, fault):
    table_model.predict(FRAME[:1])
    with pytest.raises(DataError, match=fault):
        table_model.predict(rows)
