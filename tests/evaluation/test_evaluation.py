import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from learnmart import LearnmartWarning, Market, Model, evaluate, tune
from learnmart.errors import DataError, FormatError, UsageError
from learnmart.models.format.manifest import Manifest, Score
from tests.evaluation.samples import FUTURE, payments
from tests.models.samples import bands, people


@pytest.fixture(scope="module")
def fraud(tmp_path_factory):
    market, (X, y) = Market(tmp_path_factory.mktemp("market")), payments(2_000, 1_000)
    return market.load(market.publish("acme/fraud", X, y, LogisticRegression().fit(X, y)).ref)


def test_the_scores_of_two_classes_are_scikit_learns_for_the_rarer(fraud):
    X, y = payments(500, 1)
    scores, chances, said = evaluate(fraud, X, y), fraud.predict_proba(X)[:, 0], fraud.predict(X)
    assert (scores.metric, scores.positive) == ("auc", "fraud")
    expected = {
        "auc": metrics.roc_auc_score(y == "fraud", chances),
        "average_precision": metrics.average_precision_score(y == "fraud", chances),
        "brier": metrics.brier_score_loss(y == "fraud", chances),
        "log_loss": metrics.log_loss(y == "fraud", chances),
        "f1": metrics.f1_score(y, said, pos_label="fraud"),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, said),
    }
    assert {name: getattr(scores, name) for name in expected} == pytest.approx(expected)
    assert [list(row.values()) for row in scores.confusion.values()] == metrics.confusion_matrix(
        y, said
    ).tolist()
    assert evaluate(fraud, X, y, positive="OK").f1 == pytest.approx(metrics.f1_score(y, said, pos_label="ok"))


@pytest.mark.slow
def test_the_scores_of_several_classes_are_means(tmp_path):
    market, (seen, known), (X, amount) = Market(tmp_path), people(), people(seed=2)
    model = market.load(market.publish("acme/bands", seen, bands(known, 3)).ref)
    y, chances = bands(amount, 3), model.predict_proba(X)
    scores = evaluate(model, X, y, independent=True)
    assert scores.positive is None
    assert scores.auc == pytest.approx(metrics.roc_auc_score(y, chances, multi_class="ovr"))
    assert scores.brier == pytest.approx(metrics.brier_score_loss(y, chances))
    assert scores.f1 == pytest.approx(metrics.f1_score(y, model.predict(X), average="macro"))


@pytest.mark.slow
def test_intervals_hold_the_true_scores_and_narrow_with_rows(fraud):
    truth = evaluate(fraud, *FUTURE)
    samples = [evaluate(fraud, *payments(200, seed), level=0.9).intervals for seed in range(40)]
    for name, (low, high) in truth.intervals.items():
        ends = np.array([each[name] for each in samples])
        assert np.mean((ends[:, 0] <= getattr(truth, name)) & (getattr(truth, name) <= ends[:, 1])) >= 0.85, (
            name
        )
        assert high - low < np.ptp(ends, axis=1).mean() / 3, name


def test_calibration_shows_probabilities_that_do_not_suit_the_rows(fraud):
    X, y = FUTURE
    assert evaluate(fraud, X, y).calibration_error < 0.02
    assert evaluate(fraud, X.assign(size=X["size"] + 1), y).intervals["calibration_error"][0] > 0.1


@given(
    st.lists(st.sampled_from(["fraud", "ok", "OK ", "other"]), min_size=1, max_size=6).filter(
        lambda y: set(y) != {"other"}
    )
)
@pytest.mark.filterwarnings("ignore::learnmart.LearnmartWarning")
@pytest.mark.slow
def test_any_few_rows_give_scores_inside_their_intervals_and_a_report(fraud, tmp_path, y):
    scores = evaluate(fraud, FUTURE[0][: len(y)], y, report=tmp_path / "report.html")
    assert all(low <= getattr(scores, name) <= high for name, (low, high) in scores.intervals.items())
    assert (scores.auc is None) == ("fraud" not in y or not {"ok", "OK "} & set(y))


@pytest.mark.parametrize(("aim", "value"), [("recall", 0.9), ("precision", 0.6)])
@pytest.mark.slow
def test_a_promised_recall_or_precision_holds_on_new_rows(fraud, aim, value):
    tuned = [tune(fraud, *payments(4_000, seed), **{aim: value}) for seed in range(40)]
    X, y = payments(300_000, 100)  # enough rows for their own noise not to count
    chances = fraud.predict_proba(X)[:, 0]
    actual, said = y == "fraud", np.array([chances >= each.manifest.threshold for each in tuned])
    reached = (said & actual).sum(axis=1) / (actual.sum() if aim == "recall" else said.sum(axis=1))
    assert (reached >= value).mean() >= 0.8 and reached.mean() < value + 0.1


@pytest.mark.parametrize("aim", ["recall", "precision"])
def test_without_a_promise_a_few_rows_set_a_threshold_that_just_reaches_the_aim(fraud, aim):
    rows = payments(150, 1)
    reached = getattr(evaluate(tune(fraud, *rows, level=0, **{aim: 0.7}), *rows).classes[0], aim)
    assert 0.7 <= reached < 0.8


def test_the_threshold_for_a_cost_is_near_the_best_and_is_stored(fraud, tmp_path):
    tune(fraud, *FUTURE, cost=9).save(tmp_path / "tuned.lw")
    tuned, X = Model.load(tmp_path / "tuned.lw"), FUTURE[0]
    assert tuned.manifest.threshold == pytest.approx(1 / (1 + 9), abs=0.03)
    assert ((tuned.predict(X) == "fraud") == (fraud.predict_proba(X)[:, 0] >= tuned.manifest.threshold)).all()
    assert evaluate(tuned, *FUTURE).classes[0].recall > evaluate(fraud, *FUTURE).classes[0].recall + 0.3
    assert evaluate(tune(fraud, *FUTURE, metric="f1"), *FUTURE).f1 > evaluate(fraud, *FUTURE).f1


@pytest.mark.slow
def test_abstaining_keeps_the_error_rate_and_still_answers_most_rows(fraud):
    answered = [
        evaluate(tune(fraud, *payments(1_500, seed), max_error=0.03), *FUTURE).answered for seed in range(10)
    ]
    assert evaluate(fraud, *FUTURE).accuracy < 0.94
    assert sum(each.error <= 0.03 for each in answered) >= 9
    assert np.mean([each.rows for each in answered]) > 0.6 * 20_000


def test_a_new_threshold_drops_the_promise_that_rested_on_the_old_one(fraud):
    both = tune(fraud, *FUTURE, cost=3, max_error=0.03)
    assert both.manifest.abstention.rows == 10_000 and 0 < both.abstains(FUTURE[0]).mean() < 0.5
    with pytest.raises(UsageError, match="--max-error"):
        tune(both, *FUTURE, cost=5).abstains(FUTURE[0])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, UsageError, "one aim"),
        ({"cost": 2, "recall": 0.5}, UsageError, "one aim"),
        ({"cost": -1}, UsageError, "false alarms"),
        ({"recall": 90}, UsageError, "between 0 and 1"),
        ({"metric": "auc"}, UsageError, "No threshold changes"),
        ({"metric": "rmse"}, UsageError, "does not suit"),
        ({"cost": 2, "positive": "frud"}, UsageError, "'fraud', 'ok'"),
        ({"recall": 0.9}, DataError, "takes 22 rows of 'fraud'"),
        ({"precision": 0.99}, DataError, "No threshold can promise"),
        ({"max_error": 0.05}, DataError, "at least 104 rows"),
    ],
)
def test_what_cannot_be_promised_is_refused(fraud, options, error, message):
    with pytest.raises(error, match=message):
        tune(fraud, *payments(100, 1), **options)


def test_prediction_intervals_hold_their_share_and_widen_where_errors_do(tmp_path):
    rng, market = np.random.default_rng(0), Market(tmp_path)
    X = pd.DataFrame({"size": rng.uniform(1, 10, 8_000)})
    y = X["size"] * (10 + rng.normal(size=8_000))
    trained = market.load(market.publish("acme/price", X[:2_000], y[:2_000]).ref)
    for model in (trained, tune(trained.replace(margins=None), X[2_000:3_000], y[2_000:3_000])):
        low, high = model.predict_interval(X[3_000:], 0.9).T
        assert y[3_000:].between(low, high).mean() == pytest.approx(0.9, abs=0.035)
        assert (high - low).max() > 2 * (high - low).min()
    with pytest.raises(UsageError, match=r"0\.5, 0\.8, 0\.9"):
        trained.predict_interval(X, 0.77)


def test_a_brought_model_is_scored_on_test_rows_that_are_new_to_it(tmp_path):
    market, (X, y), test = Market(tmp_path), payments(300, 0), payments(100, 1)
    original = LogisticRegression().fit(X, y)
    listing = market.publish("acme/fraud", X, y, original, test=test)
    assert listing.score == Score(metric="accuracy", value=original.score(*test), rows=100)
    with pytest.raises(DataError, match="50 of the 50 rows are among the training rows"):
        market.publish("acme/fraud", X, y, original, test=(X[:50], y[:50]))
    with pytest.warns(LearnmartWarning, match="25 of the 125 rows"):
        mixed = pd.concat([X[:25], test[0]]), [*y[:25], *test[1]]
        assert market.publish("acme/fraud", X, y, original, test=mixed).score == listing.score


def test_a_score_from_few_rows_shows_how_little_it_says():
    assert str(Score(metric="accuracy", value=0.909, rows=11)) == "0.909 accuracy (0.57 to 1.00, 11 rows)"


def test_unused_fields_stay_out_of_the_file_and_unsuitable_ones_are_refused(fraud):
    content = fraud.manifest.to_bytes()
    assert not any(
        name in content for name in (b"threshold", b"positive", b"abstention", b"margins", b'"metric"')
    )
    for field in (b'"threshold":0.5', b'"positive":"other"', b'"metric":"mae"'):
        with pytest.raises(FormatError):
            Manifest.from_bytes(content[:-1] + b"," + field + b"}")


def test_labels_in_another_order_reach_their_rows(fraud):
    X, y = payments(300, 1)
    X.index = X.index * 3
    shuffled = pd.Series(y, X.index).sample(frac=1, random_state=0)
    assert evaluate(fraud, X, shuffled) == evaluate(fraud, X, y)
    assert tune(fraud, X, shuffled, cost=5).manifest == tune(fraud, X, y, cost=5).manifest
