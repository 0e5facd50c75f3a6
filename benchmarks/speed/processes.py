"""Runs each measurement in a process of its own, so that its peak memory is its own."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent.parent
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "LEARNMART_THREADS")


@dataclass(frozen=True)
class Run:
    """A finished process: how long it lived, its peak memory, and what it printed."""

    wall: float
    megabytes: float
    output: str

    def __getitem__(self, name: str) -> Any:
        """A figure from the JSON that a job prints as its last line."""
        return json.loads(self.output.splitlines()[-1])[name]


@dataclass(frozen=True)
class Bench:
    """Where the data is, and a scratch folder that both sides work in."""

    data: Path
    folder: Path
    peer_python: Path | None
    tenfold: bool = True

    def ours(self, job: str, *arguments: object, threads: int = 1) -> Run:
        """Run a function of `benchmarks.speed.ours`."""
        command = [sys.executable, "-m", "benchmarks.speed.ours", job, self.folder, *arguments]
        return run(command, threads=threads)

    def theirs(self, job: str, *arguments: object) -> Run:
        """Run a function of `theirs.py`, with a scratch home and every remote host turned off."""
        offline = {
            "HOME": str(self.folder / "peer-home"),
            "LEARNWARE_BACKEND_HOST": "remote-disabled",
            "HF_HUB_OFFLINE": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "ORT_DISABLE_TELEMETRY": "1",
        }
        python, script = Path(self.peer_python).absolute(), Path(__file__).with_name("theirs.py")
        return run([python, script, job, self.folder, *arguments], settings=offline)


def run(command: list[object], *, threads: int = 1, settings: dict[str, str] | None = None) -> Run:
    """Run a command to its end, and stop the benchmark if it fails."""
    words = [str(word) for word in command]
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES, str(threads)) | (settings or {})
    # An installed package has its bytecode, so neither side should pay for compiling.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    start = time.perf_counter()
    with subprocess.Popen(
        words, cwd=ROOT, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - start
    if status:
        sys.exit(f"{' '.join(words)} failed:\n{output[-4000:]}")
    return Run(wall, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024), output)


def median_run(command: list[object], repeats: int = 7) -> Run:
    """The run of median length, so that one cold disk or busy moment does not count."""
    return sorted((run(command) for _ in range(repeats)), key=lambda each: each.wall)[repeats // 2]
