import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from learnmart import ActiveReuse, Market, Specification
from learnmart.drift.check import check_drift
from tests.churn import customers
from tests.harness.markets import reviews

ROWS, _ = customers(400, seed=1)


@pytest.fixture(scope="module")
def publish(tmp_path_factory):
    with Market(tmp_path_factory.mktemp("drift")) as market:
        yield lambda *arguments, **options: market.load(market.publish("acme/x", *arguments, **options).ref)


@pytest.fixture
def fetch(publish, monkeypatch, tmp_path):
    """A model that was published on another machine, so that only its noised summary is known."""

    def fetched(*arguments, **options):
        monkeypatch.setenv("LEARNMART_CACHE", str(tmp_path / "theirs"))
        model = publish(*arguments, **options)
        monkeypatch.setenv("LEARNMART_CACHE", str(tmp_path / "mine"))
        return model

    return fetched


@pytest.fixture(scope="module")
def churn(publish):
    return publish(*customers())


def drifted(model, rows):
    return {column.name: column.reason for column in check_drift(model, rows).columns if column.drifted}


@pytest.mark.slow
@pytest.mark.parametrize("rows", [1, 12, 200, 20_000])
def test_fresh_samples_raise_no_alarm(churn, rows):
    assert not any(check_drift(churn, customers(rows, seed)[0]).drifted for seed in range(1, 11))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"MonthlyCharges": ROWS["MonthlyCharges"] * 100}, r"typically [56]\d\d\d"),
        ({"RouterTemperature": ROWS["RouterTemperature"] * 1.8 + 32}, r"typically 8\d"),
        ({"age": ROWS["age"].mask(ROWS.index % 2 == 0)}, "50% of rows are empty, where the model saw 0%"),
        ({"age": ROWS["age"].mask(ROWS.index % 12 == 0, -999)}, "^8% of rows hold -999"),
        ({"Contract": ROWS["Contract"].replace("One year", "1 year")}, "does not know: '1 year'"),
        ({"Region": ROWS["Region"].mask(ROWS.index < 16, "Abroad")}, "^4% of rows hold codes"),
        ({"PaperlessBilling": ROWS["PaperlessBilling"].eq("Yes")}, "'True', 'False'"),
        ({"Region": "West"}, r"100% of rows are 'West', where the model saw about \d+%"),
    ],
)
def test_a_changed_column_is_named_and_no_other(churn, change, reason):
    ((name, said),) = drifted(churn, ROWS.assign(**change)).items()
    assert [name] == list(change)
    assert pd.Series(said).str.contains(reason).all()


def test_a_mark_for_gaps_that_the_model_saw_too_raises_no_alarm(publish):
    def marked(rows):
        return rows.assign(age=rows["age"].mask(rows.index % 12 == 0, -999))

    X, y = customers()
    assert drifted(publish(marked(X), y), marked(ROWS)) == {}


def test_a_few_rows_are_enough_to_show_a_respelling(churn):
    assert list(drifted(churn, ROWS[:5].assign(gender="M"))) == ["gender"]


def test_a_change_late_in_a_long_table_is_seen(churn):
    rows = customers(30_000, seed=1)[0]
    assert list(
        drifted(churn, rows.assign(tenure=rows["tenure"] * np.where(rows.index > 20_000, 30, 1)))
    ) == ["tenure"]


@pytest.mark.slow
def test_later_dates_and_rare_codes_are_no_drift(publish):
    def table(seed, year):
        rows, left = customers(1000, seed)
        towns = np.random.default_rng(seed).zipf(1.4, 1000)
        return rows.assign(
            joined=pd.date_range(year, periods=1000, freq="h"), town=[f"t{n}" for n in towns]
        ), left

    model = publish(*table(0, "2020"))
    assert [drifted(model, table(seed, "2025")[0]) for seed in range(1, 6)] == [{}] * 5


@pytest.mark.slow
def test_privacy_noise_is_no_drift(fetch):
    for seed in range(2, 6):
        found = check_drift(fetch(*customers(200, seed)), customers(2000, seed=1)[0])
        assert not found.drifted and {column.distance for column in found.columns} == {0}


@pytest.mark.slow
def test_gaps_and_moved_values_show_through_the_noise_of_a_small_model(fetch):
    model, age = fetch(*customers(200)), ROWS["age"]
    assert list(drifted(model, ROWS.assign(age=age.mask(ROWS.index % 10 < 3)))) == ["age"]
    assert list(drifted(model, ROWS.assign(age=age + 1.2 * age.std()))) == ["age"]
    assert "all but large changes" in check_drift(model, ROWS).notes[0]


@pytest.mark.slow
def test_a_summary_that_is_mostly_noise_gives_no_verdict(fetch):
    table = check_drift(fetch(*customers(300), epsilon=0.2), ROWS)
    texts = check_drift(fetch(*reviews(0), epsilon=0.2), reviews(1)[0])
    for found in (table, texts):
        assert not found.checked and "privacy noise" in found.notes[0]


@pytest.mark.slow
@pytest.mark.parametrize("made", ["published", "adapted"])
def test_the_machine_that_had_the_rows_sees_through_the_noise(publish, made, monkeypatch, tmp_path):
    monkeypatch.setenv("LEARNMART_CACHE", str(tmp_path / "mine"))
    X, y = customers(80)
    model = publish(X, y) if made == "published" else ActiveReuse(X, [], labels=dict(enumerate(y))).model()
    older = ROWS.assign(age=ROWS["age"] + 1.5 * ROWS["age"].std())
    assert (list(drifted(model, ROWS)), list(drifted(model, older))) == ([], ["age"])
    assert Specification.from_bytes(model.specification).privacy
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("mine/exact-summaries/*")} == {0o600}
    monkeypatch.setenv("LEARNMART_CACHE", str(tmp_path / "theirs"))
    assert not drifted(model, older)


def test_a_text_that_many_rows_repeat_is_no_drift(publish):
    def tickets(seed):
        texts = [text for part in range(8) for text in reviews(0, 10 * seed + part)[0].texts]
        return texts + ["thanks"] * 300, ["bad", "good"] * 390

    model = publish(*tickets(0))
    assert [check_drift(model, rows).drifted for rows in (tickets(1)[0], reviews(1)[0])] == [False, True]


def test_a_model_without_a_summary_still_knows_its_codes(churn):
    found = check_drift(churn.replace(specification=None), ROWS.assign(gender="M", age=1e6))
    assert [column.name for column in found.columns if column.drifted] == ["gender"]
    assert "no summary" in found.notes[0]


def test_text_drifts_with_its_words(publish):
    model = publish(*reviews(0), exact=True)
    same, other, few = (
        check_drift(model, rows)
        for rows in (reviews(0, seed=1)[0], reviews(1)[0], reviews(0, seed=1)[0].take([0]))
    )
    assert (same.drifted, other.drifted, few.drifted) == (False, True, False)
    assert same.distance < 0.01 < other.distance
    assert "texts are unlike" in other.reasons[0]
    assert "It takes 20 texts" in few.notes[0]


def test_pictures_drift_with_their_look_and_not_with_the_mix_of_classes(publish):
    digits = load_digits()
    pictures, labels = (each[digits.target < 3] for each in (digits.images, digits.target))
    model = publish(pictures[::2], labels[::2], encoder="pixels", exact=True)
    ones = check_drift(model, pictures[1::2][labels[1::2] == 1])
    assert not ones.drifted
    assert ones.classes[1].now > 0.9 > 0.4 > ones.classes[1].before
    assert check_drift(model, digits.images[digits.target == 4]).drifted
