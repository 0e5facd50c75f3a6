"""Find a category in a graph whatever its case and spacing.

ONNX can lower-case strings only through the locale of the machine that runs it, so this uses patterns.
"""

import re
import unicodedata
from collections.abc import Mapping

import numpy as np

from learnmart.models.translation.writer import ModelWriter, ints

SPACE = r"[\s\x0b\x1c-\x1f\x85\p{Z}]"
# RE2 refuses a pattern whose program takes over 8 MB.
_CHARACTERS_AT_ONCE = 50_000
_LONGER_FOLDED = {"ss": "(?:ss|ß)", "i\u0307": "(?:i\u0307|İ)", " ": f"{SPACE}+"}


def spellings_of(key: str) -> str:
    """A pattern for the strings that have this `label_key`."""
    return "".join(
        _LONGER_FOLDED.get(piece) or _forms(piece) for piece in re.findall("(?s)ss|i\u0307|.", key)
    )


def matches(writer: ModelWriter, cells: str, pattern: str) -> str:
    """Whether each cell is the pattern, with any case, and any space round it."""
    return writer.add("RegexFullMatch", cells, pattern=f"(?i){SPACE}*(?:{pattern}){SPACE}*")


def matched(writer: ModelWriter, cells: str, codes: Mapping[str, int], otherwise: str) -> str:
    """For each string in a list, the code of the pattern that it matches. No two may match one string.

    The patterns are numbered, and each bit of the number takes one match, so 1,000 of them take ten.
    """
    patterns = list(codes)
    groups = np.cumsum([len(pattern) for pattern in patterns]) // _CHARACTERS_AT_ONCE
    for group in np.unique(groups):
        numbered = list(enumerate((patterns[place] for place in np.flatnonzero(groups == group)), 1))
        bits = 2 ** np.arange(len(numbered).bit_length())
        found = [matches(writer, cells, "|".join(each for n, each in numbered if n & bit)) for bit in bits]
        stacked = writer.add("Reshape", writer.add("Concat", *found, axis=0), ints(len(bits), -1))
        number = writer.add("MatMul", bits.astype(np.int64), writer.cast(stacked, np.int64))
        table = {n: codes[pattern] for n, pattern in numbered}
        code = writer.look_up(number, table, -1)
        otherwise = writer.add("Where", writer.add("Less", code, np.int64(0)), otherwise, code)
    return otherwise


def _forms(character: str) -> str:
    apart = unicodedata.normalize("NFD", character)
    if apart != character:
        return f"(?:{character}|{apart})"
    return character if character.isalnum() else f"\\x{{{ord(character):x}}}"
