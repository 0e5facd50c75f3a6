"""Refuses a table with a column in which the model knows no code, since its answers would be guesses."""

from collections import Counter
from collections.abc import Iterable

from learnmart.data.columns import MISSING_MARKS, as_strings
from learnmart.data.dataset import Table
from learnmart.data.names import list_names
from learnmart.data.schema import Column, Schema
from learnmart.errors import UnknownCodesError
from learnmart.models.program import Program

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

    def _knows(self, column: Column, cell: object) -> bool:
        return any(reader.lists(cell) for reader in self._readers[column])
