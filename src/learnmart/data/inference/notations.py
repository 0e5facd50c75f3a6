"""The ways in which people write numbers, dates and truth values. Each gives null for what it cannot read."""

import itertools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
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
_CURRENCY = r"(?:[$€£¥₹₩₽₺₴₪₫฿]|R\$|kr\.?|zł|Kč|CHF)"
_SIGNS = (
    ("[−–]", "-"),
    (rf"^(-?){_CURRENCY} *| ?(?:{_CURRENCY}|%)$", r"\1"),
    (rf"^\({_CURRENCY}?(.+)\)$", r"-\1"),
    (r"^(.*\d)-$", r"-\1"),
)
_MOMENT = (
    r"^(?P<day>.+?)(?:(?:,? +|,? at |T)(?P<hour>[01]?\d|2[0-3])[:.](?P<minute>[0-5]\d)"
    r"(?:[:.](?P<second>[0-5]?\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)?"
    r"(?:[ \x{202f}]?(?P<half>[AaPp])[Mm])?"
    r"(?P<zone> ?[A-Z+].*| -.*|-\d{4}|-.*\])?)?$"  # 10:00-11:00 names no zone
)
_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])([01]?\d):?([0-5]\d)?(?: ?[(\[].*| [A-Z]{3,5})?")
# CST, IST and BST each name several zones.
_ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2}
_ZONES |= {"EDT": -4, "EST": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}
_DATE_SPELLINGS = (
    (r"(?i)^(mon|tue|wed|thu|fri|sat|sun)(day|s|sday|nesday|rs|rsday|urday)?\.?,? ", ""),
    (r"\b(\d\d?)(?:st|nd|rd|th)\b(?: of)?", r"\1"),
    (r"(?i)\bsept\b", "Sep"),
    (r"^(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]", r"\1-\2-\3"),
    (r"^(\d\d?)/?([A-Za-z]{3})/?(\d{4})\b", r"\1 \2 \3"),  # SAS, Stata and web servers
    (r"^([A-Za-z]{3}) +(\d\d?) (\d\d:.*) (\d{4})$", r"\2 \1 \4 \3"),  # C's ctime
    (r"(\d{4}):(\d\d?:)", r"\1 \2"),
    (r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)", r"\1-\2-\3T\4:\5:\6"),
)
"""Rewrites, in order, that leave a day in one of a few layouts, and then its time."""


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
            if matching(words, pattern).true_count:  # which is far quicker to learn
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
    return rf"^(\d\d?(?:[-/.]\d\d?[-/.]|[-/. ]+[A-Za-z]{{3,9}}[-/., ]+))({digits})([, T].*)?$"


def with_centuries(words: pa.Array, latest_year: int) -> pa.Array:
    for century, years in itertools.groupby(range(latest_year - 99, latest_year + 1), lambda y: y // 100):
        words = pc.replace_substring_regex(words, short_years(years), rf"\1{century}\2\3")
    return words


def _strptime(words: pa.Array, *layouts: str) -> pa.Array:
    dates = pa.nulls(len(words), pa.timestamp("us"))
    for layout in layouts:
        if (unread := _only(words, dates.is_null())).null_count < len(words):
            read = pd.to_datetime(unread.to_pandas(), format=layout, errors="coerce", utc=True)
            dates = pc.coalesce(dates, pa.array(read.dt.as_unit("us").dt.tz_localize(None), dates.type))
    return dates


def _iso_dates(words: pa.Array) -> pa.Array:
    return _strptime(_only(words, matching(words, ISO_DATE)), "ISO8601")


def _dates(words: pa.Array, order: str | None = None) -> pa.Array:
    """Dates in any spelling. With no `order` of day and month, only those that can be read in one way."""
    iso = _iso_dates(words)
    words = _only(words, pc.and_(iso.is_null(), pc.less(pc.binary_length(words), 100)))
    if words.null_count == len(words):
        return iso
    if matching(words, r"[^\d :./APM-]|\d{4}:").true_count:
        for pattern, replacement in _DATE_SPELLINGS:
            words = pc.replace_substring_regex(words, pattern, replacement)
    parts = pc.extract_regex(words, _MOMENT)
    # Days repeat where moments do not, and trying a layout is slow.
    days = pc.struct_field(parts, "day").dictionary_encode()
    return pc.coalesce(iso, pc.add(_days(days.dictionary, order).take(days.indices), _clocks(parts)))


def _days(words: pa.Array, order: str | None) -> pa.Array:
    def read(pattern: str, *layouts: str) -> pa.Array:
        found = pc.utf8_rtrim(_only(words, matching(words, f"^{pattern}$")), ".")
        return _strptime(pc.replace_substring_regex(found, "[-/., ]+", " "), *layouts)

    # A spreadsheet that takes only some cells for dates leaves several kinds in one column.
    days = [
        read(r"\d{4}(([-/.]|\. )\d\d?){2}\.?", "%Y %m %d"),
        read(r"\d\d?[-/. ]+[A-Za-z]{3,9}[-/., ]+(\d{4}|\d\d)", "%d %b %Y", "%d %B %Y", "%d %b %y"),
        read(r"[A-Za-z]{3,9}[-. ]+\d\d?(,? +|-)\d{4}", "%b %d %Y", "%B %d %Y"),
    ]
    if order:
        days.append(read(r"(\d\d?[-/]){2}(\d{4}|\d\d)", f"{order} %Y", f"{order} %y"))
    if order == "%d %m":  # nobody puts the month first between points, and 1.2.10 is a version
        days.append(read(r"((\d\d?\. ?){2}\d{4}\.?|(\d\d\.){2}\d\d)", "%d %m %Y", "%d %m %y"))
    return pc.coalesce(*days)


def _clocks(parts: pa.Array) -> pa.Array:
    """The time from midnight in UTC, for each `_MOMENT`."""

    def number(name: str, pad: Callable[..., pa.Array] = pc.utf8_lpad) -> np.ndarray:
        return pad(pc.struct_field(parts, name).fill_null(""), 6, "0").cast(pa.float64()).to_numpy()

    hours, half = number("hour"), pc.ascii_lower(pc.struct_field(parts, "half").fill_null(""))
    am, pm = (pc.equal(half, letter).to_numpy(zero_copy_only=False) for letter in "ap")
    hours = np.where(am | pm, np.where(hours > 12, np.nan, hours % 12 + 12 * pm), hours)
    zones = pc.struct_field(parts, "zone").fill_null("").dictionary_encode()
    offsets = np.array([_minutes_east(zone.strip()) for zone in zones.dictionary.to_pylist()])
    seconds = 60 * (60 * hours + number("minute") - offsets[zones.indices.to_numpy()]) + number("second")
    microseconds = pa.array(10**6 * seconds + number("fraction", pc.utf8_rpad), from_pandas=True)
    return microseconds.cast(pa.int64()).cast(pa.duration("us"))


def _minutes_east(zone: str) -> float:
    if offset := _OFFSET.fullmatch(zone):
        sign, hours, minutes = offset.groups("0")
        return 60 * int(sign + hours) + int(sign + minutes)
    return 60 * _ZONES.get(zone.partition("[")[0] or "Z", np.nan)


POINT = Notation("number", ".", None, lambda words: _numbers(words, "."))
COMMA = Notation("number", ",", "Read decimal commas in", lambda words: _numbers(words, ","))
TRUTH = Notation("truth", None, None, _truths)
ISO = Notation("date", None, None, _iso_dates)
PLAIN_DATE = Notation("date", None, "Read dates in", _dates)
DAY_FIRST = Notation("date", "dmy", "Read dates, day first, in", lambda words: _dates(words, "%d %m"))
MONTH_FIRST = Notation("date", "mdy", "Read dates, month first, in", lambda words: _dates(words, "%m %d"))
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
