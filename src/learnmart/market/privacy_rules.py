"""What keeps a published model's weights and vocabulary from showing its rows."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, Table, as_model_sees
from learnmart.data.labels import classes_of
from learnmart.data.names import counted, list_names
from learnmart.data.row_digests import row_digests
from learnmart.data.schema import TaskName
from learnmart.data.tasks import TASKS
from learnmart.data.tasks.label_sets import LabelSet, as_column
from learnmart.encoders.base import Encoder
from learnmart.errors import LearnmartWarning, PrivacyError
from learnmart.learn.features import MIN_ROWS as TERM_ROWS
from learnmart.models.model import Model
from learnmart.models.rare_terms import has_rare_terms, rare_categories
from learnmart.specs.privacy import MIN_ROWS
from learnmart.specs.sampling import counted_once

GIVE_ROWS = "Give unlabelled rows too, as in `learnmart publish OWNER/NAME DATA --model FILE.lw`"


def rests_on_few_rows(model: Model) -> bool:
    manifest = model.manifest
    if manifest.smallest_class is not None:
        return manifest.smallest_class < MIN_ROWS
    # Files of earlier releases say only how many labelled rows there were in all.
    return 0 < (manifest.rows or 0) < MIN_ROWS * manifest.target.width


def refuse_few_rows(model: Model) -> None:
    if rests_on_few_rows(model):
        raise PrivacyError(
            f"The model learnt a class, or its values, from under {MIN_ROWS} labelled rows, so its weights "
            f"show them. {GIVE_ROWS}, and a copy is fitted to its predictions for those. Or label more, or "
            "add --exact (exact=True) if the rows are public."
        )


def refuse_small_classes(data: Dataset, labels: np.ndarray, task: TaskName) -> None:
    if small := _small_classes(data, labels, task):
        raise PrivacyError(
            f"Under {MIN_ROWS} distinct rows are labelled {list_names(small)}, so the model would show what "
            "they hold. Merge such a class with another or drop its rows, or add --exact (exact=True) if the "
            "data is public."
        )


def _small_classes(data: Dataset, labels: np.ndarray, task: TaskName) -> list[Any]:
    if not TASKS[task].has_classes:
        return []
    digests = row_digests(data)
    # Where the columns have few values, equal rows are different people.
    people = np.arange(len(data)) if counted_once([data], digests).all() else digests
    rows = pd.DataFrame({"person": people, "label": labels}).explode("label")
    distinct = rows.groupby("label")["person"].nunique()
    return distinct.index[distinct < MIN_ROWS].tolist()


def refuse_rare_terms(model: Model) -> None:
    if has_rare_terms(model, TERM_ROWS):
        raise PrivacyError(
            "The model's vocabulary would publish words that a single row may hold, such as a name. Fit its "
            f"vectoriser with min_df={TERM_ROWS}, or add --allow-rows (allow_rows=True) if that is no harm."
        )


def refuse_rare_categories(model: Model, training: Table) -> None:
    for column, names in rare_categories(model, training, TERM_ROWS):
        raise PrivacyError(
            f"The model would publish categories of {column!r} that under {TERM_ROWS} rows hold, such as "
            f"{list_names(names, 3)}. Fit it without that column or with those merged, or add --allow-rows "
            "(allow_rows=True) if that is no harm."
        )


def refitted(model: Model, data: Dataset, encoder: Encoder, seed: int) -> Model:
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
    warnings.warn(message, LearnmartWarning, stacklevel=6)
    # Its own score and margins say only how well it follows the original.
    return copy.replace(score=None, margins=None, sources=manifest.sources, license=model.license)
