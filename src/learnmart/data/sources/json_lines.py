"""JSON Lines, and JSON documents."""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from learnmart.data.archives import format_suffix
from learnmart.data.names import place_names
from learnmart.data.options import ReadOptions
from learnmart.data.schema import MAX_COLUMNS
from learnmart.data.sources.base import (
    DataFile,
    RawBatch,
    as_cells,
    check_density,
    in_batches,
    read_lines,
    without_fences,
)
from learnmart.data.sources.json_layouts import records_in
from learnmart.data.text import clean_text
from learnmart.errors import DataError, LimitError

MAX_NESTING = 20
MAX_DOCUMENT_LENGTH = 200_000_000

Entry = tuple[int, int, Any]
"""A record's number, its size in characters, and its value."""

_DECODER = json.JSONDecoder(strict=False)
_NO_VALUE = re.compile(r"\s*+(?:$|//|#)")
_BETWEEN_VALUES = re.compile(r"[\s,]*")


def json_source(path: Path, options: ReadOptions) -> DataFile:
    source = DataFile(path, exact_strings=True, decimal=".")

    def batches() -> Iterator[RawBatch]:
        seen: dict[str, None] = {}
        rows = values = 0
        for entries in in_batches(_entries(source, options), lambda entry: entry[1]):
            records = [_record(source, number, value) for number, _, value in entries]
            names = dict.fromkeys(itertools.chain.from_iterable(records))
            seen |= names
            rows, values = rows + len(records), values + sum(map(len, records))
            check_density(source, rows, len(seen), values)
            place_names(tuple(map(clean_text, names)))
            columns = {clean_text(name): as_cells([row.get(name) for row in records]) for name in names}
            yield RawBatch(columns, [number for number, _, _ in entries])

    source.batches = batches
    return source


def _entries(source: DataFile, options: ReadOptions) -> Iterator[Entry]:
    numbered = enumerate(without_fences(read_lines(source.path, options.encoding, MAX_DOCUMENT_LENGTH)), 1)
    lines = (line for line in numbered if not _NO_VALUE.match(line[1]))
    start = list(itertools.islice(lines, 2))
    if not start:
        return
    first = start[0][1].strip()
    alone = len(start) == 1 and (format_suffix(source.path) == ".json" or first.startswith("["))
    if alone or not _is_json(first):
        yield from _document(source, itertools.chain(start, lines), options)
        return
    for number, line in itertools.chain(start, lines):
        for value in _parse(source, line, [number]):
            yield number, len(line), value


def _is_json(line: str) -> bool:
    try:
        _DECODER.raw_decode(line)
    except (ValueError, RecursionError):
        return False
    return True


def _document(source: DataFile, lines: Iterator[tuple[int, str]], options: ReadOptions) -> Iterator[Entry]:
    numbers, texts, size = [], [], 0
    for number, line in lines:
        numbers.append(number)
        texts.append(line)
        if (size := size + len(line)) > MAX_DOCUMENT_LENGTH:
            raise LimitError(
                f"{source.path} is one document of over {MAX_DOCUMENT_LENGTH // 10**6} MB. "
                "Save it as JSON Lines."
            )
    values = _parse(source, "".join(texts), numbers)
    records = list(records_in(source, values[0], options)) if len(values) == 1 else values
    source.unit = "record"
    return ((number, size // len(records), value) for number, value in enumerate(records, 1))


def _parse(source: DataFile, text: str, line_numbers: list[int]) -> list[Any]:
    """The values in a text: one, or several in a row, as `jq` prints them."""
    values, position, text = [], 0, text.strip()
    try:
        while position < len(text):
            value, position = _DECODER.raw_decode(text, position)
            values.append(value)
            if between := _BETWEEN_VALUES.match(text, position):
                position = between.end()
    except RecursionError:
        raise _too_deep(source) from None
    except ValueError as error:
        line = line_numbers[getattr(error, "lineno", 1) - 1]
        cause, before = getattr(error, "msg", "a number is too long"), text[: getattr(error, "pos", 0) + 1]
        if re.search(r",\s*[}\]]$", before[-200:]):
            cause = "a comma follows the last value"
        raise DataError(f"{source.path}: line {line:,} is not JSON ({cause}). Mend it.") from error
    return values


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
