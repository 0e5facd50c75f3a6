"""Adapting in a market that 100 poor near-copies have flooded, beside the clean market. Prints a table."""

import itertools
import json
import shutil
import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from benchmarks import common, modes
from benchmarks.environment import use_light_encoders
from learnmart import ActiveReuse, Market, Model
from learnmart.data.dataset import Dataset, as_dataset
from learnmart.learn.features import fit_features
from learnmart.market.protocol import Card, Reference, Submission
from learnmart.models.blueprint import Blueprint
from learnmart.models.format.manifest import Score
from learnmart.specs.specify import specify

COPIES, COPIED_ROWS, USER_ROWS, OWNER_ROWS = 100, 400, 600, 1_000
CHECKPOINTS = (0, 10, 30)
FLOODS = ("another question", "shuffled labels", "noisy labels")
METHODS = ("First ten hits", "Shortlist")


@dataclass
class Field:
    """The user's rows, the flooder's from the same source, and honest owners' from elsewhere."""

    user: pd.DataFrame
    flooder: pd.DataFrame
    owners: list[pd.DataFrame]


def field(folder: Path, name: str) -> Field:
    if name == "digits":
        X, y = load_digits(return_X_y=True, as_frame=True)
        frame = X.assign(label=y).sample(frac=1, random_state=0)
        own, rest = frame[: USER_ROWS + COPIED_ROWS], frame[USER_ROWS + COPIED_ROWS :]
        # Other scanners: a little darker or lighter, so that the flood lies nearer than they do.
        parts = zip((rest[start::3] for start in range(3)), (0.85, 1.15, 1.25), strict=True)
        owners = [rows.assign(**rows[X.columns] * gain) for rows, gain in parts]
    else:
        source, group = name.split(" ")
        frame = common.load(folder, source).rename(columns={"domain": "group"})
        others = frame[frame["group"] != group].groupby("group")
        own = frame[frame["group"] == group].drop(columns="group")
        owners = [rows.drop(columns="group").head(OWNER_ROWS) for _, rows in others if len(rows) >= 300][:6]
    return Field(own[:USER_ROWS], own[USER_ROWS : USER_ROWS + COPIED_ROWS], owners)


def rows_of(frame: pd.DataFrame) -> Dataset:
    return as_dataset(frame["text"].tolist() if "text" in frame else frame.drop(columns="label"))


def flood(frame: pd.DataFrame, kind: str) -> Iterator[Submission]:
    """One poor linear model, trained again and again, each time on another nine tenths of its rows."""
    rng, data, truth = np.random.default_rng(0), rows_of(frame), frame["label"].to_numpy()
    features = fit_features(data)
    values, classes = features.transform(data), np.unique(truth)
    wrong = rng.permutation(truth)
    if kind == "another question":  # which it answers well, so its score is high
        scores = values @ (values.T @ rng.standard_normal((len(data), len(classes))))
        wrong = classes[((scores - scores.mean(axis=0)) / scores.std(axis=0)).argmax(axis=1)]
    elif kind == "noisy labels":
        wrong = np.where(rng.random(len(truth)) < 0.6, wrong, truth)
    for _ in range(COPIES):
        held, seen = np.split(rng.permutation(len(data)), [len(data) // 10])
        fit, blueprint = LogisticRegression(C=10, max_iter=60).fit(values[seen], wrong[seen]), Blueprint()
        weights, bias = fit.coef_.T, fit.intercept_
        if len(fit.classes_) == 2:
            weights, bias = np.c_[0 * weights, weights], np.r_[0, bias]
        model = blueprint.build(
            blueprint.probabilities(blueprint.linear(blueprint.features(features), weights, bias), "softmax"),
            task="classification",
            classes=fit.classes_.tolist(),
            rows=len(seen),
            score=Score(metric="accuracy", value=fit.score(values[held], wrong[held]), rows=len(held)),
        )
        specification = specify(data.take(seen), wrong[seen], task="classification")
        yield Submission(Reference("poor/model"), Card(), model.manifest, model.parts, specification)


def markets(place: Path, found: Field) -> Iterator[tuple[str, str, Market]]:
    """The clean market, and each flood under one name and under a hundred. They are kept for the next run."""
    if not (place / "built").exists():
        shutil.rmtree(place, ignore_errors=True)
        with Market(place / "clean") as market:
            for number, rows in enumerate(found.owners):
                market.publish(f"owner{number}/model", rows_of(rows), rows["label"])
        for kind in FLOODS:
            one, many = (Market(shutil.copytree(place / "clean", place / f"{kind} {n}")) for n in (1, COPIES))
            for number, submission in enumerate(flood(found.flooder, kind)):
                one.submit(submission)
                many.submit(replace(submission, reference=Reference(f"poor{number}/model")))
        (place / "built").touch()
    yield "none", "", Market(place / "clean")
    for kind, names in itertools.product(FLOODS, (1, COPIES)):
        yield kind, str(names), Market(place / f"{kind} {names}")


def trial(market: Market, user: pd.DataFrame, seed: int, plain: list[float] | None) -> dict[str, Any]:
    """Each method's accuracy on the half of the user's rows that is not the pool. `plain` may be known."""
    user = user.sample(frac=1, random_state=seed)
    pool, test = user[: len(user) // 2], user[len(user) // 2 :]
    data, truth, unseen = rows_of(pool), pool["label"].tolist(), rows_of(test)

    def session(models: Sequence[Model]) -> list[float]:
        reuse, scores = ActiveReuse(data, models, classes=sorted(set(user["label"])), seed=seed), []
        for count in CHECKPOINTS:
            while reuse.labels_used < count:
                reuse.tell({row: truth[row] for row in reuse.ask(1)})
            scores.append(reuse.model().score(unseen, test["label"]))
        return scores

    plain = plain or session([market.load(hit.ref) for hit in market.search(data)])
    return dict(zip(METHODS, (plain, session(market.shortlist(data))), strict=True))


def main() -> None:
    arguments = common.parser(__doc__)
    arguments.add_argument("--repeats", type=int, default=4)
    arguments.add_argument("--tasks", nargs="+", default=["digits", "amazon kitchen", "gas_drift batch2"])
    options = arguments.parse_args()
    use_light_encoders()
    modes.repeat_the_noise()
    warnings.simplefilter("ignore")
    lines, records = [], []
    for name in options.tasks:
        found, place = field(options.data, name), common.scratch("shortlist") / name
        for kind, names, market in markets(place, found):
            # A plain search finds the same models whatever their names.
            known, records = records if names == str(COPIES) else None, []
            for seed in range(options.repeats):
                if not (path := place / f"{kind} {names} {seed}.json").exists():
                    path.write_text(
                        json.dumps(trial(market, found.user, seed, known and known[seed][METHODS[0]]))
                    )
                records.append(json.loads(path.read_text()))
            scores = {method: 100 * np.array([each[method] for each in records]) for method in METHODS}
            if kind == "none":
                clean = scores[METHODS[0]][:, -1]
            gaps = scores[METHODS[-1]][:, -1] - clean
            cells = (", ".join(f"{value:.1f}" for value in each.mean(axis=0)) for each in scores.values())
            error = gaps.std(ddof=1) / np.sqrt(len(gaps))
            lines.append([name, kind, names, *cells, f"{gaps.mean():+.1f} ± {error:.1f}"])
    modes.show(
        pd.DataFrame(lines, columns=["Task", "Flood", "Names", *METHODS, "Against the clean market"]),
        "shortlist",
    )
    print(f"\n{time.process_time():.0f} CPU seconds; {common.machine()}")


if __name__ == "__main__":
    main()
