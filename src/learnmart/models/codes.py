"""Refuses a table with a column in which the model knows no code, since its answers would be guesses."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from learnmart.data.columns import MISSING_MARKS, as_strings
from learnmart.data.dataset import Table
from learnmart.data.names import list_names
from learnmart.data.schema import Column, Schema
from learnmart.errors import UnknownCodesError
from learnmart.models.program import Program
from learnmart.models.steps.spellings import is_among

if TYPE_CHECKING:
    from learnmart.models.steps.writer import ModelWriter

MIN_REPEATS = 10
"""A model keeps no rare code, so a few new ones prove nothing, nor do many that occur once, as names do."""


class CodeCheck:
    """Judges the columns that a program reads only as codes. A code is known if any step knows it."""

    def __init__(self, program: Program, inputs: Schema) -> None:
        readers = {column: program.readers.get(column.key, []) for column in inputs.columns}
        self._readers = {
            column: own for column, own in readers.items() if own and all(each.takes_codes for each in own)
        }
        self.columns = list(self._readers)

    def unknown(self, pieces: Iterable[Table]) -> dict[str, Counter[str]]:
        """The codes of each column that fails, by its name. It reads no further than it must."""
        doubted = {column: Counter[str]() for column in self.columns}
        for table in pieces:
            first_row = table.frame.iloc[0].tolist()
            for column, place in zip(list(doubted), table.require(list(doubted)), strict=True):
                # The first row nearly always settles it.
                if self._knows(column, first_row[place]):
                    del doubted[column]
                    continue
                counts = as_strings(table.frame.iloc[:, place]).value_counts().to_dict()
                doubted[column].update(
                    {code: n for code, n in counts.items() if code.strip() not in MISSING_MARKS}
                )
                if any(self._knows(column, code) for code in counts):
                    del doubted[column]
            if not doubted:
                break
        return {
            each.name: codes for each, codes in doubted.items() if codes.total() - len(codes) >= MIN_REPEATS
        }

    def require_known(self, pieces: Iterable[Table]) -> None:
        for name, codes in self.unknown(pieces).items():
            raise UnknownCodesError(
                f"The model knows none of the codes in {name!r}, such as "
                f"{list_names([code[:40] for code, _ in codes.most_common(3)])}, so it could only guess. "
                "Map them to its own, or insist with --allow-unknown-codes (model.allowing_unknown_codes())."
            )

    def write(self, writer: ModelWriter, results: str) -> str:
        """The results, in a graph that fails on a batch that `require_known` would refuse."""
        add = writer.add
        read = {each.key: writer.read([each]) for own in self._readers.values() for each in own}

        def judged(column: Column) -> str:
            listed = writer.side_by_side(*(r.write_lists(writer, read[r.key]) for r in self._readers[column]))
            known = writer.cast(add("ReduceMax", writer.cast(listed, np.uint8)), bool)
            return writer.unless(known, lambda: _write_refusal(writer, column))

        few = add("LessOrEqual", writer.side(results), MIN_REPEATS)
        return add("Add", results, writer.unless(few, lambda: add("Sum", *map(judged, self.columns))))

    def _knows(self, column: Column, cell: object) -> bool:
        return any(reader.lists(cell) for reader in self._readers[column])


def _write_refusal(writer: ModelWriter, column: Column) -> str:
    """A zero. ONNX cannot raise an error, so this reads past a list, in a node whose name is the message."""
    add, cells = writer.add, writer.add("Reshape", column.name, [-1])
    gaps = add("IsNaN", cells) if column.type == "number" else is_among(writer, cells, MISSING_MARKS)
    codes = add("Compress", cells, add("Not", gaps))
    repeats = add("Sub", add("Shape", codes), add("Shape", add("Unique", codes)))
    message = (
        f"The model knows none of the codes in {column.name!r}, so it could only guess. "
        "Map them to its own, or export it with --allow-unknown-codes."
    )
    return add("Gather", [0.0], add("Div", repeats, MIN_REPEATS), name=message)
