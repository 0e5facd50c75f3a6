"""A mixture's routing and weighing as ordinary steps, so that it is saved and exported like any model.

The built-in encoders of tables and of words hash whatever they meet, which no graph can do. So the steps
encode the categories and words that some member knows; any other counts as telling nothing.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from learnmart.data.dataset import Table, Texts
from learnmart.data.schema import Column, Schema
from learnmart.data.scripts import UNSPACED
from learnmart.encoders.base import Encoder
from learnmart.encoders.columns import FREQUENCIES, ColumnEncoder
from learnmart.encoders.spaces import BLOCK, WORD, WORD_MARK
from learnmart.encoders.words import STOP_WORDS
from learnmart.graphs.parts import pack
from learnmart.graphs.writer import GraphWriter
from learnmart.models.blueprint import Blueprint
from learnmart.models.model import Model
from learnmart.models.steps.table import SECONDS_IN_DAY, Dates, Numbers, lookup_step
from learnmart.models.steps.words import Words, spaced
from learnmart.models.vocabulary import graph_strings, known_categories

# Each takes a weight for every class of every member, and rarer ones seldom occur.
MAX_TERMS = 100_000
_DOUBLES = {"takes": np.float64, "gives": np.float64}


def add_table_scores(
    blueprint: Blueprint, models: Sequence[Model], inputs: Schema, weights: np.ndarray, bias: np.ndarray
) -> int:
    """`ColumnEncoder(inputs).encode(rows) @ weights + bias`."""
    ordered = sorted(inputs.columns, key=lambda column: column.key)
    blocks = dict(zip(ordered, weights.reshape(len(ordered), BLOCK, -1), strict=True))
    numbers, dates = (tuple(c for c in ordered if c.type == kind) for kind in ("number", "date"))
    worded = [column for column in ordered if column.type in ("category", "text")]
    amounts, features, rows = [], [], []
    if numbers:
        amounts.append(blueprint.add(Numbers(columns=numbers, size=len(numbers))))
    if dates:
        moments = blueprint.add(Dates(columns=dates, size=7 * len(dates)))
        amounts.append(blueprint.select(moments, 7 * np.arange(len(dates)), SECONDS_IN_DAY))
    if amounts:
        features.append(_add_waves(blueprint, blueprint.join(amounts)))
        rows += [blocks[column] for column in (*numbers, *dates)]
    if worded:
        known = [(known_categories(model), graph_strings(model)) for model in models]
        names = {
            column: sorted({name for own, spare in known for name in own.get(column.key, spare)} - {""})
            for column in worded
        }
        table = sparse.block_diag([sparse.csr_array(_cell_vectors(each)) for each in names.values()])
        features.append(blueprint.add(lookup_step(names, table, blueprint.part)))
        rows += [blocks[column] for column in worded]
    return blueprint.linear(blueprint.join(features), np.vstack(rows), bias, dtype=np.float64)


def add_word_scores(
    blueprint: Blueprint,
    vocabularies: Sequence[Sequence[str]],
    encoder: Encoder,
    weights: np.ndarray,
    bias: np.ndarray,
) -> int:
    """Nearly `encoder.encode(rows) @ weights + bias`, for the encoder of hashed words."""
    alone, counts = re.compile(f"[{UNSPACED}]").fullmatch, Counter[tuple[str, ...]]()
    for vocabulary in vocabularies:
        for words in (spaced(term).split() for term in vocabulary):
            # Scripts without spaces are hashed in pairs of characters.
            counts.update((word,) for word in words if not alone(word) and word not in STOP_WORDS)
            counts.update(pair for pair in pairwise(words) if all(map(alone, pair)))
    terms = {term for term, _ in counts.most_common(MAX_TERMS)} or {("a",)}
    numbers = {word: n for n, word in enumerate(sorted({word for term in terms for word in term}))}
    pairs = sorted(term for term in terms if len(term) == 2)
    listed = [*((word,) for word in numbers), *pairs]
    codes = np.array([numbers[one] * len(numbers) + numbers[two] for one, two in pairs], np.int64)
    part = pack(words=list(numbers), pairs=codes, weights=np.array([t in terms for t in listed], np.float32))
    found = blueprint.add(Words(size=len(listed), part=blueprint.part(part)))
    chunks = Texts(map("".join, listed)).chunks(encoder.batch_rows)
    return blueprint.linear(found, np.vstack([encoder.encode(each) @ weights for each in chunks]), bias)


def add_gating(blueprint: Blueprint, scores: int, owners: np.ndarray, *, whole: bool) -> int:
    """Each member's share of the softmax of all classes' scores or, if `whole`, 1 for the greatest."""
    members = np.arange(owners.max() + 1)
    gating_weights = blueprint.linear(
        blueprint.probabilities(scores), owners[:, None] == members, dtype=np.float64
    )
    if not whole:
        return gating_weights
    graph = GraphWriter()
    chosen = graph.cast(
        graph.add("Equal", graph.add("ArgMax", "gating_weights", axis=1), members.astype(np.int64)),
        np.float64,
    )
    return blueprint.graph(
        graph.finish({"gating_weights": [len(members)]}, chosen, len(members), **_DOUBLES), [gating_weights]
    )


def add_weighed(blueprint: Blueprint, outputs: Sequence[int], gating_weights: int | np.ndarray) -> int:
    """The sum of outputs of one size, each times its weight: a step's result for each row, or one for all."""
    graph, size = GraphWriter(), blueprint.size(outputs[0])
    inputs = {f"member{place}": output for place, output in enumerate(outputs)}
    if isinstance(gating_weights, np.ndarray):
        terms = [graph.add("Mul", name, weight) for name, weight in zip(inputs, gating_weights, strict=True)]
    else:
        places = np.arange(len(outputs), dtype=np.int64)[:, None]
        terms = [
            graph.add("Mul", n, graph.add("Gather", "gating_weights", at, axis=1))
            for n, at in zip(inputs, places, strict=True)
        ]
        inputs["gating_weights"] = gating_weights
    shapes = {name: [blueprint.size(handle)] for name, handle in inputs.items()}
    return blueprint.graph(
        graph.finish(shapes, graph.add("Sum", *terms), size, **_DOUBLES), list(inputs.values())
    )


def _cell_vectors(names: Sequence[str]) -> np.ndarray:
    """The block of each category, of a gap, and of any other word."""
    schema = Schema(kind="table", columns=(Column(name="cell", type="category"),))
    vectors = ColumnEncoder(schema).encode(Table(pd.DataFrame({"cell": [*names, ""]}), schema))
    return np.vstack([vectors, WORD_MARK * np.eye(BLOCK, dtype=np.float32)[WORD]])


def _add_waves(blueprint: Blueprint, amounts: int) -> int:
    """For each number, its block: a mark for a gap, none for a word, then cosines and sines."""
    graph, count, zero, one = GraphWriter(), blueprint.size(amounts), np.float64(0), np.float64(1)
    x = graph.add("Unsqueeze", "x", np.array([2], np.int64))
    known = graph.add("Less", graph.add("Abs", x), np.float64(1e150))
    x, known = graph.add("Where", known, x, zero), graph.cast(known, np.float64)
    # onnxruntime has Asinh in single precision only.
    root = graph.add("Sqrt", graph.add("Add", graph.add("Mul", x, x), one))
    scaled = graph.add(
        "Mul", graph.add("Sign", x), graph.add("Log", graph.add("Add", graph.add("Abs", x), root))
    )
    angles = graph.add("Mul", scaled, np.tile(2 * np.pi * FREQUENCIES, 2))
    waves = graph.add("Sin", graph.add("Add", angles, np.repeat([np.pi / 2, 0], len(FREQUENCIES))))
    waves = graph.add("Mul", waves, graph.add("Mul", known, np.float64(len(FREQUENCIES) ** -0.5)))
    marks = graph.add("Mul", graph.add("Sub", one, known), np.array([1.0, 0.0]))
    blocks = graph.add("Flatten", graph.add("Concat", marks, waves, axis=2))
    return blueprint.graph(graph.finish({"x": [count]}, blocks, count * BLOCK, **_DOUBLES), [amounts])
