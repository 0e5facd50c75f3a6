"""JSON Lines, and a JSON array of records."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from learnmart.data.names import place_names
from learnmart.data.options import ReadOptions
from learnmart.data.schema import MAX_COLUMNS
from learnmart.data.sources.base import DataFile, RawBatch, as_cells, in_batches, read_lines
from learnmart.errors import DataError, LimitError

MAX_NESTING = 20
MAX_ARRAY_LENGTH = 200_000_000

Entry = tuple[int, int, Any]
"""A record's number, its size in characters, and its value."""


def json_source(path: Path, options: ReadOptions) -> DataFile:
    source = DataFile(path, exact_strings=True, decimal=".")

    def batches() -> Iterator[RawBatch]:
        for entries in in_batches(_entries(source, options.encoding), lambda entry: entry[1]):
            records = [_record(source, number, value) for number, _, value in entries]
            names = tuple(dict.fromkeys(itertools.chain.from_iterable(records)))
            place_names(names)
            columns = {name: as_cells([record.get(name) for record in records]) for name in names}
            yield RawBatch(columns, [number for number, _, _ in entries])

    source.batches = batches
    return source


def _entries(source: DataFile, encoding: str | None) -> Iterator[Entry]:
    lines = (line for line in enumerate(read_lines(source, encoding), 1) if not line[1].isspace())
    for position, (number, line) in enumerate(lines):
        if position == 0 and line.lstrip().startswith("["):
            yield from _array(source, encoding)
            return
        yield number, len(line), _parse(source, line, number)


def _array(source: DataFile, encoding: str | None) -> Iterator[Entry]:
    lines, size = [], 0
    for line in read_lines(source, encoding):
        lines.append(line)
        if (size := size + len(line)) > MAX_ARRAY_LENGTH:
            raise LimitError(
                f"{source.path} is one array of over {MAX_ARRAY_LENGTH // 10**6} MB. Save it as JSON Lines."
            )
    values = _parse(source, "".join(lines), 1)
    source.unit = "record"
    return ((number, size // len(values), value) for number, value in enumerate(values, 1))


def _parse(source: DataFile, text: str, first_line: int) -> Any:
    try:
        return json.loads(text.rstrip(), strict=False)
    except RecursionError:
        raise _too_deep(source) from None
    except ValueError as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        raise DataError(
            f"{source.path}: line {line:,} is not JSON ({getattr(error, 'msg', 'a number is too long')}). "
            "Give one object on each line."
        ) from error


def _record(source: DataFile, number: int, value: Any) -> dict[str, Any]:
    if isinstance(value, str):
        source.roles["text"] = "text"
        return {"text": value}
    if not isinstance(value, dict):
        raise DataError(
            f"{source.path}: {source.locate(number)} is not an object. Give names with the values."
        )
    if len(value) > MAX_COLUMNS:
        raise LimitError(f"{source.path} has over {MAX_COLUMNS:,} columns. Drop some.")
    return dict(_flattened(source, value, "", 1)) if dict in map(type, value.values()) else value


def _flattened(
    source: DataFile, record: dict[str, Any], prefix: str, depth: int
) -> Iterator[tuple[str, Any]]:
    if depth > MAX_NESTING:
        raise _too_deep(source)
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(source, value, f"{prefix}{name}.", depth + 1)
        else:
            yield prefix + name, value


def _too_deep(source: DataFile) -> LimitError:
    return LimitError(f"{source.path} is nested over {MAX_NESTING} levels deep. Flatten its records.")
