"""Specification files in learnmart's format or the `learnware` package's table format. Light to import."""

import codecs
import re
from pathlib import Path

import numpy as np
from pydantic import ConfigDict, Field, ValidationError
from pydantic_core import from_json

from learnmart.data.schema import Column, Record, Schema
from learnmart.errors import FormatError, LimitError
from learnmart.specs.rkme.embedding import MAX_POINTS, Rkme, raw_space
from learnmart.specs.specification import MAX_BYTES, Specification, read_start
from learnmart.storage import PathLike
from learnmart.validation import one_line

TABLE_TYPE = "RKMETableSpecification"
# The second is what the package's early releases called the same thing.
TABLE_TYPES = (TABLE_TYPE, "RKMEStatSpecification")
# The package's own files stop at 1,310,720 coordinates.
MAX_NUMBERS = 1_500_000
# Enough to see past the package's longest list of weights, which may come before its points.
_HEAD_BYTES = 2**18

_OUR_KEY = re.compile(rb'"inputs"\s*:\s*\{|"format"\s*:\s*\d')
_PEER_KEY = re.compile(rb'"(z|beta)"\s*:\s*\[')


class TableFile(Record):
    """The `learnware` package's table specification."""

    model_config = ConfigDict(extra="ignore")

    type: str = TABLE_TYPE
    z: list[list[float]] = Field(fail_fast=True)
    beta: list[float] = Field(fail_fast=True)
    gamma: float
    num_points: int


def is_specification_file(path: PathLike) -> bool:
    """Whether `path` starts as a specification does, in either format, rather than as a data file."""
    if Path(path).suffix.lower() in (".jsonl", ".ndjson") or not Path(path).is_file():
        return False
    head = read_start(path, _HEAD_BYTES)
    try:
        fields = from_json(head.removeprefix(codecs.BOM_UTF8), allow_partial=True)
    except ValueError:
        return False
    # Rows may have a field called `inputs` or `z` too, so its content and its neighbours decide.
    match fields:
        case {"inputs": {**inputs}} if inputs and inputs.keys() <= Schema.model_fields.keys():
            neighbours = {"format", "rows"}
        case {"z": [[*_], *_]}:
            neighbours = {"gamma", "num_points"}
        case _:
            return False
    return len(head) == _HEAD_BYTES or not neighbours.isdisjoint(fields)


def read_specification(path: PathLike) -> Specification:
    """The specification in a file of either format."""
    return parse_specification(read_start(path))


def parse_specification(content: bytes) -> Specification:
    """The specification in `content`. The package's becomes a raw RKME over columns named 0, 1 and so on."""
    if len(content) <= MAX_BYTES and not _OUR_KEY.search(content) and _PEER_KEY.search(content):
        return parse_peer_table(content)
    return Specification.from_bytes(content.removeprefix(codecs.BOM_UTF8))


def parse_peer_table(content: bytes) -> Specification:
    """Read the `learnware` package's table specification, keeping every digit."""
    if len(content) > MAX_BYTES or content.count(b",") > MAX_NUMBERS:
        raise _too_large(f"{MAX_BYTES >> 20} MB or {MAX_NUMBERS:,} numbers")
    if other := re.search(
        rb'"type"\s*:\s*"(RKME(?:Text|Image)Specification|HeteroMapTable\w{1,20})"', content
    ):
        raise FormatError(
            f"This is the learnware package's {other[1].decode()}; only its {TABLE_TYPE} can be read. "
            "Give the data itself instead."
        )
    try:
        stored = TableFile.model_validate_json(content.removeprefix(codecs.BOM_UTF8), strict=True)
        if len(stored.z) > MAX_POINTS:
            raise _too_large(f"{MAX_POINTS:,} points")
        if stored.type not in TABLE_TYPES:
            raise _damaged(f"its type is {stored.type[:40]!r}")
        if len({len(point) for point in stored.z}) != 1 or len(stored.z) != len(stored.beta):
            raise _damaged("it needs points of one width, and a weight for each")
        if sum(stored.beta) <= 0:
            raise _damaged("its points have no weight")
        points = np.array(stored.z)
        rkme = Rkme.of(raw_space(points.shape[1]), points, stored.beta, stored.gamma)
        # Like learnmart's own first format, it has no noise although nobody chose that.
        columns = numbered_columns(points.shape[1])
        return Specification(format=1, inputs=columns, rows=stored.num_points, rkme=rkme)
    except ValidationError as error:
        raise _damaged(one_line(error)) from error


def format_peer_table(rkme: Rkme, rows: int) -> bytes:
    """A raw RKME of so many rows, as the `learnware` package stores it."""
    stored = TableFile(z=rkme.points.tolist(), beta=list(rkme.weights), gamma=rkme.gamma, num_points=rows)
    return stored.model_dump_json().encode()


def numbered_columns(count: int) -> Schema:
    """The schema of a 2-d array."""
    return Schema(kind="table", columns=tuple(Column(name=str(at), type="number") for at in range(count)))


def _too_large(limit: str) -> LimitError:
    return LimitError(
        f"The learnware package's specification is over the limit of {limit}. "
        "Make it again with a smaller reduced_set_size."
    )


def _damaged(cause: str) -> FormatError:
    return FormatError(
        f"This is not a whole table specification from the learnware package ({cause}). Save it again."
    )
