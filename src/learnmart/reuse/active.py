"""`ActiveReuse`: adapt found models to a pool of rows by asking for a few labels."""

import functools
import numbers
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar, cast, get_args

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, list_names
from learnmart.data.identifiers import without_identifiers
from learnmart.data.labels import classes_of
from learnmart.data.schema import Label, Task
from learnmart.data.target import Target, task_of
from learnmart.data.writing import write_table
from learnmart.encoders.registry import Choice, choose_encoder
from learnmart.errors import StorageError, UsageError
from learnmart.mapping.models import Candidate, MappingChoice, candidates_for
from learnmart.mapping.proposal import Proposal
from learnmart.models.intervals import LEVEL, check_share
from learnmart.models.model import Model, encoders_of
from learnmart.reuse import packaging
from learnmart.reuse.classes import descriptions_in, maps_in_use, renamed
from learnmart.reuse.lineup import Adaptation, Lineup, ModelSource
from learnmart.reuse.pooling import build_pool
from learnmart.reuse.previous import inherited_steps, open_previous
from learnmart.reuse.session.advice import advise, describe_choice
from learnmart.reuse.session.answers import classes_in, merge_classes
from learnmart.reuse.session.carrying import mark_of
from learnmart.reuse.session.journal import Journal
from learnmart.reuse.session.keys import RowKeys, split_ids
from learnmart.reuse.session.labelling import Labelling
from learnmart.reuse.session.learner import Learner
from learnmart.reuse.session.log import Log
from learnmart.reuse.session.opening import open_answers, warn_of_ids, warn_of_own_models
from learnmart.reuse.session.pictures import missing_pictures, unreadable_rows, with_blanks
from learnmart.reuse.session.status import ClassMap, Reliance, Status
from learnmart.reuse.session.steps import Step
from learnmart.reuse.strategies.acmr import Acmr, RandomAcmr
from learnmart.reuse.strategies.auto import Auto
from learnmart.reuse.strategies.predictor import Predictor
from learnmart.reuse.strategies.strategy import Strategy
from learnmart.specs.specnet.generator import Generator
from learnmart.storage import PathLike

STRATEGIES: dict[str, type[Strategy]] = {"auto": Auto, "acmr": Acmr, "acmr-random": RandomAcmr}
Method = TypeVar("Method", bound=Callable[..., Any])


def _with_steady_models(method: Method) -> Method:
    """Keeps another thread's change of models from falling in the middle of `method`."""

    @functools.wraps(method)
    def steady(self: "ActiveReuse", *arguments: Any, **options: Any) -> Any:
        with self._changing:
            return method(self, *arguments, **options)

    return cast(Method, steady)


class ActiveReuse(Labelling):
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
    file; its answers are carried on too, from `previous_state` or else from beside that file.
    """

    models: list[Model]
    _candidates: list[Candidate]
    _mapped: list[tuple[Label, ...]]

    def __init__(
        self,
        X: Any,
        models: Iterable[Model | Candidate] = (),
        *,
        classes: Iterable[Label] | None = None,
        task: Task | None = None,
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
    ) -> None:
        self._previous = open_previous(previous, previous_state)
        _check_arguments(classes, task, strategy, seed)
        self._declared = None if classes is None else list(classes)
        self._lineup: Lineup | None = None
        self._changing = threading.RLock()
        if isinstance(models, ModelSource):
            self._lineup = Lineup(models, state, self._declared or ())
            models = self._lineup.candidates(self._lineup.record.first)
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
        theirs = [merge_classes(each) for each in self._take_models(offered)]

        self._journal = Journal(state, self.data, RowKeys(with_blanks(self._usable), self.ids))
        inherited = inherited_steps(self._previous, self._journal) if self._previous else ()
        described = descriptions_in(classes if isinstance(classes, Mapping) else None)
        open_answers(
            self._journal, theirs, task or task_of(metric), self._declared, described, labels, inherited
        )
        log = self._journal.read()
        warn_of_own_models(self.models[bool(self._previous) :], log)
        warn_of_ids(log)
        self._choice = Target(task=log.task, classes=classes_in(log, theirs))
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
        self.encoder = choose_encoder(self.data, encoder, encoders_of(self.models))
        if self._lineup and self._lineup.record.added:
            self._take_models(self._lineup.candidates())
        self._build_learner()
        if self._lineup:
            self._journal.after_editing = self._follow_shortlist
            self._lineup.store(self._journal)

    @property
    @_with_steady_models
    def proposals(self) -> dict[str, Proposal]:
        """For each model that needed one, by name, the mapping from the pool's columns and its evidence."""
        pairs = zip(self._names(), self._candidates, strict=True)
        return {
            name: each.proposal for name, each in pairs if each.proposal.guesses and not each.second_choice
        }

    @property
    def target(self) -> Target:
        """The task and the classes, with the metric and the positive class that are now in use."""
        return self._target(self._journal.read())

    @property
    @_with_steady_models
    def class_maps(self) -> tuple[ClassMap, ...]:
        """How each classifier's classes are now read as yours."""
        classes, strategy, _, answers, _ = self._learner.learning(self._journal.read())
        own = (model.manifest.classes for model in self.models)
        return maps_in_use(
            strategy.fit(answers), zip(packaging.model_names(self.models), own, strict=True), classes
        )

    @_with_steady_models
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
        settled, advice = advise(answers, target, named, change, exhausted, left)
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
            labels_carried=carried,
            conflicts=len(self.conflicts),
            agreement=self.agreement(),
            shortlist=str(self._lineup.record) if self._lineup else "",
        )

    @_with_steady_models
    def model(self) -> Model:
        """One self-contained model from the answers so far, even if there are none."""
        log = self._journal.read()
        _, _, assessor, answers, closed = self._learner.learning(log)
        predictor, classes = self._predictor(log)
        rows, target = self._learner.pool.at_hand(), self._target(log)
        rows = rows[~np.isin(rows, [*self._gone, *unreadable_rows(self.data, rows)])]
        labels = self._labelled(log, rows)["label"].to_numpy() if len(rows) else rows
        accuracy = assessor.estimate(answers, closed, target, metric="accuracy") if classes else None
        model = packaging.package(predictor, self._readers, self.models, classes, len(log.answers), accuracy)
        model = model.replace(**assessor.decisions(self._asked(log), target, answers))
        model = packaging.specified(model, self.data.take(rows), labels, self.encoder, self._generators)
        # Next month can then tell the answers that this model has learnt from any that came after.
        with suppress(StorageError), self._journal.editing() as latest:
            if latest.settings.get("model") != mark_of(model) or latest.revision > latest.settings["steps"]:
                self._journal.append([Step("set", values={"model": mark_of(model), "steps": len(log.steps)})])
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

    def _follow_shortlist(self) -> None:
        assert self._lineup is not None
        self._lineup.follow(
            lambda: Adaptation(
                self._journal, self.data, self._learner, self.models, self._classes_of, self._use
            )
        )

    def _classes_of(self, models: Sequence[Model]) -> list[list[Label]]:
        log, own = self._journal.read(), [each.manifest.classes for each in (*self.models, *models)]
        mapped = renamed(own, self._class_map, self._declared or ())[len(self.models) :]
        return [[each if (now := log.current(each)) is None else now for each in theirs] for theirs in mapped]

    @_with_steady_models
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
        offered = [self._previous.model, *offered] if self._previous else offered
        self._candidates = candidates_for(offered, self.data, self._mapping)
        self.models = [each.model for each in self._candidates]
        own = [model.manifest.classes for model in self.models]
        self._mapped = renamed(own, self._class_map, self._declared or ())
        return self._mapped

    def _build_learner(self) -> None:
        # A user's own strategy may index the pool's arrays by row, so they must hold every row.
        whole = self._strategy_type not in (Auto, Acmr, RandomAcmr)
        data, descriptions = with_blanks(self.data), dict[str, Sequence[str]]()
        pool, self._readers = build_pool(
            data,
            with_blanks(self._usable),
            self.encoder,
            self.models,
            self._mapped,
            descriptions,
            self._seed,
            whole,
            [each.second_choice for each in self._candidates],
        )
        carries = bool(self._previous and self._previous.model.ref in (each.ref for each in self.models))
        self._learner = Learner(data, pool, self._strategy_type, descriptions, self._gone, carries)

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

    def _asked(self, log: Log) -> Target:
        """What the user chose, as far as it still applies."""
        choice = self._choice if self._choice.task == log.task else Target(task=log.task)
        positive = None if choice.positive is None else log.current(choice.positive)
        return choice.model_copy(update={"positive": positive}).among(self._learner.learning(log).classes)

    def _target(self, log: Log) -> Target:
        _, _, assessor, answers, _ = self._learner.learning(log)
        return assessor.complete(self._asked(log), answers)

    def _labelled(self, log: Log, rows: np.ndarray | None = None) -> pd.DataFrame:
        (_, _, assessor, answers, _), target = self._learner.learning(log), self._target(log)
        predictor, classes = self._predictor(log)
        threshold = assessor.threshold(target, answers)
        return packaging.label_pool(
            predictor, classes, log.answers, target.among(classes).positive_place, threshold, rows
        )

    @_with_steady_models
    def _all_labelled(self) -> pd.DataFrame:
        table = self._labelled(log := self._journal.read())
        if gone := [row for row in {*self._gone, *self.unreadable()} if row not in log.answers]:
            table = table.astype({"label": object})
            table.loc[gone, table.columns[1:]] = None
            table.loc[gone, "source"] = "unreadable"
        return table


def _check_arguments(classes: object, task: object, strategy: str, seed: object) -> None:
    if strategy not in STRATEGIES:
        raise UsageError(f"There is no strategy {strategy!r}. Use one of {list_names(list(STRATEGIES))}.")
    if task not in (None, *get_args(Task)):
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
