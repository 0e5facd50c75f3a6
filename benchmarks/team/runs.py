"""Runs over several seeds."""

import warnings
from collections.abc import Callable

import pandas as pd


def over_seeds(seeds: int, run: Callable[[int], list[dict]]) -> pd.DataFrame:
    """The records of `run` for each seed."""
    with warnings.catch_warnings(action="ignore"):
        return pd.DataFrame([{"seed": seed, **each} for seed in range(seeds) for each in run(seed)])
