"""The work done on the caller's machine before anything is sent: converting, training and specifying."""

from __future__ import annotations

import itertools
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from learnmart.data.dataset import Dataset, as_dataset, as_model_sees
from learnmart.data.identifiers import without_identifiers
from learnmart.data.labels import as_labels, infer_task, require_two_classes
from learnmart.data.schema import TaskName
from learnmart.errors import DataError, LearnmartWarning, UsageError
from learnmart.specs.privacy import MIN_ROWS
from learnmart.specs.specification import Specification
from learnmart.specs.specify import specify

if TYPE_CHECKING:
    from learnmart.encoders.base import Encoder
    from learnmart.encoders.registry import Choice
    from learnmart.market.encoders import MarketEncoders
    from learnmart.market.protocol import Listing
    from learnmart.models.model import Model


def package(
    market: MarketEncoders,
    X: Any,
    y: Any,
    model: Any,
    *,
    encoder: Choice,
    task: TaskName | None,
    rkme: bool,
    epsilon: float | None,
    allow_rows: bool,
    seed: int,
    test: Any,
) -> tuple[Model, Specification, Encoder | None]:
    """A model that is safe to share, its specification, and that specification's encoder if it is at hand."""
    from learnmart.models.model import Model, encoders_of

    if model is None and y is None and (isinstance(X, Model) or _is_lw_file(X)):
        X, model = None, X
    if _is_lw_file(model):
        model = Model.load(model)
    if X is None:
        if not isinstance(model, Model) or model.specification is None:
            raise UsageError(
                "Give the rows and labels that the model was trained on; its specification needs them."
            )
        if rkme or epsilon is not None or encoder is not None:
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
        specification = Specification.from_bytes(model.specification)
        inside = {each.space: each for each in encoders_of([model])}
        return (
            _tested(model, test, None),
            specification,
            inside.get(specification.summary.space) if specification.summary else None,
        )
    if y is None:
        raise DataError("Publishing needs labels. Give one for each row.")
    if task not in (None, "classification", "regression"):
        raise UsageError(f"There is no task {task!r}; use 'classification' or 'regression'.")

    data = as_dataset(X, like=model.manifest.inputs if isinstance(model, Model) else None)
    labels = as_labels(y, len(data))
    require_two_classes(labels)
    if encoder is None and isinstance(model, Model) and data.kind != "table":
        encoder = model.encoder
    chosen = market.choose(data, encoder)
    if model is None:
        from learnmart.learn.training import train_model

        # Files have had their id columns set apart, and the user may have chosen to keep one.
        data = data if isinstance(X, Dataset) else without_identifiers(data)
        packaged = train_model(data, labels, task=task or infer_task(labels), encoder=chosen, seed=seed)
    else:
        from learnmart.conversion.convert import convert_model

        packaged = convert_model(model, data, labels, task=task, allow_rows=allow_rows)
    specification = specify(
        as_model_sees(data, packaged.manifest.inputs),
        labels,
        task=packaged.manifest.task,
        encoder=market.for_owner(chosen, private=epsilon is not None),
        generators=market.generators(),
        rkme=rkme,
        epsilon=epsilon,
    )
    return _tested(packaged, test, data), specification, chosen


def respecify(market: MarketEncoders, listing: Listing, X: Any, y: Any) -> Specification:
    """A published model's specification, made again with the market's present generators."""
    data = as_model_sees(as_dataset(X, like=listing.inputs), listing.inputs)
    labels = None if y is None else as_labels(y, len(data))
    specification = specify(
        data, labels, task=listing.task, encoder=market.for_generators(data), generators=market.generators()
    )
    if not specification.specnet:
        raise UsageError(
            "No generator in this market takes this data. Train one with `learnmart specnet train`."
        )
    return specification


def specify_query(
    market: MarketEncoders,
    X: Any,
    *,
    encoder: Choice,
    rkme: bool,
    epsilon: float | None,
    sent: bool,
    kept: bool,
) -> Specification:
    """A user's specification. One that is not `sent` stays in this process, so it may rest on few rows.

    One that is `kept` may be used in other markets than this.
    """
    pieces = _pieces(X)
    first = next(pieces)
    return specify(
        itertools.chain([first], pieces),
        encoder=market.for_user(first, encoder, private=epsilon is not None, elsewhere=kept),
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


def _tested(model: Model, test: Any, training: Dataset | None) -> Model:
    if test is None:
        return model
    from learnmart.evaluation.testing import with_test_score

    return with_test_score(model, test, training)


def _is_lw_file(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) and Path(value).suffix.lower() == ".lw"
