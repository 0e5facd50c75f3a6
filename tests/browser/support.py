"""Small data with markup in every field, and steps that several tests take."""

import os

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

# Leaves an attribute, a title and an element, and would then run.
MARKUP = """"'></title><img class=injected src=x onerror=alert(1)><script>alert(1)</script>{{7*7}}&amp;"""
TOPICS = {
    "books": "novel author plot chapter pages story ending prose",
    "tools": "drill blade hammer torque battery steel handle motor",
    "birds": "wing feather nest beak song flock perch egg",
}


def without_browser():
    reason = "These tests need Chromium or Chrome on the PATH."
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


def press(page, key):
    """Press a key on the labelling page, and wait until the reply shows."""
    with page.expect_response(lambda response: response.request.method == "POST"):
        page.keyboard.press(key)
    expect(page.locator("body")).not_to_have_attribute("aria-busy", "true")
