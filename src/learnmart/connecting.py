"""Errors that come from the environment's proxy and certificate settings, which every client reads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import httpx2
from socksio import SOCKSError

from learnmart.errors import UnavailableError

# httpx2 lets the errors of a SOCKS handshake through as they are.
REQUEST_ERRORS = (httpx2.RequestError, SOCKSError)

_PROXY_VARIABLES = ("https_proxy", "http_proxy", "all_proxy")


@contextmanager
def explaining_settings() -> Iterator[None]:
    """For the making of an httpx2 client. No proxy's address is shown, since it may hold a password."""
    try:
        yield
    except OSError as error:
        raise UnavailableError(
            f"Cannot read certificates from SSL_CERT_FILE, {os.environ.get('SSL_CERT_FILE')} "
            f"({error.strerror}). Point it at a PEM file, or unset it."
        ) from error
    except (ValueError, httpx2.InvalidURL):
        raise UnavailableError(
            f"Cannot use the proxy settings in {_variables(*_PROXY_VARIABLES, 'no_proxy') or 'the system'}. "
            "Write a proxy as http://, https://, socks5:// or socks5h://, then HOST:PORT, or unset it."
        ) from None


def settings_advice(error: Exception) -> str:
    """A sentence, after a space, on the settings that may be why a request failed; or nothing."""
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return " To trust a private authority, name its certificate in SSL_CERT_FILE."
    proxies = _variables(*_PROXY_VARIABLES)
    return f" Check the proxy in {proxies} too." if proxies else ""


def _variables(*names: str) -> str:
    return ", ".join(sorted(name for name, value in os.environ.items() if value and name.lower() in names))
