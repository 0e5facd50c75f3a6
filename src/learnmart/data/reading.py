"""Files and folders as datasets.

A file is read twice: once to learn how each column is written, and once to convert it. So every piece of
a stream has the types that the whole file has, and a bad value is found before any row is used.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from learnmart.data.columns import MISSING_MARKS, column_key
from learnmart.data.dataset import Dataset, Images, Table, Texts, list_names, place_names
from learnmart.data.labels import as_labels
from learnmart.data.notations import PLAIN_DATE
from learnmart.data.options import ReadOptions
from learnmart.data.plans import Plan, plan_column, settled_choices
from learnmart.data.remarks import remarks_on
from learnmart.data.roles import assign_roles
from learnmart.data.schema import Column, ColumnType, Schema
from learnmart.data.sources.base import Batch, Source
from learnmart.data.sources.opening import open_source
from learnmart.data.survey import Survey, as_words
from learnmart.errors import DataError
from learnmart.storage import PathLike

__all__ = ["Loaded", "ReadOptions", "read_file", "stream_file"]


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


def read_file(path: PathLike, options: ReadOptions | None = None) -> Loaded:
    """Read a file or folder whole."""
    options = options or ReadOptions()
    source = open_source(Path(path), options)
    batches = list(_renamed(source, options))
    reader = _Reader(source, options, batches)
    return reader.load(batches, reader.notes)


def stream_file(path: PathLike, options: ReadOptions | None = None) -> Iterator[Loaded]:
    """Read a file or folder in pieces of bounded size, which add up to what `read_file` gives."""
    options = options or ReadOptions()
    source = open_source(Path(path), options)
    reader = _Reader(source, options, _renamed(source, options))
    for position, batch in enumerate(_renamed(source, options)):
        yield reader.load([batch], [] if position else reader.notes)


def _renamed(source: Source, options: ReadOptions) -> Iterator[Batch]:
    renames = {column_key(old): new for old, new in options.rename.items()}
    seen: dict[str, str] = {}
    for batch in source.batches():
        names = tuple(renames.get(column_key(name), name) for name in batch.columns)
        place_names(names)
        seen |= {column_key(name): name for name in batch.columns} if renames else {}
        yield Batch(dict(zip(names, batch.columns.values(), strict=True)), batch.places)
    if seen and (absent := [old for old in options.rename if column_key(old) not in seen]):
        raise DataError(
            f"{source.path} has no column {absent[0]!r} for --rename. Its columns are {list_names(list(seen.values()), 20)}."
        )


class _Reader:
    def __init__(self, source: Source, options: ReadOptions, batches: Iterable[Batch]) -> None:
        self.source, self.options = source, options
        self.declared: dict[str, ColumnType] = {column_key(name): "category" for name in options.category}
        self.declared |= {column.key: column.type for column in options.like.columns} if options.like else {}
        self.rows = 0
        self.surveys: dict[str, Survey] = {}
        for batch in batches:
            self._survey(batch)
        if not self.rows:
            raise DataError(f"{source.path} has no rows of data. Give a file that has some.")
        self.roles = roles = assign_roles(source, self.surveys, options)
        stated: set[Any] = {options.decimal, options.dates}
        self.preferences = [stated, settled_choices(self.surveys.values())]
        self.features = {key: self._plan(key, self.declared.get(key)) for key in roles.features}
        self._settle_kind()
        self.outputs = {key: self._output_plan(key) for key in (roles.label, roles.group) if key is not None}
        columns = tuple(Column(name=plan.name, type=plan.type) for plan in self.features.values())
        self.schema = Schema(kind="table", columns=columns)
        self.notes = remarks_on(source, self.rows, self.surveys, roles, self.features, self.outputs, options)

    def _survey(self, batch: Batch) -> None:
        self.rows += len(batch.places)
        for name, values in batch.columns.items():
            if (key := column_key(name)) not in self.surveys:
                self.surveys[key] = self._new_survey(name)
            self.surveys[key].add(values, batch.places)
        if len(self.surveys) > len(batch.columns):
            place_names(tuple(self.surveys))

    def _new_survey(self, name: str) -> Survey:
        source, options, key = self.source, self.options, column_key(name)
        if key in (source.roles.get("text"), source.roles.get("image"), source.roles.get("id")):
            return Survey(name, _marks([]) if key == source.roles.get("text") else None, ())
        if key == source.roles.get("label"):
            return Survey(name, _marks([]))
        exact = source.exact_values and options.missing is None
        return Survey(
            name, None if exact else _marks(MISSING_MARKS if options.missing is None else options.missing)
        )

    def _plan(self, key: str, declared: ColumnType | None) -> Plan:
        survey = self.surveys[key]
        if declared is None and self.source.exact_values and survey.strings_only:
            survey.tallies = {
                n: tally for n, tally in survey.tallies.items() if n is PLAIN_DATE and tally.miss is None
            }
        return plan_column(self.source, survey, self.rows, declared, self.preferences)

    def _output_plan(self, key: str) -> Plan:
        """Labels and groups are numbers, truth values or classes, but never dates or prose."""
        survey = self.surveys[key]
        survey.tallies = {n: tally for n, tally in survey.tallies.items() if n.type != "date"}
        named_by_folder = key == self.source.roles.get("label")
        if (self.source.exact_strings and survey.strings_only) or (named_by_folder and not survey.whole):
            survey.tallies = {}
        plan = self._plan(key, "category" if self.declared.get(key) == "category" else None)
        return plan if plan.type != "text" else self._plan(key, "category")

    def _settle_kind(self) -> None:
        like, roles = self.options.like, self.roles
        if like is not None and like.kind == "table":
            return
        prose = [key for key, plan in self.features.items() if plan.type == "text"]
        if len(self.features) == 1 and (prose or (like and like.kind == "text")):
            roles.text = roles.features[0]
        elif like is not None and like.kind == "text" and roles.features:
            if len(prose) != 1:
                names = list_names([self.features[key].name for key in prose or self.features])
                raise DataError(f"The model reads text. Say which of {names} holds it with --text COLUMN.")
            roles.text = prose[0]
        if roles.text is not None:
            self.features = {roles.text: self._plan(roles.text, "text")}

    def load(self, batches: list[Batch], notes: list[str]) -> Loaded:
        keyed = [{column_key(name): values for name, values in batch.columns.items()} for batch in batches]

        def raw(key: str) -> list[pa.Array]:
            return [
                columns[key] if key in columns else pa.nulls(len(batch.places))
                for columns, batch in zip(keyed, batches, strict=True)
            ]

        def read(plan: Plan, nullable: bool = False) -> Any:
            return plan.to_pandas(
                [plan.read(values) for values in raw(column_key(plan.name))], nullable=nullable
            )

        roles, places = self.roles, [place for batch in batches for place in batch.places]
        if roles.image is not None:
            data: Dataset = self._pictures(raw(roles.image), places)
        elif roles.text is not None:
            data = Texts(pd.Series(read(self.features[roles.text])))
        else:
            data = Table(
                pd.DataFrame({plan.name: read(plan) for plan in self.features.values()}), self.schema
            )
        loaded = Loaded(data, notes=notes, total=self.rows)
        if roles.label is not None:
            loaded.labels = self._labels(
                roles.label, read(self.outputs[roles.label], True), places, self.options.allow_missing
            )
        if roles.group is not None:
            loaded.groups = self._labels(roles.group, read(self.outputs[roles.group], True), places, False)
        if roles.id is not None:
            loaded.ids = self._ids(self.surveys[roles.id], raw(roles.id))
        return loaded

    def _labels(self, key: str, values: Any, places: list[int | str], allow_missing: bool) -> np.ndarray:
        labels = as_labels(pd.Series(values), len(places), allow_missing=True)
        if allow_missing or not len(gaps := np.flatnonzero(pd.isna(labels))):
            return labels
        survey, where = self.surveys[key], self.source.locate(places[gaps[0]])
        if key == self.source.roles.get("label"):
            raise DataError(
                f"{self.source.path}: {where} is in no subfolder, so it has no label. Move it into one."
            )
        marks = sorted(survey.marks - {""})
        hint = f" If {list_names(marks)} is a class, add --missing ''." if marks else ""
        raise DataError(
            f"{self.source.path}: column {survey.name!r} is missing its value on {where} "
            f"({max(self.rows - survey.count, len(gaps)):,} of {self.rows:,} rows). Fill in or remove such rows.{hint}"
        )

    def _ids(self, survey: Survey, pieces: list[pa.Array]) -> pd.Series:
        name = "row" if column_key(survey.name) == "unnamed: 0" else survey.name
        if len(survey.types) == 1 and pa.types.is_integer(kind := next(iter(survey.types))):
            values = pa.chunked_array([piece.cast(kind) for piece in pieces])
            return pd.Series(values, dtype=pd.ArrowDtype(kind), name=name)
        return pd.Series(
            pa.chunked_array([as_words(piece, None) for piece in pieces]), dtype="str", name=name
        )

    def _pictures(self, pieces: list[pa.Array], places: list[int | str]) -> Images:
        path = self.source.path
        if "image" in self.source.roles:
            return Images([path / str(name) for name in places])
        folder = path if path.is_dir() else path.parent
        sources: list[Any] = []
        names: list[str | None] = []
        for place, cell in zip(places, (cell for piece in pieces for cell in piece.to_pylist()), strict=True):
            content, name = (
                (cell["bytes"], cell["path"])
                if isinstance(cell, dict)
                else (None, cell)
                if isinstance(cell, str)
                else (cell, None)
            )
            if not content and not name:
                raise DataError(f"{path}: {self.source.locate(place)} has no picture. Remove that row.")
            sources.append(content or folder / str(name).strip())
            names.append(name or f"{path}, {self.source.locate(place)}" if content else str(sources[-1]))
        return Images(sources, names)


def _marks(marks: Iterable[str]) -> pa.Array:
    return pa.array(["", *(mark.strip() for mark in marks)], pa.large_string())
