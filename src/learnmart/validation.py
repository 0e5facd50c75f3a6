"""Builds records from a caller's arguments or a stranger's JSON, with one-line errors."""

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


def read_record(kind: type[R], content: bytes, what: str, limit: int) -> R:
    if len(content) > limit:
        raise LimitError(
            f"{what} takes {len(content):,} bytes, over the limit of {limit:,}. Use a smaller model."
        )
    try:
        return kind.model_validate_json(content, strict=True)
    except ValidationError as error:
        formats = [fault["input"] for fault in error.errors() if fault["loc"] == ("format",)]
        if formats and isinstance(formats[0], int) and formats[0] > 1:
            raise FormatError(
                f"{what} has format {formats[0]}, which is newer than this release. Upgrade learnmart."
            ) from error
        raise FormatError(f"{what} is damaged ({one_line(error)}). Fetch or save it again.") from error


def one_line(error: BaseException) -> str:
    """The gist of another library's error, fit to quote in one of ours."""
    text = str(error)
    if isinstance(error, ValidationError):
        fault = error.errors()[0]
        text = f"{'.'.join(map(str, fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}".lstrip(
            ": "
        )
    words = "".join(character if character.isprintable() else " " for character in text[:2000]).split()
    return " ".join(words)[:240].rstrip(".") or type(error).__name__
