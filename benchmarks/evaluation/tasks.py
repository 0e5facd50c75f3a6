"""A user's rows, and models that were trained on other people's."""

import functools
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import load_digits, make_classification, make_friedman1

from benchmarks import common
from learnmart import LearnmartWarning, Model
from learnmart.data.dataset import Dataset, as_dataset
from learnmart.learn.training import train_model

MOST_ROWS, SOURCE_ROWS, SOURCES = 3_000, 1_000, 3


@dataclass
class Task:
    data: Dataset
    labels: np.ndarray
    models: list[Model]
    encoder: str | None = None

    @property
    def classes(self) -> list | None:
        return None if self.labels.dtype.kind == "f" else np.unique(self.labels).tolist()


def reported(folder: Path) -> dict[tuple[str, str], Callable[[], Task]]:
    """The tasks whose results are published, by family and name."""
    group, build = functools.partial(functools.partial, _grouped, folder), functools.partial
    return {
        ("Text", "amazon books"): group("amazon", "books"),
        ("Text", "spam u00"): group("spam", "u00"),
        ("Text", "five newsgroups, no model"): build(_newsgroups, folder, 0),
        ("Many classes", "clinc, no model"): build(_intents, folder, "test"),
        ("Pictures", "pacs, no model"): build(_pictures, folder),
        ("Tables", "adult Sales"): group("adult", "Sales"),
        ("Tables", "gas_drift batch6"): group("gas_drift", "batch6"),
        ("Tables", "heart cleveland"): group("heart", "cleveland"),
        ("Rare classes", "defects PC4"): group("defects", "PC4"),
        ("Rare classes", "defects JM1"): group("defects", "JM1"),
        ("Rare classes", "simulated 5%"): build(_simulated, 0, 0.04),
        ("Misleading models", "flipped"): build(_simulated, 1, 0.5, "flipped"),
        ("Misleading models", "labels of noise"): build(_simulated, 2, 0.5, "noise"),
        ("Regression", "beijing Dongsi"): group("beijing_pm25", "Dongsi"),
        ("Regression", "beijing Huairou"): group("beijing_pm25", "Huairou"),
    }


def tuning(folder: Path) -> dict[tuple[str, str], Callable[[], Task]]:
    """The tasks on which the priors of the estimate were chosen."""
    group, build = functools.partial(functools.partial, _grouped, folder), functools.partial
    return {
        ("Text", "amazon dvd"): group("amazon", "dvd"),
        ("Text", "spam u05"): group("spam", "u05"),
        ("Text", "five other newsgroups"): build(_newsgroups, folder, 1),
        ("Many classes", "clinc val, no model"): build(_intents, folder, "val"),
        ("Tables", "adult Exec-managerial"): group("adult", "Exec-managerial"),
        ("Tables", "gas_drift batch3"): group("gas_drift", "batch3"),
        ("Tables", "digits, no model"): lambda: Task(
            as_dataset(load_digits().data), load_digits().target, []
        ),
        ("Rare classes", "defects PC3"): group("defects", "PC3"),
        ("Rare classes", "adult Adm-clerical"): group("adult", "Adm-clerical"),
        ("Rare classes", "simulated 8%"): build(_simulated, 10, 0.07),
        ("Misleading models", "flipped, tuning"): build(_simulated, 11, 0.35, "flipped"),
        ("Misleading models", "noise, tuning"): build(_simulated, 12, 0.35, "noise"),
        ("Regression", "beijing Wanliu"): group("beijing_pm25", "Wanliu"),
        ("Regression", "friedman, no model"): _friedman,
    }


def trained(name: str, data: Dataset, labels: np.ndarray, encoder: str | None = None) -> Model:
    """The model that `publish` would train, kept for the next run."""
    path = common.scratch("evaluation/models") / f"{name}-{data.fingerprint()[:12]}.lw"
    if not path.exists():
        with warnings.catch_warnings(action="ignore", category=LearnmartWarning):
            train_model(data, labels, encoder=encoder or plain_encoder(data)).save(path)
    return Model.load(path)


def plain_encoder(data: Dataset) -> str | None:
    """Words for long texts, on which a network would take most of the benchmark's time."""
    return "words" if data.kind == "text" else None


def _grouped(folder: Path, name: str, mine: str) -> Task:
    """One group's rows, and models of the largest other groups."""
    frame = common.load(folder, name).rename(columns={"domain": "group", "user": "group"})
    own = frame["group"] == mine
    others = ~own
    if name == "beijing_pm25":  # stations share their weather, so the sources are from earlier years
        own, others = own & (frame["year"] >= 2015), others & (frame["year"] < 2015)
    columns = frame[own].dropna(axis="columns", how="all").columns.drop(["group", "label"])

    def split(rows: pd.DataFrame) -> tuple[Dataset, np.ndarray]:
        return as_dataset(rows["text"].tolist() if "text" in rows else rows[columns]), rows[
            "label"
        ].to_numpy()

    largest = frame[others]["group"].value_counts().index[:SOURCES]
    sources = [frame[others & (frame["group"] == group)].head(SOURCE_ROWS) for group in largest]
    return Task(*split(frame[own].head(MOST_ROWS)), [trained(name, *split(rows)) for rows in sources])


def _newsgroups(folder: Path, start: int) -> Task:
    posts = common.load(folder, "newsgroups")
    posts = posts[posts["label"].isin(sorted(posts["label"].unique())[start::4])].head(1_600)
    return Task(as_dataset(posts["text"].str[:1_000].tolist()), posts["label"].to_numpy(), [])


def _intents(folder: Path, split: str) -> Task:
    rows = common.load(folder, "clinc").query("split == @split and label != 'oos'").head(1_600)
    return Task(as_dataset(rows["text"].tolist()), rows["label"].to_numpy(), [], "english")


def _pictures(folder: Path) -> Task:
    rows = pd.read_parquet(folder / "pacs.parquet")
    pictures = [
        Image.open(io.BytesIO(each["bytes"])).convert("RGB").resize((64, 64)) for each in rows["image"]
    ]
    return Task(as_dataset(pictures), rows["label"].to_numpy(), [], "resnet18")


def _simulated(seed: int, share: float, spoilt: str | None = None) -> Task:
    X, y = make_classification(8_000, 20, weights=[1 - share], class_sep=0.7, flip_y=0.02, random_state=seed)
    model = trained(f"simulated-{seed}", as_dataset(X[:2_000]), y[:2_000])
    labels = {None: y, "flipped": 1 - y, "noise": np.random.default_rng(seed).permutation(y)}[spoilt]
    return Task(as_dataset(X[2_000:]), labels[2_000:], [model])


def _friedman() -> Task:
    X, y = make_friedman1(MOST_ROWS, noise=1.0, random_state=0)
    return Task(as_dataset(X), y, [])
