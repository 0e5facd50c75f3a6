"""Gets a model to the executors once, and keeps them to the cores that Spark gave them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from pyspark import Broadcast, SparkContext, TaskContext
from threadpoolctl import threadpool_limits

from learnmart.encoders import cache
from learnmart.progress import showing_progress

_shipped: WeakKeyDictionary[Any, tuple[str, Broadcast]] = WeakKeyDictionary()


def shipped(context: SparkContext, value: Any) -> Broadcast:
    """A broadcast of the value, which all its jobs share. A worker loads it once, for all its tasks."""
    if value not in _shipped or _shipped[value][0] != context.applicationId:
        _shipped[value] = context.applicationId, context.broadcast(value)
    return _shipped[value][1]


@contextmanager
def as_task() -> Iterator[None]:
    """Work on as many threads as the task has cores, and leave no vectors on the executor's disk."""
    cores = max(int(TaskContext.get().cpus()), 1)
    os.environ["LEARNMART_THREADS"] = str(cores)
    with threadpool_limits(cores), cache.unused(), showing_progress(False):
        yield
