"""Weka's ARFF.

SciPy's reader takes neither strings nor sparse rows, and drops weights in silence. liac-arff takes neither
dates nor tabs. Both fail on a comment after a row.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa

from learnmart.data.columns import column_key
from learnmart.data.names import counted, place_names
from learnmart.data.options import ReadOptions
from learnmart.data.schema import MAX_COLUMNS, plain_number
from learnmart.data.sources.base import (
    CELL_BYTES,
    DataFile,
    RawBatch,
    check_density,
    in_batches,
    read_lines,
    string_columns,
)
from learnmart.data.sources.quoting import SPACES, split_fields
from learnmart.errors import DataError

Lines = Iterator[tuple[int, str]]

_QUOTED = r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+\""""
_ATTRIBUTE = re.compile(
    rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*|numeric|real|integer|string|date\b.*)", re.I
)
_SPARSE_VALUE = re.compile(rf"\s*(\d{{1,9}})\s+({_QUOTED}|[^,]*+)\s*(?:,|$)")
_WEIGHT = re.compile(r",\s*\{([\d.]+)\}$")
_BEFORE_COMMENT = re.compile(rf"(?:(?<!\w)(?:{_QUOTED})|\\.|[^%])*+")
_JAVA_DATES = {
    "yyyy": "%Y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d", "EEEE": "%A",
    "EEE": "%a", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%f", "a": "%p",
    "Z": "%z", "X": "%z", "XXX": "%z",
}  # fmt: skip
_BREAKS = {r"\n": "\n", r"\r": "\r", r"\t": "\t", r"\%": "%"}


def starts_like_arff(head: list[str]) -> bool:
    first = next((line for line in map(str.strip, head) if line and not line.startswith("%")), "")
    return first.lower().startswith("@relation ")


def arff_source(path: Path, options: ReadOptions) -> DataFile:
    source = DataFile(path, decimal=".")

    def batches() -> Iterator[RawBatch]:
        numbered = enumerate(map(_without_comment, read_lines(path, options.encoding)), 1)
        lines = ((number, line) for number, line in numbered if line)
        names, zeros, patterns = _header(source, lines)
        rows = values = 0
        size = CELL_BYTES * len(names) // (1 + len(names) // 100)
        for batch in in_batches(lines, lambda line: len(line[1]) + size):
            rows, values = rows + len(batch), values + sum(line.count(",") + 1 for _, line in batch)
            check_density(source, rows, len(names), values)
            columns = string_columns([_row(source, number, line, zeros) for number, line in batch])
            cells = dict(zip(names, columns, strict=True))
            dates = {name: _dates(source, name, cells[name], pattern) for name, pattern in patterns.items()}
            yield RawBatch(cells | dates, [number for number, _ in batch])

    source.batches = batches
    return source


def _without_comment(line: str) -> str:
    return (found[0] if "%" in line and (found := _BEFORE_COMMENT.match(line)) else line).strip()


def _header(source: DataFile, lines: Lines) -> tuple[list[str], list[str], dict[str, str]]:
    """The attributes' names, the value that each has where a sparse row leaves it out, and date patterns."""
    patterns: dict[str, str] = {}
    names: list[str] = []
    zeros: list[str] = []
    for number, line in lines:
        if line.lower().startswith("@data") or len(names) > MAX_COLUMNS:
            place_names(tuple(names))
            return names, zeros, patterns
        if line.lower().startswith("@relation"):
            continue
        if (attribute := _ATTRIBUTE.match(line)) is None:
            raise DataError(
                f"{source.path}: line {number:,} is not a numeric, nominal, string or date @attribute. "
                "Mend it, or save the data as CSV."
            )
        names.append(name := _value(attribute[1]))
        kind, _, pattern = attribute[2].replace("\t", " ").partition(" ")
        zeros.append("" if kind.lower() in ("string", "date") else "0")
        if kind.startswith("{"):
            source.categories.add(column_key(name))
            zeros[-1] = _value(attribute[2][1:].rpartition("}")[0])
        elif pattern:
            patterns[name] = _value(pattern.strip())
    raise DataError(f"{source.path} has no @data line. Check that it is whole.")


def _row(source: DataFile, number: int, line: str, zeros: list[str]) -> list[str]:
    if line.endswith("}") and (weight := _WEIGHT.search(line)):
        if plain_number(weight[1]) != "1":
            raise DataError(
                f"{source.path}: line {number:,} has the weight {weight[1]}, and learnmart weighs all rows "
                "alike. Remove the weights."
            )
        line = line[: weight.start()]
    # Each pair is taken once, and those that keep a quote or a backslash are left for the splitting.
    line = re.sub(r"\\.", lambda pair: _BREAKS.get(pair[0], pair[0]), line)
    if line.startswith("{"):
        cells = _sparse_row(line[1:].removesuffix("}").strip(), zeros)
    else:
        cells = split_fields(line, ",")
        if cells is None or len(cells) != len(zeros):
            cells = split_fields(line, SPACES)
    if cells is None or len(cells) != len(zeros):
        raise DataError(
            f"{source.path}: line {number:,} does not have the {counted(len(zeros), 'value')} that "
            "the header declares. Mend it (a value that holds a comma needs quotes)."
        )
    return cells


def _dates(source: DataFile, name: str, cells: pa.Array, pattern: str) -> pa.Array:
    layout = re.sub(r"'.*?'|([A-Za-z])\1*", lambda part: _JAVA_DATES.get(part[0], part[0]), pattern)
    words = cells.to_pandas().str.strip()
    try:
        return pa.array(pd.to_datetime(words.mask(words == "?"), format=layout.replace("'", ""), utc=True))
    except ValueError as error:
        raise DataError(
            f"{source.path}: cannot read {name!r} by its pattern {pattern!r}. Write dates as in 2024-01-31."
        ) from error


def _sparse_row(pairs: str, zeros: list[str]) -> list[str] | None:
    cells, position = zeros.copy(), 0
    while position < len(pairs):
        if (pair := _SPARSE_VALUE.match(pairs, position)) is None or int(pair[1]) >= len(cells):
            return None
        cells[int(pair[1])], position = _value(pair[2]), pair.end()
    return cells


def _value(written: str) -> str:
    return (split_fields(written, ",") or [written])[0]
