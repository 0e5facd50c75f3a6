"""The checks that stand between a stranger's model and this machine."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset, Images, Table, Texts
from learnmart.data.schema import Schema
from learnmart.models.format.manifest import Manifest
from learnmart.models.model import Model

_SAMPLE_VALUES = {"number": 1.0, "category": "a", "text": "a few words", "date": pd.Timestamp("2000-01-01")}


def check_model(manifest: Manifest, parts: Mapping[str, bytes]) -> None:
    """Check digests, sizes, shapes, operators and patterns, running nothing. Every new Model does this."""
    Model(manifest, parts)


def trial_run(manifest: Manifest, parts: Mapping[str, bytes]) -> None:
    """Check the model, then run it on one made-up row. A server does this in a child process."""
    Model(manifest, parts).predict(synthetic_row(manifest.inputs))


def synthetic_row(inputs: Schema) -> Dataset:
    if inputs.kind == "image":
        return Images([np.full((32, 32, 3), 128, np.uint8)])
    if inputs.kind == "text":
        return Texts([_SAMPLE_VALUES["text"]])
    return Table(pd.DataFrame({column.name: [_SAMPLE_VALUES[column.type]] for column in inputs.columns}))
