"""The effect of a word on a text's outputs: how much they change when it is taken away."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, Texts
from learnmart.data.schema import label_key
from learnmart.data.scripts import UNSPACED

Outputs = Callable[[Dataset], np.ndarray]

# Marks, such as Devanagari's vowel signs, are no part of `\w`, so a word is what lies between separators.
_WORD = re.compile(
    rf"[{UNSPACED}]|(?:[^\s\x00-/:-@\[-`{{-\xbf\u2000-\u206f\u3000-\u303f\uff01-\uff0f\uff1a-\uff1f{UNSPACED}]|(?<=\w)['’](?=\w))+"
)
PASSAGE_WORDS = 16
MAX_CHARACTERS = 100_000


def word_effects(
    outputs: Outputs, text: str, place: int, shown: float, tried: int, *, by_passages: bool = False
) -> tuple[list[str], np.ndarray]:
    """The words, and for each `shown` less the output at `place` once it is taken away wherever it stands.

    Of more than `tried`, only the weightiest are. They are found in passages, which suits a model that
    counts words, or else by taking words away in groups.
    """
    spellings = {label_key(word): word for word in reversed(words_of(text))}
    keys = list(dict.fromkeys(map(label_key, words_of(text))))
    if by_passages and len(keys) > tried:
        keys = _effects_in_passages(outputs, words_of(text), place).abs().nlargest(tried).index.tolist()
    while keys:
        groups = [
            keys[each[0] : each[-1] + 1] for each in np.array_split(range(len(keys)), min(tried, len(keys)))
        ]
        effects = shown - outputs(Texts(without_words(text, group) for group in groups))[:, place]
        if len(groups) == len(keys):
            return [spellings[key] for key in keys], effects
        keys = [key for at in np.sort(np.argsort(-np.abs(effects))[: tried // 4]) for key in groups[at]]
    return [], np.zeros(0)


def _effects_in_passages(outputs: Outputs, words: list[str], place: int) -> pd.Series:
    """For each word's key, the sum of its effects on the short passages that it stands in."""
    passages = [words[start : start + PASSAGE_WORDS] for start in range(0, len(words), PASSAGE_WORDS)]
    shortened = (" ".join(each[:at] + each[at + 1 :]) for each in passages for at in range(len(each)))
    whole = outputs(Texts(map(" ".join, passages)))[:, place].repeat(PASSAGE_WORDS)[: len(words)]
    return pd.Series(whole - outputs(Texts(shortened))[:, place]).groupby(list(map(label_key, words))).sum()


def words_of(text: str) -> list[str]:
    return _WORD.findall(text[:MAX_CHARACTERS])


def without_words(text: str, words: Sequence[str]) -> str:
    keys = set(map(label_key, words))
    return _WORD.sub(lambda found: "" if label_key(found[0]) in keys else found[0], text[:MAX_CHARACTERS])
