"""The work done on the caller's machine before anything is sent: converting, training and specifying."""

from __future__ import annotations

import itertools
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from learnmart.data.dataset import Dataset, Table, as_dataset
from learnmart.data.identifiers import without_identifiers
from learnmart.data.labels import as_labels, infer_task, require_two_classes
from learnmart.data.schema import Schema, Task
from learnmart.errors import DataError, LearnmartWarning, UsageError
from learnmart.specs.privacy import MIN_ROWS
from learnmart.specs.specification import Specification
from learnmart.specs.specify import specify

if TYPE_CHECKING:
    from learnmart.encoders.pictures import ImageEncoder
    from learnmart.market.client import Market
    from learnmart.market.protocol import Listing
    from learnmart.models.model import Model


def package(
    market: Market,
    X: Any,
    y: Any,
    model: Any,
    *,
    task: Task | None,
    rkme: bool,
    epsilon: float | None,
    allow_rows: bool,
    seed: int,
) -> tuple[Model, Specification]:
    """A model that is safe to share, and the specification that goes with it."""
    from learnmart.models.model import Model

    if model is None and y is None and (isinstance(X, Model) or _is_lw_file(X)):
        X, model = None, X
    if _is_lw_file(model):
        model = Model.load(model)
    if X is None:
        if not isinstance(model, Model) or model.specification is None:
            raise UsageError(
                "Give the rows and labels that the model was trained on; its specification needs them."
            )
        if rkme or epsilon is not None:
            raise UsageError(
                "A model's own specification cannot be changed. Give its rows and labels as well."
            )
        if 0 < (model.manifest.rows or 0) < MIN_ROWS:
            warnings.warn(
                f"The model learnt from fewer than {MIN_ROWS} labelled rows, so its weights may resemble "
                "them. Label more if they are private.",
                LearnmartWarning,
                stacklevel=4,
            )
        return model, Specification.from_bytes(model.specification)
    if y is None:
        raise DataError("Publishing needs labels. Give one for each row.")
    if task not in (None, "classification", "regression"):
        raise UsageError(f"There is no task {task!r}; use 'classification' or 'regression'.")

    data = as_dataset(X, like=model.manifest.inputs if isinstance(model, Model) else None)
    labels = as_labels(y, len(data))
    require_two_classes(labels)
    encoder = _encoder(market, data)
    if model is None:
        from learnmart.models.training.train import train_model

        # Files have had their id columns set apart, and the user may have chosen to keep one.
        data = data if isinstance(X, Dataset) else without_identifiers(data)
        packaged = train_model(data, labels, task=task or infer_task(labels), encoder=encoder, seed=seed)
    else:
        from learnmart.models.conversion.convert import convert_model

        packaged = convert_model(model, data, labels, task=task, allow_rows=allow_rows)
    return packaged, specify(
        _as_model_sees(data, packaged.manifest.inputs),
        labels,
        task=packaged.manifest.task,
        encoder=encoder,
        generators=market.generators(),
        rkme=rkme,
        epsilon=epsilon,
    )


def respecify(market: Market, listing: Listing, X: Any, y: Any) -> Specification:
    """A published model's specification, made again with the market's present generators."""
    data = _as_model_sees(as_dataset(X, like=listing.inputs), listing.inputs)
    labels = None if y is None else as_labels(y, len(data))
    specification = specify(
        data, labels, task=listing.task, encoder=_encoder(market, data), generators=market.generators()
    )
    if not specification.specnet:
        raise UsageError(
            "No generator in this market takes this data. Train one with `learnmart specnet train`."
        )
    return specification


def specify_query(market: Market, X: Any, *, rkme: bool, epsilon: float | None, sent: bool) -> Specification:
    """A user's specification. One that is not `sent` stays in this process, so it may rest on few rows."""
    pieces = _pieces(X)
    first = next(pieces)
    return specify(
        itertools.chain([first], pieces),
        encoder=_encoder(market, first),
        generators=market.generators(),
        rkme=rkme,
        epsilon=epsilon,
        allow_few_rows=not sent,
    )


def _pieces(X: Any) -> Iterator[Dataset]:
    if isinstance(X, Iterator):
        head = list(itertools.islice(X, 1))
        X = itertools.chain(head, X)
        if head and (isinstance(head[0], Dataset) or hasattr(head[0], "columns")):
            return map(as_dataset, X)
    return iter([as_dataset(X)])


def _encoder(market: Market, data: Dataset) -> ImageEncoder | None:
    return market.image_encoder() if data.kind == "image" else None


def _as_model_sees(data: Dataset, inputs: Schema) -> Dataset:
    # Columns that the model does not use are nobody's business.
    data = as_dataset(data, like=inputs)
    return Table(data.select(inputs.columns), inputs) if isinstance(data, Table) else data


def _is_lw_file(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) and Path(value).suffix.lower() == ".lw"
