"""A mapping that is given: what it does to a model, and its file."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnmart import Model, evaluate
from learnmart.data.dataset import as_dataset
from learnmart.data.mapping import ColumnMapping, ColumnRule
from learnmart.data.schema import Column, Schema
from learnmart.errors import DataError, UsageError
from learnmart.learn.training import train_model
from learnmart.mapping.files import read_map, write_map
from learnmart.mapping.models import apply_mapping, propose_mapping
from learnmart.mapping.proposal import Guess, Proposal
from learnmart.market.peer.exporting import export_learnware
from tests.churn import customers, exported

ROWS, LEFT = customers(200, seed=1)


def mapping(**rules):
    return ColumnMapping(rules=[ColumnRule(column=name, **rule) for name, rule in rules.items()])


BY_HAND = mapping(
    MonthlyCharges={"source": "fee", "scale": 0.01},
    RouterTemperature={"source": "kelvin", "offset": -273.15},
    PaperlessBilling={"source": "paperless", "values": {"true": "Yes", "false": "No"}},
    SeniorCitizen={"source": "senior", "values": {"y": 1, "n": 0}},
    Region={"fill": "West"},
    age={},
)
MINE = ROWS.assign(
    fee=ROWS["MonthlyCharges"] * 100,
    kelvin=ROWS["RouterTemperature"] + 273.15,
    paperless=ROWS["PaperlessBilling"].eq("Yes"),
    senior=ROWS["SeniorCitizen"].map({0: "N", 1: "Y"}),
).drop(columns=[rule.column for rule in BY_HAND.rules])


def test_a_mapped_model_takes_the_users_layout_and_keeps_it_when_saved(churn, tmp_path):
    apply_mapping(churn, BY_HAND).save(tmp_path / "mapped.lw")
    mapped = Model.load(tmp_path / "mapped.lw")
    assert set(mapped.feature_names_in_) == set(MINE)
    expected = churn.predict_proba(ROWS.assign(Region="West", age=np.nan))
    np.testing.assert_allclose(mapped.predict_proba(MINE), expected, atol=1e-6)
    with pytest.raises(DataError, match="lacks 'fee', 'kelvin'"):
        mapped.predict(MINE.drop(columns=["fee", "kelvin"]))


@pytest.mark.parametrize(
    "spelled", [{True: 1, False: 0}, {True: "TRUE", False: "FALSE"}, {True: "1.0", False: "0"}]
)
def test_a_truth_value_is_one_code_however_it_was_read(churn, spelled):
    mapped = apply_mapping(churn, BY_HAND)
    other = MINE.assign(paperless=MINE["paperless"].map(spelled))
    np.testing.assert_array_equal(mapped.predict_proba(other), mapped.predict_proba(MINE))


@pytest.mark.parametrize("rules", [BY_HAND.rules[:4], BY_HAND.rules[1:]], ids=["all columns", "two absent"])
def test_a_mapping_does_not_disguise_training_rows(rules):
    mapped = apply_mapping(train_model(as_dataset(ROWS), LEFT), ColumnMapping(rules=rules))
    mine = MINE.round({"kelvin": 0}).join(ROWS[["MonthlyCharges", "Region", "age"]])
    mine["gender"] = mine["gender"].str.upper()
    with pytest.raises(DataError, match="200 of the 200 rows are among the training rows"):
        evaluate(mapped, mine, LEFT)
    others = pd.DataFrame({name: np.roll(mine[name], at) for at, name in enumerate(mine)})
    assert evaluate(mapped, others, LEFT).seen_rows == 0


def test_a_mapped_model_can_be_mapped_again(churn):
    once = apply_mapping(churn, BY_HAND)
    again = mapping(
        fee={"source": "net", "scale": 2, "offset": 100},
        senior={"source": "old", "values": {"aged": "y"}},
        kelvin={"fill": 300},
    )
    third = MINE.assign(net=(MINE["fee"] - 100) / 2, old=MINE["senior"].replace("Y", "aged"))
    np.testing.assert_allclose(
        apply_mapping(once, again).predict_proba(third.drop(columns=["fee", "senior", "kelvin"])),
        once.predict_proba(MINE.assign(kelvin=300)),
        atol=1e-6,
    )


def test_dates_and_text_can_be_renamed_or_absent():
    table = pd.DataFrame({"n": range(60), "day": pd.date_range("2024", periods=60)})
    table["note"] = [f"the kettle {'broke' if n % 2 else 'works'} after {n} days" for n in range(60)]
    model = train_model(as_dataset(table), table["n"] % 2)
    renamed = apply_mapping(model, mapping(day={"source": "when"}, note={"source": "body"}))
    theirs = table.rename(columns={"day": "when", "note": "body"})
    np.testing.assert_array_equal(renamed.predict_proba(theirs), model.predict_proba(table))
    np.testing.assert_array_equal(
        apply_mapping(model, mapping(day={}, note={})).predict_proba(table[["n"]]),
        model.predict_proba(table.assign(day=pd.NaT, note="")),
    )


def test_an_export_holds_the_mapping(churn, tmp_path):
    # The export is compared with the mapped model before it is written.
    export_learnware(apply_mapping(churn, BY_HAND), tmp_path / "mapped.zip", MINE, exact=True)
    assert (tmp_path / "mapped.zip").exists()


def test_a_mapping_for_other_columns_is_refused(churn):
    with pytest.raises(DataError, match="for 'Monthly', which the model does not take"):
        apply_mapping(churn, mapping(Monthly={"source": "fee"}))
    with pytest.raises(DataError, match="lacks 'price'"):
        propose_mapping(churn, MINE, mapping(MonthlyCharges={"source": "price"}))
    with pytest.raises(UsageError, match="no column at all"):
        apply_mapping(churn, mapping(**{name: {} for name in ROWS}))


def test_a_proposal_comes_back_from_its_file(churn, tmp_path):
    proposal = propose_mapping(churn, exported(ROWS))
    write_map(tmp_path / "map.toml", proposal, churn.manifest.inputs, churn.ref)
    stored, ref = read_map(tmp_path / "map.toml")
    assert (tuple(rule for rule in stored.rules if rule.changes), ref) == (
        proposal.mapping.rules,
        "acme/churn@1",
    )


@given(st.text(min_size=1), st.text(min_size=1), st.dictionaries(st.text(), st.text(), max_size=3))
def test_any_name_stays_text_in_the_file(tmp_path, column, source, values):
    rule = ColumnRule(column=column, source=source, values=values)
    proposal = Proposal(guesses=[Guess(rule=rule, sure=True, evidence="", importance=1)])
    write_map(
        tmp_path / "map.toml",
        proposal,
        Schema(kind="table", columns=[Column(name=column, type="text")]),
        None,
    )
    assert read_map(tmp_path / "map.toml")[0].rules == (rule,)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[columns.age\n", "line 1"),
        ("[columns.age]\nform = 'years'", "columns.age.form"),
        ("[columns.age]\nscale = 'twelve'", "columns.age.scale"),
        ("[columns.age]\nscale = inf", "finite"),
        ("[columns.age]\nfrom = 'years'\nabsent = true", "remove one of those lines"),
        ("[columns.age]\nscale = 2\nvalues = {a = 1}", "both values and a scale"),
        ("[columns.age]\n[columns.AGE]", "two rules"),
    ],
)
def test_a_faulty_file_names_its_fault(tmp_path, content, cause):
    (tmp_path / "map.toml").write_text(content, "utf-8-sig")
    with pytest.raises(DataError, match=cause):
        read_map(tmp_path / "map.toml")
