"""`ActiveReuse`: adapt what is known to a pool of rows, by asking for a few labels."""

import copy
import numbers
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from learnmart.adapt import months, packaging
from learnmart.adapt.asking import Asker
from learnmart.adapt.classes import maps_in_use
from learnmart.adapt.fine_tuning import can_be_tuned, encoder_to_tune, fine_tuned, tuning_advice
from learnmart.adapt.goal import Goal
from learnmart.adapt.leaks import answering_column, refuse_label_columns, without_labels
from learnmart.adapt.models import check_class_map, mapped_classes
from learnmart.adapt.saving import check_replaceable
from learnmart.adapt.session import Learning, Session
from learnmart.adapt.starting_models import StartingModels
from learnmart.adapt.status import ClassMap, Status, status_of
from learnmart.adapt.teachers import refuse_guessed_classes, teacher_reports, with_opinions
from learnmart.data.dataset import Dataset
from learnmart.data.identifiers import without_identifiers
from learnmart.data.names import list_names
from learnmart.data.schema import Label, TaskName
from learnmart.data.tasks import Task, task_named, task_of_metric
from learnmart.data.writing import write_table
from learnmart.encoders.base import Encoder
from learnmart.encoders.registry import Choices, choose_encoders
from learnmart.errors import DataError, LearnmartWarning, UsageError
from learnmart.evaluation.lineage import remember_members
from learnmart.labels.answers import check_row
from learnmart.labels.journal import stored_settings
from learnmart.labels.kept_rows import KeptRows
from learnmart.labels.keys import RowKeys, split_ids
from learnmart.labels.log import Log, Slot
from learnmart.labels.opening import open_answers, refuse_amounts_as_classes
from learnmart.labels.pictures import missing_pictures, with_blanks
from learnmart.labels.recorder import Recorder
from learnmart.labels.sharing import check_count, login_name, room_for
from learnmart.labels.store import AnswerStore
from learnmart.learn.acmr import Acmr, RandomAcmr
from learnmart.learn.auto import Auto
from learnmart.learn.strategy import Strategy
from learnmart.learn.teachers import list_teachers, open_teachers, without_teachers
from learnmart.mapping.models import MappingChoice
from learnmart.mapping.proposal import Proposal
from learnmart.market.choosing.meanings import described_classes
from learnmart.models.intervals import LEVEL, check_share
from learnmart.models.model import Model, encoders_of, run_all
from learnmart.models.training_rows import remember_rows
from learnmart.specs.specnet.generator import Generator
from learnmart.storage import PathLike, is_stream

if TYPE_CHECKING:
    from learnmart.notebook.widget import LabellingWidget

STRATEGIES: dict[str, type[Strategy]] = {"auto": Auto, "acmr": Acmr, "acmr-random": RandomAcmr}
COPIED_ROWS = 1_500


class ActiveReuse(AnswerStore):
    """Asks which rows of `X` to label, and learns from the answers with what is known as a head start.

    That is `models`, best first or as a `Market.shortlist`; the names of `classes`, which may be
    `{name: description}`; `teachers`; and `previous`, last month's model. With `state`, every answer is
    saved in that file and a later session resumes. The Python reference explains the other arguments.
    """

    encoders: list[Encoder]

    def __init__(
        self,
        X: Any,
        models: Iterable[Any] = (),
        *,
        classes: Iterable[Label] | None = None,
        task: TaskName | None = None,
        teachers: Any = (),
        teacher_calls: int | None = None,
        strategy: str = "auto",
        seed: int = 0,
        state: PathLike | None = None,
        labels: Any = None,
        encoder: Choices = None,
        generators: Sequence[Generator] = (),
        metric: str | None = None,
        positive: Label | None = None,
        class_map: Mapping[Label, Label] | None = None,
        mapping: MappingChoice = None,
        ids: Any = None,
        budget: int | None = None,
        overlap: float | None = None,
        previous: Model | PathLike | None = None,
        previous_state: PathLike | None = None,
        keep_rows: bool | None = None,
        keep: Iterable[str] = (),
        same_rows: bool = False,
        exact: bool = False,
    ) -> None:
        _check_arguments(task, strategy, seed)
        self.state, self._seed, self._generators, self._exact = state, seed, generators, exact
        self._kept_columns = [keep] if isinstance(keep, str) else list(keep)
        self._minds_budget, self._replaceable = budget is not None, set[Path]()
        self._task_named, described = task is not None, described_classes(classes)
        # A later cell may sort or change these in place, and a row must stay the one that was asked about.
        X = copy.copy(X) if isinstance(X, pd.DataFrame | np.ndarray) else X
        if labels is not None:
            in_keys = stored_settings(state).get("columns", ()) if state else ()  # or answers would be lost
            X = without_labels(X, labels, [*self._kept_columns, *in_keys])
        self.previous = months.open_previous(previous, previous_state, state)
        self._start = start = StartingModels(models, self.previous, X, labels, described, state)

        # The rows.
        data, ids = split_ids(X, ids, start.leading.inputs if start.leading else None)
        data = without_teachers(data, teachers)
        # Files have had their id columns set apart, and the user may have chosen to keep one.
        usable = data if isinstance(X, Dataset) else without_identifiers(data)
        known = [*described] or (start.leading.classes if start.leading else ())
        refuse_label_columns(usable, known, self._kept_columns, several=task == "multilabel")
        missing_pictures(data)
        recorder = Recorder(state, data, RowKeys(with_blanks(usable), ids))
        self._asker = Asker(self._learning)
        super().__init__(recorder, ids, self._asker)

        # The models, whose classes the answers may need.
        inherited, earlier = months.Inheritance(), None
        if self.previous:
            has_teachers = bool(list_teachers(teachers, len(data)))
            inherited = months.inherit(self.previous, recorder, same_rows, has_teachers, self._copy)
            earlier = self.previous.model.manifest
            task = task or earlier.task
        candidates, names = start.fitted_to(data, inherited, mapping), start.class_map(class_map)
        recorder.model_classes = [mapped_classes(each.model.manifest.classes, names) for each in candidates]

        # The answers.
        is_open = labels is None and "task" not in recorder.read().settings
        task = start.task(task or task_of_metric(metric), is_open)
        log = open_answers(recorder, task, described, labels, inherited.events, same_rows=same_rows)
        self._set_keeping(keep_rows)
        months.note_origin(recorder, self.previous)

        # The teachers. All that can be refused is refused before any is asked.
        taught = log.task.among([*described] or recorder.classes(log))
        taught = replace(taught, positive=positive).among(taught.classes)
        teachers = open_teachers(teachers, with_blanks(usable), taught, log.descriptions, calls=teacher_calls)
        if not teachers:  # whose classes may be known only once they have spoken
            check_class_map(class_map, [each.model.manifest.classes for each in candidates])
        recorder.model_classes += [mapped_classes(each.classes, names) for each in teachers]
        self._goal = Goal(recorder, metric, positive, earlier)
        self.offer_budget(budget)
        if overlap is not None:
            self.set_overlap(overlap)

        # The learner.
        held = [each.model for each in (self.previous, *candidates) if each]
        self.encoders = choose_encoders(data, encoder, encoders_of(held))
        self._suggests_tuning = any(map(can_be_tuned, self.encoders))
        self._session = Session(
            recorder,
            usable,
            inherited,
            self.encoders,
            start.resumed(candidates),
            teachers,
            names,
            STRATEGIES[strategy],
            seed,
        )
        if teachers:
            check_class_map(class_map, self._session.own_classes)
        start.store(recorder)
        self._goal.settle(log, self._session.learning(log))
        if log.absent:
            hint = " With --id (ids=), a changed row keeps its answer." if ids is None else ""
            warnings.warn(
                f"Answered rows that are no longer in the data, or have changed: {log.absent:,}. Their "
                f"answers are kept, and count again if they come back.{hint}",
                LearnmartWarning,
                stacklevel=2,
            )

    @property
    def models(self) -> list[Model]:
        """Those in use, as they take the pool's columns."""
        self._now()
        return [each.model for each in self._session.candidates]

    @property
    def proposals(self) -> dict[str, Proposal]:
        """For each model that needed one, by name, the mapping from the pool's columns and its evidence."""
        named = zip(self._session.candidates, self._now().problem.priors, strict=False)
        return {
            prior.name: each.proposal
            for each, prior in named
            if each.proposal.guesses and not each.second_choice
        }

    @property
    def earlier_rows(self) -> int:
        """How many labelled rows of earlier months, which are not in the data, the model learns from."""
        return len(self._session.earlier)

    @property
    def target(self) -> Task:
        """The task and the classes, with the metric and the positive class that are in use."""
        log = self._recorder.read()
        return self._goal.in_use(log, self._session.learning(log))

    @property
    def class_maps(self) -> tuple[ClassMap, ...]:
        """How each classifier's classes are now read as yours."""
        return maps_in_use(self._now(), self._session.own_classes)

    def ask(self, n: int = 1) -> list[int]:
        """The positions of the `n` rows most worth labelling: fewer, or none, when the pool runs out."""
        log, n = self._recorder.read(), check_count(n)
        room = room_for(log, login_name()) if self._minds_budget else None
        return self._asker.choose(log, n if room is None else min(n, room))

    def likeliest(self, row: int, n: int = 5) -> list[tuple[Label, float]]:
        """The `n` likeliest classes of a row, with their probabilities."""
        row, n = check_row(row, len(self.data)), check_count(n, "classes")
        return self._asker.likeliest(self._recorder.read(), row, n) if self.classes else []

    def is_blind(self, row: int) -> bool:
        """Whether to ask about the row without a suggestion, since the estimate may rest on its answer."""
        return bool(self._asker.is_blind(self._recorder.read(), [check_row(row, len(self.data))])[0])

    def widget(self, labeller: str | None = None) -> "LabellingWidget":
        """Label in a notebook's cell. It needs the extra `notebook`."""
        from learnmart.notebook.widget import LabellingWidget

        return LabellingWidget(self, labeller)

    def status(self, level: float = LEVEL, *, history: bool = True) -> Status:
        """The estimate with its interval at `level`, the reliance on each prior, and whether to go on.

        The estimate's `history` takes most of the time.
        """
        now = self._learning(log := self._recorder.read())
        # A class that only the earlier model knows need not turn up again.
        earlier = (
            [log.current(each) for each in self.previous.model.manifest.classes] if self.previous else []
        )
        named = [each for each in log.classes if each not in earlier]
        asked, target = self._goal.asked(log), self._goal.in_use(log, now)
        status = status_of(log, now, asked, target, named, check_share("level", level), history)
        maps = maps_in_use(now, self._session.own_classes)
        teachers = tuple(teacher_reports(now, maps, log.answers, level))
        status = replace(status, class_maps=maps, shortlist=self._start.news, teachers=teachers)
        if leak := answering_column(self.data, log.answers, self._kept_columns):
            return replace(
                status, estimate=None, score=None, history=(), score_history=(), settled=False, advice=leak
            )
        if self._suggests_tuning and (hint := tuning_advice(now, self.encoders, self.previous)):
            return replace(status, advice=f"{status.advice} {hint}")
        return status

    def model(self, *, fine_tune: bool = False) -> Model:
        """One self-contained model from the priors and the answers so far. Fine-tuning takes minutes."""
        self._session.grow()
        now, session = self._learning(log := self._recorder.read()), self._session
        model = packaging.scored(self._packaged(log, now), now, self._goal.asked(log))
        rows, labels = packaging.labelled_sample(now, self.data)
        if len(rows):
            # Of the default encoders, the last is the one by which markets compare.
            model = packaging.specified(
                model, rows, labels, self.encoders[-1:], self._generators, self._exact
            )
        places: dict[int, Slot] = {row: session.earlier.get(row, row) for row in now.answers}
        if fine_tune:
            model = fine_tuned(model, now, session, encoder_to_tune(self.encoders, now.task))
            self._suggests_tuning = False
        offered = [(each, session.classes_of(each)) for each in self.models]
        months.leave_for_next(self._recorder, log, model, offered, session.data, places)
        if labelled := [*session.earlier, *log.answers]:
            remember_rows(model, with_blanks(session.data.take(labelled)))
        shares = now.fit().reliance(now.problem.pool)
        remember_members(model, [each for place, (each, _) in enumerate(offered) if shares.get(place)])
        return model

    def reserve(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Refuse now if `save` would not replace this file; with `overwrite`, let it."""
        if overwrite:
            self._replaceable.add(Path(path))
        elif Path(path) not in self._replaceable:
            check_replaceable(Path(path), self._recorder.read(), self._recorder.path)

    def remember_reading(self, choices: Mapping[str, Any]) -> None:
        """Keep with the answers which columns of a file were read, so that a later run reads the same."""
        with self._recorder.editing():
            self._recorder.set(reading=choices)

    def save(self, path: PathLike, *, overwrite: bool = False, fine_tune: bool = False) -> Model:
        """Write the model, and return it. Unless you insist, it replaces only one from the same answers."""
        if not overwrite:
            self.reserve(path)
        # Another run may answer meanwhile and save first, so the model is made again, though not for ever.
        for _ in range(1 if is_stream(path) or fine_tune else 3):
            revision, model = self.revision, self.model(fine_tune=fine_tune)
            model.save(path)
            if self._recorder.path is None:
                self._replaceable.add(Path(path))
            if revision == self.revision:
                break
        return model

    def predictions(self) -> np.ndarray:
        """A label for every row of the pool: the given one, else the model's or a surer teacher's."""
        return self._label_table()["label"].to_numpy()

    def export_labels(self, path: PathLike, ids: Any = None, model: Model | None = None) -> None:
        """Write every row's label, marked as given or inferred, by a fine-tuned `model` if you give one.

        `ids`, one for each row, get a column.
        """
        table = self._label_table(model)
        if (ids := self._ids(ids)) is not None:
            table.insert(1, "id", ids.array)
        write_table(path, [table])

    def _now(self) -> Learning:
        return self._learning(self._recorder.read())

    def _learning(self, log: Log) -> Learning:
        self._start.follow(self._recorder, self._session)
        return self._session.learning(log)

    def _packaged(self, log: Log, now: Learning) -> Model:
        if leak := answering_column(self.data, log.answers, self._kept_columns):
            raise DataError(leak)
        if not (self._task_named or log.classes or any(self._recorder.model_classes)):
            refuse_amounts_as_classes(log)
        refuse_guessed_classes(now, maps_in_use(now, self._session.own_classes))
        model = packaging.package(now, self._session.readers, self._goal.asked(log))
        return model.replace(rows=len({*now.answers, *log.answers}))

    def _label_table(self, model: Model | None = None) -> pd.DataFrame:
        self._session.grow()
        now = self._learning(log := self._recorder.read())
        model = model or self._packaged(log, now)
        outputs, gone = run_all([model], with_blanks(self.data))[0], self.unreadable()
        if not now.students:
            return packaging.label_table(model, outputs, log.answers, gone)
        outputs, by = with_opinions(now, self.class_maps, model, outputs)
        for row in log.answers:
            by[row] = ", ".join(each.by for each in self.records(row) if each.by) or "the data"
        by[[row for row in gone if row not in log.answers]] = None
        return packaging.label_table(model, outputs, log.answers, gone).assign(by=by)

    def _set_keeping(self, keep_rows: bool | None) -> None:
        """The choice is stored, and carries on from month to month."""
        with self._recorder.editing() as log:
            if (
                keep_rows is None
                and "keep_rows" not in log.settings
                and self.previous
                and self.previous.state
            ):
                keep_rows = stored_settings(self.previous.state).get("keep_rows")
            if keep_rows is not None and keep_rows != log.settings.get("keep_rows", True):
                self._recorder.set(keep_rows=bool(keep_rows))
        if keep_rows is False and self._recorder.path:
            KeptRows(self._recorder.path).delete()

    def _copy(self, model: Model) -> Model:
        """A model with no other inside it, fitted to what `model` says of these rows."""
        rows = np.random.default_rng(self._seed).permutation(len(self.data))[:COPIED_ROWS]
        some, known = self.data.take(rows[~np.isin(rows, self.unreadable())]), model.manifest
        labels, columns = model.decide(model.outputs(some)), [each.name for each in some.schema.columns]
        return ActiveReuse(
            some,
            classes=known.classes or None,
            task=known.task,
            labels=labels,
            encoder=encoders_of([model]) or None,
            keep=columns,
        ).model()


def _check_arguments(task: object, strategy: str, seed: object) -> None:
    if strategy not in STRATEGIES:
        raise UsageError(f"There is no strategy {strategy!r}. Use one of {list_names(list(STRATEGIES))}.")
    if task is not None:
        task_named(task)
    if not isinstance(seed, numbers.Integral) or seed < 0:
        raise UsageError(f"The seed is {seed!r}. Give a whole number, 0 or more.")
