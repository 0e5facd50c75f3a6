"""Small fixed samples of each data set, since encoding is most of the cost. The cache keeps their vectors."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import common
from benchmarks.fits import LOOK_ALIKES
from learnmart.data.dataset import Images, Texts
from learnmart.encoders.registry import open_encoder

ENGLISH = "eng_Latn"


def intents(data: Path, tuning: bool = False) -> pd.DataFrame:
    """clinc: three of its ten domains for tuning, and the others to report."""
    frame = common.load(data, "clinc").query("label != 'oos' and split == 'train'")
    frame = frame[frame.domain.isin(sorted(set(frame.domain))[:3]) == tuning]
    return frame.groupby("label").head(60)


def posts(data: Path) -> pd.DataFrame:
    return common.load(data, "newsgroups").query("split == 'train'").head(1200)


def reviews(data: Path, tuning: bool = False) -> pd.DataFrame:
    frame = common.load(data, "amazon")
    return frame[frame.domain.isin(["dvd", "electronics"]) == tuning].groupby("domain").head(250)


def sentences(data: Path) -> pd.DataFrame:
    return pd.read_parquet(data / "topics.parquet")


def styles(data: Path) -> pd.DataFrame:
    frame = pd.read_parquet(data / "pacs.parquet")
    return frame.assign(image=[each["bytes"] for each in frame.image])


def photographs(data: Path, tuning: bool = False) -> pd.DataFrame:
    """Eight Tiny-ImageNet classes that are unlike those of pacs, with 40 pictures each."""
    pictures, labels = common.load_images(data, "tiny-imagenet", "test")
    unlike = [name for name in np.unique(labels) if not any(word in name.lower() for word in LOOK_ALIKES)]
    frame = pd.DataFrame({"image": pictures, "label": labels})
    return frame[frame.label.isin(unlike[tuning::2][:8])].groupby("label").head(40)


def vectors(frame: pd.DataFrame, encoder: str) -> np.ndarray:
    return open_encoder(encoder).encode(Texts(frame.text) if "text" in frame else Images(list(frame.image)))
