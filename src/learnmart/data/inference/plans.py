"""From the survey of a column to its type, and from raw values to that type."""

import contextlib
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from learnmart.data.columns import SAMPLE_ROWS, STRINGS
from learnmart.data.inference.notations import (
    COMMA,
    DAY_FIRST,
    MONTH_FIRST,
    POINT,
    TRUTH,
    TYPED_TIME,
    Notation,
    native_notations,
    with_centuries,
)
from learnmart.data.inference.survey import NotationTally, Survey, as_words
from learnmart.data.options import ReadOptions
from learnmart.data.schema import ColumnType
from learnmart.data.sources.base import DataFile
from learnmart.data.spellings import common_spellings, respellings
from learnmart.errors import ColumnsError, DataError

MOSTLY = 0.8
"""A column with this share of numbers or dates is meant to hold nothing else."""

Preferences = Sequence[Collection[str | None]]
"""Choices of decimal mark and date order that break ties, the strongest first."""

_EXPECTED = {"number": "a number", "date": "a date", "truth": "true or false", "duration": "a length of time"}
_STORED = {"number": pa.float64(), "date": pa.timestamp("us"), "truth": pa.bool_(), "duration": pa.float64()}
_ONLY_EMPTY = pa.array([""], pa.large_string())


@dataclass
class ColumnPlan:
    """How to read one column. With no notation it is strings."""

    name: str
    type: ColumnType
    gaps: pa.Array | None
    notation: Notation | None = None
    whole: bool = False
    gapless: bool = False
    respelled: dict[str, str] = field(default_factory=dict)
    numeric_codes: bool = False
    latest_year: int | None = None

    def convert(self, pieces: list[pa.Array], *, nullable: bool = False) -> Any:
        """Raw pieces as one array for pandas. Whole numbers with gaps become floats, unless `nullable`."""
        # Typed times stay words, for labellers and for stored digests. `Table.select` gives their seconds.
        if self.notation in (None, TYPED_TIME):
            return pd.array(pa.chunked_array(map(self._strings, pieces)), dtype=STRINGS)
        assert self.notation is not None
        values = pa.chunked_array([self._parsed(piece, self.notation) for piece in pieces])
        if self.gapless or not (self.whole or self.notation is TRUTH):
            return values.to_numpy()
        if self.whole and not nullable:
            return values.cast(pa.float64(), safe=False).to_numpy()
        return pd.array(values, dtype="Int64" if self.whole else "boolean")

    def _parsed(self, values: pa.Array, notation: Notation) -> pa.Array:
        kind = pa.int64() if self.whole else _STORED[notation.type]
        if not values.is_null(nan_is_null=True).false_count:
            return pa.nulls(len(values), kind)
        if not native_notations(values.type):
            words = as_words(values, None)
            if self.gapless and notation is POINT:
                with contextlib.suppress(pa.ArrowInvalid):  # plain numbers, the usual case, need only a cast
                    return words.cast(kind)
            encoded = words.dictionary_encode()
            distinct = as_words(encoded.dictionary, self.gaps)
            if self.latest_year:
                distinct = with_centuries(distinct, self.latest_year)
            values = notation.parse(distinct).take(encoded.indices)
        values = values.cast(kind, safe=False)
        if kind == pa.float64() and not self.gapless:
            return pc.if_else(pc.is_inf(values), pa.scalar(None, kind), values)
        return values

    def _strings(self, values: pa.Array) -> pa.Array:
        words = as_words(values, _ONLY_EMPTY if self.type == "text" and self.gaps is not None else self.gaps)
        if self.notation is not None:
            words = pc.if_else(self.notation.parse(words).is_valid(), words, None)
        if self.numeric_codes:
            words = pc.replace_substring_regex(words, r"^(-?\d+)\.0+$", r"\1")
        if self.respelled:
            found = pc.index_in(words, pa.array(list(self.respelled), words.type))
            words = pc.coalesce(pa.array(list(self.respelled.values()), words.type).take(found), words)
        return words


def settled_choices(surveys: Collection[Survey]) -> set[str]:
    """The decimal marks and date orders that some column shows beyond doubt."""
    fits = (survey.fitting() for survey in surveys)
    return {fitting[0].choice for fitting in fits if len(fitting) == 1 and fitting[0].choice}


def plan_column(
    source: DataFile,
    survey: Survey,
    rows: int,
    declared: ColumnType | None,
    preferences: Preferences,
    options: ReadOptions,
) -> ColumnPlan:
    """Settle a column's type, unless it is `declared`, and its notation."""
    notation = None if declared in ("category", "text") else _choose(source, survey, declared, preferences)
    plan = ColumnPlan(survey.name, declared or survey.type(notation), survey.gaps, notation)
    if plan.type == "date":
        plan.latest_year = options.latest_year
        if survey.doubtful_year and not plan.latest_year:
            place, value = survey.doubtful_year
            raise DataError(
                f"{source.path}: the century of {value!r} on {source.locate(place)}, column {survey.name!r}, "
                "is not clear. Name the latest year that two digits can mean, as in --latest-year 2025."
            )
    if notation is not None:
        plan.whole = notation.type == "number" and survey.whole and survey.count > 0 and not survey.coded
        plan.gapless = survey.count - survey.blank_numbers == rows
        return plan
    if plan.type == "category":
        plan.numeric_codes = POINT in survey.fitting()
        if survey.spellings:
            apart = (options.classes or common_spellings(survey.spellings)) if survey.is_label else ()
            plan.respelled = respellings(survey.spellings, apart, ending=".")
    return plan


def _choose(
    source: DataFile, survey: Survey, declared: ColumnType | None, preferences: Preferences
) -> Notation | None:
    tallies = {
        notation: tally
        for notation, tally in survey.tallies.items()
        if declared is None or (notation.type == "date") == (declared == "date")
    }
    values = survey.count - survey.blank_numbers
    fractions = not survey.whole and survey.readable == values
    # An empty column is taken for categories, since a model can then accept anything in it later.
    if declared is None and (not values or (survey.coded and not fractions)):
        return None
    if fitting := [notation for notation, tally in tallies.items() if tally.miss is None]:
        return _break_tie(source, survey, fitting, preferences)
    best = max(tallies, key=lambda notation: tallies[notation].hits, default=None)
    if best is None or (miss := tallies[best].miss) is None:
        return None
    if declared is None and best.type == "duration" and survey.few_values:  # "1 day", "2 days" and "a week"
        return None
    late = tallies[best].hits_before_miss >= SAMPLE_ROWS
    if declared is None and survey.readable < MOSTLY * values and not late:
        return None
    place, value = miss
    # Where not one value can be read, the column is most likely written in other codes than the model's.
    raise (DataError if tallies[best].hits else ColumnsError)(
        f"{source.path}: {source.locate(place)} has {value[:40]!r} in column {survey.name!r}, "
        f"where {_EXPECTED[best.type]} is expected. {_advice(survey, tallies[best], value[:40], declared)}."
    )


def _advice(survey: Survey, tally: NotationTally, value: str, declared: ColumnType | None) -> str:
    if not tally.hits and declared == "date":
        return "Write dates as in 2024-01-31; in a spreadsheet, format the cells as dates"
    if not tally.hits:
        return "Check that it is the column you mean"
    mend = "Correct it" if tally.hits_before_miss else "Correct it (or skip a row of units with --data-row)"
    codes = "" if declared else f", or --category {survey.name!r} if these are codes"
    mark = shlex.quote(value) if "\\" in value and value.isprintable() else repr(value)  # MySQL's \N
    return f"{mend}, or add --missing {mark} if it marks a gap{codes}"


def _break_tie(
    source: DataFile, survey: Survey, fitting: list[Notation], preferences: Preferences
) -> Notation:
    rivals = fitting[:2]
    if survey.doubt is None or rivals not in ([POINT, COMMA], [DAY_FIRST, MONTH_FIRST]):
        return fitting[0]
    place, value = survey.doubt
    # A comma before three digits may be either mark in any file, whatever its separator.
    usual = {source.decimal} if "," not in value else set()
    for preferred in (*preferences, usual):
        if len(chosen := [notation for notation in rivals if notation.choice in preferred]) == 1:
            return chosen[0]
    flags = "--decimal . or --decimal ," if POINT in rivals else "--dates dmy or --dates mdy"
    raise DataError(
        f"{source.path}: {value!r} on {source.locate(place)}, column {survey.name!r}, "
        f"can be read in two ways. Add {flags} to say which."
    )
