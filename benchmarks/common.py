"""What the benchmarks share: data, cached image features, tables and plots."""

import argparse
import io
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from learnmart.storage import cache_folder, replacing

RESULTS = Path(__file__).parent.parent / "docs" / "results"

IMAGE_FILES = {
    "cifar10": {"train": ["train-00"], "test": ["test"]},
    "tiny-imagenet": {"train": ["train-00", "train-01"], "test": ["val"]},
}


def parser(description: str | None) -> argparse.ArgumentParser:
    """A command line that takes the data folder."""
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="the folder that holds the benchmark data")
    return arguments


def scratch(name: str) -> Path:
    """A folder for cached features and partial results."""
    folder = cache_folder() / "benchmarks" / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def load(folder: Path, name: str, seed: int = 0) -> pd.DataFrame:
    """A table or text set, without repeated rows and shuffled."""
    frame = pd.read_parquet(folder / f"{name}.parquet")
    frame = frame.drop_duplicates("text" if "text" in frame else None)
    return frame.sample(frac=1, random_state=seed).reset_index(drop=True)


def load_images(folder: Path, name: str, split: str = "train") -> tuple[list[bytes], np.ndarray]:
    """The encoded pictures of an image set and their labels, in file order, which may be sorted by class."""
    frame = pd.concat(pd.read_parquet(folder / name / f"{part}.parquet") for part in IMAGE_FILES[name][split])
    return [image["bytes"] for image in frame["image"]], frame["label"].to_numpy()


def image_features(folder: Path, name: str, split: str = "train") -> tuple[np.ndarray, np.ndarray]:
    """ResNet-18's features and the labels, in the order of `load_images`. Computed once."""
    path = scratch("features") / f"{name}-{split}.npz"
    if not path.exists():
        features, labels = _embed(folder, name, split)
        with replacing(path) as stream:
            np.savez(stream, features=features, labels=labels.astype(str))
    with np.load(path) as stored:
        return stored["features"], stored["labels"]


def _embed(folder: Path, name: str, split: str) -> tuple[np.ndarray, np.ndarray]:
    from PIL import Image

    from learnmart.data.dataset import as_dataset
    from learnmart.encoders.resnet import resnet_encoder

    pictures, labels = load_images(folder, name, split)
    encoder = resnet_encoder()
    batches = (pictures[start : start + 1000] for start in range(0, len(pictures), 1000))
    encoded = [
        encoder.encode(as_dataset([Image.open(io.BytesIO(raw)) for raw in batch])) for batch in batches
    ]
    return np.concatenate(encoded), labels


def batch(labels: int, budget: int) -> int:
    """To save time, a method is asked for one more row at once for every six labels that it has."""
    return min(1 + labels // 6, budget - labels)


def markdown_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table, with floats to three places."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in line) + " |"
        for line in lines
    )


def kept_table(name: str, header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """As `markdown_table`, and kept beside the results."""
    table = pd.DataFrame(rows, columns=header)
    table.to_csv(RESULTS / "data" / f"{name}.csv", index=False, float_format="%.4f")
    return markdown_table(header, table.itertuples(index=False))


def machine() -> str:
    """The cores and their load, to print beside timings."""
    return f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}"


def pyplot():
    """Matplotlib, drawing to files in one quiet style."""
    import matplotlib

    matplotlib.use("Agg")
    from matplotlib import pyplot as plots

    plots.rcParams.update(
        {
            "axes.grid": True,
            "axes.spines.right": False,
            "axes.spines.top": False,
            "figure.constrained_layout.use": True,
            "font.size": 9,
            "grid.alpha": 0.25,
            "legend.frameon": False,
            "savefig.dpi": 110,
        }
    )
    return plots
