"""For each kind of data: made-up rows that reach into a model, and how its export takes rows."""

import io
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, Images, Table, Texts
from learnmart.data.schema import Kind, Schema
from learnmart.graphs.parts import unpack
from learnmart.models.checks import ODD_TEXTS, UNSEEN_CATEGORY
from learnmart.models.model import Model
from learnmart.models.steps.compute import Scale
from learnmart.models.steps.table import Numbers
from learnmart.models.vocabulary import graph_strings, known_categories, known_terms

_TABLE_ROWS = 200


class Probing(NamedTuple):
    most_rows: int
    """How many of the user's own rows are compared."""
    made_up: Callable[[Model, np.random.Generator], Dataset]
    as_frame: Callable[[Any, Schema], pd.DataFrame]


def _pictures(_: Model, random: np.random.Generator) -> Images:
    coarse = (random.integers(0, 256, (*random.integers(2, 9, 2), 3), np.uint8) for _ in range(4))
    return Images([each.repeat(7**n % 50, 0).repeat(7**n % 50, 1) for n, each in enumerate(coarse)])


def _texts(model: Model, random: np.random.Generator) -> Texts:
    terms, lengths = known_terms(model) or ["a", "few", "words"], [*random.integers(1, 30, 6), 600]
    own = (" ".join(terms[at] for at in random.integers(len(terms), size=length)) for length in lengths)
    return Texts([*ODD_TEXTS, *own])


def _table(model: Model, random: np.random.Generator) -> Table:
    """The model's own categories and words, with gaps, other spellings and unseen values."""
    known, spreads, rows, columns = known_categories(model), _spreads(model), _TABLE_ROWS, {}
    for column in model.manifest.inputs.columns:
        names = sorted(known.get(column.key, ())) or graph_strings(model) or ["0", "1"]
        if column.type == "text":
            cells = np.resize(np.array(_texts(model, random).texts[:-1], object), rows)
        elif column.type == "date":
            cells = np.datetime64("2015-01-01", "s") + random.integers(0, 4 * 10**8, rows)
        elif column.type == "category":
            cells = random.choice(
                np.array([*names, *names, *map(str.upper, names), UNSEEN_CATEGORY], object), rows
            )
        elif column.key in known:
            cells = pd.to_numeric(random.choice([*names, "987654"], rows), errors="coerce")
        elif column.key in spreads:
            cells = random.normal(*spreads[column.key], rows)
        else:
            cells = np.round(random.normal(size=rows) * 10.0 ** random.integers(-1, 4, rows), 1)
        columns[column.name] = pd.Series(cells).mask((random.random(rows) < 0.2) & (np.arange(rows) % 4 == 3))
    return Table(pd.DataFrame(columns), model.manifest.inputs)


def _spreads(model: Model) -> dict[str, tuple[float, float]]:
    steps, found = model.manifest.steps, {}
    for step in steps:
        if isinstance(step, Scale) and isinstance(source := steps[step.inputs[0]], Numbers):
            tensors = model.program.parts[step.part].read(unpack)
            for column, centre, gain in zip(source.columns, tensors["centre"], tensors["gain"], strict=True):
                if gain > 0 and not source.mapping.rule(column.name).changes:
                    found[column.key] = centre, 1 / gain
    return found


def _files(rows: Images, _: Schema) -> pd.DataFrame:
    files = [io.BytesIO() for _ in range(len(rows))]
    for position, file in enumerate(files):
        rows.open(position).save(file, "BMP")
    return pd.DataFrame({"image": [file.getvalue() for file in files]})


PROBING: dict[Kind, Probing] = {
    "table": Probing(2_000, _table, lambda rows, inputs: rows.select(inputs.columns)),
    "text": Probing(100, _texts, lambda rows, _: pd.DataFrame({"text": rows.texts}, dtype=object)),
    "image": Probing(32, _pictures, _files),
}
