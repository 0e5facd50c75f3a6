"""Publish a learnware of the `learnware` package, with its model given again in a safe form."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from learnmart.conversion.convert import convert_model
from learnmart.conversion.files import load_model_file
from learnmart.conversion.wrappers import Estimator
from learnmart.data.dataset import Table, as_dataset
from learnmart.errors import DataError, UsageError
from learnmart.market.client import Market
from learnmart.market.peer.archive import read_learnware
from learnmart.market.protocol import Submission
from learnmart.models.model import Model
from learnmart.specs.specification import Specification
from learnmart.specs.specify import specify
from learnmart.storage import PathLike

_STAND_IN_CELLS = 2_000_000


def prepare_import(
    market: Market,
    name: str,
    learnware: PathLike,
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    semantic: PathLike | None = None,
    columns: Sequence[str] | None = None,
    allow_rows: bool = False,
    epsilon: float | None = None,
    exact: bool = False,
) -> Submission:
    """Build what `market.submit` publishes, from a learnware's zip or its table specification.

    `model` is anything that `Market.publish` takes. Searches by data use a summary of `X` and `y`; without
    them, of the package's points, under the names in `columns`, else the model's, else the description's.
    The points themselves may be copies of rows, so they are published only if `exact` says that those are
    public. The package's own files then find this learnware at the package's own distances.
    """
    peer = read_learnware(learnware, semantic)
    card, task = peer.semantics.card(), peer.semantics.known_task
    if isinstance(model, str | os.PathLike):
        model = load_model_file(model)
    if X is None:
        rows = stand_in_rows(peer.specification, columns or _columns_of(model) or peer.semantics.column_names)
        converted = convert_model(model, rows, None, task=task, allow_rows=allow_rows)
        own = specify(Table(rows.select(converted.manifest.inputs.columns)), epsilon=epsilon, exact=exact)
        own = own.model_copy(update={"task": converted.manifest.task})
        submission = market.prepare(
            name, model=converted.replace(specification=own.to_bytes()), exact=exact, **dict(card)
        )
    elif columns:
        raise UsageError("The data names the columns itself. Give the data or the names, not both.")
    else:
        _require_width(peer.specification, len(as_dataset(X).schema.columns), "The data has")
        submission = market.prepare(
            name, X, y, model, task=task, allow_rows=allow_rows, epsilon=epsilon, exact=exact, **dict(card)
        )
    if not exact:
        return submission
    with_points = submission.specification.model_copy(update={"rkme": peer.specification.rkme})
    return dataclasses.replace(submission, specification=with_points)


def stand_in_rows(peer: Specification, columns: Sequence[str] | None = None) -> Table:
    """A table in which each of the package's points is repeated as often as its weight says."""
    if peer.rkme is None or not peer.rkme.is_raw:
        raise UsageError("This specification is not from the learnware package. Use it as it is.")
    names = columns or [column.name for column in peer.inputs.columns]
    _require_width(peer, len(names), "The names given are for")
    count = min(peer.rows, _STAND_IN_CELLS // len(names))
    reached = np.cumsum(np.maximum(peer.rkme.weights, 0))
    chosen = np.searchsorted(reached, (np.arange(count) + 0.5) / count * reached[-1])
    return Table(pd.DataFrame(peer.rkme.points[chosen], columns=list(names)))


def _columns_of(model: Any) -> list[str]:
    if isinstance(model, Model) and {column.type for column in model.manifest.inputs.columns} != {"number"}:
        raise UsageError("The package's points can stand in only for columns of numbers. Give the data too.")
    return list(getattr(model.estimator if isinstance(model, Estimator) else model, "feature_names_in_", ()))


def _require_width(peer: Specification, width: int, subject: str) -> None:
    if width != len(peer.inputs.columns):
        raise DataError(
            f"{subject} {width} columns, but the learnware package's specification has "
            f"{len(peer.inputs.columns)}. Give the columns that it was made from, in their order."
        )
