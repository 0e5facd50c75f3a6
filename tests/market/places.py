"""Fixtures that put a market on each kind of storage, reached directly and through a server."""

import os
from contextlib import closing, contextmanager

import pytest

from learnmart.market.backends import open_stored
from learnmart.market.client import Market
from learnmart.server.app import create_app
from learnmart.server.running import serving
from tests.harness.markets import NO_SERVICES, empty_market, have_services, operator_token


def require_services():
    if not have_services():
        (pytest.fail if os.environ.get("LEARNMART_REQUIRE_SERVICES") == "1" else pytest.skip)(NO_SERVICES)


@contextmanager
def served(location, **options):
    with closing(open_stored(location)) as backend, serving(create_app(backend, **options)) as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def store(request):
    if request.param == "postgres":
        require_services()
    return request.param


@pytest.fixture
def location(store, tmp_path, monkeypatch):
    monkeypatch.setenv("LEARNMART_CACHE", str(tmp_path / "cache"))
    with empty_market(store) as location:
        yield location


@pytest.fixture(params=["direct", "http"])
def market(request, location):
    """An empty `Market` on each of the four back ends."""
    if request.param == "direct":
        with Market(location) as market:
            yield market
    else:
        with served(location) as url, Market(url, operator_token(location)) as market:
            yield market
