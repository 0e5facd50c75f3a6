"""The owners' scikit-learn models and the users of a mixed market. No owner has a user's rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks import common

OWNER_ROWS, USER_ROWS = 1_000, 400
# Other owners' words for the users' classes. Any other class is only spelt differently.
OTHER_NAMES = [
    {
        "positive": "pos",
        "negative": "neg",
        "joy": "happy",
        "sadness": "sad",
        "anger": "angry",
        "optimism": "hopeful",
    },
    {"positive": "5 stars", "negative": "1 star", "irony": "sarcastic", "non_irony": "not sarcastic"},
    {"positive": "good", "negative": "bad", "offensive": "abusive", "not-offensive": "not abusive"},
]
SUBJECTS = ("time", "great", "money", "first", "years", "recommend")


@dataclass
class Party:
    """Some rows of one task. An owner has a `model`, and `meant` gives the class behind each name."""

    task: str
    rows: pd.DataFrame
    model: Any = None
    meant: dict[str, str] | None = None
    flaw: str = ""

    @property
    def kind(self) -> str:
        return "text" if "text" in self.rows else "table"

    @property
    def X(self) -> Any:
        return self.rows["text"].tolist() if self.kind == "text" else self.rows.drop(columns="label")


def population(folder: Path, seed: int, kept: Path) -> tuple[list[Party], list[Party]]:
    """The owners, a fifth of whom are poor or mislabelled, and the users. The models are `kept`."""
    random, owners, users = np.random.default_rng(seed), [], []
    for task, rows, owned, wanted in _sources(folder, seed, random):
        held = min(USER_ROWS * wanted, len(rows) // 2)
        users += [Party(task, rows[:held][start::wanted]) for start in range(wanted)]
        owners += [
            Party(task, rows[held:].sample(min(OWNER_ROWS, len(rows) - held), random_state=at))
            for at in range(owned)
        ]
    needed = [each for each in owners if each.task in {user.task for user in users}]
    for place, at in enumerate(random.choice(len(needed), len(owners) // 4, replace=False)):
        owners.append(Party(needed[at].task, needed[at].rows, flaw=("poor", "mislabelled")[place % 2]))
    owners = [owners[at] for at in random.permutation(len(owners))]
    for task, rows in common.load(folder, "tweets", seed).groupby("task"):
        owners += [
            Party(f"tweets {task} {subject}", _about(rows.tail(OWNER_ROWS), subject))
            for subject in ("#", "you")
        ]
    owners += [Party(each.task, each.rows, flaw="poor") for each in owners[-2:]]
    return [_trained(each, random, kept / f"{at}.joblib") for at, each in enumerate(owners)], users


def _about(rows: pd.DataFrame, subject: str) -> pd.DataFrame:
    """The same texts, for another task."""
    return rows[["text"]].assign(
        label=np.where(rows["text"].str.contains(subject), f"about {subject}", "other")
    )


def _sources(
    folder: Path, seed: int, random: np.random.Generator
) -> Iterator[tuple[str, pd.DataFrame, int, int]]:
    """Each task with its rows, and how many owners and users it has."""

    def groups(name: str, by: str) -> Iterator[tuple[str, pd.DataFrame]]:
        for group, rows in common.load(folder, name, seed).groupby(by):
            kept = rows[["text", "label"]] if "text" in rows else rows.drop(columns=by)
            yield f"{name} {group}", kept.dropna(axis=1, how="all")

    def some_classes(rows: pd.DataFrame, count: int) -> pd.DataFrame:
        return rows[rows["label"].isin(random.choice(sorted(set(rows["label"])), count, replace=False))]

    for task, rows in groups("amazon", "domain"):
        # Half of the domains have no model of tone, and all have models that predict other things.
        yield task, rows, 2 * task.endswith(("books", "electronics")), 2
        for subject in SUBJECTS:
            yield f"{task} {subject}", _about(rows, subject)[2 * USER_ROWS :], 1, 0
    for task, rows in groups("tweets", "task"):
        yield task, rows, 2, 2
    for task, rows in groups("clinc", "domain"):
        if not task.endswith("oos"):
            yield task, some_classes(rows, 5), 1, 1
    news = common.load(folder, "newsgroups", seed)[["text", "label"]]
    for number, classes in enumerate(random.permutation(sorted(set(news["label"]))).reshape(5, 4)):
        yield f"newsgroups {number}", news[news["label"].isin(classes)], 2, 1
    for name, least in (("adult", 2_000), ("heart", 200), ("gas_drift", 400), ("defects", 700)):
        for task, rows in groups(name, "group"):
            if len(rows) >= least:
                yield task, rows, 1, 1


def _trained(owner: Party, random: np.random.Generator, path: Path) -> Party:
    classes = sorted(set(owner.rows["label"]))
    others = [*OTHER_NAMES, {}][random.integers(len(OTHER_NAMES) + 1)]
    names = [others.get(each, each.replace("_", " ").title() if others else each) for each in classes]
    owner.meant = dict(zip(names, classes, strict=True))
    given = np.roll(names, 1) if owner.flaw == "mislabelled" else names
    labels = owner.rows["label"].map(dict(zip(classes, given, strict=True))).to_numpy(str)
    if owner.flaw == "poor":
        labels = np.where(random.random(len(labels)) < 0.8, random.permutation(labels), labels)
    pipeline = _pipeline(owner.kind, forest=random.random() < 0.5)
    if not path.exists():
        joblib.dump(pipeline.fit(owner.X, labels), path)
    owner.model = joblib.load(path)
    return owner


def _pipeline(kind: str, forest: bool) -> Any:
    if kind == "text":
        return make_pipeline(TfidfVectorizer(min_df=3, sublinear_tf=True), LogisticRegression(C=10))
    numbers = SimpleImputer() if forest else make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            make_column_selector(dtype_exclude="number"),
        ),
    )
    last = (
        RandomForestClassifier(30, min_samples_leaf=2, random_state=0)
        if forest
        else LogisticRegression(max_iter=300)
    )
    return make_pipeline(columns, last)
