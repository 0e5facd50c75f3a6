import json
from dataclasses import asdict

import numpy as np
import pytest

from learnmart import ActiveReuse, Market, evaluate
from learnmart.errors import UsageError
from tests.evaluation.samples import FUTURE, payments

X, y = payments(600, 1)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    market = Market(tmp_path_factory.mktemp("market"))
    return market.load(market.publish("acme/fraud", *payments(1_000, 0)).ref)


def labelled(reuse, truth, count):
    while reuse.labels_used < count:
        reuse.tell({row: truth[row] for row in reuse.ask(5)})
    return reuse


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["accuracy", "balanced accuracy", "f1", "auc", "average-precision"])
def test_the_estimate_is_of_the_named_metric_and_holds_the_true_score(source, metric):
    reuse = labelled(ActiveReuse(X, [source], classes=["ok", "fraud"], metric=metric), y, 40)
    status, scores = reuse.status(), evaluate(reuse.model(), *FUTURE)
    assert status.estimate == status.score == status.score_history[-1]
    assert status.metric == scores.metric and status.positive == "fraud"
    assert status.score.low < getattr(scores, status.metric) < status.score.high


@pytest.mark.slow
def test_uneven_classes_change_the_score_but_not_the_estimate(source):
    reuse = labelled(ActiveReuse(X, [source]), y, 30)
    status = reuse.status()
    assert (status.metric, status.score.metric, status.estimate.metric) == ("auc", "AUC", "accuracy")
    assert "uneven" in status.choice and json.loads(json.dumps(asdict(status)))["positive"] == "fraud"
    narrower = reuse.status(level=0.8).estimate
    assert status.estimate.low < narrower.low < narrower.high <= status.estimate.high <= 1
    assert reuse.model().manifest.threshold < 0.5
    assert labelled(ActiveReuse(X, [source], metric="auc"), y, 5).model().manifest.threshold is None


def test_a_metric_that_needs_a_threshold_gets_one_everywhere(source):
    plain, keen = (ActiveReuse(X, [source], metric=metric) for metric in (None, "balanced_accuracy"))
    gained = [evaluate(each.model(), *FUTURE).balanced_accuracy for each in (plain, keen)]
    assert gained[1] > gained[0] + 0.05
    assert np.mean(keen.predictions() == keen.model().predict(X)) > 0.995


@pytest.mark.slow
def test_it_never_says_done_while_a_named_class_has_no_example():
    truth = np.array(["a", "b"] * 30)
    rows = np.random.default_rng(0).normal(size=(60, 2)) + 9 * (truth == "b")[:, None]
    reuse = ActiveReuse(rows, classes=["a", "b", "c"])
    for count in (45, 60):
        status = labelled(reuse, truth, count).status()
        assert not status.settled and "'c'" in status.advice and status.exhausted == (count == 60)


def test_there_is_no_score_before_the_positive_class_turns_up(source):
    status = labelled(ActiveReuse(X, [source], metric="auc", positive="fraud"), ["ok"] * 600, 45).status()
    assert status.score is None and not status.settled and "no example of 'fraud'" in status.advice


@pytest.mark.slow
def test_a_metric_of_numbers_means_regression_and_the_model_has_intervals():
    values = (3 * X["size"] + np.random.default_rng(0).normal(size=600)).to_numpy()
    reuse = labelled(ActiveReuse(X, metric="RMSE"), values, 60)
    scores, estimate = evaluate(reuse.model(), X, values), reuse.status().estimate
    assert estimate.metric == "root mean squared error" and estimate.low < scores.rmse < estimate.high
    assert scores.coverage[0.9] > 0.8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "roc"}, "Use one of accuracy"),
        ({"metric": "auc", "task": "regression"}, "does not suit"),
        ({"positive": "frod", "classes": ["ok", "fraud"]}, "'ok', 'fraud'"),
        ({"positive": "fraud"}, "Name the classes"),
    ],
)
def test_a_metric_or_a_class_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        ActiveReuse(X, **options)
