"""Who adds noise in a search, and where a benchmark's raw table goes."""

import os

import pandas as pd

from benchmarks import common

# For each mode, whether the owners' specifications are exact, and whether the users' are.
MODES = {"exact": (True, True), "folder": (False, True), "server": (False, False)}


def repeat_the_noise() -> None:
    os.environ.setdefault("LEARNMART_SECRET", "the benchmarks' noise is always the same")


def show(table: pd.DataFrame, name: str | None) -> None:
    """Print a table and, if it has a `name`, keep it beside the results."""
    print(common.markdown_table(table.columns, table.itertuples(index=False)), end="\n\n", flush=True)
    if name:
        (common.RESULTS / "data").mkdir(exist_ok=True)
        table.to_csv(common.RESULTS / "data" / f"{name}.csv", index=False, float_format="%.4f")
