"""Progress bars for long work. They are silent unless a caller turns them on."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

_shown: ContextVar[bool] = ContextVar("progress_shown", default=False)


@contextmanager
def showing_progress(shown: bool = True) -> Iterator[None]:
    """Draw bars on standard error, if it is a terminal, for the work inside this block."""
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


def announce(text: str, *, always: bool = False) -> None:
    """Say on standard error what was decided or is about to take long: where bars are on, or `always`."""
    if always or _shown.get():
        print(text, file=sys.stderr, flush=True)


def draws_bars() -> bool:
    return _shown.get() and sys.stderr.isatty()


def track(steps: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Yield `steps`, with a bar when bars are on."""
    if not draws_bars():
        return steps
    from rich import console, progress

    return progress.track(steps, description, total, console=console.Console(stderr=True), transient=True)
