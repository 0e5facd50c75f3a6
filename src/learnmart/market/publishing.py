"""The work done on an owner's machine before anything is sent: converting, training and specifying."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from learnmart.data.dataset import Dataset, Table, as_dataset, as_model_sees
from learnmart.data.identifiers import without_identifiers
from learnmart.data.labels import classes_of, infer_task, labels_for, require_two_classes
from learnmart.data.names import list_names
from learnmart.data.schema import TaskName, label_key
from learnmart.data.tasks import task_named
from learnmart.encoders.base import Encoder
from learnmart.encoders.registry import Choice
from learnmart.errors import DataError, UsageError
from learnmart.market import privacy_rules as rules
from learnmart.market.encoders import MarketEncoders
from learnmart.models.model import Model, encoders_of
from learnmart.models.training_rows import remember_rows
from learnmart.specs.privacy import chosen_epsilon
from learnmart.specs.specification import Specification
from learnmart.specs.specify import specify


@dataclass(frozen=True)
class Options:
    """Those of `Market.prepare`, and whether the model `is_sent` to another machine."""

    encoder: Choice = None
    task: TaskName | None = None
    rkme: bool = False
    epsilon: float | None = None
    exact: bool = False
    allow_rows: bool = False
    seed: int = 0
    description: str = ""
    test: Any = None
    is_sent: bool = False

    @property
    def guards_words(self) -> bool:
        return self.is_sent and not (self.exact or self.allow_rows)


Package = tuple[Model, Specification, Encoder | None]
"""A model that is safe to share, its specification, and that specification's encoder if it is at hand."""


def package(market: MarketEncoders, X: Any, y: Any, model: Any, options: Options) -> Package:
    chosen_epsilon(options.epsilon, options.exact)
    if options.task is not None:
        task_named(options.task)
    if model is None and y is None and (isinstance(X, Model) or _is_lw_file(X)):
        X, model = None, X
    if _is_lw_file(model):
        model = Model.load(model)
    if X is None and model is None:
        raise UsageError("There is nothing to publish. Give a model, or rows and labels to train one on.")
    if X is None and (y is not None or options.rkme or options.epsilon is not None or options.encoder):
        raise UsageError("Labels, an encoder, an RKME and epsilon are for rows. Give the rows as well.")
    if y is None and model is None:
        raise DataError("Publishing needs labels. Give one for each row.")
    if X is not None:
        return _with_rows(market, X, y, model, options)
    if isinstance(model, Model) and model.specification:
        return _with_own_specification(model, options)
    return _inferred(market, model, options)


def _with_rows(market: MarketEncoders, X: Any, y: Any, model: Any, options: Options) -> Package:
    finished = model if isinstance(model, Model) else None
    data = as_dataset(X, like=finished.manifest.inputs if finished else None)
    labels = None
    if y is not None and finished:
        _require_own_classes(finished, labels := finished.labels_for(data, y))
    elif y is not None:
        labels = labels_for(data, y, task=options.task)
    choice = options.encoder
    if choice is None and finished and data.kind != "table":
        choice = finished.encoder
    encoder = market.choose(data, choice)
    if model is None and not isinstance(X, Dataset):
        # Files have had their id columns set apart, and the user may have chosen to keep one.
        data = without_identifiers(data)
    if finished and rules.rests_on_few_rows(finished) and not options.exact:
        model = rules.refitted(finished, data, encoder, options.seed)
    elif labels is not None:
        model = _from_labels(model, data, labels, encoder, options)
    elif not finished:
        from learnmart.conversion.convert import convert_model

        model = convert_model(model, data, task=options.task, allow_rows=options.allow_rows).replace(
            rows=None
        )
    rows = as_model_sees(data, model.manifest.inputs)
    specification = specify(
        rows,
        model.decide(model.outputs(rows)) if labels is None else labels,
        task=model.manifest.task,
        encoder=market.for_owner(encoder),
        generators=market.generators(),
        rkme=options.rkme,
        epsilon=options.epsilon,
        exact=options.exact,
        for_drift=True,
    )
    return _tested(model, options.test, None if labels is None else data), specification, encoder


def _with_own_specification(model: Model, options: Options) -> Package:
    if not options.exact:
        rules.refuse_few_rows(model)
    specification = Specification.from_bytes(model.specification or b"")
    specification.check_shareable(options.exact, rules.GIVE_ROWS)
    inside = {each.space: each for each in encoders_of([model])}
    encoder = inside.get(specification.summary.space) if specification.summary else None
    return _tested(model, options.test), specification, encoder


def _inferred(market: MarketEncoders, model: Any, options: Options) -> Package:
    from learnmart.market.inferring.converting import convert_alone

    model, rows = convert_alone(model, options.description, options.task, options.allow_rows)
    if not options.exact:
        rules.refuse_few_rows(model)
    rows = as_model_sees(rows, model.manifest.inputs)
    # Made-up texts have the owner's words but no sentences.
    encoder = market.choose(rows, "words" if rows.kind == "text" else None)
    labels = model.decide(model.outputs(rows))
    specification = specify(rows, labels, task=model.manifest.task, encoder=encoder, exact=True)
    return _tested(model, options.test), specification.model_copy(update={"inferred": True}), encoder


def _require_own_classes(model: Model, labels: np.ndarray) -> None:
    """Or the specification would describe classes that the model does not have."""
    own = model.manifest.classes
    if own and set(map(label_key, own)).isdisjoint(map(label_key, found := classes_of(labels))):
        raise DataError(
            f"The model's classes are {list_names(own)}, but the labels are {list_names(found)}. "
            "Check the label column, or give no labels, and the model labels the rows."
        )


def _from_labels(model: Any, data: Dataset, labels: np.ndarray, encoder: Encoder, options: Options) -> Model:
    """A model trained on these rows, or the owner's own, which is taken to have been."""
    require_two_classes(labels)
    checked = not options.exact and not (isinstance(model, Model) and model.manifest.smallest_class)
    if model is None:
        from learnmart.learn.training import train_model

        task = options.task or infer_task(labels)
        if checked:
            rules.refuse_small_classes(data, labels, task)
        packaged = train_model(data, labels, task=task, encoder=encoder, seed=options.seed)
    else:
        from learnmart.conversion.convert import convert_model

        packaged = convert_model(model, data, labels, task=options.task, allow_rows=options.allow_rows)
        rows = as_model_sees(data, packaged.manifest.inputs)
        if checked:
            rules.refuse_small_classes(rows, labels, packaged.manifest.task)
        if checked and options.guards_words and isinstance(rows, Table):
            rules.refuse_rare_categories(packaged, rows)
    remember_rows(packaged, data)
    return packaged


def _tested(model: Model, test: Any, training: Dataset | None = None) -> Model:
    if test is None:
        return model
    from learnmart.evaluation.testing import with_test_score

    return with_test_score(model, test, training)


def _is_lw_file(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) and Path(value).suffix.lower() == ".lw"
