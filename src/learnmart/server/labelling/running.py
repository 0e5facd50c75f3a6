"""Runs the labelling page until the user stops it."""

import time
import webbrowser
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import click
import pandas as pd
from threadpoolctl import threadpool_limits

from learnmart.adapt.active import ActiveReuse
from learnmart.server.labelling.app import create_app
from learnmart.server.labelling.links import EVERY_ADDRESS, new_secret
from learnmart.server.labelling.session import LabellingSession
from learnmart.server.running import LOOPBACK, answering, listen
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
    labeller: str | None = None,
    invite: Iterable[str] = (),
    revoke: Iterable[str] = (),
    host: str | None = None,
    public_url: str | None = None,
) -> None:
    """Serve the page, tell its address to `announce`, and return on Ctrl-C.

    The page's Save button writes the model to `output` and the predictions, with any `ids`, beside it. Once
    they exist, stopping brings both up to date. Your answers carry the name `labeller`.

    Each name in `invite` gets a link, which lasts until it is named in `revoke`. Links work only on this
    machine, unless there is a `host` to listen on or the `public_url` of a proxy.
    """
    session = LabellingSession(
        reuse, Path(output), budget, ids, labeller=labeller, host=host, public_url=public_url
    )
    guests = [session.guest_name(name) for name in _names(invite)]
    for name in _names(revoke):  # before listening, since the page may be running already
        if session.links.known(name):
            session.revoke(name)
            announce(f"Revoked the link of {name}.")
        else:
            announce(f"Nothing was revoked for {name}: no link has that name.")
    with labelling(session, port) as address, suppress(KeyboardInterrupt):
        sharing = _sharing(session, guests)
        announce(
            "\n".join([f"Label at {address}", *sharing, f"{session.keeping} Press Ctrl-C here to stop."])
        )
        if open_browser:
            webbrowser.open(address)
        while True:
            time.sleep(60)  # unlike waiting on a lock, Ctrl-C interrupts this on Windows too
    if saved := session.save_again():
        announce(saved)


@contextmanager
def labelling(session: LabellingSession, port: int | None = None) -> Iterator[str]:
    """Serve the page in a thread, and give its owner's secret address, which is always on loopback."""
    secret, links = new_secret(), session.links
    with ExitStack() as stack:
        listeners = [stack.enter_context(listen(links.host or LOOPBACK, port or links.earlier_port))]
        bound, port = listeners[0].getsockname()[:2]
        if bound not in (LOOPBACK, EVERY_ADDRESS[0]):
            listeners.append(stack.enter_context(listen(LOOPBACK, port)))
        links.served_at(port)
        # Questions and estimates that compete for OpenBLAS's own threads run many times slower.
        stack.enter_context(threadpool_limits(1, user_api="blas"))
        with answering(create_app(session, secret), listeners):
            yield f"http://{LOOPBACK}:{port}/{secret}/"


def _names(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _sharing(session: LabellingSession, guests: list[str]) -> list[str]:
    """Make the links that are missing, and say who can reach the page."""
    links, earlier = session.links, session.links.names
    lines = ["Link for {}: {}".format(*session.invite(name)) for name in guests if not links.known(name)]
    if earlier:
        lines.append(f"The earlier links of {', '.join(earlier)} are valid, at {links.origin}.")
    if links.shared and not links.names:
        lines.append("Nobody has a link yet. Make one under People, or with --invite NAME.")
    if links.shared or links.names:
        lines.append(links.exposure)
    return lines
