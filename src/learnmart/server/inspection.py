"""Has each upload checked by a child process, so that a hostile one cannot hang or exhaust the server."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from collections import deque
from pathlib import Path
from typing import IO, Literal

from learnmart.errors import LearnmartError, LimitError, ModelError, UnavailableError
from learnmart.market.problem import Problem
from learnmart.server.limits import MEGABYTE, Limits
from learnmart.server.monitoring import log
from learnmart.threads import THREAD_VARIABLES

Subject = Literal["model", "generator", "encoder"]

# The child gets none of the server's credentials.
_INHERITED = ("PATH", "PYTHONHOME", "LD_LIBRARY_PATH", "LANG", "LC_ALL", "SYSTEMROOT")

# The end of a traceback, where its cause stands.
_LOGGED_BYTES = 8192
# How Python, C++, the C library, the loader, onnxruntime and OpenBLAS say that an allocation was refused.
_OUT_OF_MEMORY = re.compile(
    r"MemoryError|bad_alloc|cannot allocate|failed to map segment|failed to allocate|memory allocation", re.I
)
_EXCEPTION = re.compile(r"^(?:\w+\.)*(\w{1,60}(?:Error|Exception))\b", re.M)

# A digest fixes all of an upload, so a retry, or the same model under another name, needs no second check.
_passed: deque[tuple[Subject, str, Limits]] = deque(maxlen=1000)


def inspect(subject: Subject, folder: Path, name: str, limits: Limits) -> None:
    """Check and run the blob `name`, which lies in `folder` with its parts, or raise why it is refused."""
    if (subject, name, limits) in _passed.copy():
        return
    command = [sys.executable, "-P", "-m", "learnmart.server.inspector", subject, str(folder), name]
    environment = {key: os.environ[key] for key in _INHERITED if key in os.environ}
    environment |= {"PYTHONPATH": os.pathsep.join(sys.path), "LEARNMART_CACHE": str(folder)}
    environment |= dict.fromkeys(THREAD_VARIABLES, "1")
    # A file, since a pipe would gather all that a runaway child writes in the server's memory.
    with tempfile.TemporaryFile() as stderr:
        try:
            child = subprocess.run(
                [*command, str(limits.check_seconds), str(limits.check_memory_bytes)],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=stderr,
                timeout=limits.check_seconds,
            )
        except subprocess.TimeoutExpired:
            log("check", subject=subject, digest=name, status="timeout", stderr=_tail(stderr))
            raise LimitError(
                f"The {subject} took over {limits.check_seconds:g} seconds to load and run once, "
                "which is this server's limit. Send a smaller one."
            ) from None
        written = _tail(stderr)
    if child.returncode != 0 or written:
        event = "failure" if child.returncode else "check"
        log(event, subject=subject, digest=name, status=child.returncode, stderr=written)
    if child.returncode != 0:
        raise _cause(subject, child.returncode, written, limits)
    if child.stdout:
        raise Problem.model_validate_json(child.stdout).as_error()
    _passed.append((subject, name, limits))


def _tail(stream: IO[bytes]) -> str:
    stream.seek(max(0, stream.seek(0, os.SEEK_END) - _LOGGED_BYTES))
    return stream.read().decode(errors="replace").strip()


def _cause(subject: Subject, status: int, stderr: str, limits: Limits) -> LearnmartError:
    """Why the child died. Its own words name the server's folders, so the uploader gets none of them."""
    if _OUT_OF_MEMORY.search(stderr):
        return ModelError(
            f"The {subject} needed over {limits.check_memory_bytes // MEGABYTE} MB of memory to load and run "
            "once, which is this server's limit. Send a smaller one."
        )
    raised = _EXCEPTION.findall(stderr)
    if status > 0 and raised and raised[-1] in ("ImportError", "ModuleNotFoundError"):
        return UnavailableError(f"Cannot check an upload: the installation lacks a module ({raised[-1]}).")
    if status < 0:
        how = f"signal {-status}, {signal.strsignal(-status)}"
    else:
        how = raised[-1] if raised else f"exit status {status}"
    return ModelError(
        f"The {subject} crashed its check ({how}). The server's log has the details: ask its operator."
    )
