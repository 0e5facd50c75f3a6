"""A table of reasons for each row, whatever the kind of data."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
import pandas as pd

from learnmart.data.columns import spell
from learnmart.data.dataset import Dataset, Images, Table, Texts
from learnmart.encoders import cache
from learnmart.encoders.base import Encoder
from learnmart.encoders.registry import choose_encoder
from learnmart.errors import UsageError
from learnmart.evaluation.explanation import removal
from learnmart.evaluation.explanation.neighbours import nearest_examples
from learnmart.models import decisions
from learnmart.models.format.manifest import Manifest
from learnmart.progress import showing_progress, track

_SHOWN_CHARACTERS = 40


class Explained(Protocol):
    manifest: Manifest

    @property
    def encoder(self) -> Encoder | None: ...

    def outputs(self, X: Any) -> np.ndarray: ...

    def decide(self, outputs: np.ndarray) -> np.ndarray: ...


def explain(
    model: Explained, rows: Dataset, top: int | None, examples: Dataset | None, labels: Any
) -> pd.DataFrame:
    """See `Model.explain`."""
    if top is not None and (not isinstance(top, int | np.integer) or top < 1):
        raise UsageError(f"top is {top!r}. Give a positive whole number, or None for all.")
    if isinstance(rows, Images) and (examples is None or labels is None):
        raise UsageError(
            "A picture is explained by its nearest labelled examples, and a model keeps none. "
            "Give them with --examples, or in Python as `examples` and `labels`."
        )
    outputs = model.outputs(rows)
    places = (
        decisions.predicted_places(model.manifest, outputs)
        if model.manifest.classes
        else np.zeros(len(rows), int)
    )
    shown = outputs[np.arange(len(rows)), places]
    if isinstance(rows, Table):
        assert isinstance(examples, Table | None)
        reasons = pd.DataFrame(
            _columns(model, rows, places, shown, top, examples), columns=["row", "column", "value", "effect"]
        )
    elif isinstance(rows, Texts):
        reasons = pd.DataFrame(_words(model, rows, places, shown, top), columns=["row", "word", "effect"])
    else:
        assert isinstance(rows, Images) and isinstance(examples, Images)
        found = nearest_examples(model.encoder or choose_encoder(rows, None), rows, examples, labels, top)
        reasons = pd.DataFrame(found, columns=["row", "example", "label", "similarity"])
    reasons.insert(1, "prediction", model.decide(outputs)[reasons["row"].to_numpy(int)])
    return reasons


def as_sentences(reasons: pd.DataFrame, rows: int) -> list[str]:
    """Each row's reasons in one line."""
    lines: list[list[str]] = [[] for _ in range(rows)]
    for each in reasons.to_dict("records"):
        if "example" in each:
            said = f"like {each['example']} ({each['label']}, {each['similarity']:.2f})"
        elif "word" in each:
            said = f"{each['word']} ({each['effect']:+.2g})"
        else:
            value = "(gap)" if pd.isna(each["value"]) else spell(each["value"])[:_SHOWN_CHARACTERS]
            said = f"{each['column']}: {value} ({float(format(each['effect'], '.2g')):+g})"
        lines[each["row"]].append(said)
    return ["; ".join(line) for line in lines]


def _columns(
    model: Explained,
    rows: Table,
    places: np.ndarray,
    shown: np.ndarray,
    top: int | None,
    examples: Table | None,
) -> Iterator[tuple[Any, ...]]:
    inputs = model.manifest.inputs
    with showing_progress(False):
        effects = removal.column_effects(model.outputs, rows, inputs, places, shown, examples)
    cells = rows.select(inputs.columns).to_numpy(object)
    for row, own in enumerate(effects):
        yield from (
            (row, inputs.columns[at].name, cells[row, at], own[at]) for at in removal.strongest(own, top)
        )


def _words(
    model: Explained, rows: Texts, places: np.ndarray, shown: np.ndarray, top: int | None
) -> Iterator[tuple[Any, ...]]:
    slow = any(step.op in ("encode", "transformer") for step in model.manifest.steps)
    tried = removal.TRIED_TEXTS_IN_NETWORK if slow else removal.TRIED_TEXTS
    for row, text in enumerate(track(rows.texts, "Explaining")):
        # Texts with a word missing would only push real ones out of the cache.
        with cache.unused(), showing_progress(False):
            effects = removal.word_effects(model.outputs, text, places[row], shown[row], tried)
        words = list(effects)
        yield from (
            (row, words[at], effects[words[at]])
            for at in removal.strongest(np.array([*effects.values()]), top)
        )
