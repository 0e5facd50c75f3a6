"""A guess is not a result: columns of unknown codes, and mixtures that do not fit."""

import copy
import stat
from pathlib import Path

import httpx2
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import learnmart
from learnmart.errors import UnknownCodesError
from learnmart.server.hosting.app import create_app
from learnmart.server.running import serving
from tests import samples
from tests.models.building import convert_model
from tests.models.recipes import exported, logistic
from tests.models.samples import bands, people

FRAME, AMOUNT = people(seed=1)
RENAMED = FRAME.replace({"basic": "Starter", "Gold plus": "Business"})


def test_every_way_to_predict_refuses_and_a_copy_insists(table_model):
    for call in (
        table_model.predict,
        table_model.predict_proba,
        lambda X: table_model.score(X, ["low"] * len(X)),
    ):
        for rows in (RENAMED, RENAMED[:12].to_dict("records"), RENAMED.astype({"plan": "category"})):
            with pytest.raises(
                UnknownCodesError, match=r"codes in 'plan'.*'Starter'.*allowing_unknown_codes"
            ):
                call(rows)
    insisting = copy.deepcopy(table_model.allowing_unknown_codes())
    assert insisting.predict(RENAMED).tolist() == table_model.decide(table_model.outputs(RENAMED)).tolist()
    with pytest.raises(UnknownCodesError):
        table_model.predict(RENAMED)


@pytest.mark.parametrize(
    "rows",
    [
        RENAMED[:1],
        RENAMED[:10],
        pd.concat([RENAMED, FRAME[:1]]),
        FRAME.assign(plan=FRAME.plan.str.upper()),
        FRAME.assign(plan=None),
        FRAME.assign(plan="NA"),
        FRAME.assign(city=[f"village {number}" for number in range(len(FRAME))]),
    ],
    ids=["one", "a few", "one known", "respelt", "gaps", "marked gaps", "rare codes"],
)
def test_ordinary_rows_with_new_codes_are_answered(table_model, rows):
    assert len(table_model.predict(rows)) == len(rows)


def test_gaps_do_not_count_as_known_codes(table_model):
    with pytest.raises(UnknownCodesError):
        table_model.predict(RENAMED.assign(plan=RENAMED.plan.mask(RENAMED.index % 2 == 0)))


def test_a_mapping_makes_codes_known_and_the_old_ones_stay_so(table_model):
    rule = learnmart.ColumnRule(column="plan", source="plan", values={"Starter": "basic"})
    level = learnmart.ColumnRule(column="level", source="level", values={"none": 0})
    model = learnmart.apply_mapping(table_model, learnmart.ColumnMapping(rules=(rule, level)))
    assert len(model.predict(RENAMED)) == len(model.predict(FRAME)) == len(FRAME)
    with pytest.raises(UnknownCodesError, match="'level', such as 'some'"):
        model.predict(FRAME.assign(level="some"))


@pytest.mark.slow
def test_codes_inside_a_graph_and_codes_that_are_numbers_count_too():
    X, y = FRAME[["plan", "level"]], bands(AMOUNT)
    original = make_pipeline(make_column_transformer((OneHotEncoder(), list(X))), logistic()).fit(X, y)
    for model in convert_model(original, X, y), convert_model(exported(original, X), X, y):
        assert model.predict(X).tolist() == original.predict(X).tolist()
        with pytest.raises(UnknownCodesError, match="'plan'"):
            model.predict(RENAMED)
    with pytest.raises(UnknownCodesError, match="'level'"):
        convert_model(original, X, y).predict(X.assign(level=X.level + 10))


def test_a_model_adapted_to_the_new_codes_takes_them(table_model):
    reuse = learnmart.ActiveReuse(RENAMED.assign(city="Bern"), [table_model])
    reuse.tell(dict(enumerate(bands(AMOUNT)[:20])))
    assert reuse.model().score(RENAMED.assign(city="Bern"), bands(AMOUNT)) > 0.6


def test_the_command_refuses_and_keeps_its_output_private(table_model, run):
    table_model.save("mine.lw")
    RENAMED.to_csv("new.csv", index=False)
    refused = run("predict", "mine.lw", "new.csv")
    assert (refused.exit_code, refused.stdout) == (3, "")
    assert all(words in refused.stderr for words in ("'plan'", "learnmart map", "--allow-unknown-codes"))
    assert run("predict", "mine.lw", "new.csv", "--allow-unknown-codes", "-o", "out.csv").exit_code == 0
    assert len(pd.read_csv("out.csv")) == len(RENAMED)
    assert stat.S_IMODE(Path("out.csv").stat().st_mode) == 0o600


@pytest.mark.slow
def test_a_file_is_judged_whole_though_it_is_read_in_pieces(table_model, run):
    table_model.save("mine.lw")
    pd.concat([*[RENAMED] * 500, FRAME]).to_parquet("sorted.parquet", index=False)
    assert run("predict", "mine.lw", "sorted.parquet", "-o", "out.parquet").exit_code == 0
    assert len(pd.read_parquet("out.parquet")) == 501 * len(FRAME)


def test_the_host_refuses_too(table_model):
    with serving(create_app({"a": table_model, "b": table_model.allowing_unknown_codes()})) as address:
        rows = RENAMED.to_dict("records")
        refused, answered = (httpx2.post(f"{address}/v2/models/{name}/predict", json=rows) for name in "ab")
    assert (refused.status_code, answered.status_code) == (400, 200)
    assert "'plan'" in refused.json()["error"]


@pytest.mark.slow
def test_a_mixture_must_fit_though_no_member_need(run):
    with learnmart.Market() as market:
        for topic in ("books", "kitchen"):
            market.publish(f"shop/{topic}", *samples.reviews(topic).to_dict("list").values(), exact=True)
        both = pd.concat([samples.reviews(topic, seed=1) for topic in ("books", "kitchen")])
        assert not any(hit.fits for hit in market.search(both["text"]))
    both[["text"]].to_csv("both.csv", index=False)
    samples.reviews("travel")[["text"]].to_csv("other.csv", index=False)

    assert run("predict", "mixture", "both.csv", "-o", "out.csv").exit_code == 0
    assert np.mean(pd.read_csv("out.csv")["prediction"] == both["label"].to_numpy()) > 0.9
    refused = run("predict", "mixture", "other.csv")
    assert (refused.exit_code, refused.stdout) == (6, "") and "--allow-unfit" in refused.stderr
    assert run("predict", "mixture", "other.csv", "--allow-unfit").stdout.startswith("prediction,")
