"""The image sets, in each form that a method reads. Every form is computed once."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.common import image_features, load_images, scratch
from learnmart.data.dataset import Dataset, as_dataset
from learnmart.encoders.registry import open_encoder
from learnmart.specs.specnet.generator import pixels_of
from learnmart.storage import replacing

TINY, CIFAR = "tiny-imagenet", "cifar10"
# Training on these would make CIFAR-10 less than out of domain. Settings are chosen on them instead.
CLOSE_TO_CIFAR = (
    *("Chihuahua", "Persian cat", "beach wagon", "bighorn", "bullfrog"),
    *("gondola", "goose", "limousine", "school bus", "standard poodle"),
)
_SPLITS = ("train", "test")


@dataclass(frozen=True)
class ImageSet:
    folder: Path
    name: str

    @property
    def labels(self) -> np.ndarray:
        return _files(self)[1]

    @property
    def pixels(self) -> np.ndarray:
        """What the convolutional network reads."""
        return _stored(self, "pixels", pixels_of)

    def features(self, encoder: str) -> np.ndarray:
        return _features(self, encoder)


@cache
def _files(images: ImageSet) -> tuple[Sequence[bytes], np.ndarray]:
    files, labels = zip(*(load_images(images.folder, images.name, split) for split in _SPLITS), strict=True)
    return [*files[0], *files[1]], np.concatenate(labels).astype(str)


@cache
def _features(images: ImageSet, encoder: str) -> np.ndarray:
    if encoder == "resnet18":
        return np.concatenate([image_features(images.folder, images.name, split)[0] for split in _SPLITS])
    return _stored(images, f"by-{encoder}", lambda batch: open_encoder(encoder).encode(batch))


def _stored(images: ImageSet, form: str, compute: Callable[[Dataset], np.ndarray]) -> np.ndarray:
    path = scratch("features") / f"{images.name}-{form}.npy"
    if not path.exists():
        files = _files(images)[0]
        batches = (files[start : start + 2000] for start in range(0, len(files), 2000))
        parts = [compute(as_dataset([Image.open(io.BytesIO(raw)) for raw in batch])) for batch in batches]
        with replacing(path) as stream:
            np.save(stream, np.concatenate(parts))
    return np.load(path, mmap_mode="r").view(np.ndarray)
