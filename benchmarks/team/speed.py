"""The time to store one answer, to read it in another session, and to undo it, as the answers grow."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import common
from learnmart import ActiveReuse

STORED, REPEATS = (100, 1_000, 10_000), 15


def milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return 1_000 * (time.perf_counter() - start)


def main() -> None:
    rng, lines = np.random.default_rng(0), []
    y = rng.integers(5, size=20_000)
    X = rng.normal(size=(len(y), 20)) + np.eye(20)[y] * 3
    with tempfile.TemporaryDirectory() as folder:
        start = partial(ActiveReuse, X, classes=range(5), state=Path(folder, "answers.json"))
        reuse, other = start(), start()
        ann = reuse.labeller("ann")
        for stored in STORED:
            reuse.tell({row: y[row] for row in range(stored)})
            other.answers  # noqa: B018 (it catches up)
            times = []
            for row in range(stored, stored + REPEATS):
                calls = partial(ann.tell, {row: y[row]}), lambda: other.answers, ann.ask, ann.undo
                times.append(list(map(milliseconds, calls)))
                ann.release()
                ann.tell({row: y[row]})
                other.answers  # noqa: B018
            lines.append([f"{stored:,}", *(f"{each:.1f}" for each in np.median(times, axis=0))])
    header = ["Answers stored", "Store one, ms", "Read it elsewhere, ms", "Next question, ms", "Undo, ms"]
    print(common.markdown_table(header, lines), common.machine(), sep="\n\n")


if __name__ == "__main__":
    main()
