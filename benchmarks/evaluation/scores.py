"""How often the 95% intervals of `evaluate`, and the one that a market shows, hold the true score."""

from argparse import Namespace
from dataclasses import replace

import numpy as np

from benchmarks.evaluation import populations
from learnmart.evaluation.outcomes import Outcomes
from learnmart.evaluation.scores import scores_of
from learnmart.models.format.manifest import Score

SIZES, LEVEL = (50, 200, 1_000), 0.95
TUNING = ("beijing_pm25", "tables/concrete", "clinc, words", "gas_drift", "adult 2%")
REPORTED = ("adult", "defects", "defects 2%", "clinc, english", "tables/insurance", "tables/housing", *TUNING)


def run(options: Namespace) -> None:
    held = []
    for name in TUNING if options.tuning else REPORTED:
        population = populations.named(options.data, name.removesuffix(" 2%"))
        whole = Outcomes.of(*population)
        if name.endswith(" 2%"):
            whole = _with_rare_class(whole, 0.02)
        truth, shown = scores_of(whole, LEVEL), "accuracy" if whole.names else "r2"
        for size in SIZES:
            for seed in range(options.repeats or 300):
                sample = whole.take(np.random.default_rng(seed).integers(truth.rows, size=size))
                present = (
                    tuple(whole.names[place] for place in np.unique(sample.rows.truth)) if whole.names else ()
                )
                found = scores_of(replace(sample, labels=present), LEVEL)
                for metric, (low, high) in found.intervals.items():
                    held.append((name, size, metric, low <= getattr(truth, metric) <= high, high - low))
                low, high = Score(metric=shown, value=getattr(found, shown), rows=size).interval
                held.append((name, size, "listed", low <= getattr(truth, shown) <= high, high - low))
    table = populations.coverage(held)
    if options.tuning:
        print(table.round(3).to_string(index=False))
    else:
        populations.publish("intervals", table)


def _with_rare_class(whole: Outcomes, share: float) -> Outcomes:
    is_positive = whole.rows.truth == whole.rows.task.positive_place
    wanted = share / (1 - share) * (~is_positive).sum()
    return whole.take(~is_positive | (is_positive.cumsum() <= wanted))
