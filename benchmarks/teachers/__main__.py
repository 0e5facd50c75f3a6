"""Accuracy on new rows, with a teacher and a few labels. It needs snorkel and cleanlab installed.

`rivals` hides the classes' names, so that learnmart knows no more than the others. `harm` gives it a teacher
that is useless or wrong, beside the names. Vectors, teachers and the rivals' first fits are kept between
runs, and `--resume` also keeps the trials that are in the table.
"""

import itertools
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import learnmart
from benchmarks import common
from benchmarks.teachers import tasks
from benchmarks.teachers.rivals import rivals_of
from benchmarks.teachers.tasks import POOL

TEACHERS = {"rivals": ("noise", "model", "rules"), "harm": ("none", "random", "constant", "flipped")}
LABELS = {"rivals": (0, 50), "harm": (30,)}
BATCH = 10


def trial(data: Path, part: str, task: str, seed: int, kind: str) -> Iterator[dict]:
    split, teachers = tasks.split_of(data, task, seed), []
    classes = np.array(split.names if part == "harm" else split.hidden_names)
    pool, test = split.data.take(range(POOL)), split.data.take(range(POOL, len(split.truth)))
    with tempfile.TemporaryDirectory() as folder:
        if kind != "none":
            rules, votes = tasks.teacher_of(data, task, seed, kind)
            (path := Path(folder, "rules.toml")).write_text(rules or "")
            teachers = [path if rules else classes[votes[:POOL, 0]]]
        reuse = learnmart.ActiveReuse(
            pool, classes=classes.tolist(), teachers=teachers, encoder=split.encoder, seed=seed
        )
    for count in LABELS[part]:
        while reuse.labels_used < count:
            reuse.tell({row: classes[split.truth[row]] for row in reuse.ask(BATCH)})
        # The rivals take the likeliest class, so the threshold for a rare class is left out.
        model = reuse.model()
        said = {
            "learnmart": np.searchsorted(classes, model.classes_[model.predict_proba(test).argmax(axis=1)])
        }
        if part == "rivals":
            said |= rivals_of(data, task, seed, kind).predictions(
                {row: split.truth[row] for row in reuse.answers}
            )
        for method, predicted in said.items():
            scored = {"labels": count, "method": method, "accuracy": np.mean(predicted == split.truth[POOL:])}
            yield {"task": Path(task).name, "teacher": kind, "seed": seed, **scored}


def summary(results: pd.DataFrame) -> pd.DataFrame:
    """The mean over seeds. A rival gets the weight of labels that did best for that task and teacher."""
    means = (
        results.groupby(["labels", "teacher", "task", "method"], sort=False)["accuracy"].mean().reset_index()
    )
    means["method"] = means["method"].str.replace(r" \d+$", "", regex=True)
    table = means.pivot_table("accuracy", ["labels", "teacher", "task"], "method", "max")
    if table.shape[1] == 1:
        return table["learnmart"].unstack("teacher")
    return table.assign(lead=table["learnmart"] - table.drop(columns="learnmart").max(axis=1))


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("part", choices=list(TEACHERS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--tasks", nargs="+", default=tasks.REPORTED, choices=tasks.REPORTED + tasks.TUNING)
    parser.add_argument("--output", type=Path, help="for the raw table")
    parser.add_argument("--resume", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    output = options.output or common.RESULTS / "data" / f"teachers-{options.part}.csv"
    rows = pd.read_csv(output).to_dict("records") if options.resume and output.exists() else []
    done = {(row["task"], row["seed"], row["teacher"]) for row in rows}
    for seed, task, kind in itertools.product(range(options.seeds), options.tasks, TEACHERS[options.part]):
        if (Path(task).name, seed, kind) not in done:
            rows += trial(options.data, options.part, task, seed, kind)
            pd.DataFrame(rows).round(4).to_csv(output, index=False)
    table = summary(pd.DataFrame(rows))
    print(table.round(3).to_string(), table.groupby("labels").mean().round(3).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
