"""The tasks. Each draws its seeds' pools and test rows from one fixed subset, which is encoded once."""

import io
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks import common
from benchmarks.empty_market.scripts import Words

STYLES = ("art_painting", "cartoon", "photo", "sketch")
# Of each class and style, the pictures that are left out, for choosing settings on.
PACS_LEFT_OUT = 8


@dataclass(frozen=True)
class Task:
    """Where a task's rows come from, how many a seed draws, and what its classes are called."""

    subset: str
    read: Callable[[Path], pd.DataFrame]
    encoder: str
    pool: int
    test: int
    budgets: tuple[int, ...] = (10, 30, 100)
    naming: str = "true"
    seeds: int = 5
    # The baselines' settings, which did best on rows of the same data set that no task uses.
    c: float = 10.0
    centred: bool = True
    words: Words | None = None

    @property
    def name(self) -> str:
        return self.subset if self.naming == "true" else f"{self.subset}-{self.naming}"


class Trial:
    """One seed's pool and test rows, as positions in the task's subset, and its class names."""

    def __init__(self, task: Task, folder: Path, seed: int) -> None:
        self.task, self.seed = task, seed
        self._frame = _read(task.read, folder)
        names, self.labels = np.unique(self._frame["label"].to_numpy(str), return_inverse=True)
        rng = np.random.default_rng(seed)
        order = rng.permutation(len(self._frame))
        if "split" in self._frame:
            tested = (self._frame["split"] == "test").to_numpy()[order]
            self.pool, self.test = order[~tested][: task.pool], order[tested][: task.test]
        else:
            self.pool, self.test = order[: task.pool], order[-task.test :]
        self.names: list[str] = {
            "true": names,
            "numbers": rng.permutation(len(names)).astype(str),
            "shuffled": rng.permutation(names),
        }[task.naming].tolist()

    def rows(self, positions: np.ndarray | None = None) -> list:
        """The texts or pictures at these positions, or those of the whole subset."""
        frame = self._frame if positions is None else self._frame.iloc[positions]
        if "text" in frame:
            return frame["text"].tolist()
        return [Image.open(io.BytesIO(image["bytes"])).convert("RGB") for image in frame["image"]]

    def accuracy(self, predicted: np.ndarray) -> float:
        """The share of test rows whose class position is predicted rightly."""
        return float(np.mean(np.asarray(predicted) == self.labels[self.test]))


@cache
def _read(read: Callable[[Path], pd.DataFrame], folder: Path) -> pd.DataFrame:
    return read(folder)


def _heads(frame: pd.DataFrame, train: int, test: int) -> pd.DataFrame:
    return pd.concat([frame.query("split == 'train'").head(train), frame.query("split == 'test'").head(test)])


def _clinc(folder: Path) -> pd.DataFrame:
    return _heads(common.load(folder, "clinc").query("label != 'oos'"), 4_500, 2_000)


def _topics(language: str, folder: Path) -> pd.DataFrame:
    frame = common.load(folder, "topics").query("split == 'test' or (split == 'train' and sentence % 4 != 0)")
    return frame[frame["language"] == language]


def _amazon(folder: Path) -> pd.DataFrame:
    return common.load(folder, "amazon").query("domain in ('books', 'kitchen')").head(1_400)


def _newsgroups(folder: Path) -> pd.DataFrame:
    return _heads(common.load(folder, "newsgroups"), 1_200, 500)


def _spam(folder: Path) -> pd.DataFrame:
    return common.load(folder, "spam").query("user <= 'u03'").head(1_000)


def _pacs(style: str, folder: Path) -> pd.DataFrame:
    frame = pd.read_parquet(folder / "pacs.parquet").sample(frac=1, random_state=0)
    kept = frame.groupby(["domain", "label"]).cumcount() >= PACS_LEFT_OUT
    return frame[kept & (frame["domain"] == style)]


_CLINC = Task("clinc", _clinc, "english", 3_000, 1_000, (30, 100, 300))
_TOPICS = Task("topics-english", partial(_topics, "eng_Latn"), "english", 400, 204, c=1.0, centred=False)
TASKS = {
    task.name: task
    for task in (
        _CLINC,
        replace(_CLINC, naming="numbers"),
        replace(_CLINC, naming="shuffled"),
        _TOPICS,
        replace(_TOPICS, subset="topics-german", read=partial(_topics, "deu_Latn"), encoder="multilingual"),
        Task("amazon", _amazon, "english", 800, 500, words=Words(20, longest_phrase=2)),
        Task("newsgroups", _newsgroups, "english", 1_000, 500, c=1.0, words=Words(100, stop_words="english")),
        Task("spam", _spam, "english", 600, 400, words=Words(20)),
        *(Task(f"pacs-{style}", partial(_pacs, style), "dinov2", 150, 74, seeds=10) for style in STYLES),
    )
}
