"""The data and the clock that both sides use. It needs only NumPy, so either environment can import it."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

COLUMNS = 20
# The `learnware` package's defaults.
GAMMA, POINTS = 0.1, 100
# The learnware whose source the searching user shares.
WANTED = 617


def table(rows: int) -> np.ndarray:
    """Eight overlapping Gaussian clusters, on about the scale that the package's default kernel expects."""
    random = np.random.default_rng(0)
    centres = random.uniform(-2, 2, (8, COLUMNS))
    values = random.standard_normal((rows, COLUMNS))
    for start in range(len(centres)):
        values[start :: len(centres)] += centres[start]
    random.shuffle(values)
    return values


def source(number: int, rows: int, *, user: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Rows and labels from one of many two-class sources. A user gets other rows than the owner."""
    centres = np.random.default_rng(number).standard_normal((2, COLUMNS))
    labels = np.arange(rows) % 2
    return centres[labels] + np.random.default_rng([number, 1 + user]).standard_normal(
        (rows, COLUMNS)
    ), labels


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median wall time of `work`."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def serve(jobs: dict[str, Callable[..., dict | None]]) -> None:
    """Run the job named on the command line, and print its figures as JSON."""
    job, folder, *arguments = sys.argv[1:]
    figures = jobs[job](Path(folder), *(int(each) if each.isdigit() else each for each in arguments))
    print(json.dumps(figures))
