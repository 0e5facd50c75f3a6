"""Search for a task in a mixed market, with real specifications and with inferred ones."""

import functools
import shutil
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks import common, modes
from benchmarks.tasks.population import Party, population
from benchmarks.tasks.speed import importing, large_search
from learnmart import Market

NEAR_BEST, POOL, LABELS = 0.02, 150, 20


def fill_markets(place: Path, owners: list[Party]) -> dict[str, Market]:
    """One market with the owners' rows, and one with none. Both specify text as words."""
    markets = {name: Market(place / name) for name in ("real", "inferred")}
    for name, market in markets.items():
        there = {listing.name for listing in market.listings()}
        for number, owner in enumerate(owners):
            if f"all/{number}" not in there:
                rows = {"X": owner.X, "encoder": "words" if owner.kind == "text" else None}
                market.publish(f"all/{number}", model=owner.model, **(rows if name == "real" else {}))
        market.load = functools.cache(market.load)
    return markets


def accuracies(user: Party, owners: list[Party]) -> pd.DataFrame:
    """Each model's on the user's rows: read as its names mean, and under the best map of its classes.

    Models of other data sets are left out, and so count as 0.
    """
    truth, found = user.rows["label"].to_numpy(), {}
    for number, owner in enumerate(owners):
        if owner.task.split()[0] == user.task.split()[0] and set(owner.rows) <= set(user.rows):
            said = pd.Series(owner.model.predict(user.X))
            mapped = pd.crosstab(said, truth).max(axis=1).sum() / len(truth)
            found[f"all/{number}@1"] = {"named": (said.map(owner.meant) == truth).mean(), "mapped": mapped}
    return pd.DataFrame(found).T


def trials(user: Party, owners: list[Party], markets: dict[str, Market]) -> Iterator[dict[str, Any]]:
    scores, classes = accuracies(user, owners), sorted(set(user.rows["label"]))
    meaningless = {row: f"c{classes.index(label)}" for row, label in enumerate(user.rows["label"][:LABELS])}
    pool, real, inferred = user.X[:POOL], markets["real"], markets["inferred"]
    plain = real.shortlist(pool).refs
    found = {
        ("named", "Data alone"): plain,
        ("named", "Keywords"): real.shortlist(pool, keywords=" ".join(classes)).refs,
        ("named", "For classes"): real.shortlist(pool, for_classes=classes).refs,
        ("named", "Data alone, inferred"): inferred.shortlist(pool, 1).refs,
        ("named", "For classes, inferred"): inferred.shortlist(pool, 1, for_classes=classes).refs,
        ("mapped", "Data alone"): plain,
        ("mapped", "By labels"): real.shortlist(pool, labels=meaningless).refs,
    }
    for (reading, method), refs in found.items():
        own = scores[reading].reindex(refs or [""]).fillna(0).to_numpy()
        setting = {"user": user.task, "kind": user.kind, "reading": reading, "method": method}
        held = {f"Near in {k}": float(own[:k].max() >= scores[reading].max() - NEAR_BEST) for k in (1, 3, 10)}
        if method.endswith("inferred"):
            held = {"Near in 1": held["Near in 1"]}
        yield setting | held | {"First hit": own[0], "Best": scores[reading].max()}


def inferred_losses(results: pd.DataFrame) -> pd.DataFrame:
    """What the first hit loses with no rows, for all users and for those whose real first hit was a good one.

    A flawed model may learn from a good one's rows, and then either comes first by luck.
    """
    real, inferred = (
        results[results["method"] == name].reset_index() for name in ("For classes", "For classes, inferred")
    )
    loss = real["First hit"] - inferred["First hit"]
    losses = pd.DataFrame({"Loss": loss, "Loss where real was near": loss.where(real["Near in 1"] == 1)})
    return losses.groupby(real["kind"]).mean().reset_index()


def main() -> None:
    arguments = common.parser(__doc__)
    arguments.add_argument("--seed", type=int, default=1)
    arguments.add_argument("--only", choices=["market", "speed"])
    arguments.add_argument("--resume", action="store_true", help="reuse the markets and the finished users")
    options = arguments.parse_args()
    modes.repeat_the_noise()
    warnings.simplefilter("ignore")
    place = common.scratch("tasks") / str(options.seed)
    if not options.resume:
        shutil.rmtree(place, ignore_errors=True)
    (place / "models").mkdir(parents=True, exist_ok=True)
    owners, users = population(options.data, options.seed, place / "models")
    print(
        f"{len(owners)} models, {sum(bool(each.flaw) for each in owners)} of them flawed; {len(users)} users"
    )
    if options.only != "speed":
        markets, paths = fill_markets(place, owners), [place / f"{at}.csv" for at in range(len(users))]
        for user, path in zip(users, paths, strict=True):
            if not path.exists():
                pd.DataFrame(trials(user, owners, markets)).to_csv(path, index=False)
        results = pd.concat(map(pd.read_csv, paths)).drop(columns="user")
        grouped = pd.concat([results.assign(kind="all"), results]).groupby(
            ["kind", "reading", "method"], sort=False
        )
        modes.show(grouped.mean().astype(float).assign(Users=grouped.size()).reset_index(), "tasks")
        modes.show(inferred_losses(results), "tasks-inferred")
    if options.only != "market":
        with tempfile.TemporaryDirectory() as folder:
            timings = [importing(place / "models", Path(folder)), *large_search(Path(folder), options.data)]
        modes.show(pd.DataFrame(timings).groupby("What", sort=False).median().reset_index(), "tasks-speed")
    print(f"{time.process_time():.0f} CPU seconds; {common.machine()}")


if __name__ == "__main__":
    main()
