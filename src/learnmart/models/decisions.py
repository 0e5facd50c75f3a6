"""From a model's outputs to what it says: a class, whether a person should look, or a range of values."""

import math
from decimal import ROUND_CEILING, Context

import numpy as np

from learnmart.errors import UsageError
from learnmart.models.format.decisions import MAX_BANDS, Margins
from learnmart.models.format.manifest import Manifest

COVERAGES = (0.5, 0.8, 0.9, 0.95, 0.99)
MOST_FLAGGED = 2
"""Under a threshold for F1, a class is predicted at most this many times as often as it is expected."""
OWN_THRESHOLD = 0.25
BAND_ROWS = 100
"""The fewest rows whose largest error bounds 99% of new ones."""
_THREE_DIGITS = Context(prec=3, rounding=ROUND_CEILING)


def best_threshold(scores: np.ndarray, is_positive: np.ndarray, aim: str, cost: float = 1) -> float:
    """The threshold with the best `aim`: a metric, or "cost". `is_positive` may hold probabilities."""
    values, groups = np.unique(-scores, return_inverse=True)
    hits = np.append(0, np.bincount(groups, is_positive).cumsum())
    alarms = np.append(0, np.bincount(groups).cumsum()) - hits
    if aim == "f1":
        gain = hits / (hits + alarms + hits[-1])
    elif aim == "balanced_accuracy":
        gain = hits * alarms[-1] - alarms * hits[-1]
    else:
        gain = cost * hits - alarms
    # Halfway to the next score, so that rounding on another machine changes no row.
    ends = np.concatenate([[1], -values, [0]])
    return float(ends[gain.argmax() : gain.argmax() + 2].mean())


def label_thresholds(
    chances: np.ndarray, metric: str | None, truth: np.ndarray | None = None
) -> tuple[float, ...]:
    """A threshold for each label, for the best F1 on this `truth`, or else if the `chances` are right.

    Macro F1 wants each label's own. Micro F1 wants one for all, under which a rare label is never predicted,
    so it goes a little of the way from that to each label's own.
    """
    expected, way = chances if truth is None else truth, 1 if metric == "macro_f1" else OWN_THRESHOLD
    shared, thresholds = best_threshold(chances.ravel(), expected.ravel(), "f1"), []
    for said, wanted in zip(chances.T, expected.T, strict=True):
        own = f1_threshold(said, wanted) if wanted.any() else shared
        thresholds.append(round(own**way * shared ** (1 - way), 6))
    return tuple(thresholds)


def f1_threshold(chances: np.ndarray, is_positive: np.ndarray) -> float:
    """Where the probabilities hardly differ, the best F1 comes of flagging every row, so it has a floor."""
    flagged = MOST_FLAGGED * is_positive.mean()
    least = float(np.quantile(chances, 1 - flagged)) + 1e-3 if flagged < 1 else 0.0
    return max(best_threshold(chances, is_positive, "f1"), min(least, 1.0))


def confidence(manifest: Manifest, probabilities: np.ndarray) -> np.ndarray:
    """The probability of each row's predicted class."""
    places = manifest.target.decide(probabilities, manifest.threshold)
    return probabilities[np.arange(len(probabilities)), places]


def for_review(manifest: Manifest, probabilities: np.ndarray) -> np.ndarray:
    """Which rows to hand to a person."""
    manifest.target.refuse_several("Abstaining", "Go by the probabilities")
    if manifest.abstention is None:
        raise UsageError("This model has no error rate to keep. Set one with `learnmart tune --max-error`.")
    return confidence(manifest, probabilities) < manifest.abstention.cutoff


def ranges(manifest: Manifest, values: np.ndarray, coverage: float) -> np.ndarray:
    """The low and high end for each predicted value."""
    if manifest.target.has_classes:
        raise UsageError("Only a regression has prediction intervals. A classifier has probabilities.")
    if (margins := manifest.margins) is None:
        raise UsageError(
            "This model has no prediction intervals. Give it some with `learnmart tune` on labelled rows."
        )
    if coverage not in margins.widths:
        raise UsageError(
            f"This model has intervals for {', '.join(map(str, margins.widths))}, but not {coverage!r}. "
            "Choose one of those. With 99 rows or more, `learnmart tune` gives up to 0.99."
        )
    width = np.array(margins.widths[coverage])[np.searchsorted(margins.edges, values)]
    return np.column_stack([values - width, values + width])


def fit_margins(predicted: np.ndarray, truth: np.ndarray) -> Margins | None:
    """Split conformal prediction, from rows that the model has not seen. None if they are too few.

    Errors often grow with the value, so each band of predictions has its own margin.
    """
    errors = np.abs(truth - predicted)
    for bands in range(max(min(MAX_BANDS, len(errors) // BAND_ROWS), 1), 0, -1):
        edges = np.quantile(predicted, np.arange(1, bands) / bands)
        groups = [np.sort(errors[np.searchsorted(edges, predicted) == band]) for band in range(bands)]
        if min(map(len, groups)) >= BAND_ROWS - 1:  # equal predictions can leave a band short
            break
    widths = {
        coverage: tuple(_rounded_up(group[_rank(len(group), coverage)]) for group in groups)
        for coverage in COVERAGES
        if all(_rank(len(group), coverage) < len(group) for group in groups)
    }
    return Margins(edges=tuple(edges.tolist()), widths=widths, rows=len(errors)) if widths else None


def _rank(rows: int, coverage: float) -> int:
    return math.ceil(round((rows + 1) * coverage, 9)) - 1


def _rounded_up(error: float) -> float:
    # In full, it would be one row's own error.
    return float(_THREE_DIGITS.create_decimal(float(error)))
