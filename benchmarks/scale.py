"""Search in markets of 10,000 and 100,000 simulated learnwares: recall, and a server under 32 clients.

PostgreSQL and S3 are included after `eval "$(.ci/services start)"`.
"""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx2
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.common import machine, markdown_table
from learnmart.market.backends import open_stored
from learnmart.market.store.copying import copy_market
from tests.harness.markets import NO_SERVICES, empty_market, have_services, server_process
from tests.harness.simulation import CASES, K, World, ask_exhaustively, fill

CLIENTS = 32
RECALL = ["Learnwares", "Search", *(f"Recall@10, {case}" for case in CASES)]
LOAD = [
    "Learnwares", "Search", "First search (s)", "Alone (ms)", "p50 (ms)", "p95 (ms)", "p99 (ms)",
    "Searches/s", "Errors", "Server memory (MB)", "Load average before",
]  # fmt: skip


def measure(location: str, cases: dict[str, list[tuple]], seconds: float) -> tuple[list, list]:
    load = machine().split()[-1]
    with (
        server_process(location, "--rate", "1000000") as (url, _),
        httpx2.Client(base_url=url, timeout=600, trust_env=False) as client,
    ):

        def search(request: tuple) -> tuple[float, float | None]:
            """The time taken and the recall, which is None after an error."""
            content, options, best = request
            started = time.perf_counter()
            try:
                hits = (
                    client.post("/api/v1/search", content=content, params=options)
                    .raise_for_status()
                    .json()["hits"]
                )
            except httpx2.HTTPError:
                return time.perf_counter() - started, None
            return time.perf_counter() - started, len(best & {hit["name"].split("/")[1] for hit in hits}) / K

        first, _ = search(cases["even"][0])
        alone = {case: [search(request) for request in requests] for case, requests in cases.items()}
        unfiltered, started = cases["even"] + cases["skewed"], time.perf_counter()

        def keep_searching(number: int) -> list[tuple]:
            results = []
            while time.perf_counter() < started + seconds:
                results.append(search(unfiltered[(number + CLIENTS * len(results)) % len(unfiltered)]))
            return results

        with ThreadPoolExecutor(CLIENTS) as pool:
            times, recalls = zip(
                *(each for results in pool.map(keep_searching, range(CLIENTS)) for each in results),
                strict=True,
            )
        rate = len(times) / (time.perf_counter() - started)
        metrics = {
            family.name: family.samples
            for family in text_string_to_metric_families(client.get("/metrics").text)
        }

    single = np.median([taken for taken, _ in alone["even"] + alone["skewed"]])
    milliseconds = [round(1000 * each) for each in (single, *np.percentile(times, [50, 95, 99]))]
    memory = round(metrics["process_resident_memory_bytes"][0].value / 2**20)
    return (
        [float(np.mean([recall for _, recall in results])) for results in alone.values()],
        [f"{first:.1f}", *milliseconds, f"{rate:.1f}", recalls.count(None), memory, load],
    )


def run(size: int, users: int, seconds: float):
    world = World()
    with ExitStack() as stack:
        folder = stack.enter_context(empty_market("sqlite"))
        market = stack.enter_context(closing(open_stored(folder)))
        fill(market, world, size)
        cases = ask_exhaustively(folder, world, size, users)
        yield "SQLite, in memory", *measure(folder, cases, seconds)
        if have_services():
            database, started = stack.enter_context(empty_market("postgres")), time.perf_counter()
            copy_market(market, stack.enter_context(closing(open_stored(database))))
            print(f"Copied {size:,} to PostgreSQL in {time.perf_counter() - started:.0f} s", file=sys.stderr)
            yield "PostgreSQL, pgvector", *measure(database, cases, seconds)
            yield "PostgreSQL, in memory", *measure(f"{database}&index=memory", cases, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--users", type=int, default=25, help="for each case")
    parser.add_argument("--seconds", type=float, default=15, help="of load on each server")
    options = parser.parse_args()
    if not have_services():
        print(NO_SERVICES, file=sys.stderr)
    recalls, loads = [], []
    for size in options.sizes:
        for name, recall, load in run(size, options.users, options.seconds):
            recalls.append([f"{size:,}", name, *recall])
            loads.append([f"{size:,}", name, *load])
            print(*recalls[-1], *load, file=sys.stderr)
    print(markdown_table(RECALL, recalls), markdown_table(LOAD, loads), machine(), sep="\n\n")


if __name__ == "__main__":
    main()
