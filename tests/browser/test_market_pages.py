import json
import shlex

import numpy as np
import pandas as pd
import pytest
from starlette.testclient import TestClient

from learnmart import Market
from learnmart.server.app import create_app
from learnmart.server.pages import finding
from learnmart.specs.peer_files import format_peer_table
from learnmart.specs.rkme.embedding import Rkme, raw_space
from tests.browser.support import MARKUP, drop, expect, reviews

EVERYONE = ["acme/books", "zeta/adapted", "zeta/houses", "zeta/mansions", "zeta/marked", "zeta/tools"]


@pytest.fixture
def client(stocked):
    return TestClient(create_app(stocked.backend))


def names(page):
    return page.locator(".listings h3")


def test_browsing_by_keyword_and_filter_with_the_keyboard(page, site):
    page.goto(site)
    expect(names(page)).to_have_text(EVERYONE)
    page.get_by_label("Keywords").fill("readers")
    page.keyboard.press("Enter")
    expect(names(page)).to_have_text(["acme/books"])

    page.get_by_role("link", name="Clear the filters").press("Enter")
    expect(names(page)).to_have_text(EVERYONE)
    page.get_by_label("Kind of data").select_option("Table")
    page.get_by_text("More filters").press("Enter")
    page.get_by_label("Tag").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(names(page)).to_have_text(["zeta/houses"])
    expect(page.get_by_label("Tag")).to_have_value(MARKUP)

    page.get_by_label("Keywords").fill("submarine")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="No learnware matches")).to_be_visible()


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("owner=acme", ["acme/books"]),
        ("task=regression", ["zeta/houses", "zeta/mansions"]),
        ("classes=good,+bad", ["acme/books", "zeta/tools"]),
        ("license=Apache-2.0", ["zeta/tools"]),
        ("megabytes=0", []),
        ("megabytes=5.5&kind=&keywords=+", EVERYONE),
    ],
)
def test_each_filter(client, query, found):
    assert [each["name"] for each in client.get(f"/?{query}&format=json").json()["listings"]] == found


def test_paging_keeps_the_filters_and_misses_nothing(page, site, monkeypatch):
    monkeypatch.setattr(finding, "LISTINGS_PER_PAGE", 3)
    page.goto(f"{site}/?owner=zeta")
    expect(names(page)).to_have_text(EVERYONE[1:4])
    page.get_by_role("link", name="Next page").click()
    expect(names(page)).to_have_text(EVERYONE[4:])
    expect(page.get_by_role("link", name="Next page")).to_have_count(0)


def test_a_search_says_what_fits_and_why_and_can_be_narrowed(page, site, stocked, queries):
    page.goto(site)
    drop(page, queries / "books.json")
    hits = page.locator("#hits li")
    expect(page.get_by_role("heading", level=1)).to_have_text("1 learnware fits your data")
    expected = stocked.search(finding.parse_specification((queries / "books.json").read_bytes()), varied=True)
    expect(hits.locator("h2")).to_have_text([hit.ref for hit in expected])
    expect(hits.locator(".chip")).to_have_text(["Fits"] + ["Does not fit"] * 3)
    expect(hits).to_contain_text([hit.reason for hit in expected])
    expect(page.locator("#map .wide .query")).to_have_text("Your data")

    page.get_by_label("Keywords").fill("hardware")
    page.keyboard.press("Enter")
    expect(hits.locator("h2")).to_have_text(["zeta/tools@1"])
    hits.get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("zeta/tools@1")
    page.go_back()
    expect(hits.locator("h2")).to_have_text(["zeta/tools@1"])
    page.get_by_role("button", name="JSON").click()
    assert [hit["ref"] for hit in json.loads(page.locator("pre").inner_text())["hits"]] == ["zeta/tools@1"]


def test_a_file_dropped_on_the_page_that_fits_nothing(page, site, queries):
    page.goto(f"{site}/map")
    page.evaluate(
        """text => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([text], "birds.json"));
            document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
        }""",
        (queries / "birds.json").read_text(),
    )
    expect(page.get_by_role("heading", level=1)).to_have_text("Nothing here fits your data")
    expect(page.locator("#map .wide .unfit")).to_have_count(4)


def test_a_search_names_the_columns_that_close_models_need(page, site, queries):
    page.goto(site)
    drop(page, queries / "fewer-columns.json")
    expect(page.locator("#verdict")).to_contain_text("fits your table as it is, but 2 come near")
    expect(page.locator("#left-out li").first).to_contain_text(f"zeta/houses@1 needs {MARKUP[:30]}")


def test_a_search_leaves_nothing_in_the_market(own_market, queries, tmp_path):
    def files():
        return {path: path.read_bytes() for path in (tmp_path / "own").rglob("*") if path.is_file()}

    client, before = TestClient(create_app(own_market.backend)), files()
    assert "Your data" in client.post("/search", files={"file": (queries / "books.json").read_bytes()}).text
    assert files() == before


def test_the_learnware_packages_file_is_a_query_too(client):
    content = format_peer_table(Rkme.of(raw_space(2), np.eye(2), [0.5, 0.5], 0.1), 100)
    response = client.post("/search", files={"specification": content})
    assert response.status_code == 200
    assert "100 rows of 2 columns" in response.text


def test_a_learnwares_page(page, site, stocked):
    page.goto(f"{site}/learnwares/acme/books")
    expect(page.locator("#description")).to_have_text("Moods of readers.")
    expect(page.locator("#classes li")).to_have_text(["bad", "good"])
    expect(page.locator("#details")).to_contain_text(f"{stocked.show('acme/books').score.value:.1%} accuracy")
    expect(page.locator("#details")).to_contain_text("MIT")
    page.get_by_role("link", name="Version 1").click()
    expect(page.locator("#standing")).to_have_text(
        "This version is superseded. The current version is acme/books@2."
    )
    page.get_by_role("link", name="Show on the map").click()
    expect(page.locator(".wide .marked")).to_have_attribute("aria-label", "acme/books@1")

    page.goto(f"{site}/learnwares/zeta/adapted")
    page.locator("#sources").get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("zeta/marked@1")


def test_the_copied_commands_work(page, site, run, tmp_path):
    pd.DataFrame({"text": reviews("tools")[0]}).to_csv(tmp_path / "data.csv", index=False)
    page.goto(f"{site}/learnwares/zeta/tools")
    page.evaluate("() => { window.setTimeout = () => 0 }")  # so that "Copied" stays until it has been seen

    def copied(purpose):
        button = page.get_by_role("button", name=purpose)
        button.click()
        expect(button).to_contain_text("Copied")
        return page.evaluate("navigator.clipboard.readText()")

    for purpose, made in (("Predict", "predictions.csv"), ("Download", "zeta-tools-1.lw")):
        assert run(*shlex.split(copied(purpose))[1:]).exit_code == 0
        assert (tmp_path / made).exists()
    variables = {}
    exec(copied("Load in Python"), variables)
    assert variables["model"].ref == "zeta/tools@1"
    variables["market"].close()


def test_commands_are_quoted_for_the_shell_and_links_follow_a_proxys_prefix(stocked):
    client = TestClient(create_app(stocked.backend), root_path="/a;$(b)")
    command = client.get("/a;$(b)/learnwares/acme/books?format=json").json()["commands"]["Download"]
    assert command == "learnmart pull acme/books@2 --market 'http://testserver/a;$(b)'"
    assert 'href="/a;$(b)/learnwares/acme/books"' in client.get("/a;$(b)/").text


@pytest.mark.parametrize("path", ["/", "/map", "/learnwares/zeta/houses", "/sign-in"])
def test_every_page_has_a_strict_policy_and_a_json_twin(client, path):
    response = client.get(path)
    policy = response.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy and "*" not in policy and "http" not in policy
    assert f'href="{path}?format=json"' in response.text
    assert isinstance(client.get(f"{path}?format=json").json(), dict)


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/learnwares/acme/none", 404, "has no acme/none"),
        ("/learnwares/acme/books@9", 404, "latest version is acme/books@2"),
        ("/learnwares/ac me/<b>", 404, "is not a learnware"),
        ("/nowhere", 404, "no page at this address"),
        ("/?kind=sound", 400, "Bad kind"),
        ("/?megabytes=nan", 400, "Bad megabytes"),
        ("/?after=%00", 400, "is not a learnware"),
        ("/map?mark=acme/none", 404, "has no acme/none"),
    ],
)
def test_a_bad_address_gets_a_page_that_names_the_cause(client, path, status, words):
    response = client.get(path, headers={"accept": "text/html"})
    assert (response.status_code, response.headers["content-type"]) == (status, "text/html; charset=utf-8")
    assert words in response.text


@pytest.mark.parametrize(
    ("sent", "words"),
    [
        ({"files": {"specification": b'{"inputs": {'}}, "not a whole specification"),
        ({"files": {"specification": b""}}, "not a whole specification"),
        ({"files": {"one": b"", "two": b""}}, "Too many files"),
        ({"data": {"carried": "é=x"}}, "not a whole specification"),
        ({"data": {"keywords": "books"}}, "No file was chosen"),
        (
            {"content": b"junk", "headers": {"content-type": "multipart/form-data; boundary=x"}},
            "cannot be read",
        ),
    ],
)
def test_a_bad_upload_names_the_cause(client, sent, words):
    response = client.post("/search", **sent)
    assert response.status_code in (400, 422)
    assert words in response.text


def test_an_empty_market_says_what_to_do(tmp_path, queries):
    with Market(tmp_path / "empty") as market:
        client = TestClient(create_app(market.backend))
        assert "This market is empty" in client.get("/").text
        assert "Nothing to map yet" in client.get("/map").text
        searched = client.post("/search", files={"specification": (queries / "books.json").read_bytes()})
        assert "This market is empty" in searched.text
