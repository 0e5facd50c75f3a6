"""Which spellings are one class."""

from collections import Counter
from collections.abc import Mapping, Sequence

from learnmart.data.schema import Label, class_key, label_key

COMMON_ROWS, COMMON_SHARE = 10, 0.1
"""A spelling with so many rows, and this share of the rows of all like it, is no slip."""


def common_spellings(counts: Mapping[str, int]) -> list[str]:
    totals = Counter[str]()
    for word, count in counts.items():
        totals[label_key(word)] += count
    least = {word: max(COMMON_ROWS, COMMON_SHARE * totals[label_key(word)]) for word in counts}
    return [word for word, count in counts.items() if count >= least[word]]


def respellings(counts: Counter[str], apart: Sequence[Label] = (), ending: str = "") -> dict[str, str]:
    """The commonest spelling for each rarer one, with or without the `ending`. Names in `apart` stay so."""
    key = class_key(apart)
    names, commonest = set(map(key, apart)), dict[str, str]()
    usual = {}
    for word, _ in counts.most_common():
        group = key(word) if key(word) in names else key(word).removesuffix(ending)
        usual[word] = commonest.setdefault(group, word)
    return {word: spelling for word, spelling in usual.items() if word != spelling}
