"""Whether a column only tells rows apart."""

import re
from collections.abc import Callable

from learnmart.data.columns import column_key

ID_NAMES = ("id", "uuid", "guid", "unnamed: 0")

_ID_LIKE_NAME = re.compile(
    r"(?i:[\W_](id|uuid|guid)$|^id[\W_]|^(index|idx|row|row[ _]?(no|number|id))$)|[a-z](Id|ID)$"
)
_ONE_WORD = re.compile("[!-~]+")
_UNIQUE_WORDS_FOR_AN_ID = 50


def is_identifier(name: str, sampler: Callable[[], list[str]], *, measured: bool) -> bool:
    """Judge by the name and a sample of the values. `measured` says that they are numbers or dates."""
    if column_key(name) in ID_NAMES:
        return True
    named = _ID_LIKE_NAME.search(name) is not None
    if measured and not named:
        return False
    sample = sampler()
    if len(sample) < (2 if named else _UNIQUE_WORDS_FOR_AN_ID) or len(set(sample)) < len(sample):
        return False
    return all(map(str.isdigit, sample)) if measured else named or all(map(_ONE_WORD.fullmatch, sample))
