"""How many wrong answers the first rows of the review list hold, among 150 named classes."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

from benchmarks import common, modes
from benchmarks.team.runs import over_seeds
from learnmart import ActiveReuse
from learnmart.data.dataset import Texts

ROWS, LABELS, WRONG, SHOWN, BATCH = 3_000, 300, 30, 30, 10
NEAR = 5
"""A near miss is one of the so many classes whose rows lie closest to the right one's."""


def self_confidence(vectors: np.ndarray, given: np.ndarray, classes: int) -> np.ndarray:
    """Each label's probability under a logistic regression that is fitted without it."""
    chances = np.zeros((len(given), classes))
    for fitted, held in KFold(10, shuffle=True, random_state=0).split(vectors):
        learner = LogisticRegression(C=30, max_iter=300).fit(vectors[fitted], given[fitted])
        chances[np.ix_(held, learner.classes_)] = learner.predict_proba(vectors[held])
    return chances[np.arange(len(given)), given]


def run(errors: str, folder: Path, seed: int) -> list[dict]:
    frame, rng = common.load(folder, "clinc").query("label != 'oos'").head(ROWS), np.random.default_rng(seed)
    truth, classes = pd.factorize(frame["label"], sort=True)
    texts, names = frame["text"].tolist(), list(classes)
    reuse = ActiveReuse(texts, classes=names, seed=seed, encoder="english")
    vectors = reuse.encoders[0].encode(Texts(texts))
    centres = np.array([vectors[truth == each].mean(axis=0) for each in range(len(names))])
    others = np.argsort(np.linalg.norm(centres[:, None] - centres, axis=2))[:, 1:]
    others = others[:, :NEAR] if errors == "near" else others
    slips, given = set(rng.permutation(LABELS)[:WRONG].tolist()), {}
    while len(given) < LABELS:
        for row in (rows := reuse.ask(BATCH)):
            given[row] = rng.choice(others[truth[row]]) if len(given) in slips else truth[row]
        reuse.tell({row: names[given[row]] for row in rows})
    rows, labels = np.array(list(given)), np.array(list(given.values()))
    wrong = set(rows[labels != truth[rows]].tolist())
    named = reuse.encoders[0].encode(Texts([each.replace("_", " ") for each in names]))
    likeness = vectors[rows] @ named.T
    lists = {
        "The review list": [each.row for each in reuse.review(SHOWN)],
        "Logistic regression": rows[np.argsort(self_confidence(vectors[rows], labels, len(names)))],
        "Nearest class name": rows[np.argsort(likeness[np.arange(LABELS), labels] - likeness.max(axis=1))],
    }
    return [{"method": method, "found": len(wrong & {*found[:SHOWN]})} for method, found in lists.items()]


def main() -> None:
    arguments = common.parser(__doc__)
    arguments.add_argument("--seeds", type=int, default=3)
    options = arguments.parse_args()
    runs = pd.concat(
        over_seeds(options.seeds, partial(run, errors, options.data)).assign(errors=errors)
        for errors in ("any", "near")
    )
    found = runs.groupby(["errors", "method"], sort=False)["found"].agg(["mean", "min", "max"])
    modes.show(found.reset_index(), "team-review")


if __name__ == "__main__":
    main()
