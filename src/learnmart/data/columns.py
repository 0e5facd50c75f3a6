"""What type a column has, and how its values become another type."""

import datetime
import functools
import numbers
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.schema import ColumnType, name_key
from learnmart.errors import DataError

MISSING_MARKS = ("", "?", "NA", "N/A", "n/a", "na", "NaN", "nan", "NULL", "null", "#N/A", "<NA>")
ISO_DATE = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?( ?(Z|[+-]\d\d(:?\d\d)?))?)?"
SAMPLE_ROWS = 1_000
SAMPLE_CHARACTERS = 300

_ISO_DATE = re.compile(ISO_DATE, re.ASCII)
_STRINGS = pd.StringDtype(na_value=np.nan)
_UNSPACED_SCRIPTS = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u4e00-\u9fff]")
_TRUTH = {"true": "1", "false": "0"}

column_key = functools.lru_cache(maxsize=65_536)(name_key)


def spell(value: Any) -> str:
    """A value as text, the same whether a code arrived as `1`, `1.0` or `"1"`."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)


def type_of(values: pd.Series, *, alone: bool = False) -> ColumnType:
    """The type that a column's dtype, or else a sample of its values, suggests."""
    if values.dtype.kind in "biufm":
        return "number"
    if values.dtype.kind == "M":
        return "date"
    if isinstance(values.dtype, pd.CategoricalDtype):
        return "category"
    sample = first_values(values)
    kinds = set(map(type, sample))
    if any(issubclass(kind, list | dict | set | bytes | complex | np.ndarray) for kind in kinds):
        raise DataError(f"Column {values.name!r} holds lists or objects, not plain values. Leave it out.")
    if all(issubclass(kind, numbers.Number | np.bool_) for kind in kinds):
        return "number"
    words = sample if kinds == {str} else list(map(spell, sample))
    if all(map(_ISO_DATE.fullmatch, words)):
        return "date"
    return "text" if is_free_text(words, alone=alone) else "category"


def first_values(values: pd.Series) -> list[Any]:
    """Enough of a column to judge it by, without its gaps."""
    return values.array[np.flatnonzero(pd.notna(values.array))[:SAMPLE_ROWS]].to_numpy(object).tolist()


def is_free_text(words: Sequence[str], *, alone: bool = False) -> bool:
    """Whether strings read like sentences: several words each, and seldom the same twice.

    A column that is `alone` in its table may be shorter, since as categories it could teach nothing.
    """
    if not words:
        return False
    counts = Counter(words)
    length = sum(count * _word_count(text[:SAMPLE_CHARACTERS]) for text, count in counts.items()) / len(words)
    varied = len(counts) > len(words) / 2
    return length >= 8 or (varied and (length >= 3 or (alone and len(words) >= 20)))


def _word_count(text: str) -> float:
    # Chinese, Japanese and Thai have no spaces; a word there is about two characters.
    return len(text.split()) + len(_UNSPACED_SCRIPTS.findall(text)) / 2


def as_strings(values: pd.Series, speller: Callable[[Any], str] = spell) -> pd.Series:
    """The values as text, with NaN for gaps."""
    if speller is spell and values.dtype == _STRINGS:
        return values
    if values.dtype == object and pd.api.types.infer_dtype(values) != "string":
        # Factorising would confuse True with 1, and cannot hash a list.
        return values.map(speller, na_action="ignore").astype(_STRINGS)
    codes, distinct = pd.factorize(values)
    spelled = pd.array([speller(value) for value in distinct.to_numpy(object)], dtype=_STRINGS)
    return pd.Series(spelled.take(codes, allow_fill=True), index=values.index, name=values.name)


def as_numbers(values: pd.Series) -> np.ndarray:
    """The values as float64, with NaN for gaps."""
    if values.dtype.kind in "biuf":
        return values.to_numpy("float64", na_value=np.nan)
    if values.dtype.kind == "m":
        return values.dt.total_seconds().to_numpy("float64", na_value=np.nan)
    words = _without_gaps(values).str.lower().replace(_TRUTH)
    _refuse_unread(words, pd.to_numeric(words, errors="coerce"), "a number")
    return words.astype("float64").to_numpy()


def as_dates(values: pd.Series) -> np.ndarray:
    """The values as datetime64, in UTC where they name a zone."""
    if values.dtype.kind != "M":
        words = _without_gaps(values)
        values = pd.to_datetime(words, format="ISO8601", errors="coerce", utc=True)
        _refuse_unread(words, values, "a date such as 2024-01-31")
    return pd.to_datetime(values, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")


def _without_gaps(values: pd.Series) -> pd.Series:
    words = as_strings(values).str.strip()
    return words.mask(words.isin(MISSING_MARKS))


def _refuse_unread(words: pd.Series, read: pd.Series, expected: str) -> None:
    unread = words[words.notna() & read.isna()]
    if len(unread):
        raise DataError(
            f"Column {words.name!r} holds {unread.iloc[0][:40]!r} where {expected} is needed. "
            "Correct that value or leave it empty."
        )
