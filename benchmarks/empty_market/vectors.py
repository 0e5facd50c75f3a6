"""The product's own encoders, which give every baseline its vectors, and what a row costs in them."""

import json
import os
import tempfile
import time
from unittest import mock

import numpy as np

from benchmarks import common
from benchmarks.empty_market.tasks import Task, Trial
from learnmart.data.dataset import as_dataset
from learnmart.encoders.registry import open_encoder
from learnmart.storage import write_whole

# The cost of a row is timed on every fifth row of a task's subset.
TIMED_EVERY = 5


def of_rows(trial: Trial) -> np.ndarray:
    """The vectors of the trial's whole subset. The encoder keeps them on disk."""
    return open_encoder(trial.task.encoder).encode(as_dataset(trial.rows()))


def of_texts(task: Task, texts: list[str]) -> np.ndarray:
    return open_encoder(task.encoder).encode(as_dataset(texts))


def seconds_per_row(trial: Trial) -> float:
    """The CPU time that a row of the subset takes when it is not cached. Measured once."""
    path = common.scratch("empty-market/encoding") / f"{trial.task.subset}.json"
    if not path.exists():
        encoder, rows = open_encoder(trial.task.encoder), trial.rows()
        timed = rows[::TIMED_EVERY]
        with tempfile.TemporaryDirectory() as empty, mock.patch.dict(os.environ, LEARNMART_CACHE=empty):
            encoder.encode(as_dataset(rows[1:3]))  # uncached, so this loads the graph
            started = time.process_time()
            encoder.encode(as_dataset(timed))
            seconds = time.process_time() - started
        write_whole(path, json.dumps(seconds / len(timed)).encode())
    return json.loads(path.read_bytes())
