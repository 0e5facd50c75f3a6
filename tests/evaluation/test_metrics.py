"""The table of metrics, against scikit-learn."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from learnmart.data.tasks import TASKS, task_named
from learnmart.evaluation.metrics import SCORERS, Scored, score

# What scikit-learn calls each, and whether it takes the decisions or the probabilities.
REFERENCES = {
    "accuracy": (metrics.accuracy_score, "decided"),
    "balanced_accuracy": (metrics.balanced_accuracy_score, "decided"),
    "f1": (partial(metrics.f1_score, average="macro"), "decided"),
    "auc": (partial(metrics.roc_auc_score, multi_class="ovr"), "outputs"),
    "average_precision": (metrics.average_precision_score, "outputs"),
    "brier": (metrics.brier_score_loss, "outputs"),
    "log_loss": (metrics.log_loss, "outputs"),
    "mae": (metrics.mean_absolute_error, "decided"),
    "rmse": (metrics.root_mean_squared_error, "decided"),
    "r2": (metrics.r2_score, "decided"),
    "micro_f1": (partial(metrics.f1_score, average="micro"), "decided"),
    "macro_f1": (partial(metrics.f1_score, average="macro"), "decided"),
    "mean_average_precision": (metrics.average_precision_score, "outputs"),
}


def rows_for(name, seed):
    """Forty rows with many ties."""
    rng = np.random.default_rng(seed)
    if name in ("mae", "rmse", "r2"):
        task, outputs, truth = task_named("regression"), rng.normal(size=(40, 1)), rng.normal(size=40)
    elif name in TASKS["multilabel"].metrics:
        task, outputs = task_named("multilabel", "abc"), rng.integers(1, 8, (40, 3)) / 8
        truth = rng.random((40, 3)) < outputs
    else:
        task, odds = task_named("classification", "abc"), rng.integers(1, 4, (40, 3))
        outputs, truth = odds / odds.sum(axis=1, keepdims=True), rng.permutation(40) % 3
    return Scored(task, outputs, task.decide(outputs), truth, np.ones(40))


def test_every_metric_that_a_task_names_is_in_the_table():
    assert {name for task in TASKS.values() for name in task.metrics} <= set(SCORERS) == set(REFERENCES)


@pytest.mark.parametrize("name", SCORERS)
@settings(max_examples=4)
@given(st.integers(0, 1_000))
def test_a_value_is_scikit_learns_and_an_influence_its_slope_in_the_rows_weight(name, seed):
    rows, (reference, given) = rows_for(name, seed), REFERENCES[name]
    value = SCORERS[name].value(rows)
    assert value == pytest.approx(reference(rows.truth, getattr(rows, given)))
    moved = reference(rows.truth, getattr(rows, given), sample_weight=1 + 1e-6 * np.eye(40)[0])
    assert SCORERS[name].influence(rows)[0] == pytest.approx((moved - value) / 1e-6, abs=1e-5)


@pytest.mark.parametrize("name", SCORERS)
def test_each_draw_of_the_truth_gets_the_value_that_it_gets_alone(name):
    rows = rows_for(name, 0)
    draws = np.random.default_rng(0).choice(rows.truth, (5, 40))
    draws[0] = rows.truth[0]
    for task in (rows.task, rows.task.choosing(positive="b" if rows.task.answer == "class" else None)):
        alone = [score(task, rows.outputs, rows.decided, truth, name) for truth in draws]
        np.testing.assert_allclose(score(task, rows.outputs, rows.decided, draws, name), alone)


def held(rows, name, size, samples):
    """How often the 95% interval of a sample holds the value on all the rows."""
    scorer, rng = SCORERS[name], np.random.default_rng(0)
    drawn = (rows.take(rng.integers(len(rows.truth), size=size)) for _ in range(samples))
    low, high = np.transpose([scorer.interval(each, 0.95) for each in drawn])
    return np.mean((low <= scorer.value(rows)) & (scorer.value(rows) <= high))


@pytest.mark.parametrize("name", ["rmse", "r2"])
def test_intervals_of_squared_errors_hold_under_a_long_tail(name):
    rng = np.random.default_rng(0)
    said = rng.normal(0, 2, 50_000)
    truth = said + rng.normal(size=len(said)) * rng.lognormal(0, 0.7, len(said))
    assert (
        held(Scored(task_named("regression"), said[:, None], said, truth, np.ones(len(said))), name, 50, 400)
        >= 0.94
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shares", "positive", "size"), [(1 / np.arange(1, 151), None, 300), (np.array([0.98, 0.02]), 1, 400)]
)
def test_intervals_hold_with_many_classes_and_with_a_rare_one(shares, positive, size):
    rng, task = np.random.default_rng(0), task_named("classification", range(len(shares)))
    truth = rng.choice(len(shares), 10_000, p=shares / shares.sum())
    outputs = task.link(
        2 * (rng.normal(size=(len(truth), len(shares))) + 2 * task.as_outputs(truth)) + np.log(shares)
    )
    rows = Scored(
        task.choosing(positive=positive), outputs, outputs.argmax(axis=1), truth, np.ones(len(truth))
    )
    for name in task.metrics:
        assert held(rows, name, size, 30) >= 0.9, name
