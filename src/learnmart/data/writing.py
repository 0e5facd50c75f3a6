"""Tables written whole or not at all, with text that a spreadsheet will not run."""

import io
import itertools
import numbers
import re
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from learnmart.data.tasks.label_sets import LabelSet
from learnmart.errors import LimitError, UsageError
from learnmart.storage import PathLike, replacing

MAX_SHEET_ROWS = 1_048_576
MAX_SHEET_COLUMNS = 16_384
MAX_CELL_LENGTH = 32_767
SHEET_DIGITS = 15
"""A spreadsheet rounds a number to this many digits, so longer whole numbers are written as text."""

_SHEET_SETTINGS = {
    "constant_memory": True,
    "default_date_format": "yyyy-mm-dd hh:mm:ss",
    "remove_timezone": True,
    "nan_inf_to_errors": True,
}
# Apostrophes that are already there get one more, so that reading can tell them from ours.
_FORMULA = r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r\n])"
_STARTS_FORMULA = re.compile(_FORMULA, re.ASCII)
_PLAIN_NUMBER = re.compile(r"[+-]\d+(\.\d+)?", re.ASCII)


def write_table(path: PathLike, frames: Iterable[pd.DataFrame], *, private: bool = False) -> None:
    """Write frames with the same columns, in the format that the name's ending asks for. `-` prints CSV."""
    if str(path) == "-":
        _write_delimited(sys.stdout.buffer, iter(frames), ",")
        return
    writer = _WRITERS.get(Path(path).suffix.lower())
    if writer is None:
        raise UsageError(
            f"Cannot tell the format of {path}. End its name with {', '.join(filter(None, _WRITERS))}."
        )
    with replacing(path, private=private) as stream:
        writer(stream, iter(frames))


def escape(value: Any) -> Any:
    """A string that would start a formula, behind an apostrophe."""
    if isinstance(value, LabelSet):
        value = str(value)
    if isinstance(value, str) and _STARTS_FORMULA.match(value) and not _PLAIN_NUMBER.fullmatch(value):
        return f"'{value}"
    return value


def unescape(cells: pa.Array) -> pa.Array:
    """Undo `escape`."""
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    return pc.replace_substring_regex(cells, f"^'({_FORMULA})", r"\1", max_replacements=1)


def _write_delimited(stream: BinaryIO, frames: Iterator[pd.DataFrame], separator: str) -> None:
    for position, frame in enumerate(frames):
        safe = frame.set_axis(range(frame.shape[1]), axis="columns")
        for place, values in safe.items():
            if values.dtype.kind == "O":
                safe[place] = pd.Series(map(escape, values.tolist()), index=values.index, dtype=object)
            elif values.dtype == "float64":  # Python spells them as NumPy does, and sooner
                safe[place] = values.astype(object)
        header = [escape(str(name)) for name in frame.columns] if position == 0 else False
        # With these line ends, the csv module also quotes a value that holds a lone carriage return.
        text = safe.to_csv(sep=separator, index=False, header=header, lineterminator="\r\n")
        stream.write(_with_line_feeds(text).encode())


def _with_line_feeds(text: str) -> str:
    pieces = text.split('"')
    pieces[::2] = [outside.replace("\r\n", "\n") for outside in pieces[::2]]
    return '"'.join(pieces)


def _write_json_lines(stream: BinaryIO, frames: Iterator[pd.DataFrame]) -> None:
    for frame in filter(len, frames):
        text = frame.to_json(
            orient="records", lines=True, force_ascii=False, date_format="iso", double_precision=15
        )
        stream.write(text.encode())


def _write_parquet(stream: BinaryIO, frames: Iterator[pd.DataFrame]) -> None:
    import pyarrow.parquet as pq

    tables = (pa.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    first = next(tables, pa.table({}))
    # Lists that are all empty show no type, and later rows may have labels.
    untyped, texts = pa.list_(pa.null()), pa.list_(pa.string())
    fields = [each.with_type(texts) if each.type == untyped else each for each in first.schema]
    schema = pa.schema(fields, first.schema.metadata)
    with pq.ParquetWriter(stream, schema) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table.cast(schema))


def _write_workbook(stream: BinaryIO, frames: Iterator[pd.DataFrame]) -> None:
    import xlsxwriter

    # XlsxWriter leaves its files open when a write fails, so it writes to memory, by way of our own folder.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        book = xlsxwriter.Workbook(content := io.BytesIO(), _SHEET_SETTINGS | {"tmpdir": folder})
        sheet = book.add_worksheet()
        for number, row in enumerate(_sheet_rows(frames)):
            long = any(type(cell) is str and len(cell) > MAX_CELL_LENGTH for cell in row)
            if number >= MAX_SHEET_ROWS or len(row) > MAX_SHEET_COLUMNS or long:
                raise LimitError(
                    f"A sheet holds {MAX_SHEET_ROWS:,} rows, {MAX_SHEET_COLUMNS:,} columns, and "
                    f"{MAX_CELL_LENGTH:,} characters in a cell. Write to a .csv or .parquet file instead."
                )
            for place, cell in enumerate(row):
                too_long = isinstance(cell, numbers.Integral) and abs(int(cell)) >= 10**SHEET_DIGITS
                if too_long or isinstance(cell, LabelSet):
                    cell = str(cell)
                # The general `write` would make formulas and links of strings.
                (sheet.write_string if isinstance(cell, str) else sheet.write)(number, place, cell)
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            traceback.clear_frames(error.args[0].__traceback__)  # which closes its archive
            raise error.args[0] from None
    stream.write(content.getbuffer())


def _sheet_rows(frames: Iterator[pd.DataFrame]) -> Iterator[list[Any]]:
    for position, frame in enumerate(frames):
        if position == 0:
            yield [str(name) for name in frame.columns]
        yield from frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


_WRITERS: dict[str, Callable[[BinaryIO, Iterator[pd.DataFrame]], None]] = {
    "": lambda stream, frames: _write_delimited(stream, frames, ","),
    ".csv": lambda stream, frames: _write_delimited(stream, frames, ","),
    ".tsv": lambda stream, frames: _write_delimited(stream, frames, "\t"),
    ".jsonl": _write_json_lines,
    ".parquet": _write_parquet,
    ".xlsx": _write_workbook,
}
