"""Mappings proposed from names and summaries, and searches that find near matches by them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from learnmart import Market
from learnmart.data.dataset import as_dataset
from learnmart.data.mapping import ColumnMapping, ColumnRule
from learnmart.mapping.models import apply_mapping, propose_mapping
from learnmart.mapping.names import similarities
from learnmart.mapping.profiles import Profile
from learnmart.mapping.proposal import propose
from learnmart.models.blueprint import Blueprint
from learnmart.models.steps.table import Numbers
from learnmart.specs.specify import specify
from tests.churn import customers, exported

ROWS, LEFT = customers(600, seed=1)


def published(folder, *arguments, **options):
    with Market(folder) as market:
        return market.load(market.publish("acme/x", *arguments, **options).ref)


def test_names_codes_and_units_are_all_found(churn):
    proposal = propose_mapping(churn, exported(ROWS))
    mapping = proposal.candidates()[1]
    rule = mapping.rule
    assert rule("MonthlyCharges") == ColumnRule(column="MonthlyCharges", source="monthly_fee", scale=0.01)
    assert rule("tenure").value_of(365.25) == pytest.approx(12)
    assert rule("RouterTemperature").value_of(212) == pytest.approx(100)
    assert rule("Contract").values == {
        "monthly": "month-to-month",
        "1 year": "one year",
        "2 years": "two year",
    }
    assert rule("PaperlessBilling").values == {"True": "yes", "False": "no"}
    assert rule("SeniorCitizen").values == {"no": 0, "yes": 1}
    assert (rule("gender").source, rule("gender").values) == ("sex", {"F": "female", "M": "male"})
    assert proposal.absent == ["Region"]
    assert 0.9 < proposal.present < 1
    mapped = apply_mapping(churn, mapping).predict_proba(exported(ROWS))[:, 0]
    assert (
        roc_auc_score(LEFT == "left", mapped)
        > roc_auc_score(LEFT == "left", churn.predict_proba(ROWS)[:, 0]) - 0.01
    )


@pytest.mark.parametrize("older", [0, 0.4, 1.2])
def test_a_shifted_population_is_not_a_changed_unit(churn, older):
    assert not propose_mapping(churn, customers(600, seed=2, older=older)[0]).mapping


@settings(max_examples=10)
@given(st.permutations(list(ROWS)), st.sampled_from(["age", "tenure", "MonthlyCharges"]))
@pytest.mark.slow
def test_values_find_a_column_whatever_its_name_and_place(churn, order, hidden):
    table = ROWS[order].rename(columns={hidden: "q7"})
    assert propose_mapping(churn, table).mapping.rules == (ColumnRule(column=hidden, source="q7"),)


def test_a_unit_that_is_not_listed_is_fitted_and_left_in_doubt(churn):
    proposal = propose_mapping(churn, ROWS.assign(MonthlyCharges=ROWS["MonthlyCharges"] * 5.6))
    (guess,) = proposal.guesses
    assert (guess.otherwise.scale, guess.sure) == (pytest.approx(1 / 5.6, rel=0.05), False)
    assert proposal.candidates() == [ColumnMapping(), ColumnMapping(rules=[guess.otherwise])]


@pytest.mark.parametrize(
    ("ours", "theirs", "factor", "named"),
    [
        ("amount", "amount", 100, False),
        ("amount", "amount_usd", 1000, False),
        ("amount_usd", "amount", 100, False),
        ("amount_cents", "AmountCents", 100, False),
        ("amount", "amount_cents", 100, True),
        ("tenure_months", "tenure_days", 365.25 / 12, True),
        ("monthly_income", "annual_income", 12, True),
    ],
)
def test_only_a_name_that_says_so_changes_a_scale(tmp_path, ours, theirs, factor, named):
    table = ROWS[["age", "SupportCalls", "SeniorCitizen"]].assign(**{ours: ROWS["MonthlyCharges"]})
    model = published(tmp_path, table, LEFT, LogisticRegression().fit(table, LEFT), exact=True)
    mine = table.drop(columns=ours).assign(**{theirs: table[ours] * factor})
    (guess,) = propose_mapping(model, mine).guesses
    assert (guess.rule.source, guess.rule.converts, guess.sure) == (theirs, named, named)
    assert (guess.rule if named else guess.otherwise).scale == pytest.approx(1 / factor)


def test_codes_with_nothing_alike_go_by_their_shares_and_are_not_sure(churn):
    table = ROWS.assign(PaperlessBilling=ROWS["PaperlessBilling"].map({"Yes": "email", "No": "post"}))
    first, second = (
        each.rule("PaperlessBilling").values for each in propose_mapping(churn, table).candidates()
    )
    assert (first, second) == ({"email": "yes", "post": "no"}, {"email": "no", "post": "yes"})


def test_a_new_category_is_not_taken_for_an_old_one(churn):
    table = ROWS.assign(Contract=ROWS["Contract"].mask(ROWS.index < 60, "Three year"))
    assert not propose_mapping(churn, table).mapping


def test_rare_categories_that_two_samples_do_not_share_are_not_paired(tmp_path):
    def sample(*rare):
        return pd.DataFrame({"country": ["Peru"] * 580 + ["Chile"] * 380 + list(rare) * 20})

    owners = sample("Japan", "Kenya")
    model = published(tmp_path, owners, owners["country"] == "Peru", exact=True)
    assert not propose_mapping(model, sample("Norway", "Fiji")).mapping


def test_words_under_the_name_of_a_number_are_absent(churn):
    (guess,) = propose_mapping(churn, ROWS.assign(age=np.where(ROWS["age"] > 40, "old", "young"))).guesses
    assert (guess.rule.source, guess.evidence) == (None, "yours of that name holds no numbers")


def test_a_table_of_another_subject_gets_no_sure_match(churn):
    proposal = propose_mapping(churn, load_wine(as_frame=True).data.assign(Age=ROWS["age"] * 12))
    assert not proposal.related
    assert not any(guess.sure for guess in proposal.guesses)


def test_what_the_user_gives_is_kept(churn):
    given = ColumnMapping(
        rules=[ColumnRule(column="age", source="tenure"), ColumnRule(column="Region", fill="East")]
    )
    proposed = propose_mapping(churn, exported(ROWS), given).mapping
    assert [proposed.rule(name) for name in ("age", "Region")] == list(given.rules)
    assert proposed.rule("tenure").source != "tenure"


def test_a_model_without_a_summary_is_mapped_by_names_and_categories(churn):
    rule = propose_mapping(churn.replace(specification=None), exported(ROWS)).mapping.rule
    assert (rule("MonthlyCharges").source, rule("Contract").values["1 year"]) == ("monthly_fee", "one year")


@pytest.mark.slow
def test_noise_is_not_taken_for_a_respelling_in_a_search():
    def profile(seed, **options):
        rows = customers(150, seed)[0]
        rows.loc[50:, "Region"] = None
        return Profile.of(specify(as_dataset(rows), **options))

    mine = profile(0, exact=True)
    guesses = [guess for seed in range(1, 6) for guess in propose(profile(seed), mine).guesses]
    assert not any("spelled" in guess.evidence for guess in guesses)


@pytest.mark.slow
def test_a_private_summary_still_shows_a_unit(tmp_path):
    model = published(tmp_path, *customers(4000), epsilon=8)
    assert propose_mapping(model, exported(ROWS)).candidates()[1].rule("MonthlyCharges").scale == 0.01


@pytest.mark.slow
def test_sure_guesses_stay_right_under_noise(churn, tmp_path):
    right, sure = propose_mapping(churn, exported(ROWS)).candidates()[1], 0
    for seed in range(8):
        model = published(tmp_path, *customers(100 if seed % 2 else 300, seed + 10))
        assert not propose_mapping(model, ROWS).guesses
        for guess in propose_mapping(model, exported(ROWS)).guesses:
            sure += guess.sure
            assert not guess.sure or guess.rule == right.rule(guess.rule.column)
    assert sure >= 16


@pytest.mark.slow
def test_an_absent_column_is_a_gap_unless_a_gap_would_mislead(churn, tmp_path):
    table, left = customers()
    table, blueprint = table.select_dtypes("number"), Blueprint()
    numbers = blueprint.add(Numbers(columns=as_dataset(table).schema.columns, size=6))
    takes_none = blueprint.build(blueprint.linear(numbers, np.ones(6)), task="regression")
    telling = table.assign(age=table["age"].mask((left == "left") & (table.index % 2 == 0)))
    models = (
        churn,
        takes_none.replace(specification=churn.specification),
        published(tmp_path, telling, left, exact=True),
    )
    fills = [propose_mapping(model, ROWS.drop(columns="age")).mapping.rule("age").fill for model in models]
    assert fills == [None, pytest.approx(41, abs=2), pytest.approx(41, abs=2)]


@pytest.mark.parametrize(
    ("name", "like", "unlike"),
    [
        ("LoanAmount", "loan_amt", "loan_term"),
        ("blood pressure", "BP", "blood type"),
        ("sensor_1", "Sensor 1", "sensor_2"),
        ("<50k", "< 50 K", ">50k"),
        ("northeast", "NE", "NW"),
    ],
)
def test_names_are_alike_as_a_person_reads_them(name, like, unlike):
    near, far = similarities([name], [like, unlike])[0]
    assert near > far
    assert far < 0.6


@pytest.mark.slow
def test_a_wide_table_is_mapped(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 300))).add_prefix("gene ")
    labels = table["gene 0"] > 0
    model = published(tmp_path, table, labels, LogisticRegression().fit(table, labels), exact=True)
    proposal = propose_mapping(model, table.drop(columns="gene 1").rename(columns={"gene 2": "Gene2"}))
    assert (proposal.absent, proposal.mapping.rule("gene 2").source) == (["gene 1"], "Gene2")
