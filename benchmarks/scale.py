"""Search in large markets of learnwares simulated from real texts: recall, and a server under 32 clients.

PostgreSQL is included after `eval "$(.ci/services start)"`. It prints CSV. The markets are kept, so a
second run only measures.
"""

import itertools
import json
import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx2
import numpy as np
import pandas as pd

from benchmarks import common
from learnmart.data.dataset import Texts
from learnmart.encoders.registry import ENCODERS
from learnmart.market.backends import open_stored
from learnmart.storage import write_whole
from tests.harness.markets import NO_SERVICES, execute, have_services, server_process
from tests.harness.simulation import FILTERS, K, World, ask_exactly, fill, load_index

CLIENTS = 32
USERS, WARMING_USERS = 50, 200
ROWS_OF_A_CLASS = 100
SEARCHES = ("pgvector", "memory", "folder")


def real_world(data: Path, noisy: bool) -> World:
    """CLINC's 150 intents, as the English encoder sees them."""
    path, english = common.scratch("scale") / "english.npy", ENCODERS["english"]
    if not path.exists():
        frame = common.load(data, "clinc").query("label != 'oos'").groupby("label").head(ROWS_OF_A_CLASS)
        vectors = english.load().encode(Texts(list(frame.sort_values("label", kind="stable")["text"])))
        np.save(path, vectors.reshape(-1, ROWS_OF_A_CLASS, vectors.shape[1]))
    return World(
        np.load(path), noisy=noisy, space=english.space, encoder="english", tolerance=english.tolerance
    )


@contextmanager
def timed(what: str) -> Iterator[None]:
    started = time.perf_counter(), time.process_time()
    yield
    wall, own = time.perf_counter() - started[0], time.process_time() - started[1]
    print(f"{what}: {wall:.0f} s, of which {own:.0f} s in this process", file=sys.stderr, flush=True)


def kept_market(store: str, name: str, world: World, size: int) -> str:
    """The location of a market that is filled once."""
    location = str(common.scratch("scale") / f"{store}_{name}")
    if store == "postgres":
        import psycopg

        server = os.environ["LEARNMART_TEST_POSTGRES"]
        with psycopg.connect(server, autocommit=True) as owner, suppress(psycopg.errors.DuplicateDatabase):
            owner.execute(f"CREATE DATABASE {name}")
            owner.execute(f"ALTER DATABASE {name} SET maintenance_work_mem = '{15 * size + 100_000}kB'")
        location = f"{server.rpartition('/')[0]}/{name}?blobs={location}"
    with closing(open_stored(location)) as market:
        if not market.audit(limit=1):
            with timed(f"Filling {name}"):
                fill(market, world, size)
            if store == "postgres":
                execute(location, "VACUUM ANALYZE")
    return location


def kept_requests(location: str, name: str, world: World) -> list[dict]:
    path = common.scratch("scale") / f"requests_{name}.json"
    if not path.exists():
        with timed("Ranking exactly"):
            write_whole(path, json.dumps(ask_exactly(load_index(location), world, USERS)).encode())
    return json.loads(path.read_bytes())


def memory(process: int) -> list[int]:
    """What the process holds itself, and the pages of files, which the system takes back when it must."""
    status = dict(line.split(":") for line in Path(f"/proc/{process}/status").read_text().splitlines())
    return [int(status[name].split()[0]) // 1024 for name in ("RssAnon", "RssFile")]


def measure(location: str, world: World, requests: list[dict], seconds: float) -> dict[str, float]:
    begun = time.perf_counter()
    with (
        server_process(location, "--rate", "1000000") as (url, process),
        httpx2.Client(base_url=url, timeout=600, trust_env=False) as client,
    ):

        def search(asked: dict) -> dict:
            options, started = {"k": K, "mixture": False, **FILTERS[asked["filter"]]}, time.perf_counter()
            reply = client.post("/api/v1/search", content=asked["query"], params=options).raise_for_status()
            names = {hit["name"].split("/")[1] for hit in reply.json()["hits"]}
            recall = len(names.intersection(asked["best"])) / K
            return asked | {"ms": 1000 * (time.perf_counter() - started), "recall": recall}

        figures = {"start_seconds": time.perf_counter() - begun, "first_search_ms": search(requests[0])["ms"]}
        # Other users warm the database's buffers, as they would on a market that is in use.
        for number in range(10**9, 10**9 + WARMING_USERS):
            search(requests[0] | {"query": world.user(number, skewed=number % 2 == 0).to_bytes()})
        alone = pd.DataFrame(map(search, requests))
        unfiltered, started = [each for each in requests if each["filter"] == "none"], time.perf_counter()

        def keep_searching(number: int) -> list[float]:
            times = []
            while time.perf_counter() < started + seconds:
                times.append(search(unfiltered[(number + CLIENTS * len(times)) % len(unfiltered)])["ms"])
            return times

        with ThreadPoolExecutor(CLIENTS) as pool:
            crowded = [each for times in pool.map(keep_searching, range(CLIENTS)) for each in times]
        figures["searches_a_second"] = len(crowded) / (time.perf_counter() - started)
        figures["crowded_p50_ms"], figures["crowded_p99_ms"] = np.percentile(crowded, [50, 99])
        figures["own_mb"], figures["mapped_mb"] = memory(process)

    for name, rows in alone.groupby("filter", sort=False):
        figures[f"alone_ms_{name}"] = rows["ms"].median()
        figures[f"alone_p95_ms_{name}"] = rows["ms"].quantile(0.95)
        for shares, recall in rows.groupby("shares")["recall"].mean().items():
            figures[f"recall_{name}_{shares}"] = recall
    return figures


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--searches", nargs="+", choices=SEARCHES, default=["pgvector", "memory"])
    parser.add_argument("--seconds", type=float, default=10, help="of load on each server")
    parser.add_argument("--exact", action="store_true", help="specifications without privacy noise")
    options = parser.parse_args()
    if not have_services():
        print(NO_SERVICES, file=sys.stderr)
        options.searches = ["folder"]
    world, rows = real_world(options.data, noisy=not options.exact), []
    specifications = "exact" if options.exact else "noisy"
    for size, search in itertools.product(options.sizes, options.searches):
        name = f"{specifications}_{size}"
        if search == "folder":
            location = kept_market("folder", name, world, size)
        else:
            location = f"{kept_market('postgres', name, world, size)}&index={search}"
        figures = measure(location, world, kept_requests(location, name, world), options.seconds)
        rows.append({"learnwares": size, "specifications": specifications, "search": search, **figures})
    print(pd.DataFrame(rows).round(3).to_csv(index=False), end="")
    print(common.machine(), file=sys.stderr)


if __name__ == "__main__":
    main()
