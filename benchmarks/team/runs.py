"""Runs that are kept, so that a benchmark can go on after a stop."""

import json
import warnings
from collections.abc import Callable

import pandas as pd

from benchmarks import common
from learnmart.storage import write_whole


def kept(name: str, seeds: int, run: Callable[[int], list[dict]]) -> pd.DataFrame:
    """The records of `run` for each seed."""
    records = []
    for seed in range(seeds):
        path = common.scratch("team") / f"{name}-{seed}.json"
        if not path.exists():
            with warnings.catch_warnings(action="ignore"):
                write_whole(path, json.dumps(run(seed)).encode())
        records += [{"seed": seed, **each} for each in json.loads(path.read_text())]
    return pd.DataFrame(records)


def with_error(values: pd.Series, form: str = ".3f") -> str:
    """The mean over seeds, and its standard error."""
    return f"{values.mean():{form}} ± {values.sem():{form.lstrip('+')}}"
