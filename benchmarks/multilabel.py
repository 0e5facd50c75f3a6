"""Several labels on a row: micro F1 by the number of answers, beside a regression for each label.

    python -m benchmarks.multilabel DATA --seeds 5

The rival has the same vectors and random questions. Its classes are balanced, and cross-validation on its
answers chooses its penalty and its thresholds: one for all labels, and one for each. The better of those two
on the test rows is reported. `--tuning` takes other texts, on which to choose the learner's settings.
"""

import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler

from benchmarks import common
from learnmart import ActiveReuse
from learnmart.data.dataset import as_dataset
from learnmart.models.decisions import best_threshold

TASKS = ("goemotions", "clinc_pairs", "music_moods")
ROWS, TEST_ROWS, INTENTS = 2_100, 600, 50


def load(data: Path, task: str, tuning: bool) -> pd.DataFrame:
    """The rows that each seed splits. Those for `tuning` share no text with the others, and no intent."""
    if task == "music_moods":
        return pd.read_parquet(data / "music_moods.parquet")
    if task == "goemotions":
        frame = common.load(data, task)[["text", "label"]]
        return frame.tail(ROWS * 2 // 3) if tuning else frame.head(ROWS)
    frame = common.load(data, "clinc").query("label != 'oos'")
    intents = frame["label"].unique()[INTENTS : 2 * INTENTS] if tuning else frame["label"].unique()[:INTENTS]
    frame = frame[frame["label"].isin(intents)].head(2 * (ROWS * 2 // 3 if tuning else ROWS))
    pairs = zip(frame.iloc[::2].itertuples(), frame.iloc[1::2].itertuples(), strict=True)
    joined = [(f"{one.text} and {other.text}", sorted({one.label, other.label})) for one, other in pairs]
    return pd.DataFrame(joined, columns=["text", "label"])


def regressions(X: np.ndarray, Y: np.ndarray, new: np.ndarray, C: float) -> np.ndarray:
    """LogisticRegression(C, class_weight="balanced") for each label, all fitted at once for speed."""
    shares = Y.mean(axis=0)
    weights = C * np.where(Y, 0.5 / shares.clip(1e-9), 0.5 / (1 - shares).clip(1e-9)) * (shares > 0)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        slopes, shifts = np.vsplit(point.reshape(-1, Y.shape[1]), [-1])
        logits = X @ slopes.astype(np.float32) + shifts
        misses = weights * (expit(logits) - Y)
        gradient = np.vstack([X.T @ misses.astype(np.float32) + slopes, misses.sum(axis=0)])
        value = np.vdot(weights, np.logaddexp(0, logits) - Y * logits) + np.vdot(slopes, slopes) / 2
        return value, gradient.ravel()

    start = np.zeros((X.shape[1] + 1) * Y.shape[1])
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-5}).x.reshape(
        -1, Y.shape[1]
    )
    return expit(new @ best[:-1] + best[-1]) * (shares > 0)


def rival(X: np.ndarray, Y: np.ndarray, new: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    trials = []
    for C in (0.001, 0.01, 0.1):
        held = np.zeros(Y.shape)
        for kept, out in KFold(3).split(X):
            held[out] = regressions(X[kept], Y[kept], X[out], C)
        shared = best_threshold(held.ravel(), Y.ravel(), "f1")
        trials.append((f1_score(Y, held > shared, average="micro"), C, shared, held))
    _, C, shared, held = max(trials, key=lambda trial: trial[0])
    own = [best_threshold(held[:, at], y, "f1") if y.sum() > 2 else shared for at, y in enumerate(Y.T)]
    chances = regressions(X, Y, new, C)
    yield "regression, one threshold", chances > shared
    yield "regression, a threshold each", chances > own


def commonest(Y: np.ndarray) -> np.ndarray:
    """The same labels for every row: as many of the commonest as score best on these very rows."""
    tried = (np.broadcast_to(Y.mean(axis=0) >= share, Y.shape) for share in Y.mean(axis=0))
    return max(tried, key=lambda said: f1_score(Y, said, average="micro"))


def trial(frame: pd.DataFrame, seed: int, budgets: list[int], rivals: bool) -> Iterator[dict]:
    frame, binary = frame.sample(frac=1, random_state=seed), MultiLabelBinarizer()
    Y, tested = binary.fit_transform(frame["label"]), min(TEST_ROWS, len(frame) // 3)
    X = frame["text"].tolist() if "text" in frame else frame.drop(columns="label")
    pool, test, truth = X[tested:], X[:tested], frame["label"].tolist()[tested:]
    reuse = ActiveReuse(pool, classes=binary.classes_.tolist(), task="multilabel", seed=seed)
    vectors = X if "text" not in frame else np.hstack([each.encode(as_dataset(X)) for each in reuse.encoders])
    vectors = StandardScaler().fit(vectors[tested:]).transform(vectors).astype(np.float32)
    for budget in budgets:
        budget = min(budget, len(pool))
        while rows := reuse.ask(common.batch(len(reuse.answers), budget)):
            reuse.tell({row: truth[row] for row in rows})
        said, about = {}, {}
        if budget or "text" in frame:
            model = reuse.model()
            said["learnmart"] = binary.transform(model.predict(test))
            about = {"estimate": model.manifest.score and model.manifest.score.value}
        if not budget:
            said["commonest labels"] = commonest(Y[:tested])
        elif rivals:
            said |= rival(vectors[tested:][:budget], Y[tested:][:budget], vectors[:tested])
        for method, flags in said.items():
            scores = {
                f"{average}_f1": f1_score(Y[:tested], flags, average=average, zero_division=0)
                for average in ("micro", "macro")
            }
            yield {"answers": budget, "method": method, **scores, **(about if method == "learnmart" else {})}


def answer_seconds(frame: pd.DataFrame, answers: int = 150) -> np.ndarray:
    """The CPU time of each answer with the next question."""
    truth, seconds = frame["label"].tolist(), []
    reuse = ActiveReuse(frame["text"].tolist(), classes=sorted(set().union(*truth)), task="multilabel")
    (row,) = reuse.ask()
    for _ in range(answers):
        started = time.process_time()
        reuse.tell({row: truth[row]})
        (row,) = reuse.ask()
        seconds.append(time.process_time() - started)
    return np.array(seconds)


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", nargs="+", default=[*TASKS, "speed"], choices=[*TASKS, "speed"])
    parser.add_argument("--answers", nargs="+", type=int, default=[0, 100, 1_000])
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--no-rivals", action="store_true")
    parser.add_argument("--output", type=Path, default=common.RESULTS / "data" / "multilabel.csv")
    options, lines = parser.parse_args(), []
    warnings.simplefilter("ignore")
    for seed in range(options.seeds):
        for task in filter(options.only.__contains__, TASKS):
            found = trial(
                load(options.data, task, options.tuning), seed, options.answers, not options.no_rivals
            )
            lines += [{"task": task, "seed": seed, **line} for line in found]
            pd.DataFrame(lines).round(4).to_csv(options.output, index=False)
    if lines:
        print(pd.DataFrame(lines).groupby(["task", "answers", "method"]).mean().drop(columns="seed").round(3))
    if "speed" in options.only:
        median, slow = 1e3 * np.quantile(
            answer_seconds(load(options.data, "clinc_pairs", False)), [0.5, 0.95]
        )
        print(f"An answer and the next question: median {median:.0f} ms, 95th percentile {slow:.0f} ms.")


if __name__ == "__main__":
    main()
