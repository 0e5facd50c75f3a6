"""The product's own encoders, which give every baseline its vectors, and what a row costs in them."""

import copy
import json
import time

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
        encoder = copy.copy(open_encoder(trial.task.encoder))
        encoder.costly = False  # turns its cache off
        rows = trial.rows()[::TIMED_EVERY]
        encoder.encode(as_dataset(rows[:2]))  # loads the graph
        started = time.process_time()
        encoder.encode(as_dataset(rows))
        write_whole(path, json.dumps((time.process_time() - started) / len(rows)).encode())
    return json.loads(path.read_bytes())
