"""`learnmart host` beside `mlflow models serve` with the original pipeline. It reads Linux's /proc."""

import asyncio
import itertools
import json
import os
import re
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import mlflow.sklearn
import numpy as np

from benchmarks import common
from benchmarks.deploy import models
from tests.harness.servers import free_port, mlflow_serving, running

SECONDS, LONG_RUN = 5, 100_000


def group_use(leader):
    """The CPU seconds and resident megabytes of a process group."""
    seconds = megabytes = 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = path.read_text().rpartition(")")[2].split()
            if int(fields[2]) == leader:
                seconds += (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
                megabytes += int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6
    return seconds, megabytes


@contextmanager
def hosted(*names):
    """The command, serving these of the models that `models` has kept."""
    port, files = free_port(), [common.scratch("deploy") / f"{name}.lw" for name in names]
    command = [sys.executable, "-m", "learnmart", "host", *files, "--port", str(port)]
    with tempfile.TemporaryDirectory() as folder, running(command, port, Path(folder)) as server:
        yield server


async def load(port, route, bodies, clients, seconds=np.inf, requests=np.inf):
    """Each request's time, from clients that keep their connection and send the next as soon as they can."""
    head = f"POST {route} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nContent-Type: application/json\r\n"
    messages = itertools.cycle(
        [f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode() for body in map(json.dumps, bodies)]
    )
    times, end = [], time.perf_counter() + seconds

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (started := time.perf_counter()) < end and len(times) < requests:
            writer.write(next(messages))
            headers = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", headers)[1]))
            assert headers.startswith(b"HTTP/1.1 200"), body
            times.append(time.perf_counter() - started)
        writer.close()

    await asyncio.gather(*(client() for _ in range(clients)))
    return np.array(times)


def run(options):
    X = models.tables(options.data)["adult, converted pipeline"][1]
    records, numeric = json.loads(X.to_json(orient="records")), set(X.select_dtypes("number"))
    tensors = [
        {
            "inputs": [
                {"name": n, "shape": [1, 1], "datatype": "FP64" if n in numeric else "BYTES", "data": [cell]}
                for n, cell in each.items()
            ]
        }
        for each in records
    ]
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "serialization_format": "cloudpickle",
            "pyfunc_predict_fn": "predict_proba",
            "pip_requirements": [],
        }
        mlflow.sklearn.save_model(models.pipeline(options.data), Path(folder, "model"), **settings)
        with (
            mlflow_serving(Path(folder, "model")) as theirs,
            hosted("converted pipeline", "adapted from ten") as ours,
        ):
            jobs = {
                "MLflow, records": (
                    theirs,
                    "/invocations",
                    [{"dataframe_records": [each]} for each in records],
                ),
                "`host`, records": (ours, "/v2/models/converted%20pipeline/predict", records),
                "`host`, tensors": (ours, "/v2/models/converted%20pipeline/infer", tensors),
                "`host`, tensors, adapted from ten": (ours, "/v2/models/adapted%20from%20ten/infer", tensors),
            }
            lines = []
            for clients in (1, 32):
                for name, (server, route, bodies) in jobs.items():
                    asyncio.run(load(server.port, route, bodies, clients, requests=40))
                    before, started = group_use(server.pid)[0], time.perf_counter()
                    times = asyncio.run(load(server.port, route, bodies, clients, SECONDS))
                    rate, used = (
                        len(times) / (time.perf_counter() - started),
                        group_use(server.pid)[0] - before,
                    )
                    figures = (*np.quantile(times, [0.5, 0.99]), used / len(times))
                    lines.append([name, clients, f"{rate:,.0f}", *(f"{1e3 * each:.2f}" for each in figures)])
            memory = [group_use(ours.pid)[1]]
            for part in range(4):
                # Every request brings a category that the server has not met.
                fresh = [
                    records[n % len(records)] | {"race": f"new {part} {n}"} for n in range(LONG_RUN // 4)
                ]
                asyncio.run(load(ours.port, jobs["`host`, records"][1], fresh, 32, requests=len(fresh)))
                memory.append(group_use(ours.pid)[1])
    header = [
        "Server",
        "Clients",
        "Requests a second",
        "Median, ms",
        "99th percentile, ms",
        "Server's CPU ms each",
    ]
    table = common.markdown_table(header, lines)
    return f"{table}\n\nMB after each {LONG_RUN // 4:,} requests: {np.round(memory, 1)}"
