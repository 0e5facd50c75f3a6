"""The Back button, with the back-forward cache on, as it is for users. Playwright turns it off by default."""

import time
from contextlib import suppress

import pytest

from learnmart.server.app import create_app
from tests.browser.support import drop, sign_in


@pytest.fixture
def tab(launch):
    browser = launch(ignore_default_args=["--disable-back-forward-cache"])
    yield browser.new_page()
    browser.close()


def settled(session, expression):
    """Wait until `expression` is true. Playwright's own calls lose track of a restored page."""
    from playwright.sync_api import Error

    for _ in range(300):
        with suppress(Error):  # in the middle of a navigation
            answer = session.send("Runtime.evaluate", {"expression": expression, "returnByValue": True})
            if value := answer["result"].get("value"):
                return value
        time.sleep(0.1)
    raise AssertionError(f"Never true: {expression}")


def going_back(tab):
    """The text and any typed token of each earlier page in turn, and whether the cache restored it."""
    session = tab.context.new_cdp_session(tab)
    history = session.send("Page.getNavigationHistory")
    for entry in reversed(history["entries"][1 : history["currentIndex"]]):
        settled(session, "window.left = true")
        session.send("Page.navigateToHistoryEntry", {"entryId": entry["id"]})
        yield settled(
            session,
            """!window.left && document.readyState == "complete" && document.body.innerText && {
                text: document.body.innerText + document.querySelector("[type=password]")?.value,
                restored: window.seen === true,
            }""",
        )


def test_an_open_market_goes_back_to_its_pages_and_results(tab, site, queries):
    tab.goto(site)
    tab.evaluate("window.seen = true")
    drop(tab, queries / "books.json")
    tab.goto(f"{site}/map")
    results, first = going_back(tab)
    assert "1 learnware fits your data" in results["text"]
    assert "acme/" in first["text"] and first["restored"], "the cache is not on"


@pytest.mark.parametrize("ending", ["sign out", "revoke"])
def test_a_closed_market_shows_nothing_afterwards(tab, serve, own_market, token, queries, ending):
    address, reader = serve(create_app(own_market.backend, private=True)), token("reader")
    tab.goto(f"{address}/sign-in")
    sign_in(tab, reader.secret)
    drop(tab, queries / "books.json")
    paths = ["/learnwares/acme/books", "/map", "/?owner=acme"]
    for path in paths:
        tab.goto(address + path)
        assert "acme/" in tab.content()
    if ending == "revoke":
        tab.goto(f"{address}/sign-in")
        own_market.backend.revoke_token(reader.id)
    else:
        with tab.expect_navigation():
            tab.get_by_role("button", name="Sign out").click()

    shown = [page["text"] for page in going_back(tab)]
    assert len(shown) == len(paths) + 3
    assert [text for text in shown if "acme/" in text or reader.secret in text] == []
    assert all("Sign in" in text for text in shown[: len(paths)])


def test_what_needed_a_token_is_not_stored(tab, serve, own_market, token):
    address = serve(create_app(own_market.backend, private=True))
    tab.goto(f"{address}/sign-in")
    sign_in(tab, token("reader").secret)
    address += tab.context.cookies()[0]["path"]
    for path in ("/", "/?format=json", "/learnwares/acme/books@9", "/map?format=json"):
        assert tab.goto(address + path).headers["cache-control"] == "no-store"
