"""Check rows for drift, whole or as they stream by. Only a sample is looked at, so the cost is bounded."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, Images, Table, Texts
from learnmart.data.mapping import ColumnMapping
from learnmart.data.names import list_names
from learnmart.data.schema import Schema, name_key
from learnmart.drift.columns import MOST_NOISE, column_drift
from learnmart.drift.content import Encoded
from learnmart.drift.findings import TOO_NOISY, Drift
from learnmart.errors import UsageError
from learnmart.mapping.tables import owner_profile
from learnmart.models.model import Model, dataset_for
from learnmart.models.vocabulary import known_categories
from learnmart.specs.specification import Specification

_SAMPLE_CELLS, _FEWEST_ROWS = 200_000, 200


def _columns(model: Model, rows: Table, quick: bool) -> dict[str, Any]:
    owner, miscount = owner_profile(model).over(rows.schema.columns), 0.0
    if model.specification:
        miscount = Specification.from_bytes(model.specification).noise.rows / owner.rows
    columns = column_drift(owner, known_categories(model), rows, miscount)
    unseen, notes = [column.name for column in columns if column.distance is None], []
    if owner.noise > MOST_NOISE:
        notes = [f"{TOO_NOISY} Only codes are checked."]
    elif unseen:
        notes = [f"The model has no summary of {list_names(unseen)}, so only codes are checked there."]
    reasons = [f"Column {each.name!r}: {each.reason}." for each in columns if each.drifted]
    return {"columns": columns, "reasons": reasons, "notes": notes}


def _content(model: Model, rows: Dataset, quick: bool) -> dict[str, Any]:
    encoded = Encoded.of(model, rows, quick=quick)
    return encoded.findings() if encoded else {"notes": ["The model has no summary to compare with."]}


class _Kind(NamedTuple):
    sample_rows: int  # enough to show a change of the size that raises an alarm, several times over
    joined: Callable[[list[Any]], Dataset]
    findings: Callable[[Model, Any, bool], dict[str, Any]]


_KINDS = {
    "table": _Kind(
        2_000, lambda pieces: Table(pd.concat([each.frame for each in pieces], ignore_index=True)), _columns
    ),
    "text": _Kind(500, lambda pieces: Texts([text for each in pieces for text in each.texts]), _content),
    "image": _Kind(300, lambda pieces: Images([one for each in pieces for one in each.sources]), _content),
}


class DriftCheck:
    """Give it the pieces of some data in order, then ask for the `result`.

    With a `mapping` the pieces are in the user's layout, and are judged as the model would get them.
    A `quick` check runs no network but the model's own, whose vectors of these rows are still in the cache.
    """

    def __init__(self, model: Model, mapping: ColumnMapping | None = None, *, quick: bool = False) -> None:
        self._quick = quick
        self.model, self._mapping = model, mapping or ColumnMapping()
        self._pieces: list[Dataset] = []
        self._chosen: np.ndarray | None = None
        self._rows = 0

    def add(self, piece: Dataset, total: int) -> None:
        """`total` is the number of rows in all the pieces together."""
        if self._chosen is None:
            inputs = self.model.manifest.inputs
            most = min(
                _KINDS[inputs.kind].sample_rows,
                max(_SAMPLE_CELLS // (len(inputs.columns) or 1), _FEWEST_ROWS),
            )
            self._chosen = np.sort(np.random.default_rng(0).choice(total, min(most, total), replace=False))
        start, end = np.searchsorted(self._chosen, [self._rows, self._rows + len(piece)])
        if end > start:
            self._pieces.append(piece.take(self._chosen[start:end] - self._rows))
        self._rows += len(piece)

    def sample(self) -> Dataset:
        """The rows that are judged."""
        rows = _KINDS[self._pieces[0].kind].joined(self._pieces)
        if not isinstance(rows, Table):
            return rows
        columns = self.model.manifest.inputs.columns
        present = tuple(each for each in columns if self._mapping.rule(each.name).source is not None)
        return self._mapping.apply(rows, Schema(kind="table", columns=present))

    def result(self, columns: Iterable[str] = ()) -> Drift:
        """`columns` are all that the data has. Those that the model does not read are named."""
        rows, inputs = self.sample(), self.model.manifest.inputs
        found = _KINDS[rows.kind].findings(self.model, rows, self._quick)
        read = {column.key for column in self._mapping.reads(inputs).columns}
        if read and (unread := [name for name in columns if name_key(name) not in read]):
            found["notes"].append(f"The data also has {list_names(unread)}, which the model does not read.")
        return Drift(
            drifted=bool(found.get("reasons")), kind=rows.kind, rows=self._rows, sampled=len(rows), **found
        )


def check_drift(model: Model, X: Any) -> Drift:
    """Whether `X` has drifted from the data that the model learnt from, and how."""
    if not isinstance(model, Model):
        raise UsageError(
            f"A {type(model).__name__} has no summary of the rows that it learnt from. Publish it with them, "
            "and check the model from market.load."
        )
    data, check = dataset_for(X, model.manifest.inputs), DriftCheck(model)
    check.add(data, len(data))
    found = check.result(column.name for column in data.schema.columns)
    object.__setattr__(found, "check", check)
    return found
