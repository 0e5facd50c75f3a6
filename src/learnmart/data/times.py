"""Times of day and lengths of time, as seconds. Each reader gives null for what it cannot read."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_DURATION = (
    r"^(-?\d{1,5} days?(,? \+?\d\d?:[0-5]\d:[0-5]\d(\.\d+)?)?|-?\d{1,6}:[0-5]\d:[0-5]\d(\.\d+)?"
    r"|-?P(\d{1,5}D|(\d{1,5}D)?T(\d{1,6}H|(\d{1,6}H)?(\d{1,6}M|(\d{1,6}M)?\d{1,9}(\.\d+)?S))))$"
)
_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_UNITS = {"d": "d|days?", "h": "h|hrs?|hours?", "m": "m|mins?|minutes?", "s": "s|secs?|seconds?"}
_TIME = "".join(
    rf"(?:(?P<{unit}>\d{{1,9}}(?:\.\d+)?) ?(?:{names})(?:,? ?| and ))?" for unit, names in _UNITS.items()
)
# Each turns a time of day, in lower case, a step further into a length of time.
_CLOCKS = (
    (r"^(\d{1,3})[:h]([0-5]\d)$", r"\1h\2m"),
    (r"^(\d\d?) ?([ap]\.?m\.?)$", r"\1:00\2"),
    (r"^12(:.*m\.?)$", r"0\1"),
    (r"^(0?\d|1[01]):([0-5]\d)(?::([0-5]\d))? ?a\.?m\.?$", r"\1h\2m0\3s"),
    (r"^(0?\d|1[01]):([0-5]\d)(?::([0-5]\d))? ?p\.?m\.?$", r"0.5d\1h\2m0\3s"),
)


def durations(words: pa.Array) -> pa.Array:
    """As pandas, Python and spreadsheets write them, or in ISO 8601: `1:30:00`, `2 days`, `PT90M`."""
    words = pc.if_else(pc.match_substring_regex(words, _DURATION), words, None)
    if words.null_count == len(words):
        return pa.nulls(len(words), pa.float64())
    lengths = pd.to_timedelta(pc.replace_substring(words, ",", "").to_pandas(), errors="coerce")
    return pa.array(lengths.dt.total_seconds(), pa.float64())


def typed_times(words: pa.Array) -> pa.Array:
    """As people type them: `22:45`, `22h45`, `10:45 PM`, `7 a.m.`, `2h 50m`.

    They are a notation apart, since `59:30` beside `1:02:03` may be minutes and seconds.
    """
    words = pc.ascii_lower(words)
    for pattern, replacement in _CLOCKS:
        words = pc.replace_substring_regex(words, pattern, replacement)
    parts, total = pc.extract_regex(words, f"^{_TIME}$"), 0.0
    for unit, seconds in _SECONDS.items():
        count = pc.utf8_lpad(pc.struct_field(parts, unit), 1, "0").cast(pa.float64())
        total = pc.add(total, pc.multiply(count, seconds))
    return total
