"""Where each column is, and how names and counts are written in a message. Light to import."""

import functools
from collections.abc import Container, Iterable, Mapping, Sequence

from learnmart.data.schema import MAX_COLUMNS, MAX_NAME_LENGTH, name_key
from learnmart.errors import DataError, LimitError


@functools.lru_cache(maxsize=16)
def place_names(names: tuple[str, ...]) -> Mapping[str, int]:
    """Where each column is, by `name_key`. Refuses names that are too many, too long or the same."""
    if len(names) > MAX_COLUMNS:
        raise LimitError(
            f"The data has {len(names):,} columns, over the limit of {MAX_COLUMNS:,}. Drop some."
        )
    places: dict[str, int] = {}
    for place, name in enumerate(names):
        if len(name) > MAX_NAME_LENGTH:
            raise LimitError(
                f"The column name {name[:30]!r}... is over {MAX_NAME_LENGTH} characters. Shorten it."
            )
        if (first := places.setdefault(name_key(name), place)) != place:
            raise DataError(f"Columns {names[first]!r} and {name!r} have the same name. Rename one of them.")
    return places


def split_lists(given: Iterable[str], keys: Container[str]) -> list[str]:
    """`a,b` as two names, unless it is itself a column's, by these `keys`."""
    return [part for name in given for part in ([name] if name_key(name) in keys else name.split(","))]


def list_names(names: Sequence[object], most: int = 8) -> str:
    """Names for a one-line message."""
    listed = ", ".join(repr(str(name)[:60]) for name in names[:most])
    return listed if len(names) <= most else f"{listed} and {len(names) - most:,} more"


def counted(number: int, one: str, several: str | None = None) -> str:
    """`3 rows`. `several` is for a plural that is not `one` with an s."""
    noun = one if number == 1 else several or f"{one}s"
    return f"{number:,} {noun}"
