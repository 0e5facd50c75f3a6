"""Ways for a publish to go wrong. Each ends with the same examination of what the market holds."""

import errno
import itertools
import multiprocessing
import os
import random
import resource
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from learnmart.errors import StorageError, UnavailableError
from learnmart.market.backends import open_stored
from learnmart.market.client import Market
from learnmart.market.protocol import MAX_HITS, Listing
from learnmart.server import running
from learnmart.server.app import create_app
from tests.harness.faults import failing, forked, kill_now
from tests.harness.markets import operator_token, server_process, submission


@dataclass
class Outcome:
    """`problems` is empty if all that was acknowledged is there, and all that is there is whole."""

    failures: int
    acknowledged: int
    visible: int
    orphans: int
    problems: list[str]


def examine(location: str, acknowledged: list[Listing], failures: int) -> Outcome:
    with Market(location) as market:
        report, collection, after = market.verify(), market.verify(collect=True), market.verify()
        problems = [*report.problems, *after.problems]
        if collection.collected != report.orphans or after.orphans:
            problems.append(f"{after.orphans} orphans could not be collected")
        visible = {each.ref: each for newest in market.listings() for each in market.versions(newest.name)}
        problems += [f"{each.ref} is lost" for each in acknowledged if visible.get(each.ref) != each]
        logged = [entry.subject for entry in _whole_audit_log(market) if entry.action == "publish"]
        if sorted(logged) != sorted(visible) or report.versions != len(visible):
            problems.append("the audit log and the catalog disagree")
        for ref in visible:
            market.load(ref).predict(["goodness"])
        found = market.search(submission("any/any").specification, k=MAX_HITS)
        if len(found) != min(len(visible), MAX_HITS):
            problems.append(f"search finds {len(found)} of {len(visible)}")
    return Outcome(failures, len(acknowledged), len(visible), report.orphans, problems)


def fail_each_step(location: str, how: str) -> Outcome:
    """Let the first step of a publish fail, then the second, and so on, by an "error" or a "crash"."""
    operator_token(location)
    acknowledged, market = [], open_stored(location)
    for step in itertools.count():

        def publish(acknowledge: Callable[[Listing], None], step: int = step) -> None:
            with failing(market, step, how) as steps:
                listing = market.publish(submission("acme/steps", weights=step))
            acknowledge(listing)
            os._exit(0 if next(steps) <= step else 1)

        with forked(publish, acknowledged) as child:
            if os.waitpid(child, 0)[1] == 0:
                break
    return examine(location, acknowledged, step)


def kill_publishers(location: str, kills: int, seed: int = 0) -> Outcome:
    """kill -9 a process that does nothing but publish. The first few die early, while creating the market."""
    acknowledged, chance, market = [], random.Random(seed), open_stored(location)
    for kill in range(kills):
        waiting = [submission("acme/kills", weights=100 * kill + number) for number in range(12)]
        under_way = multiprocessing.Semaphore(0)

        def publish(acknowledge: Callable[[Listing], None], waiting=waiting, under_way=under_way) -> None:
            for each in waiting:
                acknowledge(market.publish(each))
                under_way.release()
            signal.pause()

        with forked(publish, acknowledged) as child:
            if kill >= 3 and not under_way.acquire(timeout=60):
                raise TimeoutError("a publisher cannot go on after the last one was killed")
            time.sleep(chance.uniform(0, 0.1))
            kill_now(child)
    return examine(location, acknowledged, kills)


def kill_servers(location: str, kills: int, seed: int = 0) -> Outcome:
    """kill -9 a server while a client publishes, and start another on the same port."""
    chance, token, acknowledged = random.Random(seed), operator_token(location), []
    with closing(open_stored(location)) as first, running.serving(create_app(first)) as url:
        # The servers inherit the result of this model's check, so their time goes to storing.
        acknowledged.append(Market(url, token).submit(submission("acme/servers")))
    app = create_app(open_stored(location))
    with running.listen() as listener, Market(running.address_of(listener), token) as client:

        def serve(_: object) -> None:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            running.serve(app, listener)

        for kill in range(kills):
            with forked(serve, []) as child, ThreadPoolExecutor() as pool:
                dead = threading.Event()
                publishing = pool.submit(_publish_once_each, client, f"kill {kill}", dead)
                time.sleep(chance.uniform(0.3, 0.6))
                kill_now(child)
                dead.set()
                # The publish that was cut off is retried, and this server must not make it twice.
                with forked(serve, []) as successor:
                    acknowledged += publishing.result()
                    kill_now(successor)
    outcome = examine(location, acknowledged, kills)
    if outcome.visible != outcome.acknowledged:
        outcome.problems.append("a retry published twice")
    return outcome


def limit_file_size(location: str, sizes: list[int]) -> Outcome:
    """Stand in for a full disk: the kernel refuses to let any file grow past each size in turn."""
    acknowledged, market, failures = [], open_stored(location), 0
    for size in sizes:

        def publish(acknowledge: Callable[[Listing], None], size: int = size) -> None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
            with suppress(StorageError):
                for number in range(20):
                    acknowledge(market.publish(submission("acme/full", number, weights=size + number)))
                os._exit(0)
            os._exit(errno.ENOSPC)

        with forked(publish, acknowledged) as child:
            failures += os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == errno.ENOSPC
    with Market(location) as roomy:
        acknowledged.append(roomy.submit(submission("acme/full")))
    return examine(location, acknowledged, failures)


def fill_disk(folder: Path, rounds: int) -> Outcome:
    """Fill the small file system of `folder`, then free it a page at a time while publishing."""
    location, ballast, failures = str(folder / "market"), folder / "ballast", 0
    with Market(location) as market:
        acknowledged = [market.submit(submission("acme/full"))]
        with suppress(OSError), ballast.open("wb", buffering=0) as stream:
            while stream.write(bytes(4096)):
                pass
        for number in range(1, rounds):
            try:
                acknowledged.append(market.submit(submission("acme/full", number % 20, weights=number)))
            except StorageError:
                failures += 1
                market.load(acknowledged[-1].ref)
                os.truncate(ballast, ballast.stat().st_size - 4096)
    ballast.unlink()
    return examine(location, acknowledged, failures)


def restart_database(location: str, restarts: int, publishers: int = 4) -> Outcome:
    """Crash and restart PostgreSQL while clients publish and search through a server."""
    token, done = operator_token(location), threading.Event()
    with server_process(location) as (url, _), ThreadPoolExecutor(publishers) as pool:
        acknowledged = [Market(url, token).submit(submission("acme/servers"))]
        work = [
            pool.submit(_publish_once_each, Market(url, token), f"client {number}", done, search=True)
            for number in range(publishers)
        ]
        try:
            for _ in range(restarts):
                _await_publishes(url, token)
                subprocess.run([os.environ["LEARNMART_TEST_SERVICES"], "restart-database"], check=True)
            _await_publishes(url, token)
        finally:
            done.set()
        acknowledged += [listing for each in work for listing in each.result()]
    outcome = examine(location, acknowledged, restarts)
    if outcome.visible != outcome.acknowledged:
        outcome.problems.append("a retry published twice")
    return outcome


def publish_together(location: str, publishers: int = 16, *, distinct_models: bool = True) -> Outcome:
    """Publish to one name at one moment, through two servers, and search for each version through both."""
    token, start = operator_token(location), threading.Barrier(publishers)
    waiting = [
        submission("acme/shared", topic, weights=topic * distinct_models) for topic in range(publishers)
    ]
    with server_process(location) as (first, _), server_process(location) as (second, _):
        markets = [Market(first, token), Market(second, token)]
        for market in markets:
            market.search(waiting[0].specification)  # so that each must update an index that it already has

        def publish(number: int) -> Listing:
            start.wait()
            return markets[number % 2].submit(waiting[number])

        with ThreadPoolExecutor(publishers) as pool:
            acknowledged = list(pool.map(publish, range(publishers)))
        problems = [
            f"{market.location} does not find {listing.ref}"
            for market in markets
            for each, listing in zip(waiting, acknowledged, strict=True)
            if market.search(each.specification)[0].ref != listing.ref
        ]
    if sorted(listing.version for listing in acknowledged) != list(range(1, publishers + 1)):
        problems.append("the versions are not distinct")
    outcome = examine(location, acknowledged, 0)
    outcome.problems += problems
    return outcome


def _publish_once_each(
    client: Market, label: str, done: threading.Event, search: bool = False
) -> list[Listing]:
    acknowledged = []
    while not done.is_set():
        each = submission("acme/servers", description=f"{label}, publish {len(acknowledged)}")
        acknowledged.append(_persist(client.submit, each))
        if search:
            _persist(client.search, each.specification)
    return acknowledged


def _await_publishes(url: str, token: str) -> None:
    with Market(url, token) as market:
        start, deadline = market.backend.audit(limit=1)[0].id, time.monotonic() + 120
        while market.backend.audit(limit=1)[0].id < start + 4:
            if time.monotonic() > deadline:
                raise TimeoutError("the clients have stopped publishing")
            time.sleep(0.2)


def _persist(action: Callable, argument: object):
    """An outage may outlast the client's own retries, and then its user runs the command again."""
    for _ in range(5):
        with suppress(UnavailableError):
            return action(argument)
    return action(argument)


def _whole_audit_log(market: Market) -> Iterator:
    before = None
    while entries := market.backend.audit(before=before, limit=1000):
        yield from entries
        before = entries[-1].id
