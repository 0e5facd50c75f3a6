"""CSV, TSV, and columns with spaces between them."""

import contextlib
import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from learnmart.data.archives import format_suffix
from learnmart.data.options import ReadOptions
from learnmart.data.schema import MAX_COLUMNS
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
from learnmart.data.sources.grid import HEAD_ROWS, Row, Run, grid_batches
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

    def batches() -> Iterator[RawBatch]:
        rows = _rows(source, without_fences(read_lines(path, options.encoding)), dialect)
        if not options.quote:
            rows = _without_stray_quotes(source, rows, head, dialect.separator)
        if short_header is not None:
            line = short_header + max((options.header_row or 0) - 1, 0)
            rows = ((number, ["", *cells] if number == line else cells) for number, cells in rows)
        rows = itertools.islice(rows, dialect.stated, None)
        for batch in grid_batches(source, rows, options, string_columns):
            names = unescape(pa.array(list(batch.columns))).to_pylist()
            yield RawBatch(dict(zip(names, map(unescape, batch.columns.values()), strict=True)), batch.places)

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
    lines, number, width, multiline = iter(lines), 1, 0, False
    last = ""

    def watched(block: list[str]) -> Iterator[str]:
        nonlocal last
        for last in itertools.chain(block, lines):  # a value may go on past the block
            yield last.removeprefix("\ufeff")  # each of several joined files may start with this mark

    # Every column of a batch has a fixed cost, so blocks of wide rows may be larger.
    blocks = in_batches(lines, lambda line: len(line) // (1 + width // 100))
    for block in itertools.chain([list(itertools.islice(lines, HEAD_ROWS + 1))], blocks):
        if not multiline and (run := _as_run(block, width, dialect)):
            yield number, run
            number += len(block)
            continue
        reader = csv.reader(
            map(with_doubled_quotes, watched(block)) if dialect.quote == "backslash" else watched(block),
            delimiter=dialect.separator,
            skipinitialspace=True,
            strict=True,
            quoting=csv.QUOTE_NONE if dialect.quote == "none" else csv.QUOTE_MINIMAL,
        )
        first = number
        try:
            for count, cells in enumerate(reader, 1):
                # A line of spaces parses as "" does, but only "" is a value.
                yield number, [] if last.isspace() else cells
                number, width = first + reader.line_num, len(cells) or width
                if reader.line_num >= len(block):
                    multiline = count < reader.line_num  # and so most likely is the next block
                    break
        except csv.Error as error:
            raise _unpaired(source, number) from error


def _as_run(block: list[str], width: int, dialect: Dialect) -> Run | None:
    """The lines as columns, if each is a row of this width that Arrow reads just as the csv module does."""
    if dialect.quote != "double" or not 0 < width <= MAX_COLUMNS or any(map(str.isspace, block)):
        return None
    mark = rf"\x{{{ord(dialect.separator):x}}}"
    field = rf'(?:"(?:[^"\n]|"")*"|[^ "\n\x{{feff}}{mark}][^\n{mark}]*)?'
    names = list(map(str, range(width)))
    try:
        text = pa.array(["".join(block)], pa.large_string())
        if not pc.match_substring_regex(text, rf"^{field}(?:[\n{mark}]{field})*$").true_count:
            return None
        table = pyarrow.csv.read_csv(
            text[0].as_buffer(),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=text.nbytes),
            pyarrow.csv.ParseOptions(delimiter=dialect.separator),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except ValueError:
        return None
    return Run([column.combine_chunks() for column in table.columns])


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
