"""Typing faster than the server replies. Replies are held until a test releases them."""

import random
import threading
import time

import pytest

from learnmart import ActiveReuse
from learnmart.server.frontend.rendering import Static
from learnmart.server.labelling.requests import RequestHandler
from learnmart.server.labelling.running import labelling
from learnmart.server.labelling.session import LabellingSession
from tests.browser.support import asked, click, enter, expect, houses, intents, look, press, reviews

TEXTS, _ = reviews("books", seed=5)
GLANCE = LabellingSession.glance_milliseconds
NAMES = ["date", "calendar_update", "rollover_401k", "timezone"]


@pytest.fixture
def replies(servers, monkeypatch):
    """While this event is clear, the server neither answers a form nor sends a search's matches."""
    flowing = threading.Event()

    def held(function):
        return lambda *arguments: flowing.wait(60) and function(*arguments)

    monkeypatch.setattr(RequestHandler, "handle", held(RequestHandler.handle))
    monkeypatch.setattr(ActiveReuse, "find_classes", held(ActiveReuse.find_classes))
    flowing.set()
    yield flowing
    flowing.set()


@pytest.fixture
def meanwhile(page, replies):
    """Press a key, and go on typing while its reply is on the way."""

    def pressing(key, typed):
        look(page)
        replies.clear()
        page.keyboard.press(key)
        expect(page.locator("body")).to_have_attribute("aria-busy", "true")
        if typed.startswith("Arrow"):
            page.keyboard.press(typed)
        else:
            page.keyboard.type(typed)
        replies.set()
        look(page)

    return pressing


def given(reuse):
    return list(reuse.answers.values())


@pytest.mark.parametrize(("early", "late"), [("2", "3456.78"), ("-", "13.5")])
def test_a_number_begun_before_its_row_shows_is_stored_whole(page, label, meanwhile, early, late):
    reuse = label(houses()[0], task="regression")
    page.keyboard.type("63")
    meanwhile("Enter", early)
    row = asked(page)
    enter(page, late)
    assert given(reuse) == [63, float(early + late)] and row in reuse.answers


@pytest.mark.parametrize(
    ("extra", "early", "late", "meant"), [(20, "d", "ate", "date"), (0, "40", "1k", "rollover_401k")]
)
def test_a_name_begun_before_its_row_shows_is_stored_whole(page, label, meanwhile, extra, early, late, meant):
    reuse = label(TEXTS, classes=[*NAMES, *list(intents()[1])[5 : 5 + extra]])
    page.keyboard.type("timezone")
    meanwhile("Enter", early)
    enter(page, late)
    assert given(reuse) == ["timezone", meant]


def test_the_end_of_a_name_is_not_taken_for_a_class(page, label):
    reuse = label(TEXTS, classes=NAMES)
    page.keyboard.press("/")
    enter(page, "ate")
    assert given(reuse) == []


@pytest.mark.parametrize(
    ("classes", "typed", "meant"),
    [
        (NAMES, "401k", "rollover_401k"),
        ([*NAMES, *"bcefghijklm"], "401k", "rollover_401k"),
        (list(range(12)), "10", 10),
        (["2 stars", "1 star"], "1 star", "1 star"),
        (["bad", "not_sure"], "sure", "not_sure"),
        (["-1", "+1"], "+1", "+1"),
        (["gut", "Übel"], "ubel", "Übel"),
        (["kötü", "İyi"], "iyi", "İyi"),
    ],
)
def test_no_key_that_starts_a_class_is_a_shortcut(page, label, classes, typed, meant):
    reuse = label(TEXTS, classes=classes)
    while reuse.is_blind(asked(page)):  # it has no suggestions, and so no digits to press
        press(page, "ArrowRight")
    row, skipped = asked(page), reuse.skipped
    for key in typed:
        page.keyboard.type(key)
        look(page)
    press(page, "Enter")
    assert (reuse.answers, reuse.skipped) == ({row: meant}, skipped)


def test_an_answer_entered_before_its_row_shows_waits_and_joins_no_other(page, label, meanwhile):
    reuse = label(houses()[0], task="regression")
    page.keyboard.type("1")
    meanwhile("Enter", "2\n")
    expect(page.get_by_role("status")).to_contain_text("“2” came too soon")
    assert given(reuse) == [1]
    meanwhile("Enter", "3\n4")
    enter(page, "5")
    assert given(reuse) == [1, 2, 45]


@pytest.mark.parametrize("key", ["2", "u", "ArrowRight"])
def test_a_shortcut_pressed_before_the_row_shows_does_nothing_and_says_so(page, label, meanwhile, key):
    reuse = label(TEXTS, classes=["bad", "good"])
    meanwhile("1", key)
    expect(page.get_by_role("status")).to_contain_text("came too soon")
    press(page, "1")
    assert (given(reuse), reuse.skipped) == (["bad", "bad"], [])


def test_a_late_refusal_leaves_what_is_being_typed(page, label, meanwhile):
    reuse = label(houses()[0], task="regression")
    page.keyboard.type("3,5")
    meanwhile("Enter", "3.")
    expect(page.get_by_role("status")).to_contain_text("'3,5' has a comma")
    enter(page, "5")
    assert given(reuse) == [3.5]


def test_saving_leaves_what_is_being_typed(page, label):
    reuse = label(houses()[0], task="regression", labels={0: 5, 1: 7})
    page.keyboard.type("23")
    click(page, "Save the model and predictions")
    expect(page.locator("#saving")).to_contain_text("Saved")
    enter(page, "456")
    assert given(reuse)[-1] == 23456


def test_raising_the_budget_leaves_what_is_being_typed(page, label):
    reuse = label(houses()[0], task="regression", budget=0)
    page.goto(f"{page.url}?row=4")
    page.keyboard.type("23")
    click(page, "Label 10 more")
    page.keyboard.type("456\n")
    page.wait_for_url("**/answers#row-4")
    assert reuse.answers == {4: 23456}


def test_what_was_typed_for_a_skipped_row_stays_behind(page, label):
    reuse = label(houses()[0], task="regression")
    page.keyboard.type("23")
    click(page, "Skip")
    enter(page, "456")
    assert given(reuse) == [456]


def test_catching_up_does_not_change_the_row_under_a_half_typed_answer(page, label):
    reuse = label(houses()[0], task="regression")
    row = asked(page)
    page.keyboard.type("23")
    reuse.tell({row: 7})
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator("#used")).to_have_text("1")
    enter(page, "456")
    expect(page.get_by_role("status")).to_contain_text("meanwhile labelled")
    assert reuse.answers == {row: 7}


def test_typing_ahead_from_a_page_with_no_field(page, label, meanwhile):
    reuse = label(houses()[0], task="regression", budget=1)
    enter(page, "63")
    meanwhile("Control+z", "-1")
    enter(page, "3.5")
    assert given(reuse) == [-13.5]


def test_typing_ahead_from_a_grid_to_its_unticked_rows(page, label, meanwhile):
    reuse = label(TEXTS, classes=NAMES, labels={0: "date", 1: "timezone"})
    page.goto(f"{page.url}grid")
    page.keyboard.type("12")
    meanwhile("Enter", "40")
    page.keyboard.type("1k")
    meanwhile("Enter", "d")
    enter(page, "ate")
    assert given(reuse)[-2:] == ["rollover_401k", "date"] and reuse.labels_used == 12


def test_an_arrow_cannot_choose_from_the_list_that_a_search_is_about_to_replace(page, label, replies):
    reuse = label(TEXTS, classes=NAMES)
    replies.clear()
    page.keyboard.type("time")
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    replies.set()
    look(page)
    assert given(reuse) == ["timezone"]


def test_letters_typed_before_the_script_has_loaded_are_kept(page, label, replies, monkeypatch):
    reuse, lookup = label(TEXTS, classes=NAMES), Static.lookup_path

    def slow_lookup(files, path):
        if path == "desk.js":
            replies.wait(60)
        return lookup(files, path)

    monkeypatch.setattr(Static, "lookup_path", slow_lookup)
    page.context.new_cdp_session(page).send("Network.clearBrowserCache")
    replies.clear()
    page.goto(f"{page.url}?typed=", wait_until="commit")
    expect(page.get_by_label("Find a class")).to_be_focused()
    page.keyboard.type("da")
    replies.set()
    look(page)
    enter(page, "te")
    assert given(reuse) == ["date"]


@pytest.mark.parametrize(("path", "key", "rows", "glances"), [("", "1", 1, 1), ("grid", "Enter", 12, 4)])
def test_a_second_press_just_after_the_reply_labels_nothing(
    browser, servers, tmp_path, monkeypatch, path, key, rows, glances
):
    monkeypatch.setattr(LabellingSession, "glance_milliseconds", GLANCE)
    reuse = ActiveReuse(TEXTS, classes=["bad", "good"], labels={0: "bad", 1: "good"})
    with browser.new_page(viewport={"width": 1200, "height": 900}) as page:
        page.clock.install(time=0)
        page.goto(servers.enter_context(labelling(LabellingSession(reuse, tmp_path / "mine.lw"))) + path)
        look(page)
        page.clock.pause_at(3600)
        page.keyboard.press(key)
        expect(page.get_by_role("status")).to_contain_text("“")
        page.clock.run_for(200 * glances)
        page.keyboard.press(key)
        expect(page.get_by_role("status")).to_contain_text("came too soon")
        assert reuse.labels_used == rows
        page.clock.resume()
        press(page, key)
        assert reuse.labels_used == 2 * rows


def test_enter_on_a_grid_first_shows_the_rows_below_the_window(page, label):
    reuse = label(TEXTS, classes=["bad", "good"], labels={0: "bad", 1: "good"})
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(f"{page.url}grid")
    tiles = page.locator(".tiles li")
    expect(tiles.first).not_to_have_attribute("data-unseen", tiles.locator("input").first.input_value())
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("came too soon")
    assert reuse.labels_used == 0
    for _ in range(300):
        page.keyboard.press("Enter")
        page.wait_for_timeout(100)
        if reuse.labels_used:
            break
    assert reuse.labels_used == 12


def test_typing_blindly_through_slow_replies_stores_only_whole_answers(page, label, monkeypatch):
    """This one runs on the real clock. What it asserts holds however the keys and replies fall."""
    handle, chance = RequestHandler.handle, random.Random(0)
    monkeypatch.setattr(LabellingSession, "glance_milliseconds", GLANCE)
    monkeypatch.setattr(RequestHandler, "handle", lambda handler: time.sleep(0.2) or handle(handler))
    reuse = label(houses()[0], task="regression")
    values = [round(chance.uniform(-99_999, 99_999), 2) for _ in range(8)]
    for value in values:
        page.keyboard.type(f"{value}\n", delay=chance.choice([5, 40, 90]))
    look(page)
    enter(page, "1")
    *stored, last = given(reuse)
    assert stored == [value for value in values if value in stored] and (stored[0], last) == (values[0], 1)
