"""`ActiveReuse`: adapt found models to a pool of rows by asking for a few labels."""

import numbers
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

import numpy as np

from learnmart.adapt.classes import descriptions_in, renamed
from learnmart.adapt.forecasts import Adaptation
from learnmart.adapt.learner import Learner
from learnmart.adapt.pooling import build_pool
from learnmart.adapt.previous import Inheritance, inherit, note_origin, open_previous
from learnmart.adapt.results import Results, with_steady_models
from learnmart.adapt.selection import ModelSelection, ModelSource
from learnmart.data.dataset import Dataset, list_names
from learnmart.data.identifiers import without_identifiers
from learnmart.data.schema import Label, TaskName
from learnmart.data.tasks import task_named, task_of_metric
from learnmart.encoders.registry import Choice, choose_encoder
from learnmart.errors import UsageError
from learnmart.labels.answers import classes_in, merge_classes
from learnmart.labels.journal import Journal
from learnmart.labels.kept_rows import with_rows
from learnmart.labels.keys import RowKeys, split_ids
from learnmart.labels.opening import open_answers, warn_of_ids, warn_of_own_models
from learnmart.labels.pictures import missing_pictures, with_blanks
from learnmart.learn.acmr import Acmr, RandomAcmr
from learnmart.learn.auto import Auto
from learnmart.learn.strategy import Strategy
from learnmart.mapping.models import Candidate, MappingChoice, candidates_for
from learnmart.models.model import Model, encoders_of
from learnmart.specs.specnet.generator import Generator
from learnmart.storage import PathLike

COPIED_ROWS = 1_500
STRATEGIES: dict[str, type[Strategy]] = {"auto": Auto, "acmr": Acmr, "acmr-random": RandomAcmr}


class ActiveReuse(Results):
    """Asks which rows of `X` to label, and learns from the answers with `models` as a head start.

    Give `models` best first, as a search returns them. `labels` are those you already have: `{row: label}`,
    or one for each row with None for gaps. With `state`, every answer is saved in that file and a later
    session resumes. `encoder` turns the rows into features; by default the data and the models decide.
    `generators` are a market's, for the adapted model's specification. The status goes by `metric`, which is
    about the `positive` class; by default both suit the classes' shares.

    With a shortlist from `Market.shortlist` as `models`, more are fetched if the labels reject those.

    The names of `classes` are a first model of texts; `{name: description or example phrases}` says more.
    `class_map` is `{a model's class: yours}`, for those that do not match by name.

    A model whose table only almost matches is mapped to `X`, and `proposals` says how. `mapping` holds rules
    that take the place of those guesses; it may be a file from `learnmart map`.

    Answers stay with their rows when `X` changes: by `ids` (a column's name, or one for each row), else by
    content. `budget` and `overlap` are stored for every `labeller`. `previous` is last month's model or its
    file; its answers are carried on too, from `previous_state` or else from beside that file. For that,
    `model` keeps the labelled rows in a file beside `state`, unless `keep_rows` is false.
    """

    def __init__(
        self,
        X: Any,
        models: Iterable[Model | Candidate] = (),
        *,
        classes: Iterable[Label] | None = None,
        task: TaskName | None = None,
        strategy: str = "auto",
        seed: int = 0,
        state: PathLike | None = None,
        labels: Any = None,
        encoder: Choice = None,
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
        keep_rows: bool = True,
    ) -> None:
        self._previous = open_previous(previous, previous_state)
        _check_arguments(classes, task, strategy, seed)
        self._declared = None if classes is None else list(classes)
        self._selection, self._changing, self._keeps_rows = None, threading.RLock(), keep_rows
        if isinstance(models, ModelSource):
            self._selection = ModelSelection(models, state, self._declared or ())
            models = self._selection.candidates(self._selection.record.first)
        offered = [models] if isinstance(models, Model) else list(models)
        given = [each.model if isinstance(each, Candidate) else each for each in offered]
        _check_models(given)
        if self._previous:
            given.insert(0, earlier := self._previous.model)
            task, metric = task or earlier.manifest.task, metric or earlier.manifest.metric
        like = given[0].manifest.inputs if given else None
        self.data, self.ids = split_ids(X, ids, like)
        self.state, self._seed, self._generators, self._mapping = state, seed, generators, mapping
        self._strategy_type, self._class_map = STRATEGIES[strategy], class_map
        # Files have had their id columns set apart, and the user may have chosen to keep one.
        self._usable = self.data if isinstance(X, Dataset) else without_identifiers(self.data)
        self._gone = missing_pictures(self.data)
        self._journal = Journal(state, self.data, RowKeys(with_blanks(self._usable), self.ids))
        self._inherited = Inheritance()
        if self._previous:
            joinable = self._usable.kind == self.data.kind
            self._inherited = inherit(self._previous, self._journal, self.data, joinable, self._copy)
        self._pool_data, inherited = with_rows(self.data, self._inherited.rows), self._inherited.steps
        self._first_classes: list[tuple[Label, ...]] = []
        theirs = [merge_classes(each) for each in self._take_models(offered)]
        self._first_classes = [model.manifest.classes for model in self.models]

        described = descriptions_in(classes if isinstance(classes, Mapping) else None)
        open_answers(
            self._journal,
            theirs,
            task or task_of_metric(metric),
            self._declared,
            described,
            labels,
            inherited,
        )
        log = note_origin(self._journal, previous)
        warn_of_own_models(self.models[len(self._inherited.models) :], log)
        warn_of_ids(log)
        self._choice = task_named(log.task, classes_in(log, theirs))
        if positive is None and self._previous and earlier.manifest.positive is not None:
            positive = log.current(earlier.manifest.positive)
        elif positive is not None and (now := log.current(positive)) is not None:
            positive = now
        self._choice = self._choice.choosing(metric, positive)
        if log.task == "regression" and strategy != "auto":
            raise UsageError(f"Strategy {strategy!r} only classifies. Use 'auto' for regression.")
        self._keeps_budget = budget is not None
        self.offer_budget(budget)
        if overlap is not None:
            self.set_overlap(overlap)
        self.encoder = choose_encoder(
            self.data, encoder, encoders_of([*given[:1], *self.models] if self._previous else self.models)
        )
        if self._selection and self._selection.record.in_use != self._selection.record.first:
            self._take_models(self._selection.candidates())
        self._build_learner()
        if self._selection:
            self._journal.after_editing = self._follow_shortlist
            self._selection.store(self._journal)

    def _follow_shortlist(self) -> None:
        assert self._selection is not None
        self._selection.follow(
            lambda: Adaptation(
                self._journal, self._pool_data, self._learner, self.models, self._classes_of, self._use
            )
        )

    def _classes_of(self, models: Sequence[Model]) -> list[list[Label]]:
        log, mapped = self._journal.read(), self._renamed(models)
        return [[each if (now := log.current(each)) is None else now for each in theirs] for theirs in mapped]

    def _renamed(self, models: Sequence[Model]) -> list[tuple[Label, ...]]:
        # The class map may be about a model that has since been set aside.
        own = [model.manifest.classes for model in models]
        return renamed([*own, *self._first_classes], self._class_map, self._declared or ())[: len(own)]

    @with_steady_models
    def _use(self, offered: Sequence[Candidate]) -> None:
        before = self._candidates, self.models, self._mapped
        try:
            self._take_models(offered)
            self._build_learner()
        except BaseException:
            self._candidates, self.models, self._mapped = before
            raise

    def _take_models(self, offered: Sequence[Model | Candidate]) -> list[tuple[Label, ...]]:
        """Fit the models to the data's columns, and give their classes under the user's names."""
        self._candidates = candidates_for([*self._inherited.models, *offered], self.data, self._mapping)
        self.models = [each.model for each in self._candidates]
        mapped = self._renamed(self.models)
        # A model that came out of last month's keeps the names that its classes had there.
        self._mapped = [
            self._inherited.classes.get(model.manifest.weights_digest, theirs)
            if theirs == model.manifest.classes
            else theirs
            for model, theirs in zip(self.models, mapped, strict=True)
        ]
        return self._mapped

    def _build_learner(self) -> None:
        # A user's own strategy may index the pool's arrays by row, so they must hold every row.
        whole = self._strategy_type not in (Auto, Acmr, RandomAcmr)
        data, descriptions = with_blanks(self._pool_data), dict[str, Sequence[str]]()
        pool, self._readers = build_pool(
            data,
            with_blanks(with_rows(self._usable, self._inherited.rows)),
            self.encoder,
            self.models,
            self._mapped,
            descriptions,
            self._seed,
            whole,
            [each.second_choice for each in self._candidates],
        )
        earlier = self._inherited
        whole_model = self._previous and self._previous.model.ref in (each.ref for each in self.models)
        carries = earlier.as_rows or bool(whole_model)
        self._learner = Learner(
            self.data,
            pool,
            self._strategy_type,
            descriptions,
            self._gone,
            carries,
            earlier.slots,
            earlier.drifted,
        )

    def _copy(self, model: Model) -> Model:
        """A model with no other inside it, fitted to what `model` says of these rows."""
        rows = np.random.default_rng(self._seed).permutation(len(self.data))[:COPIED_ROWS]
        some, known = self.data.take(rows[~np.isin(rows, self._gone)]), model.manifest
        labels, classes = model.predict(some), known.classes or None
        return ActiveReuse(
            some, classes=classes, task=known.task, labels=labels, encoder=model.encoder
        ).model()


def _check_arguments(classes: object, task: object, strategy: str, seed: object) -> None:
    if strategy not in STRATEGIES:
        raise UsageError(f"There is no strategy {strategy!r}. Use one of {list_names(list(STRATEGIES))}.")
    if task not in (None, *get_args(TaskName)):
        raise UsageError(f"There is no task {task!r}. Use 'classification' or 'regression'.")
    if isinstance(classes, str) or not isinstance(classes, Iterable | None):
        raise UsageError(f"classes is {classes!r}. Give a list, such as ['negative', 'positive'].")
    if not isinstance(seed, numbers.Integral) or seed < 0:
        raise UsageError(f"The seed is {seed!r}. Give a whole number, 0 or more.")


def _check_models(models: Sequence[object]) -> None:
    for model in models:
        if not isinstance(model, Model):
            raise UsageError(
                f"A {type(model).__name__} is not a learnmart model. Get one from market.load or Model.load."
            )
