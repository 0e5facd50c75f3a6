"""Tables from an empty market, beside forests, boosting and a regression. Numbers are scored by RMSE."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks import common
from learnmart import ActiveReuse

NUMBERS = ("concrete", "housing", "insurance")
_CLASSES = ("credit_g", "hypothyroid", "kr_vs_kp", "nursery", "page_blocks", "segment", "spambase", "vehicle")
TASKS = {name: f"tables/{name}" for name in (*_CLASSES, *NUMBERS)} | {"adult": "adult", "heart": "heart"}
BUDGETS, POOL, MOST_ROWS = (30, 100, 300), 1_500, 4_000
"""The last budget is the whole pool, which the results call 1,500."""


def ours(folder: Path, name: str, seed: int) -> Iterator[tuple[str, int, float]]:
    (pool, labels), (test, truth) = _split(folder, name, seed)
    task = {"task": "regression"} if name in NUMBERS else {"classes": np.unique(labels).tolist()}
    options = {"seed": seed, "exact": True, "metric": "rmse" if name in NUMBERS else "accuracy", **task}
    reuse = ActiveReuse(pool, **options)
    for budget in BUDGETS:
        while reuse.labels_used < budget:
            reuse.tell({row: labels[row] for row in reuse.ask(common.batch(reuse.labels_used, budget))})
        yield "learnmart", budget, _score(name, reuse.model().predict(test), truth)
    whole = ActiveReuse(pool, labels=labels, **options).model()
    yield "learnmart", POOL, _score(name, whole.predict(test), truth)


def rivals(folder: Path, name: str, seed: int) -> Iterator[tuple[str, int, float]]:
    (pool, labels), (test, truth) = _split(folder, name, seed)
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    pool, test = columns.fit_transform(pool), columns.transform(test)
    order = np.arange(len(pool))
    if name in NUMBERS:
        learners = {
            "forest": (ensemble.RandomForestRegressor(random_state=seed), order),
            "boosting": (ensemble.HistGradientBoostingRegressor(random_state=seed), order),
            "LightGBM": (LGBMRegressor(verbose=-1, n_jobs=1), order),
            "regression": (RidgeCV(), order),
        }
    else:
        learners = {
            "forest that asks": (
                ensemble.RandomForestClassifier(random_state=seed),
                _asked(pool, labels, seed),
            ),
            "boosting": (ensemble.HistGradientBoostingClassifier(random_state=seed), order),
            "LightGBM": (LGBMClassifier(verbose=-1, n_jobs=1), order),
            "regression": (LogisticRegression(max_iter=1_000), order),
        }
    for title, (learner, rows) in learners.items():
        for budget in (*BUDGETS, POOL):
            known = labels[rows[:budget]]
            said = learner.fit(pool[rows[:budget]], known).predict(test) if len(set(known)) > 1 else known[0]
            yield title, budget, _score(name, said, truth)


def _asked(pool: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """All rows: ten at random, then those where a forest's margin is least, and then the rest."""
    rows, forest = list(range(10)), ensemble.RandomForestClassifier(50, random_state=seed)
    while len(rows) < BUDGETS[-1]:
        said = np.pad(forest.fit(pool[rows], labels[rows]).predict_proba(pool), [(0, 0), (1, 0)])
        margins = np.diff(np.sort(said)[:, -2:])[:, 0]
        margins[rows] = np.inf
        budget = min(each for each in BUDGETS if each > len(rows))
        rows += np.argsort(margins, kind="stable")[: common.batch(len(rows), budget)].tolist()
    return np.r_[rows, np.setdiff1d(range(len(pool)), rows)]


def _split(folder: Path, name: str, seed: int) -> list[tuple[pd.DataFrame, np.ndarray]]:
    frame = common.load(folder, TASKS[name], seed).head(MOST_ROWS).drop(columns="group", errors="ignore")
    labels = frame.pop("label").to_numpy(float if name in NUMBERS else str)
    size = min(POOL, 2 * len(frame) // 3)
    return [(frame[part].reset_index(drop=True), labels[part]) for part in (slice(size), slice(size, None))]


def _score(name: str, predicted: np.ndarray, truth: np.ndarray) -> float:
    return float(
        np.sqrt(np.mean((predicted - truth) ** 2)) if name in NUMBERS else np.mean(predicted == truth)
    )
