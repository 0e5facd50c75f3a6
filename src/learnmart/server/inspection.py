"""Has each upload checked by a child process, so that a hostile one cannot hang or exhaust the server."""

import os
import subprocess
import sys
from collections import deque
from pathlib import Path
from typing import Literal

from learnmart.errors import LimitError, ModelError
from learnmart.market.problem import Problem
from learnmart.server.limits import MEGABYTE, Limits

Subject = Literal["model", "generator", "encoder"]

# The child gets none of the server's credentials.
_INHERITED = ("PATH", "PYTHONHOME", "LD_LIBRARY_PATH", "LANG", "LC_ALL", "SYSTEMROOT")
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "LEARNMART_THREADS")

# A digest fixes all of an upload, so a retry, or the same model under another name, needs no second check.
_passed: deque[tuple[Subject, str, Limits]] = deque(maxlen=1000)


def inspect(subject: Subject, folder: Path, name: str, limits: Limits) -> None:
    """Check and run the blob `name`, which lies in `folder` with its parts, or raise why it is refused."""
    if (subject, name, limits) in _passed.copy():
        return
    command = [sys.executable, "-P", "-m", "learnmart.server.inspector", subject, str(folder), name]
    environment = {key: os.environ[key] for key in _INHERITED if key in os.environ}
    environment |= {"PYTHONPATH": os.pathsep.join(sys.path), "LEARNMART_CACHE": str(folder)}
    environment |= dict.fromkeys(_THREADS, "1")
    try:
        child = subprocess.run(
            [*command, str(limits.check_seconds), str(limits.check_memory_bytes)],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            timeout=limits.check_seconds,
        )
    except subprocess.TimeoutExpired:
        raise LimitError(
            f"The {subject} took over {limits.check_seconds:g} seconds to load and run once, "
            "which is this server's limit. Send a smaller one."
        ) from None
    if child.returncode != 0:
        raise ModelError(
            f"The {subject} crashed its check, or needed over {limits.check_memory_bytes // MEGABYTE} MB "
            "of memory, which is this server's limit. Send a smaller one."
        )
    if child.stdout:
        raise Problem.model_validate_json(child.stdout).as_error()
    _passed.append((subject, name, limits))
