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
    cells = table.columns, table.itertuples(index=False)
    print(common.kept_table(name, *cells) if name else common.markdown_table(*cells), end="\n\n", flush=True)
