"""Which rows a model learnt from, as far as this machine knows, so that they are never used to score it.

The digests stay in the cache folder. Inside the model they would tell anyone whether a row was included.
"""

from contextlib import suppress
from pathlib import Path

import numpy as np

from learnmart.data.dataset import Dataset, as_model_sees
from learnmart.data.row_digests import row_digests
from learnmart.errors import StorageError
from learnmart.models.model import Model
from learnmart.storage import cache_folder, write_whole


def remember_rows(model: Model, data: Dataset) -> None:
    """Note that `model` learnt from the labels of these rows."""
    path, digests = _path(model), row_digests(as_model_sees(data, model.manifest.inputs))
    with suppress(OSError, StorageError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, np.sort(digests).astype("<u8").tobytes(), private=True)


def learnt_digests(model: Model) -> np.ndarray:
    """The digest of each row that `model` learnt from, repeats included; none if it was made elsewhere."""
    try:
        return np.fromfile(_path(model), "<u8")
    except OSError:
        return np.zeros(0, np.uint64)


def seen_rows(model: Model, data: Dataset) -> np.ndarray:
    """For each row, whether `model` learnt from an equal one."""
    if not len(known := learnt_digests(model)):
        return np.zeros(len(data), bool)
    return np.isin(row_digests(as_model_sees(data, model.manifest.inputs)), known)


def _path(model: Model) -> Path:
    return cache_folder() / "training-rows" / model.manifest.weights_digest
