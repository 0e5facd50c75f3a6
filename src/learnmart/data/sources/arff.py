"""Weka's ARFF, as OpenML serves it. SciPy's reader takes neither strings nor sparse rows."""

import re
from collections.abc import Iterator
from pathlib import Path

from learnmart.data.columns import column_key
from learnmart.data.names import counted, place_names
from learnmart.data.options import ReadOptions
from learnmart.data.schema import MAX_COLUMNS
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
    rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*|numeric|real|integer|string|date)", re.I
)
_SPARSE_VALUE = re.compile(rf"\s*(\d{{1,9}})\s+({_QUOTED}|[^,]*+)\s*(?:,|$)")
_WEIGHT = re.compile(r",\s*\{[\d.]+\}$")
_BREAKS = {r"\n": "\n", r"\r": "\r", r"\t": "\t", r"\%": "%"}


def starts_like_arff(head: list[str]) -> bool:
    first = next((line for line in map(str.strip, head) if line and not line.startswith("%")), "")
    return first.lower().startswith("@relation ")


def arff_source(path: Path, options: ReadOptions) -> DataFile:
    source = DataFile(path, decimal=".")

    def batches() -> Iterator[RawBatch]:
        numbered = enumerate(map(str.strip, read_lines(source, options.encoding)), 1)
        lines = ((number, line) for number, line in numbered if line and not line.startswith("%"))
        names, zeros = _header(source, lines)
        rows = values = 0
        size = CELL_BYTES * len(names) // (1 + len(names) // 100)
        for batch in in_batches(lines, lambda line: len(line[1]) + size):
            rows, values = rows + len(batch), values + sum(line.count(",") + 1 for _, line in batch)
            check_density(source, rows, len(names), values)
            columns = string_columns([_row(source, number, line, zeros) for number, line in batch])
            yield RawBatch(dict(zip(names, columns, strict=True)), [number for number, _ in batch])

    source.batches = batches
    return source


def _header(source: DataFile, lines: Lines) -> tuple[list[str], list[str]]:
    """The attributes' names, and the value that each has where a sparse row leaves it out."""
    names: list[str] = []
    zeros: list[str] = []
    for number, line in lines:
        if line.lower().startswith("@data") or len(names) > MAX_COLUMNS:
            place_names(tuple(names))
            return names, zeros
        if line.lower().startswith("@relation"):
            continue
        if (attribute := _ATTRIBUTE.match(line)) is None:
            raise DataError(
                f"{source.path}: line {number:,} is not a numeric, nominal, string or date @attribute. "
                "Mend it, or save the data as CSV."
            )
        names.append(name := _value(attribute[1]))
        if nominal := attribute[2].startswith("{"):
            source.categories.add(column_key(name))
        choices = split_fields(attribute[2][1:].rpartition("}")[0], ",") if nominal else None
        zeros.append(choices[0] if choices else "" if attribute[2].lower() in ("string", "date") else "0")
    raise DataError(f"{source.path} has no @data line. Check that it is whole.")


def _row(source: DataFile, number: int, line: str, zeros: list[str]) -> list[str]:
    line = _WEIGHT.sub("", line) if line.endswith("}") else line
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
    if "\\" in line:
        return [re.sub(r"\\[nrt%]", lambda found: _BREAKS[found[0]], cell) for cell in cells]
    return cells


def _sparse_row(pairs: str, zeros: list[str]) -> list[str] | None:
    cells, position = zeros.copy(), 0
    while position < len(pairs):
        if (pair := _SPARSE_VALUE.match(pairs, position)) is None or int(pair[1]) >= len(cells):
            return None
        cells[int(pair[1])], position = _value(pair[2]), pair.end()
    return cells


def _value(written: str) -> str:
    return (split_fields(written, ",") or [written])[0]
