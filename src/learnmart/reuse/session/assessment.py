"""How good the model is, from randomly drawn rows, and whether more labels still change it."""

import functools
from collections.abc import Collection
from itertools import islice

import numpy as np
from scipy.special import betaincinv, stdtrit

from learnmart.reuse.session.status import Estimate
from learnmart.reuse.strategies.pool import Pool
from learnmart.reuse.strategies.strategy import Answers, Strategy

FEWEST_RANDOM_ROWS = 3
FOLDS = 6
HISTORY_POINTS = 24
RECENT_LABELS = 20
SETTLED_CHANGE = 0.02


def random_rows(pool: Pool, answers: Answers, skipped: Collection[int]) -> list[int]:
    """The answered rows of the longest stretch of `pool.order` in which every row is dealt with.

    They are a uniform sample of the pool even where a row was first asked for being doubtful.
    """
    answered = {int(pool.twin[row]): row for row in answers}
    dealt_with = np.isin(pool.order[: len(answers) + len(skipped) + 1], pool.twin[[*answers, *skipped]])
    stretch = pool.order[: len(dealt_with) if dealt_with.all() else dealt_with.argmin()]
    return [answered[row] for row in stretch.tolist() if row in answered]


class Assessor:
    """Estimates a strategy's accuracy, and remembers past estimates so that a history is cheap."""

    def __init__(self, strategy: Strategy, pool: Pool, regression: bool) -> None:
        self._strategy, self._pool, self._regression = strategy, pool, regression
        self._held_out = functools.lru_cache(maxsize=2 * HISTORY_POINTS)(self._score_held_out)

    def estimate(self, answers: Answers, skipped: Collection[int] = ()) -> Estimate | None:
        """Score each random row with a predictor that is fitted afresh without it."""
        drawn = random_rows(self._pool, answers, skipped) if self._strategy.draws_random_rows else []
        if len(drawn) < FEWEST_RANDOM_ROWS:
            return None
        return self._held_out(tuple(answers.items()), tuple(drawn))

    def history(self, answers: Answers, skipped: Collection[int], start: int) -> tuple[Estimate, ...]:
        """The estimates at even steps from `start` labels until now."""
        step = 5
        while len(answers) - start > step * HISTORY_POINTS:
            step *= 2
        counts = [*range(start, len(answers), step), len(answers)]
        estimates = (self.estimate(_first(answers, count), skipped) for count in counts)
        return tuple(estimate for estimate in estimates if estimate is not None)

    def recent_change(self, answers: Answers) -> float | None:
        """The share of predictions that the latest labels changed; for values, of their variance."""
        if len(answers) < 2 * RECENT_LABELS:
            return None
        earlier = _first(answers, len(answers) - RECENT_LABELS)
        before, now = (self._strategy.fit(known).scores(self._pool.sample) for known in (earlier, answers))
        if self._regression:
            return float(np.mean((now - before) ** 2) / max(np.var(list(answers.values())), 1e-12))
        return float(np.mean(before.argmax(axis=1) != now.argmax(axis=1)))

    def _score_held_out(self, items: tuple[tuple[int, float], ...], drawn: tuple[int, ...]) -> Estimate:
        answers, twin, losses = dict(items), self._pool.twin, []
        for fold in np.array_split(drawn, min(FOLDS, len(drawn))):
            hidden = set(twin[fold].tolist())
            rest = {row: label for row, label in items if twin[row] not in hidden}
            scores = self._strategy.fit(rest).scores(self._pool.at(fold))
            truth = np.array([answers[row] for row in fold])
            losses.append(
                np.abs(scores[:, 0] - truth) if self._regression else scores.argmax(axis=1) != truth
            )
        loss = np.concatenate(losses)
        if self._regression:
            return Estimate("mean absolute error", *_error_interval(loss), len(loss), len(answers))
        return Estimate(
            "accuracy", *_accuracy_interval(int((~loss).sum()), len(loss)), len(loss), len(answers)
        )


def advise(answers: Answers, change: float | None, exhausted: bool, *, regression: bool) -> tuple[bool, str]:
    """Whether more labels have stopped helping, and a sentence that says so."""
    if exhausted:
        return True, "Every distinct row is labelled or skipped: there is nothing left to ask."
    if not regression and len(set(answers.values())) == 1:
        return False, "Only one class has turned up so far: keep labelling."
    if change is None:
        return False, f"Keep labelling: it takes {2 * RECENT_LABELS} labels to see whether they still help."
    what = "the predictions' variance" if regression else "the predictions"
    finding = f"the last {RECENT_LABELS} labels changed {change:.1%} of {what}"
    if change < SETTLED_CHANGE:
        return True, f"More labels have stopped helping: {finding}."
    return False, f"Keep labelling: {finding}."


def _first(answers: Answers, count: int) -> Answers:
    return dict(islice(answers.items(), count))


def _accuracy_interval(right: int, rows: int) -> tuple[float, float, float]:
    """Clopper and Pearson's interval, which keeps its coverage with few rows and near 100%."""
    low = betaincinv(right, rows - right + 1, 0.025) if right else 0.0
    high = betaincinv(right + 1, rows - right, 0.975) if right < rows else 1.0
    return right / rows, float(low), float(high)


def _error_interval(errors: np.ndarray) -> tuple[float, float, float]:
    """Student's interval on the logarithm of the mean, since errors are positive and skewed."""
    mean = float(errors.mean())
    variation = errors.std(ddof=1) / max(mean, 1e-12)
    step = stdtrit(len(errors) - 1, 0.975) / np.sqrt(len(errors))
    # A small sample usually misses the long tail, so its own variation has a floor, which is higher above.
    below, above = np.exp(step * np.maximum(variation, [1.0, 1.5])).tolist()
    return mean, mean / below, mean * above
