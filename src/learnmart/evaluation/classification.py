"""The scores of a classifier."""

from collections import Counter
from typing import Any

import numpy as np
from sklearn import metrics

from learnmart.data.schema import Label
from learnmart.evaluation.outcomes import Outcomes
from learnmart.evaluation.records import Answered, CalibrationBin, ClassificationScores, ClassScores
from learnmart.evaluation.uncertainty import f1_interval, loss_interval, mean_auc, mean_over_classes
from learnmart.models.decisions import for_review
from learnmart.models.intervals import Interval, normal_quantile, share_interval

CALIBRATION_BINS = 10
SURPRISE = float(np.log(100))
"""The log loss of a class that was given 1%: the mistake that a small sample is assumed to have missed."""

Measured = tuple[float, Interval]


def classification_scores(outcomes: Outcomes, level: float) -> ClassificationScores:
    target, truth, predicted = outcomes.target, outcomes.truth, outcomes.predicted
    classes = [_class_scores(outcomes, place, label, level) for place, label in outcomes.present]
    accuracy, largest = float(np.mean(truth == predicted)), max(classes, key=lambda one: one.rows)
    calibration = _calibration(outcomes, level)
    measured = {
        "accuracy": (accuracy, share_interval(accuracy, len(truth), level)),
        "balanced_accuracy": _mean(classes, "recall", level),
        "f1": _mean(classes, "f1", level),
        **_ranking(outcomes, level),
        **_losses(*outcomes.known, level),
        "calibration_error": _calibration_error(calibration, level),
    }
    if target.positive is not None:
        own = _class_scores(outcomes, target.place(target.positive), target.positive, level)
        measured["f1"] = own.f1, own.intervals["f1"]
    confusion: dict[str, dict[str, int]] = {}
    for (actual, said), rows in sorted(Counter(zip(truth.tolist(), predicted.tolist(), strict=True)).items()):
        confusion.setdefault(str(outcomes.names[actual]), {})[str(outcomes.names[said])] = rows
    values: dict[str, Any] = {"auc": None, "average_precision": None, "metric": target.metric}
    values |= {name: value for name, (value, _) in measured.items()}
    return ClassificationScores(
        **values,
        rows=len(truth),
        majority_class=largest.label,
        majority_baseline=largest.rows / len(truth),
        classes=tuple(classes),
        positive=target.positive,
        threshold=outcomes.manifest.threshold,
        calibration=calibration,
        confusion=confusion,
        unknown_rows=len(truth) - len(outcomes.known[1]),
        answered=_answered(outcomes, level),
        baselines=_baselines(outcomes),
        level=level,
        intervals={name: interval for name, (_, interval) in measured.items()},
    )


def ranked_classes(outcomes: Outcomes) -> list[int]:
    """The classes whose ranking is scored: the positive one or else all, if they and another occur."""
    present, positive = np.unique(outcomes.known[1]).tolist(), outcomes.target.positive_place
    return [place for place in present if len(present) > 1 and positive in (None, place)]


def _class_scores(outcomes: Outcomes, place: int, label: Label, level: float) -> ClassScores:
    actual, said = outcomes.truth == place, outcomes.predicted == place
    rows, claimed, hits = int(actual.sum()), int(said.sum()), int((actual & said).sum())
    precision, recall, f1 = hits / (claimed or 1), hits / (rows or 1), 2 * hits / (rows + claimed or 1)
    intervals = {
        "precision": share_interval(precision, claimed, level),
        "recall": share_interval(recall, rows, level),
        "f1": f1_interval(f1, rows + claimed - hits, level),
    }
    return ClassScores(label=label, precision=precision, recall=recall, f1=f1, rows=rows, intervals=intervals)


def _mean(classes: list[ClassScores], name: str, level: float) -> Measured:
    values, intervals = [getattr(one, name) for one in classes], [one.intervals[name] for one in classes]
    return mean_over_classes(values, intervals, [one.rows for one in classes], level)


def _ranking(outcomes: Outcomes, level: float) -> dict[str, Measured]:
    if not (places := ranked_classes(outcomes)):
        return {}
    probabilities, truth = outcomes.known
    rows = np.bincount(truth)[places].tolist()
    precisions = [metrics.average_precision_score(truth == at, probabilities[:, at]) for at in places]
    # Average precision varies much as a share of the class's rows does (Boyd et al., 2013).
    intervals = [share_interval(value, count, level) for value, count in zip(precisions, rows, strict=True)]
    return {
        "auc": mean_auc(probabilities, truth, places, level),
        "average_precision": mean_over_classes(precisions, intervals, rows, level),
    }


def row_losses(probabilities: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Brier and log losses as scikit-learn has them: the Brier score of two classes is that of one."""
    right = probabilities[np.arange(len(truth)), truth]
    squares = (np.square(probabilities).sum(axis=1) - 2 * right + 1).clip(0)
    return squares / (2 if probabilities.shape[1] == 2 else 1), -np.log(right.clip(np.finfo(float).eps, 1))


def _losses(probabilities: np.ndarray, truth: np.ndarray, level: float) -> dict[str, Measured]:
    (squares, surprises), worst = row_losses(probabilities, truth), 1 if probabilities.shape[1] == 2 else 2
    low, high = loss_interval(squares, level, worst)
    return {
        "brier": (float(squares.mean()), (low, min(high, worst))),
        "log_loss": (float(surprises.mean()), loss_interval(surprises, level, SURPRISE)),
    }


def _calibration(outcomes: Outcomes, level: float) -> tuple[CalibrationBin, ...]:
    """By the probability of the positive class or, without one, of the likeliest."""
    (probabilities, truth), positive = outcomes.known, outcomes.target.positive_place
    about = probabilities.argmax(axis=1) if positive is None else np.full(len(truth), positive)
    stated, happened = probabilities[np.arange(len(truth)), about], truth == about
    bins = np.minimum((stated * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return tuple(
        CalibrationBin(
            predicted=stated[rows].mean(),
            observed=happened[rows].mean(),
            interval=share_interval(happened[rows].mean(), rows.sum(), level),
            rows=int(rows.sum()),
        )
        for rows in (bins == each for each in np.unique(bins))
    )


def _calibration_error(bins: tuple[CalibrationBin, ...], level: float) -> Measured:
    """The mean gap between stated and observed. Chance alone opens gaps, which the lower end takes away."""
    rows, stated, observed = np.array([(one.rows, one.predicted, one.observed) for one in bins]).T
    smoothed = (observed * rows + 1) / (rows + 2)
    noise = np.sqrt(smoothed * (1 - smoothed) * rows) / rows.sum()
    error, reach = (
        np.average(abs(stated - observed), weights=rows),
        normal_quantile(level) * np.linalg.norm(noise),
    )
    return error, (max(error - np.sqrt(2 / np.pi) * noise.sum() - reach, 0.0), min(error + reach, 1.0))


def _answered(outcomes: Outcomes, level: float) -> Answered | None:
    if (abstention := outcomes.manifest.abstention) is None:
        return None
    wrong = (outcomes.truth != outcomes.predicted)[~for_review(outcomes.manifest, outcomes.outputs)]
    error = wrong.sum() / (len(wrong) or 1)
    interval = share_interval(error, len(wrong), level)
    return Answered(rows=len(wrong), error=error, interval=interval, promised=abstention.error)


def _baselines(outcomes: Outcomes) -> dict[str, float]:
    probabilities, truth = outcomes.known
    shares = np.bincount(truth) / len(truth)
    baselines = {
        "accuracy": np.bincount(outcomes.truth).max() / len(outcomes.truth),
        "balanced_accuracy": 1 / len(outcomes.present),
        "brier": (1 - shares @ shares) / (2 if probabilities.shape[1] == 2 else 1),
        "log_loss": -np.log(shares[truth]).mean(),
    }
    if places := ranked_classes(outcomes):
        baselines |= {"auc": 0.5, "average_precision": shares[places].mean()}
    return baselines
