"""Sizes as people type them."""

import re
import string

from learnmart.errors import UsageError

_UNITS = {"": 1e6, "b": 1, "k": 1e3, "kb": 1e3, "m": 1e6, "mb": 1e6, "g": 1e9, "gb": 1e9}
_UNITS |= {"kib": 2**10, "mib": 2**20, "gib": 2**30}


def read_size(text: str) -> int:
    """The bytes in `5`, `0,5`, `5 MB` or `800kB`. A bare number counts megabytes."""
    typed = text.strip().lower()
    number = typed.rstrip(string.ascii_lowercase)
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", number.strip()):
        raise UsageError(
            f"The comma in {text[:40]!r} could mark decimals or thousands. Use a point, or neither."
        )
    try:
        size = float(number.replace(",", ".")) * _UNITS[typed[len(number) :]]
    except (ValueError, KeyError):
        size = -1
    if not 0 <= size <= 1e15:
        raise UsageError(
            f"Bad megabytes: {text[:40]!r}. Write a number, such as 5 or 0.5, or add a unit: 800 kB."
        )
    return round(size)
