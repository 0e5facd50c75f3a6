"""Small data with markup in every field, and steps that several tests take."""

import os
import time
import webbrowser

import numpy as np
import pandas as pd
import pytest

# Leaves an attribute, a title and an element, and would then run.
MARKUP = """"'></title><img class=injected src=x onerror=alert(1)><script>alert(1)</script>{{7*7}}&amp;"""
PATIENCE = 90_000
"""Milliseconds for any one wait. Only a failing test takes them."""
TOPICS = {
    "books": "novel author plot chapter pages story ending prose",
    "tools": "drill blade hammer torque battery steel handle motor",
    "birds": "wing feather nest beak song flock perch egg",
}


def expect(subject):
    """Playwright's. It is imported only here and in fixtures, so that collecting the tests stays quick."""
    from playwright.sync_api import expect

    expect.set_options(timeout=PATIENCE)
    return expect(subject)


def eventually(check):
    deadline = time.monotonic() + PATIENCE / 1000
    while not (found := check()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def axe_faults(page):
    from axe_playwright_python.sync_playwright import Axe

    return Axe().run(page).response["violations"]


def without_browser(name="Chromium or Chrome"):
    reason = f"These tests need {name} on the PATH."
    (pytest.fail if os.environ.get("LEARNMART_REQUIRE_SERVICES") == "1" else pytest.skip)(reason)


def reviews(topic, rows=60, seed=0, classes=("bad", "good")):
    random, words = np.random.default_rng(seed), TOPICS[topic].split()
    labels = [classes[row % 2] for row in range(rows)]
    moods = ["awful poor", "great lovely"]
    return [f"{' '.join(random.choice(words, 12))} {moods[row % 2]}" for row in range(rows)], labels


def houses(rows=60, seed=0, scale=1):
    random = np.random.default_rng(seed)
    area = scale * random.uniform(40, 120, rows).round(1)
    frame = pd.DataFrame(
        {"area": area, "rooms": random.integers(1, 6, rows), MARKUP: [MARKUP, "plain"] * (rows // 2)}
    )
    return frame, 3 * area + random.normal(size=rows)


def pictures(rows=40):
    levels = np.random.default_rng(0).integers(0, 120, (rows, 8, 8), dtype=np.uint8)
    levels[1::2, :4] += 130
    return levels


def drop(page, path):
    """Choose a specification file, and wait for the results."""
    with page.expect_navigation():
        page.get_by_label("Specification file").set_input_files(path)


def sign_in(page, secret):
    page.get_by_label("Token").fill(secret)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def asked(page):
    """The row on the labelling page."""
    return int(page.locator("#question").get_attribute("data-row"))


def look(page):
    """Wait until the labelling page takes an answer for the rows that it shows."""
    page.wait_for_load_state()
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    expect(
        page.locator(":is(#question, #grid) [data-unseen], .doubts > [data-unseen]:first-child")
    ).to_have_count(0)


def press(page, key):
    """Press a key on the labelling page, and wait until the reply shows."""
    look(page)
    with page.expect_response(lambda response: response.request.method == "POST"):
        page.keyboard.press(key)
    look(page)


def click(page, name):
    """Press a button of the labelling page, and wait until the reply shows."""
    look(page)
    with page.expect_response(lambda response: response.request.method == "POST"):
        page.get_by_role("button", name=name, exact=True).first.click()
    look(page)


def correct(page, key):
    """Press a key that ends a correction, and wait for the list that it leads back to."""
    look(page)
    with page.expect_navigation():
        page.keyboard.press(key)


def enter(page, text):
    """Type wherever the cursor is, and press Enter."""
    page.keyboard.type(text)
    press(page, "Enter")


def in_browser(monkeypatch, page, steps):
    """Make the command's browser our tab: take `steps` there, then press Ctrl-C in the terminal."""

    def open_page(address):
        page.goto(address)
        steps()
        raise KeyboardInterrupt

    monkeypatch.setattr(webbrowser, "open", open_page)


def intents(count=45):
    """Described classes, with three texts for each."""
    names = ["timezone", "time", "travel_alert", "sync_device", "user_name"]
    names += [
        f"{word}_{kind}" for words in TOPICS.values() for word in words.split() for kind in ("fact", "tip")
    ]
    classes = {name: f"questions on {name.replace('_', ' ')}" for name in names[:count]}
    classes["travel_alert"] = "whether a country is safe"
    starts = ("tell me the", "i need a", "what about")
    return [f"{start} {name.replace('_', ' ')}" for start in starts for name in classes], classes
