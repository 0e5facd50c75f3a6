"""Files and folders as datasets.

A file is read twice: once to learn how each column is written, and once to convert it. So every piece of
a stream has the types that the whole file has, and a bad value is found before any row is used.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from learnmart.data.archives import is_file
from learnmart.data.columns import STRINGS
from learnmart.data.dataset import Dataset, Images, Table, Texts
from learnmart.data.inference.adjustments import adjusted_batches
from learnmart.data.inference.layout import FileLayout
from learnmart.data.inference.notes import notes_on
from learnmart.data.inference.survey import as_words
from learnmart.data.labels import as_labels
from learnmart.data.names import list_names
from learnmart.data.options import ReadOptions
from learnmart.data.sources.base import RawBatch
from learnmart.data.sources.documents import mail_source
from learnmart.data.sources.grid import UNNAMED
from learnmart.data.sources.opening import open_source
from learnmart.errors import DataError
from learnmart.storage import PathLike

__all__ = ["Loaded", "ReadOptions", "column_names", "read_file", "stream_file"]

_FEWEST_SUMMED = 10


@dataclass
class Loaded:
    """Rows in the file's order, with what was set apart from their features."""

    data: Dataset
    labels: np.ndarray | None = None
    groups: np.ndarray | None = None
    ids: pd.Series | None = None
    notes: list[str] = field(default_factory=list)
    """What was detected, for a person to check. In a stream, the first piece has them all."""
    total: int = 0
    """The rows in the whole file."""
    id_columns: list[str] = field(default_factory=list)
    """The names of all the columns that were set apart as ids."""
    splits: list[str] | None = None
    """Each row's split, such as `train`, where a folder has several."""


def read_file(path: PathLike, options: ReadOptions | None = None) -> Loaded:
    """Read a file or folder whole."""
    options = options or ReadOptions()
    source = open_source(Path(path), options)
    batches = list(adjusted_batches(source, options))
    layout = FileLayout(source, options, batches)
    loaded = _Rows(layout, batches).load(notes_on(layout))
    _refuse_totals(loaded, f"{source.path}: {source.locate(batches[-1].places[-1])}")
    return loaded


def stream_file(path: PathLike, options: ReadOptions | None = None) -> Iterator[Loaded]:
    """Read a file or folder in pieces of bounded size, which add up to what `read_file` gives."""
    options = options or ReadOptions()
    source = open_source(Path(path), options)
    layout = FileLayout(source, options, adjusted_batches(source, options))
    done = 0
    for batch in adjusted_batches(source, options):
        yield _Rows(layout, [batch]).load([] if done else notes_on(layout))
        done += len(batch.places)
    if done != layout.rows:
        raise DataError(f"{path} changed while it was being read. Try again once it is complete.")


def column_names(path: PathLike, options: ReadOptions | None = None) -> list[str]:
    """The columns of a file's first rows, after `rename`. Lines of text and folders of files have none."""
    options = options or ReadOptions()
    source = open_source(Path(path), options)
    first = None if source.roles else next(adjusted_batches(source, options), None)
    return [] if first is None or source.roles else list(first.columns)


def _refuse_totals(loaded: Loaded, where: str) -> None:
    """A last row of sums, under any name or none, would outweigh all the others in learning."""
    columns = [values for _, values in loaded.data.frame.items()] if isinstance(loaded.data, Table) else []
    numeric = (each for each in (*columns, loaded.labels) if each is not None and each.dtype.kind in "if")
    summed = [
        np.count_nonzero(sizes > 0) > _FEWEST_SUMMED and np.isclose(sizes[-1], np.nansum(sizes[:-1]), 1e-4, 0)
        for sizes in (np.abs(np.asarray(values, float)) for values in numeric)
        if not np.isnan(sizes[-1])
    ]
    # Of many sparse counts, one may add up by chance.
    if 10 * sum(summed) > len(summed):
        raise DataError(f"{where} holds the sum of the rows above. Delete it, or move it up if it is data.")


class _Rows:
    """Converts batches as their file's layout says."""

    def __init__(self, layout: FileLayout, batches: list[RawBatch]) -> None:
        self.layout, self.source, self.batches = layout, layout.source, batches
        self.places = [place for batch in batches for place in batch.places]

    def load(self, notes: list[str]) -> Loaded:
        roles, allow_missing = self.layout.roles, self.layout.options.allow_missing
        return Loaded(
            self._data(),
            labels=None if roles.label is None else self._labels(roles.label, allow_missing=allow_missing),
            groups=None if roles.group is None else self._labels(roles.group, allow_missing=False),
            ids=None if roles.id is None else self._ids(roles.id),
            notes=notes,
            total=self.layout.rows,
            splits=list(map(self.source.split_at, self.places)) if self.source.split_at else None,
            id_columns=[
                self.layout.surveys[key].name for key in dict.fromkeys([roles.id, *roles.ids]) if key
            ],
        )

    def _raw(self, key: str) -> list[pa.Array]:
        return [
            batch.keyed[key] if key in batch.keyed else pa.nulls(len(batch.places)) for batch in self.batches
        ]

    def _data(self) -> Dataset:
        roles, features = self.layout.roles, self.layout.features
        if roles.text is not None:
            files = self._ids("path").tolist() if "id" in self.source.roles else None
            texts = Texts(pd.Series(features[roles.text].convert(self._raw(roles.text))), files)
            if files:
                texts.source_of = functools.partial(
                    mail_source, self.source.path, self.layout.options.encoding
                )
            return texts
        if roles.image is not None:
            return self._pictures(roles.image)
        columns = {plan.name: plan.convert(self._raw(key)) for key, plan in features.items()}
        return Table(pd.DataFrame(columns), self.layout.schema)

    def _labels(self, key: str, *, allow_missing: bool) -> np.ndarray:
        values = self.layout.outputs[key].convert(self._raw(key), nullable=True)
        known = self.layout.options if key == self.layout.roles.label else ReadOptions()
        labels = as_labels(
            pd.Series(values), len(self.places), allow_missing=True, classes=known.classes, task=known.task
        )
        if allow_missing or not len(gaps := np.flatnonzero(pd.isna(labels))):
            return labels
        survey, rows = self.layout.surveys[key], self.layout.rows
        where = f"{self.source.path}: {self.source.locate(self.places[gaps[0]])}"
        if key == self.source.roles.get("label") and "id" in self.source.roles:
            raise DataError(f"{where} is in no subfolder, so it has no label. Move it into one.")
        hint = f" If {list_names(sorted(survey.marks))} is a class, add --missing ''." if survey.marks else ""
        if known.task == "multilabel":
            hint = " Write [] or none where no label applies."
        raise DataError(
            f"{where} has no value in column {survey.name!r}, which is missing in "
            f"{max(rows - survey.count, len(gaps)):,} of {rows:,} rows. Fill in or remove those rows.{hint}"
        )

    def _ids(self, key: str) -> pd.Series:
        survey = self.layout.surveys[key]
        kind = next(iter(survey.types), pa.null())
        if len(survey.types) == 1 and pa.types.is_integer(kind):
            pieces, dtype = [piece.cast(kind) for piece in self._raw(key)], pd.ArrowDtype(kind)
        else:
            pieces, dtype = [as_words(piece, None) for piece in self._raw(key)], STRINGS
        return pd.Series(
            pa.chunked_array(pieces), dtype=dtype, name="row" if key.startswith(UNNAMED) else survey.name
        )

    def _pictures(self, key: str) -> Images:
        path = self.source.path
        if "image" in self.source.roles:
            return Images([path / str(name) for name in self.places])
        folder = path.parent if is_file(path) else path
        sources: list[Any] = []
        names: list[str | None] = []
        cells = (cell for piece in self._raw(key) for cell in piece.to_pylist())
        for place, cell in zip(self.places, cells, strict=True):
            picture = cell if isinstance(cell, dict) else {"path" if isinstance(cell, str) else "bytes": cell}
            if picture.get("bytes"):
                sources.append(picture["bytes"])
                names.append(picture.get("path") or f"{path}, {self.source.locate(place)}")
            elif picture.get("path"):
                sources.append(folder / str(picture["path"]).strip())
                names.append(str(sources[-1]))
            else:
                raise DataError(f"{path}: {self.source.locate(place)} has no picture. Remove that row.")
        return Images(sources, names)
