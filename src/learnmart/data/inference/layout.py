"""The first pass over a file: the role of each column, and a plan for reading it."""

import re
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from learnmart.data.columns import MISSING_MARKS, column_key
from learnmart.data.inference.notations import (
    COMMA,
    NOTATIONS,
    PLAIN_DATE,
    POINT,
    TRUTH,
    Notation,
    native_notations,
)
from learnmart.data.inference.plans import ColumnPlan, Preferences, plan_column, settled_choices
from learnmart.data.inference.roles import assign_roles
from learnmart.data.inference.survey import Survey
from learnmart.data.names import list_names, place_names
from learnmart.data.options import ReadOptions
from learnmart.data.schema import Column, ColumnType, Schema
from learnmart.data.sources.base import DataFile, RawBatch
from learnmart.errors import DataError

_NUMERIC_MARK = re.compile(r"-?(\d+(\.\d+)?|inf)", re.ASCII)


def adjusted_batches(source: DataFile, options: ReadOptions) -> Iterator[RawBatch]:
    """The source's batches after `rename`, and with null for stored numbers that mark a gap."""
    renames = {column_key(old): new for old, new in options.rename.items()}
    marks = pa.array([float(mark) for mark in options.missing if _NUMERIC_MARK.fullmatch(mark)], pa.float64())
    seen: dict[str, str] = {}
    for batch in source.batches():
        names = tuple(renames.get(column_key(name), name) for name in batch.columns)
        place_names(names)
        seen |= {column_key(name): name for name in batch.columns} if renames else {}
        columns = (_without(marks, values) for values in batch.columns.values())
        yield RawBatch(dict(zip(names, columns, strict=True)), batch.places)
    if seen and (absent := [old for old in options.rename if column_key(old) not in seen]):
        present = list_names(list(seen.values()), 20)
        raise DataError(f"{source.path} has no column {absent[0]!r} for --rename. It has {present}.")


def _without(marks: pa.Array, values: pa.Array) -> pa.Array:
    if not len(marks) or POINT not in native_notations(values.type):
        return values
    return pc.if_else(
        pc.is_in(values.cast(pa.float64(), safe=False), marks), pa.scalar(None, values.type), values
    )


def _keys(*names: str | None) -> set[str]:
    return {column_key(name) for name in names if name is not None}


class FileLayout:
    """Everything about a file that does not depend on which of its rows are at hand. Keys are `name_key`s."""

    def __init__(self, source: DataFile, options: ReadOptions, batches: Iterable[RawBatch]) -> None:
        self.source, self.options = source, options
        self.rows = 0
        self.surveys: dict[str, Survey] = {}
        for batch in batches:
            self._survey(batch)
        if not self.rows:
            raise DataError(f"{source.path} has no rows of data. Give a file that has some.")
        self.roles = roles = assign_roles(source, self.surveys, options)

        self._preferences: Preferences = [
            {options.decimal, options.dates},
            settled_choices(self.surveys.values()),
        ]
        declared: dict[str, ColumnType] = {column_key(name): "category" for name in options.category}
        declared |= {column_key(name): "number" for name in options.number}
        self.outputs = {
            key: self._output_plan(key, declared.get(key))
            for key in (roles.label, roles.group)
            if key is not None
        }
        declared |= {column.key: column.type for column in options.like.columns} if options.like else {}
        self.features = {key: self._feature_plan(key, declared.get(key)) for key in roles.features}
        columns = tuple(Column(name=plan.name, type=plan.type) for plan in self.features.values())
        self.schema = Schema(kind="table", columns=columns)
        if roles.text is not None:
            self.features = {roles.text: self._plan(roles.text, "text")}

    def _survey(self, batch: RawBatch) -> None:
        self.rows += len(batch.places)
        for name, values in batch.columns.items():
            if (key := column_key(name)) not in self.surveys:
                self.surveys[key] = self._new_survey(name, key)
            self.surveys[key].add(values, batch.places)
        if len(self.surveys) > len(batch.columns):
            place_names(tuple(self.surveys))

    def _new_survey(self, name: str, key: str) -> Survey:
        source, marks = self.source, [mark.strip() for mark in self.options.missing]
        notations: Sequence[Notation] = NOTATIONS
        if key in _keys(source.roles.get("label"), self.options.label, self.options.group):
            notations = (POINT, COMMA, TRUTH)
        elif key in _keys(*source.roles.values(), self.options.text):
            notations = ()
        if key in source.roles.values():
            return Survey(name, pa.array([""], pa.large_string()), notations)
        if source.exact_values and not marks:
            return Survey(name, None, notations)
        marks += [
            mark + ending for mark in marks if _NUMERIC_MARK.fullmatch(mark) for ending in (".0", ",0", ".00")
        ]
        usual = () if "" in marks or source.exact_values else MISSING_MARKS
        return Survey(name, pa.array(["", *usual, *marks], pa.large_string()), notations)

    def _plan(self, key: str, declared: ColumnType | None) -> ColumnPlan:
        return plan_column(self.source, self.surveys[key], self.rows, declared, self._preferences)

    def _feature_plan(self, key: str, declared: ColumnType | None) -> ColumnPlan:
        survey = self.surveys[key]
        if declared is None and self.source.exact_values and survey.strings_only:
            dates = survey.tallies.get(PLAIN_DATE)
            survey.tallies = {PLAIN_DATE: dates} if dates and dates.miss is None else {}
        return self._plan(key, declared)

    def _output_plan(self, key: str, declared: ColumnType | None) -> ColumnPlan:
        """Labels and groups are numbers, truth values or classes, but never dates or prose."""
        survey = self.surveys[key]
        named_by_folder = key == self.source.roles.get("label")
        if (self.source.exact_strings and survey.strings_only) or (named_by_folder and not survey.whole):
            survey.tallies = {}
        plan = self._plan(key, declared)
        return self._plan(key, "category") if plan.type == "text" else plan
