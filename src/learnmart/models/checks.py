"""Made-up rows, to try a model on."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, Images, Table, Texts
from learnmart.data.schema import Column, Kind, Schema
from learnmart.models.format.manifest import Manifest
from learnmart.models.model import Model

UNSEEN_CATEGORY = "~unseen~"
ODD_TEXTS = (
    "",
    "zzyzx qwfpgj",
    "It's NAÏVE, café… 42 x_y İß",
    "数据 ข้อมูล",
    " a\tb\n\nc  ",
    "RT @a: https://a.example/b",
)
_SAMPLE_VALUES = {"number": 1.0, "category": "a", "text": "a few words", "date": pd.Timestamp("2000-01-01")}
_ROWS: dict[Kind, Callable[[Sequence[Column]], Dataset]] = {
    "table": lambda columns: Table(pd.DataFrame({c.name: [_SAMPLE_VALUES[c.type]] for c in columns})),
    "text": lambda _: Texts([_SAMPLE_VALUES["text"]]),
    "image": lambda _: Images([np.full((32, 32, 3), 128, np.uint8)]),
}


def trial_run(manifest: Manifest, parts: Mapping[str, bytes]) -> None:
    """Check the model, then run it on one made-up row. A server does this in a child process."""
    Model(manifest, parts).predict(synthetic_row(manifest.inputs))


def synthetic_row(inputs: Schema) -> Dataset:
    return _ROWS[inputs.kind](inputs.columns)
