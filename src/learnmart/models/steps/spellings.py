"""Find a category whatever its case and spacing, and a code whatever zeros it has lost or gained.

ONNX can lower-case strings only through the locale of the machine that runs it, so a graph uses patterns.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from learnmart.data.schema import by_number, label_key, plain_number

if TYPE_CHECKING:
    from learnmart.models.steps.writer import ModelWriter

_SPACE = r"[\s\x0b\x1c-\x1f\x85\p{Z}]"
_NUMBER = r"[+-]?(?:\d{1,99}\.?\d{0,99}|\.\d{1,99})(?:e[+-]?\d\d?)?"
_TRUTH = {"1": "true", "0": "false"}
# RE2 refuses a pattern whose program takes over 8 MB.
_CHARACTERS_AT_ONCE = 50_000


class Coder:
    """Finds categories by their exact spelling, else whatever their case and spacing, else as numbers."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names, self.gap, self.other = names, len(names), len(names) + 1
        self._exact = {name: code for code, name in enumerate(names)}
        self._folded = {"": self.gap} | {label_key(name): code for name, code in self._exact.items()}
        self._numbers = by_number(self._folded)

    def __call__(self, values: Any) -> np.ndarray:
        """The codes of a column of strings."""
        places, distinct = values.array.factorize()
        return np.array([*map(self.find, distinct.tolist()), self.gap])[places]

    def find(self, name: str) -> int:
        if name in self._exact:
            return self._exact[name]
        key = label_key(name)
        return self._folded[key] if key in self._folded else self._numbers.get(plain_number(key), self.other)

    def write(self, writer: ModelWriter, cells: str) -> str:
        """`find` in a graph."""
        patterns = {
            _spellings_of(key): code for key, code in self._folded.items() if key not in self._numbers
        }

        def find(distinct: str) -> str:
            codes = _matched(
                writer, distinct, patterns, _numbered(writer, distinct, self._numbers, self.other)
            )
            exact = writer.look_up(distinct, self._exact, -1)
            return writer.add("Where", writer.add("Less", exact, 0), codes, exact)

        return _by_distinct(writer, cells, find)


def place_of(writer: ModelWriter, cells: str, keys: Sequence[str]) -> str:
    """The position of each string's `code_key` among the keys, else of its number, or -1."""
    patterns, numbers = {}, by_number({key: place for place, key in enumerate(keys)})
    for place, key in enumerate(keys):
        pattern = _spellings_of(key)
        if key.removeprefix("-").isdecimal():
            pattern += r"(?:\.0+)?"
        patterns[f"{pattern}|{_TRUTH[key]}" if key in _TRUTH else pattern] = place
    patterns.pop("", None)

    def find(distinct: str) -> int | str:
        return _matched(writer, distinct, patterns, _numbered(writer, distinct, numbers, -1))

    return _by_distinct(writer, cells, find)


def is_among(writer: ModelWriter, cells: str, words: Sequence[str]) -> str:
    """Whether each string is one of these, with any space around it."""
    return _matches(writer, cells, f"(?-i:{'|'.join(map(re.escape, words))})")


def parsed(writer: ModelWriter, cells: str) -> str:
    """The number that each string spells, or NaN."""
    spelled = writer.add("Where", _matches(writer, cells, _NUMBER), cells, writer.string("nan"))
    for digit, word in _TRUTH.items():
        spelled = writer.add("Where", _matches(writer, cells, word), writer.string(digit), spelled)
    return writer.doubles(spelled)


def _numbered(writer: ModelWriter, cells: str, numbers: Mapping[Any, int], otherwise: int) -> int | str:
    """For each string in a list, the code of its `plain_number`."""
    patterns, zero, point = {}, _forms_of("0"), _forms_of(".")
    for number, code in numbers.items():
        digits = number.removeprefix("-")
        sign = "" if digits == number else _forms_of("-")
        ending = f"{zero}*" if "." in digits else f"(?:{point}{zero}*)?"
        patterns[f"{sign}{zero}*{_spellings_of(digits)}{ending}"] = code
    return _matched(writer, cells, patterns, otherwise)


def _by_distinct(writer: ModelWriter, cells: str, find: Callable[[str], Any]) -> str:
    distinct, _, places = writer.once(("distinct", cells), writer.add_several, 3, "Unique", cells)
    codes = writer.add("Expand", find(distinct), writer.add("Shape", distinct))
    return writer.add("Unsqueeze", writer.add("Gather", codes, places), [1])


def _matches(writer: ModelWriter, cells: str, pattern: str) -> str:
    """Whether each cell is the pattern, with any case, and any space round it."""
    return writer.add("RegexFullMatch", cells, pattern=f"(?i){_SPACE}*(?:{pattern}){_SPACE}*")


def _matched(writer: ModelWriter, cells: str, codes: Mapping[str, int], otherwise: int | str) -> int | str:
    """For each string in a list, the code of the pattern that it matches. No two may match one string.

    The patterns are numbered, and each bit of the number takes one match, so 1,000 of them take ten.
    """
    patterns = list(codes)
    groups = np.cumsum([len(pattern) for pattern in patterns]) // _CHARACTERS_AT_ONCE
    for group in np.unique(groups):
        numbered = list(enumerate((patterns[place] for place in np.flatnonzero(groups == group)), 1))
        bits = [2**power for power in range(len(numbered).bit_length())]
        found = [_matches(writer, cells, "|".join(each for n, each in numbered if n & bit)) for bit in bits]
        stacked = writer.add("Reshape", writer.add("Concat", *found, axis=0), [len(bits), -1])
        number = writer.add("MatMul", bits, writer.cast(stacked, np.int64))
        code = writer.look_up(number, {n: codes[pattern] for n, pattern in numbered}, -1)
        otherwise = writer.add("Where", writer.add("Less", code, 0), otherwise, code)
    return otherwise


def _spellings_of(key: str) -> str:
    """A pattern for the strings that have this `label_key`."""
    return "".join(f"{_SPACE}+" if piece == " " else _forms_of(piece) for piece in _pieces().findall(key))


@cache
def _pieces() -> re.Pattern[str]:
    """Finds the longest run that one character can stand for, or else a character."""
    longer = sorted((piece for piece in _other_forms() if len(piece) > 1), key=len, reverse=True)
    return re.compile("|".join([*map(re.escape, longer), "."]))


@cache
def _forms_of(piece: str) -> str:
    whole = _other_forms().get(piece, "") + (piece if len(piece) == 1 else "")
    pattern = "[" + "".join(each if each.isalnum() else f"\\x{{{ord(each):x}}}" for each in whole) + "]"
    apart = unicodedata.normalize("NFD", piece) if len(piece) == 1 else piece
    return pattern if len(apart) == 1 else f"(?:{pattern}|{''.join(map(_forms_of, apart))})"


@cache
def _other_forms() -> dict[str, str]:
    """For a piece of a key, the characters that stand for it: ２ and ² for 2, and ß for ss."""
    forms: dict[str, str] = {}
    for character in map(chr, range(128, 2**16)):
        plain = unicodedata.is_normalized("NFKC", character) and character.casefold() == character
        if not plain and (piece := label_key(character)) not in ("", character):
            forms[piece] = forms.get(piece, "") + character
    return forms
