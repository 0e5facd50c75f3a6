"""Thirty labels on short texts, beside SetFit with all of its default pairs.

SetFit gets a row from each of thirty k-means clusters, and each class's name as one more example.
"""

import warnings
from pathlib import Path

import pandas as pd

from benchmarks import common, fine_tuning, modes
from benchmarks.adapt import names, scripts
from learnmart import LearnmartWarning
from learnmart.learn.priors.names import as_words

TASKS = ("tweets, emotion", "tweets, irony", "tweets, offensive", "topics")
LABELS, ALL_STEPS = 30, -1


def trial(folder: Path, python: Path, name: str, seed: int) -> dict:
    read, split = names.TASKS[name].read, names.Split(folder, name, seed)
    frame, vectors = read(folder), names.vectors_of(read, folder, "e5")
    centred = scripts.Features(vectors[split.pool], vectors[split.test]).centred()
    asked = frame.iloc[split.pool[scripts.typical_rows(centred.pool, LABELS, seed)]]
    named = pd.DataFrame({"text": map(as_words, split.names), "label": split.names})
    theirs = fine_tuning.setfit(python, pd.concat([asked, named]), frame.iloc[split.test], seed, ALL_STEPS)
    ours = next(score for _, labels, score in names.ours(folder, name, seed) if labels == LABELS)
    return {"task": name, "seed": seed, "learnmart": ours, **theirs}


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("python", type=Path, help="a Python that has setfit")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore", LearnmartWarning)
    trials = [
        trial(options.data, options.python, name, seed) for seed in range(options.seeds) for name in TASKS
    ]
    means = pd.DataFrame(trials).drop(columns=["seed", "setfit_steps"]).groupby("task", sort=False).mean()
    modes.show(means.reset_index(), "adapt-setfit")


if __name__ == "__main__":
    main()
