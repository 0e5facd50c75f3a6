"""The saved runs: one file for each task, method and seed."""

import itertools
import json
from argparse import Namespace
from pathlib import Path

import pandas as pd

from benchmarks import common
from benchmarks.empty_market import vectors
from benchmarks.empty_market.methods import METHODS
from benchmarks.empty_market.tasks import TASKS, Task, Trial
from learnmart.storage import write_whole


def path_of(task: Task, method: str, seed: int | str) -> Path:
    """A method that does not read class names has one run for all the ways of naming them."""
    name = task.name if METHODS[method].reads_names else task.subset
    return common.scratch("empty-market/runs") / f"{name} {method} {seed}.json"


def run(task: Task, method: str, seed: int, options: Namespace) -> None:
    trial, budgets = Trial(task, options.data, seed), METHODS[method].budgets(task)
    results = METHODS[method].run(trial, budgets, options)
    for budget, result in zip(budgets, results, strict=True):
        result |= {"labels": budget, "accuracy": trial.accuracy(result.pop("predicted"))}
    write_whole(path_of(task, method, seed), json.dumps(results).encode())


def drop(task: Task, method: str) -> None:
    for path in _paths(task, method).values():
        path.unlink()


def saved(folder: Path) -> pd.DataFrame:
    """A row for each task, method, seed and budget that has been run. `seconds` includes `encoding`."""
    records = []
    for task, method in itertools.product(TASKS.values(), METHODS):
        rows = sum(getattr(task, part) for part in METHODS[method].charged)
        for seed, path in _paths(task, method).items():
            for result in json.loads(path.read_bytes()):
                charged = rows and result.pop("cached", True)
                encoding = rows * vectors.seconds_per_row(Trial(task, folder, seed)) if charged else 0.0
                result |= {"seconds": result["seconds"] + encoding, "encoding": encoding}
                records.append({"task": task.name, "method": method, "seed": seed} | result)
    return pd.DataFrame(records)


def _paths(task: Task, method: str) -> dict[int, Path]:
    pattern = path_of(task, method, "*")
    return {int(path.stem.split()[-1]): path for path in pattern.parent.glob(pattern.name)}
