"""A strategy over a pool, kept in step with a log: what to ask next, and what the model makes of a row."""

import threading
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from learnmart.data.dataset import Dataset
from learnmart.data.schema import Label, label_key
from learnmart.labels.answers import classes_in, merge_classes
from learnmart.labels.log import Log, Slot, standing
from learnmart.labels.records import Group
from learnmart.labels.sheets import other_rows
from learnmart.learn.assessment import Assessor
from learnmart.learn.auto import Auto
from learnmart.learn.pool import Pool
from learnmart.learn.predictor import Predictor
from learnmart.learn.questions import unit_directions
from learnmart.learn.strategy import Answers, Strategy

BLIND_SHARE, BLIND_ROWS = 0.25, 300
"""This much of the start of the pool's random order is kept for the estimate, and gets no suggestion."""
MOST_PENDING = 200
"""Of the rows that are out or carried on, the latest so many steer the next question away from them."""


class Learning(NamedTuple):
    """The classes of a log, a strategy and an assessor for them, and the answers as these take them."""

    classes: tuple[Label, ...]
    strategy: Strategy
    assessor: Assessor
    answers: Answers
    closed: list[int]
    """The other rows that are not to be asked."""


class Learner:
    """`descriptions` is the mapping that the pool reads class names with, and is kept up to date here.

    If the pool `carries` the earlier model, the labels that it has learnt are not learnt again. It may
    end in rows from `earlier` months, which are not in `data`, and whose labels the log has in these slots.
    """

    def __init__(
        self,
        data: Dataset,
        pool: Pool,
        strategy: type[Strategy],
        descriptions: dict[str, Sequence[str]],
        unreadable: Sequence[int] = (),
        carries: bool = False,
        earlier: Sequence[Slot] = (),
        drifted: bool = False,
    ) -> None:
        self.pool, self._data, self._strategy = pool, data, strategy
        self._descriptions, self._unreadable = descriptions, unreadable
        self._carries, self._drifted = carries, drifted
        self.earlier = dict(enumerate(earlier, len(data)))
        self._own_classes = list(pool.model_classes)
        self._distinct_classes = [merge_classes(theirs) for theirs in self._own_classes]
        self._blind = set(pool.order[: min(int(BLIND_SHARE * len(pool.order)), BLIND_ROWS)].tolist())
        self._latest: tuple[tuple[int, object], object, Learning] | None = None
        self._ready: tuple[tuple[Label, ...], int, list[int]] = ((), 0, [])
        self._chooser: tuple[Answers, Predictor] | None = None
        self._updating, self._choosing, self._fitting = (threading.Lock() for _ in range(3))

    def classes(self, log: Log) -> tuple[Label, ...]:
        return classes_in(log, self._distinct_classes)

    def learnt(self, log: Log) -> Collection[int]:
        return log.learnt if self._carries else ()

    def at_start(self, log: Log) -> int:
        """How many of the answers that the strategy is given came first and all at once."""
        return len(log.at_start) - len(self.learnt(log)) + len(self._earlier_answers(log))

    def learning(self, log: Log) -> Learning:
        with self._updating:
            version = log.revision, log.steps[log.revision - 1 : log.revision]
            if self._latest is None or self._latest[0] != version:
                self._latest = version, *self._follow(log)
            return self._latest[2]

    def choose(self, log: Log, count: int, taken: Collection[int] = ()) -> list[int]:
        """Up to `count` rows that nobody has answered or holds, and that are not `taken`."""
        if count <= 0:
            return []
        _, strategy, _, answers, closed = self.learning(log)
        out = [row for row in dict.fromkeys([*(row for row, _ in log.held()), *taken]) if row not in answers]
        if type(strategy) is Auto:  # a subclass may have the released signature
            rows = strategy.choose(answers, [*closed, *out], count, [*self.learnt(log), *out][-MOST_PENDING:])
        else:
            rows = strategy.choose(answers, [*closed, *out], count)
        if len(rows) < count:
            # Rows that differ only in rare words or ids teach the learner nothing new, so they come last.
            done = [row for row in (*answers, *closed, *out, *rows) if row not in self.earlier]
            rows += other_rows(self._data, done)[: count - len(rows)]
        return rows

    def next_rows(self, log: Log, count: int, people: int) -> list[int]:
        """As `choose`, for one of so many `people` who are labelling. They share one fit for each round."""
        rows = self._from_round(log, count, people)
        if rows is None:
            with self._fitting:
                rows = self._from_round(log, count, people) or self._new_round(log, count, people - 1)
        return rows

    def prepare(self, log: Log, people: int) -> None:
        """Begin the next round if this one is nearly over. Its last rows are given out meanwhile."""
        if people > 1 and len(self._left(log, people)) <= people // 3 and self._fitting.acquire(False):
            try:
                self._new_round(log, 0, people)
            finally:
                self._fitting.release()

    def is_blind(self, row: int) -> bool:
        return self._strategy.draws_random_rows and int(self.pool.twin[row]) in self._blind

    def likeliest(self, log: Log, row: int, count: int) -> list[tuple[Label, float]]:
        classes, strategy, _, answers, _ = self.learning(log)
        if not classes:
            return []
        predictor = None
        with self._choosing:
            chooser = self._chooser if self._ready[0] == classes else None
        if chooser and row not in answers:
            # While a round lasts, the fit that chose its rows also suggests their classes.
            predictor = chooser[1] if 0 <= len(answers) - len(chooser[0]) <= 10 else None
        chances = softmax((predictor or strategy.fit(answers)).scores(self.pool.at([row]))[0])
        return [(classes[at], float(chances[at])) for at in np.argsort(-chances, kind="stable")[:count]]

    def group(self, log: Log, count: int, label: Label | None) -> Group | None:
        """Open rows around the surest one of `label`, or of the class that has the fewest answers."""
        classes, strategy, _, answers, closed = self.learning(log)
        if len(classes) < 2 or count <= 0:
            return None
        positions, rows, is_open = self.pool.open_rows([*answers, *closed, *(row for row, _ in log.held())])
        is_open = is_open & ~np.array([self.is_blind(row) for row in positions.tolist()], bool)
        chances = softmax(strategy.fit(answers).scores(rows), axis=1)
        predicted = chances.argmax(axis=1)
        sizes = np.bincount(predicted[is_open], minlength=len(classes))
        known = np.bincount(np.array(list(answers.values()), int), minlength=len(classes))
        full = sizes >= min(count, sizes.max())
        place = int(np.where(full, known, np.inf).argmin()) if label is None else classes.index(label)
        if not len(members := np.flatnonzero(is_open & (predicted == place))):
            return None
        directions = unit_directions(self.pool, rows, len(classes))[members]
        nearness = directions @ directions[chances[members, place].argmax()] + chances[members, place]
        chosen = members[np.argsort(-nearness, kind="stable")[:count]]
        return Group(classes[place], tuple(positions[chosen].tolist()))

    def _earlier_answers(self, log: Log) -> dict[int, Label]:
        labels = {row: standing(log.opinions.get(slot, ())) for row, slot in self.earlier.items()}
        return {row: label for row, label in labels.items() if label is not None}

    def _left(self, log: Log, people: int) -> list[int]:
        """The round's rows that are still open; none if it is out of date."""
        classes, answered, ready = self._ready
        if people == 1 or not 0 <= len(log.answers) - answered <= people or classes != self.classes(log):
            return []
        out = {row for row, _ in log.held()}
        return [row for row in ready if not (row in log.answers or row in log.skips or row in out)]

    def _from_round(self, log: Log, count: int, people: int) -> list[int] | None:
        with self._choosing:
            ready = self._left(log, people)
            if len(ready) < count:
                return None
            self._ready = *self._ready[:2], ready[count:]
            return ready[:count]

    def _new_round(self, log: Log, count: int, spare: int) -> list[int]:
        """Choose `count` rows to return, and `spare` ones for those who ask next."""
        rows, learning = self.choose(log, count + spare), self.learning(log)
        chooser = (learning.answers, learning.strategy.fit(learning.answers)) if spare else None
        with self._choosing:
            self._ready, self._chooser = (learning.classes, len(log.answers), rows[count:]), chooser
        return rows[:count]

    def _follow(self, log: Log) -> tuple[object, Learning]:
        classes, regression = self.classes(log), log.task == "regression"
        setting = (log.task, classes, self.at_start(log), log.renamed, log.descriptions)
        if self._latest is not None and self._latest[1] == setting:
            _, strategy, assessor, _, _ = self._latest[2]
        else:
            self._descriptions.clear()
            self._descriptions.update(log.descriptions)
            self.pool.model_classes = [
                tuple(label if (now := log.current(label)) is None else now for label in theirs)
                for theirs in self._own_classes
            ]
            # Questions can be chosen before any class is known: a stand-in class does for that.
            given = self.pool, None if regression else classes or ("",), self.at_start(log)
            own = self._strategy is Auto
            strategy = Auto(*given, len(self._data), self._drifted) if own else self._strategy(*given)
            assessor = Assessor(strategy, self.pool, len(self._data))
        places = {label_key(label): place for place, label in enumerate(classes)}
        learnt, labels = self.learnt(log), self._earlier_answers(log) | log.answers
        codes = {each: float(each) if regression else places[label_key(each)] for each in {*labels.values()}}
        answers = {row: codes[label] for row, label in labels.items() if row not in learnt}
        assessor.suggested = frozenset(row for row in log.answers if log.opinions[row][0].suggested)
        closed = [*log.skipped, *learnt, *self.earlier, *self._unreadable]
        return setting, Learning(classes, strategy, assessor, answers, closed)
