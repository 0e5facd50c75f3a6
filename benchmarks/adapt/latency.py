"""The time from an answer to the next question, with 100,000 text rows, 10 models and 100 labels."""

import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import common
from learnmart.data.dataset import as_dataset
from learnmart.models.training.features import fit_features
from learnmart.models.training.train import train_model
from learnmart.reuse.active import ActiveReuse

MODELS, LABELS, SOURCE_ROWS = 10, 100, 200
OUTSIDE_STEPS = 3
OUTSIDE_DIMENSIONS = 300


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    arguments = parser.parse_args()
    reviews = common.load(arguments.data, "amazon")
    sources = [reviews[n * SOURCE_ROWS : (n + 1) * SOURCE_ROWS] for n in range(MODELS)]
    models = [
        train_model(as_dataset(rows["text"]), rows["label"].to_numpy(), task="classification")
        for rows in sources
    ]
    texts, truth = _spliced(reviews[MODELS * SOURCE_ROWS :], arguments.rows)

    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        reuse = ActiveReuse(texts, models, state=Path(folder, "answers.json"))
        (row,) = reuse.ask(1)
        set_up, steps, busy = time.perf_counter() - started, [], []
        for _ in range(LABELS):
            started, used = time.perf_counter(), time.process_time()
            reuse.tell({row: truth[row]})
            (row,) = reuse.ask(1)
            steps.append(time.perf_counter() - started)
            busy.append(time.process_time() - used)
        answers = reuse.answers
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    del reuse
    outside = _outside_step(texts, answers)
    lines = [
        ["Set-up", f"{set_up:.1f} s"],
        ["Median step", f"{1000 * np.median(steps):.1f} ms"],
        ["Worst step", f"{1000 * max(steps):.1f} ms"],
        ["Worst step, processor time", f"{1000 * max(busy):.1f} ms"],
        ["Peak memory", f"{peak:.2f} GB"],
        [
            f"scikit-activeml's refit and query at {LABELS} labels, best of {OUTSIDE_STEPS}",
            f"{1000 * outside:.0f} ms",
        ],
        ["Its best step over our worst", f"{outside / max(steps):.1f} times"],
    ]
    print(common.markdown_table([f"{len(texts):,} rows; {common.machine()}", "Result"], lines))


def _spliced(reviews: pd.DataFrame, rows: int) -> tuple[list[str], list[str]]:
    """Distinct texts of a review's length: half of one real review, then half of another with its label."""
    rng = np.random.default_rng(0)
    texts, labels = [], []
    for label, part in reviews.groupby("label"):
        pool = part["text"].tolist()
        for first, second in rng.integers(len(pool), size=(rows // 2, 2)):
            texts.append(f"{pool[first][: len(pool[first]) // 2]} {pool[second][len(pool[second]) // 2 :]}")
            labels.append(label)
    return texts, labels


def _outside_step(texts: list[str], answers: dict) -> float:
    """Uncertainty sampling with logistic regression, on a projection since it refuses sparse rows."""
    from skactiveml.classifier import SklearnClassifier
    from skactiveml.pool import UncertaintySampling
    from sklearn.linear_model import LogisticRegression
    from sklearn.random_projection import SparseRandomProjection

    projection = SparseRandomProjection(OUTSIDE_DIMENSIONS, dense_output=True, random_state=0)
    features = projection.fit_transform(fit_features(as_dataset(texts[::20])).transform(as_dataset(texts)))
    known = np.full(len(texts), np.nan)
    known[list(answers)] = [label == "positive" for label in answers.values()]
    learner, times = SklearnClassifier(LogisticRegression(), classes=[0, 1]), []
    for _ in range(OUTSIDE_STEPS):
        started = time.perf_counter()
        UncertaintySampling(random_state=0).query(features, known, learner)
        times.append(time.perf_counter() - started)
    return min(times)


if __name__ == "__main__":
    main()
