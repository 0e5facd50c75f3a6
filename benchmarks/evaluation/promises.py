"""How often what `tune` promises from a sample holds on all rows, and which rows it hands to a person."""

from argparse import Namespace
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.evaluation import populations
from learnmart.errors import DataError
from learnmart.evaluation.outcomes import Outcomes
from learnmart.evaluation.tuning import PROMISE_LEVEL, tuned_manifest
from learnmart.models.decisions import confidence, for_review

COLUMNS = ["data", "aim", "rows", "promised", "broken", "reached", "price"]
SIZES = (300, 2_000)
AIMS = {
    "adult": [("recall", 0.9), ("precision", 0.8), ("max_error", 0.05)],
    "defects": [("recall", 0.8), ("precision", 0.35), ("max_error", 0.1)],
    "clinc, words": [("max_error", 0.05)],
    "clinc, english": [("max_error", 0.05)],
}


def run(options: Namespace) -> None:
    lines, outside = [], []
    for name, aims in AIMS.items():
        population, encoder = populations.named(options.data, name), name.partition(", ")[2]
        whole = Outcomes.of(*population)
        for aim, value in aims:
            for size in SIZES:
                runs = [
                    _tuned(whole, population.sample(size, seed), aim, value)
                    for seed in range(options.repeats or 300)
                ]
                made = [each for each in runs if each is not None]
                reached, other = np.array([_measured(each, aim) for each in made]).reshape(-1, 2).T
                broken = (reached > value if aim == "max_error" else reached < value).sum() / len(runs)
                means = [reached.mean(), other.mean()] if made else [np.nan, np.nan]
                lines.append([name, f"{aim} {value}", size, len(made) / len(runs), broken, *means])
        if encoder:
            is_outside = population.labels == "oos"
            marked = np.mean([for_review(each.manifest, each.rows.outputs) for each in made], axis=0)
            doubt = -confidence(whole.manifest, whole.rows.outputs)
            first = is_outside[np.argsort(-doubt)[: len(doubt) // 10]].mean()
            shares = marked[is_outside].mean(), marked[~is_outside].mean()
            outside.append([encoder, roc_auc_score(is_outside, doubt), first, *shares])
    populations.publish("promises", pd.DataFrame(lines, columns=COLUMNS))
    columns = ["encoder", "auc", "oos_in_first_tenth", "oos_marked", "others_marked"]
    populations.publish("abstention", pd.DataFrame(outside, columns=columns))


def _tuned(whole: Outcomes, rows: np.ndarray, aim: str, value: float) -> Outcomes | None:
    asked = ({}, value) if aim == "max_error" else ({aim: value}, None)
    try:
        return replace(whole, manifest=tuned_manifest(whole.take(rows), *asked, PROMISE_LEVEL))
    except DataError:
        return None


def _measured(tuned: Outcomes, aim: str) -> tuple[float, float]:
    """What was promised, and what it is traded for: the share answered, precision or recall."""
    rows, manifest = tuned.rows, tuned.manifest
    decided = manifest.target.decide(rows.outputs, manifest.threshold)
    if aim == "max_error":
        answered = ~for_review(manifest, rows.outputs)
        return (rows.truth != decided)[answered].mean(), answered.mean()
    actual, said = rows.truth == rows.task.positive_place, decided == rows.task.positive_place
    recall, precision = said[actual].mean(), actual[said].mean()
    return (recall, precision) if aim == "recall" else (precision, recall)
