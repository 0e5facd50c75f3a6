"""How often the paired interval of `evaluate --against` holds the true difference, and how narrow it is."""

from argparse import Namespace
from collections import defaultdict

import numpy as np

from benchmarks import common
from benchmarks.evaluation import populations
from benchmarks.evaluation.tasks import trained
from learnmart.evaluation import influence
from learnmart.evaluation.classification import ranked_classes
from learnmart.evaluation.outcomes import Outcomes

SIZES, LEVEL, EARLIER_ROWS = (50, 500), 0.95, 500


def run(options: Namespace) -> None:
    held: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    widths: dict[str, list[float]] = defaultdict(list)
    for name in ("adult", "defects", "gas_drift", "beijing_pm25"):
        model, data, labels = populations.table(options.data, name)
        seen, rest = np.split(np.arange(len(labels)), [EARLIER_ROWS])
        earlier = trained(f"{name}-earlier", data.take(seen), labels[seen])
        both = [Outcomes.of(each, data.take(rest), labels[rest], None, None) for each in (model, earlier)]
        truth = [_scores(each, np.arange(len(rest))) for each in both]
        for size in SIZES:
            for seed in range(options.repeats or 300):
                rows = np.random.default_rng(seed).integers(len(rest), size=size)
                ours, theirs = (_scores(each, rows) for each in both)
                for metric, one in ours.items():
                    low, high = influence.paired_interval(one, theirs[metric], LEVEL)
                    difference = truth[0][metric].value - truth[1][metric].value
                    held[metric][f"{name}, {size}"].append(low <= difference <= high)
                    if metric in ("accuracy", "mae"):
                        # Moved on by one row, the second model is as if scored on other rows.
                        apart = theirs[metric]._replace(influence=np.roll(theirs[metric].influence, 1))
                        unpaired = np.ptp(influence.paired_interval(one, apart, LEVEL))
                        widths[f"{name}, {size}"].append((high - low) / unpaired)
    lines = [
        [metric, *(f"{np.mean(each[column]):.0%}" if column in each else "" for column in widths)]
        for metric, each in held.items()
    ]
    lines.append(["Width beside an unpaired one", *(f"{np.mean(each):.2f}" for each in widths.values())])
    print(common.markdown_table(["Score", *widths], lines))


def _scores(outcomes: Outcomes, rows: np.ndarray) -> dict[str, influence.Influenced]:
    truth, predicted = outcomes.truth[rows], outcomes.predicted[rows]
    if not outcomes.names:
        return influence.of_values(truth, predicted)
    present = set(truth.tolist())
    ranked = [place for place in ranked_classes(outcomes) if place in present and len(present) > 1]
    scores = influence.of_predictions(truth, predicted, outcomes.target.positive_place)
    return scores | influence.of_probabilities(truth, outcomes.outputs[rows], ranked)
