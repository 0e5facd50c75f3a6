"""How the values of a column become text, numbers or dates."""

import contextlib
import datetime
import decimal
import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from learnmart.data.schema import name_key, plain_number
from learnmart.data.text import clean_text
from learnmart.data.times import durations, typed_times
from learnmart.errors import DataError

MISSING_MARKS = ("", "?", "NA", "N/A", "n/a", "na", "NaN", "nan", "NULL", "null", "#N/A", "<NA>")
SAMPLE_ROWS = 1_000
SAMPLE_CHARACTERS = 300
MAX_WHOLE_NUMBER_CLASSES = 20

# What pandas 3 calls "str". In pandas 2.3 that name means objects, with gaps spelt "None".
STRINGS = pd.StringDtype(na_value=np.nan)
_TRUTH = {"true": "1", "false": "0"}
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d{1,6})?(Z|[+-]\d\d:[0-5]\d)?)?")

column_key = functools.lru_cache(maxsize=65_536)(name_key)


def spell(value: Any) -> str:
    """A value as text, the same whether a code arrived as `1`, `1.0` or `"1"`."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if isinstance(value, decimal.Decimal) and abs(value.adjusted()) < 100:
        return plain_number(f"{value:f}") or str(value)
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return value.decode(errors="replace") if isinstance(value, bytes) else clean_text(str(value))


def first_values(values: pd.Series) -> list[Any]:
    """Enough of a column to judge it by, without its gaps."""
    return values.array[np.flatnonzero(pd.notna(values.array))[:SAMPLE_ROWS]].to_numpy(object).tolist()


def as_strings(values: pd.Series, speller: Callable[[Any], str] = spell) -> pd.Series:
    """The values as text, with NaN for gaps."""
    if speller is spell and values.dtype == STRINGS:
        return values
    if values.dtype == object and pd.api.types.infer_dtype(values) != "string":
        # Factorising would confuse True with 1, and cannot hash a list.
        return values.map(speller, na_action="ignore").astype(STRINGS)
    codes, distinct = pd.factorize(values)
    spelled = pd.array([speller(value) for value in distinct.to_numpy(object)], dtype=STRINGS)
    return pd.Series(spelled.take(codes, allow_fill=True), index=values.index, name=values.name)


def as_numbers(values: pd.Series) -> np.ndarray:
    """The values as float64, with NaN for gaps and seconds for times."""
    if values.dtype.kind in "biuf":
        return values.to_numpy("float64", na_value=np.nan)
    if values.dtype.kind == "m":
        return values.dt.total_seconds().to_numpy("float64", na_value=np.nan)
    words = _without_gaps(values)
    digits = words.str.lower().replace(_TRUTH)
    numbers = digits.where(pd.to_numeric(digits, errors="coerce").notna()).astype("float64").to_numpy()
    # Times count only in one notation throughout: beside plain numbers, 5m may be millions.
    if np.isnan(numbers).all():
        strings = pa.array(words.to_numpy(object, na_value=None), pa.string())
        seconds = min(durations(strings), typed_times(strings), key=lambda read: read.null_count)
        numbers = seconds.to_numpy(zero_copy_only=False)
    _refuse_unread(words, numbers, "a number")
    return numbers


def as_dates(values: pd.Series) -> np.ndarray:
    """The values as datetime64, in UTC where they name a zone."""
    if values.dtype.kind != "M":
        words = _without_gaps(values)
        # pandas would also take `now`, and a number such as 4562.5 for a year and a month.
        dated = words.where(words.str.match(r"\d{4}(-\d|[/. ]\d\d?[/. ]\d|\d{4}($|[T ]|\d{6}$))", na=False))
        values = pd.to_datetime(dated, format="ISO8601", errors="coerce", utc=True)
        _refuse_unread(words, values, "a date such as 2024-01-31")
    return pd.to_datetime(values, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")


def as_seconds(values: pd.Series) -> np.ndarray:
    """Dates as seconds since 1970, with NaN for gaps."""
    # A record's date comes alone, and reading it as a column takes far longer than the prediction.
    if len(values) == 1 and _TIMESTAMP.fullmatch(cell := str(values.iat[0])):
        with contextlib.suppress(ValueError):
            return np.array([pd.Timestamp(datetime.datetime.fromisoformat(cell)).timestamp()])
    return (as_dates(values) - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def _without_gaps(values: pd.Series) -> pd.Series:
    words = as_strings(values).str.strip()
    return words.mask(words.isin(MISSING_MARKS))


def _refuse_unread(words: pd.Series, read: pd.Series | np.ndarray, expected: str) -> None:
    unread = words[words.notna() & pd.isna(read)]
    if len(unread):
        raise DataError(
            f"Column {words.name!r} holds {unread.iloc[0][:40]!r} where {expected} is needed. "
            "Correct that value or leave it empty."
        )
