"""The tasks and their teachers. A teacher learns from rows that are in neither the pool nor the test."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from benchmarks import common
from learnmart.data.dataset import Dataset, as_dataset

REPORTED = ("clinc", "tweets", "adult", "tables/segment", "tables/spambase")
TUNING = ("newsgroups", "amazon", "goemotions", "tables/kr_vs_kp", "tables/nursery", "gas_drift")
"""The student's settings were chosen on these."""
POOL, TEST, ACCURACY = 1_200, 600, 0.75
RULE_ROWS, RULE_PRECISION, RULES_PER_CLASS = 600, 0.7, 3

kept = joblib.Memory(common.scratch("teachers"), verbose=0).cache


@dataclass
class Split:
    """Rows with their classes' positions. `rows` are the pool and then the test."""

    rows: pd.DataFrame
    truth: np.ndarray
    other: pd.DataFrame
    other_truth: np.ndarray
    names: list[str]

    @property
    def is_text(self) -> bool:
        return "text" in self.rows

    @functools.cached_property
    def data(self) -> Dataset:
        return as_dataset(self.rows["text"].tolist() if self.is_text else self.rows)

    @property
    def encoder(self) -> str | None:
        return "english" if self.is_text else None

    @property
    def hidden_names(self) -> list[str]:
        return [f"c{place:03}" for place in range(len(self.names))]


@functools.lru_cache(maxsize=1)
def split_of(folder: Path, name: str, seed: int) -> Split:
    """Every seed deals out the same rows, so each is encoded once."""
    frame = _frame(folder, name)
    names, truth = np.unique(frame["label"].astype(str), return_inverse=True)
    rng, columns = np.random.default_rng(seed), frame.drop(columns="label")
    used, other = rng.permutation(POOL + TEST), POOL + TEST + rng.permutation(len(frame) - POOL - TEST)
    rows, others = (columns.iloc[each].reset_index(drop=True) for each in (used, other))
    return Split(rows, truth[used], others, truth[other], names.tolist())


@functools.cache
def _frame(folder: Path, name: str) -> pd.DataFrame:
    frame = common.load(folder, name)
    if name == "clinc":
        frame = frame[frame["label"] != "oos"]
    if name == "tweets":
        frame = frame[frame["task"] == "emotion"]
    if name == "goemotions":
        frame = frame[frame["label"].map(len) == 1].assign(label=lambda each: each["label"].str[0])
        frame = frame[frame["label"].isin(frame["label"].value_counts().index[1:9])]
    if "text" in frame:
        frame = frame[["text", "label"]].assign(text=frame["text"].str[:160])
    return frame.drop(columns="group", errors="ignore").head(5_000)


@kept
def teacher_of(data: Path, task: str, seed: int, kind: str) -> tuple[str | None, np.ndarray]:
    """Its file of rules, if it has one, and its votes."""
    split = split_of(data, task, seed)
    return rules(split, split.hidden_names) if kind == "rules" else (None, column(split, kind, seed)[:, None])


def column(split: Split, kind: str, seed: int) -> np.ndarray:
    """A teacher's class for each row."""
    if kind == "model":
        return _old_model(split)
    rng, truth, classes = np.random.default_rng(seed + 100), split.truth, len(split.names)
    wrong = (truth + rng.integers(1, classes, len(truth))) % classes
    noisy = np.where(rng.random(len(truth)) < ACCURACY, truth, wrong)
    return {
        "noise": noisy,
        "random": rng.integers(classes, size=len(truth)),
        "constant": np.full(len(truth), rng.integers(classes)),
        "flipped": (noisy + 1) % classes,
    }[kind]


def _old_model(split: Split) -> np.ndarray:
    """Words in a regression, or a tree, with as many rows as bring it nearest to three right in four."""
    both = pd.concat([split.rows, split.other])
    if split.is_text:
        features, model = TfidfVectorizer(min_df=2).fit_transform(both["text"]), LogisticRegression(C=30)
    else:
        features, model = pd.get_dummies(both).to_numpy(float), DecisionTreeClassifier(random_state=0)
    rows, other, tried = features[: len(split.rows)], features[len(split.rows) :], []
    for count in (500, 1_000, 2_500) if split.is_text else (20, 30, 45, 70, 100, 200):
        model.fit(other[:count], split.other_truth[:count])
        gap = abs(model.score(other[-300:], split.other_truth[-300:]) - ACCURACY)
        tried.append((gap, model.predict(rows)))
    return min(tried, key=lambda each: each[0])[1]


def rules(split: Split, classes: list[str]) -> tuple[str, np.ndarray]:
    """The widest fairly precise words or thresholds of each class, as a file and as votes; -1 abstains."""
    tests, holds = (_words if split.is_text else _thresholds)(
        pd.concat([split.other[:RULE_ROWS], split.rows])
    )
    truth, lines, votes = split.other_truth[:RULE_ROWS], [], []
    known, rest = holds[: len(truth)], holds[len(truth) :]
    for place, label in enumerate(classes):
        hits = known[truth == place].sum(axis=0)
        least = max(RULE_PRECISION, (1 + np.mean(truth == place)) / 2)
        good = np.flatnonzero((hits >= 2) & (hits >= least * known.sum(axis=0)))
        widest = {}  # one for each word or column
        for at in good[np.argsort(-hits[good], kind="stable")]:
            widest.setdefault(tests[at][0], at)
        for at in list(widest.values())[
            : RULES_PER_CLASS * (5 if split.is_text and len(classes) < 30 else 1)
        ]:
            lines.append(f"[[rule]]\nlabel = {json.dumps(label)}\n{tests[at][1]}\n")
            votes.append(np.where(rest[:, at], place, -1))
    return "\n".join(lines), np.transpose(votes)


def _words(rows: pd.DataFrame) -> tuple[list[tuple[str, str]], np.ndarray]:
    counter = CountVectorizer(binary=True, token_pattern=r"[^\W_]{3,}", min_df=3)
    holds = counter.fit_transform(rows["text"]).astype(bool).toarray()
    return [(word, f'words = ["{word}"]') for word in counter.get_feature_names_out()], holds


def _thresholds(rows: pd.DataFrame) -> tuple[list[tuple[str, str]], np.ndarray]:
    found = {}
    for name, values in rows.items():
        where = f"where.{json.dumps(name)}"
        if values.dtype.kind in "if":
            for bound in values[:RULE_ROWS].quantile([0.15, 0.3, 0.5, 0.7, 0.85, 0.95]).round(4):
                found[name, f"{where}.above = {bound}"] = values > bound
                found[name, f"{where}.below = {bound}"] = values < bound
        else:
            for value in values.dropna().unique():
                found[name, f"{where} = {json.dumps(value)}"] = values == value
    return list(found), np.transpose([each.to_numpy(bool, na_value=False) for each in found.values()])
