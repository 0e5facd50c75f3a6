"""How a text file separates and quotes its fields, judged by its first lines."""

import csv
import functools
import re
from collections import Counter
from dataclasses import dataclass

from learnmart.data.options import ReadOptions
from learnmart.data.sources.aligned import Splitter, space_splitter, split_at_spaces
from learnmart.data.sources.base import BATCH_BYTES
from learnmart.data.sources.grid import HEAD_ROWS, known_names, number_columns
from learnmart.data.sources.quoting import SPACES, split_fields
from learnmart.errors import UsageError

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}

_ESCAPE = re.compile(r"""\\(?:(")|(['\\]))""")
_FEWEST_IN_SINGLE_QUOTES = 10
"""With fewer values, all in single quotes, the marks are taken for quoting only if the rows need it."""


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str = "double"
    splitter: Splitter | None = None
    """For what the csv module cannot read. With one, a value cannot span lines."""
    stated: bool = False
    """The first line only names the separator, for Excel."""


def detect_dialect(head: list[str], usual: str, options: ReadOptions) -> Dialect:
    stated = re.fullmatch(r'"?sep=(.)"?\s*', head[0]) if head and (options.header_row or 0) < 2 else None
    separator = options.separator or (stated[1] if stated else _likeliest_separator(head))
    if separator and (len(separator) != 1 or separator in '"\r\n'):
        raise UsageError(f"The separator {separator!r} is not one plain character. Try ';' or 'tab'.")
    if options.separator == SPACES:
        plain = str.split if options.quote == "none" else None
        return Dialect(
            SPACES, splitter=plain or space_splitter(head, known_names(options)) or split_at_spaces
        )
    if not (options.separator or stated) and (by_spaces := _by_spaces(head, separator, options)):
        return Dialect(SPACES, splitter=by_spaces)
    separator = separator or usual
    quote = options.quote or _likeliest_quote(head[bool(stated) :], separator)
    splitter = functools.partial(split_fields, separator=separator) if quote == "single" else None
    return Dialect(separator, quote, splitter, bool(stated))


def with_doubled_quotes(line: str) -> str:
    """Spark, R and MySQL put a backslash before a quotation mark, where others double it."""
    return _ESCAPE.sub(r"\1\1\2", line)


def head_rows(head: list[str], separator: str) -> list[list[str]]:
    return [cells for cells in csv.reader(head, delimiter=separator, skipinitialspace=True) if cells]


def _likeliest_separator(head: list[str]) -> str | None:
    # csv.Sniffer and CleverCSV both take the commas of long prose for the separator.
    def fit(separator: str) -> tuple[float, bool, bool]:
        widths = Counter(map(len, head_rows(head, separator)))
        width, count = widths.most_common(1)[0] if widths else (1, 0)
        if width == 1 or 2 * count < widths.total():
            return 0, False, False
        # A wrong separator can pair the wrong quotes, and so swallow the lines that would count against it.
        sound = _quoting_holds(head, separator)
        evenness = count / widths.total() * (1 if sound or separator == "\t" else 0.75)
        # In a tie, the commas are more likely decimal marks or punctuation.
        return evenness, sound, separator != ","

    best = max(SEPARATORS, key=fit)
    return best if fit(best)[0] else None


def _by_spaces(head: list[str], rival: str | None, options: ReadOptions) -> Splitter | None:
    if options.like is not None and options.like.kind == "text" and not options.text:
        return None
    # A rival that the first line has too is the separator, unless spaces part it into far more numbers.
    if rival and rival in next((line for line in head if line.strip()), ""):
        rows = [split_at_spaces(line) or [] for line in head if line.strip()]
        theirs = head_rows(head, rival)
        if len(set(map(len, rows))) > 1 or len(number_columns(rows[1:])) <= min(map(len, theirs)):
            return None
    return space_splitter(head, known_names(options))


def _likeliest_quote(head: list[str], separator: str) -> str:
    sound = _quoting_holds(head, separator)
    lines = [line for line in head if line.strip()]
    if not sound and _quoting_holds(list(map(with_doubled_quotes, head)), separator):
        return "backslash"
    if any("'" in line for line in lines):
        rows = [split_fields(line, separator) for line in lines]
        widths = {len(row) if row else None for row in rows}
        if len(widths) == 1 and None not in widths:
            usual = head_rows(head, separator)
            if len(set(map(len, usual))) > 1 or _has_column_in_single_quotes(usual[1:]):
                return "single"
    # Tab-separated files often leave quotation marks as they are, with no quoting at all.
    return "double" if sound or separator != "\t" else "none"


def _has_column_in_single_quotes(rows: list[list[str]]) -> bool:
    def enclosed(cell: str) -> bool:
        return len(cell) > 1 and cell[0] == cell[-1] == "'"

    columns = ([cell.strip() for cell in cells if cell.strip()] for cells in zip(*rows, strict=True))
    return any(len(cells) >= _FEWEST_IN_SINGLE_QUOTES and all(map(enclosed, cells)) for cells in columns)


def _quoting_holds(head: list[str], separator: str) -> bool:
    try:
        list(csv.reader([*head, ""], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error as error:
        return "end of data" in str(error) and (len(head) > HEAD_ROWS or sum(map(len, head)) >= BATCH_BYTES)
    return True
