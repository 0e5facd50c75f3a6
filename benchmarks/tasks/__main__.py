"""Search for a task in a mixed market, with real specifications and with inferred ones."""

import functools
import json
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import sqlalchemy as sa

from benchmarks import common, modes
from benchmarks.tasks.population import Party, population
from learnmart import Market
from learnmart.market.importing import import_models
from learnmart.market.store.tables import versions
from tests.harness.simulation import World, fill

NEAR_BEST, LABELS, LARGE_MARKET = 0.02, 20, 10_000


def fill_markets(place: Path, owners: list[Party]) -> list[dict[str, Any]]:
    """One market from `import`, and one with the owners' rows. Both specify text as words."""
    (place / "models").mkdir()
    for number, owner in enumerate(owners):
        joblib.dump(owner.model, place / "models" / f"{number}.joblib")
    started = time.perf_counter(), time.process_time()
    outcomes = import_models(Market(place / "inferred"), [str(place / "models")], "all", trust_pickle=True)
    timing = _timing(f"Importing {len(owners)} models", started)
    assert all(each.ref for each in outcomes), [each for each in outcomes if each.problem]
    real = Market(place / "real")
    for number, owner in enumerate(owners):
        real.publish(
            f"all/{number}", owner.X, model=owner.model, encoder="words" if owner.kind == "text" else None
        )
    return [timing]


def accuracies(user: Party, owners: list[Party]) -> pd.DataFrame:
    """Each model's on the user's rows: read as its names mean, and under the best map of its classes."""
    truth, found = user.rows["label"].to_numpy(), {}
    for number, owner in enumerate(owners):
        if owner.kind == user.kind and set(owner.rows) <= set(user.rows):
            said = pd.Series(owner.model.predict(user.X))
            mapped = pd.crosstab(said, truth).max(axis=1).sum() / len(truth)
            found[f"all/{number}@1"] = {"named": (said.map(owner.meant) == truth).mean(), "mapped": mapped}
    return pd.DataFrame(found).T


def trials(user: Party, owners: list[Party], markets: dict[str, Market]) -> Iterator[dict[str, Any]]:
    scores, classes = accuracies(user, owners), sorted(set(user.rows["label"]))
    meaningless = {row: f"c{classes.index(label)}" for row, label in enumerate(user.rows["label"][:LABELS])}
    methods = {
        ("named", "Data alone"): {},
        ("named", "Keywords"): {"keywords": " ".join(classes)},
        ("named", "For classes"): {"for_classes": classes},
        ("mapped", "Data alone"): {},
        ("mapped", "By labels"): {"labels": meaningless},
    }
    for specifications, market in markets.items():
        for (reading, method), options in methods.items():
            refs = market.shortlist(user.X, **options).refs
            own = scores[reading].reindex(refs or [""]).fillna(0).to_numpy()
            held = {f"best of {k}": own[:k].max() for k in (1, 3, 10)}
            setting = {"specifications": specifications, "reading": reading, "method": method}
            yield {"user": user.task, "kind": user.kind, **setting, "best": scores[reading].max(), **held}


def large_search(place: Path, data: Path) -> list[dict[str, Any]]:
    """Simulated specifications, whose listings have two to ten of some 3,000 class names."""
    intents = sorted(set(common.load(data, "clinc")["label"]))
    names = [f"{intent} {place}" for intent in intents for place in ("", *"abcdefghijklmnopqrs")]
    market, random = Market(place / "large"), np.random.default_rng(0)
    world = World()
    market.backend.database.create()
    fill(market.backend, world, LARGE_MARKET)
    with market.backend.database.writing() as change:
        for key, text in change.connection.execute(sa.select(versions.c.id, versions.c.listing)).all():
            classes = random.choice(names, random.integers(2, 11), replace=False).tolist()
            listing = json.dumps(json.loads(text) | {"classes": classes})
            change.connection.execute(versions.update().where(versions.c.id == key).values(listing=listing))

    def timed(what: str, number: int, count: int) -> dict[str, Any]:
        query, classes = world.user(number, skewed=False), random.choice(intents, count, replace=False)
        started = time.perf_counter(), time.process_time()
        market.search(query, for_classes=classes.tolist() if count else None)
        return _timing(f"{what} among {LARGE_MARKET:,}", started)

    timed("Loading the index", 0, 0)
    found = [timed("First search for a task", 0, 5)]
    market = Market(place / "large")
    timed("Loading the index", 0, 0)
    found.append(timed("The same in a later process", 0, 5))
    for what, count in (("Later search for a task", 5), ("Search by data alone", 0)):
        found += [timed(what, number, count) for number in range(1, 21)]
    return found


def _timing(what: str, started: tuple[float, float]) -> dict[str, Any]:
    return {
        "What": what,
        "Seconds": time.perf_counter() - started[0],
        "CPU seconds": time.process_time() - started[1],
    }


def report(results: pd.DataFrame, save: bool) -> None:
    near = results.assign(
        **{f"In {k}": results[f"best of {k}"] >= results["best"] - NEAR_BEST for k in (1, 3, 10)}
    )
    near = near.assign(**{"First hit": near["best of 1"], "Best": near["best"]})
    columns = ["In 1", "In 3", "In 10", "First hit", "Best"]
    both = pd.concat([near, near.assign(kind="all")])
    grouped = both.groupby(["specifications", "reading", "method", "kind"], sort=False)
    table = grouped[columns].mean().assign(Users=grouped.size()).reset_index()
    modes.show(table.sort_values(["kind", "specifications"], kind="stable"), "tasks" if save else None)


def main() -> None:
    arguments = common.parser(__doc__)
    arguments.add_argument("--seed", type=int, default=0, help="0 is reported; settings were chosen on 1")
    arguments.add_argument("--only", choices=["market", "speed"])
    options = arguments.parse_args()
    modes.repeat_the_noise()
    warnings.simplefilter("ignore")
    timings = []
    with tempfile.TemporaryDirectory() as folder:
        if options.only != "speed":
            owners, users = population(options.data, options.seed)
            timings += fill_markets(Path(folder), owners)
            markets = {name: Market(Path(folder, name)) for name in ("real", "inferred")}
            for market in markets.values():
                market.load = functools.cache(market.load)
            report(
                pd.DataFrame(line for user in users for line in trials(user, owners, markets)),
                not options.seed,
            )
        if options.only != "market":
            timings += large_search(Path(folder), options.data)
    medians = pd.DataFrame(timings).groupby("What", sort=False).median().reset_index()
    modes.show(medians, None if options.seed or options.only else "tasks-speed")
    print(f"{time.process_time():.0f} CPU seconds; {common.machine()}")


if __name__ == "__main__":
    main()
