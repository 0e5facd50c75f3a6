"""How often what `tune` promises from a sample holds on all rows, and which rows it hands to a person."""

from argparse import Namespace
from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import common
from benchmarks.evaluation import populations
from learnmart.errors import DataError
from learnmart.evaluation.outcomes import Outcomes
from learnmart.evaluation.tuning import PROMISE_LEVEL, tuned_manifest
from learnmart.models.decisions import confidence, for_review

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
        source, _, encoder = name.partition(", ")
        population = (
            populations.intents(options.data, encoder) if encoder else populations.table(options.data, source)
        )
        whole = Outcomes.of(*population, None, None)
        for aim, value in aims:
            for size in SIZES:
                runs = [
                    _tuned(whole, population.sample(size, seed), aim, value)
                    for seed in range(options.repeats or 300)
                ]
                made = [each for each in runs if each is not None]
                reached, other = np.array([_measured(each, aim) for each in made]).reshape(-1, 2).T
                broken = (reached > value if aim == "max_error" else reached < value).sum() / len(runs)
                means = [reached.mean(), other.mean()] if made else ["", ""]
                lines.append(
                    [name, f"{aim} {value}", size, f"{len(made) / len(runs):.0%}", f"{broken:.1%}", *means]
                )
        if encoder:
            is_outside = population.labels == "oos"
            marked = np.mean([for_review(each.manifest, each.outputs) for each in made], axis=0)
            doubt = -confidence(whole.manifest, whole.outputs)
            first = is_outside[np.argsort(-doubt)[: len(doubt) // 10]].mean()
            outside.append(
                [
                    encoder,
                    roc_auc_score(is_outside, doubt),
                    first,
                    marked[is_outside].mean(),
                    marked[~is_outside].mean(),
                ]
            )
    print(
        common.markdown_table(
            ["Data", "Aim", "Rows", "Promised", "Broken", "Reached", "At a price of"], lines
        )
    )
    print()
    print(
        common.markdown_table(
            ["Encoder", "AUC", "oos in the first tenth", "oos marked", "Others marked"], outside
        )
    )


def _tuned(whole: Outcomes, rows: np.ndarray, aim: str, value: float) -> Outcomes | None:
    sample = replace(whole, outputs=whole.outputs[rows], truth=whole.truth[rows])
    asked = ({}, value) if aim == "max_error" else ({aim: value}, None)
    try:
        return replace(whole, manifest=tuned_manifest(sample, *asked, PROMISE_LEVEL))
    except DataError:
        return None


def _measured(tuned: Outcomes, aim: str) -> tuple[float, float]:
    """What was promised, and what it is traded for: the share answered, precision or recall."""
    if aim == "max_error":
        answered = ~for_review(tuned.manifest, tuned.outputs)
        return (tuned.truth != tuned.predicted)[answered].mean(), answered.mean()
    actual, said = (each == tuned.target.positive_place for each in (tuned.truth, tuned.predicted))
    recall, precision = said[actual].mean(), actual[said].mean()
    return (recall, precision) if aim == "recall" else (precision, recall)
