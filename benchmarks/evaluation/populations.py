"""A trained model, and many rows that it has not seen, which stand for all that it will meet."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import common
from benchmarks.evaluation.tasks import trained
from learnmart import Model
from learnmart.data.dataset import Dataset, as_dataset

TRAINING_ROWS, MOST_ROWS = 3_000, 20_000


class Population(NamedTuple):
    model: Model
    data: Dataset
    labels: np.ndarray

    def sample(self, rows: int, seed: int) -> np.ndarray:
        """Positions drawn independently, so that a score on all the rows is the exact truth."""
        return np.random.default_rng(seed).integers(len(self.labels), size=rows)


def table(folder: Path, name: str) -> Population:
    frame = common.load(folder, name).head(MOST_ROWS)
    if name == "defects":
        frame = frame.dropna(axis="columns")
    data, labels = as_dataset(frame.drop(columns=["group", "label"])), frame["label"].to_numpy()
    seen, rest = np.split(np.arange(len(frame)), [TRAINING_ROWS])
    return Population(trained(name, data.take(seen), labels[seen]), data.take(rest), labels[rest])


def intents(folder: Path, encoder: str) -> Population:
    """A model of clinc's 150 intents, and the test rows, of which 18% belong to none."""
    frame = common.load(folder, "clinc")
    seen = frame[(frame["split"] == "train") & (frame["label"] != "oos")].head(2 * TRAINING_ROWS)
    rest = frame[frame["split"] == "test"]
    model = trained(f"clinc-{encoder}", as_dataset(seen["text"].tolist()), seen["label"].to_numpy(), encoder)
    return Population(model, as_dataset(rest["text"].tolist()), rest["label"].to_numpy())
