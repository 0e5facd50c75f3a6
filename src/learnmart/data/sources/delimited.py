"""CSV and TSV."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from learnmart.data.options import ReadOptions
from learnmart.data.sources.base import (
    BATCH_BYTES,
    MAX_LINE_LENGTH,
    DataFile,
    RawBatch,
    in_batches,
    read_lines,
)
from learnmart.data.sources.grid import HEAD_ROWS, Row, grid_batches
from learnmart.data.writing import unescape
from learnmart.errors import DataError, UsageError

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}


def delimited_source(path: Path, options: ReadOptions) -> DataFile:
    # The default of 131,072 characters is shorter than many documents.
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_LENGTH))
    source = DataFile(path)
    skipped = max((options.header_row or 0) - 1, 0)
    lines = itertools.islice(read_lines(source, options.encoding), skipped, skipped + HEAD_ROWS + 1)
    head = next(in_batches(lines, len), [])
    stated = re.fullmatch(r'"?sep=(.)"?\s*', head[0]) if head and not skipped else None
    tabbed = ".tsv" in (suffix.lower() for suffix in path.suffixes)
    separator = options.separator or (
        stated[1] if stated else _detect_separator(head, "\t" if tabbed else ",")
    )
    if len(separator) != 1 or separator in '"\r\n':
        raise UsageError(f"The separator {separator!r} is not one plain character. Try ';' or 'tab'.")
    if separator != ("\t" if tabbed else ",") and not options.separator:
        source.notes["separator"] = (
            f"Fields are separated by {SEPARATORS.get(separator, separator)} (--separator)."
        )
    source.decimal = None if separator == ";" else "."
    # Tab-separated files often leave quotation marks as they are, with no quoting at all.
    quoted = separator != "\t" or _quoting_holds(head, separator)

    def batches() -> Iterator[RawBatch]:
        rows = _rows(source, read_lines(source, options.encoding), separator, quoted)
        for batch in grid_batches(source, itertools.islice(rows, bool(stated), None), options, _to_columns):
            names = unescape(pa.array(list(batch.columns))).to_pylist()
            yield RawBatch(dict(zip(names, batch.columns.values(), strict=True)), batch.places)

    source.batches = batches
    return source


def _detect_separator(head: list[str], usual: str) -> str:
    # csv.Sniffer and CleverCSV both take the commas of long prose for the separator.
    def fit(separator: str) -> tuple[float, bool, bool]:
        rows = csv.reader(head, delimiter=separator, skipinitialspace=True)
        widths = Counter(len(cells) for cells in rows if cells)
        width, count = widths.most_common(1)[0] if widths else (1, 0)
        if width == 1 or 2 * count < widths.total():
            return 0, False, False
        # A wrong separator can pair the wrong quotes, and so swallow the lines that would count against it.
        sound = _quoting_holds(head, separator)
        evenness = count / widths.total() * (1 if sound or separator == "\t" else 0.75)
        # In a tie, the commas are more likely decimal marks or punctuation.
        return evenness, sound, separator != ","

    best = max(SEPARATORS, key=fit)
    return best if fit(best)[0] else usual


def _quoting_holds(head: list[str], separator: str) -> bool:
    try:
        list(csv.reader([*head, ""], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error as error:
        return "end of data" in str(error) and (len(head) > HEAD_ROWS or sum(map(len, head)) >= BATCH_BYTES)
    return True


def _rows(source: DataFile, lines: Iterable[str], separator: str, quoted: bool) -> Iterator[Row]:
    last = ""

    def watched() -> Iterator[str]:
        nonlocal last
        for last in lines:  # noqa: UP028
            yield last

    reader = csv.reader(
        watched(),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    number = 1
    try:
        for cells in reader:
            # A line of spaces parses as "" does, but only "" is a value.
            yield number, [] if last.isspace() else cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"{source.path}: the quotation marks from line {number:,} on do not pair up. "
            'Put the whole value in quotes, and write a quote inside it as "".'
        ) from error


def _to_columns(rows: list[list[str]]) -> list[pa.Array]:
    cells = unescape(pa.array(rows, pa.list_(pa.large_string())).flatten())
    width = len(rows[0])
    return [cells.take(np.arange(place, len(cells), width)) for place in range(width)]
