"""How alike two names are: of columns, or of the categories in them. Light to import."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib import resources

import numpy as np

from learnmart.data.mapping import code_key

# Signs are words too, or `<50` and `>50`, and `A+` and `A-`, would be the same.
_WORD = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+|[<>+%]|-$")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?i:(?<=north|south)(?=east|west))")
_FILLERS = frozenset(["a", "an", "the", "of", "in", "at", "on", "to", "by", "per", "for", "is", "has", "and"])
_NUMERALS = "zero one two three four five six seven eight nine ten eleven twelve"
_SAME_AS = {word: str(number) for number, word in enumerate(_NUMERALS.split())} | {"%": "percent"}
_TRUTHS = dict.fromkeys(("yes", "y", "t", "on", "ja", "oui", "si", "sí"), "1") | dict.fromkeys(
    ("no", "n", "f", "off", "nein", "non"), "0"
)
# Names past this are sentences, and comparing them costs the square of their length.
_MOST_WORDS, _MOST_LETTERS = 8, 80

# How much of a word's likeness is kept by each way of writing it otherwise.
_SYNONYM, _SHORTENED, _LETTERS_LEFT_OUT, _INITIAL = 0.85, 0.85, 0.7, 0.5
_RUN_TOGETHER = 0.75


@lru_cache(maxsize=2**16)
def words_of(name: str) -> tuple[str, ...]:
    """A name's words, without case, accents, plurals and fillers."""
    spaced = unicodedata.normalize("NFKD", _CAMEL.sub(" ", name[:_MOST_LETTERS])).casefold()
    words = _WORD.findall("".join(letter for letter in spaced if not unicodedata.combining(letter)))
    telling = [word for word in words[:-1] if word not in _FILLERS] + words[-1:]
    return tuple(_SAME_AS.get(word) or _singular(word) for word in telling[:_MOST_WORDS])


def truth_of(code: str) -> str | None:
    """`1` or `0` for the many ways to write yes and no."""
    key = code_key(code)
    return key if key in ("0", "1") else _TRUTHS.get(key)


def meaning_of(word: str) -> str:
    """The word that stands for all of this one's synonyms."""
    return _synonyms().get(word, word)


def similarities(ours: Sequence[str], theirs: Sequence[str]) -> np.ndarray:
    """From 0 to 1 for each pair. Only the same words in the same order give 1."""
    by_start = defaultdict(list)
    for place, name in enumerate(theirs):
        for start in _starts(name):
            by_start[start].append(place)
    table = np.zeros((len(ours), len(theirs)))
    for row, name in zip(table, ours, strict=True):
        for place in {place for start in _starts(name) for place in by_start[start]}:
            row[place] = _similarity(words_of(name), words_of(theirs[place]))
    return table


@lru_cache(maxsize=2**16)
def _starts(name: str) -> frozenset[str]:
    """Names with none of these in common have nothing in common."""
    words = words_of(name)
    return frozenset(each for word in words for each in (word[0], meaning_of(word)))


@lru_cache(maxsize=2**16)
def _similarity(one: tuple[str, ...], other: tuple[str, ...]) -> float:
    if "".join(one) == "".join(other):
        return 1.0
    pairs = sorted(
        ((_word_similarity(a, b), i, j) for i, a in enumerate(one) for j, b in enumerate(other)), reverse=True
    )
    total, left, right = 0.0, set(one), set(other)
    for likeness, i, j in pairs:
        if likeness and one[i] in left and other[j] in right:
            total += likeness
            left, right = left - {one[i]}, right - {other[j]}
    # `sensor 1` is not `sensor 2`, nor is `under 50` `over 50`.
    if all(any(not word[0].isalpha() for word in rest) for rest in (left, right)):
        return 0.0
    # A name that only adds words, such as a unit or a table's prefix, loses less than one that swaps them.
    by_words = 0.95 * total / (0.65 * min(len(one), len(other)) + 0.35 * max(len(one), len(other)))
    if _abbreviates("".join(one), other) or _abbreviates("".join(other), one):
        return max(by_words, _RUN_TOGETHER)
    return by_words


@lru_cache(maxsize=2**16)
def _word_similarity(one: str, other: str) -> float:
    if one == other:
        return 1.0
    if meaning_of(one) == meaning_of(other):
        return _SYNONYM
    short, long = sorted((one, other), key=len)
    if short[0] != long[0] or not short.isalpha():
        return 0.0
    if len(short) == 1:
        return _INITIAL
    # The same stem with another ending counts as shortened: married and marriage.
    if long.startswith(short[: max(5, len(short) - 2)]):
        return _SHORTENED if len(short) > 2 else _LETTERS_LEFT_OUT
    # Abbreviations drop vowels: amt, qty, hrs. This keeps `rate` from being one of `rebate`.
    return _LETTERS_LEFT_OUT if set(short[1:]).isdisjoint("aeiou") and _is_among(short, f"{long}s") else 0.0


def _abbreviates(letters: str, words: tuple[str, ...]) -> bool:
    """Whether `letters` are the starts of several words run together, as in `bp` and `restecg`."""
    if len(words) < 2 or letters[0] != words[0][0] or not _is_among(letters, "".join(words)):
        return False

    @cache
    def spells(at: int, word: int) -> bool:
        if word == len(words) or at == len(letters):
            return word == len(words) and at == len(letters)
        whole = words[word]
        lengths = range(1 if whole.isalpha() else len(whole), len(whole) + 1)
        return any(letters.startswith(whole[:n], at) and spells(at + n, word + 1) for n in lengths)

    return spells(0, 0)


def _is_among(letters: str, word: str) -> bool:
    rest = iter(word)
    return all(letter in rest for letter in letters)


def _singular(word: str) -> str:
    if len(word) > 4 and word.endswith("ies"):
        return f"{word[:-3]}y"
    return word[:-1] if len(word) > 3 and word.endswith("s") and word[-2] not in "sui" else word


@cache
def _synonyms() -> dict[str, str]:
    lines = resources.files(__package__).joinpath("synonyms.txt").read_text("utf-8").splitlines()
    groups = [line.split() for line in lines if not line.startswith("#")]
    return {word: group[0] for group in groups for word in group}
