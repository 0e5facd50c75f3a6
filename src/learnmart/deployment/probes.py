"""Made-up rows that reach into a model, for comparing it with its export when no real rows are given."""

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, Images, Table, Texts
from learnmart.graphs.parts import unpack
from learnmart.models.model import Model
from learnmart.models.steps.compute import Scale
from learnmart.models.steps.table import Numbers
from learnmart.models.vocabulary import graph_strings, known_categories, known_terms

ROWS = {"table": 200, "text": 12, "image": 4}
_ODD_TEXTS = [
    "",
    "It's NAÏVE, café… 42 x_y İß",
    "数据 ข้อมูล",
    " a\tb\n\nc  ",
    "RT @a: see https://a.example/b",
]


def probe_rows(model: Model) -> Dataset:
    """Rows with the model's own categories and words, and with gaps, other spellings and unseen values."""
    random, inputs = np.random.default_rng(0), model.manifest.inputs
    rows = ROWS[inputs.kind]
    if inputs.kind == "image":
        coarse = (random.integers(0, 256, (*random.integers(2, 9, 2), 3), np.uint8) for _ in range(rows))
        return Images([each.repeat(7**n % 50, 0).repeat(7**n % 50, 1) for n, each in enumerate(coarse)])
    terms = known_terms(model) or ["a", "few", "words"]

    def texts(count: int) -> list[str]:
        lengths = [600, *random.integers(1, 30, count - len(_ODD_TEXTS) - 1)]
        return [
            *(" ".join(terms[at] for at in random.integers(len(terms), size=n)) for n in lengths),
            *_ODD_TEXTS,
        ]

    if inputs.kind == "text":
        return Texts(texts(rows))
    known, spreads, columns = known_categories(model), _spreads(model), {}
    for column in inputs.columns:
        names = sorted(known.get(column.key, ())) or graph_strings(model) or ["0", "1"]
        if column.type == "text":
            cells = np.resize(np.array(texts(ROWS["text"])[1:], object), rows)
        elif column.type == "date":
            cells = np.datetime64("2015-01-01", "s") + random.integers(0, 4 * 10**8, rows)
        elif column.type == "category":
            cells = random.choice(
                np.array([*names, *names, *map(str.upper, names), "~unseen~"], object), rows
            )
        elif column.key in spreads:
            cells = random.normal(*spreads[column.key], rows)
        else:
            cells = np.round(random.normal(size=rows) * 10.0 ** random.integers(-1, 4, rows), 1)
        columns[column.name] = pd.Series(cells).mask((random.random(rows) < 0.2) & (np.arange(rows) % 4 == 3))
    return Table(pd.DataFrame(columns), inputs)


def _spreads(model: Model) -> dict[str, tuple[float, float]]:
    steps, found = model.manifest.steps, {}
    for step in steps:
        if isinstance(step, Scale) and isinstance(source := steps[step.inputs[0]], Numbers):
            tensors = model.program.parts[step.part].read(unpack)
            for column, centre, gain in zip(source.columns, tensors["centre"], tensors["gain"], strict=True):
                if gain > 0 and not source.mapping.rule(column.name).changes:
                    found[column.key] = centre, 1 / gain
    return found
