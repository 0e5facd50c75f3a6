"""Lines quoted in ways that the csv module cannot follow: with either mark, and with backslashes."""

import functools
import re

from learnmart.data.schema import MAX_COLUMNS

SPACES = " "
"""As a separator, any run of white space."""

_ESCAPED = {mark: re.compile(rf"""\\(['"\\])|{mark}({mark})""") for mark in "'\""}


def split_fields(line: str, separator: str) -> list[str] | None:
    """The fields of one line, or None if a quotation mark is left open."""
    line = line.strip() if separator == SPACES else line.rstrip("\n")
    if not line.strip():
        return []
    if "'" not in line and '"' not in line:
        return line.split(None if separator == SPACES else separator)
    fields: list[str] = []
    position = 0
    while len(fields) <= MAX_COLUMNS:
        if (found := _field(separator).match(line, position)) is None:
            return None
        mark = found["mark"]
        fields.append(_ESCAPED[mark].sub(r"\1\2", found["quoted"]) if mark else found["plain"])
        if not found["separator"]:
            break
        position = found.end()
    return fields


@functools.cache
def _field(separator: str) -> re.Pattern[str]:
    plain, between, gap = (
        (r"\S", r"\s+", "")
        if separator == SPACES
        else (f"[^{re.escape(separator)}]", re.escape(separator), " *+")
    )
    # A mark that no separator follows is an apostrophe, as in 'it's late'.
    inside = rf"\\.|(?P=mark){{2}}|(?!(?P=mark){gap}(?:{between}|$))."
    return re.compile(
        rf"""{gap}(?:(?P<mark>['"])(?P<quoted>(?:{inside})*+)(?P=mark){gap}|(?P<plain>(?!['"]){plain}*+))"""
        rf"(?:(?P<separator>{between})|$)",
        re.DOTALL,
    )
