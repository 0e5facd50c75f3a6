"""Model servers in processes of their own, on loopback."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx2

from learnmart.server.running import listen


class Running(NamedTuple):
    pid: int
    port: int


def free_port() -> int:
    with listen() as free:
        return free.getsockname()[1]


@contextmanager
def running(command, port: int, folder: Path):
    """Run a server in `folder` until it answers, and end its whole process group afterwards."""
    paths = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"PATH": paths, "MLFLOW_DISABLE_TELEMETRY": "true"}
    log = folder / f"{port}.log"
    with (
        log.open("w") as stream,
        subprocess.Popen(
            command, env=variables, cwd=folder, stdout=stream, stderr=stream, start_new_session=True
        ) as server,
    ):
        try:
            while True:
                assert server.poll() is None, log.read_text()
                with suppress(httpx2.TransportError):
                    httpx2.get(f"http://127.0.0.1:{port}/ping")
                    break
                time.sleep(0.2)
            yield Running(server.pid, port)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)


def mlflow_serving(model: Path):
    port = free_port()
    options = ["-m", model, "-p", str(port), "--env-manager", "local"]
    return running([sys.executable, "-m", "mlflow", "models", "serve", *options], port, model.parent)
