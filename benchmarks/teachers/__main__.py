"""Accuracy on new rows, with a teacher and a few labels. It needs snorkel and cleanlab installed.

`rivals` hides the classes' names, so that learnmart knows no more than the others. `harm` gives it a teacher
that is useless or wrong, beside the names.
"""

import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import learnmart
from benchmarks import common
from benchmarks.teachers import tasks
from benchmarks.teachers.rivals import Rivals
from benchmarks.teachers.tasks import POOL, Split
from learnmart.data.dataset import as_dataset
from learnmart.learn.features import fit_features

TEACHERS = {"rivals": ("noise", "model", "rules"), "harm": ("none", "random", "constant", "flipped")}
LABELS = {"rivals": (0, 50), "harm": (30,)}
BATCH = 10


def trial(split: Split, part: str, kind: str, seed: int, folder: Path) -> Iterator[dict]:
    classes = split.names if part == "harm" else [f"c{place:03}" for place in range(len(split.names))]
    data = as_dataset(split.rows["text"].tolist() if split.is_text else split.rows)
    pool, test = data.take(range(POOL)), data.take(range(POOL, len(data)))
    truth, encoder = np.array(classes)[split.truth], "english" if split.is_text else None
    if kind == "rules":
        text, votes = tasks.rules(split, classes)
        (teacher := folder / "rules.toml").write_text(text)
    elif kind != "none":
        votes = tasks.column(split, kind, seed)[:, None]
        teacher = np.array(classes)[votes[:POOL, 0]]
    teachers = [] if kind == "none" else [teacher]
    reuse = learnmart.ActiveReuse(pool, classes=classes, teachers=teachers, encoder=encoder, seed=seed)
    if part == "rivals":
        vectors = fit_features(pool, encoder=encoder).transform(data)
        vectors = vectors.toarray() if hasattr(vectors, "toarray") else vectors
        rivals = Rivals(vectors, votes, POOL, len(classes), split.is_text)
    for count in LABELS[part]:
        while reuse.labels_used < count:
            reuse.tell({row: truth[row] for row in reuse.ask(BATCH)})
        # The rivals take the likeliest class, so the threshold for a rare class is left out.
        model = reuse.model()
        said = {
            "learnmart": np.searchsorted(classes, model.classes_[model.predict_proba(test).argmax(axis=1)])
        }
        if part == "rivals":
            said |= rivals.predictions({row: split.truth[row] for row in reuse.answers})
        for method, predicted in said.items():
            yield {"labels": count, "method": method, "accuracy": np.mean(predicted == split.truth[POOL:])}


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
    options, rows = parser.parse_args(), []
    warnings.simplefilter("ignore")
    output = options.output or common.RESULTS / "data" / f"teachers-{options.part}.csv"
    for seed in range(options.seeds):
        for name in options.tasks:
            split = tasks.split_of(options.data, name, seed)
            for kind in TEACHERS[options.part]:
                with tempfile.TemporaryDirectory() as folder:
                    found = trial(split, options.part, kind, seed, Path(folder))
                    rows += [
                        {"task": Path(name).name, "teacher": kind, "seed": seed, **each} for each in found
                    ]
        pd.DataFrame(rows).round(4).to_csv(output, index=False)
    table = summary(pd.DataFrame(rows))
    print(table.round(3).to_string(), table.groupby("labels").mean().round(3).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
