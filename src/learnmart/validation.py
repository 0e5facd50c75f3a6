"""Builds records from a caller's arguments or a stranger's JSON, with one-line errors."""

import csv
from collections.abc import Iterable
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from learnmart.errors import FormatError, LimitError, UsageError

R = TypeVar("R", bound=BaseModel)


def checked(record: type[R], /, **fields: Any) -> R:
    """`record(**fields)`, or a `UsageError` that names the first bad argument."""
    try:
        return record(**fields)
    except ValidationError as error:
        first = error.errors()[0]
        name = first["loc"][0] if first["loc"] else record.__name__
        if first["type"] == "extra_forbidden":
            raise UsageError(f"There is no option {name!r}; use {', '.join(record.model_fields)}.") from error
        raise UsageError(f"Bad {name}: {first['msg']}.") from error


def split_names(text: str, known: Iterable[object] = ()) -> list[str]:
    """The names in `a, b`. One that holds a comma goes in double quotes, as in a CSV file.

    A `known` name needs no quotes, unless its parts are all known names too.
    """
    try:
        lines = list(csv.reader(text.splitlines(), skipinitialspace=True))
    except csv.Error as error:
        raise UsageError(f"The list of names cannot be read ({error}). Write it as A,B.") from error
    parts = [name.strip() for names in lines for name in names if name.strip()]
    spellings = {tuple(part.strip().casefold() for part in str(name).split(",")): str(name) for name in known}
    longest, names, start = max(map(len, spellings), default=1), [], 0
    while start < len(parts):
        ahead = tuple(part.casefold() for part in parts[start : start + longest])
        runs = (ahead[:length] for length in range(len(ahead), 1, -1))
        run = next((r for r in runs if r in spellings and any((part,) not in spellings for part in r)), None)
        names.append(spellings[run] if run else parts[start])
        start += len(run) if run else 1
    return names


def read_record(kind: type[R], content: bytes, what: str, limit: int) -> R:
    if len(content) > limit:
        raise LimitError(
            f"{what} takes {len(content):,} bytes, over the limit of {limit:,}. Use a smaller model."
        )
    try:
        return kind.model_validate_json(content, strict=True)
    except ValidationError as error:
        if number := newer_format(error):
            raise FormatError(
                f"{what} has format {number}, which is newer than this release. Upgrade learnmart."
            ) from error
        raise FormatError(f"{what} is damaged ({one_line(error)}). Fetch or save it again.") from error


def newer_format(error: ValidationError) -> int | None:
    """The `format` that a record was refused for, if it could be a later release's."""
    formats = (fault["input"] for fault in error.errors() if fault["loc"] == ("format",))
    return next((number for number in formats if isinstance(number, int) and number > 1), None)


def one_line(error: BaseException) -> str:
    """The gist of another library's error, fit to quote in one of ours."""
    text = str(error)
    if isinstance(error, ValidationError):
        fault = error.errors()[0]
        place, message = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
        text = f"{place}: {message}" if place else message
    words = "".join(character if character.isprintable() else " " for character in text[:2000]).split()
    return " ".join(words)[:240].rstrip(".") or type(error).__name__
