"""Runs the labelling page until the user stops it."""

import time
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_urlsafe

import click
import pandas as pd

from learnmart.reuse.active import ActiveReuse
from learnmart.server.labelling.app import create_app
from learnmart.server.labelling.session import LabellingSession
from learnmart.server.running import serving
from learnmart.storage import PathLike


def serve_labelling(
    reuse: ActiveReuse,
    *,
    output: PathLike,
    budget: int | None = None,
    port: int | None = None,
    open_browser: bool = True,
    ids: pd.Series | None = None,
    announce: Callable[[str], object] = click.echo,
) -> None:
    """Serve the page on loopback, tell its address to `announce`, and return on Ctrl-C.

    The page's Save button writes the model to `output` and the predictions, with any `ids`, beside it.
    """
    session = LabellingSession(reuse, Path(output), budget, ids)
    with labelling(session, port) as address, suppress(KeyboardInterrupt):
        announce(f"Label at {address}\n{session.keeping} Press Ctrl-C here to stop.")
        if open_browser:
            webbrowser.open(address)
        while True:
            time.sleep(60)  # unlike waiting on a lock, Ctrl-C interrupts this on Windows too


@contextmanager
def labelling(session: LabellingSession, port: int | None = None) -> Iterator[str]:
    """Serve the page in a thread, and give its secret address."""
    secret = token_urlsafe(24)
    with serving(create_app(session, secret), port=port or 0) as origin:
        yield f"{origin}/{secret}/"
