"""Columns with only spaces between them, told apart from lines of prose."""

import bisect
import itertools
import re
from collections import Counter
from collections.abc import Callable, Collection

from learnmart.data.columns import column_key
from learnmart.data.sources.grid import has_header_over_numbers, is_rule, number_columns
from learnmart.data.sources.quoting import SPACES, split_fields

Splitter = Callable[[str], list[str] | None]
"""A line's fields, or None if it cannot be split."""

Span = tuple[int, int]

_WORD = re.compile(r"\S+")
_PADDING = re.compile(r"[^\s.!?] {2,}\S")  # some typists put two spaces after a sentence
_WIDEST_PRINTOUT = 2_000


def split_at_spaces(line: str) -> list[str] | None:
    return split_fields(line, SPACES)


def space_splitter(head: list[str], known_names: Collection[str]) -> Splitter | None:
    """How to split lines like these, if they are a table."""
    lines = [line.rstrip() for line in head if line.strip() and not is_rule([line])]
    if len(lines) < 3:
        return None
    rows = [split_at_spaces(line) or [] for line in lines]
    width, count = Counter(map(len, rows)).most_common(1)[0]
    padded = 2 * sum(_PADDING.search(line) is not None for line in lines) > len(lines)
    if padded and count < len(rows) and (by_place := _printout_splitter(lines)):
        return by_place
    if width < 2 or count < 0.8 * (len(rows) - 1):
        return None
    even = [row for row in rows if len(row) == width]
    header = ["", *rows[0]] if len(rows[0]) == width - 1 > 1 else even[0]  # R names no column of row names
    named = not set(known_names).isdisjoint(map(column_key, header))
    quoted = lines[0] == " ".join(f'"{name}"' for name in rows[0])
    numeric = 2 * len(number_columns(even[1:])) > width
    regular = count >= len(rows) - 1 and len(rows[0]) > 1
    table = (
        named or numeric or (regular and (padded or quoted or has_header_over_numbers([header, *even[1:]])))
    )
    return split_at_spaces if table else None


def _printout_splitter(lines: list[str]) -> Splitter | None:
    """For a printed table, whose values may hold spaces or be blank: its columns are where the ink is."""
    if max(map(len, lines)) > _WIDEST_PRINTOUT or '"' in lines[0]:
        return None
    ink = "".join(
        " " if set(marks) == {" "} else "x" for marks in itertools.zip_longest(*lines, fillvalue=" ")
    )
    spans = _joined([word.span() for word in _WORD.finditer(ink)], lines)
    starts = [start for start, _ in spans]

    def split(line: str) -> list[str] | None:
        cells = [""] * len(spans)
        for word in _WORD.finditer(line):
            place = bisect.bisect_left(starts, word.end()) - 1
            # A value that is wider than those above may reach into a gap, but not across it.
            if place < 0 or word.start() >= spans[place][1] or (place and word.start() < spans[place - 1][1]):
                return split_at_spaces(line)
            cells[place] += f" {word[0]}" if cells[place] else word[0]
        return cells

    rows = [split(line) or [] for line in lines]
    return split if len(spans) > 1 and has_header_over_numbers(rows) else None


def _joined(spans: list[Span], lines: list[str]) -> list[Span]:
    """Join the parts of columns, such as a date and its time, or the two words of a name."""

    def cells(span: Span) -> list[str]:
        return [line[span[0] : span[1]].ljust(span[1] - span[0]) for line in lines]

    place = 0
    while place < len(spans):
        name, *values = cells(spans[place])
        before = place > 0 and spans[place][0] - spans[place - 1][1] == 1
        after = place + 1 < len(spans) and spans[place + 1][0] - spans[place][1] == 1
        filled = [value.strip() for value in values if value.strip()]
        index = place == 0 and all(map(str.isdecimal, filled))
        # The second words of a name and of a few values can line up by chance.
        chance = before and 2 * len(filled) <= len(values) and all(value[0].isalpha() for value in filled)
        if index or (name.strip() and filled and not chance) or not (before or after):
            place += 1
            continue
        flush_right = after and not any(cell.endswith(" ") for cell in cells(spans[place + 1]))
        if before and not flush_right:
            place -= 1
        spans[place : place + 2] = [(spans[place][0], spans[place + 1][1])]
    return spans
