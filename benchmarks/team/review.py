"""How many wrong answers the first rows of the review list hold."""

from functools import partial
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

from benchmarks import common
from benchmarks.empty_market.tasks import TASKS, Trial
from benchmarks.team.runs import kept, with_error
from learnmart import ActiveReuse
from learnmart.data.dataset import Texts

LABELS, WRONG, SHOWN, BATCH = 300, 30, 30, 10
NEAR = 5
"""A near miss is one of the so many classes whose rows lie closest to the right one's."""


def self_confidence(vectors: np.ndarray, given: np.ndarray, classes: int) -> np.ndarray:
    """Each label's probability under a logistic regression that is fitted without it."""
    chances = np.zeros((len(given), classes))
    for fitted, held in KFold(10, shuffle=True, random_state=0).split(vectors):
        learner = LogisticRegression(C=30, max_iter=300).fit(vectors[fitted], given[fitted])
        chances[np.ix_(held, learner.classes_)] = learner.predict_proba(vectors[held])
    return chances[np.arange(len(given)), given]


def run(name: str, errors: str, folder: Path, seed: int) -> list[dict]:
    trial, rng = (
        Trial(TASKS[name], folder, seed),
        np.random.default_rng(seed),
    )
    texts, truth, names = trial.rows(trial.pool), trial.labels[trial.pool], trial.names
    reuse = ActiveReuse(texts, classes=names, seed=seed, encoder=trial.task.encoder)
    vectors = reuse.encoder.encode(Texts(texts))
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
    named = reuse.encoder.encode(Texts([each.replace("_", " ") for each in names]))
    likeness = vectors[rows] @ named.T
    lists = {
        "The review list": [each.row for each in reuse.review(SHOWN)],
        "Logistic regression": rows[np.argsort(self_confidence(vectors[rows], labels, len(names)))],
        "Nearest class name": rows[np.argsort(likeness[np.arange(LABELS), labels] - likeness.max(axis=1))],
    }
    return [{"method": method, "found": len(wrong & {*found[:SHOWN]})} for method, found in lists.items()]


def main() -> None:
    arguments = common.parser(__doc__)
    arguments.add_argument("--task", default="clinc")
    arguments.add_argument("--seeds", type=int, default=5)
    options, lines = arguments.parse_args(), []
    for errors in ("any", "near"):
        name = f"review-{options.task}-{errors}"
        runs = kept(name, options.seeds, partial(run, options.task, errors, options.data))
        for method, found in runs.groupby("method", sort=False)["found"]:
            lines.append([errors, method, with_error(found, ".1f"), f"{found.min()} to {found.max()}"])
    print(common.markdown_table(["Wrong class", "List", f"Errors found, of {WRONG}", "Range"], lines))


if __name__ == "__main__":
    main()
