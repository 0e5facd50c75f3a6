"""Runs an app on a socket, in the foreground or in a thread."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn
from starlette.types import ASGIApp

from learnmart.errors import UnavailableError
from learnmart.server.monitoring import LOGGER, JsonLines

LOOPBACK = "127.0.0.1"


def listen(host: str = LOOPBACK, port: int = 0) -> socket.socket:
    """A socket that already accepts connections. Port 0 takes a free one."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise UnavailableError(
            f"Cannot listen on {host}:{port}: {cause}. Try another --port or --host."
        ) from error
    # Headers and body are sent apart, and the body would otherwise wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(app: ASGIApp, listener: socket.socket) -> None:
    """Answer requests until interrupted, logging JSON lines to standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    LOGGER.setLevel(logging.INFO)
    with suppress(KeyboardInterrupt):
        _server(app).run([listener])


@contextmanager
def serving(app: ASGIApp) -> Iterator[str]:
    """Answer requests on loopback in a thread, and yield the address."""
    with listen() as listener, answering(app, [listener]):
        yield address_of(listener)


@contextmanager
def answering(app: ASGIApp, listeners: list[socket.socket]) -> Iterator[None]:
    """Answer the requests that come to these sockets, in a thread."""
    server = _server(app)
    thread = threading.Thread(target=server.run, args=(listeners,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()


def _server(app: ASGIApp) -> uvicorn.Server:
    # uvicorn's own access log would record query strings.
    return uvicorn.Server(
        uvicorn.Config(
            app, log_config=None, access_log=False, server_header=False, timeout_graceful_shutdown=30
        )
    )
