"""The exact summaries behind an owner's noised ones, so that drift is sharp on the machine that had the rows.

They stay in the cache folder. Inside a model they would tell anyone whether a row was included.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from learnmart.errors import StorageError
from learnmart.specs.specification import LocalSpecification, Specification
from learnmart.specs.summary import Summary
from learnmart.storage import cache_folder, digest, write_whole

_SUMMARIES = TypeAdapter(list[Summary])


def keep_exact(noised: Specification, summaries: Sequence[Summary]) -> None:
    with suppress(StorageError):
        write_whole(_path(noised), _SUMMARIES.dump_json(list(summaries)), private=True)


def exact_copy(noised: Specification) -> LocalSpecification | None:
    """The specification without its noise, if it was made here."""
    try:
        first, *others = _SUMMARIES.validate_json(_path(noised).read_bytes())
    except (OSError, ValidationError):
        return None
    return LocalSpecification(
        inputs=noised.inputs, rows=sum(first.counts), summary=first, other_summaries=tuple(others)
    )


def _path(noised: Specification) -> Path:
    vectors = "".join(summary.vectors for summary in noised.summaries)
    return cache_folder() / "exact-summaries" / digest(vectors.encode())
