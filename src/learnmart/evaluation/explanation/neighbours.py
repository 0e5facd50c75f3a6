"""The labelled pictures that lie nearest to each picture, as a model's encoder sees them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.dataset import Images
from learnmart.data.labels import labels_for
from learnmart.encoders.base import Encoder
from learnmart.errors import DataError

_ROWS_AT_ONCE = 256


def nearest_examples(
    encoder: Encoder, rows: Images, examples: Images, labels: Any, top: int | None
) -> Iterator[tuple[int, Any, Any, float]]:
    """For each row's nearest examples: the row, and the example's name or position, label and cosine."""
    if isinstance(labels, Mapping):
        labels = [labels.get(position) for position in range(len(examples))]
    labels = labels_for(examples, labels, allow_missing=True)
    if not len(labelled := np.flatnonzero(pd.notna(labels))):
        raise DataError("None of the examples has a label. Give pictures that have one.")
    known = encoder.encode(examples.take(labelled))
    vectors = (vector for chunk in rows.chunks(_ROWS_AT_ONCE) for vector in encoder.encode(chunk))
    for row, vector in enumerate(vectors):
        likeness = known @ vector
        for at in np.argsort(-likeness, kind="stable")[:top]:
            example = int(labelled[at])
            yield row, examples.name(example) or example, labels[example], float(likeness[at])
