"""Text and pictures from an empty market: the class names, and then a few labels."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.metrics import f1_score

from benchmarks import common
from benchmarks.adapt import scripts
from learnmart import ActiveReuse
from learnmart.data.dataset import Dataset, as_dataset
from learnmart.encoders.registry import open_encoder
from learnmart.learn.priors.names import as_words

ENGLISH, PICTURES = ("e5", "english"), ("siglip", "dinov2")
PACS_LEFT_OUT = 8
"""Of each class and style, the pictures on which settings were chosen."""


@dataclass(frozen=True)
class Task:
    """Each seed splits the same rows anew. The scripts try each of `encoders`, and all side by side."""

    read: Callable[[Path], pd.DataFrame]
    pool: int
    encoders: tuple[str, ...] = ENGLISH
    budgets: tuple[int, ...] = (0, 10, 30, 100)
    naming: str = "true"
    rare: str | None = None
    """The class whose F1 is the score, in place of accuracy."""


def _rows(name: str, query: str, count: int, folder: Path) -> pd.DataFrame:
    return common.load(folder, name).query(query).head(count)


def _amusement(folder: Path) -> pd.DataFrame:
    frame = _rows("goemotions", "split == 'train'", 3_000, folder)
    return frame.assign(label=["amusement" if "amusement" in each else "other" for each in frame["label"]])


def _pictures(name: str, style: str | None, folder: Path) -> pd.DataFrame:
    frame = pd.read_parquet(folder / f"{name}.parquet").sample(frac=1, random_state=0)
    if style is None:
        return frame
    return frame[
        (frame.groupby(["domain", "label"]).cumcount() >= PACS_LEFT_OUT) & (frame["domain"] == style)
    ]


def _topics(language: str) -> Callable[[Path], pd.DataFrame]:
    unseen = "(split == 'test' or (split == 'train' and sentence % 4 != 0))"
    return partial(_rows, "topics", f"language == '{language}' and {unseen}", 700)


_CLINC = Task(
    partial(_rows, "clinc", "split == 'train' and label != 'oos'", 4_000),
    3_000,
    budgets=(0, 10, 30, 100, 300),
)
TASKS = {
    "clinc": _CLINC,
    "amusement": Task(_amusement, 2_000, budgets=(0, 50), rare="amusement"),
    **{
        f"tweets, {each}": Task(
            partial(_rows, "tweets", f"task == '{each}' and split == 'train'", 1_200), 800
        )
        for each in ("emotion", "irony", "offensive")
    },
    "topics": Task(_topics("eng_Latn"), 450),
    "topics in German": Task(_topics("deu_Latn"), 450, ("multilingual",)),
    "amazon": Task(partial(_rows, "amazon", "domain in ('books', 'kitchen')", 900), 600),
    "newsgroups": Task(partial(_rows, "newsgroups", "split == 'train'", 900), 600),
    "flowers": Task(partial(_pictures, "flowers", None), 300, PICTURES),
    **{
        f"pacs, {style}": Task(partial(_pictures, "pacs", style), 150, ("siglip",))
        for style in ("art_painting", "cartoon", "photo", "sketch")
    },
    "clinc, numbers for names": replace(_CLINC, naming="numbers", budgets=(100, 300)),
    "clinc, shuffled names": replace(_CLINC, naming="shuffled", budgets=(100, 300)),
}


def ours(folder: Path, name: str, seed: int) -> Iterator[tuple[str, int, float]]:
    task, split = TASKS[name], Split(folder, name, seed)
    pool, test = (_data(task.read, folder).take(rows) for rows in (split.pool, split.test))
    reuse = ActiveReuse(pool, classes=split.names, seed=seed, exact=True)
    for budget in task.budgets:
        while reuse.labels_used < budget:
            rows = reuse.ask(common.batch(reuse.labels_used, budget))
            reuse.tell({row: split.names[split.labels[split.pool[row]]] for row in rows})
        yield "learnmart", budget, split.score(list(map(split.names.index, reuse.model().predict(test))))


def rivals(folder: Path, name: str, seed: int) -> Iterator[tuple[str, int, float]]:
    task, split = TASKS[name], Split(folder, name, seed)
    phrases = [as_words(each) or each for each in split.names]
    spaces = {}
    for encoder in task.encoders:
        vectors = vectors_of(task.read, folder, encoder)
        named = _opened(encoder).encode_names(phrases) if task.naming != "numbers" else None
        spaces[encoder] = scripts.Features(vectors[split.pool], vectors[split.test], named)
    if len(spaces) > 1:
        spaces["both"] = scripts.side_by_side([each.centred() for each in spaces.values()])
    for encoder, features in spaces.items():
        for script, budget, predicted in scripts.run(features, split.labels[split.pool], task.budgets, seed):
            yield f"{script}, {encoder}", budget, split.score(predicted)


class Split:
    """One seed's pool and test rows, and what it calls the classes."""

    def __init__(self, folder: Path, name: str, seed: int) -> None:
        self._task, rng = TASKS[name], np.random.default_rng(seed)
        names, self.labels = np.unique(
            _read(self._task.read, folder)["label"].to_numpy(str), return_inverse=True
        )
        self.pool, self.test = np.split(rng.permutation(len(self.labels)), [self._task.pool])
        shuffled = rng.permutation(len(names))
        namings = {"true": names, "numbers": shuffled.astype(str), "shuffled": names[shuffled]}
        self.names: list[str] = namings[self._task.naming].tolist()

    def score(self, predicted) -> float:
        truth, predicted = self.labels[self.test], np.asarray(predicted)
        if self._task.rare is None:
            return float(np.mean(predicted == truth))
        place = self.names.index(self._task.rare)
        return float(f1_score(truth == place, predicted == place))


_opened = cache(open_encoder)


@cache
def _read(read: Callable[[Path], pd.DataFrame], folder: Path) -> pd.DataFrame:
    return read(folder)


@cache
def _data(read: Callable[[Path], pd.DataFrame], folder: Path) -> Dataset:
    frame = _read(read, folder)
    if "text" in frame:
        return as_dataset(frame["text"].tolist())
    return as_dataset([Image.open(io.BytesIO(each["bytes"])).convert("RGB") for each in frame["image"]])


@cache
def vectors_of(read: Callable[[Path], pd.DataFrame], folder: Path, encoder: str) -> np.ndarray:
    return _opened(encoder).encode(_data(read, folder))
