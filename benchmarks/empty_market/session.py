"""A labelling session through learnmart's public surface alone, so that any release can run it.

As a program, it runs one job under whichever learnmart is first on the path.
"""

import json
import sys
import time
import warnings
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

import learnmart
from learnmart.errors import LearnmartWarning


def label(
    pool: list, answers: Sequence[str], test: list, names: list[str], budgets: Sequence[int], seed: int
) -> list[dict]:
    """Answer one question at a time. At each budget: the test predictions, and the CPU time to get them."""
    warnings.simplefilter("ignore", LearnmartWarning)
    # Imports are timed for no method, and the first use of a name is what imports it.
    start_session = learnmart.ActiveReuse
    started = time.process_time()
    reuse = start_session(pool, [], classes=names, seed=seed)
    asking, results = time.process_time() - started, []
    for budget in budgets:
        started = time.process_time()
        for _ in range(budget - reuse.labels_used):
            reuse.tell({row: answers[row] for row in reuse.ask(1)})
        asking += time.process_time() - started
        started = time.process_time()
        predicted = [names.index(name) for name in reuse.model().predict(test)]
        results.append({"predicted": predicted, "seconds": asking + time.process_time() - started})
    return results


def main(folder: Path) -> None:
    job = json.loads((folder / "job.json").read_bytes())
    if job.pop("pictures"):
        for part in ("pool", "test"):
            job[part] = [Image.open(folder / name).convert("RGB") for name in job[part]]
    (folder / "result.json").write_text(json.dumps(label(**job)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
