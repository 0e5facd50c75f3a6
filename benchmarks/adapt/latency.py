"""The time to the first question, and from each answer to the next, on 100,000 texts never encoded before."""

import os
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import common
from learnmart.adapt.active import ActiveReuse
from learnmart.data.dataset import as_dataset
from learnmart.encoders.registry import open_encoder
from learnmart.learn.training import train_model

MODELS, SOURCE_ROWS = 10, 200


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--labels", type=int, default=300)
    parser.add_argument("--reviews", action="store_true", help="long texts and ten models, not 150 intents")
    arguments = parser.parse_args()
    if arguments.reviews:
        frame = common.load(arguments.data, "amazon")
        sources = [frame[n * SOURCE_ROWS : (n + 1) * SOURCE_ROWS] for n in range(MODELS)]
        frame = frame[MODELS * SOURCE_ROWS :]
    else:
        frame, sources = common.load(arguments.data, "clinc").query("label != 'oos'"), []
    models = [
        train_model(as_dataset(rows["text"]), rows["label"].to_numpy(), encoder="words") for rows in sources
    ]
    texts, truth = _spliced(frame, arguments.rows)

    with tempfile.TemporaryDirectory() as folder:
        os.environ["LEARNMART_CACHE"] = folder  # so that no vector is cached
        encoder = open_encoder("english")
        times = [_clocks()]
        reuse = ActiveReuse(
            texts, models, classes=sorted(set(truth)), state=Path(folder, "answers.json"), encoder=encoder
        )
        (row,) = reuse.ask(1)
        for _ in range(arguments.labels):
            times.append(_clocks())
            reuse.tell({row: truth[row]})
            (row,) = reuse.ask(1)
        times.append(_clocks())
        reuse.model()
        first, *steps, packing = np.diff([*times, _clocks()], axis=0)
    lines = [
        ["First question", *(f"{each:.1f} s" for each in first)],
        ["Median step", *(f"{1000 * each:.0f} ms" for each in np.median(steps, axis=0))],
        ["Worst step", *(f"{1000 * each:.0f} ms" for each in np.max(steps, axis=0))],
        ["`model()`", *(f"{each:.1f} s" for each in packing)],
    ]
    print(
        common.markdown_table([f"{len(texts):,} texts; {common.machine()}", "CPU time", "Wall time"], lines)
    )
    print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")


def _clocks() -> tuple[float, float]:
    return time.process_time(), time.perf_counter()


def _spliced(frame: pd.DataFrame, rows: int) -> tuple[list[str], list[str]]:
    """Texts as long as the real ones: the first half of one, then the second of another with its label."""
    rng = np.random.default_rng(0)
    texts, labels = [], []
    for label, part in frame.groupby("label"):
        pool = [text.split() for text in part["text"]]
        for first, second in rng.integers(len(pool), size=(-(-rows // frame["label"].nunique()), 2)):
            texts.append(
                " ".join(pool[first][: len(pool[first]) // 2] + pool[second][len(pool[second]) // 2 :])
            )
            labels.append(label)
    return texts[:rows], labels[:rows]


if __name__ == "__main__":
    main()
