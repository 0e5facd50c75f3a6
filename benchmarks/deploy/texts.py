"""`learnmart host` beside FastAPI over sentence-transformers, with the same network in both."""

import asyncio
import os
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from benchmarks import common
from benchmarks.deploy import models
from benchmarks.deploy.hosting import group_use, hosted, load
from benchmarks.encoding import REPOSITORIES
from tests.harness.servers import free_port, running

CLIENTS, ROUNDS, SECONDS = 32, 2, 2.5


def run(options):
    # The reviews are short enough for both servers to read all of each.
    texts = {
        "clinc": common.load(options.data, "clinc").text[:5_000],
        "amazon": common.load(options.data, "amazon").text[:5_000].str[:600],
    }
    lines = []
    for encoder in ("english", "e5"):
        models.sentences(options.data, encoder)
        with _servers(encoder, options.rival_python) as servers:
            for data, own in texts.items():
                lines += [[encoder, data, *line] for line in _by_turns(servers, own)]
    header = ["Encoder", "Texts", "Server", "Requests a second", "Server's CPU ms each"]
    return common.kept_table("deploy-texts", header, lines)


@contextmanager
def _servers(encoder, rival_python):
    """Each server and its route, by name."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        servers = {"host": (stack.enter_context(hosted(encoder)), f"/v2/models/{encoder}/predict")}
        rival = [rival_python, Path(__file__).with_name("rival.py"), REPOSITORIES[encoder]]
        # Handlers in threads do best with one torch thread each, and those that take turns with all.
        for route, threads in (("def", 1), ("async-def", os.cpu_count())):
            port = free_port()
            server = stack.enter_context(running([*rival, str(port), str(threads)], port, folder))
            servers[f"FastAPI, {route}"] = server, f"/{route}"
        yield servers


def _by_turns(servers, texts):
    """Each server's name, requests a second and CPU milliseconds for each."""
    bodies, totals = [{"text": text} for text in texts], {name: np.zeros(3) for name in servers}
    for turn in range(ROUNDS + 1):
        for name, (server, route) in servers.items():
            before, started = group_use(server.pid)[0], time.perf_counter()
            times = asyncio.run(load(server.port, route, bodies, CLIENTS, SECONDS if turn else 0.5))
            if turn:  # the first only warms it
                totals[name] += len(times), time.perf_counter() - started, group_use(server.pid)[0] - before
    return [
        (name, requests / seconds, 1e3 * used / requests)
        for name, (requests, seconds, used) in totals.items()
    ]
