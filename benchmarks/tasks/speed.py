"""Timings of importing, and of searching a large folder."""

import json
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sa

from benchmarks import common
from learnmart import Market
from learnmart.encoders.registry import open_encoder
from learnmart.market.importing import import_models
from learnmart.market.store.tables import versions
from learnmart.specs.specification import Specification
from tests.harness.simulation import World, fill

LARGE_MARKET = 10_000


def importing(models: Path, place: Path) -> dict[str, Any]:
    started = time.perf_counter(), time.process_time()
    outcomes = import_models(Market(place / "imported"), [str(models)], "all", trust_pickle=True)
    assert all(each.ref for each in outcomes), outcomes
    return _timing(f"Importing {len(outcomes)} models", started)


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
        change.connection.commit()

    def asked(number: int, count: int) -> tuple[Specification, list[str] | None]:
        return world.user(number, skewed=False), random.choice(intents, count, replace=False).tolist() or None

    found, kinds = [], {"by data alone": 0, "for a task": 5}
    timed_search(market, "Encoding the names", *asked(0, 5))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh:
        for what, count in kinds.items():
            for number in range(3):
                first = fresh.submit(first_search, market.location, what, *asked(number, count))
                found.append(first.result())
            found += [timed_search(market, f"Later search {what}", *asked(at, count)) for at in range(1, 21)]
    return found


def first_search(location: str, what: str, query: Specification, classes: list[str] | None) -> dict[str, Any]:
    """In a new process that has done its imports and opened its encoder, as a command on texts has."""
    import learnmart.market.choosing.for_task  # noqa: F401

    encoder = open_encoder("english")
    market = Market(location)
    assert encoder and market.backend
    return timed_search(market, f"First search {what}", query, classes)


def timed_search(
    market: Market, what: str, query: Specification, classes: list[str] | None
) -> dict[str, Any]:
    started = time.perf_counter(), time.process_time()
    market.search(query, for_classes=classes)
    return _timing(f"{what} among {LARGE_MARKET:,}", started)


def _timing(what: str, started: tuple[float, float]) -> dict[str, Any]:
    return {
        "What": what,
        "Seconds": time.perf_counter() - started[0],
        "CPU seconds": time.process_time() - started[1],
    }
