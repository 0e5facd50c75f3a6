"""The scores of a model that predicts a number."""

import numpy as np

from learnmart.evaluation.metrics import SCORERS
from learnmart.evaluation.outcomes import Outcomes
from learnmart.evaluation.records import RegressionScores
from learnmart.models.decisions import ranges


def regression_scores(outcomes: Outcomes, level: float) -> RegressionScores:
    rows, margins = outcomes.rows, outcomes.manifest.margins
    values, intervals = outcomes.measure((*rows.task.metrics, "r2"), level)
    coverage = {}
    for nominal in margins.widths if margins else ():
        low, high = ranges(outcomes.manifest, rows.decided, nominal).T
        coverage[nominal] = np.mean((low <= rows.truth) & (rows.truth <= high))
    baselines = {name: SCORERS[name].baseline(rows) for name in values}
    return RegressionScores(
        **values,
        rows=len(rows.truth),
        baselines=baselines,
        baseline_rmse=baselines["rmse"],
        baseline_mae=baselines["mae"],
        metric=outcomes.metric,
        coverage=coverage,
        level=level,
        intervals=intervals,
    )
