"""The half of `ActiveReuse` that turns answers into a status, a model and labels for the pool."""

import functools
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from learnmart.adapt import packaging
from learnmart.adapt.classes import maps_in_use
from learnmart.adapt.labelling import Labelling
from learnmart.adapt.pooling import Readers
from learnmart.adapt.previous import Previous, leave_for_next
from learnmart.adapt.selection import ModelSelection
from learnmart.adapt.status import ClassMap, Reliance, Status
from learnmart.data.dataset import Dataset
from learnmart.data.labels import classes_of
from learnmart.data.schema import Label
from learnmart.data.tasks import Task, task_named
from learnmart.data.writing import write_table
from learnmart.encoders.base import Encoder
from learnmart.errors import UsageError
from learnmart.labels.log import Log, Slot
from learnmart.labels.pictures import unreadable_rows
from learnmart.learn.advice import advise, describe_choice
from learnmart.learn.predictor import Predictor
from learnmart.mapping.models import Candidate
from learnmart.mapping.proposal import Proposal
from learnmart.models.intervals import LEVEL, check_share
from learnmart.models.model import Model
from learnmart.specs.specnet.generator import Generator
from learnmart.storage import PathLike

Method = TypeVar("Method", bound=Callable[..., Any])


def with_steady_models(method: Method) -> Method:
    """Keeps another thread's change of models from falling in the middle of `method`."""

    @functools.wraps(method)
    def steady(self: "Results", *arguments: Any, **options: Any) -> Any:
        with self._changing:
            return method(self, *arguments, **options)

    return cast(Method, steady)


class Results(Labelling):
    """What the answers so far come to."""

    models: list[Model]
    encoder: Encoder
    _candidates: list[Candidate]
    _mapped: list[tuple[Label, ...]]
    _readers: Readers
    _choice: Task
    _generators: Sequence[Generator]
    _previous: Previous | None
    _selection: ModelSelection | None
    _pool_data: Dataset
    """`data`, and then any rows from earlier months."""
    _gone: list[int]
    _keeps_rows: bool
    _changing: threading.RLock

    @property
    @with_steady_models
    def proposals(self) -> dict[str, Proposal]:
        """For each model that needed one, by name, the mapping from the pool's columns and its evidence."""
        pairs = zip(self._names(), self._candidates, strict=True)
        return {
            name: each.proposal for name, each in pairs if each.proposal.guesses and not each.second_choice
        }

    @property
    def target(self) -> Task:
        """The task and the classes, with the metric and the positive class that are now in use."""
        return self._target(self._journal.read())

    @property
    @with_steady_models
    def class_maps(self) -> tuple[ClassMap, ...]:
        """How each classifier's classes are now read as yours."""
        classes, strategy, _, answers, _ = self._learner.learning(self._journal.read())
        own = (model.manifest.classes for model in self.models)
        return maps_in_use(
            strategy.fit(answers), zip(packaging.model_names(self.models), own, strict=True), classes
        )

    @with_steady_models
    def status(self, level: float = LEVEL) -> Status:
        """The estimate with its interval at `level`, the reliance on each model, and whether to go on."""
        log, learner = self._journal.read(), self._learner
        _, strategy, assessor, answers, closed = learner.learning(log)
        asked, target, level = self._asked(log), self._target(log), check_share("level", level)
        metrics = [asked.completed().metric, target.metric]
        history, scores = assessor.histories(answers, closed, learner.at_start(log), target, level, metrics)
        estimate, score = (assessor.estimate(answers, closed, target, level, each) for each in metrics)
        exhausted = not (
            learner.pool.open_rows([*answers, *closed])[2].any() or log.held() or learner.choose(log, 1)
        )
        change, left = assessor.recent_change(answers, target), None
        if log.budget is not None:
            left = max(log.budget - log.labels_used, 0)
        # A class that only the earlier model knows need not turn up again.
        earlier = (
            [log.current(each) for each in self._previous.model.manifest.classes] if self._previous else []
        )
        named = [each for each in log.classes if each not in earlier]
        fresh = len(answers) - learner.at_start(log) if self._previous else None
        settled, advice = advise(answers, target, named, change, exhausted, left, fresh)
        weights = strategy.fit(answers).reliance().tolist()
        carried = sum(any(each.carried for each in log.opinions[row]) for row in log.at_start)
        return Status(
            labels_used=log.labels_used,
            labels_at_start=len(log.at_start) - carried,
            skipped=len(log.skipped),
            estimate=estimate,
            history=history,
            reliance=tuple(map(Reliance, self._names(), weights)),
            advice=advice,
            settled=settled,
            exhausted=exhausted,
            metric=str(target.metric),
            positive=target.positive,
            choice=describe_choice(asked, target, assessor.threshold(target, answers)),
            score=score,
            score_history=scores,
            class_maps=self.class_maps,
            budget=log.budget,
            labels_carried=carried + len(learner.earlier),
            conflicts=len(self.conflicts),
            agreement=self.agreement(),
            shortlist=str(self._selection.record) if self._selection else "",
        )

    @with_steady_models
    def model(self) -> Model:
        """One self-contained model from the answers so far, even if there are none."""
        log = self._journal.read()
        _, _, assessor, answers, closed = self._learner.learning(log)
        predictor, classes = self._predictor(log)
        rows, target = self._learner.pool.at_hand(), self._target(log)
        rows = rows[rows < len(self.data)]
        rows = rows[~np.isin(rows, [*self._gone, *unreadable_rows(self.data, rows)])]
        labels = self._labelled(log, rows)["label"].to_numpy() if len(rows) else rows
        accuracy = assessor.estimate(answers, closed, target, metric="accuracy") if classes else None
        count = len({*answers, *log.answers})
        model = packaging.package(predictor, self._readers, self.models, classes, count, accuracy)
        model = model.replace(**assessor.decisions(self._asked(log), target, answers))
        model = packaging.specified(model, self.data.take(rows), labels, self.encoder, self._generators)
        learnt = self._learner.learnt(log)
        places: dict[int, Slot] = {row: slot for row, slot in self._learner.earlier.items() if row in answers}
        places |= {row: row for row in log.answers if row not in learnt}
        used, kept = list(zip(self.models, self._mapped, strict=True)), self._pool_data
        leave_for_next(self._journal, log, model, used, kept if self._keeps_rows else None, places)
        return model

    def predictions(self) -> np.ndarray:
        """A label for every row of the pool: the given one where there is one, else the predicted."""
        return self._all_labelled()["label"].to_numpy()

    def export_labels(self, path: PathLike, ids: pd.Series | None = None) -> None:
        """Write every row's label, marked as given or inferred, to a CSV file or a spreadsheet.

        `ids`, one for each row, go into a column of their own.
        """
        table = self._all_labelled()
        if (ids := self.ids if ids is None else ids) is not None:
            table.insert(1, "id", ids.array)
        write_table(path, [table])

    def _names(self) -> list[str]:
        pairs = zip(packaging.model_names(self.models), self._candidates, strict=True)
        return [name + " (second choice of mapping)" * each.second_choice for name, each in pairs]

    def _predictor(self, log: Log) -> tuple[Predictor, list[Label]]:
        """The predictor and its classes, which are sorted because scikit-learn's metrics assume so."""
        classes, strategy, _, answers, _ = self._learner.learning(log)
        if log.task == "regression":
            return strategy.fit(answers), []
        if not classes:
            raise UsageError("No class is known yet. Name the classes, or answer a question first.")
        ordered = classes_of(np.array(classes, object))
        return strategy.fit(answers).times(1, [classes.index(label) for label in ordered]), ordered

    def _asked(self, log: Log) -> Task:
        """What the user chose, as far as it still applies."""
        choice = self._choice if self._choice.name == log.task else task_named(log.task)
        positive = None if choice.positive is None else log.current(choice.positive)
        return replace(choice, positive=positive).among(self._learner.learning(log).classes)

    def _target(self, log: Log) -> Task:
        _, _, assessor, answers, _ = self._learner.learning(log)
        return assessor.complete(self._asked(log), answers)

    def _labelled(self, log: Log, rows: np.ndarray) -> pd.DataFrame:
        (_, _, assessor, answers, _), target = self._learner.learning(log), self._target(log)
        predictor, classes = self._predictor(log)
        threshold = assessor.threshold(target, answers)
        return packaging.label_pool(
            predictor, classes, log.answers, target.among(classes).positive_place, threshold, rows
        )

    @with_steady_models
    def _all_labelled(self) -> pd.DataFrame:
        table = self._labelled(log := self._journal.read(), np.arange(len(self.data)))
        if gone := [row for row in {*self._gone, *self.unreadable()} if row not in log.answers]:
            table = table.astype({"label": object})
            table.loc[gone, table.columns[1:]] = None
            table.loc[gone, "source"] = "unreadable"
        return table
