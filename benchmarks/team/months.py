"""Batches in order: a few labels each with `previous=`, beside starting afresh and a frozen first model."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import rotate
from sklearn.datasets import load_digits

from benchmarks import common, modes
from benchmarks.team.runs import over_seeds
from learnmart import ActiveReuse, Model

MANY = 60
FROM, ALONE, AFRESH, MORE, FROZEN = (
    "--from",
    "--from the .lw alone",
    "Afresh",
    "60 afresh",
    "Frozen",
)
Batches = Iterator[tuple[str, pd.DataFrame | list[str], list]]


def gas_drift(folder: Path, seed: int) -> Batches:
    for name, rows in common.load(folder, "gas_drift", seed).groupby("group"):
        yield name, rows.drop(columns=["group", "label"]), rows["label"].tolist()


def clinc_year(folder: Path, seed: int) -> Batches:
    """Twelve months of one domain's 15 intents, with no drift."""
    rows = common.load(folder, "clinc", seed).query("domain == 'banking'")
    for month in range(12):
        yield f"{month + 1:02}", rows["text"].tolist()[month::12], rows["label"].tolist()[month::12]


def turning_digits(_: Path, seed: int) -> Batches:
    X, y = load_digits(n_class=6, return_X_y=True)
    rng = np.random.default_rng(seed)
    for month in range(5):
        rows = rng.permutation(len(X))[:450]
        turned = rotate(X[rows].reshape(-1, 8, 8), 12 * month, axes=(1, 2), reshape=False, order=1)
        yield str(month), pd.DataFrame(turned.reshape(-1, 64)).add_prefix("p"), y[rows].tolist()


def moving_clusters(_: Path, seed: int, swap: bool = False) -> Batches:
    """Five classes of two clusters each. With `swap`, two classes trade names in the fourth month."""
    rng = np.random.default_rng(seed)
    centres, mixing = rng.normal(size=(5, 2, 8)) * 1.3, rng.normal(size=(8, 40))
    for month in range(5):
        centres = centres + rng.normal(size=centres.shape) * 0.35 + rng.normal(size=8) * 0.4
        y = rng.choice(5, 450, p=rng.dirichlet([3] * 5))
        hidden = centres[y, rng.integers(2, size=450)] + rng.normal(size=(450, 8)) * 0.7
        X = pd.DataFrame(hidden @ mixing + rng.normal(size=(450, 40)) * 0.5).add_prefix("p")
        yield str(month), X, (np.array([1, 0, 2, 3, 4])[y] if swap and month >= 3 else y).tolist()


STREAMS = {
    "gas_drift": gas_drift,
    "clinc_year": clinc_year,
    "turning_digits": turning_digits,
    "moving_clusters": moving_clusters,
    "swapped_clusters": partial(moving_clusters, swap=True),
}


def labelled(reuse: ActiveReuse, truth: list, budget: int) -> Model:
    while reuse.labels_used < budget:
        reuse.tell({row: truth[row] for row in reuse.ask(2)})
    return reuse.model()


def run(stream: str, few: int, folder: Path, seed: int) -> list[dict]:
    batches, records = list(STREAMS[stream](folder, seed)), []
    classes = sorted({label for _, _, labels in batches for label in labels})
    with tempfile.TemporaryDirectory() as scratch:
        for place, (name, X, y) in enumerate(batches):
            cut, path = len(X) * 2 // 3, Path(scratch, f"{place}.lw")
            start, state = partial(ActiveReuse, X[:cut], seed=seed), path.with_suffix(".answers.json")
            if not place:
                first = alone = labelled(start(classes=classes, state=state), y, few)
                first.save(path)
                continue
            afresh = start(classes=classes)
            carried = labelled(start(previous=Path(scratch, f"{place - 1}.lw"), state=state), y, few)
            carried.save(path)
            alone = labelled(start(previous=alone), y, few)
            models = {FROM: carried, ALONE: alone, AFRESH: labelled(afresh, y, few)}
            models |= {MORE: labelled(afresh, y, MANY), FROZEN: first}
            for method, model in models.items():
                records.append({"batch": name, "method": method, "accuracy": model.score(X[cut:], y[cut:])})
    return records


def main() -> None:
    arguments = common.parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=STREAMS, default=list(STREAMS))
    arguments.add_argument("--seeds", type=int, default=3)
    arguments.add_argument("--labels", type=int, default=20, help="in each batch")
    options, lines = arguments.parse_args(), []
    modes.repeat_the_noise()
    for stream in options.only:
        runs = over_seeds(options.seeds, partial(run, stream, options.labels, options.data))
        means = runs.groupby("method", sort=False)["accuracy"].mean()
        lines.append({"stream": stream, "seeds": options.seeds, **means})
    modes.show(pd.DataFrame(lines), "team-months")


if __name__ == "__main__":
    main()
