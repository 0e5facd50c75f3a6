"""A market of linear picture classifiers over cached features, ranked by the product's own search."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks import common
from learnmart.data.dataset import as_dataset
from learnmart.data.schema import Schema
from learnmart.encoders.resnet import resnet_encoder
from learnmart.search.index import SpecIndex
from tests.harness.encoded import specify_features

OWNERS_ROWS = 200
ROWS_PER_CLASS = 80
ENCODED_PER_CLASS = 500


@functools.cache
def encoded(folder: Path, name: str, block: int) -> tuple[np.ndarray, np.ndarray]:
    """ResNet-18's features and the labels, for the first, second or third ten classes of a set."""
    pictures, labels = common.load_images(folder, name)
    classes = np.unique(labels)[10 * block :][:10]
    rows = np.concatenate([np.flatnonzero(labels == each)[:ENCODED_PER_CLASS] for each in classes])
    return resnet_encoder().encode(as_dataset([pictures[row] for row in rows])), labels[rows].astype(str)


def rows_of(labels: np.ndarray, name: str, side: str) -> np.ndarray:
    """The rows of one class that are set aside for the owners, or the rest, which are the users'."""
    rows = np.flatnonzero(labels == name)
    return rows[:OWNERS_ROWS] if side == "owner" else rows[OWNERS_ROWS:]


def draw(labels: np.ndarray, names: Sequence[str], side: str, rng: np.random.Generator) -> np.ndarray:
    return np.concatenate(
        [rng.choice(rows_of(labels, name, side), ROWS_PER_CLASS, replace=False) for name in names]
    )


class PictureMarket:
    """One model for each set of classes."""

    def __init__(
        self,
        features: np.ndarray,
        labels: np.ndarray,
        sets: Sequence[Sequence[str]],
        rng: np.random.Generator,
    ) -> None:
        self.models, self._index = [], SpecIndex()
        for key, names in enumerate(sets):
            rows = draw(labels, names, "owner", rng)
            self.models.append(LogisticRegression(C=10).fit(features[rows], labels[rows]))
            specification = specify_features(features[rows], labels[rows])
            self._index.add(key, specification, needs=Schema(kind="image"), score=None, rows=None)

    def search(self, features: np.ndarray) -> list[int]:
        return [match.key for match in self._index.search(specify_features(features), 10).matches]

    def classes(self, key: int, named: bool) -> tuple[str, ...]:
        names = self.models[key].classes_.tolist()
        return tuple(names if named else (f"LABEL_{place}" for place in range(len(names))))
