"""The time to the first question, and from each answer to the next, on rows that were never encoded."""

import io
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks import common
from learnmart import ActiveReuse

TEXTS, PHOTOS, TABLE_LABELS = 100_000, 5_000, 300


def main() -> None:
    folder = common.parser(__doc__).parse_args().data
    lines = []
    for title, write in {f"{TEXTS:,} texts": _texts, f"{PHOTOS:,} photos": _photos}.items():
        with tempfile.TemporaryDirectory() as work:
            seconds, memory = _first_question(*write(folder, Path(work)), Path(work))
        lines.append([f"First question of the command, {title}", f"{seconds:.1f} s, {memory:.2f} GB"])
    for name in ("hypothyroid", "spambase", "housing"):
        steps = 1000 * _steps(common.load(folder, f"tables/{name}"))
        lines.append(
            [f"Answer to next question, {name}", f"median {np.median(steps):.0f} ms, worst {steps.max():.0f}"]
        )
    print(common.markdown_table([common.machine(), "Wall time"], lines))


def _first_question(data: Path, classes: list[str], work: Path) -> tuple[float, float]:
    """Seconds until the terminal asks, and the peak of memory. The encoders must have been downloaded."""
    command = [
        sys.executable,
        "-m",
        "learnmart",
        "adapt",
        data,
        "--classes",
        ",".join(classes),
        "-o",
        "mine.lw",
    ]
    started, environment = time.perf_counter(), os.environ | {"LEARNMART_MARKET": str(work / "market")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=work, env=environment, text=True, **pipes) as running:
        if not any(line.startswith("Question 1 ") for line in running.stdout):
            raise SystemExit("The command asked nothing.")
        seconds = time.perf_counter() - started
        running.kill()
    return seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20


def _steps(frame: pd.DataFrame) -> np.ndarray:
    """The 40 steps up to `TABLE_LABELS`."""
    truth, times = frame.pop("label").tolist(), []
    numbers = isinstance(truth[0], float)
    reuse = ActiveReuse(frame, **({"task": "regression"} if numbers else {"classes": sorted(set(truth))}))
    rows = reuse.ask()
    while reuse.labels_used < TABLE_LABELS:
        started = time.perf_counter()
        reuse.tell({row: truth[row] for row in rows})
        rows = reuse.ask(1 if reuse.labels_used > TABLE_LABELS - 60 else 20)
        times.append(time.perf_counter() - started)
    return np.array(times[-40:])


def _texts(folder: Path, work: Path) -> tuple[Path, list[str]]:
    """Each is half of one request and half of another with the same intent. No two runs have the same."""
    frame, rng, texts = common.load(folder, "clinc").query("label != 'oos'"), np.random.default_rng(), []
    for _, part in frame.groupby("label"):
        words = [text.split() for text in part["text"]]
        for first, second in rng.integers(len(words), size=(TEXTS // frame["label"].nunique() + 1, 2)):
            texts.append(
                " ".join(words[first][: len(words[first]) // 2] + words[second][len(words[second]) // 2 :])
            )
    pd.DataFrame({"text": texts[:TEXTS]}).to_csv(work / "texts.csv", index=False)
    return work / "texts.csv", sorted(frame["label"].unique())


def _photos(folder: Path, work: Path) -> tuple[Path, list[str]]:
    """Random crops of the flowers."""
    frame, rng = pd.read_parquet(folder / "flowers.parquet"), np.random.default_rng()
    (work / "photos").mkdir()
    for count, row in enumerate(rng.integers(len(frame), size=PHOTOS)):
        photo = Image.open(io.BytesIO(frame["image"][row]["bytes"]))
        photo.crop((*rng.integers(30, size=2), *photo.size)).save(work / "photos" / f"{count}.jpg")
    return work / "photos", sorted(frame["label"].unique())


if __name__ == "__main__":
    main()
