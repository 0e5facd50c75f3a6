"""Run one ONNX graph with onnxruntime, within limits of time and memory."""

from __future__ import annotations

import ctypes
import os
import platform
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import cache
from typing import TypeVar

import numpy as np
import onnxruntime

from learnmart.errors import LimitError, MissingExtraError, ModelError, UsageError
from learnmart.graphs import limits
from learnmart.graphs.parts import Part
from learnmart.threads import usable_cores
from learnmart.validation import one_line

MAX_FIXED_ROWS = 1024
LARGE_GRAPH_BYTES = 2**25

T = TypeVar("T")

_MISSHAPEN = "The model's graph does not give one row of numbers for each row. Export it again."
_PROVIDERS = {"cpu": ["CPUExecutionProvider"], "cuda": ["CUDAExecutionProvider", "CPUExecutionProvider"]}
_TYPES = {"float": "float32", "double": "float64", "string": "object"}

# Builds that trace through Windows do not read the variable that learnmart sets on import.
onnxruntime.disable_telemetry_events()


class _MemoryLimitError(LimitError):
    """The one limit that fewer rows at a time may keep."""


def thread_count() -> int:
    """How many threads may run graphs at once."""
    return limits.setting("LEARNMART_THREADS", 0) or usable_cores()


def session_of(part: Part, callers: int = 1, threads: int | None = None) -> Session:
    """The part's session under the present settings; models that share the part share it.

    Each of the `callers` that run it at once computes on its own thread, so the session needs fewer.
    """
    threads = threads or max(thread_count() - (callers - 1), 1)
    return part.read(Session, os.environ.get("LEARNMART_DEVICE") or "cpu", threads)


class Session:
    """A loaded graph. It does no static checks: see `check_graph`."""

    def __init__(self, graph: bytes, device: str = "cpu", threads: int = 0) -> None:
        providers = _providers(device)
        _limit_memory()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        options.add_session_config_entry("session.use_env_allocators", "1")
        options.add_session_config_entry("session.load_model_format", "ONNX")
        # Several sessions take turns in one model, and idle ones would spin on the cores.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # Checking and loading a graph each free two copies of it.
        if is_large := len(graph) > LARGE_GRAPH_BYTES:
            release_memory()
        self._session = _in_time(
            # Folding constants would compute outside the limit on memory.
            lambda: onnxruntime.InferenceSession(
                graph, options, providers, disabled_optimizers={"ConstantFolding"}, enable_fallback=False
            ),
            lambda: options.set_load_cancellation_flag(True),
        )
        if is_large:
            release_memory()
        if providers[0] not in self._session.get_providers():
            raise MissingExtraError("CUDA did not start. Check its drivers, or unset LEARNMART_DEVICE.")
        self.inputs = self._session.get_inputs()
        self._input = self.inputs[0].name
        self._output = [self._session.get_outputs()[0].name]
        self._types = [np.dtype(_TYPES.get(each.type[7:-1], each.type[7:-1])) for each in self.inputs]
        rows = self.inputs[0].shape[0]
        self._fixed_rows = rows if isinstance(rows, int) and 0 < rows <= MAX_FIXED_ROWS else None

    def run(self, values: Sequence[np.ndarray], size: int | None = None) -> np.ndarray:
        """The first output, with `size` values for each row. Inputs take the graph's types and shapes."""
        result = self.raw(values)
        if result.dtype.kind not in "biuf" or (size and result[0].size != size):
            raise ModelError(_MISSHAPEN)
        return result.reshape(len(result), -1)

    def run_briefly(self, values: np.ndarray) -> np.ndarray:
        """The first output for one input of the right type, for work too short to start a thread for."""
        options = onnxruntime.RunOptions()
        running = _watch()
        running[options] = time.monotonic()
        try:
            return self._session.run(self._output, {self._input: values}, options)[0]
        except Exception as error:
            raise limits.too_slow() if options.terminate else ModelError(one_line(error)) from error
        finally:
            del running[options]

    def raw(self, values: Sequence[np.ndarray]) -> np.ndarray:
        """The first output, of whatever type, with one entry for each row."""
        rows, fixed = len(values[0]), self._fixed_rows
        if fixed and rows != fixed:
            # A graph exported for one batch size gets exactly that many rows, repeating the last.
            batches = (
                np.minimum(np.arange(start, start + fixed), rows - 1) for start in range(0, rows, fixed)
            )
            return np.concatenate([self.raw([each[batch] for each in values]) for batch in batches])[:rows]
        try:
            return self._call(values)
        except _MemoryLimitError:
            if fixed or rows == 1:
                raise
        halves = (slice(rows // 2), slice(rows // 2, None))
        return np.concatenate([self.raw([each[half] for each in values]) for half in halves])

    def _call(self, values: Sequence[np.ndarray]) -> np.ndarray:
        feed = {
            wanted.name: np.ascontiguousarray(_shaped(given, wanted.shape), dtype)
            for given, wanted, dtype in zip(values, self.inputs, self._types, strict=True)
        }
        options = onnxruntime.RunOptions()
        (result,) = _in_time(
            lambda: self._session.run(self._output, feed, options),
            lambda: setattr(options, "terminate", True),
        )
        if not isinstance(result, np.ndarray) or result.shape[:1] != (len(values[0]),):
            raise ModelError(_MISSHAPEN)
        return result


def _shaped(values: np.ndarray, shape: Sequence[int | str | None]) -> np.ndarray:
    if values.ndim == len(shape) or not shape:
        return values
    return values.reshape(len(values), *(side if isinstance(side, int) else -1 for side in shape[1:]))


def _in_time(work: Callable[[], T], cancel: Callable[[], None]) -> T:
    """Do the work in a thread, so that neither the time limit nor Ctrl-C waits for onnxruntime."""
    seconds = limits.seconds()
    outcome: Future[T] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    worker = threading.Thread(target=attempt, daemon=True)
    worker.start()
    try:
        return outcome.result(seconds)
    except TimeoutError:
        raise limits.too_slow() from None
    except Exception as error:
        if any(sign in str(error) for sign in ("Available memory of", "Failed to allocate", "bad_alloc")):
            raise _MemoryLimitError(
                f"The model needs over {_limit_memory():,} MiB of working memory. "
                "Use another, or raise LEARNMART_MODEL_MEBIBYTES."
            ) from error
        raise ModelError(
            f"onnxruntime cannot run the model ({one_line(error)}). Use another model."
        ) from error
    finally:
        if not outcome.done():
            cancel()
            worker.join(1)


@cache
def _watch() -> dict[onnxruntime.RunOptions, float]:
    """When each brief run began. One thread stops those that pass the limit on time."""
    running: dict[onnxruntime.RunOptions, float] = {}

    def watch() -> None:
        while True:
            time.sleep(1)
            for options, began in running.copy().items():
                if time.monotonic() - began > limits.seconds():
                    options.terminate = True

    threading.Thread(target=watch, daemon=True).start()
    return running


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_watch.cache_clear)  # a child process has no such thread


def release_memory() -> None:
    """Give freed memory back to the system, which glibc seldom does by itself."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@cache
def _limit_memory() -> int:
    """Give all sessions of this process one arena, of limited size, for their tensors."""
    mebibytes = limits.mebibytes()
    memory = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg({"max_mem": mebibytes * 2**20}))
    return mebibytes


def _providers(device: str) -> list[str]:
    if device not in _PROVIDERS:
        raise UsageError(f"LEARNMART_DEVICE is {device!r}. Set it to cpu or cuda.")
    if _PROVIDERS[device][0] not in onnxruntime.get_available_providers():
        raise MissingExtraError(
            "LEARNMART_DEVICE is cuda, but this onnxruntime has no CUDA provider. "
            "Install onnxruntime-gpu in its place, or unset LEARNMART_DEVICE."
        )
    return _PROVIDERS[device]
