"""Check rows for drift, whole or as they stream by. Only a sample is looked at, so the cost is bounded."""

from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, Images, Table, Texts
from learnmart.data.mapping import ColumnMapping
from learnmart.data.names import list_names
from learnmart.data.schema import Schema
from learnmart.drift.columns import column_drift
from learnmart.drift.content import Encoded
from learnmart.drift.findings import Drift
from learnmart.mapping.tables import owner_profile
from learnmart.models.model import Model, dataset_for
from learnmart.models.vocabulary import known_categories

# Enough to show a change of the size that raises an alarm, several times over.
SAMPLE_ROWS = {"table": 2_000, "text": 500, "image": 300}
_SAMPLE_CELLS, _FEWEST_ROWS = 200_000, 200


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
                SAMPLE_ROWS[inputs.kind], max(_SAMPLE_CELLS // (len(inputs.columns) or 1), _FEWEST_ROWS)
            )
            self._chosen = np.sort(np.random.default_rng(0).choice(total, min(most, total), replace=False))
        start, end = np.searchsorted(self._chosen, [self._rows, self._rows + len(piece)])
        if end > start:
            self._pieces.append(piece.take(self._chosen[start:end] - self._rows))
        self._rows += len(piece)

    def sample(self) -> Dataset:
        """The rows that are judged."""
        pieces: Any = self._pieces
        if isinstance(pieces[0], Texts):
            return Texts([text for piece in pieces for text in piece.texts])
        if isinstance(pieces[0], Images):
            return Images([source for piece in pieces for source in piece.sources])
        table = Table(pd.concat([piece.frame for piece in pieces], ignore_index=True))
        columns = self.model.manifest.inputs.columns
        present = Schema(
            kind="table", columns=tuple(c for c in columns if self._mapping.rule(c.name).source is not None)
        )
        return self._mapping.apply(table, present)

    def result(self) -> Drift:
        rows = self.sample()
        found = self._columns(rows) if isinstance(rows, Table) else self._content(rows)
        return Drift(
            drifted=bool(found.get("reasons")), kind=rows.kind, rows=self._rows, sampled=len(rows), **found
        )

    def _columns(self, rows: Table) -> dict[str, Any]:
        owner = owner_profile(self.model).over(rows.schema.columns)
        columns = column_drift(owner, known_categories(self.model), rows)
        unseen = [column.name for column in columns if column.distance is None]
        return {
            "columns": columns,
            "reasons": [f"Column {each.name!r}: {each.reason}." for each in columns if each.drifted],
            "notes": [f"The model has no summary of {list_names(unseen)}, so only codes are checked there."]
            * bool(unseen),
        }

    def _content(self, rows: Dataset) -> dict[str, Any]:
        encoded = Encoded.of(self.model, rows, quick=self._quick)
        return encoded.findings() if encoded else {"notes": ["The model has no summary to compare with."]}


def check_drift(model: Model, X: Any) -> Drift:
    """Whether `X` has drifted from the data that the model learnt from, and how."""
    data, check = dataset_for(X, model.manifest.inputs), DriftCheck(model)
    check.add(data, len(data))
    return check.result()
