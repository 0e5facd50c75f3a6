"""Fine-tuning with 700 labels, beside the frozen model and SetFit: accuracy, and CPU time.

    python -m benchmarks.fine_tuning DATA --seeds 5 --setfit-python ENVIRONMENT/bin/python

SetFit needs an environment of its own. It gets the same labels and encoder, and `--setfit-steps` batches of
pairs: its default, all pairs, is over 15,000 batches. Finished trials are kept, so a run can be resumed.
"""

import contextlib
import io
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks import common
from learnmart import ActiveReuse

TASKS = ("emotion", "irony", "offensive", "clinc")
LABELS, POOL_ROWS, TEST_ROWS = 700, 1_500, 1_000


def split(data: Path, task: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A pool, of which the first rows are labelled, and rows of the published test set."""
    if task == "clinc":
        frame = common.load(data, "clinc", seed).query("label != 'oos'")
    else:
        frame = common.load(data, "tweets", seed).query("task == @task")
    return frame.query("split == 'train'").head(POOL_ROWS), frame.query("split == 'test'").head(TEST_ROWS)


@contextlib.contextmanager
def empty_cache() -> Iterator[None]:
    """So that no trial is spared the time of encoding by an earlier one."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, LEARNMART_CACHE=folder):
        yield


@empty_cache()
def ours(pool: pd.DataFrame, test: pd.DataFrame, seed: int) -> dict:
    """`seconds` is all the work from the texts to the tuned model."""
    labels, said = pool["label"].tolist()[:LABELS] + [None] * (len(pool) - LABELS), io.StringIO()
    started = time.process_time()
    reuse = ActiveReuse(pool["text"].tolist(), classes=sorted({*pool["label"]}), labels=labels, seed=seed)
    with contextlib.redirect_stderr(said):
        tuned = reuse.model(fine_tune=True)
    found = {"seconds": time.process_time() - started, "kept": "Kept the fine-tuned" in said.getvalue()}
    members = pool.head(LABELS).tail(300)
    rows = pd.concat([test, members])
    for name, model in {"frozen": reuse.model(), "tuned": tuned}.items():
        chances = model.predict_proba(rows["text"].tolist())
        is_label = model.classes_ == rows["label"].to_numpy()[:, None]
        found[name] = is_label[np.arange(len(test)), chances[: len(test)].argmax(axis=1)].mean()
        # Whether a row was labelled, guessed from how sure the model is of its label.
        is_member = np.arange(len(rows)) >= len(test)
        found[f"{name}_membership_auc"] = roc_auc_score(is_member, (chances * is_label).sum(axis=1))
    return found


def setfit(python: Path, pool: pd.DataFrame, test: pd.DataFrame, seed: int, steps: int) -> dict:
    job = {
        "train": pool.head(LABELS)[["text", "label"]].to_dict("list"),
        "test": test[["text", "label"]].to_dict("list"),
        "seed": seed,
        "steps": steps,
    }
    script, folder = Path(__file__).with_name("setfit_rival.py"), common.scratch("fine-tuning")
    done = subprocess.run(
        [python, "-I", script],
        input=json.dumps(job),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        cwd=folder,
    )
    return json.loads(done.stdout.splitlines()[-1])


def main() -> None:
    arguments = common.parser(__doc__)
    arguments.add_argument("--tasks", nargs="+", default=TASKS, choices=TASKS)
    arguments.add_argument("--seeds", type=int, default=5)
    arguments.add_argument("--setfit-python", type=Path, help="a Python that has setfit")
    arguments.add_argument("--setfit-steps", type=int, default=80)
    options, trials = arguments.parse_args(), []
    for seed in range(options.seeds):
        for task in options.tasks:
            path, rows = (
                common.scratch("fine-tuning") / f"{task}-{seed}.json",
                split(options.data, task, seed),
            )
            trial = json.loads(path.read_text()) if path.exists() else ours(*rows, seed)
            path.write_text(json.dumps(trial))
            if options.setfit_python and "setfit" not in trial:
                trial |= setfit(options.setfit_python, *rows, seed, options.setfit_steps)
                path.write_text(json.dumps(trial))
            trials.append({"task": task, "seed": seed, **trial})
            print(trials[-1], flush=True)
    table = pd.DataFrame(trials)
    table.round(4).to_csv(common.RESULTS / "data" / "fine-tuning.csv", index=False)
    means = table.drop(columns="seed").groupby("task", sort=False).mean().reset_index()
    print(common.markdown_table(means.columns, means.to_numpy()))


if __name__ == "__main__":
    main()
