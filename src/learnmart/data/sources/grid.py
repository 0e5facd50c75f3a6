"""Finds the table in rows of cells: under titles, around empty rows, and above totals and notes."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from learnmart.data.columns import MISSING_MARKS, column_key, spell
from learnmart.data.names import counted, place_names
from learnmart.data.options import ReadOptions
from learnmart.data.schema import MAX_COLUMNS
from learnmart.data.sources.base import BATCH_BYTES, CELL_BYTES, DataFile, RawBatch, in_batches
from learnmart.errors import DataError, LimitError

Row = tuple[int, list[Any]]
"""A line or row number, and the cells there."""

HEAD_ROWS = 100
UNNAMED = "unnamed: "

_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+([eE][+-]?\d+)?")
_GAPS = set(MISSING_MARKS)
_TOTALS = {"total", "total:", "totals", "totals:", "grand total"}
_RULE = re.compile(r"[\s|+:]*+[-=]{2}[-=\s|+:]*")
_NOTE = re.compile(
    r"[*†©]|#\s|\(\d+ rows?( affected)?\)|\[\d+ rows x|(sources?|(foot)?notes?|nb)\s*:"
    r"|(generated|exported) (on|by|at)\b",
    re.IGNORECASE,
)
_MOST_NOTES = 30
_SURVEY_HEADING = re.compile(r'(Open-Ended )?Response|\{"ImportId":.*')


class Run(list[str]):
    """Rows on consecutive lines, already in columns. It passes through the checks as its first row."""

    def __init__(self, columns: list[pa.Array]) -> None:
        super().__init__(column[0].as_py() for column in columns)
        self.columns = columns


def is_filled(cells: list[Any]) -> bool:
    return any(cell.strip() if type(cell) is str else True for cell in cells)


def is_rule(cells: list[Any]) -> bool:
    """Whether this is the line of dashes that a printed table has under its header."""
    return all(type(cell) is str for cell in cells) and _RULE.fullmatch("".join(cells)) is not None


def number_columns(rows: list[list[str]]) -> list[int]:
    """The places of the columns that hold numbers, and nothing else but gaps."""
    columns = ({cell.strip() for cell in cells} - _GAPS for cells in zip(*rows, strict=False))
    return [place for place, cells in enumerate(columns) if cells and all(map(_NUMBER.fullmatch, cells))]


def has_header_over_numbers(rows: list[list[str]]) -> bool:
    """Whether these are rows of equal length, of which the first names a column of numbers."""
    if len(rows) < 3 or len(set(map(len, rows))) > 1 or len(rows[0]) < 2:
        return False
    names = [name for place in number_columns(rows[1:]) if (name := rows[0][place].strip())]
    return bool(names) and not any(map(_NUMBER.fullmatch, names))


def grid_batches(
    source: DataFile,
    rows: Iterator[Row],
    options: ReadOptions,
    to_columns: Callable[[list[list[Any]]], list[pa.Array]],
) -> Iterator[RawBatch]:
    """The rows under the header. `to_columns` turns rows of equal length into columns."""
    table_header: list[Any] = []
    rows = _with_plain_runs(rows, table_header, options.data_row or 0)
    rows = itertools.dropwhile(lambda row: row[0] < (options.header_row or 0), rows)
    head, filled = [], 0
    for row in rows:
        if len(row[1]) > MAX_COLUMNS:
            raise LimitError(f"{source.path} has over {MAX_COLUMNS:,} columns. Drop some.")
        if filled < 3 and options.header_row != 0 and is_rule(row[1]):
            continue
        if filled or is_filled(row[1]):
            head.append(row)
            filled += 1
        if filled == HEAD_ROWS:
            break
    if not head:
        return
    if options.header_row == 0:
        start, header = 0, [str(position) for position in range(len(head[0][1]))]
    else:
        start = 1 if options.header_row else _find_header(source, head, options) + 1
        header = head[start - 1][1]
    names = _column_names(header)
    place_names(tuple(names))
    table_header += header
    below = head[start:]
    if start and not options.data_row:
        _refuse_more_headers(source, head[start - 1][0], [row for row in below if is_filled(row[1])])
    rows = itertools.dropwhile(lambda row: row[0] < (options.data_row or 0), itertools.chain(below, rows))
    worded = any(len(cells[0].split()) > 2 for cells in _texts(below) if any(cells[1:]))
    body = _body(
        source, _above_notes(source, rows, len(header), worded), header if start else None, len(header)
    )
    for batch in in_batches(body, _size):
        parts, places = [], [number for number, _ in batch]
        if isinstance(run := batch[-1][1], Run):
            parts.append(run.columns)
            places += range(batch.pop()[0] + 1, places[-1] + len(run.columns[0]))
        if batch:
            parts.insert(0, to_columns([cells for _, cells in batch]))
        columns = parts[0] if len(parts) == 1 else map(pa.concat_arrays, zip(*parts, strict=True))
        yield RawBatch(dict(zip(names, columns, strict=True)), places)


def _with_plain_runs(rows: Iterator[Row], header: list[Any], data_row: int) -> Iterator[Row]:
    """The rows, with each run taken apart unless it is all data. `header` is empty until it is found."""
    for number, cells in rows:
        if isinstance(cells, Run) and (number < data_row or not _is_plain(cells, header)):
            columns = (column.to_pylist() for column in cells.columns)
            yield from enumerate(map(list, zip(*columns, strict=True)), number)
        else:
            yield number, cells


def _is_plain(run: Run, header: list[Any]) -> bool:
    """Whether no row can be empty, a note, totals or a repeat of the header."""
    firsts = {cell.strip().lower() for cell in run.columns[0].unique().to_pylist()}
    if len(run) != len(header) or not firsts.isdisjoint(["", *_TOTALS, *_lowered(header)]):
        return False
    padded = run.columns[-1].index("").as_py() >= 0 and any(map(_NOTE.match, firsts))
    return not padded and not _may_be_note(run, len(run), set_apart=True)


def _column_names(header: list[Any]) -> list[str]:
    names = [" ".join(spell(cell).split()) for cell in header]
    taken = set(map(column_key, names))
    for place in (place for place, name in enumerate(names) if not name):
        # A table that pandas saved twice already has an "Unnamed: 0".
        spare = (f"{UNNAMED}{place}.{copy}" if copy else f"{UNNAMED}{place}" for copy in itertools.count())
        names[place] = next(name for name in spare if name not in taken)
    return names


def _texts(rows: list[Row]) -> list[list[str]]:
    return [[spell(cell).strip() for cell in cells] for _, cells in rows]


def _size(row: Row) -> int:
    cells = row[1]
    if isinstance(cells, Run):
        return BATCH_BYTES  # which ends its batch
    # Every column of a batch has a fixed cost, so batches of wide rows may be larger.
    scale = 1 + len(cells) // 100
    try:
        return (len("".join(cells)) + CELL_BYTES * len(cells)) // scale
    except TypeError:
        return 2 * CELL_BYTES * len(cells) // scale


def _find_header(source: DataFile, head: list[Row], options: ReadOptions) -> int:
    texts = _texts(head)
    filled = [{place for place, text in enumerate(row) if text} for row in texts]
    uses = Counter(place for places in filled for place in places)
    used = {place for place, count in uses.items() if 2 * count >= sum(map(bool, filled))}
    # A table's first column often has no name, while a title has nothing else.
    used = used - {min(used, default=0)} or used
    wide = [index for index, places in enumerate(filled) if places and len(places & used) >= 0.8 * len(used)]
    known = known_names(options)
    named = [index for index in wide[:20] if known & set(map(column_key, texts[index]))]
    index = (named or wide or [0])[0]
    # A header with a name or two missing is narrower than the data, but is no title.
    narrower = index and len(texts[index - 1]) == len(texts[index]) and len(filled[index - 1]) > 1
    if narrower and not named:
        # A survey's question spans several columns, and the headings below it repeat.
        asked = known & set(map(column_key, texts[index - 1]))
        repeats = len(set(_filled(texts[index]))) < len(filled[index])
        if asked or repeats or (_is_data(texts[index:]) and has_header_over_numbers(texts[index - 1 :])):
            index -= 1
    where = source.locate(head[index][0])
    if not named and _is_data(texts[index:]):
        raise DataError(
            f"{source.path}: {where} looks like data, not column names. Add --header-row 0 if there is "
            f"no header, or --header-row {head[index][0]} if this is it."
        )
    if index:
        source.notes["header"] = f"Took {where} as the header and skipped what is above it (--header-row)."
    return index


def known_names(options: ReadOptions) -> set[str]:
    """The keys of the columns that the options say there are."""
    declared = [column.name for column in options.like.columns] if options.like else []
    names = [
        options.label,
        options.group,
        options.id,
        options.text,
        *options.rename,
        *options.keep,
        *declared,
    ]
    return {column_key(name) for name in names if name and not name.isdigit()}


def _is_data(rows: list[list[str]]) -> bool:
    header, *below = rows
    columns = [list(filter(None, cells)) for cells in itertools.zip_longest(*below)]
    named = [(name, texts) for name, texts in zip(header, columns, strict=False) if name and texts]
    over_numbers = [name for name, texts in named if all(map(_NUMBER.fullmatch, texts))]
    if over_numbers:
        return all(map(_NUMBER.fullmatch, over_numbers)) and not _is_series(header)
    recurs = header not in below and any(texts.count(name) > 1 for name, texts in named)
    return recurs or (len(header) == 1 and len(header[0].split()) > 3)


def _is_series(header: list[str]) -> bool:
    """Positions, years and wavelengths name columns too, but they rise in even steps."""
    numbers = [float(text.replace(",", ".")) for text in header if _NUMBER.fullmatch(text)]
    steps = {round(after - before, 6) for before, after in itertools.pairwise(numbers)}
    positions = numbers == list(range(len(numbers))) and (len(numbers) > 1 or "".join(header) == "0")
    return positions or (len(numbers) > 3 and len(steps) == 1 and min(steps) > 0)


def _refuse_more_headers(source: DataFile, header: int, below: list[Row]) -> None:
    texts = _texts(below)
    more = list(itertools.takewhile(lambda count: _is_second_header(texts[count:]), range(2)))
    if more:
        second, last = below[0][0], below[more[-1]][0]
        which = f"two header rows, {source.locate(header)} and {second}"
        if last > second:
            which = f"three header rows, {source.locate(header)} to {last}"
        raise DataError(
            f"{source.path} seems to have {which}. "
            f"Add --data-row {last + 1} if the data starts there, or --data-row {second} if that is data."
        )


def _is_second_header(rows: list[list[str]]) -> bool:
    """Whether the first row has nothing in common with the others, as units or a survey's "Response"."""
    first, *below = rows or [[]]
    rare = 0
    for cell, column in zip(first, itertools.zip_longest(*below, fillvalue=""), strict=False):
        values = [value.casefold() for value in column if value not in _GAPS]
        if cell in _GAPS or cell == "None" or len(values) < 3:
            continue
        if cell.casefold() in values or _NUMBER.fullmatch(cell):
            return False
        over_numbers = all(map(_NUMBER.fullmatch, values)) and not re.search(r"\d|^#|^-?inf", cell)
        if over_numbers or _SURVEY_HEADING.fullmatch(cell):
            rare += 2
        elif 5 * len(set(values)) <= len(values):
            rare += 1
    # One rare category is chance, unless the row also lacks the id that all the others have.
    return rare > 1 or (rare == 1 and not first[0] and all(row[0] for row in below))


def _above_notes(source: DataFile, rows: Iterator[Row], width: int, worded: bool) -> Iterator[Row]:
    """The rows without the notes at their end, which follow an empty row or start like a note.

    If the first column is `worded`, a sentence there may as well be a row.
    """
    held: list[Row] = []
    notes: list[Row] = []
    sparse = False  # whether rows like notes came amid the table, and so are data
    for row in rows:
        cells = row[1]
        if not held and len(cells) == width and (width == 1 or (cells[0] and cells[-1])):
            yield row
        elif not is_filled(cells):
            # One is enough to set a note apart, and a sheet may end with any number of them.
            if held and not is_filled(held[-1][1]):
                yield held.pop()
            held.append(row)
        elif len(notes) < _MOST_NOTES and not sparse and _may_be_note(cells, width, set_apart=bool(held)):
            held.append(row)
            notes.append(row)
        else:
            yield from (*held, row)
            held, notes, sparse = [], [], sparse or bool(notes)
    if not notes:
        yield from held
        return
    where, filled = source.locate(notes[0][0]), [_filled(cells) for _, cells in notes]
    clear = not worded and (_NOTE.match(filled[0][0]) or len(filled[0][0].split()) > 2)
    if not (clear and max(map(len, filled)) == 1) and any(len(cells) == width for _, cells in notes):
        raise DataError(
            f"{source.path}: from {where} on there may be notes, or rows with gaps. "
            "Delete them if they are notes, or else the empty row above."
        )
    source.notes["notes"] = f"Skipped the notes below the table, from {where} on."


def _filled(cells: list[Any]) -> list[str]:
    return [text for cell in cells if (text := spell(cell).strip())]


def _may_be_note(cells: list[Any], width: int, *, set_apart: bool) -> bool:
    first, *others = _filled(cells)
    if _NUMBER.fullmatch(first) or first.lower() in _TOTALS:
        return False
    marked = _NOTE.match(first) is not None
    if len(cells) != width:
        words = len(first.split()) > 2 or not any(map(_NUMBER.fullmatch, others))
        return marked or is_rule(cells) or (set_apart and words)
    # A spreadsheet pads its notes to the table's width.
    return 2 * (1 + len(others)) <= width and (set_apart or (marked and not others and width > 2))


def _body(source: DataFile, rows: Iterator[Row], header: list[Any] | None, width: int) -> Iterator[Row]:
    empty = repeated = totals = 0
    held: Row | None = None
    names = _lowered(header or [])
    # Under the names 0 and 1, a row may well hold 0 and 1.
    telling = width > 5 or not all(map(_NUMBER.fullmatch, filter(None, names)))
    starts = set(names) if width > 1 and telling else set()
    for row in rows:
        cells = row[1]
        first = cells[0].strip().lower() if cells and type(cells[0]) is str else ""
        # In a table of one column, an empty cell is a row with a gap.
        if not first and not is_filled(cells) and (width, len(cells)) != (1, 1):
            empty += 1
        elif first in starts and sorted(_lowered(cells)) == sorted(names):
            if _lowered(cells) != names:
                raise DataError(
                    f"{source.path}: {source.locate(row[0])} repeats the header in another order. "
                    "Give the columns of all rows one order."
                )
            repeated += 1
        else:
            if held is not None:
                yield _fitted(source, held, header, width)
            held = row
            if first in _TOTALS:
                totals += 1
    if held is not None and totals == 1 and width > 1 and _is_totals(held[1]):
        source.notes["total"] = f"Skipped the totals on {source.locate(held[0])}."
    elif held is not None:
        yield _fitted(source, held, header, width)
    if empty:
        source.notes["empty"] = f"Skipped {counted(empty, 'empty row')}."
    if repeated:
        source.notes["repeated"] = f"Skipped {counted(repeated, 'repeat')} of the header."


def _lowered(cells: list[Any]) -> list[str]:
    return [spell(cell).strip().lower() for cell in cells]


def _is_totals(cells: list[Any]) -> bool:
    return spell(cells[0]).strip().lower() in _TOTALS and not any(map(str.isalpha, _filled(cells[1:])))


def _fitted(source: DataFile, row: Row, header: list[Any] | None, width: int) -> Row:
    """The row at the table's width, if it differs only by a separator at the end."""
    number, cells = row
    if len(cells) == width:
        return row
    cut_short = len(cells) < width and (header is None or is_filled(header[len(cells) :]))
    if cut_short or is_filled(cells[width:]):
        raise DataError(
            f"{source.path}: {source.locate(number)} has {counted(len(cells), 'field')} where the table has "
            f"{width}. Mend it (a value that holds the separator needs quotes), "
            "or set --separator or --header-row."
        )
    return number, cells[:width] + [""] * (width - len(cells))
