"""Filters, paging, the map's dots, and the commands that the pages offer to paste."""

import itertools
import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from starlette.testclient import TestClient

from learnmart import Market, Model, mix
from learnmart.errors import NotFoundError, UsageError
from learnmart.market.sizes import read_size
from learnmart.models.format.manifest import Score
from learnmart.server.app import create_app
from learnmart.server.pages import finding, maps
from tests.browser.support import MARKUP, drop, expect, houses, reviews, sign_in
from tests.market.test_for_task import MINE, fill


def pasted(page, purpose, **names):
    command = page.locator(".command", has_text=purpose).locator("code").inner_text()
    return [names.get(word, word) for word in shlex.split(command)[1:] if word != "--web"]


def write_reviews(path, *topics):
    path.write_text("text\n" + "\n".join(text for each in topics for text in reviews(each, seed=9)[0]))


def test_the_adapt_command_keeps_the_filters(page, site, queries, run, tmp_path):
    page.goto(f"{site}/?license=Apache-2.0&megabytes=0,5&task=classification&classes=good")
    drop(page, queries / "books.json")
    write_reviews(tmp_path / "data.csv", "books")
    done = run(*pasted(page, "the command that adapts"), "--budget", 0)
    assert done.exit_code == 0, done.stderr
    assert [source.name for source in Model.load("mine.lw").manifest.sources] == ["zeta/tools@1"]


def test_the_mixture_command_works_as_it_is(page, serve, own_market, run, tmp_path):
    write_reviews(tmp_path / "data.csv", "books", "tools")
    page.goto(f"{serve(create_app(own_market.backend))}/?task=classification")
    assert run(*pasted(page, "makes a specification"), "--exact").exit_code == 0
    drop(page, tmp_path / "mine.spec.json")
    done = run(*pasted(page, "the command that predicts with them"))
    assert done.exit_code == 0, done.stderr
    assert len((tmp_path / "predictions.csv").read_text().splitlines()) == 121


def write_tickets(path, labelled=False):
    texts, moods = reviews("tools", 200, seed=9)
    tickets = pd.DataFrame({"id": range(200), "text": texts, "channel": ["mail", "phone"] * 100})
    (tickets.assign(mood=moods) if labelled else tickets).to_csv(path, index=False)


def test_every_command_works_on_a_table_with_free_text(page, serve, own_market, run, tmp_path):
    write_tickets(tmp_path / "data.csv")

    def paste_all():
        commands = [shlex.split(each) for each in page.locator(".command code").all_text_contents()]
        for _, verb, *words in (each for each in commands if each[0] == "learnmart"):
            done = run(verb, *(word.replace("--web", "--budget=0") for word in words))
            assert done.exit_code == 0, (verb, done.stderr)
            yield verb

    def sources():
        found = [source.name for source in Model.load("mine.lw").manifest.sources]
        for path in tmp_path.glob("mine.[al]*"):
            path.unlink()
        return found

    address = serve(create_app(own_market.backend))
    page.goto(f"{address}/learnwares/zeta/tools")
    assert list(paste_all()) == ["predict", "adapt", "pull"] and sources() == ["zeta/tools@1"]
    page.goto(address)
    assert "spec" in list(paste_all())
    drop(page, tmp_path / "mine.spec.json")
    expect(page.locator("#hits h2").first).to_have_text("zeta/tools@1")
    expect(page.locator("#map .wide .query")).to_have_text("Your data")
    assert "adapt" in list(paste_all()) and "zeta/tools@1" in sources()


def test_a_visitors_classes_put_their_task_first(page, serve, tmp_path):
    with Market(tmp_path / "tasks") as market:
        fill(market, ["neg", "pos"]).specify(MINE, exact=True).save(tmp_path / "mine.json")
        page.goto(serve(create_app(market.backend)))
        drop(page, tmp_path / "mine.json")
        expect(page.locator("#hits h2").first).to_contain_text("near/")
        page.get_by_label("Your classes").fill("negative, positive")
        page.keyboard.press("Enter")
        expect(page.locator("#hits .heading").first).to_contain_text("far/tone@1 Your task")
        assert pasted(page, "the command that adapts")[2:4] == ["--classes", "negative, positive"]


def test_a_model_with_no_rows_is_not_said_not_to_fit(page, serve, queries, tmp_path):
    pipeline = make_pipeline(TfidfVectorizer(min_df=3), LogisticRegression()).fit(*reviews("books"))
    with Market(tmp_path / "bare") as market:
        market.publish("acme/bare", model=pipeline)
        page.goto(serve(create_app(market.backend)))
        expect(page.locator(".listings")).to_contain_text("Inferred from the model")
        drop(page, queries / "birds.json")
        expect(page.locator("#hits .heading .chip")).to_have_text("Inferred from the model")
        expect(page.locator("#verdict")).to_contain_text("a few labels will tell")


def test_too_few_rows_are_not_said_not_to_fit(page, site, stocked, tmp_path):
    stocked.specify(reviews("books", 30, seed=9)[0]).save(tmp_path / "few.json")
    page.goto(site)
    drop(page, tmp_path / "few.json")
    own = page.locator("#hits li", has_text="acme/books")
    expect(own.locator(".heading .chip")).to_have_text("Cannot tell")
    expect(page.get_by_role("heading", level=1)).to_have_text("Nothing here is known to fit your data")


def test_the_commands_of_an_empty_market_work(page, serve, run, tmp_path, monkeypatch):
    write_tickets(tmp_path / "data.csv", labelled=True)
    with Market(tmp_path / "empty") as market:
        page.goto(serve(create_app(market.backend)))
        expect(page.get_by_text("LEARNMART_TOKEN")).to_be_visible()
        secret = run(*pasted(page, "makes a token", FOLDER=market.location, NAME="acme")).stdout.strip()
        monkeypatch.setenv("LEARNMART_TOKEN", secret)
        done = run(*pasted(page, "that publishes", COLUMN="mood", **{"OWNER/NAME": "acme/tickets"}))
        assert done.exit_code == 0, done.stderr
        assert market.show("acme/tickets").version == 1


def test_a_filter_left_in_browse_is_shown_and_can_be_cleared(page, site, queries):
    page.goto(f"{site}/?keywords=hardware&kind=text")
    drop(page, queries / "books.json")
    expect(page.get_by_role("heading", level=1)).to_have_text(
        "Nothing that passes these filters fits your data"
    )
    expect(page.get_by_label("Keywords")).to_have_value("hardware")
    expect(page.locator("#hits h2")).to_have_text(["zeta/tools@1"])
    page.get_by_role("button", name="Clear the filters").click()
    expect(page.locator("#hits h2").first).to_contain_text("acme/books")


def test_a_mistyped_size_keeps_the_search_and_a_kind_holds(page, site, queries):
    page.goto(f"{site}/?kind=table")
    drop(page, queries / "books.json")
    expect(page.locator("#verdict")).to_contain_text("passes these filters")
    page.get_by_label("Kind of data").select_option("text")
    page.get_by_text("More filters").click()
    for size, words in {"five": "did not work", "5": "1 learnware fits"}.items():
        page.get_by_label("Largest size").fill(size)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_contain_text(words)
        expect(page.get_by_label("Kind of data")).to_have_value("text")


def test_models_that_fit_and_only_guess_are_named_as_such(page, serve, own_market, queries, monkeypatch):
    monkeypatch.setattr(finding, "HITS_LISTED", 1)
    guesser = own_market.load("acme/books").replace(score=Score(metric="accuracy", value=0.5, rows=400))
    own_market.publish("coin/toss", model=guesser)
    for ref in ("acme/books@1", "acme/books@2"):
        own_market.yank(ref)
    page.goto(serve(create_app(own_market.backend)))
    drop(page, queries / "books.json")
    expect(page.get_by_role("heading", level=1)).to_have_text("1 learnware fits your data, but scores poorly")
    expect(page.locator("#hits h2")).to_have_text(["zeta/tools@1", "coin/toss@1"])
    expect(page.locator("#verdict")).to_have_count(0)


def test_a_model_that_runs_and_needs_a_mapping_gets_one_verdict(page, site, stocked, tmp_path):
    frame = houses(200, seed=9)[0].replace({"plain": "simple", MARKUP: "other"})
    assert {hit.ref for hit in stocked.search(frame)} & {hit.ref for hit in stocked.search(frame).near}
    stocked.specify(frame, exact=True).save(tmp_path / "mine.json")
    page.goto(site)
    drop(page, tmp_path / "mine.json")
    expect(page.locator("#near .heading").first).to_contain_text("Up to 100% present")
    named = page.locator("#hits h2, #near h3").all_text_contents()
    assert sorted(name.strip() for name in named) == ["zeta/houses@1", "zeta/mansions@1"]


def test_a_mixture_that_would_be_refused_is_not_offered(page, serve, tmp_path):
    def visits(age, seed):
        random = np.random.default_rng(seed)
        return pd.DataFrame({"age": random.normal(age, 8, 300), "pulse": random.normal(130, 20, 300)})

    with Market(tmp_path / "market") as market:
        for seed, age in enumerate((20, 100)):
            rows = visits(age, seed)
            market.publish(f"clinic/at-{age}", rows, rows["pulse"] > 130, exact=True)
        mine = visits(59, 2)
        hits = market.search(mine)
        assert len(hits.mixture) == 2
        with pytest.raises(NotFoundError, match="in a mixture"):
            mix([market.load(each.ref) for each in hits.mixture], query=hits.query)
        market.specify(mine, exact=True).save(tmp_path / "mine.json")
        page.goto(serve(create_app(market.backend)))
        drop(page, tmp_path / "mine.json")
        expect(page.get_by_text("Next, label a few rows")).to_be_visible()
        assert page.locator("#mixture").count() == 0


@pytest.mark.parametrize("width", [360, 900])
def test_the_drop_box_stays_beside_a_filter(page, site, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"{site}/?keywords=books")
    expect(page.locator("#drop")).to_be_visible()


@pytest.mark.parametrize(
    ("typed", "size"),
    [("5", 5e6), ("5 MB", 5e6), ("0,5", 5e5), (".5mb", 5e5), ("800kB", 8e5), ("1e3", 1e9), ("0,125", 125e3)],
)
def test_sizes_are_read_as_people_type_them(typed, size):
    assert read_size(typed) == size


@given(
    st.sampled_from(["1,000", "five", "-1", "nan", "inf", "5 miles", "1e99", "1.2.3"]) | st.text(max_size=6)
)
def test_any_other_size_names_the_way_out(typed):
    try:
        assert read_size(typed) >= 0 and any(map(str.isdigit, typed)) and typed not in ("1,000", "5 miles")
    except UsageError as error:
        assert "Write a number" in str(error) or "Use a point" in str(error)


def test_an_exact_version_is_found_by_its_name(page, site):
    page.goto(f"{site}/?keywords=acme/books@1")
    page.locator(".listings a").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("acme/books@1")


def test_pages_go_back_and_give_the_total(page, site, monkeypatch):
    monkeypatch.setattr(finding, "LISTINGS_PER_PAGE", 2)
    page.goto(site)
    for link, first in [("Next", 3), ("Next", 5), ("Previous", 3), ("Previous", 1)]:
        page.get_by_role("link", name=f"{link} page").click()
        expect(page.get_by_role("heading", name=f"{first} to {first + 1} of 6 learnwares")).to_be_visible()
    expect(page.get_by_role("link", name="Previous page")).to_have_count(0)


def test_an_owner_finds_what_is_wholly_yanked(page, serve, own_market, token):
    for ref in ("acme/books@1", "acme/books@2", "zeta/tools@1"):
        own_market.yank(ref)
    address = serve(create_app(own_market.backend))
    page.goto(f"{address}/sign-in")
    sign_in(page, token("owner", "acme").secret)
    expect(page.locator("#yanked a")).to_have_text(["acme/books"])
    page.locator("#yanked a").click()
    with page.expect_navigation():
        page.get_by_role("button", name="Restore").click()
    page.goto(address)
    expect(page.locator(".listings h3")).to_have_text(["acme/books"])
    expect(page.locator("#yanked")).to_have_count(0)


@pytest.mark.parametrize("width", [360, 1200])
def test_every_dot_takes_its_own_click_and_no_name_is_covered_or_cut(page, serve, own_market, width):
    for number in range(30):
        own_market.publish(f"twins/mmww-{number}", model=own_market.load("acme/books"))
    page.set_viewport_size({"width": width, "height": 1200})
    page.goto(f"{serve(create_app(own_market.backend))}/map")
    plot = page.locator(".plot:visible")
    plot.scroll_into_view_if_needed()
    assert (
        plot.locator("a").evaluate_all(
            """links => links.map(link => {
            const { x, y, width, height } = link.querySelector("circle").getBoundingClientRect();
            return document.elementFromPoint(x + width / 2, y + height / 2).closest("a") === link;
        })"""
        )
        == [True] * 32
    )
    frame, names = plot.bounding_box(), [each.bounding_box() for each in plot.locator("text:visible").all()]
    assert names and all(
        frame["x"] <= one["x"] <= frame["x"] + frame["width"] - one["width"] for one in names
    )
    for a, b in itertools.combinations(names, 2):
        assert any(
            a[at] + a[size] <= b[at] + 3 or b[at] + b[size] <= a[at] + 3
            for at, size in [("x", "width"), ("y", "height")]
        ), (a, b)

    page.get_by_role("button", name="Zoom in").click()
    assert plot.bounding_box()["width"] > 1.9 * frame["width"]
    page.get_by_text("As a list").click()
    page.locator(".placed").get_by_role("link", name="twins/mmww-7@1").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("twins/mmww-7@1")


def test_each_group_is_mapped_however_many_come_before_it(own_market, monkeypatch):
    monkeypatch.setattr(maps, "MOST_PLACED", 2)
    frame, prices = houses()
    for name, rows in [("a/one", frame), ("a/two", frame), ("a/three", frame), ("z/last", frame[["area"]])]:
        own_market.publish(name, rows, prices)
    client = TestClient(create_app(own_market.backend))
    spaces = client.get("/map?kind=table&format=json").json()["spaces"]
    assert [each["count"] for each in spaces] == [3, 1]
    assert (spaces[1]["kind"], spaces[1]["columns"]) == ("table", ["area"])
    places = client.get(f"/map?space={spaces[1]['name']}&format=json").json()["map"]["places"]
    assert [place["ref"] for place in places] == ["z/last@1"]


def test_a_wrong_method_gives_a_page_to_a_browser_and_json_to_a_program(page, site, stocked):
    assert page.goto(f"{site}/sign-out").status == 405
    expect(page.get_by_text("There is no page at this address")).to_be_visible()
    answer = TestClient(create_app(stocked.backend)).get("/sign-out")
    assert (answer.status_code, answer.json()["error"], answer.headers["allow"]) == (
        405,
        "UsageError",
        "POST",
    )
