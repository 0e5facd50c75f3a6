"""CSV, TSV, and columns with spaces between them."""

import contextlib
import csv
import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from learnmart.data.archives import format_suffix
from learnmart.data.options import ReadOptions
from learnmart.data.sources.base import (
    MAX_LINE_LENGTH,
    DataFile,
    RawBatch,
    in_batches,
    read_lines,
    string_columns,
    without_fences,
)
from learnmart.data.sources.dialects import SEPARATORS, Dialect, detect_dialect, with_doubled_quotes
from learnmart.data.sources.grid import HEAD_ROWS, Row, grid_batches
from learnmart.data.writing import unescape
from learnmart.errors import DataError

_SOUND_VALUES = 3
"""So many true values of several lines show that a file's writer knew how to quote."""
_PLAIN_ROWS = 10


def head_lines(path: Path, options: ReadOptions) -> list[str]:
    """Enough of a text file to judge it by, from its header on."""
    # The default of 131,072 characters is shorter than many documents.
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_LENGTH))
    skipped = max((options.header_row or 0) - 1, 0)
    lines = without_fences(read_lines(path, options.encoding))
    return next(in_batches(itertools.islice(lines, skipped, skipped + HEAD_ROWS + 1), len), [])


def delimited_source(path: Path, options: ReadOptions) -> DataFile:
    source = DataFile(path)
    usual = "\t" if format_suffix(path) == ".tsv" else ","
    head = head_lines(path, options)
    dialect = detect_dialect(head, usual, options)
    if dialect.separator != usual and not options.separator:
        name = (SEPARATORS | {" ": "spaces"}).get(dialect.separator, dialect.separator)
        source.notes["separator"] = f"Fields are separated by {name} (--separator)."
    if dialect.quote == "single" and not options.quote:
        source.notes["quote"] = "Values are in single quotes (--quote)."
    source.decimal = None if dialect.separator == ";" else "."
    short_header = None if options.header_row == 0 else _short_header(source, head, dialect)
    to_columns = functools.partial(string_columns, clean=unescape)

    def batches() -> Iterator[RawBatch]:
        rows = _rows(source, without_fences(read_lines(path, options.encoding)), dialect)
        if not options.quote:
            rows = _without_stray_quotes(source, rows, head, dialect.separator)
        if short_header is not None:
            line = short_header + max((options.header_row or 0) - 1, 0)
            rows = ((number, ["", *cells] if number == line else cells) for number, cells in rows)
        for batch in grid_batches(source, itertools.islice(rows, dialect.stated, None), options, to_columns):
            names = unescape(pa.array(list(batch.columns))).to_pylist()
            yield RawBatch(dict(zip(names, batch.columns.values(), strict=True)), batch.places)

    source.batches = batches
    return source


def _short_header(source: DataFile, head: list[str], dialect: Dialect) -> int | None:
    """The line of a header that leaves out the column of row names, as R's `write.table` does."""
    rows: list[Row] = []
    with contextlib.suppress(DataError):  # the head may end inside a value
        rows.extend(row for row in _rows(source, head, dialect) if row[1])
    if len(rows) < 3:
        return None
    (number, header), body = rows[0], [cells for _, cells in rows[1:]]
    # Without R's quotes, one comma too many is more likely in a value, and one name more likely a title.
    quoted = head[number - 1].strip() == dialect.separator.join(f'"{name}"' for name in header)
    if not quoted and (dialect.separator not in " \t" or len(header) == 1):
        return None
    wider = all(len(cells) == len(header) + 1 for cells in body) and any(cells[-1].strip() for cells in body)
    names = {cells[0] for cells in body}
    # A title would have a row of names below it, where row names that are numbers start at once.
    titled = not body[0][0].isdigit() and body[1][0].isdigit()
    return number if wider and len(names) == len(body) and not titled else None


def _rows(source: DataFile, lines: Iterable[str], dialect: Dialect) -> Iterator[Row]:
    if dialect.splitter is not None:
        for number, line in enumerate(lines, 1):
            if (fields := dialect.splitter(line)) is None:
                raise _unpaired(source, number)
            yield number, fields
        return
    last = ""

    def watched() -> Iterator[str]:
        nonlocal last
        for last in lines:
            yield last.removeprefix("\ufeff")  # each of several joined files may start with this mark

    reader = csv.reader(
        map(with_doubled_quotes, watched()) if dialect.quote == "backslash" else watched(),
        delimiter=dialect.separator,
        skipinitialspace=True,
        strict=True,
        quoting=csv.QUOTE_NONE if dialect.quote == "none" else csv.QUOTE_MINIMAL,
    )
    number = 1
    try:
        for cells in reader:
            # A line of spaces parses as "" does, but only "" is a value.
            yield number, [] if last.isspace() else cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise _unpaired(source, number) from error


def _without_stray_quotes(
    source: DataFile, rows: Iterator[Row], head: list[str], separator: str
) -> Iterator[Row]:
    """The rows, unless a value has several lines that are like rows: two stray quotes have paired up."""
    # In prose, a space or the line's end follows a comma.
    padded = separator == "\t" or f"{separator} " in next(filter(str.strip, head), "")
    between = re.compile(re.escape(separator) + ("" if padded else r"\S"))
    sound = 0
    for number, cells in rows:
        if "\n" in (joined := separator.join(cells)):
            lines = [line for line in joined.split("\n") if line.strip()]
            if len(cells) > 1:
                alike = sum(line.count(separator) == len(cells) - 1 for line in filter(between.search, lines))
                stray = alike >= max(2 + sound, 0.8 * len(lines))
            else:  # any line could be a row, but such a value is odd in a file that has quoted nothing
                above = "".join(head[: number - 1])
                stray = not sound and len(lines) > 2 and number > _PLAIN_ROWS and '"' not in above
            if stray:
                raise DataError(
                    f"{source.path}: a quotation mark on line {number:,} joins {len(lines):,} lines that "
                    "look like rows. Add --quote none if they are rows, or --quote double if not."
                )
            sound += 1
        yield number, cells
        if sound == _SOUND_VALUES:
            break
    yield from rows


def _unpaired(source: DataFile, line: int) -> DataError:
    return DataError(
        f"{source.path}: the quotation marks from line {line:,} on do not pair up. "
        'Put the whole value in quotes, and write a quote inside it as "", or add --quote none. '
        'If it is written as \\", add --quote backslash.'
    )
