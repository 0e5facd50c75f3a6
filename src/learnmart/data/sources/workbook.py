"""Excel workbooks. A sheet is read whole: the format allows little else."""

import functools
import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from learnmart.data.archives import UNREADABLE, open_bytes
from learnmart.data.columns import column_key
from learnmart.data.names import list_names
from learnmart.data.options import ReadOptions
from learnmart.data.sources.base import DataFile, RawBatch, as_column, unreadable
from learnmart.data.sources.grid import HEAD_ROWS, UNNAMED, grid_batches, known_names
from learnmart.errors import DataError, LimitError

MAX_UNPACKED_BYTES = 500_000_000
MAX_CELLS = 30_000_000

_CELL_COLUMN = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]+)\d""")
_CELL_ROW = re.compile(rb"""\sr\s*=\s*["'][A-Za-z]*(\d{1,12})""")
_BLANK_CELL = re.compile(rb"<(?:\w+:)?c\s[^<>]*(?:/>|>\s*</(?:\w+:)?c>)")
_BLANK_ROW = re.compile(rb"<(?:\w+:)?row\s[^<>]*(?:/>|>\s*</(?:\w+:)?row>)")
_UNPLACED_CELL = re.compile(rb"<(?:\w+:)?c(?:>|\s(?![^<>]*\br\s*=))")
_SHARED_TEXT = re.compile(rb"(?s).*?(?:</(?:\w+:)?si>|<(?:\w+:)?si/>|\Z)")
_SHARED_CELL = re.compile(rb"""\st=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d+)""")


def workbook_source(path: Path, options: ReadOptions) -> DataFile:
    source = DataFile(path, unit="row")
    try:
        with open_bytes(path) as stream:
            content = io.BytesIO(stream.read())
        if zipfile.is_zipfile(content):
            _check_size(path, content)
        content.seek(0)
        with CalamineWorkbook.from_filelike(content) as book:
            rows = _read_sheet(source, book, options)
    except DataError:
        raise
    except (CalamineError, ValueError, IndexError, RuntimeError, *UNREADABLE) as error:
        raise unreadable(path, error) from error

    def batches() -> Iterator[RawBatch]:
        return grid_batches(source, enumerate(rows, 1), options, _to_columns)

    source.batches = batches
    return source


def _check_size(path: Path, content: IO[bytes]) -> None:
    with zipfile.ZipFile(content) as archive:
        _check_unpacked(path, sum(member.file_size for member in archive.infolist()))
        names = [name for name in archive.namelist() if name.lower().endswith(".xml")]
        shared = b"".join(archive.read(name) for name in names if "sharedstrings" in name.lower())
        lengths = [text.end() - text.start() for text in _SHARED_TEXT.finditer(shared)]
        for name in (name for name in names if "sheet" in name.lower()):
            # Calamine lays out the whole rectangle, so one far cell would take all the memory there is.
            with archive.open(name) as stream:
                cells = _cells_spanned(stream)
            if cells > MAX_CELLS:
                raise LimitError(
                    f"A sheet of {path} spans over {MAX_CELLS:,} cells. Delete the rows and columns "
                    "beyond the data, or save the sheet as CSV."
                )
            if cells * max(lengths) > MAX_UNPACKED_BYTES:  # each cell gets its own copy of a shared text
                uses = _SHARED_CELL.finditer(archive.read(name))
                _check_unpacked(path, sum(lengths[int(use[1])] for use in uses))


def _check_unpacked(path: Path, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise LimitError(f"{path} unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB. Save the sheet as CSV.")


def _cells_spanned(sheet: IO[bytes]) -> int:
    """The size of the rectangle from A1 to the last value. A cell that is only formatted has none."""
    height = width = formatted_height = 0
    tail, unplaced = b"", False
    while height * width <= MAX_CELLS and (text := tail + (piece := sheet.read(4_000_000))):
        # Cut between two rows, so that a blank one is seen whole.
        end = max(text.rfind(b"<row"), text.rfind(b":row ") - 20) if piece else len(text)
        end = end if end > 0 else max(text.rfind(b"<"), 0) or len(text)
        text, tail = text[:end], text[end:]
        formatted_height = max([formatted_height, *map(int, set(_CELL_ROW.findall(text)))])
        # A cell that does not state its place follows the one before it, blank or not.
        unplaced = unplaced or _UNPLACED_CELL.search(text) is not None
        if not unplaced:
            text = _BLANK_ROW.sub(b"", _BLANK_CELL.sub(b"", text))
        height = formatted_height if unplaced else max([height, *map(int, set(_CELL_ROW.findall(text)))])
        width = max([width, *map(_column_number, set(_CELL_COLUMN.findall(text)))])
    return height * width


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters[:6].upper())))


def _read_sheet(source: DataFile, book: CalamineWorkbook, options: ReadOptions) -> list[list[Any]]:
    load = functools.partial(book.get_sheet_by_name, load_merged_cells=False)
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if options.sheet is not None:
        for sheet in sheets:
            if column_key(sheet.name) == column_key(options.sheet):
                return load(sheet.name).to_python(skip_empty_area=False)
        names = list_names([sheet.name for sheet in sheets])
        raise DataError(f"{source.path} has no sheet {options.sheet!r}. Its sheets are {names}.")
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if len(visible) < 2:
        return load(visible[0]).to_python(skip_empty_area=False) if visible else []
    # A cover or a page of notes often comes before the data, and a list to look things up in may be longer.
    heads = {name: load(name).to_python(nrows=HEAD_ROWS) for name in visible}
    wanted = known_names(options)
    named = [name for name in visible if any(wanted & set(map(column_key, row)) for row in heads[name])]
    longest = max(named or visible, key=lambda name: load(name).height)
    rows = load(longest).to_python(skip_empty_area=False)
    first = next(grid_batches(source, enumerate(rows, 1), options, _to_columns), RawBatch({}, []))
    columns = {key for key in first.keyed if not key.startswith(UNNAMED)}
    for other in (name for name in visible if name != longest):
        headed = any(2 * len(columns & set(map(column_key, row))) > len(columns) for row in heads[other][:-1])
        if headed or _continues(heads[longest], heads[other]):
            raise DataError(
                f"The sheets {longest!r} and {other!r} of {source.path} have the same columns. "
                f"Name one of {list_names(visible, 20)} with --sheet, or put their rows on one sheet."
            )
    source.notes["sheet"] = f"Read {longest!r}, of the sheets {list_names(visible)} (--sheet)."
    return rows


def _continues(table: list[list[Any]], other: list[list[Any]]) -> bool:
    """Whether the other sheet starts, with no header, with a row like the table's."""
    kinds = list(map(type, other[0])) if other else []
    return len(kinds) > 2 and set(kinds) != {str} and any(list(map(type, row)) == kinds for row in table)


def _to_columns(rows: list[list[Any]]) -> list[pa.Array]:
    return [as_column([_plain(cell) for cell in cells]) for cells in zip(*rows, strict=True)]


def _plain(cell: Any) -> Any:
    # A workbook stores every number as a float.
    return int(cell) if type(cell) is float and cell.is_integer() else None if cell == "" else cell
