"""How good the model is, from predictions that were held out, and what it should predict from."""

import functools
from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

import numpy as np

from learnmart.data.tasks import Task
from learnmart.learn.estimates import Estimate, Stratum, estimate_metric, pool_shares
from learnmart.learn.strategy import Answers, Items, Problem, Strategy
from learnmart.models.decisions import best_threshold, f1_threshold, fit_margins, label_thresholds
from learnmart.models.format.decisions import Margins
from learnmart.models.intervals import LEVEL

FEWEST_RANDOM_ROWS = 3
FEWEST_MARGIN_ROWS = 20
"""With fewer, a 90% prediction interval would be set by the largest error alone."""
FOLDS, JUDGED_ROWS = 6, 2_000
RARE = 0.15
"""The likelier of two classes is seldom one with a smaller share, so that one gets a threshold."""


class Marks(NamedTuple):
    """What else is known of the rows, beside their answers."""

    skipped: frozenset[int] = frozenset()
    suggested: frozenset[int] = frozenset()
    """Those that were asked with a suggestion. People lean towards it, so these test nothing."""
    held: frozenset[int] = frozenset()
    """Those that are out with someone, who may never answer."""


class _Evidence(NamedTuple):
    """The answered rows that can test; of those, the ones that came with the data and the random ones."""

    usable: tuple[int, ...]
    given: frozenset[int]
    drawn: tuple[int, ...]
    skipped: frozenset[int]


class Assessor:
    """Rows from earlier months teach but do not test, and so do those whose label a prior has `seen`."""

    def __init__(self, problem: Problem, strategy: Strategy, seen: np.ndarray | None = None) -> None:
        self._problem, self._pool, self._strategy = problem, problem.pool, strategy
        self._tests = np.arange(self._pool.size) < problem.current
        self._judged = self._pool.drawn[self._tests[self._pool.drawn]][:JUDGED_ROWS]
        if seen is not None:
            self._tests &= ~seen
        self.seen_share = 1 - float(self._tests[self._judged].mean())
        self._rows = self._pool.at(self._judged)
        self._held_out = functools.lru_cache(maxsize=2)(self._hold_out)
        self._estimated = functools.lru_cache(maxsize=64)(self._estimate)

    def outputs(self, answers: Answers) -> np.ndarray:
        """The model's, for a uniform sample of this month's rows."""
        return self._strategy.fit(answers).outputs(self._rows)

    def shares(self, answers: Answers) -> list[float]:
        """Of the classes, as the model sees them."""
        return self._strategy.fit(answers, quick=True).outputs(self._rows).mean(axis=0).tolist()

    def threshold(self, task: Task, answers: Answers) -> float | tuple[float, ...] | None:
        """The best threshold for the task's metric if the probabilities are right; None if it needs none.

        With no metric named, a rare one of two classes gets that of F1, so that the model does predict it.
        """
        if task.independent:
            return label_thresholds(self.outputs(answers), task.metric)
        if len(task.classes) < 2:
            return None
        if (place := task.completed(self.shares(answers)).positive_place) is None:
            return None
        chances = self.outputs(answers)[:, place]
        if task.metric == "f1" or (task.metric == "balanced_accuracy" and task.width == 2):
            return best_threshold(chances, chances, task.metric)
        if task.metric or task.width > 2 or chances.mean() >= RARE:
            return None
        return f1_threshold(chances, chances)

    def margins(self, answers: Answers) -> Margins | None:
        """For a regression's prediction intervals."""
        if self._problem.task.has_classes or len(held_out := self.held_out(answers)) < FEWEST_MARGIN_ROWS:
            return None
        said, truth = np.array(list(held_out.values()))[:, 0], np.array([answers[row] for row in held_out])
        if len(answers) > self._problem.at_start:
            # Each row is repeated as often as its share of the pool has it.
            ends = pool_shares(self.outputs(answers)[:, 0], said).cumsum() * len(said)
            counts = np.diff(ends.round(), prepend=0).astype(int)
            said, truth = said.repeat(counts), truth.repeat(counts)
        return fit_margins(said, truth)

    def held_out(self, answers: Answers) -> dict[int, np.ndarray]:
        """The outputs for each answered row that can test, from a fit that did not see its label."""
        return self._held_out(tuple(answers.items()))

    def estimate(
        self, answers: Answers, marks: Marks, asked: Task, measured: Task, level: float = LEVEL
    ) -> Estimate | None:
        """The `measured` metric, of the model that is made for what was `asked`."""
        if not self._strategy.draws_random_rows:
            return None
        usable = tuple(row for row in answers if self._tests[row] and row not in marks.suggested)
        given = frozenset(islice(answers, self._problem.at_start)).intersection(usable)
        evidence = _Evidence(usable, given, tuple(self.random_rows(answers, marks, given)), marks.skipped)
        return self._estimated(tuple(answers.items()), evidence, asked, measured, level)

    def history(
        self, answers: Answers, marks: Marks, asked: Task, measured: Task, level: float
    ) -> list[Estimate]:
        """The estimates as they were after ever more labels, up to now."""
        counts, step = [self._problem.at_start], 5
        while (later := counts[-1] + max(step, (counts[-1] - counts[0]) // (2 * step) * step)) < len(answers):
            counts.append(later)
        points = (first(answers, count) for count in dict.fromkeys([*counts, len(answers)]))
        marks = marks._replace(held=marks.held.union(answers))  # a random row may have been answered late
        return [found for some in points if (found := self.estimate(some, marks, asked, measured, level))]

    def random_rows(self, answers: Answers, marks: Marks, passed: Collection[int] = ()) -> list[int]:
        """The answered rows of the longest stretch of `pool.order`, less those `passed`, that is dealt with.

        They are a uniform sample even where a row was first asked for being doubtful. The stretch ends
        before an answer that was suggested: leaving out only that row would leave out the easy ones.
        """
        order, first_equal = self._pool.order, self._pool.duplicate_of
        order = order[self._tests[order] & ~np.isin(order, first_equal[list(passed)])]
        dealt_with = np.isin(order, first_equal[[*answers, *marks.skipped, *marks.held]])
        dealt_with &= ~np.isin(order, first_equal[list(marks.suggested)])
        stretch = order if dealt_with.all() else order[: dealt_with.argmin()]
        answered = {int(first_equal[row]): row for row in answers}
        return [answered[row] for row in stretch.tolist() if row in answered]

    def _estimate(
        self, items: Items, evidence: _Evidence, asked: Task, measured: Task, level: float
    ) -> Estimate | None:
        """Labels that came with the data may be those that a rule covered, so they speak for no others."""
        answers, first_equal = dict(items), self._pool.duplicate_of
        (usable, given, drawn, skipped), tested = evidence, self._tests[self._judged]
        is_given = np.isin(first_equal[self._judged], first_equal[list(given)])
        rest = tested & ~is_given & ~np.isin(first_equal[self._judged], first_equal[list(skipped)])
        parts = [(tested & is_given, list(given), given)] if is_given.any() else []
        if len(drawn) >= FEWEST_RANDOM_ROWS:
            parts.append((tested & ~is_given, [row for row in usable if row not in given], frozenset(drawn)))
        elif rest.any() or len(given) < FEWEST_RANDOM_ROWS:
            return None
        if not self._can_judge(measured, np.array([answers[row] for row in usable])):
            return None
        held_out, outputs = self.held_out(answers), self.outputs(answers)
        unseen = {int(first_equal[row]): said for row, said in held_out.items()}
        outputs = np.array(
            [
                unseen.get(row, said)
                for row, said in zip(first_equal[self._judged].tolist(), outputs, strict=True)
            ]
        )
        strata = [
            Stratum(
                outputs[inside],
                np.array([held_out[row] for row in rows]),
                np.array([answers[row] for row in rows]),
                np.array([row in random for row in rows]),
            )
            for inside, rows, random in parts
        ]
        value, low, high = estimate_metric(strata, measured, self.threshold(asked, answers), level)
        about = measured.positive if measured.facts.has_positive else None
        own = sum(row < self._problem.current for row in answers)
        return Estimate(measured.facts.title, value, low, high, len(parts[-1][2]), own, level, about)

    def _can_judge(self, task: Task, truth: np.ndarray) -> bool:
        if not task.weighs_classes:
            return True
        found = task.as_outputs(truth).sum(axis=0) > 0
        return bool(found.sum() > 1 and (task.positive_place is None or found[task.positive_place]))

    def _hold_out(self, items: Items) -> dict[int, np.ndarray]:
        answers = dict(items)
        if not len(rows := np.array([row for row in answers if self._tests[row]], int)):
            return {}
        # Dealt out in the order of their labels, so that each fold lacks as little of a rare class as it can.
        _, firsts, groups = np.unique(self._pool.duplicate_of[rows], return_index=True, return_inverse=True)
        order = sorted(range(len(firsts)), key=lambda place: answers[int(rows[firsts[place]])])
        folds, held_out = (np.argsort(order) % FOLDS)[groups], dict[int, np.ndarray]()
        for hidden in (rows[folds == fold].tolist() for fold in np.unique(folds)):
            outputs = self._strategy.fit(answers, without=hidden).outputs(self._pool.at(hidden))
            held_out.update(zip(hidden, outputs, strict=True))
        return {row: held_out[row] for row in rows.tolist()}


def first(answers: Answers, count: int) -> Answers:
    return dict(islice(answers.items(), count))
