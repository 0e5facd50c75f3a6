"""The settings, the presets, and how images are dealt out to the generator, the owners and the users."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.common import image_features, load_images, scratch
from learnmart.data.dataset import as_dataset
from learnmart.specs.specnet.generator import pixels_of
from learnmart.storage import replacing

TINY, CIFAR = "tiny-imagenet", "cifar10"
TRAINING_TASKS = 100
FEW_ROWS = 30
MARKET_SIZES = (200, 400, 600, 800, 1000)
# Training on these would make CIFAR-10 less than out of domain.
CLOSE_TO_CIFAR = (
    *("Chihuahua", "Persian cat", "beach wagon", "bighorn", "bullfrog"),
    *("gondola", "goose", "limousine", "school bus", "standard poodle"),
)


@dataclass(frozen=True)
class Preset:
    users: int
    task_rows: dict[str, tuple[int, int]]
    rows_per_class: int
    conv_steps: int
    rkme_steps: int
    every_size: bool  # Otherwise only the settings of section 4.1 try all market sizes.


PRESETS = {
    "paper": Preset(500, {TINY: (400, 500), CIFAR: (3000, 5000)}, 6000, 3000, 100, every_size=True),
    "quick": Preset(50, {TINY: (160, 160), CIFAR: (160, 160)}, 1500, 400, 15, every_size=False),
}


@dataclass(frozen=True)
class Setting:
    """One market. It is searched once for each generator, named by the data set that trained it."""

    images: str
    unseen: int  # How many of Tiny-ImageNet's other classes it is made of, or 0 for the ten trained on.
    skewed: bool
    size: int
    titles: dict[str, str]


SETTINGS = [
    Setting(images, unseen, skewed, size, titles)
    for skewed in (False, True)
    for images, unseen, size, titles in [
        (TINY, 0, 200, {TINY: "Tiny-ImageNet, seen"}),
        (CIFAR, 0, 200, {CIFAR: "CIFAR-10, seen", TINY: "Out of domain"}),
        (TINY, 10, 200, {TINY: "10 unseen"}),
        (TINY, 20, 400, {TINY: "20 unseen"}),
        (TINY, 30, 400, {TINY: "30 unseen"}),
        (TINY, 40, 600, {TINY: "40 unseen"}),
    ]
    if not (skewed and unseen in (20, 30))
]


@dataclass(frozen=True)
class ImageSet:
    features: np.ndarray
    pixels: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True)
class Pools:
    """One class's rows, in three disjoint parts."""

    generator: np.ndarray
    owners: np.ndarray
    users: np.ndarray


@dataclass(frozen=True)
class Task:
    """Two classes in sorted order, and rows of both. `second` marks those of the second."""

    classes: tuple[str, str]
    rows: np.ndarray
    second: np.ndarray


def load_image_set(folder: Path, name: str) -> ImageSet:
    splits = [image_features(folder, name, split) for split in ("train", "test")]
    features, labels = (np.concatenate(part) for part in zip(*splits, strict=True))
    path = scratch("features") / f"{name}-pixels.npy"
    if not path.exists():
        encoded = [raw for split in ("train", "test") for raw in load_images(folder, name, split)[0]]
        pixels = [pixels_of(as_dataset([Image.open(io.BytesIO(raw))])) for raw in encoded]
        with replacing(path) as stream:
            np.save(stream, np.concatenate(pixels))
    return ImageSet(features, np.load(path, mmap_mode="r").view(np.ndarray), labels)


def deal_rows(images: ImageSet, rows_per_class: int, random: np.random.Generator) -> dict[str, Pools]:
    pools = {}
    for name in np.unique(images.labels).tolist():
        rows = random.permutation(np.flatnonzero(images.labels == name))[:rows_per_class]
        pools[name] = Pools(*np.split(rows, [int(0.3 * len(rows)), int(0.65 * len(rows))]))
    return pools


def draw_task(pools: dict[str, np.ndarray], rows: int, skewed: bool, random: np.random.Generator) -> Task:
    """A random pair of classes, with `rows` rows or as many as the pools allow in the drawn shares."""
    first, second = sorted(random.choice(list(pools), 2, replace=False).tolist())
    share = random.uniform(0.1, 0.9) if skewed else 0.5
    rows = int(min(rows, len(pools[first]) / (1 - share), len(pools[second]) / share))
    counts = {first: rows - round(share * rows), second: round(share * rows)}
    drawn = [random.choice(pools[name], count, replace=False) for name, count in counts.items()]
    return Task((first, second), np.concatenate(drawn), np.arange(rows) >= counts[first])
