"""Progress bars for long work. They are silent unless a caller turns them on."""

import sys
from collections.abc import Callable, Iterable, Iterator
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


def track(steps: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Yield `steps`, with a bar when bars are on."""
    if not _shown.get():
        return steps
    from rich import console, progress

    terminal = console.Console(stderr=True)
    return progress.track(
        steps, description, total=total, console=terminal, transient=True, disable=not terminal.is_terminal
    )


@contextmanager
def transfer(description: str, total: int) -> Iterator[Callable[[float], None]]:
    """A bar of `total` bytes when bars are on. Yields what to call with the size of each piece."""
    from rich import console, progress

    terminal = console.Console(stderr=True)
    columns = (*progress.Progress.get_default_columns(), progress.DownloadColumn())
    hidden = not (_shown.get() and terminal.is_terminal)
    with progress.Progress(*columns, console=terminal, transient=True, disable=hidden) as bar:
        task = bar.add_task(description, total=total)
        yield lambda size: bar.advance(task, size)
