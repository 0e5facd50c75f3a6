"""Builds records from a caller's arguments, with errors in the caller's terms."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from learnmart.errors import UsageError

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
