"""The priors and a strategy over a pool, kept in step with a log of answers."""

import copy
import threading
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from learnmart.adapt.feature_sources import Reader, readers_for
from learnmart.adapt.growing_pool import GrowingPool
from learnmart.adapt.models import mapped_classes, model_priors, trust_by_rank
from learnmart.adapt.months import Inheritance
from learnmart.adapt.months.provenance import learnt_slots, provenance_of
from learnmart.data.dataset import Dataset
from learnmart.data.row_digests import row_digests
from learnmart.data.schema import Label, label_key
from learnmart.data.tasks import Task
from learnmart.encoders.base import Encoder
from learnmart.evaluation.estimators import is_estimator
from learnmart.evaluation.repeats import training_rows_among
from learnmart.labels.kept_rows import with_rows
from learnmart.labels.log import Log
from learnmart.labels.pictures import unreadable_rows, with_blanks
from learnmart.labels.recorder import Recorder
from learnmart.learn.assessment import Assessor, Marks
from learnmart.learn.predictor import Predictor
from learnmart.learn.priors.base import Prior
from learnmart.learn.priors.models import source_of, with_priors
from learnmart.learn.priors.names import ClassNames, as_words
from learnmart.learn.strategy import Answers, Problem, Strategy
from learnmart.learn.teachers.base import Teacher
from learnmart.learn.teachers.columns import EstimatorTeacher
from learnmart.learn.teachers.models import ModelTeacher
from learnmart.learn.teachers.students import Student, students_of
from learnmart.mapping.models import Candidate
from learnmart.models.model import Model, encoders_of


class Learning(NamedTuple):
    """What a log comes to for the learner."""

    problem: Problem
    strategy: Strategy
    assessor: Assessor
    answers: Answers
    marks: Marks
    closed: list[int]
    """The other rows that are not to be asked."""

    @property
    def task(self) -> Task:
        return self.problem.task

    @property
    def students(self) -> dict[int, Student]:
        """By their places among the priors."""
        return {place: each for place, each in enumerate(self.problem.priors) if isinstance(each, Student)}

    def fit(self) -> Predictor:
        return self.strategy.fit(self.answers)

    def completed(self, task: Task) -> Task:
        """With its open choices made to suit the classes' shares, as the model sees them."""
        return task.completed(self.assessor.shares(self.answers) if len(task.classes) > 1 else ())

    def smallest_class(self) -> int | None:
        """The fewest distinct labelled rows behind a class that has any. A teacher's labels count apart."""
        distinct = {int(self.problem.pool.duplicate_of[row]): truth for row, truth in self.answers.items()}
        counts = [each.smallest_class for at, each in self.students.items() if at in self.fit().borrowed]
        if distinct:
            counts.append(self.task.smallest_class(np.array(list(distinct.values()))))
        return min(counts, default=None)


class Session:
    """The pool has the recorder's rows and then any inherited. The learner reads the `usable` columns."""

    def __init__(
        self,
        recorder: Recorder,
        usable: Dataset,
        inherited: Inheritance,
        encoders: Sequence[Encoder],
        candidates: Sequence[Candidate],
        teachers: Sequence[Teacher],
        class_map: Mapping[str, Label],
        strategy: type[Strategy],
        seed: int,
    ) -> None:
        self._recorder, self._inherited, self._strategy = recorder, inherited, strategy
        self._class_map, self._teachers = class_map, teachers
        self.data = with_rows(recorder.data, inherited.rows)
        self.earlier = dict(enumerate(inherited.slots, len(recorder.data)))
        """Where the log has the label of each row from an earlier month."""
        self._unreadable = unreadable_rows(recorder.data)
        usable = with_blanks(with_rows(usable, inherited.rows))
        self.readers: dict[str, Reader] = readers_for(usable, encoders)
        digests = recorder.read().keys.digests if inherited.rows is None else row_digests(usable)
        held, spaces = encoders_of(each.model for each in candidates), [each.space for each in encoders]
        in_use = [*encoders, *(each for each in held if each.space not in spaces)]
        seconds = sum(each.seconds_per_row(usable) for each in in_use if each.kind == usable.kind)
        self._growing = GrowingPool(self.data, digests, self.readers, seconds, seed)
        self._updating = threading.RLock()
        self._features = self._growing.after(None if teachers else len(recorder.read().answers))
        self._students = students_of(teachers, self._features)
        self.use(candidates)

    def grow(self, answers: int | None = None) -> None:
        """Go on with the sample that suits so many answers or, for a model to keep, with all of it."""
        with self._updating:
            if (grown := self._growing.after(answers)) is not self._features:
                self._features = grown
                self.use(self.candidates)

    def use(self, candidates: Sequence[Candidate]) -> None:
        """Go on with these models."""
        models = model_priors(candidates, [self.classes_of(each.model) for each in candidates])
        students = [
            self._read_as(each, mapped_classes(each.classes, self._class_map)) for each in self._students
        ]
        priors = [*models, *students]
        pool = with_priors(self._features, priors, lambda rows: with_blanks(self.data.take(rows)))
        trust_by_rank(models, [pool.said[source_of(place)] for place in range(len(models))])
        seen = self._seen([each.model for each in candidates])
        with self._updating:
            self.candidates, self._priors, self._pool, self._rows_seen = list(candidates), priors, pool, seen
            self._recorder.model_classes = [each.classes for each in priors]
            self._latest: tuple[object, object, Learning] | None = None

    def classes_of(self, model: Model) -> tuple[Label, ...]:
        """A model's classes under the user's names. One from last month's keeps those that it had."""
        mapped = mapped_classes(model.manifest.classes, self._class_map)
        if mapped != model.manifest.classes:
            return mapped
        return self._inherited.classes.get(model.manifest.weights_digest, mapped)

    def classes_now(self, model: Model, log: Log) -> list[Label]:
        """The same, once classes have been renamed or merged."""
        return [_now(log, label) for label in self.classes_of(model)]

    @property
    def own_classes(self) -> list[Sequence[Label]]:
        """Each model's and teacher's, under its own names."""
        return [
            *(each.model.manifest.classes for each in self.candidates),
            *(each.classes for each in self._students),
        ]

    def learnt(self, log: Log) -> list[int]:
        """The rows whose label the earlier model, if it is a prior, has learnt. They are not learnt again."""
        return [row for row in log.at_start if log.history(row).learnt] if self._inherited.events else []

    def learning(self, log: Log) -> Learning:
        with self._updating:
            self.grow(len(log.answers))
            version = log.revision, log.events[log.revision - 1 : log.revision]
            if self._latest is None or self._latest[0] != version:
                self._latest = version, *self._follow(log)
            return self._latest[2]

    def _follow(self, log: Log) -> tuple[object, Learning]:
        # Questions can be chosen before any class is known: a stand-in class does for that.
        task = log.task.among(self._recorder.classes(log) or (("",) if log.task.has_classes else ()))
        learnt, earlier = (
            set(self.learnt(log)),
            {row: log.history(slot) for row, slot in self.earlier.items()},
        )
        labels = {row: history.label for row, history in earlier.items() if history}
        labels |= {row: label for row, label in log.answers.items() if row not in learnt}
        setting = task, len(labels) - len(log.asked), log.renamed, log.descriptions
        if self._latest is not None and self._latest[1] == setting:
            problem, strategy, assessor = self._latest[2][:3]
        else:
            priors = [
                self._read_as(each, [_now(log, label) for label in each.classes]) for each in self._priors
            ]
            aged = self._inherited.aged
            problem = Problem(
                self._pool, task, [*priors, self._names(log)], setting[1], len(self.earlier), aged
            )
            strategy = self._strategy(problem)
            assessor = Assessor(problem, strategy, self._rows_seen)
        answers = dict(zip(labels, task.hashable(task.encode(list(labels.values()))), strict=True))
        suggested = frozenset(row for row in log.asked if log.history(row).events[0].suggested)
        closed = [*log.skipped, *learnt, *self.earlier, *self._unreadable]
        marks = Marks(frozenset(closed), suggested, frozenset(row for row, _ in log.held()))
        return setting, Learning(problem, strategy, assessor, answers, marks, closed)

    def _names(self, log: Log) -> ClassNames:
        """A class keeps what the names that it had before say of it."""
        phrases = {key: list(said) for key, said in log.descriptions.items()}
        for old, new in log.renamed.items():
            if new is not None:
                phrases.setdefault(label_key(new), []).append(as_words(old))
        encoders = {name: each.encoder.encode_names for name, each in self.readers.items() if each.encoder}
        words = self.readers.get("words")
        return ClassNames(encoders, phrases, words.features.terms() if words else ())

    def _seen(self, models: Sequence[Model]) -> np.ndarray:
        """The rows whose labels these models or a teacher have learnt, as one adapted from them has."""
        log, seen = self._recorder.read(), np.zeros(len(self.data), bool)
        rows = np.union1d(self._features.drawn, np.array(list(log.answers), int))
        models = [*models, *(each.model for each in self._teachers if isinstance(each, ModelTeacher))]
        # An estimator was likely fitted on the labels that came with the rows.
        if any(map(is_estimator, models)) or any(isinstance(x, EstimatorTeacher) for x in self._teachers):
            seen[list(log.at_start)] = True
        for model in models:
            seen[rows] |= training_rows_among(model, with_blanks(self.data.take(rows)))
            if provenance_of(log, model.manifest):
                seen[[slot for slot in learnt_slots(log, model.manifest) if isinstance(slot, int)]] = True
        return seen

    @staticmethod
    def _read_as(prior: Prior, classes: Sequence[Label]) -> Prior:
        renamed = copy.copy(prior)
        renamed.classes = tuple(classes)
        return renamed


def _now(log: Log, label: Label) -> Label:
    current = log.current(label)
    return label if current is None else current
