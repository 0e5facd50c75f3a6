"""Train a SpecNet generator on a labelled corpus."""

from pathlib import Path
from typing import Any, get_args

import numpy as np

from learnmart.data.dataset import as_dataset
from learnmart.data.labels import holds_amounts, labels_for
from learnmart.encoders.registry import Choice, choose_encoder
from learnmart.errors import DataError, LimitError, UsageError, require_extra
from learnmart.search.specnet.calibration import calibrate
from learnmart.search.specnet.corpus import MIN_CLASS_ROWS, Corpus, sort_into_classes
from learnmart.specs.specnet.generator import Generator, pixels_of
from learnmart.specs.specnet.layout import MAX_BYTES, Network
from learnmart.storage import PathLike

DEFAULT_STEPS = {"features": 400, "conv": 3000}
# Training holds the encoded corpus in memory, and these take 2 GiB.
MAX_CELLS = 2**29


def train_generator(
    data: Any,
    labels: Any,
    *,
    groups: Any = None,
    encoder: Choice = None,
    network: Network = "features",
    seed: int = 0,
    checkpoint: PathLike | None = None,
    steps: int | None = None,
    rows_per_class: int = 1000,
) -> Generator:
    """Train SpecNet on tasks made of the corpus's classes, and calibrate its say in the default search.

    With `groups`, each group and label pair is a class. `encoder` is the one to learn over. Progress
    is saved in the folder `checkpoint`, and the same call with the same folder resumes from it.
    """
    if network not in get_args(Network):
        raise UsageError(f"There is no network named {network!r}. Choose 'features' or 'conv'.")
    steps = DEFAULT_STEPS[network] if steps is None else steps
    if steps < 1 or seed < 0 or rows_per_class < MIN_CLASS_ROWS:
        raise UsageError(f"Give at least 1 step, a seed of 0 or more, and {MIN_CLASS_ROWS} rows per class.")
    require_extra("torch", "torch", "Training SpecNet")
    from learnmart.search.specnet.fitting import fit_generator

    dataset = as_dataset(data)
    labels = labels_for(dataset, labels, task="classification")
    if holds_amounts(labels):
        raise DataError(
            "SpecNet learns from classes, and these labels are amounts. "
            "Use a column of categories as the label, such as each row's source."
        )
    groups = None if groups is None else labels_for(dataset, groups)
    used, classes = sort_into_classes(labels, groups, rows_per_class, np.random.default_rng(seed))
    dataset = dataset.take(used)
    rows = choose_encoder(dataset, encoder)
    _check_size(len(dataset), rows.dimensions, len(classes))
    pixels = pixels_of(dataset) if network == "conv" else None
    corpus = Corpus(dataset.schema, rows.space, rows.encode(dataset), classes, pixels)
    path = None if checkpoint is None else Path(checkpoint, "generator.safetensors")
    return calibrate(fit_generator(corpus, steps=steps, seed=seed, checkpoint=path), corpus, seed)


def _check_size(rows: int, dimensions: int, classes: int) -> None:
    from learnmart.search.specnet.network import HIDDEN

    if 4 * dimensions * (HIDDEN + classes) > 0.95 * MAX_BYTES:
        raise LimitError(
            f"The generator would be over the limit of {MAX_BYTES >> 20} MiB. Use fewer columns or classes."
        )
    if rows * dimensions > MAX_CELLS:
        raise LimitError(
            f"{rows:,} rows of this width are too many to train on. "
            f"Set --rows-per-class to {MAX_CELLS // dimensions // classes:,} or less."
        )
