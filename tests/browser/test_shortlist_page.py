from learnmart import Market
from tests.adapt.test_shortlists import CLASSES, FAR, X, publish, rule, y
from tests.browser.support import asked, expect, press


def test_answers_that_reject_the_shortlist_bring_the_next_model(page, label, tmp_path):
    with Market(tmp_path / "market") as market:
        publish(market, "poor/trees", rule(1))
        publish(market, "good/trees", rule(0), FAR)
        label(X, market.shortlist(X, 1), classes=CLASSES)
        expect(page.locator("#weights bdi")).to_have_text(["poor/trees@1"])
        for _ in range(10):
            press(page, str(1 + CLASSES.index(y[asked(page)])))
        expect(page.locator("#shortlist")).to_contain_text("Now also using good/trees@1")
        expect(page.locator("#weights bdi")).to_have_text(["good/trees@1"])
