"""A real Label Studio, on loopback and with nothing that reports home. It has an environment of its own."""

import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

PROGRAM = Path(os.environ.get("LEARNMART_LABEL_STUDIO") or Path(sys.prefix, "label-studio/bin/label-studio"))
STARTING_SECONDS = 600
SILENT = {
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "FEATURE_FLAGS_OFFLINE": "true",
}


@contextmanager
def label_studio(folder: Path) -> Iterator[httpx2.Client]:
    """A client of a new server whose files are all in `folder`."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    token = secrets.token_hex(20)
    command = [str(PROGRAM), "start", "--internal-host", "127.0.0.1", "--port", str(port), "--no-browser"]
    command += ["--username", "first@example.com", "--password", token, "--user-token", token]
    settings = {
        f"LABEL_STUDIO_{name}": value for name, value in (SILENT | {"BASE_DATA_DIR": str(folder)}).items()
    }
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "TMPDIR": str(folder), **settings}
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(
            [*command, "--enable-legacy-api-token"], env=environment, cwd=folder, stdout=log, stderr=log
        ) as server,
        httpx2.Client(
            base_url=f"http://127.0.0.1:{port}",
            headers={"Authorization": f"Token {token}"},
            timeout=120,
            trust_env=False,
        ) as client,
    ):
        try:
            deadline = time.monotonic() + STARTING_SECONDS
            while not _answers(client):
                assert server.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
                time.sleep(1)
            yield client
        finally:
            server.kill()


def _answers(client: httpx2.Client) -> bool:
    with suppress(httpx2.TransportError):
        return client.get("/health").is_success
    return False
