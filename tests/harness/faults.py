"""Means of breaking a process: a failure at a chosen step, and a fork that can be killed cheaply."""

import errno
import itertools
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from unittest import mock

import sqlalchemy as sa

from learnmart.errors import LearnmartError
from learnmart.market.protocol import Listing


@contextmanager
def failing(market, step: int, how: str) -> Iterator[Iterator[int]]:
    """Count each statement, and each side of a commit, blob operation, flush and rename, and fail at one."""
    steps = itertools.count()

    def reach(*_: object) -> None:
        if next(steps) == step:
            if how == "crash":
                os.kill(os.getpid(), signal.SIGKILL)
            raise OSError(errno.EIO, "injected")

    def between_steps(function: Callable) -> Callable:
        def call(*arguments: object) -> object:
            reach()
            answer = function(*arguments)
            reach()
            return answer

        return call

    targets = [(market.blobs, name) for name in ("open", "write", "has")]
    targets += [(os, "fsync"), (os, "replace"), (market.database.engine.dialect, "do_commit")]
    sa.event.listen(market.database.engine, "before_cursor_execute", reach)
    with ExitStack() as patches:
        for target, name in targets:
            patches.enter_context(mock.patch.object(target, name, between_steps(getattr(target, name))))
        yield steps


@contextmanager
def forked(work: Callable, acknowledged: list[Listing]) -> Iterator[int]:
    """Run `work` in a copy of this process, and gather the listings that it acknowledged before it ended."""
    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            with suppress(LearnmartError, OSError):
                work(lambda listing: os.write(writing, listing.model_dump_json().encode() + b"\n"))
        finally:
            os._exit(1)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        try:
            yield child
        finally:
            with suppress(ChildProcessError):
                if os.waitpid(child, os.WNOHANG) == (0, 0):
                    kill_now(child)
        acknowledged += map(Listing.model_validate_json, pipe)


def kill_now(child: int) -> None:
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
