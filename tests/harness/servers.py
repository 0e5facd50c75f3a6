"""Servers in processes of their own, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx2
import sqlalchemy as sa

from learnmart.server.running import listen


class Running(NamedTuple):
    pid: int
    port: int


def free_port() -> int:
    with listen() as free:
        return free.getsockname()[1]


def _answers(port: int) -> None:
    httpx2.get(f"http://127.0.0.1:{port}/ping")


def _accepts(port: int) -> None:
    socket.create_connection(("127.0.0.1", port)).close()


@contextmanager
def running(command, port: int, folder: Path, probe=_answers):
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
                with suppress(httpx2.TransportError, ConnectionError):
                    probe(port)
                    break
                time.sleep(0.2)
            yield Running(server.pid, port)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)


@contextmanager
def pooled(location: str):
    """The address of a PostgreSQL market behind a PgBouncer that has one connection for all transactions."""
    url, port = sa.make_url(location), free_port()
    with tempfile.TemporaryDirectory() as folder:
        # It refuses to run as root.
        user = ["--user", "nobody"] if os.geteuid() == 0 else []
        Path(folder).chmod(0o755)
        Path(folder, "users").write_text(f'"{url.username}" "{url.password}"\n')
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\n* = host={url.host} port={url.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 1\nquery_wait_timeout = 30\n"
        )
        with running(["pgbouncer", *user, "pgbouncer.ini"], port, Path(folder), _accepts):
            yield location.replace(f":{url.port}/", f":{port}/")


def mlflow_serving(model: Path):
    port = free_port()
    options = ["-m", model, "-p", str(port), "--env-manager", "local"]
    return running([sys.executable, "-m", "mlflow", "models", "serve", *options], port, model.parent)
