"""A table with free text is searched both ways, and a model of text reads its column."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from learnmart import ActiveReuse, Market, Model
from learnmart.cli.main import cli
from learnmart.errors import FormatError
from learnmart.specs.disclosure import describe_specification
from learnmart.specs.specification import Specification

pytestmark = pytest.mark.slow
WORDS = ["soup", "bread", "salt", "oven", "dish", "menu", "waiter", "table", "dessert", "wine"]


def tickets(seed):
    random = np.random.default_rng(seed)
    tones = random.choice(["good", "awful"], 200)
    texts = [f"The {' and the '.join(random.choice(WORDS, 4))} were {tone} today" for tone in tones]
    return pd.DataFrame({"text": texts, "channel": random.choice(["mail", "phone"], 200)}), tones


MINE, TRUTH = tickets(0)


@pytest.fixture
def folder(tmp_path):
    with Market(tmp_path / "market") as market:
        rows, tones = tickets(1)
        market.publish("acme/table", rows, tones, exact=True)
        assert market.specify(MINE).text is None
        market.publish("acme/text", rows["text"].tolist(), tones, exact=True)
        yield market


def test_both_kinds_are_found_within_one_budget(folder):
    assert [(hit.name, hit.fits) for hit in folder.search(MINE)] == [
        ("acme/table", True),
        ("acme/text", True),
    ]
    assert [hit.name for hit in folder.search(MINE, kind="text")] == ["acme/text"]
    query = Specification.from_bytes(folder.specify(iter([MINE[:100], MINE[100:]])).to_bytes())
    assert query.privacy.epsilon == query.text.privacy.epsilon == pytest.approx(1.43, abs=0.01)
    assert "epsilon 2.1," in " ".join(describe_specification(query))
    assert {hit.name for hit in folder.search(query)} == {"acme/table", "acme/text"}

    unprotected = json.loads(query.to_bytes())
    unprotected["text"]["privacy"] = None
    with pytest.raises(FormatError, match="has noise if"):
        Specification.from_bytes(json.dumps(unprotected).encode())


def test_a_session_uses_both_kinds(folder):
    reuse = ActiveReuse(MINE, folder.shortlist(MINE, kind="text", labels=TRUTH), classes=["awful", "good"])
    assert [model.ref for model in reuse.models] == ["acme/text@1"]
    assert reuse.model().score(MINE, TRUTH) == 1


@pytest.mark.parametrize("start", [["--model", "acme/text"], ["--owner", "acme"]])
def test_adapting_a_file_with_more_columns(folder, tmp_path, start):
    MINE.assign(id=range(1000, 1200), tone=TRUTH).to_csv(file := tmp_path / "mine.csv", index=False)
    words = ["adapt", file, *start, "--oracle", "tone", "--budget", 2, "-o", tmp_path / "mine.lw"]
    result = CliRunner().invoke(cli, [*map(str, words), "--market", folder.location])
    assert result.exit_code == 0, result.output
    assert Model.load(tmp_path / "mine.lw").score(MINE, TRUTH) == 1


def test_a_mixture_of_text_models_asks_for_the_column(folder, tmp_path):
    folder.yank("acme/table")
    MINE.to_csv(rows := tmp_path / "mine.csv", index=False)
    command = ["predict", "mixture", str(rows), "--market", folder.location]
    assert "Name its column with --text" in CliRunner().invoke(cli, command).stderr
    assert "Using acme/text@1" in CliRunner().invoke(cli, [*command, "--text", "text"]).stderr
