"""A table of reasons for each row, whatever the kind of data."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.columns import spell
from learnmart.data.dataset import Dataset, Images, Table, Texts
from learnmart.data.labels import labels_for
from learnmart.encoders import cache
from learnmart.encoders.registry import choose_encoder
from learnmart.errors import DataError, UsageError
from learnmart.evaluation.explanation.columns import column_effects
from learnmart.evaluation.explanation.words import word_effects
from learnmart.models.model import Model
from learnmart.progress import showing_progress, track

_SHOWN_CHARACTERS = 40
_PICTURES_AT_ONCE = 256
# Each word that is tried costs a run of the whole text, and a network's run takes a hundred times as long.
_TRIED, _TRIED_IN_NETWORK = 128, 24

Reasons = Iterator[tuple[Any, ...]]


def explain(
    model: Model, rows: Dataset, top: int | None, examples: Dataset | None, labels: Any
) -> pd.DataFrame:
    """See `Model.explain`."""
    if top is not None and (not isinstance(top, int | np.integer) or top < 1):
        raise UsageError(f"top is {top!r}. Give a positive whole number, or None for all.")
    outputs, (find, columns) = model.outputs(rows), _METHODS[rows.kind]
    reasons = pd.DataFrame(find(model, rows, outputs, top, examples, labels), columns=["row", *columns])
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


def _predicted(model: Model, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of each row's outputs is explained, and its value."""
    task, places = model.manifest.target, np.zeros(len(outputs), int)
    if task.independent:  # the likeliest of the predicted labels, or of all if none is
        places = (outputs + task.decide(outputs, model.manifest.threshold)).argmax(axis=1)
    elif task.has_classes:
        places = task.decide(outputs, model.manifest.threshold)
    return places, outputs[np.arange(len(outputs)), places]


def _strongest(effects: np.ndarray, top: int | None) -> list[int]:
    """The places of the `top` effects that together push furthest one way, or of all, greatest first."""
    order = np.argsort(-np.abs(effects), kind="stable")
    if top is not None:
        sides = (order[sign * effects[order] > 0][:top] for sign in (1, -1))
        order = max(sides, key=lambda side: abs(effects[side].sum()))
    return order.tolist()


def _columns(
    model: Model, rows: Table, outputs: np.ndarray, top: int | None, examples: Table | None, _: Any
) -> Reasons:
    inputs = model.manifest.inputs
    with showing_progress(False):
        effects = column_effects(model, rows, *_predicted(model, outputs), examples)
    cells = rows.select(inputs.columns).to_numpy(object)
    for row, own in enumerate(effects):
        for at in _strongest(own, top):
            yield row, inputs.columns[at].name, cells[row, at], own[at]


def _words(model: Model, rows: Texts, outputs: np.ndarray, top: int | None, *_: Any) -> Reasons:
    slow = any(step.op in ("encode", "transformer") for step in model.manifest.steps)
    tried = _TRIED_IN_NETWORK if slow else _TRIED
    places, shown = _predicted(model, outputs)
    for row, text in enumerate(track(rows.texts, "Explaining")):
        # Texts with a word missing would only push real ones out of the cache.
        with cache.unused(), showing_progress(False):
            words, effects = word_effects(
                model.outputs, text, places[row], shown[row], tried, by_passages=not slow
            )
        for at in _strongest(effects, top):
            yield row, words[at], effects[at]


def _examples(
    model: Model, rows: Images, _: np.ndarray, top: int | None, examples: Images | None, labels: Any
) -> Reasons:
    if examples is None or labels is None:
        raise UsageError(
            "A picture is explained by its nearest labelled examples, and a model keeps none. "
            "Give them with --examples, or in Python as `examples` and `labels`."
        )
    if isinstance(labels, Mapping):
        labels = [labels.get(position) for position in range(len(examples))]
    labels = labels_for(
        examples, labels, True, task="multilabel" if model.manifest.target.independent else None
    )
    if not (labelled := np.flatnonzero(pd.notna(labels)).tolist()):
        raise DataError("None of the examples has a label. Give pictures that have one.")
    encoder = model.encoder or choose_encoder(rows, None)
    known = encoder.encode(examples.take(labelled))
    vectors = (vector for chunk in rows.chunks(_PICTURES_AT_ONCE) for vector in encoder.encode(chunk))
    for row, vector in enumerate(vectors):
        likeness = known @ vector
        for at in np.argsort(-likeness, kind="stable")[:top]:
            yield row, examples.name(labelled[at]) or labelled[at], labels[labelled[at]], float(likeness[at])


_METHODS: dict[str, tuple[Callable[..., Reasons], list[str]]] = {
    Table.kind: (_columns, ["column", "value", "effect"]),
    Texts.kind: (_words, ["word", "effect"]),
    Images.kind: (_examples, ["example", "label", "similarity"]),
}
