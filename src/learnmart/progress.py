"""Progress bars for long work. They are silent unless a caller turns them on."""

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


def track(steps: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Yield `steps`, with a bar when bars are on."""
    if not _shown.get():
        return steps
    from rich import console, progress

    terminal = console.Console(stderr=True)
    return progress.track(
        steps, description, total=total, console=terminal, transient=True, disable=not terminal.is_terminal
    )
