"""What every source gives, and the pieces that several of them need."""

import functools
import io
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from learnmart.data.archives import UNREADABLE, open_bytes
from learnmart.data.columns import column_key, spell
from learnmart.errors import DataError, LimitError, UsageError

T = TypeVar("T")
Place = int | str

MAX_LINE_LENGTH = 16_000_000
MAX_LIST_LENGTH = 200
"""A longer list is a vector, and not one row's labels."""
BATCH_ROWS = 10_000
BATCH_BYTES = 2_000_000
CELL_BYTES = 4
MAX_CELLS_PER_VALUE = 100
FREE_CELLS = 20_000_000
"""Records that leave out most columns become a full table. Up to this size, it may be all but empty."""

_ENCODING_SAMPLE = 1_000_000


@dataclass
class RawBatch:
    """Some rows. `places` says where a person finds each: a line or row number, or a file's name."""

    columns: dict[str, pa.Array]
    places: Sequence[Place]

    @functools.cached_property
    def keyed(self) -> dict[str, pa.Array]:
        return {column_key(name): values for name, values in self.columns.items()}


@dataclass
class DataFile:
    """A file that can be read more than once, and what reading it has shown so far."""

    path: Path
    batches: Callable[[], Iterator[RawBatch]] = lambda: iter(())
    unit: str = "line"
    exact_strings: bool = False
    """The format has types of its own, so a label written as a string is one."""
    exact_values: bool = False
    """The same holds for features, and only a null is a gap."""
    decimal: str | None = None
    """The decimal mark that such files nearly always have."""
    roles: dict[str, str] = field(default_factory=dict)
    """The columns that the source itself made: its "text", "image", "label" and "id"."""
    label: str | None = None
    """The column that holds the labels, unless the caller names another."""
    partly_labelled: set[str] = field(default_factory=set)
    """The keys of columns in which a null says that the row has no label on purpose."""
    categories: set[str] = field(default_factory=set)
    """The keys of columns that the file declares to be categories."""
    split_at: Callable[[Any], str] | None = None
    """The split that the row at a place is in, or an empty string."""
    notes: dict[str, str] = field(default_factory=dict)

    def locate(self, place: Place) -> str:
        return f"{self.unit} {place:,}" if isinstance(place, int) else place


def read_lines(path: Path, encoding: str | None, longest: int | None = None) -> Iterator[str]:
    """The lines of a text file, each ending in a plain line feed."""
    longest = longest or MAX_LINE_LENGTH
    try:
        with open_bytes(path) as stream:
            encoding = _encoding_of(stream.read(_ENCODING_SAMPLE), encoding, path)
        with open_bytes(path) as content, io.TextIOWrapper(content, encoding) as stream:
            while line := stream.readline(longest):
                if len(line) >= longest:
                    raise LimitError(f"{path} has a line of over {longest:,} characters. Split it.")
                yield line
    except UnicodeError as error:
        raise DataError(
            f"{path} is not a text file, or not {encoding} throughout. "
            "If it is text, name its encoding, as in --encoding cp1252."
        ) from error
    except LookupError as error:
        raise UsageError(f"{encoding!r} is not an encoding. Try utf-8, utf-16 or cp1252.") from error
    except UNREADABLE as error:
        raise unreadable(path, error) from error


def without_fences(lines: Iterator[str]) -> Iterator[str]:
    """The lines, with blanks for the ``` that surround a table copied from a chat or a README."""
    first = next(lines, "")
    if not first.startswith("```"):
        return itertools.chain([first] if first else [], lines)
    return itertools.chain(["\n"], ("\n" if line.strip() == "```" else line for line in lines))


def check_density(source: DataFile, rows: int, columns: int, values: int) -> None:
    """Refuse rows that would make a table out of all proportion to the `values` that they hold."""
    if rows * columns > max(FREE_CELLS, MAX_CELLS_PER_VALUE * values):
        raise LimitError(
            f"The first {rows:,} rows of {source.path} have {columns:,} columns, nearly all empty: "
            f"{rows * columns:,} cells for {values:,} values. Give the rows the same columns, with ids and "
            "words as values, not as names."
        )


def check_lengths(path: Path, name: str, values: pa.Array) -> None:
    large = values.nbytes > MAX_LINE_LENGTH and values.type in (pa.string(), pa.large_string())
    if large and pc.max(pc.utf8_length(values)).as_py() > MAX_LINE_LENGTH:
        raise LimitError(f"{path} has a value of over {MAX_LINE_LENGTH:,} characters in {name!r}. Split it.")


def unreadable(path: Path, error: BaseException) -> DataError:
    cause = getattr(error, "strerror", None) or " ".join(str(error).split())[:120].rstrip(".")
    return DataError(f"Cannot read {path}: {cause}. Check that it is whole and readable, or save it again.")


def in_batches(rows: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """Lists of rows that are bounded in both number and bytes."""
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += size_of(row)
        if len(batch) >= BATCH_ROWS or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def string_columns(rows: list[list[str]]) -> list[pa.Array]:
    """Rows of equal length as columns."""
    cells = pa.array(rows, pa.list_(pa.large_string())).flatten()
    width = len(rows[0])
    return [cells.take(np.arange(place, len(cells), width)) for place in range(width)]


def as_column(cells: Sequence[Any]) -> pa.Array:
    """Python values as a column of their own type, or of strings if they have several."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {str} or kinds <= {int, float} or kinds == {bool}:
        try:
            return pa.array(cells, from_pandas=True)
        except (pa.ArrowException, OverflowError, UnicodeError):
            pass  # a huge integer, or half of a surrogate pair
    return pa.array([None if cell is None else _written(cell) for cell in cells], pa.string())


def as_cells(cells: Sequence[Any]) -> pa.Array:
    """Like `as_column`, for values among which may be lists. Only short lists of plain values are kept."""
    if list not in map(type, cells):
        return as_column(cells)
    lists = [cell if isinstance(cell, list) else [] if cell is None else [cell] for cell in cells]
    lists = [each if len(each) <= MAX_LIST_LENGTH else [None, None] for each in lists]
    values = [None if isinstance(value, list | dict) else value for each in lists for value in each]
    ends = pa.array(itertools.accumulate(map(len, lists), initial=0), pa.int32())
    return pa.ListArray.from_arrays(ends, as_column(values), mask=pa.array([cell is None for cell in cells]))


def _written(cell: Any) -> str:
    text = spell(cell)
    # One more digit shows that the point of 1.234 does not group thousands.
    return f"{text}0" if isinstance(cell, float) and text[-4:-3] == "." and "e" not in text else text


@functools.lru_cache(maxsize=1)  # a file is opened up to four times
def _encoding_of(head: bytes, named: str | None, path: Path) -> str:
    found = chardet.detect(
        head, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(head) + 1, compat_names=False
    )
    guess = "utf-8" if found["encoding"] == "ascii" else found["encoding"]
    # As in a browser, a byte order mark outranks a name. Its codec leaves it out of the text.
    if named and guess not in ("utf-8-sig", "utf-16", "utf-32"):
        return named
    if guess is None:
        raise DataError(f"{path} is not a text file. Give it the ending of its format, or save it as CSV.")
    if guess.startswith("utf"):
        return guess
    # A table has too few accented letters to tell code pages apart: £5 passes for Polish.
    partly_utf8 = not head.decode("utf-8", "ignore").isascii()
    if partly_utf8 or head.decode(guess, "replace") != head.decode("cp1252", "replace"):
        raise DataError(
            f"{path} is not UTF-8 throughout, and its encoding is not clear. Name it, as in --encoding "
            f"{guess} (which it resembles most) or, for Western Europe, --encoding cp1252."
        )
    return guess
