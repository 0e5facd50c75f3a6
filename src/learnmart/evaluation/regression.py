"""The scores of a model that predicts a number."""

from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from learnmart.evaluation.outcomes import Outcomes
from learnmart.evaluation.records import RegressionScores
from learnmart.evaluation.uncertainty import loss_interval
from learnmart.models.decisions import ranges
from learnmart.models.intervals import r2_interval


def regression_scores(outcomes: Outcomes, level: float) -> RegressionScores:
    truth, predicted, margins = outcomes.truth, outcomes.predicted, outcomes.manifest.margins
    errors, deviations = np.abs(truth - predicted), np.abs(truth - truth.mean())
    r2 = r2_score(truth, predicted) if len(truth) > 1 else 0.0
    intervals: dict[str, Any] = {
        "mae": loss_interval(errors, level),
        "rmse": np.sqrt(loss_interval(errors**2, level)).tolist(),
    }
    if errors.any() and deviations.any():
        influence = errors**2 / np.mean(errors**2) - deviations**2 / np.mean(deviations**2)
        # As with the other losses, the rows are taken to have missed one more like their most extreme.
        variance = influence.var() + np.square(influence).max() / len(truth)
        intervals["r2"] = r2_interval(r2, len(truth), level, variance)
    coverage = {}
    for nominal in margins.widths if margins else ():
        low, high = ranges(outcomes.manifest, predicted, nominal).T
        coverage[nominal] = np.mean((low <= truth) & (truth <= high))
    return RegressionScores(
        rows=len(truth),
        rmse=np.sqrt(np.mean(errors**2)),
        mae=errors.mean(),
        r2=r2,
        baseline_rmse=truth.std(),
        baseline_mae=deviations.mean(),
        metric=outcomes.target.metric or "mae",
        coverage=coverage,
        level=level,
        intervals=intervals,
    )
