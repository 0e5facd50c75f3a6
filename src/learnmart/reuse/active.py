"""`ActiveReuse`: adapt found models to a pool of rows by asking for a few labels."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, as_dataset, list_names
from learnmart.data.identifiers import without_identifiers
from learnmart.data.labels import classes_of
from learnmart.data.schema import Label, Task, label_key
from learnmart.data.target import Target, task_of
from learnmart.data.writing import write_table
from learnmart.encoders.registry import Choice, choose_encoder
from learnmart.errors import UsageError
from learnmart.mapping.models import Candidate, MappingChoice, candidates_for
from learnmart.mapping.proposal import Proposal
from learnmart.models.intervals import LEVEL, check_share
from learnmart.models.model import Model, encoders_of
from learnmart.reuse import packaging
from learnmart.reuse.classes import descriptions_in, maps_in_use, renamed
from learnmart.reuse.pooling import build_pool
from learnmart.reuse.session import answers as checks
from learnmart.reuse.session import sheets
from learnmart.reuse.session.advice import advise, describe_choice
from learnmart.reuse.session.assessment import Assessor
from learnmart.reuse.session.journal import Log, Reply
from learnmart.reuse.session.status import ClassMap, Reliance, Status
from learnmart.reuse.strategies.acmr import Acmr, RandomAcmr
from learnmart.reuse.strategies.auto import Auto
from learnmart.reuse.strategies.predictor import Predictor
from learnmart.reuse.strategies.strategy import Answers, Strategy
from learnmart.specs.specnet.generator import Generator
from learnmart.storage import PathLike

STRATEGIES: dict[str, type[Strategy]] = {"auto": Auto, "acmr": Acmr, "acmr-random": RandomAcmr}


class ActiveReuse:
    """Asks which rows of `X` to label, and learns from the answers with `models` as a head start.

    Give `models` best first, as a search returns them. `labels` are those you already have: `{row: label}`,
    or one for each row with None for gaps. With `state`, every answer is saved in that file and a later
    session resumes. `encoder` turns the rows into features; by default the data and the models decide.
    `generators` are a market's, for the adapted model's specification. The status goes by `metric`, which is
    about the `positive` class; by default both suit the classes' shares.

    The names of `classes` are a first model of texts; `{name: description or example phrases}` says more.
    `class_map` is `{a model's class: yours}`, for those that do not match by name.

    A model whose table only almost matches is mapped to `X`, and `proposals` says how. `mapping` holds rules
    that take the place of those guesses; it may be a file from `learnmart map`.
    """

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
    ) -> None:
        offered = [models] if isinstance(models, Model) else list(models)
        given = [each.model if isinstance(each, Candidate) else each for each in offered]
        _check_arguments(given, classes, task, strategy, seed)
        self.data = as_dataset(X, like=given[0].manifest.inputs if given else None)
        self._candidates = candidates_for(offered, self.data, mapping)
        self.models = [each.model for each in self._candidates]
        descriptions, classes = descriptions_in(classes), None if classes is None else list(classes)
        mapped = renamed([model.manifest.classes for model in self.models], class_map, classes or ())
        self._model_classes = [checks.merge_classes(theirs) for theirs in mapped]
        self._fingerprint = self.data.fingerprint()
        self.state = state
        task = task or task_of(metric)
        self._journal = checks.open_journal(
            state, self._fingerprint, len(self.data), self._model_classes, task, classes, labels
        )
        self.task: Task = self._journal.read().task
        checks.warn_of_own_models(self.models, self._journal.read())
        self._asked = Target(task=self.task, classes=tuple(self.classes)).choosing(metric, positive)
        self._strategy_type = STRATEGIES[strategy]
        if self.task == "regression" and strategy != "auto":
            raise UsageError(f"Strategy {strategy!r} only classifies. Use 'auto' for regression.")

        self.encoder = choose_encoder(self.data, encoder, encoders_of(self.models))
        self._generators = generators
        # Files have had their id columns set apart, and the user may have chosen to keep one.
        usable = self.data if isinstance(X, Dataset) else without_identifiers(self.data)
        # A user's own strategy may index the pool's arrays by row, so they must hold every row.
        whole = self._strategy_type not in (Auto, Acmr, RandomAcmr)
        self._pool, self._readers = build_pool(
            self.data, usable, self.encoder, self.models, mapped, descriptions, seed, whole
        )
        self._latest: tuple[object, Strategy, Assessor] | None = None

    @property
    def proposals(self) -> dict[str, Proposal]:
        """For each model that needed one, by name, the mapping from the pool's columns and its evidence."""
        pairs = zip(self._names(), self._candidates, strict=True)
        return {
            name: each.proposal for name, each in pairs if each.proposal.guesses and not each.second_choice
        }

    @property
    def answers(self) -> dict[int, Label]:
        """Every labelled row and its label, oldest first."""
        return self._journal.read().answers

    @property
    def skipped(self) -> list[int]:
        return self._journal.read().skipped

    @property
    def classes(self) -> list[Label]:
        """The classes so far; none for regression. Unless declared, they follow the models and answers."""
        return list(checks.classes_in(self._journal.read(), self._model_classes))

    @property
    def target(self) -> Target:
        """The task and the classes, with the metric and the positive class that are now in use."""
        return self._target(self._journal.read())

    @property
    def class_maps(self) -> tuple[ClassMap, ...]:
        """How each classifier's classes are now read as yours."""
        classes, strategy, _, answers = self._learning(self._journal.read())
        own = (model.manifest.classes for model in self.models)
        return maps_in_use(
            strategy.fit(answers), zip(packaging.model_names(self.models), own, strict=True), classes
        )

    @property
    def labels_used(self) -> int:
        """How many rows have been answered, apart from those labelled at the start."""
        return self._journal.read().labels_used

    def ask(self, n: int = 1) -> list[int]:
        """The positions of the `n` rows most worth labelling: fewer, or none, when the pool runs out."""
        if not isinstance(n, numbers.Integral) or n < 0:
            raise UsageError(f"Cannot ask for {n!r} rows. Give a whole number, such as 5.")
        log = self._journal.read()
        _, strategy, _, answers = self._learning(log)
        rows = strategy.choose(answers, log.skipped, int(n))
        if len(rows) < n:
            # Rows that differ only in rare words or ids teach the learner nothing new, so they come last.
            rows += sheets.other_rows(self.data, [*answers, *log.skipped, *rows])[: n - len(rows)]
        return rows

    def tell(self, answers: Mapping[int, Label]) -> None:
        """Record labels for any rows, asked or not, or correct old ones. One bad label records none."""
        if not hasattr(answers, "items"):
            raise UsageError("Give the answers as a mapping, such as {row: label}.")
        with self._journal.editing() as log:
            classes = checks.classes_in(log, self._model_classes)
            told = checks.check_answers(answers, log, classes)
            known = log.answers
            steps = [Reply(row=row, label=label) for row, label in told.items() if known.get(row) != label]
            self._journal.write(steps=(*log.steps, *steps))

    def skip(self, *rows: int) -> None:
        """Leave these rows unlabelled and do not ask about them again."""
        positions = dict.fromkeys(checks.check_row(row, len(self.data)) for row in rows)
        with self._journal.editing() as log:
            closed = {*log.answers, *log.skipped}
            steps = [Reply(row=row, label=None) for row in positions if row not in closed]
            self._journal.write(steps=(*log.steps, *steps))

    def undo(self) -> int | None:
        """Take back the last answer, correction or skip, and return its row; None if there is none."""
        with self._journal.editing() as log:
            self._journal.write(steps=log.steps[:-1])
            return log.steps[-1].row if log.steps else None

    def add_class(self, label: Label) -> None:
        """Add a class to those in use."""
        if self.task == "regression":
            raise UsageError("This task is regression, which has no classes. Answer with a number.")
        with self._journal.editing() as log:
            classes = checks.classes_in(log, self._model_classes)
            added = checks.check_label(label, self.task, classes)
            self._journal.write(classes=checks.merge_classes(classes, [added]))

    def status(self, level: float = LEVEL) -> Status:
        """The estimate with its interval at `level`, the reliance on each model, and whether to go on."""
        log = self._journal.read()
        _, strategy, assessor, answers = self._learning(log)
        target, level = self._target(log), check_share("level", level)
        metrics = [self._asked.completed().metric, target.metric]
        history, scores = assessor.histories(answers, log.skipped, len(log.at_start), target, level, metrics)
        estimate, score = (assessor.estimate(answers, log.skipped, target, level, each) for each in metrics)
        exhausted = not (self._pool.open_rows([*answers, *log.skipped])[2].any() or self.ask(1))
        change = assessor.recent_change(answers, target)
        settled, advice = advise(answers, target, log.classes, change, exhausted)
        weights = strategy.fit(answers).reliance().tolist()
        return Status(
            labels_used=log.labels_used,
            labels_at_start=len(log.at_start),
            skipped=len(log.skipped),
            estimate=estimate,
            history=history,
            reliance=tuple(map(Reliance, self._names(), weights)),
            advice=advice,
            settled=settled,
            exhausted=exhausted,
            metric=str(target.metric),
            positive=target.positive,
            choice=describe_choice(self._asked, target, assessor.threshold(target, answers)),
            score=score,
            score_history=scores,
            class_maps=self.class_maps,
        )

    def model(self) -> Model:
        """One self-contained model from the answers so far, even if there are none."""
        log = self._journal.read()
        _, _, assessor, answers = self._learning(log)
        predictor, classes = self._predictor(log)
        rows, target = self._pool.at_hand(), self._target(log)
        labels = self._labelled(log, rows)["label"].to_numpy()
        accuracy = assessor.estimate(answers, log.skipped, target, metric="accuracy") if classes else None
        model = packaging.package(predictor, self._readers, self.models, classes, len(answers), accuracy)
        model = model.replace(**assessor.decisions(self._asked, target, answers))
        return packaging.specified(model, self.data.take(rows), labels, self.encoder, self._generators)

    def predictions(self) -> np.ndarray:
        """A label for every row of the pool: the given one where there is one, else the predicted."""
        return self._labelled(self._journal.read())["label"].to_numpy()

    def export_labels(self, path: PathLike, ids: pd.Series | None = None) -> None:
        """Write every row's label, marked as given or inferred, to a CSV file or a spreadsheet.

        `ids`, one for each row, go into a column of their own.
        """
        table = self._labelled(self._journal.read())
        if ids is not None:
            table.insert(1, "id", ids.array)
        write_table(path, [table])

    def export_questions(self, path: PathLike, n: int) -> list[int]:
        """Write the next `n` questions as a sheet with an empty `answer` column, and return their rows."""
        rows = self.ask(n)
        sheets.write_questions(path, self.data, rows, self._fingerprint)
        return rows

    def import_answers(self, path: PathLike) -> int:
        """Record the answers filled into a sheet from `export_questions`, and return how many it holds."""
        answers = sheets.read_answers(path, self._fingerprint, self.task)
        self.tell(answers)
        return len(answers)

    def _names(self) -> list[str]:
        pairs = zip(packaging.model_names(self.models), self._candidates, strict=True)
        return [name + " (second choice of mapping)" * each.second_choice for name, each in pairs]

    def _learning(self, log: Log) -> tuple[tuple[Label, ...], Strategy, Assessor, Answers]:
        """The classes of `log`, a strategy and an assessor for them, and the answers as these take them."""
        classes = checks.classes_in(log, self._model_classes)
        regression = self.task == "regression"
        latest = self._latest
        if latest is None or latest[0] != (classes, len(log.at_start)):
            # Questions can be chosen before any class is known: a stand-in class does for that.
            strategy = self._strategy_type(
                self._pool, None if regression else classes or ("",), len(log.at_start)
            )
            latest = self._latest = (
                (classes, len(log.at_start)),
                strategy,
                Assessor(strategy, self._pool),
            )
        places = {label_key(label): place for place, label in enumerate(classes)}
        answers = {
            row: float(label) if regression else places[label_key(label)]
            for row, label in log.answers.items()
        }
        return classes, latest[1], latest[2], answers

    def _predictor(self, log: Log) -> tuple[Predictor, list[Label]]:
        """The predictor and its classes, which are sorted because scikit-learn's metrics assume so."""
        classes, strategy, _, answers = self._learning(log)
        if self.task == "regression":
            return strategy.fit(answers), []
        if not classes:
            raise UsageError("No class is known yet. Name the classes, or answer a question first.")
        ordered = classes_of(np.array(classes, object))
        return strategy.fit(answers).times(1, [classes.index(label) for label in ordered]), ordered

    def _target(self, log: Log) -> Target:
        classes, _, assessor, answers = self._learning(log)
        return assessor.complete(self._asked.among(classes), answers)

    def _labelled(self, log: Log, rows: np.ndarray | None = None) -> pd.DataFrame:
        (_, _, assessor, answers), target = self._learning(log), self._target(log)
        predictor, classes = self._predictor(log)
        threshold = assessor.threshold(target, answers)
        return packaging.label_pool(
            predictor, classes, log.answers, target.among(classes).positive_place, threshold, rows
        )


def _check_arguments(
    models: Sequence[object], classes: object, task: object, strategy: str, seed: object
) -> None:
    if strategy not in STRATEGIES:
        raise UsageError(f"There is no strategy {strategy!r}. Use one of {list_names(list(STRATEGIES))}.")
    if task not in (None, *get_args(Task)):
        raise UsageError(f"There is no task {task!r}. Use 'classification' or 'regression'.")
    if isinstance(classes, str) or not isinstance(classes, Iterable | None):
        raise UsageError(f"classes is {classes!r}. Give a list, such as ['negative', 'positive'].")
    if not isinstance(seed, numbers.Integral) or seed < 0:
        raise UsageError(f"The seed is {seed!r}. Give a whole number, 0 or more.")
    for model in models:
        if not isinstance(model, Model):
            raise UsageError(
                f"A {type(model).__name__} is not a learnmart model. Get one from market.load or Model.load."
            )
