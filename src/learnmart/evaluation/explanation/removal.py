"""The effect of a column or a word on a row's outputs: how much they change when it is taken away."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, Table, Texts
from learnmart.data.schema import Column, Schema, label_key
from learnmart.data.scripts import UNSPACED
from learnmart.errors import DataError, ModelError

Outputs = Callable[[Dataset], np.ndarray]

# Marks, such as Devanagari's vowel signs, are no part of `\w`, so a word is what lies between separators.
_WORD = re.compile(
    rf"[{UNSPACED}]|(?:[^\s\x00-/:-@\[-`{{-\xbf\u2000-\u206f\u3000-\u303f\uff01-\uff0f\uff1a-\uff1f{UNSPACED}]|(?<=\w)['’](?=\w))+"
)
PASSAGE_WORDS = 16
_CELLS_AT_ONCE = 2**23
MAX_CHARACTERS = 100_000


def column_effects(
    outputs: Outputs,
    rows: Table,
    inputs: Schema,
    places: np.ndarray,
    shown: np.ndarray,
    examples: Table | None,
) -> np.ndarray:
    """For each row and column, `shown` less the output at the row's place once the column is taken away.

    A column becomes a gap or, given `examples`, their usual value. All do if the model refuses a gap.
    """
    frame, count = rows.select(inputs.columns), len(rows)

    def effects(fills: Sequence[Any]) -> np.ndarray:
        # A run takes time for each column however few its rows are, so one run tries many columns.
        found, step = [], max(_CELLS_AT_ONCE // frame.size, 1)
        for first in range(0, len(fills), step):
            tried = range(first, min(first + step, len(fills)))
            copies = frame.take(np.tile(np.arange(count), len(tried))).reset_index(drop=True)
            for copy, at in enumerate(tried):
                copies.iloc[copy * count : (copy + 1) * count, at] = fills[at]
            without = outputs(Table(copies, inputs)).reshape(len(tried), count, -1)
            found.append(shown - without[:, np.arange(count), places])
        return np.concatenate(found).T

    if examples is None:
        try:
            return effects([None] * len(inputs.columns))
        except (ModelError, DataError) as error:
            if count < 2:
                raise DataError(
                    "The model takes no gap, so explaining needs each column's usual value. "
                    "Give some typical rows as examples."
                ) from error
    return effects([_usual(rows if examples is None else examples, column) for column in inputs.columns])


def word_effects(
    outputs: Outputs, text: str, place: int, shown: float, tried: int, *, by_passages: bool = False
) -> tuple[list[str], np.ndarray]:
    """The same for the words of a text, each taken away wherever it stands.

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


def strongest(effects: np.ndarray, top: int | None) -> list[int]:
    """The places of the `top` effects that together push furthest one way, or of all, greatest first."""
    order = np.argsort(-np.abs(effects), kind="stable")
    if top is not None:
        sides = (order[sign * effects[order] > 0][:top] for sign in (1, -1))
        order = max(sides, key=lambda side: abs(effects[side].sum()))
    return order.tolist()


def _usual(rows: Table, column: Column) -> Any:
    cells = rows.select([column]).iloc[:, 0].dropna()
    if cells.empty or column.type == "text":
        return None
    return cells.mode().iloc[0] if column.type == "category" else cells.median()
