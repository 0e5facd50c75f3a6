"""The ways in which people write numbers, dates and truth values. Each gives null for what it cannot read."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from learnmart.data.times import durations, typed_times

ISO_DATE = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?( ?(Z|[+-]\d\d(:?\d\d)?))?)?$"
NO_NUMBER = r"^(None|NaT|#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)|[+-]?((?i:inf|infinity)|∞))$"
HOPEFUL = r"[0-9０-９]|^(?i:true|false)$"
WHOLE = r"^[+-]?\d+$"
CODE = r"^(0\d+|\d{16,})$"
"""Digits that a number would not keep: leading zeros, or more than a float holds."""

_PLAIN = {
    ".": r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$",
    ",": r"^[+-]?(\d+(,\d+)?|,\d+)([eE][+-]?\d{1,3})?$",
}
_GROUPED = {
    ".": r"^[+-]?[1-9]\d{0,2}((,\d\d)*(,\d{3})+|([ '’]\d{3})+)(\.\d+)?$",
    ",": r"^[+-]?[1-9]\d{0,2}((\.\d{3})+|([ '’]\d{3})+)(,\d+)?$",
}
_SIGNS = (
    ("[−–]", "-"),
    (r"^(-?)[$€£¥₹] ?| ?[$€£¥₹%]$", r"\1"),
    (r"^\([$€£¥₹]?(.+)\)$", r"-\1"),
    (r"^(.*\d)-$", r"-\1"),
)
_TIME = r"(?:,? (\d\d?:\d\d.*))?"
_CLOCKS = (" %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_DATE_SPELLINGS = (
    (r"(?i)^(mon|tue|wed|thu|fri|sat|sun)(day|s|sday|nesday|rs|rsday|urday)?\.?,? ", ""),
    (r"\b(\d\d?)(?:st|nd|rd|th)\b(?: of)?", r"\1"),
    (r"(?i)\bsept\b", "Sep"),
    (r"^(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]", r"\1-\2-\3"),
    (r"^(\d\d?)/?([A-Za-z]{3})/?(\d{4})\b", r"\1 \2 \3"),  # SAS, Stata and web servers
    (r"^([A-Za-z]{3}) +(\d\d?) (\d\d:.*) (\d{4})$", r"\2 \1 \4 \3"),  # C's ctime
    (r"(\d{4})(?::|,? at )(\d\d?:)", r"\1 \2"),
    (r"(?i)(:\d\d)\x{202f}?([ap]m)\b", r"\1 \2"),
    (r" (?:UTC|GMT)$", " +00"),
    (r" (?:UTC|GMT)([+-])0?(\d+)", r" \1\2"),
    (r"(:.* [+-])(\d(?:\d\d|:\d\d)?)$", r"\10\2"),
    (r"(:.* [+-]\d\d)$", r"\1:00"),
)
"""Rewrites, in order, that leave a date in one of a few layouts, and its zone as hours and minutes."""


@dataclass(frozen=True, eq=False)
class Notation:
    type: Literal["number", "date", "truth", "duration"]
    choice: str | None
    """The value of --decimal or --dates that asks for this notation."""
    note: str | None
    parse: Callable[[pa.Array], pa.Array]


def matching(words: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(words, pattern)


def _only(words: pa.Array, wanted: pa.Array) -> pa.Array:
    return pc.if_else(wanted, words, pa.scalar(None, words.type))


def _numbers(words: pa.Array, mark: str) -> pa.Array:
    divisor = None
    if matching(words, _PLAIN[mark]).false_count:
        words = pc.utf8_normalize(_only(words, pc.less(pc.binary_length(words), 100)), "NFKC")
        divisor = pc.if_else(pc.ends_with(words, "%"), 100.0, 1.0)
        for pattern, replacement in _SIGNS:
            words = pc.replace_substring_regex(words, pattern, replacement)
        words = _only(words, matching(words, f"{_PLAIN[mark]}|{_GROUPED[mark]}"))
        words = pc.replace_substring_regex(words, "[ '’,]" if mark == "." else "[ '’.]", "")
    numbers = (words if mark == "." else pc.replace_substring(words, ",", ".")).cast(pa.float64())
    return numbers if divisor is None else pc.divide(numbers, divisor)


def _truths(words: pa.Array) -> pa.Array:
    return _only(words, matching(words, "(?i)^(true|false)$")).cast(pa.bool_())


def short_years(years: Iterable[int]) -> str:
    """A pattern for the dates that have one of these years in two digits."""
    digits = "|".join(f"{year % 100:02}" for year in years)
    return rf"^(\d\d?(?:[-/.]\d\d?[-/.]|[-. ]+[A-Za-z]{{3,9}}[-., ]+))({digits})(,? .*)?$"


def with_centuries(words: pa.Array, latest_year: int) -> pa.Array:
    for century, years in itertools.groupby(range(latest_year - 99, latest_year + 1), lambda y: y // 100):
        words = pc.replace_substring_regex(words, short_years(years), rf"\1{century}\2\3")
    return words


def _dates(words: pa.Array, formats: list[str]) -> pa.Array:
    if words.null_count == len(words):
        return pa.nulls(len(words), pa.timestamp("us"))
    unread = words.to_pandas().dropna()
    dates = pd.Series(pd.NaT, index=range(len(words)), dtype="datetime64[us, UTC]")
    for layout in formats:
        if unread.empty:
            break
        read = pd.to_datetime(unread, format=layout, errors="coerce", utc=True).dropna()
        dates[read.index] = read.dt.as_unit("us")
        unread = unread.drop(read.index)
    return pa.array(dates.dt.tz_localize(None), pa.timestamp("us"))


def _rewritten(words: pa.Array, pattern: str, replacement: str) -> pa.Array:
    whole = f"^{pattern}{_TIME}$"
    return pc.utf8_rtrim_whitespace(
        pc.replace_substring_regex(_only(words, matching(words, whole)), whole, replacement)
    )


def _with_clocks(*days: str) -> list[str]:
    clocks = ["", *_CLOCKS, *(f"{clock} %z" for clock in _CLOCKS)]
    return [day + clock for clock in clocks for day in days]


def _respelt(words: pa.Array) -> pa.Array:
    words = _only(words, pc.less(pc.binary_length(words), 100))
    if matching(words, r"[^\d :./TZ-]| -").true_count:
        for pattern, replacement in _DATE_SPELLINGS:
            words = pc.replace_substring_regex(words, pattern, replacement)
    return words


def _iso_dates(words: pa.Array) -> pa.Array:
    return _dates(_only(words, matching(words, ISO_DATE)), ["ISO8601"])


def _plain_dates(words: pa.Array) -> pa.Array:
    """Dates that can be read in one way only: year first, or with the month's name."""
    year_first = _rewritten(words, r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", r"\1 \2 \3 \4")
    named = pc.coalesce(
        _rewritten(words, r"(\d\d?)[-. ]+([A-Za-z]{3,9})[-., ]+(\d{4}|\d\d)", r"\1 \2 \3 \4"),
        _rewritten(words, r"([A-Za-z]{3,9})[. ]+(\d\d?),? (\d{4})", r"\2 \1 \3 \4"),
    )
    iso = _iso_dates(words)
    return pc.coalesce(
        iso,
        _dates(_only(year_first, pc.is_null(iso)), _with_clocks("%Y %m %d")),
        _dates(named, _with_clocks("%d %b %Y", "%d %B %Y", "%d %b %y")),
    )


def _numbered_dates(words: pa.Array, order: str) -> pa.Array:
    # Nobody puts the month first between points, and 1.2.10 is a version.
    pattern = r"^\d\d?[-/]\d\d?[-/]" + (
        r"|^\d\d?\.\d\d?\.\d{4}|^\d\d\.\d\d\.\d\d" if order == "%d %m" else ""
    )
    words = _respelt(words)
    parts = _rewritten(
        _only(words, matching(words, pattern)), r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)", r"\1 \2 \3 \4"
    )
    # A spreadsheet that takes only some cells for dates leaves both kinds in one column.
    return pc.coalesce(_dates(parts, _with_clocks(f"{order} %Y", f"{order} %y")), _plain_dates(words))


POINT = Notation("number", ".", None, lambda words: _numbers(words, "."))
COMMA = Notation("number", ",", "Read decimal commas in", lambda words: _numbers(words, ","))
TRUTH = Notation("truth", None, None, _truths)
ISO = Notation("date", None, None, _iso_dates)
PLAIN_DATE = Notation("date", None, "Read dates in", lambda words: _plain_dates(_respelt(words)))
DAY_FIRST = Notation(
    "date", "dmy", "Read dates, day first, in", lambda words: _numbered_dates(words, "%d %m")
)
MONTH_FIRST = Notation(
    "date", "mdy", "Read dates, month first, in", lambda words: _numbered_dates(words, "%m %d")
)
DURATION = Notation("duration", None, "Read lengths of time, as seconds, in", durations)
TYPED_TIME = Notation("duration", None, "Read times, as seconds, in", typed_times)
NOTATIONS = (POINT, COMMA, TRUTH, PLAIN_DATE, DAY_FIRST, MONTH_FIRST, DURATION, TYPED_TIME)


def native_notations(kind: pa.DataType) -> tuple[Notation, ...]:
    """The notations under which values of this type need no parsing."""
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return POINT, COMMA
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return ISO, PLAIN_DATE, DAY_FIRST, MONTH_FIRST
    return (TRUTH,) if pa.types.is_boolean(kind) else ()
