"""How often the 95% intervals of `evaluate`, and the one that a market shows, hold the true score."""

from argparse import Namespace
from collections import defaultdict
from dataclasses import replace

import numpy as np

from benchmarks import common
from benchmarks.evaluation import populations
from learnmart.evaluation.classification import classification_scores
from learnmart.evaluation.outcomes import Outcomes
from learnmart.evaluation.regression import regression_scores
from learnmart.models.format.manifest import Score

SIZES, LEVEL = (50, 500), 0.95


def run(options: Namespace) -> None:
    held: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for name in ("adult", "defects", "gas_drift", "beijing_pm25"):
        population = populations.table(options.data, name)
        whole = Outcomes.of(*population, None, None)
        score = classification_scores if whole.names else regression_scores
        truth, shown = score(whole, LEVEL), "accuracy" if whole.names else "r2"
        if not whole.names:
            print(f"The trained model's prediction intervals on {name} hold {truth.coverage}.\n")
        for size in SIZES:
            for seed in range(options.repeats or 300):
                rows = population.sample(size, seed)
                present = tuple(each for each in whole.present if each[0] in whole.truth[rows])
                found = score(
                    replace(whole, outputs=whole.outputs[rows], truth=whole.truth[rows], present=present),
                    LEVEL,
                )
                for metric, (low, high) in found.intervals.items():
                    held[metric][f"{name}, {size}"].append(low <= getattr(truth, metric) <= high)
                low, high = Score(metric=shown, value=getattr(found, shown), rows=size).interval
                held["a market's score"][f"{name}, {size}"].append(low <= getattr(truth, shown) <= high)
    columns = list(held["a market's score"])
    lines = (
        [metric, *(f"{np.mean(each[column]):.0%}" if column in each else "" for column in columns)]
        for metric, each in held.items()
    )
    print(common.markdown_table(["Score", *columns], lines))
