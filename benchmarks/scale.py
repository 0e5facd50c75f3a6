"""Search in large markets of learnwares simulated from real texts: recall, and a server under 32 clients.

PostgreSQL is included after `eval "$(.ci/services start)"`. The markets are kept, so a second run only
measures.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from unittest import mock

import httpx2
import numpy as np

from benchmarks import common
from learnmart.data.dataset import Texts
from learnmart.encoders.registry import ENCODERS
from learnmart.market.backends import open_stored
from learnmart.market.store.upkeep import update_index
from learnmart.storage import write_whole
from tests.harness.markets import NO_SERVICES, have_services, server_process
from tests.harness.simulation import CASES, K, World, ask_exactly, fill, load_index

CLIENTS = 32
USERS = 50
ROWS_OF_A_CLASS = 100
SEARCHES = {
    "hnsw": "PostgreSQL, HNSW",
    "memory": "PostgreSQL, `index=memory`",
    "folder": "Folder",
    "baseline": "PostgreSQL, the baseline",
}
RECALL = ["Learnwares", "Search", *(case.capitalize() for case in CASES)]
LOAD = [
    "Learnwares", "Search", "First search (s)", "Alone (ms)", "Alone, 1% (ms)", "p50 (ms)", "p99 (ms)",
    "Searches/s", "Errors", "Own memory (MB)", "Mapped (MB)",
]  # fmt: skip


def real_world(data: Path) -> World:
    """CLINC's 150 intents, as the English encoder sees them."""
    path, english = common.scratch("scale") / "english.npy", ENCODERS["english"]
    if not path.exists():
        frame = common.load(data, "clinc").query("label != 'oos'").groupby("label").head(ROWS_OF_A_CLASS)
        vectors = english.load().encode(Texts(list(frame.sort_values("label", kind="stable")["text"])))
        np.save(path, vectors.reshape(-1, ROWS_OF_A_CLASS, vectors.shape[1]))
    return World(np.load(path), space=english.space, encoder="english", tolerance=english.tolerance)


@contextmanager
def timed(what: str) -> Iterator[None]:
    started = time.perf_counter(), time.process_time()
    yield
    wall, own = time.perf_counter() - started[0], time.process_time() - started[1]
    print(f"{what}: {wall:.0f} s, of which {own:.0f} s in this process", file=sys.stderr, flush=True)


def kept_market(store: str, world: World, size: int) -> str:
    """The location of a market that is filled and indexed once."""
    location = str(common.scratch("scale") / f"{store}-{size}")
    if store == "postgres":
        import psycopg

        server = os.environ["LEARNMART_TEST_POSTGRES"]
        with psycopg.connect(server, autocommit=True) as owner, suppress(psycopg.errors.DuplicateDatabase):
            owner.execute(f"CREATE DATABASE scale_{size}")
        location = f"{server.rpartition('/')[0]}/scale_{size}?blobs={location}"
    with closing(open_stored(location)) as market:
        if not market.audit(limit=1):
            with timed(f"Filling {store} with {size:,}"):
                fill(market, world, size)
            if store == "postgres":
                with market.database.maintaining() as connection:
                    connection.exec_driver_sql("VACUUM ANALYZE")
        with timed(f"Indexing {store} with {size:,}"):
            update_index(market.database)
    return location


def kept_cases(location: str, world: World, size: int) -> dict[str, list[dict]]:
    path = common.scratch("scale") / f"cases-{size}.json"
    if not path.exists():
        with timed(f"Loading {size:,} into this process"):
            index = load_index(location)
        with timed(f"Ranking {len(CASES) * USERS} users"):
            write_whole(path, json.dumps(ask_exactly(index, world, USERS)).encode())
        print("Own and mapped memory (MB):", *memory(os.getpid()), file=sys.stderr)
    return json.loads(path.read_bytes())


def memory(process: int) -> list[int]:
    """What the process holds itself, and the pages of files, which the system takes back when it must."""
    status = dict(line.split(":") for line in Path(f"/proc/{process}/status").read_text().splitlines())
    return [int(status[name].split()[0]) // 1024 for name in ("RssAnon", "RssFile")]


def measure(location: str, world: World, cases: dict[str, list[dict]], seconds: float) -> tuple[list, list]:
    with (
        server_process(location, "--rate", "1000000") as (url, process),
        httpx2.Client(base_url=url, timeout=600, trust_env=False) as client,
    ):

        def search(asked: dict) -> tuple[float, float | None]:
            """The time taken and the recall, which is None after an error."""
            started = time.perf_counter()
            try:
                reply = client.post("/api/v1/search", content=asked["query"], params=asked["options"])
                names = {hit["name"].split("/")[1] for hit in reply.raise_for_status().json()["hits"]}
            except httpx2.HTTPError:
                return time.perf_counter() - started, None
            return time.perf_counter() - started, len(names.intersection(asked["best"])) / K

        first, _ = search(cases["even"][0])
        # Other users warm the database's buffers, as they would on a market that is in use.
        until, number = time.perf_counter() + seconds / 2, 10**9
        while time.perf_counter() < until:
            other = world.user(number := number + 1, skewed=number % 2 == 0)
            search(cases["even"][0] | {"query": other.to_bytes()})
        alone = [[search(asked) for asked in requests] for requests in cases.values()]
        unfiltered, started = cases["even"] + cases["skewed"], time.perf_counter()

        def keep_searching(number: int) -> list[tuple]:
            results = []
            while time.perf_counter() < started + seconds:
                results.append(search(unfiltered[(number + CLIENTS * len(results)) % len(unfiltered)]))
            return results

        with ThreadPoolExecutor(CLIENTS) as pool:
            crowded = [each for results in pool.map(keep_searching, range(CLIENTS)) for each in results]
        rate, held = len(crowded) / (time.perf_counter() - started), memory(process)

    singles = [np.median([taken for taken, _ in alone[at] + alone[at + 1]]) for at in (0, 2)]
    times, recalls = zip(*crowded, strict=True)
    milliseconds = [round(1000 * each) for each in (*singles, *np.percentile(times, [50, 99]))]
    return (
        [float(np.mean([recall for _, recall in results])) for results in alone],
        [f"{first:.1f}", *milliseconds, f"{rate:.1f}", recalls.count(None), *held],
    )


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--searches", nargs="*", choices=SEARCHES, default=["hnsw", "folder"])
    parser.add_argument("--baseline", metavar="SRC", help="the source folder of another learnmart")
    parser.add_argument("--seconds", type=float, default=10, help="of load on each server")
    options = parser.parse_args()
    searches = [*options.searches, *(["baseline"] if options.baseline else [])]
    if not have_services():
        print(NO_SERVICES, file=sys.stderr)
        searches = ["folder"]
    world, recalls, loads = real_world(options.data), [], []
    for size in options.sizes:
        for search in searches:
            location = kept_market("folder" if search == "folder" else "postgres", world, size)
            cases = kept_cases(location, world, size)
            location += {"folder": "", "memory": "&index=memory"}.get(search, "&index=pgvector")
            with mock.patch.dict(
                os.environ, {"PYTHONPATH": options.baseline} if search == "baseline" else {}
            ):
                recall, load = measure(location, world, cases, options.seconds)
            recalls.append([f"{size:,}", SEARCHES[search], *recall])
            loads.append([f"{size:,}", SEARCHES[search], *load])
            print(*recalls[-1], *load, file=sys.stderr)
    tables = common.markdown_table(RECALL, recalls), common.markdown_table(LOAD, loads)
    print(*tables, common.machine(), sep="\n\n")


if __name__ == "__main__":
    main()
