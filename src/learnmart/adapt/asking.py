"""What to ask each labeller next, and what the model makes of a row."""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from learnmart.adapt.session import Learning
from learnmart.data.schema import Label
from learnmart.labels.log import Log
from learnmart.labels.records import Group, Guess
from learnmart.learn.predictor import Predictor
from learnmart.learn.questions import embedding
from learnmart.learn.strategy import Problem

BLIND_SHARE, BLIND_ROWS = 0.25, 300
"""This much of the start of the pool's random order is kept for the estimate, and gets no suggestion."""
MOST_PENDING = 200
"""Of the rows that are out or carried on, the latest so many steer the next question away from them."""
FEWEST_ANSWERS = 6
"""With fewer, the other answers say too little about any one."""
FAR = 3.0
"""A value that is this many typical errors from its prediction has a doubt of one half."""


class _Round(NamedTuple):
    """Rows that one fit chose for several people, when so many rows were `answered`."""

    problem: Problem | None = None
    answered: int = 0
    rows: Sequence[int] = ()
    predictor: Predictor | None = None


class Asker:
    """A labeller's `Chooser`. `learning` says what a log comes to."""

    def __init__(self, learning: Callable[[Log], Learning]) -> None:
        self._learning, self._round = learning, _Round()
        self._choosing, self._fitting = threading.Lock(), threading.Lock()
        self.asked: set[int] = set()

    def choose(self, log: Log, count: int, waiting: Sequence[int] = ()) -> list[int]:
        """Up to `count` rows that nobody has answered or holds, beside those `waiting` to be given out."""
        if count <= 0:
            return []
        now = self._learning(log)
        held = (row for row, _ in log.held())
        out = [row for row in dict.fromkeys([*held, *waiting]) if row not in now.answers]
        pending = [*(row for row in log.at_start if row not in now.answers), *out][-MOST_PENDING:]
        rows = now.strategy.choose(now.answers, [*now.closed, *out], count, pending)
        self.asked.update(rows)
        return rows

    def next_rows(self, log: Log, count: int, people: int) -> list[int]:
        """As `choose`, for one of so many `people` who are labelling. They share one fit for each round."""
        rows = self._from_round(log, count, people)
        if rows is None:
            with self._fitting:
                rows = self._from_round(log, count, people) or self._new_round(log, count, people - 1)
        return rows

    def prepare(self, log: Log, people: int) -> None:
        """Begin the next round while this one has enough rows left to give out meanwhile."""
        left = self._left(log, people)
        if people > 1 and len(left) <= 2 * people // 3 and self._fitting.acquire(False):
            try:
                self._new_round(log, 0, people, left)
            finally:
                self._fitting.release()

    def is_blind(self, log: Log, rows: Sequence[int] | np.ndarray) -> np.ndarray:
        """Which rows to ask without a suggestion, since the estimate may rest on their answers."""
        now = self._learning(log)
        pool = now.problem.pool
        blind = pool.order[: min(int(BLIND_SHARE * len(pool.order)), BLIND_ROWS)]
        return np.isin(pool.duplicate_of[np.asarray(rows, int)], blind) & now.strategy.draws_random_rows

    def likeliest(self, log: Log, row: int, count: int) -> list[tuple[Label, float]]:
        now = self._learning(log)
        chances = self._quick_fit(now).outputs(now.problem.pool.at([row]))[0]
        return [
            (now.task.classes[at], float(chances[at])) for at in np.argsort(-chances, kind="stable")[:count]
        ]

    def suggestions(self, log: Log, rows: Sequence[int]) -> dict[int, Guess]:
        now, shown = self._learning(log), np.array(rows, int)[~self.is_blind(log, rows)]
        # With nothing to go by, every row would get the same guess.
        if not len(shown) or np.ptp(now.assessor.outputs(now.answers), axis=0).max() < 1e-6:
            return {}
        outputs = now.fit().outputs(now.problem.pool.at(shown))
        return dict(zip(shown.tolist(), _guesses(now, outputs), strict=True))

    def second_guesses(self, log: Log) -> dict[int, Guess]:
        now = self._learning(log)
        if len(now.answers) < FEWEST_ANSWERS or len(now.task.classes) == 1:
            return {}
        if not (held_out := now.assessor.held_out(now.answers)):
            return {}
        outputs, truth = np.array(list(held_out.values())), np.array([now.answers[row] for row in held_out])
        if now.task.has_classes:
            # The odds of the model's own choice against the answer.
            doubts = expit(now.task.loss(outputs, truth) - now.task.loss(outputs, _decided(now, outputs)))
        else:
            errors = np.abs(truth - outputs[:, 0])
            far = errors / (np.median(errors) / 0.67 or errors.mean() or 1) / FAR
            doubts = far**2 / (1 + far**2)
        guesses = zip(held_out, _guesses(now, outputs), doubts.tolist(), strict=True)
        return {row: guess._replace(doubt=doubt) for row, guess, doubt in guesses}

    def group(self, log: Log, count: int, label: Label | None) -> Group | None:
        """Open rows around the surest one of `label`, or of the class that has the fewest answers."""
        now = self._learning(log)
        classes, pool = now.task.classes, now.problem.pool
        if now.task.answer != "class" or len(classes) < 2 or count <= 0:
            return None
        positions, rows, is_open = pool.open_rows(
            [*now.answers, *now.closed, *(row for row, _ in log.held())]
        )
        is_open = is_open & ~self.is_blind(log, positions)
        chances = self._quick_fit(now).outputs(rows)
        predicted = chances.argmax(axis=1)
        sizes = np.bincount(predicted[is_open], minlength=len(classes))
        known = np.bincount(np.array(list(now.answers.values()), int), minlength=len(classes))
        full = sizes >= min(count, sizes.max())
        place = int(np.where(full, known, np.inf).argmin()) if label is None else classes.index(label)
        if not len(members := np.flatnonzero(is_open & (predicted == place))):
            return None
        directions = embedding(pool, rows, len(classes))[members]
        nearness = directions @ directions[chances[members, place].argmax()] + chances[members, place]
        chosen = members[np.argsort(-nearness, kind="stable")[:count]]
        return Group(classes[place], tuple(positions[chosen].tolist()))

    def _quick_fit(self, now: Learning) -> Predictor:
        """While a round lasts, the fit that chose its rows also suggests their classes."""
        problem, answered, _, predictor = self._round
        if predictor and problem is now.problem and 0 <= len(now.answers) - answered <= 10:
            return predictor
        return now.strategy.fit(now.answers, quick=True)

    def _left(self, log: Log, people: int) -> list[int]:
        """The round's rows that are still open; none if it is out of date."""
        now, (problem, answered, rows, _) = self._learning(log), self._round
        if people == 1 or not 0 <= len(now.answers) - answered <= 2 * people or problem is not now.problem:
            return []
        out = {row for row, _ in log.held()}
        return [row for row in rows if not (row in log.answers or row in log.skips or row in out)]

    def _from_round(self, log: Log, count: int, people: int) -> list[int] | None:
        with self._choosing:
            ready = self._left(log, people)
            if len(ready) < count:
                return None
            self._round = self._round._replace(rows=ready[count:])
            return ready[:count]

    def _new_round(self, log: Log, count: int, spare: int, left: Sequence[int] = ()) -> list[int]:
        """Choose `count` rows to return, and `spare` ones to give out after those that are `left`."""
        rows, now = self.choose(log, count + spare, left), self._learning(log)
        predictor = now.strategy.fit(now.answers, quick=True) if spare else None
        with self._choosing:
            waiting = [row for row in self._round.rows if row in left]
            self._round = _Round(now.problem, len(now.answers), [*waiting, *rows[count:]], predictor)
        return rows[:count]


def _decided(now: Learning, outputs: np.ndarray) -> np.ndarray:
    """The likeliest class or, of several labels, those that pass their thresholds."""
    thresholds = now.assessor.threshold(now.task, now.answers) if now.task.independent else None
    return now.task.decide(outputs, thresholds)


def _guesses(now: Learning, outputs: np.ndarray) -> list[Guess]:
    decided = _decided(now, outputs)
    labels = now.task.decode(decided).tolist()
    if not now.task.has_classes:
        return [Guess(float(f"{value:.6g}")) for value in labels]
    return list(map(Guess, labels, np.exp(-now.task.loss(outputs, decided)).tolist()))
