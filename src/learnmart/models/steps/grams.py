"""Texts in a graph as one run of numbered symbols, and the words and n-grams in that run.

ONNX cannot fold case or strip accents, but it can look each character up in a table made here, in Python.
Sequences are then found by a hash of 52 bits or more, which is checked to tell the vocabulary apart. That
takes half to two thirds of the time of joining and looking up strings.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from learnmart.models.steps.blocks import SparseBlock

if TYPE_CHECKING:
    from learnmart.graphs.writer import Operand
    from learnmart.models.steps.writer import ModelWriter

# Products of two such numbers leave room to add up a thousand of them.
_HASH_FACTORS = 2**26
_LONGEST = 1_000
# Stands for the characters that are not listed, which are mostly Han.
_UNLISTED = "\U0002a6d6"
_LISTED = ((0, 0x3400), (0x4DC0, 0x4E00), (0xA000, 0xD800), (0xE000, 0x20000), (0xE0000, 0xE01F0))

Counting = Literal["presence", "logarithm", "count"]
Sequences = Mapping[tuple[int, ...], int]


class Run(NamedTuple):
    """Two lists of one length: numbered items in their order, and the row that each is in."""

    rows: str
    items: str

    def where(self, writer: ModelWriter, kept: str) -> Run:
        return Run(*(writer.add("Compress", each, kept, axis=0) for each in self))

    def same_row(self, writer: ModelWriter, later: int) -> str:
        """For each item, whether the one that is so many places later is in its row."""
        return writer.add("Equal", self.rows, shifted(writer, self.rows, later, -1))


class Alphabet:
    """Numbers the characters of a vocabulary from 1. All others share one number for each `kind_of`."""

    def __init__(self, words: Iterable[str], kind_of: Callable[[str], Hashable] = lambda _: None) -> None:
        self.characters = ["", *sorted({" ", *chain.from_iterable(words)})]
        self._numbers = {character: number for number, character in enumerate(self.characters)}
        self._known, self._kind_of = self.characters[1:], kind_of
        self._kinds: dict[Hashable, int] = {}

    def spell(self, text: str) -> tuple[int, ...]:
        return tuple(map(self._number, text))

    def flags(self, test: Callable[[str], object]) -> np.ndarray:
        """For each number so far, whether its character passes the test."""
        return np.array([bool(character and test(character)) for character in self.characters])

    def read(self, writer: ModelWriter, texts: str, fold: Callable[[str], str]) -> Run:
        """The symbols of the texts, folded character by character. Each text gains a last space."""
        add, usual, listed = writer.add, self.spell(fold(_UNLISTED)), {"": 0}
        spelled: dict[tuple[int, ...], int] = {(): 0}
        unlisted = spelled.setdefault(usual, 1)
        for character in dict.fromkeys(chain(_assigned(), self._known)):
            if (symbols := self.spell(fold(character))) != usual:
                listed[character] = spelled.setdefault(symbols, len(spelled))
        lengths = np.array([len(symbols) for symbols in spelled], np.int64)

        ended = add("StringConcat", add("Reshape", texts, [-1]), writer.string(" "))
        split = add(
            "Tokenizer", ended, domain="com.microsoft", mark=0, mincharnum=1, pad_value="", separators=[""]
        )
        run = flattened(writer, writer.counting(writer.side(split)), writer.look_up(split, listed, unlisted))
        # A character may fold to several symbols: mark where each one's begin, and count on from there.
        counts = add("Gather", lengths, run.items)
        ends = add("CumSum", counts, 0)
        starts, places = add("Sub", ends, counts), writer.counting(add("Gather", ends, [-1]))
        owners = add("Sub", add("CumSum", _added_up(writer, add("Shape", places), starts, 1), 0), 1)
        shifts = add("Sub", add("Gather", lengths.cumsum() - lengths, run.items), starts)
        items = add(
            "Gather", [*chain.from_iterable(spelled)], add("Add", places, add("Gather", shifts, owners))
        )
        return Run(add("Gather", run.rows, owners), items)

    def _number(self, character: str) -> int:
        if character not in self._numbers:
            if (kind := self._kind_of(character)) not in self._kinds:
                self._kinds[kind] = len(self.characters)
                self.characters.append(character)
            self._numbers[character] = self._kinds[kind]
        return self._numbers[character]


class Stretches:
    """The unbroken stretches of the symbols that are `inside`; no text may end in one."""

    def __init__(self, writer: ModelWriter, run: Run, inside: np.ndarray) -> None:
        self._writer, self._symbols, add = writer, len(inside), writer.add
        within = add("Gather", inside, run.items)
        first = add("And", within, add("Not", shifted(writer, within, -1, False)))
        self.rows = add("Compress", run.rows, first, axis=0)
        self.symbols = add("Compress", run.items, within, axis=0)
        first = add("Compress", first, within, axis=0)
        self._owners = add("Sub", add("CumSum", writer.cast(first, np.int64), 0), 1)
        places = writer.counting(add("Shape", first))
        self.offsets = add("Sub", places, add("Gather", add("Compress", places, first, axis=0), self._owners))

    def totals(self, values: Operand) -> str:
        """For each stretch, the sum of a whole number for each of its symbols."""
        return _added_up(self._writer, self._writer.add("Shape", self.rows), self._owners, values)

    def words(self, numbers: Sequences) -> Run:
        """Each stretch's number, by its symbols, or 0."""
        add, (by_item, by_place, table) = self._writer.add, _hashed(self._writer, numbers, self._symbols)
        offsets = add("Min", self.offsets, len(by_place) - 1)
        terms = add("Mul", add("Gather", by_item, self.symbols), add("Gather", by_place, offsets))
        return Run(self.rows, self._writer.look_up(self.totals(terms), table, 0))


def find_grams(writer: ModelWriter, run: Run, places: Sequences, items: int) -> Run:
    """Every occurrence of these sequences of items within a row, as the sequence's place."""
    add, lengths = writer.add, {len(gram) for gram in places} or {1}
    by_item, by_place, table = _hashed(writer, places, items)
    values, total, found = add("Gather", by_item, run.items), writer.constant(0), []
    for offset in range(max(lengths)):
        total = add("Add", total, add("Mul", shifted(writer, values, offset, 0), by_place[offset]))
        if offset + 1 in lengths:
            found.append(Run(run.rows, total).where(writer, run.same_row(writer, offset)))
    rows, totals = (add("Concat", *each, axis=0) for each in zip(*found, strict=True))
    grams = Run(rows, writer.look_up(totals, table, -1))
    return grams.where(writer, add("GreaterOrEqual", grams.items, 0))


def weighed(
    writer: ModelWriter, texts: str, grams: Run, weights: np.ndarray, counting: Counting, order: int | None
) -> SparseBlock:
    """The weight of each row's terms, by their counts, and with `order` scaled to that norm."""
    add, size, height = writer.add, len(weights), writer.side(texts)
    cells, _, _, counts = writer.add_several(
        4, "Unique", add("Add", add("Mul", grams.rows, size), grams.items)
    )
    rows, places = add("Div", cells, size), add("Mod", cells, size)
    values, counts = add("Gather", writer.doubles(weights), places), writer.doubles(counts)
    if counting == "logarithm":
        counts = add("Add", add("Log", counts), 1.0)
    if counting != "presence":
        values = add("Mul", values, counts)
    if order:
        totals = _added_up(writer, height, rows, add("Pow", add("Abs", values), float(order)), 0.0)
        values = add("Div", values, add("Gather", add("Max", add("Pow", totals, 1 / order), 1e-300), rows))
    return SparseBlock(rows, places, values, height, size)


def flattened(writer: ModelWriter, rows: str, items: str) -> Run:
    """A matrix of items, with the row that each of its lines is in, as a run. Zeros are left out."""
    rows = writer.add("Expand", writer.add("Unsqueeze", rows, [1]), writer.add("Shape", items))
    run = Run(writer.add("Reshape", rows, [-1]), writer.add("Reshape", items, [-1]))
    return run.where(writer, writer.add("Greater", run.items, 0))


def shifted(writer: ModelWriter, values: str, by: int, fill: int) -> str:
    """For each entry of a list, the one that is `by` places later."""
    if not by:
        return values
    if by < 0:
        return writer.add("Slice", writer.add("Concat", np.full(-by, fill), values, axis=0), [0], [by])
    return writer.add("Slice", writer.add("Concat", values, np.full(by, fill), axis=0), [by], [2**62])


def _added_up(writer: ModelWriter, length: str, places: str, values: Operand, zero: float = 0) -> str:
    """A list of `length` zeros, with each value added at its place."""
    values = writer.add("Expand", values, writer.add("Shape", places))
    return writer.add("ScatterElements", writer.add("Expand", zero, length), places, values, reduction="add")


def _hashed(
    writer: ModelWriter, numbers: Sequences, items: int
) -> tuple[list[int], list[int], dict[int, int]]:
    """A random factor for each item and each place, and the numbers by the sum of those factors' products."""
    if (longest := max(map(len, numbers), default=1)) > _LONGEST:
        writer.refuse(f"its vocabulary holds a word of over {_LONGEST:,} characters")
    random = np.random.default_rng(0)
    by_item = (random.choice(_HASH_FACTORS, items, replace=False) + _HASH_FACTORS // 2).tolist()
    # Places past the longest sequence count too, so that nothing longer is taken for it.
    by_place = [*random.integers(1, _HASH_FACTORS, longest).tolist(), 1]
    table = {
        sum(by_item[item] * factor for item, factor in zip(each, by_place, strict=False)): number
        for each, number in numbers.items()
    }
    if len(table) < len(numbers):
        writer.refuse("two of its terms have the same hash")
    return by_item, by_place, table


@cache
def _assigned() -> Sequence[str]:
    characters = (chr(point) for start, end in _LISTED for point in range(start, end))
    return [character for character in characters if unicodedata.category(character) != "Cn"]
