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
# How many texts are tried at a time for one row. A network takes a hundred times as long for each.
TRIED_TEXTS, TRIED_TEXTS_IN_NETWORK = 512, 24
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

    A column becomes a gap or, given `examples`, their usual value. So it does if the model takes no gap.
    """
    frame, effects = rows.select(inputs.columns), np.empty((len(rows), len(inputs.columns)))

    def filled(column: Column, value: Any) -> np.ndarray:
        changed = frame.copy(deep=False)
        changed[column.name] = pd.Series(value, frame.index, frame[column.name].dtype)
        return outputs(Table(changed, inputs))

    for at, column in enumerate(inputs.columns):
        try:
            without = filled(column, None if examples is None else _usual(examples, column))
        except (ModelError, DataError) as error:
            if examples is not None or len(rows) < 2:
                raise DataError(
                    f"The model takes no gap in {column.name!r}, so explaining needs its usual value. "
                    "Give some typical rows as examples."
                ) from error
            without = filled(column, _usual(rows, column))
        effects[:, at] = shown - without[np.arange(len(rows)), places]
    return effects


def word_effects(
    outputs: Outputs, text: str, place: int, shown: float, tried: int
) -> tuple[list[str], np.ndarray]:
    """The same for the words of a text, each taken away wherever it stands.

    If there are more than `tried`, they are first taken away in groups, and only the weightiest are split.
    """
    spellings = {label_key(word): word for word in reversed(words_of(text))}
    keys = list(dict.fromkeys(map(label_key, words_of(text))))
    while keys:
        groups = [
            keys[each[0] : each[-1] + 1] for each in np.array_split(range(len(keys)), min(tried, len(keys)))
        ]
        effects = shown - outputs(Texts(without_words(text, group) for group in groups))[:, place]
        if len(groups) == len(keys):
            return [spellings[key] for key in keys], effects
        keys = [key for at in np.sort(np.argsort(-np.abs(effects))[: tried // 4]) for key in groups[at]]
    return [], np.zeros(0)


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
