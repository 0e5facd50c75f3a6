"""The studies and their settings, and how pictures are dealt out to generators, owners and users."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from benchmarks.specnet.pictures import CIFAR, CLOSE_TO_CIFAR, TINY

MARKET_SIZES = (200, 400, 600, 800, 1000)
FEW_ROWS = 30
# Of each seen class. Owners and users halve the rest.
GENERATOR_ROWS = {TINY: 150, CIFAR: 1000}


@dataclass(frozen=True)
class Setting:
    """One market, and the users who search it."""

    title: str
    images: str
    trained_on: tuple[str, ...]  # the image sets of its generators; the second is out of domain
    unseen: int = 0  # how many classes it is made of that no generator saw, or 0 for those trained on
    skewed: bool = False
    sizes: tuple[int, ...] = (200,)
    rows: tuple[int, int] = (160, 160)
    users: int = 200
    few_rows_too: bool = True
    encoder: str = "resnet18"  # of the specifications
    learners: tuple[str, ...] = ("features", "pixels")
    rkme: bool = True
    kernel_mean: bool = False

    @property
    def shares(self) -> str:
        return "skewed" if self.skewed else "even"


def _unseen(classes: int, size: int) -> Setting:
    return Setting(f"{classes} unseen", TINY, (TINY,), unseen=classes, sizes=(size,))


def _both_shares(*settings: Setting) -> list[Setting]:
    return [replace(setting, skewed=skewed) for setting, skewed in product(settings, (False, True))]


_TINY = Setting("Tiny-ImageNet, seen", TINY, (TINY,))
_CIFAR = Setting("CIFAR-10, seen", CIFAR, (CIFAR,))
_BOTH = (CIFAR, TINY)
_PAPER = {"users": 500, "few_rows_too": False, "rkme": False, "kernel_mean": True}
_PRODUCT = {"learners": ("features",), "rkme": False}

STUDIES = {
    "targets": _both_shares(*(replace(each, **_PRODUCT) for each in (_TINY, _CIFAR, _unseen(40, 600)))),
    "paper": [
        replace(_TINY, sizes=MARKET_SIZES, rows=(320, 400), **_PAPER),
        replace(_TINY, skewed=True, rows=(320, 400), **_PAPER),
        replace(_CIFAR, trained_on=_BOTH, sizes=MARKET_SIZES, rows=(3000, 5000), **_PAPER),
        replace(_CIFAR, skewed=True, rows=(3000, 5000), **(_PAPER | _PRODUCT)),
        *(
            replace(_unseen(classes, size), rows=(400, 500), **_PAPER)
            for classes, size in ((10, 200), (20, 400), (30, 400), (40, 600))
        ),
    ],
    "weak": [
        replace(_TINY, encoder="pixels"),
        replace(_CIFAR, encoder="pixels"),
        replace(_CIFAR, encoder="pixels", skewed=True),
    ],
    "overlap": [replace(each, sizes=(400,), skewed=True) for each in (_TINY, _CIFAR)],
}
REPEATS = dict.fromkeys(STUDIES, 1) | {"targets": 3}


@dataclass(frozen=True)
class Deal:
    """One repeat's classes, and each class's rows in a random order."""

    seen: list[str]
    unseen: list[str]
    shuffled: dict[str, np.ndarray]
    generator_rows: int

    @classmethod
    def of(cls, name: str, labels: np.ndarray, seed: int, *, tuning: bool = False) -> "Deal":
        random, classes = np.random.default_rng(seed), np.unique(labels).tolist()
        shuffled = {each: random.permutation(np.flatnonzero(labels == each)) for each in classes}
        eligible = [each for each in classes if name != TINY or (each in CLOSE_TO_CIFAR) == tuning]
        seen = random.permutation(eligible)[:10].tolist()
        unseen = random.permutation([each for each in classes if each not in seen]).tolist()
        return cls(seen, unseen, shuffled, GENERATOR_ROWS[name])

    def corpus(self) -> list[np.ndarray]:
        return [self.shuffled[name][: self.generator_rows] for name in self.seen]

    def pools(self, setting: Setting) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """The owners' and the users' rows of each class in the market."""
        classes = self.unseen[: setting.unseen] or self.seen
        start = 0 if setting.unseen else self.generator_rows
        owners, users = (
            {name: self.shuffled[name][start + half :: 2] for name in classes} for half in (0, 1)
        )
        return owners, users


@dataclass(frozen=True)
class Task:
    """Two classes in sorted order, and rows of both. `second` marks those of the second."""

    classes: tuple[str, str]
    rows: np.ndarray
    second: np.ndarray


def draw_tasks(
    pools: dict[str, np.ndarray], count: int, rows: tuple[int, int], skewed: bool, random: np.random.Generator
) -> list[Task]:
    """Random pairs of classes, with a number of rows in that range, or as many as the pools allow."""
    tasks = []
    for _ in range(count):
        first, second = sorted(random.choice(list(pools), 2, replace=False).tolist())
        share = random.uniform(0.1, 0.9) if skewed else 0.5
        most = min(len(pools[first]) / (1 - share), len(pools[second]) / share)
        total = int(min(random.integers(*rows, endpoint=True), most))
        counts = {first: total - round(share * total), second: round(share * total)}
        drawn = [random.choice(pools[name], size, replace=False) for name, size in counts.items()]
        tasks.append(Task((first, second), np.concatenate(drawn), np.arange(total) >= counts[first]))
    return tasks
