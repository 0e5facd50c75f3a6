"""How often the paired interval of `evaluate --against` holds the true difference."""

from argparse import Namespace

import numpy as np
import pandas as pd

from benchmarks.evaluation import populations
from benchmarks.evaluation.tasks import trained
from learnmart.evaluation.contrast import compare
from learnmart.evaluation.metrics import SCORERS
from learnmart.evaluation.outcomes import Outcomes
from learnmart.evaluation.scores import scores_of

SIZES, LEVEL, EARLIER_ROWS = (50, 500), 0.95, 500


def run(options: Namespace) -> None:
    held = []
    for name in ("adult", "defects", "gas_drift", "beijing_pm25", "clinc, words"):
        model, data, labels = populations.named(options.data, name)
        seen, rest = np.split(np.arange(len(labels)), [EARLIER_ROWS])
        earlier = trained("earlier", data.take(seen), labels[seen])
        both = [Outcomes.of(each, data.take(rest), labels[rest]) for each in (model, earlier)]
        metrics = [each for each in scores_of(both[0], LEVEL).intervals if each in SCORERS]

        def differences(rows: np.ndarray, both=both, metrics=metrics) -> dict:
            ours, theirs = (each.take(rows) for each in both)
            return compare(ours, theirs, "earlier", metrics, LEVEL, pd.Series(None, rows, object)).scores

        truth = differences(np.arange(len(rest)))
        for size in SIZES:
            for seed in range(options.repeats or 300):
                for metric, one in differences(
                    np.random.default_rng(seed).integers(len(rest), size=size)
                ).items():
                    low, high = one.interval
                    held.append((name, size, metric, low <= truth[metric].difference <= high, high - low))
    populations.publish("pairs", populations.coverage(held))
