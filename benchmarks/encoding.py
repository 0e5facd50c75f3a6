"""Encoding beside sentence-transformers and transformers, with the same network, rows and cores.

The two sides take turns on each piece of the rows, with no cache. Accuracy is that of a ridge regression
fitted to 100 of the rows, averaged over 30 draws.
"""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import learnmart
from benchmarks import common, modes
from benchmarks.spaces import samples
from learnmart.data.dataset import Images, Texts
from learnmart.encoders import cache
from learnmart.encoders.registry import open_encoder

REPOSITORIES = {
    "e5": "intfloat/e5-small-v2",
    "english": "sentence-transformers/all-MiniLM-L6-v2",
    "siglip": "google/siglip-base-patch16-224",
}
TURNS, LABELS, DRAWS = 3, 100, 30


def workloads(data: Path) -> Iterator[tuple[str, str, pd.DataFrame, int]]:
    """A title, the encoder, the rows, and the rival's quickest batch size."""
    intents = common.load(data, "clinc").query("label != 'oos'")
    intents = intents.assign(label=intents.domain).head(1500)
    yield "clinc", "e5", intents, 32
    yield "clinc", "english", intents, 32
    yield "tweets", "e5", common.load(data, "tweets").query("task == 'emotion'").head(900), 32
    yield "amazon", "e5", common.load(data, "amazon").head(300), 4
    yield "pacs", "siglip", samples.styles(data).sample(210, random_state=0), 8


def accuracy(vectors: np.ndarray, labels: pd.Series) -> float:
    rows = vectors - vectors.mean(axis=0)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    targets, scores = pd.get_dummies(labels).to_numpy(float), []
    for seed in range(DRAWS):
        train, test = np.split(np.random.default_rng(seed).permutation(len(rows)), [LABELS])
        mean = targets[train].mean(axis=0)
        weights = np.linalg.solve(rows[train] @ rows[train].T + np.eye(LABELS), targets[train] - mean)
        predicted = rows[test] @ rows[train].T @ weights + mean
        scores.append(np.mean(predicted.argmax(axis=1) == targets[test].argmax(axis=1)))
    return float(np.mean(scores))


def compare(rival: subprocess.Popen, name: str, frame: pd.DataFrame, batch: int, clock: str) -> list[float]:
    """Each side's rows a second, their ratio, and each side's accuracy."""
    encoder = open_encoder(name)
    rows, kind = (list(frame.text), Texts) if encoder.kind == "text" else (list(frame.image), Images)

    def ours(piece: list) -> tuple[np.ndarray, float]:
        start = getattr(time, clock)()
        return encoder.encode(kind(piece)), getattr(time, clock)() - start

    def theirs(piece: list) -> tuple[list, float]:
        pickle.dump((REPOSITORIES[name], piece, batch, clock), rival.stdin)
        rival.stdin.flush()
        return pickle.load(rival.stdout)

    size = len(rows) // TURNS
    # The first turn only loads the networks.
    pieces = [rows[:2], *(rows[start : start + size] for start in range(0, len(rows), size))]
    _, *turns = ((ours(piece), theirs(piece)) for piece in pieces)
    rates, scores = [], []
    for side in zip(*turns, strict=True):
        vectors, seconds = zip(*side, strict=True)
        rates.append(len(rows) / sum(seconds))
        scores.append(accuracy(np.concatenate(vectors), frame.label))
    return [*rates, rates[0] / rates[1], *scores]


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("rival_python", type=Path, help="a Python that has sentence-transformers")
    parser.add_argument(
        "--threads", type=int, default=1, help="one is timed in CPU seconds, more by the clock"
    )
    options = parser.parse_args()
    learnmart.set_threads(options.threads)
    clock = "process_time" if options.threads == 1 else "perf_counter"
    command = [options.rival_python, Path(__file__).with_name("encoding_rival.py")]
    settings = os.environ | {"RAYON_NUM_THREADS": str(options.threads)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=settings, **pipes) as rival, cache.unused():
        lines = []
        for title, name, frame, batch in workloads(options.data):
            lines.append([title, name, len(frame), *compare(rival, name, frame, batch, clock)])
            print(*lines[-1], file=sys.stderr, flush=True)
    columns = [
        "data",
        "encoder",
        "rows",
        "ours a second",
        "theirs",
        "ratio",
        "our accuracy",
        "their accuracy",
    ]
    modes.show(pd.DataFrame(lines, columns=columns), f"encoding-{options.threads}")
    print(common.machine())


if __name__ == "__main__":
    main()
