"""On every page, users' text stays text, axe finds no fault, and a phone needs no side scrolling."""

from urllib.parse import urlencode

import pytest

from learnmart.data.dataset import Images
from learnmart.encoders.pictures import pixel_encoder
from learnmart.server.app import create_app
from tests.browser.support import (
    MARKUP,
    axe_faults,
    click,
    expect,
    houses,
    intents,
    pictures,
    press,
    reviews,
    sign_in,
)

# Fonts differ between machines. This is the letter spacing that WCAG 1.4.12 asks a page to bear.
WIDTH_IN_A_WIDER_FONT = """() => {
    const sheet = new CSSStyleSheet();
    sheet.replaceSync("* { letter-spacing: 0.12em !important }");
    document.adoptedStyleSheets = [sheet];
    const width = document.documentElement.scrollWidth;
    document.adoptedStyleSheets = [];
    return width;
}"""


def inspect(page, *, marked=True):
    page.wait_for_load_state()
    assert page.locator(".injected, [onerror], script:not([src]), [style], style").count() == 0
    assert not marked or MARKUP[:30] in page.locator("main").text_content()
    faults = axe_faults(page)
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 320, "height": 640})
    faults += page.evaluate("axe.run({runOnly: ['color-contrast', 'target-size']})")["violations"]
    assert [(fault["id"], [node["html"] for node in fault["nodes"]]) for fault in faults] == []
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert page.evaluate(WIDTH_IN_A_WIDER_FONT) == 320
    page.emulate_media(color_scheme="light")
    page.set_viewport_size({"width": 1200, "height": 800})


@pytest.mark.parametrize(
    "path", ["/", "/map?mark=zeta/houses", "/learnwares/zeta/houses", "/learnwares/zeta/adapted"]
)
def test_market_pages(page, site, path):
    page.goto(site + path)
    inspect(page)


@pytest.mark.parametrize("query", ["tools", "houses", "fewer-columns", "damaged"])
def test_search_results(page, site, queries, query):
    if query == "damaged":  # in a way that only the server sees
        content = (queries / "tools.json").read_bytes().replace(b'"vectors":"', b'"vectors":"?')
    else:
        content = (queries / f"{query}.json").read_bytes()
    page.goto(site)
    with page.expect_navigation():
        page.get_by_label("Specification file").set_input_files(
            {"name": MARKUP.replace("/", "|"), "mimeType": "text/plain", "buffer": content}
        )
    inspect(page, marked=query in ("tools", "fewer-columns"))


def test_what_a_visitor_types(page, site):
    page.goto(site)
    page.get_by_text("More filters").click()
    for field in page.locator(".filters input").all():
        field.fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Bad megabytes")
    assert page.title().startswith(MARKUP)
    assert {field.input_value() for field in page.locator(".filters input").all()} == {MARKUP}
    inspect(page, marked=False)
    page.goto(f"{site}/learnwares/acme/<img class=injected>")
    expect(page.locator("main")).to_contain_text("<img class=injected>")
    inspect(page, marked=False)


def test_signing_in_and_yanking(page, serve, own_market, token):
    page.goto(f"{serve(create_app(own_market.backend, private=True))}/learnwares/acme/books")
    sign_in(page, MARKUP)
    inspect(page, marked=False)
    sign_in(page, token("operator").secret)
    page.get_by_text("Yank this version").click()
    inspect(page, marked=False)


@pytest.mark.parametrize("kind", ["text", "table", "image"])
def test_labelling_pages(page, label, stocked, kind):
    if kind == "text":
        texts = [f"{MARKUP} {text}" for text in reviews("tools")[0]]
        reuse = label(
            texts, [stocked.load("zeta/marked").replace(ref=MARKUP)], classes=[MARKUP, "good"], budget=40
        )
    elif kind == "table":
        reuse = label(houses(seed=1)[0], [stocked.load("zeta/houses")])
    else:
        reuse = label(Images(pictures(), [MARKUP] * 40), classes=[MARKUP, "good"], encoder=pixel_encoder())
    for _ in range(25):
        reuse.tell({row: row if kind == "table" else reuse.classes[row % 2] for row in reuse.ask(1)})
    page.reload()
    if kind == "table":
        page.get_by_label("Value", exact=True).fill(MARKUP)
    else:
        press(page, "2")  # MARKUP has a word that starts with 1
        assert list(reuse.answers.values())[-1] == MARKUP
        page.get_by_label("New class").fill(f"{MARKUP}!")
    press(page, "Enter")
    expect(page.get_by_role("status")).to_contain_text("<img class=injected")
    expect(page.locator(".chart")).to_be_visible()
    inspect(page)
    page.get_by_role("link", name="Answers").click()
    page.wait_for_url("**/answers")
    inspect(page)


def test_the_pages_of_a_team_with_many_classes(page, label):
    texts, classes = intents()
    reuse = label([f"{MARKUP} {text}" for text in texts], classes={MARKUP: MARKUP, **classes})
    root = page.url
    reuse.labeller(MARKUP).tell({0: MARKUP, 1: "time"})
    reuse.labeller("other").tell({0: "time"})
    page.keyboard.type("img")
    expect(page.locator("#matches button")).to_have_count(1)
    inspect(page)
    for path in ("grid", "review", "answers", "?row=0", f"classes?{urlencode({'name': MARKUP})}", "people"):
        page.goto(root + path)
        if path == "people":
            click(page, f"New link for {MARKUP}")
        inspect(page)
    page.goto(page.locator("#link").input_value())
    inspect(page)


def test_the_theme_follows_the_system_until_one_is_chosen(page, site):
    def is_dark():
        return page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 100")

    page.goto(site)
    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.get_by_role("button", name="Dark theme").click()
    page.goto(f"{site}/map")
    assert not is_dark()
    page.get_by_role("button", name="Dark theme", pressed=False).click()
    assert is_dark()
