"""Check rows for drift, whole or as they stream by. Only a sample is looked at, so the cost is bounded."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, Images, Table, Texts
from learnmart.data.mapping import ColumnMapping
from learnmart.data.names import list_names
from learnmart.data.row_digests import row_digests
from learnmart.data.schema import Schema, name_key
from learnmart.drift.columns import table_findings
from learnmart.drift.content import Encoded
from learnmart.drift.findings import Drift
from learnmart.encoders.registry import encoder_in
from learnmart.encoders.spaces import TEXT_SPACE
from learnmart.errors import UsageError
from learnmart.models.model import Model, dataset_for, encoders_of
from learnmart.specs.exact_copies import exact_copy
from learnmart.specs.sampling import counted_once
from learnmart.specs.specification import Specification

_SAMPLE_CELLS, _FEWEST_ROWS = 200_000, 200
# Enough to show a change of the size that raises an alarm, several times over.
_SAMPLE_ROWS = {"table": 2_000, "text": 500, "image": 300}


class DriftCheck:
    """Give it the pieces of some data in order, then ask for the `result`.

    With a `mapping` the pieces are in the user's layout, and are judged as the model would get them.
    A `quick` check runs no network but the model's own, whose vectors of these rows are still in the cache.
    """

    def __init__(self, model: Model, mapping: ColumnMapping | None = None, *, quick: bool = False) -> None:
        self._quick = quick
        self.model, self._mapping = model, mapping or ColumnMapping()
        self._pieces: list[Any] = []
        self._chosen: np.ndarray | None = None
        self._rows = 0
        own = Specification.from_bytes(model.specification) if model.specification else None
        self._counts_copies_once = bool(own and own.privacy)
        self.specification = own and (exact_copy(own) or own)

    def add(self, piece: Dataset, total: int) -> None:
        """`total` is the number of rows in all the pieces together."""
        if self._chosen is None:
            inputs = self.model.manifest.inputs
            affordable = max(_SAMPLE_CELLS // (len(inputs.columns) or 1), _FEWEST_ROWS)
            most = min(_SAMPLE_ROWS[inputs.kind], affordable)
            self._chosen = np.sort(np.random.default_rng(0).choice(total, min(most, total), replace=False))
        start, end = np.searchsorted(self._chosen, [self._rows, self._rows + len(piece)])
        if end > start:
            self._pieces.append(piece.take(self._chosen[start:end] - self._rows))
        self._rows += len(piece)

    def sample(self) -> Dataset:
        """The rows that are judged."""
        if isinstance(self._pieces[0], Texts):
            return Texts([text for each in self._pieces for text in each.texts])
        if isinstance(self._pieces[0], Images):
            return Images([source for each in self._pieces for source in each.sources])
        rows = Table(pd.concat([each.frame for each in self._pieces], ignore_index=True))
        columns = self.model.manifest.inputs.columns
        present = tuple(each for each in columns if self._mapping.rule(each.name).source is not None)
        return self._mapping.apply(rows, Schema(kind="table", columns=present))

    def encoded(self, rows: Dataset) -> Encoded | None:
        """None if the model has no summary whose encoder is at hand. The one inside it is preferred."""
        held, spaces = encoders_of([self.model]), self.specification.by_space() if self.specification else []
        inside = {encoder.space for encoder in held}
        by_space = {each.summary.space: each for each in spaces if each.summary}
        for space in sorted(by_space, key=lambda space: space not in inside):
            affordable = not self._quick or space in (*inside, TEXT_SPACE)
            if affordable and (encoder := encoder_in(space, held)):
                if self._counts_copies_once:
                    rows = rows.take(np.flatnonzero(counted_once([rows], row_digests(rows))))
                return Encoded.of(rows, encoder.encode(rows), by_space[space])
        return None

    def result(self, columns: Iterable[str] = ()) -> Drift:
        """`columns` are all that the data has. Those that the model does not read are named."""
        rows, inputs = self.sample(), self.model.manifest.inputs
        if isinstance(rows, Table):
            found = table_findings(self.model, self.specification, rows)
        elif encoded := self.encoded(rows):
            found = encoded.findings()
        else:
            found = {"notes": ["The model has no summary to compare with."]}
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
