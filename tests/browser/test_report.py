"""The report of `evaluate`, opened as a file."""

import numpy as np
import pytest

from learnmart import Market, evaluate
from learnmart.encoders.pictures import pixel_encoder
from tests.browser.support import MARKUP, axe_faults, expect, houses, pictures, reviews


@pytest.fixture
def opened(browser, tmp_path):
    """Write a report and open it in a narrow window. It may ask for nothing but itself."""
    tab, requests, path = (
        browser.new_page(viewport={"width": 360, "height": 800}),
        [],
        tmp_path / "report.html",
    )
    tab.on("request", lambda sent: requests.append(sent.url))

    def open_report(model, X, y):
        evaluate(model, X, y, report=path, name=MARKUP, independent=True)
        assert path.stat().st_mode & 0o077 == 0
        tab.goto(path.as_uri())
        expect(tab.locator("h1")).to_have_text(f"Evaluation of {MARKUP}")
        assert tab.locator("script, .injected").count() == 0
        assert tab.evaluate("document.documentElement.scrollWidth") == 360
        assert axe_faults(tab) == []
        return tab

    yield open_report
    tab.close()
    assert {url for url in requests if not url.startswith("data:")} == {path.as_uri()}


def test_the_surest_mistakes_are_shown_as_text(opened, stocked):
    texts, labels = reviews("tools", seed=5, classes=(MARKUP, "good"))
    texts[0], labels[0] = f"great lovely {MARKUP}", MARKUP
    tab = opened(stocked.load("zeta/marked"), texts, labels)
    expect(tab.locator("figure h2")).to_have_text(
        ["ROC curve", "Precision and recall", "Calibration", "Abstaining"]
    )
    expect(tab.locator("#mistakes li")).to_have_count(1)
    expect(tab.locator("#mistakes .written")).to_have_text(texts[0])


def test_a_regression_shows_its_largest_error_first(opened, stocked):
    frame, prices = houses(seed=5)
    prices[7] += 100
    tab = opened(stocked.load("zeta/houses"), frame, prices)
    expect(tab.locator("#mistakes li strong").first).to_have_text("Row 7")
    expect(tab.locator("#mistakes dt").nth(2)).to_have_text(MARKUP)


def test_mistaken_pictures_are_inside_the_page(opened, tmp_path):
    market, labels = Market(tmp_path / "market"), np.arange(40) % 2
    model = market.load(
        market.publish("acme/halves", pictures(), labels, encoder=pixel_encoder(), exact=True).ref
    )
    tab = opened(model, pictures(), np.append(1 - labels[:2], labels[2:]))
    assert tab.locator("#mistakes img").evaluate_all("all => all.map(each => each.naturalWidth)") == [
        240,
        240,
    ]
