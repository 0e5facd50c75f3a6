"""How good the model is, from predictions that were held out, and whether more labels still change it."""

import functools
from collections.abc import Collection, Sequence
from itertools import islice
from typing import Any

import numpy as np
from scipy.special import softmax

from learnmart.data.tasks import Task
from learnmart.learn.estimates import Estimate, Evidence, estimate_metric, expected_gain
from learnmart.learn.pool import Pool
from learnmart.learn.strategy import Answers, Strategy
from learnmart.models.decisions import best_threshold, choose_classes, fit_margins
from learnmart.models.intervals import LEVEL

FEWEST_RANDOM_ROWS = 3
FEWEST_MARGIN_ROWS = 20
"""With fewer, a 90% prediction interval would be set by the largest error alone."""
FOLDS = 6
HISTORY_POINTS = 24
RECENT_LABELS = 20

Items = tuple[tuple[int, float], ...]


def random_rows(
    pool: Pool, answers: Answers, skipped: Collection[int], suggested: Collection[int] = ()
) -> list[int]:
    """The answered rows of the longest stretch of `pool.order` in which every row is dealt with.

    They are a uniform sample of the pool even where a row was first asked for being doubtful. The stretch
    ends before an answer that was `suggested`: leaving out only that row would leave out the easy ones.
    """
    answered = {int(pool.twin[row]): row for row in answers}
    dealt_with = np.isin(pool.order[: len(answers) + len(skipped) + 1], pool.twin[[*answers, *skipped]])
    dealt_with &= ~np.isin(pool.order[: len(dealt_with)], pool.twin[list(suggested)])
    stretch = pool.order[: len(dealt_with) if dealt_with.all() else dealt_with.argmin()]
    return [answered[row] for row in stretch.tolist() if row in answered]


class Assessor:
    """Estimates how well a strategy does, and remembers past estimates so that a history is cheap."""

    def __init__(self, strategy: Strategy, pool: Pool, current: int | None = None) -> None:
        """The pool's rows from position `current` on are from earlier months: they teach but do not test."""
        self._strategy, self._pool = strategy, pool
        self._current = pool.size if current is None else current
        self._judged = pool.sampled < self._current
        self.suggested: frozenset[int] = frozenset()
        """Rows that were asked with a suggestion. People lean towards it, so these test nothing."""
        self._held_out = functools.lru_cache(maxsize=2)(self._hold_out)
        self._estimated = functools.lru_cache(maxsize=4 * HISTORY_POINTS)(self._estimate)

    def own(self, answers: Answers) -> Answers:
        """The answers about this month's rows."""
        return {row: answer for row, answer in answers.items() if row < self._current}

    def complete(self, target: Task, answers: Answers) -> Task:
        """`target` with its open choices made to suit the classes' shares, as the model now sees them."""
        if len(target.classes) < 2:
            return target.completed()
        return target.completed(softmax(self._scores(answers), axis=1).mean(axis=0).tolist())

    def threshold(self, target: Task, answers: Answers) -> float | None:
        """The best threshold for the metric if the probabilities are right; None if it needs none."""
        place = target.positive_place
        wanted = target.metric == "f1" or (target.metric == "balanced_accuracy" and len(target.classes) == 2)
        if place is None or not wanted:
            return None
        chances = softmax(self._scores(answers).astype(float), axis=1)[:, place]
        return best_threshold(chances, chances, str(target.metric))

    def estimate(
        self,
        answers: Answers,
        skipped: Collection[int],
        target: Task,
        level: float = LEVEL,
        metric: str | None = None,
    ) -> Estimate | None:
        """`metric`, by default the target's, of the model that is made for `target`."""
        led = self.suggested.intersection(answers)
        own = self.own(answers)
        drawn = random_rows(self._pool, own, skipped, led) if self._strategy.draws_random_rows else []
        measured, seen = target.choosing(metric), {own[row] for row in own if row not in led}
        if len(drawn) < FEWEST_RANDOM_ROWS:
            return None
        if measured.weighs_classes and (len(seen) < 2 or measured.positive_place not in (None, *seen)):
            return None
        return self._estimated(tuple(answers.items()), tuple(drawn), led, target, measured, level)

    def histories(
        self,
        answers: Answers,
        skipped: Collection[int],
        start: int,
        target: Task,
        level: float,
        metrics: Sequence[str | None],
    ) -> list[tuple[Estimate, ...]]:
        """For each metric, its estimates at even steps from `start` labels until now."""
        step = 5
        while len(answers) - start > step * HISTORY_POINTS:
            step *= 2
        points = [
            [self.estimate(_first(answers, count), skipped, target, level, metric) for metric in metrics]
            for count in [*range(start, len(answers), step), len(answers)]
        ]
        return [tuple(filter(None, history)) for history in zip(*points, strict=True)]

    def evidence(self, answers: Answers, drawn: Sequence[int], without: Collection[int] = ()) -> Evidence:
        """Held-out scores beside the labels but those `without`. The rows `drawn` are a random sample."""
        own = self.own(answers)
        truth, is_drawn = np.array(list(own.values())), np.isin(list(own), drawn)
        (pool, labelled), kept = self._held_out(tuple(answers.items())), ~np.isin(list(own), [*without])
        return Evidence(pool, labelled[kept], truth[kept], is_drawn[kept])

    def decisions(self, asked: Task, target: Task, answers: Answers) -> dict[str, Any]:
        """The fields of the adapted model's manifest: what the user chose, and a threshold or margins."""
        threshold, margins = self.threshold(target, answers), None
        if target.name == "regression" and len(self.own(answers)) >= FEWEST_MARGIN_ROWS:
            evidence = self.evidence(answers, ())
            margins = fit_margins(evidence.labelled[:, 0], evidence.truth)
        positive = None if asked.positive is None and asked.metric is None else target.positive
        return {"metric": asked.metric, "positive": positive, "threshold": threshold, "margins": margins}

    def recent_change(self, answers: Answers, target: Task) -> float | None:
        """What the latest labels changed: a share of the predictions or of their variance, or the metric."""
        if len(answers) < 2 * RECENT_LABELS:
            return None
        earlier = _first(answers, len(answers) - RECENT_LABELS)
        before, now = self._scores(earlier), self._scores(answers)
        if target.name == "regression":
            return float(np.mean((now - before) ** 2) / (np.var(list(answers.values())) or 1))
        if not target.weighs_classes:
            return float(np.mean(choose_classes(before) != choose_classes(now)))
        thresholds = self.threshold(target, earlier), self.threshold(target, answers)
        return abs(expected_gain(before, now, target, thresholds))

    def _scores(self, answers: Answers) -> np.ndarray:
        return self._strategy.fit(answers).scores(self._pool.sample)[self._judged]

    def _estimate(
        self,
        items: Items,
        drawn: tuple[int, ...],
        led: frozenset[int],
        target: Task,
        measured: Task,
        level: float,
    ) -> Estimate:
        answers = dict(items)
        evidence, threshold = self.evidence(answers, drawn, led), self.threshold(target, answers)
        value, low, high = estimate_metric(evidence, measured, threshold, level)
        about = measured.positive if measured.facts.has_positive else None
        return Estimate(
            measured.facts.title, value, low, high, len(drawn), len(self.own(answers)), level, about
        )

    def _hold_out(self, items: Items) -> tuple[np.ndarray, np.ndarray]:
        """Scores of the pool's sample and of the labelled rows, none from a fit that saw its label."""
        rows, truth = (np.array(each) for each in zip(*self.own(dict(items)).items(), strict=True))
        twins, pool = self._pool.twin[rows], self._scores(dict(items)).astype(float)
        # Dealt out in the order of their labels, so that each fold lacks as little of a rare class as it can.
        _, first, groups = np.unique(twins, return_index=True, return_inverse=True)
        folds = (np.argsort(np.lexsort((first, truth[first]))) % FOLDS)[groups]
        held_out = np.empty((len(rows), pool.shape[1]))
        for hidden in (folds == fold for fold in np.unique(folds)):
            left_out = set(rows[hidden].tolist())
            rest = {row: answer for row, answer in items if row not in left_out}
            held_out[hidden] = self._strategy.fit(rest).scores(self._pool.at(rows[hidden]))
        _, in_pool, labelled = np.intersect1d(self._pool.sampled[self._judged], twins, return_indices=True)
        pool[in_pool] = held_out[labelled]
        return pool, held_out


def _first(answers: Answers, count: int) -> Answers:
    return dict(islice(answers.items(), count))
