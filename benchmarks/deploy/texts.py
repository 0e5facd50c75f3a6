"""`learnmart host` beside FastAPI over sentence-transformers, with all-MiniLM-L6-v2 in both."""

import asyncio
import os
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks import common
from benchmarks.deploy import models
from benchmarks.deploy.hosting import group_use, hosted, load
from tests.harness.servers import free_port, running

CLIENTS, ROUNDS, SECONDS = 32, 2, 2.5


def run(options):
    models.texts(options.data)
    # The reviews fit one window of the network, so that both servers read all of each.
    texts = {
        "clinc": common.load(options.data, "clinc").text[:5_000],
        "amazon": common.load(options.data, "amazon").text[:5_000].str[:600],
    }
    lines = []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        jobs = {"`host`": (stack.enter_context(hosted("sentences")), "/v2/models/sentences/predict")}
        # Handlers in threads do best with one torch thread each, and those that take turns with all.
        for route, threads in (("def", 1), ("async-def", os.cpu_count())):
            port = free_port()
            command = [options.rival_python, Path(__file__).with_name("rival.py"), str(port), str(threads)]
            jobs[f"FastAPI, `{route}`"] = stack.enter_context(running(command, port, folder)), f"/{route}"
        for data, own in texts.items():
            bodies, totals = [{"text": text} for text in own], {name: np.zeros(3) for name in jobs}
            for turn in range(ROUNDS + 1):
                for name, (server, route) in jobs.items():
                    before, started = group_use(server.pid)[0], time.perf_counter()
                    times = asyncio.run(load(server.port, route, bodies, CLIENTS, SECONDS if turn else 0.5))
                    if turn:  # the first only warms it
                        totals[name] += (
                            len(times),
                            time.perf_counter() - started,
                            group_use(server.pid)[0] - before,
                        )
            for name, (requests, seconds, used) in totals.items():
                lines.append([data, name, f"{requests / seconds:.0f}", f"{1e3 * used / requests:.1f}"])
    return common.markdown_table(["Texts", "Server", "Requests a second", "Server's CPU ms each"], lines)
