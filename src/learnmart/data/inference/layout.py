"""The first pass over a file: the role of each column, and a plan for reading it."""

import re
import shlex
from collections.abc import Iterable, Sequence

import pyarrow as pa

from learnmart.data.columns import MISSING_MARKS, column_key
from learnmart.data.inference.adjustments import NUMERIC_MARK
from learnmart.data.inference.notations import (
    COMMA,
    DURATION,
    NOTATIONS,
    PLAIN_DATE,
    POINT,
    TRUTH,
    Notation,
)
from learnmart.data.inference.plans import ColumnPlan, Preferences, plan_column, settled_choices
from learnmart.data.inference.roles import assign_roles, label_name
from learnmart.data.inference.survey import Survey
from learnmart.data.names import list_names, place_names
from learnmart.data.options import ReadOptions
from learnmart.data.schema import Column, ColumnType, Schema, plain_number
from learnmart.data.sources.base import DataFile, RawBatch
from learnmart.data.spellings import COMMON_ROWS, common_spellings
from learnmart.errors import DataError

_PADDED = re.compile(r"[.,]\d*[1-9]0+$")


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
        self.roles = roles = assign_roles(source, self.surveys, self.rows, options)

        self._preferences: Preferences = [
            {options.decimal, options.dates},
            settled_choices(self.surveys.values()),
        ]
        declared: dict[str, ColumnType] = {column_key(name): "category" for name in options.category}
        declared |= {column_key(name): "number" for name in options.number}
        if options.task == "multilabel" and roles.label:
            declared[roles.label] = "category"
        self.outputs = {
            key: self._output_plan(key, declared.get(key))
            for key in (roles.label, roles.group)
            if key is not None
        }
        for key in source.categories:
            declared.setdefault(key, "category")
        if options.like:
            declared |= {column.key: column.type for column in options.like.columns}
        self.features = {key: self._feature_plan(key, declared.get(key)) for key in roles.features}
        columns = tuple(Column(name=plan.name, type=plan.type) for plan in self.features.values())
        self.schema = Schema(kind="table", columns=columns)
        if roles.text is not None:
            self.features = {roles.text: self._plan(roles.text, "text")}
        # A few rows for a model may lack all its columns, but there is nothing to learn from such a file.
        empty = self.features and all(self.surveys[key].blank for key in self.features)
        if empty and (roles.text or not options.like):
            names = list_names([plan.name for plan in self.features.values()])
            raise DataError(
                f"All {self.rows:,} rows of {source.path} are empty in {names}. "
                "Check the export, or name another column with --text."
            )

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
        is_label = key in _keys(source.roles.get("label"), label_name(source, self.options))
        if is_label or key in _keys(self.options.group):
            notations = (POINT, COMMA, TRUTH, DURATION)
        elif key in _keys(*source.roles.values(), self.options.text):
            notations = ()
        if key in source.roles.values():
            return Survey(name, pa.array([""], pa.large_string()), notations, is_label)
        if source.exact_values and not marks:
            return Survey(name, None, notations, is_label)
        marks += [
            mark + ending for mark in marks if NUMERIC_MARK.fullmatch(mark) for ending in (".0", ",0", ".00")
        ]
        usual = ["?"] if key in source.categories else MISSING_MARKS
        if "" not in marks and not source.exact_values:
            marks += [mark for mark in usual if not (is_label and mark in self.options.classes)]
        return Survey(name, pa.array(["", *marks], pa.large_string()), notations, is_label)

    def _plan(self, key: str, declared: ColumnType | None) -> ColumnPlan:
        return plan_column(
            self.source, self.surveys[key], self.rows, declared, self._preferences, self.options
        )

    def _feature_plan(self, key: str, declared: ColumnType | None) -> ColumnPlan:
        survey = self.surveys[key]
        if declared is None and self.source.exact_values and survey.strings_only:
            if all(map(pa.types.is_time, survey.types)):
                return ColumnPlan(survey.name, "number", None)
            dates = survey.tallies.get(PLAIN_DATE)
            survey.tallies = {PLAIN_DATE: dates} if dates and dates.miss is None else {}
        return self._plan(key, declared)

    def _output_plan(self, key: str, declared: ColumnType | None) -> ColumnPlan:
        """Labels and groups are numbers, truth values or classes, but never dates or prose."""
        survey = self.surveys[key]
        named_by_folder = key == self.source.roles.get("label")
        if (self.source.exact_strings and survey.strings_only) or (named_by_folder and not survey.whole):
            survey.tallies = {}
        if DURATION in survey.tallies and survey.tallies[DURATION].hits and survey.few_values:
            survey.tallies = {}  # "1 day" and "7 days" name classes
        if survey.is_label and declared is None and self._are_numbered_names(survey):
            survey.tallies = {}
        plan = self._plan(key, declared)
        if plan.notation is None and survey.spellings:
            self._check_marks(survey)
        return self._plan(key, "category") if plan.type == "text" else plan

    def _are_numbered_names(self, survey: Survey) -> bool:
        """Whether `1.10` is another label than `1.1`, as sections and versions are."""
        words = dict(survey.spellings or {})
        if any(plain_number(str(name)) not in (None, str(name)) for name in self.options.classes):
            return any(isinstance(name, str) for name in self.options.classes)
        padded = [word for word in words if _PADDED.search(word) and word.rstrip("0") in words]
        if not padded or (survey.few_values and set(padded) <= set(common_spellings(words))):
            return bool(padded)
        raise DataError(
            f"{self.source.path} has both {padded[0]!r} and {padded[0].rstrip('0')!r} in {survey.name!r}. "
            f"Add --category {survey.name!r} if they are two classes, or --number {survey.name!r} if not."
        )

    def _check_marks(self, survey: Survey) -> None:
        """R writes NA for no label. But beside EU it is North America, and beside empty cells an answer."""
        if self.options.classes or self.options.missing or not self.options.allow_missing:
            return
        capitals = all(map(str.isupper, survey.spellings or ()))
        has_empty_cells = survey.count + survey.marks.total() < self.rows
        for mark, rows in survey.marks.items():
            if (mark == "NA" and capitals) or (mark != "?" and has_empty_cells and rows >= COMMON_ROWS):
                raise DataError(
                    f"{mark!r} in column {survey.name!r} of {self.source.path} may be a class or no label. "
                    f"Add --missing '' if it is a class, or --missing {shlex.quote(mark)} if not."
                )
