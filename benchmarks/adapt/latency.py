"""The wait for a command's first question or prediction, and from each answer to the next question.

Each `adapt` is a new process with an empty market and an empty cache. The encoders must have been downloaded.
"""

import io
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks import common, modes
from learnmart import ActiveReuse

TEXTS, PHOTOS, TABLE_LABELS = 100_000, 5_000, 300


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--only", choices=["commands", "steps"])
    options = parser.parse_args()
    if options.only != "steps":
        lines = [[title, *measured] for title, measured in _commands(options.data)]
        modes.show(pd.DataFrame(lines, columns=["wait", "seconds", "CPU seconds", "GB at most"]), "waits")
    if options.only != "commands":
        lines = []
        for name in ("hypothyroid", "spambase", "housing"):
            steps = 1000 * _steps(common.load(options.data, f"tables/{name}"))
            lines.append([name, np.median(steps), steps.max()])
        modes.show(pd.DataFrame(lines, columns=["next question", "median ms", "worst ms"]), "waits-steps")
    print(common.machine())


def _commands(folder: Path) -> Iterator[tuple[str, list[float]]]:
    for title, write in {f"{TEXTS:,} texts": _texts, f"{PHOTOS:,} photos": _photos}.items():
        with tempfile.TemporaryDirectory() as work:
            yield f"first question, {title}", _first_question(*write(folder, Path(work)), Path(work))
    small = {
        "500 tweets": common.load(folder, "tweets").query("task == 'emotion'")[["text", "label"]].head(501),
        "a table of 500 rows": common.load(folder, "heart").drop(columns="group").head(501),
    }
    for title, frame in small.items():
        with tempfile.TemporaryDirectory() as name:
            work, rows = Path(name), frame.drop(columns="label")
            rows[1:].to_csv(work / "rows.csv", index=False)
            yield (
                f"first question, {title}",
                _first_question(work / "rows.csv", sorted(set(frame.label)), work),
            )
            frame[1:].to_csv(work / "labelled.csv", index=False)
            _timed(
                ["adapt", "labelled.csv", "--oracle", "label", "--budget", "20", "-o", "new.lw"],
                "Saved",
                work,
            )
            rows[:1].to_csv(work / "one.csv", index=False)
            yield (
                f"predict one row, adapted to {title}",
                _timed(["predict", "new.lw", "one.csv"], "prediction,", work),
            )


def _first_question(data: Path, classes: list[str], work: Path) -> list[float]:
    return _timed(["adapt", data, "--classes", ",".join(classes), "-o", "mine.lw"], "Question 1 ", work)


def _timed(arguments: list, awaited: str, work: Path) -> list[float]:
    """The seconds, CPU seconds and peak of memory until the command prints a line that starts so.

    Linux counts this process's own memory as the least that the command took.
    """
    command = [sys.executable, "-u", "-m", "learnmart", *arguments]
    folders = {"LEARNMART_MARKET": str(work / "market"), "LEARNMART_CACHE": str(work / "cache")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    started = time.perf_counter()
    with subprocess.Popen(command, cwd=work, env=os.environ | folders, text=True, **pipes) as running:
        if not any(line.startswith(awaited) for line in running.stdout):
            raise SystemExit(f"{arguments[0]} never printed {awaited!r}.")
        seconds = time.perf_counter() - started
        os.kill(running.pid, signal.SIGKILL)
        usage = os.wait4(running.pid, 0)[2]
    return [seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20]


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
    """Each is half of one request and half of another with the same intent."""
    frame, rng, texts = common.load(folder, "clinc").query("label != 'oos'"), np.random.default_rng(0), []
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
    frame, rng = pd.read_parquet(folder / "flowers.parquet"), np.random.default_rng(0)
    (work / "photos").mkdir()
    for count, row in enumerate(rng.integers(len(frame), size=PHOTOS)):
        photo = Image.open(io.BytesIO(frame["image"][row]["bytes"]))
        photo.crop((*rng.integers(30, size=2).tolist(), *photo.size)).save(work / "photos" / f"{count}.jpg")
    return work / "photos", sorted(frame["label"].unique())


if __name__ == "__main__":
    main()
