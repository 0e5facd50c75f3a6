"""A trained model, and many rows that it has not seen, which stand for all that it will meet."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import common
from benchmarks.evaluation.tasks import trained
from learnmart import Model
from learnmart.data.dataset import Dataset, as_dataset

TRAINING_ROWS, MOST_ROWS = 3_000, 20_000


class Population(NamedTuple):
    model: Model
    data: Dataset
    labels: np.ndarray

    def sample(self, rows: int, seed: int) -> np.ndarray:
        """Positions drawn independently, so that a score on all the rows is the exact truth."""
        return np.random.default_rng(seed).integers(len(self.labels), size=rows)


def named(folder: Path, name: str) -> Population:
    """A table, or `clinc, ENCODER`: 150 intents, and test rows of which 18% belong to none."""
    source, _, encoder = name.partition(", ")
    frame = common.load(folder, source)
    if encoder:
        seen = frame[(frame["split"] == "train") & (frame["label"] != "oos")].head(2 * TRAINING_ROWS)
        rest = frame[frame["split"] == "test"]
        rows = [as_dataset(each["text"].tolist()) for each in (seen, rest)]
    else:
        frame = frame.dropna(axis="columns") if source == "defects" else frame
        cut = min(TRAINING_ROWS, len(frame) // 3)
        seen, rest = frame[:cut], frame[cut:MOST_ROWS]
        rows = [as_dataset(each.drop(columns=["group", "label"], errors="ignore")) for each in (seen, rest)]
    model = trained(Path(source).name + encoder, rows[0], seen["label"].to_numpy(), encoder or None)
    return Population(model, rows[1], rest["label"].to_numpy())


def coverage(held: list[tuple[str, int, str, bool, float]]) -> pd.DataFrame:
    """How often each interval held the truth, and its mean width."""
    table = pd.DataFrame(held, columns=["data", "rows", "metric", "held", "width"])
    return table.groupby(["data", "rows", "metric"], sort=False, as_index=False).mean()


def publish(name: str, table: pd.DataFrame) -> None:
    """Print a table, and keep it beside the results."""
    print(table.round(3).to_string(index=False))
    (common.RESULTS / "data").mkdir(exist_ok=True)
    table.round(3).to_csv(common.RESULTS / "data" / f"evaluation-{name}.csv", index=False)
