"""Texts in a graph as one run of numbered symbols, and the words and n-grams in that run.

ONNX cannot fold case or strip accents, but it can look each character up in a table made here, in Python.
Sequences are then found by a hash of 52 bits or more, which is checked to tell the vocabulary apart.
"""

import unicodedata
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from learnmart.models.translation.writer import ModelWriter, Operand, ints, refuse

# Products of two such numbers leave room to add up a thousand of them.
_HASH_FACTORS = 2**26
_LONGEST = 1_000
# Stands for the characters that are not listed, which are mostly Han.
_UNLISTED = "\U0002a6d6"
_PLANES = (
    range(0x3400),
    range(0x4DC0, 0x4E00),
    range(0xA000, 0xD800),
    range(0xE000, 0x20000),
    range(0xE0000, 0xE01F0),
)


class Run(NamedTuple):
    """Two lists of one length: numbered items in their order, and the row that each is in."""

    rows: str
    items: str

    def where(self, writer: ModelWriter, kept: str) -> "Run":
        return Run(*(writer.add("Compress", each, kept, axis=0) for each in self))


class Alphabet:
    """Numbers the characters of a vocabulary from 1. All others share one number for each `kind_of`."""

    def __init__(self, words: Iterable[str], kind_of: Callable[[str], Hashable] = lambda _: None) -> None:
        self.characters = ["", *sorted({" ", *chain.from_iterable(words)})]
        self._numbers = {character: number for number, character in enumerate(self.characters)}
        self._known, self._kind_of = list(self._numbers)[1:], kind_of
        self._kinds: dict[Hashable, int] = {}

    def spell(self, text: str) -> tuple[int, ...]:
        return tuple(map(self._number, text))

    def flags(self, test: Callable[[str], object]) -> np.ndarray:
        """For each number so far, whether its character passes the test."""
        return np.array([bool(character and test(character)) for character in self.characters])

    def read(self, writer: ModelWriter, texts: str, fold: Callable[[str], str]) -> Run:
        """The symbols of a list of texts, folded character by character. Each text gains a last space."""
        usual, listed = self.spell(fold(_UNLISTED)), {"": 0}
        spelled: dict[tuple[int, ...], int] = {(): 0}
        unlisted = spelled.setdefault(usual, 1)
        for character in dict.fromkeys(chain(_assigned(), self._known)):
            if (symbols := self.spell(fold(character))) != usual:
                listed[character] = spelled.setdefault(symbols, len(spelled))
        lengths = np.array([len(symbols) for symbols in spelled], np.int64)

        ended = writer.add("StringConcat", texts, np.array(" ", object))
        options = {"mark": 0, "mincharnum": 1, "pad_value": "", "separators": [""]}
        padded = writer.look_up(
            writer.add("Tokenizer", ended, domain="com.microsoft", **options), listed, unlisted
        )
        rows = writer.add("Unsqueeze", writer.counting(writer.side(padded)), ints(1))
        run = _flattened(writer, rows, padded)
        # A character may fold to several symbols: mark where each one's begin, and count on from there.
        counts = writer.add("Gather", lengths, run.items)
        ends = writer.add("CumSum", counts, np.int64(0))
        starts, places = (
            writer.add("Sub", ends, counts),
            writer.counting(writer.add("Gather", ends, ints(-1))),
        )
        marks = added_up(writer, writer.add("Shape", places), starts, np.int64(1))
        owners = writer.add("CumSum", marks, np.int64(0))
        owners = writer.add("Sub", owners, np.int64(1))
        shifts = writer.add("Sub", writer.add("Gather", lengths.cumsum() - lengths, run.items), starts)
        places = writer.add("Add", places, writer.add("Gather", shifts, owners))
        items = writer.add("Gather", ints(*chain.from_iterable(spelled)), places)
        return Run(writer.add("Gather", run.rows, owners), items)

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
        self._writer = writer
        within = writer.add("Gather", inside, run.items)
        first = writer.add("And", within, writer.add("Not", shifted(writer, within, -1, np.False_)))
        self.rows = writer.add("Compress", run.rows, first, axis=0)
        self.symbols = writer.add("Compress", run.items, within, axis=0)
        first = writer.add("Compress", first, within, axis=0)
        self._owners = writer.add(
            "Sub", writer.add("CumSum", writer.cast(first, np.int64), np.int64(0)), np.int64(1)
        )
        places = writer.counting(writer.add("Shape", first))
        starts = writer.add("Gather", writer.add("Compress", places, first, axis=0), self._owners)
        self.offsets = writer.add("Sub", places, starts)

    def totals(self, values: Operand) -> str:
        """For each stretch, the sum of a whole number for each of its symbols."""
        return added_up(self._writer, self._writer.add("Shape", self.rows), self._owners, values)

    def words(self, numbers: Mapping[tuple[int, ...], int], symbols: int) -> Run:
        """Each stretch's number, by its symbols, or 0."""
        writer, hashes = self._writer, _Hashes(numbers, symbols)
        offsets = writer.add("Min", self.offsets, np.int64(len(hashes.by_place) - 1))
        factors = (
            writer.add("Gather", hashes.by_item, self.symbols),
            writer.add("Gather", hashes.by_place, offsets),
        )
        return Run(self.rows, writer.look_up(self.totals(writer.add("Mul", *factors)), hashes.table, 0))


def find_grams(writer: ModelWriter, run: Run, places: Mapping[tuple[int, ...], int], items: int) -> Run:
    """Every occurrence of these sequences of items within a row, as the sequence's place."""
    hashes, lengths = _Hashes(places, items), {len(gram) for gram in places}
    values = writer.add("Gather", hashes.by_item, run.items)
    total, found = writer.constant(np.int64(0)), []
    for offset in range(max(lengths, default=1)):
        same_row = writer.add("Equal", run.rows, shifted(writer, run.rows, offset, np.int64(-1)))
        term = writer.add("Mul", shifted(writer, values, offset, np.int64(0)), hashes.by_place[offset])
        total = writer.add("Add", total, term)
        if offset + 1 in lengths or not lengths:
            found.append(Run(run.rows, total).where(writer, same_row))
    rows, totals = (writer.add("Concat", *each, axis=0) for each in zip(*found, strict=True))
    grams = Run(rows, writer.look_up(totals, hashes.table, -1))
    return grams.where(writer, writer.add("GreaterOrEqual", grams.items, np.int64(0)))


def interleaved(writer: ModelWriter, rows: str, *lists: str) -> Run:
    """The first item of each list, then the second of each, and so on, leaving out zeros."""
    columns = (writer.add("Unsqueeze", each, ints(1)) for each in lists)
    return _flattened(writer, writer.add("Unsqueeze", rows, ints(1)), writer.side_by_side(*columns))


def shifted(writer: ModelWriter, values: str, by: int, fill: np.generic) -> str:
    """For each entry of a list, the one that is `by` places later."""
    if not by:
        return values
    padding = np.full(abs(by), fill)
    if by < 0:
        return writer.add("Slice", writer.add("Concat", padding, values, axis=0), ints(0), ints(by))
    return writer.add("Slice", writer.add("Concat", values, padding, axis=0), ints(by), ints(2**62))


def added_up(writer: ModelWriter, length: str, places: str, values: Operand, dtype: type = np.int64) -> str:
    """A list of `length` zeros, with each value added at its place."""
    values = writer.add("Expand", values, writer.add("Shape", places))
    return writer.add(
        "ScatterElements", writer.add("Expand", dtype(0), length), places, values, reduction="add"
    )


class _Hashes:
    """A sequence's hash is the sum of each item's random factor times that of its place."""

    def __init__(self, numbers: Mapping[tuple[int, ...], int], items: int) -> None:
        longest = max(map(len, numbers), default=1)
        if longest > _LONGEST:
            refuse(f"its vocabulary holds a word of over {_LONGEST:,} characters")
        random = np.random.default_rng(0)
        self.by_item = (
            random.choice(_HASH_FACTORS, items, replace=False).astype(np.int64) + _HASH_FACTORS // 2
        )
        # Places past the longest sequence count too, so that nothing longer is taken for it.
        self.by_place = np.append(random.integers(1, _HASH_FACTORS, longest), 1).astype(np.int64)
        by_item, by_place = self.by_item.tolist(), self.by_place.tolist()
        self.table = {
            sum(by_item[item] * factor for item, factor in zip(each, by_place, strict=False)): number
            for each, number in numbers.items()
        }
        if len(self.table) < len(numbers):
            refuse("two of its terms have the same hash")


def _flattened(writer: ModelWriter, rows: str, items: str) -> Run:
    rows = writer.add("Expand", rows, writer.add("Shape", items))
    run = Run(*(writer.add("Reshape", each, ints(-1)) for each in (rows, items)))
    return run.where(writer, writer.add("Greater", run.items, np.int64(0)))


@cache
def _assigned() -> Sequence[str]:
    characters = map(chr, chain.from_iterable(_PLANES))
    return [character for character in characters if unicodedata.category(character) != "Cn"]
