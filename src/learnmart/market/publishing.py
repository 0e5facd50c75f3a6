"""The work done on an owner's machine before anything is sent: converting, training and specifying."""

import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, Table, as_dataset, as_model_sees
from learnmart.data.identifiers import without_identifiers
from learnmart.data.labels import classes_of, infer_task, labels_for, require_two_classes
from learnmart.data.names import counted, list_names
from learnmart.data.row_digests import row_digests
from learnmart.data.schema import TaskName, label_key
from learnmart.data.tasks import TASKS, task_named
from learnmart.data.tasks.label_sets import LabelSet, as_column
from learnmart.encoders.base import Encoder
from learnmart.encoders.registry import Choice
from learnmart.errors import DataError, LearnmartWarning, PrivacyError, UsageError
from learnmart.market.encoders import MarketEncoders
from learnmart.models.model import Model, encoders_of
from learnmart.models.rare_terms import has_rare_terms, rare_categories
from learnmart.models.training_rows import remember_rows
from learnmart.specs.privacy import MIN_ROWS, chosen_epsilon
from learnmart.specs.sampling import counted_once
from learnmart.specs.specification import Specification
from learnmart.specs.specify import specify

_GIVE_ROWS = "Give unlabelled rows too, as in `learnmart publish OWNER/NAME DATA --model FILE.lw`"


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
    is_sent: bool = False

    @property
    def guards_words(self) -> bool:
        return self.is_sent and not (self.exact or self.allow_rows)


def package(
    market: MarketEncoders, X: Any, y: Any, model: Any, test: Any, options: Options
) -> tuple[Model, Specification, Encoder | None]:
    """A model that is safe to share, its specification, and that specification's encoder if it is at hand."""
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
    if X is None and not (isinstance(model, Model) and model.specification):
        packaged, specification, encoder = _inferred(market, model, options)
        return _tested(packaged, test, None), specification, encoder
    if X is None:
        specification = _own_specification(model, options)
        inside = {each.space: each for each in encoders_of([model])}
        encoder = inside.get(specification.summary.space) if specification.summary else None
        return _tested(model, test, None), specification, encoder

    finished = model if isinstance(model, Model) else None
    if y is None and model is None:
        raise DataError("Publishing needs labels. Give one for each row.")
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
    if finished and _rests_on_few_rows(finished) and not options.exact:
        packaged = _refitted(finished, data, encoder, options.seed)
    elif labels is None:
        from learnmart.conversion.convert import convert_model

        packaged = finished or convert_model(
            model, data, task=options.task, allow_rows=options.allow_rows
        ).replace(rows=None)
    else:
        packaged = _from_labels(model, data, labels, encoder, options)
    rows = as_model_sees(data, packaged.manifest.inputs)
    specification = specify(
        rows,
        packaged.decide(packaged.outputs(rows)) if labels is None else labels,
        task=packaged.manifest.task,
        encoder=market.for_owner(encoder),
        generators=market.generators(),
        rkme=options.rkme,
        epsilon=options.epsilon,
        exact=options.exact,
        for_drift=True,
    )
    return _tested(packaged, test, None if labels is None else data), specification, encoder


def _inferred(
    market: MarketEncoders, model: Any, options: Options
) -> tuple[Model, Specification, Encoder | None]:
    from learnmart.market.inferring.converting import convert_alone

    packaged, rows = convert_alone(model, options.description, options.task, options.allow_rows)
    _refuse_few_rows(packaged, options)
    rows = as_model_sees(rows, packaged.manifest.inputs)
    # Made-up texts have the owner's words but no sentences.
    encoder = market.choose(rows, "words" if rows.kind == "text" else None)
    labels = packaged.decide(packaged.outputs(rows))
    specification = specify(rows, labels, task=packaged.manifest.task, encoder=encoder, exact=True)
    return packaged, specification.model_copy(update={"inferred": True}), encoder


def _own_specification(model: Model, options: Options) -> Specification:
    _refuse_few_rows(model, options)
    specification = Specification.from_bytes(model.specification or b"")
    specification.check_shareable(options.exact, _GIVE_ROWS)
    return specification


def _refuse_few_rows(model: Model, options: Options) -> None:
    if _rests_on_few_rows(model) and not options.exact:
        raise PrivacyError(
            f"The model learnt a class, or its values, from under {MIN_ROWS} labelled rows, so its weights "
            f"show them. {_GIVE_ROWS}, and a copy is fitted to its predictions for those. Or label more, or "
            "add --exact (exact=True) if the rows are public."
        )


def refuse_rare_terms(model: Model, options: Options) -> None:
    from learnmart.learn.features import MIN_ROWS as TERM_ROWS

    if options.guards_words and has_rare_terms(model, TERM_ROWS):
        raise PrivacyError(
            "The model's vocabulary would publish words that a single row may hold, such as a name. Fit its "
            f"vectoriser with min_df={TERM_ROWS}, or add --allow-rows (allow_rows=True) if that is no harm."
        )


def _refuse_rare_categories(model: Model, training: Table) -> None:
    from learnmart.learn.features import MIN_ROWS as TERM_ROWS

    for column, names in rare_categories(model, training, TERM_ROWS):
        raise PrivacyError(
            f"The model would publish categories of {column!r} that under {TERM_ROWS} rows hold, such as "
            f"{list_names(names, 3)}. Fit it without that column or with those merged, or add --allow-rows "
            "(allow_rows=True) if that is no harm."
        )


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
            _refuse_small_classes(data, labels, task)
        packaged = train_model(data, labels, task=task, encoder=encoder, seed=options.seed)
    else:
        from learnmart.conversion.convert import convert_model

        packaged = convert_model(model, data, labels, task=options.task, allow_rows=options.allow_rows)
        rows = as_model_sees(data, packaged.manifest.inputs)
        if checked:
            _refuse_small_classes(rows, labels, packaged.manifest.task)
        if checked and options.guards_words and isinstance(rows, Table):
            _refuse_rare_categories(packaged, rows)
    remember_rows(packaged, data)
    return packaged


def _small_classes(data: Dataset, labels: np.ndarray, task: TaskName) -> list[Any]:
    if not TASKS[task].has_classes:
        return []
    digests = row_digests(data)
    # Where the columns have few values, equal rows are different people.
    people = np.arange(len(data)) if counted_once([data], digests).all() else digests
    rows = pd.DataFrame({"person": people, "label": labels}).explode("label")
    distinct = rows.groupby("label")["person"].nunique()
    return distinct.index[distinct < MIN_ROWS].tolist()


def _refuse_small_classes(data: Dataset, labels: np.ndarray, task: TaskName) -> None:
    if small := _small_classes(data, labels, task):
        raise PrivacyError(
            f"Under {MIN_ROWS} distinct rows are labelled {list_names(small)}, so the model would show what "
            "they hold. Merge such a class with another or drop its rows, or add --exact (exact=True) if the "
            "data is public."
        )


def _rests_on_few_rows(model: Model) -> bool:
    manifest = model.manifest
    if manifest.smallest_class is not None:
        return manifest.smallest_class < MIN_ROWS
    # Files of earlier releases say only how many labelled rows there were in all.
    return 0 < (manifest.rows or 0) < MIN_ROWS * manifest.target.width


def _refitted(model: Model, data: Dataset, encoder: Encoder, seed: int) -> Model:
    """A model of what `model` predicts for these rows, in which every class rests on enough of them."""
    from learnmart.learn.training import train_model

    manifest, data = model.manifest, as_model_sees(data, model.manifest.inputs)
    predicted = model.decide(model.outputs(data))
    small = _small_classes(data, predicted, manifest.task)
    if manifest.target.independent:
        predicted = as_column(LabelSet(set(each) - set(small)) for each in predicted)
    kept = np.flatnonzero(~pd.Series(predicted).isin(small))
    if len(classes_of(predicted[kept])) < 2:
        raise PrivacyError(
            f"The model learnt from too few labelled rows to hide them, and these rows are too few to fit a "
            f"copy: that takes two classes with {MIN_ROWS} predicted rows each. Give more rows."
        )
    copy = train_model(data.take(kept), predicted[kept], task=manifest.task, encoder=encoder, seed=seed)
    message = (
        "The model's weights would show its few labelled rows, so a copy was fitted to "
        f"{counted(len(kept), 'prediction')} of it, and follows them with {copy.manifest.score}."
    )
    if left_out := [label for label in manifest.classes if label not in copy.manifest.classes]:
        message += f" It leaves out the classes predicted for under {MIN_ROWS} rows: {list_names(left_out)}."
    warnings.warn(message, LearnmartWarning, stacklevel=5)
    # Its own score and margins say only how well it follows the original.
    return copy.replace(score=None, margins=None, sources=manifest.sources, license=model.license)


def _tested(model: Model, test: Any, training: Dataset | None) -> Model:
    if test is None:
        return model
    from learnmart.evaluation.testing import with_test_score

    return with_test_score(model, test, training)


def _is_lw_file(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) and Path(value).suffix.lower() == ".lw"
