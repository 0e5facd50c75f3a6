import os
import shutil
from contextlib import ExitStack
from functools import partial

import pytest

from learnmart import ActiveReuse, Market
from learnmart.market.protocol import TokenRequest
from learnmart.server.app import create_app
from learnmart.server.labelling.running import labelling
from learnmart.server.labelling.session import LabellingSession
from learnmart.server.running import serving
from tests.browser.support import MARKUP, PATIENCE, houses, look, reviews, without_browser

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")


@pytest.fixture(scope="package")
def launch():
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        without_browser()
    is_root = os.name == "posix" and os.geteuid() == 0
    with sync_playwright() as playwright:
        yield partial(playwright.chromium.launch, executable_path=program, chromium_sandbox=not is_root)


@pytest.fixture(scope="package")
def browser(launch):
    return launch()


@pytest.fixture(scope="package")
def shared_page(browser):
    """One tab for all the tests, since opening one costs more than most of them."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    context.set_default_timeout(PATIENCE)
    return context.new_page()


@pytest.fixture
def page(shared_page):
    """A tab that fails its test on a script error, a dialog, a breach of the policy or another host."""
    faults, context = [], shared_page.context
    watchers = {
        "weberror": lambda error: faults.append(error.error),
        "dialog": lambda dialog: (faults.append(dialog.message), dialog.dismiss()),
        "console": lambda line: "Content Security Policy" in line.text and faults.append(line.text),
        "request": lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url),
    }
    for event, watcher in watchers.items():
        context.on(event, watcher)
    shared_page.set_viewport_size({"width": 1200, "height": 800})
    shared_page.emulate_media(color_scheme="light")
    yield shared_page
    for event, watcher in watchers.items():
        context.remove_listener(event, watcher)
    for other in context.pages[1:]:
        other.close()
    context.clear_cookies()
    assert faults == []


@pytest.fixture(scope="package")
def stocked(tmp_path_factory):
    """A market with markup in every field that an owner fills. Tests that write use `own_market`."""
    with Market(tmp_path_factory.mktemp("pages") / "market") as market:
        publish = partial(market.publish, exact=True)
        publish("acme/books", *reviews("books"), description="Moods of book reviews.", license="MIT")
        publish("acme/books", *reviews("books", seed=1), description="Moods of readers.", license="MIT")
        publish("zeta/tools", *reviews("tools"), tags=["hardware"], license="Apache-2.0")
        card = {"description": MARKUP, "license": MARKUP, "tags": [MARKUP]}
        publish("zeta/houses", *houses(), **card)
        publish("zeta/mansions", *houses(scale=30))
        texts, labels = reviews("tools", seed=2, classes=(MARKUP, "good"))
        publish("zeta/marked", texts, labels, **card)
        source = market.load("zeta/marked")
        reuse = ActiveReuse(texts, [source, source.replace(ref=MARKUP)], labels=labels)
        publish("zeta/adapted", model=reuse.model())
        yield market


@pytest.fixture(scope="package")
def site(stocked):
    with serving(create_app(stocked.backend)) as address:
        yield address


@pytest.fixture(scope="package")
def queries(stocked, tmp_path_factory):
    """A folder of specification files."""
    folder, frame = tmp_path_factory.mktemp("queries"), houses(200, seed=9)[0]
    data = {topic: reviews(topic, 200, seed=9)[0] for topic in ("books", "tools", "birds")}
    for name, rows in (data | {"houses": frame, "fewer-columns": frame.drop(columns=MARKUP)}).items():
        stocked.specify(rows, exact=True).save(folder / f"{name}.json")
    return folder


@pytest.fixture
def own_market(stocked, tmp_path):
    """A market with two versions of acme/books and one of zeta/tools."""
    with Market(tmp_path / "own") as market:
        for ref in ("acme/books@1", "acme/books@2", "zeta/tools@1"):
            market.publish(ref, model=stocked.load(ref))
        yield market


@pytest.fixture
def token(own_market):
    return lambda role, owner=None: own_market.backend.create_token(TokenRequest(role=role, owner=owner))


@pytest.fixture
def servers():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(servers):
    return lambda app: servers.enter_context(serving(app))


@pytest.fixture(autouse=True)
def quick_glance(monkeypatch):
    """A row takes an answer as soon as it is on screen. test_typing.py tests the wait itself."""
    monkeypatch.setattr(LabellingSession, "glance_milliseconds", 0)
    # An owner who has answered stays at work, however slow the machine.
    monkeypatch.setattr(LabellingSession, "idle_seconds", 3600)


@pytest.fixture
def label(page, servers, tmp_path):
    """Open the labelling page on some rows, and return their `ActiveReuse`."""

    def start(rows, models=(), budget=None, ids=None, **options):
        reuse = ActiveReuse(rows, models, state=tmp_path / "mine.answers.json", **options)
        page.goto(
            servers.enter_context(labelling(LabellingSession(reuse, tmp_path / "mine.lw", budget, ids)))
        )
        look(page)
        return reuse

    return start
