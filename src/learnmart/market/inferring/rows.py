"""Rows like those that a converted model learnt from, going by its steps."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from onnx import numpy_helper

from learnmart.data.dataset import Dataset, Images, Table, Texts
from learnmart.data.schema import Column, ColumnType, Kind, Schema
from learnmart.graphs.checks import attributes_of, parse_graph
from learnmart.graphs.parts import unpack
from learnmart.models.model import Model
from learnmart.models.steps.compute import Graph, Join, Scale, Select
from learnmart.models.steps.table import Numbers
from learnmart.models.steps.terms import Terms
from learnmart.models.steps.words import Words
from learnmart.models.vocabulary import graph_strings, known_categories

ROWS, NETWORK_ROWS, USUAL_WORDS = 1_000, 32, 30
_KEEPING_VALUES = {"Cast", "Equal", "Where", "Identity"}


class Cells(NamedTuple):
    """The made-up values of one column."""

    type: ColumnType
    values: pd.Series


def spread(centre: float, deviation: float, random: np.random.Generator) -> Cells:
    """Numbers with this mean and deviation: zeros and ones, if those have just that deviation."""
    if 0 < centre < 1 and np.isclose(deviation**2, centre * (1 - centre), rtol=1e-3):
        return Cells("number", pd.Series((random.random(ROWS) < centre).astype(float)))
    if centre > 0:
        # Amounts are seldom negative, and a log-normal with a small spread is a normal.
        variance = np.log1p((deviation / centre) ** 2)
        values = centre * random.lognormal(-variance / 2, np.sqrt(variance), ROWS)
        return Cells("number", pd.Series(values))
    return Cells("number", pd.Series(random.normal(centre, deviation, ROWS)))


def as_rows(
    kind: Kind, columns: Mapping[str, Cells | None], words: str, random: np.random.Generator
) -> Dataset:
    """A table of these `columns`, texts of these `words`, or coarse noise as pictures."""
    if kind == "text":
        return Texts(" ".join(random.choice([*words.split(), "text"], 12)) for _ in range(NETWORK_ROWS))
    if kind == "image":
        coarse = random.integers(0, 256, (NETWORK_ROWS, 4, 4, 3), np.uint8)
        return Images(list(coarse.repeat(8, 1).repeat(8, 2)))
    filled = {name: cells or spread(1, 1, random) for name, cells in columns.items()}
    schema = Schema(
        kind="table", columns=tuple(Column(name=name, type=each.type) for name, each in filled.items())
    )
    return Table(pd.DataFrame({name: each.values for name, each in filled.items()}), schema)


def shown_by(model: Model, random: np.random.Generator) -> dict[str, Cells]:
    """By the key of each column that the steps say something of. Plain text has an empty key."""
    parts, found = model.program.parts, dict[str, Cells]()
    known, columns = known_categories(model), model.manifest.inputs.columns
    for column in columns:
        if names := known.get(column.key) or (column.type == "category" and graph_strings(model)):
            cells = pd.Series(random.choice(names, ROWS))
            found[column.key] = Cells(
                column.type, pd.to_numeric(cells, "coerce") if column.type == "number" else cells
            )
    found |= _numbers(model, random)
    found |= {column.key: _dates(random) for column in columns if column.type == "date"}
    for step in model.manifest.steps:
        if isinstance(step, Words) or (isinstance(step, Terms) and step.analyzer == "word"):
            rarities = parts[step.part].read(unpack)["weights"]
            found[step.column.key if step.column else ""] = _texts(step.vocabulary(parts), rarities, random)
    return found


def _dates(random: np.random.Generator) -> Cells:
    """Days of any ten years, since no step shows which the model saw."""
    return Cells("date", pd.Series(np.datetime64("2015-01-01") + random.integers(0, 3650, ROWS)))


def _texts(terms: Sequence[str], rarities: np.ndarray, random: np.random.Generator) -> Cells:
    """A term's inverse document frequency is one less the logarithm of the share of texts that hold it."""
    single = [place for place, term in enumerate(terms) if " " not in term] or list(range(len(terms)))
    words = np.array([*terms, ""], object)[single or [-1]]
    shares = np.exp(1 - rarities[single or [0]].astype(float))
    lengths = random.poisson(shares.sum() if shares.min() < 1 else USUAL_WORDS, ROWS)
    drawn = random.choice(words, lengths.sum(), p=shares / shares.sum())
    return Cells("text", pd.Series(map(" ".join, np.split(drawn, np.cumsum(lengths)[:-1]))))


def _numbers(model: Model, random: np.random.Generator) -> dict[str, Cells]:
    """From the scalers and the trees that read columns as they are."""
    parts, found, splits = model.program.parts, dict[str, Cells](), defaultdict(list)
    sources: list[np.ndarray] = []  # for each step, the column that each of its values is, or None
    for step in model.manifest.steps:
        taken = np.concatenate([[], *(sources[earlier] for earlier in step.inputs)])
        given, scales = np.full(step.size, None), []
        if isinstance(step, Numbers):
            given[:] = [column.key for column in step.columns]
        elif isinstance(step, Join):
            given = taken
        elif isinstance(step, Select):
            given = taken[parts[step.part].read(unpack)["places"]]
        elif isinstance(step, Scale):
            tensors = parts[step.part].read(unpack)
            scales = list(zip(taken, tensors["centre"], tensors["gain"], strict=True))
        elif isinstance(step, Graph) and len(step.inputs) == 1 and any(taken):
            nodes = parse_graph(parts[step.part].content).graph.node
            first = next((node for node in nodes if node.op_type not in _KEEPING_VALUES), nodes[0])
            stated = attributes_of(first)
            if first.op_type == "Scaler":
                scales = list(zip(taken, stated["offset"], stated["scale"], strict=False))
            elif "nodes_featureids" in stated:
                values = stated.get("nodes_values") or numpy_helper.to_array(stated["nodes_values_as_tensor"])
                for place, mode, value in zip(
                    stated["nodes_featureids"], stated["nodes_modes"], values, strict=True
                ):
                    if mode != b"LEAF" and abs(value) < 1e30:
                        splits[taken[place]].append(value)
        found |= {key: spread(centre, 1 / gain, random) for key, centre, gain in scales if key and gain > 0}
        sources.append(given)
    return {key: _around(np.array(values), random) for key, values in splits.items() if key} | found


def _around(splits: np.ndarray, random: np.random.Generator) -> Cells:
    """Trees split where the rows are, and half way between whole numbers."""
    values = random.choice(splits, ROWS)
    if np.allclose(2 * splits, np.round(2 * splits), rtol=0, atol=1e-3):
        return Cells("number", pd.Series(np.floor(values) + random.integers(0, 2, ROWS)))
    return Cells("number", pd.Series(values + random.normal(0, splits.std() / 20 + 1e-3, ROWS)))
