"""Choosing among few or many classes, and changing them."""

import pytest

from learnmart import Model
from tests.browser.support import asked, click, correct, enter, expect, houses, intents, look, press, reviews

TEXTS, _ = reviews("books", seed=5)


def keys(page):
    return {
        button.get_attribute("value"): button.get_attribute("aria-keyshortcuts")
        for button in page.locator("#choices button").all()
    }


def open_row(page, reuse, blind):
    row = next(row for row in range(len(reuse.data)) if reuse.is_blind(row) == blind)
    page.goto(f"{page.url.partition('?')[0]}?row={row}")
    look(page)
    return row


@pytest.mark.parametrize("count", [5, 45])
def test_typing_a_name_searches_and_labels_only_on_enter(page, label, count):
    texts, classes = intents(count)
    reuse = label(texts, classes=classes)
    typed = {"timezone": "timezone", "time": "time", "travel alert": "travel_alert"}
    typed |= {"sync": "sync_device", "User-Name": "user_name", "aler": "travel_alert"}
    for done, (text, meant) in enumerate(typed.items()):
        row = asked(page)
        page.keyboard.type(text)
        expect(page.locator("#matches button").first).to_have_attribute("value", meant)
        assert (len(reuse.answers), reuse.skipped) == (done, [])
        press(page, "Enter")
        assert reuse.answers[row] == meant


def test_a_loose_match_is_offered_but_never_taken_unasked(page, label):
    texts, classes = intents()
    reuse = label(texts, classes=classes)
    enter(page, "timezome")
    expect(page.get_by_role("status")).to_contain_text("Did you mean 'timezone'")
    page.keyboard.type("country")
    expect(page.locator("#matches button")).to_have_text(["travel_alert whether a country is safe"])
    press(page, "Enter")
    assert reuse.answers == {}
    expect(page.locator("#matches:not([inert]) button")).to_have_count(1)
    page.keyboard.press("ArrowDown")
    press(page, "Enter")
    assert list(reuse.answers.values()) == ["travel_alert"]


def test_a_lookalike_is_refused_and_an_exact_name_wins(page, label):
    reuse = label(TEXTS, classes=["sync device", "sync_device", "travel_alert"])
    page.get_by_label("New class").fill("travel alert")
    press(page, "Enter")
    expect(page.get_by_role("status")).to_contain_text("too like the class 'travel_alert'")
    for name in ("sync_device", "sync device"):
        page.get_by_label("Find a class").fill(name)
        press(page, "Enter")
    assert (list(reuse.answers.values()), len(reuse.classes)) == (["sync_device", "sync device"], 3)


def test_the_right_arrow_walks_along_the_matches(page, label):
    texts, classes = intents()
    reuse = label(texts, classes=classes)
    page.keyboard.type("ti")
    expect(page.locator("#matches:not([inert]) button").first).to_have_attribute("value", "timezone")
    for key in ("ArrowRight", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    press(page, "Enter")
    assert (list(reuse.answers.values()), reuse.skipped) == (["time"], [])


def test_digits_are_typed_where_they_start_names(page, label):
    reuse = label(TEXTS, classes=list(range(20)))
    for text in ("12", "1"):
        enter(page, text)
    assert list(reuse.answers.values()) == [12, 1]


def test_the_likeliest_are_offered_except_for_the_estimate(page, label):
    texts, classes = intents()
    reuse = label(texts, classes=classes)
    row = open_row(page, reuse, blind=False)
    likeliest = [name for name, _ in reuse.likeliest(row, 5)]
    assert keys(page) == dict(zip(likeliest, "12345", strict=True))
    expect(page.locator("#choices .description")).to_have_text([classes[name] for name in likeliest])
    page.get_by_role("button", name="All 45").click()
    expect(page.locator("#matches button")).to_have_count(45)
    page.keyboard.press("Escape")
    correct(page, "2")

    page.get_by_role("link", name="Label", exact=True).click()
    blind = open_row(page, reuse, blind=True)
    assert list(keys(page)) == sorted(classes, key=lambda name: name.replace("_", " "))
    assert set(keys(page).values()) == {None}
    with page.expect_navigation():
        page.get_by_role("button", name="timezone").click()
    told = [(each.row, each.label, each.suggested) for each in reuse.records()]
    assert told == [(row, likeliest[1], True), (blind, "timezone", False)]


def test_keys_that_type_nothing_skip_undo_and_redo(page, label):
    texts, classes = intents()
    reuse = label(texts, classes=classes)
    row = asked(page)
    for key, skipped in (("ArrowRight", [row]), ("Control+z", []), ("Control+Shift+z", [row])):
        press(page, key)
        assert reuse.skipped == skipped
    page.keyboard.type("tim")
    for key in ("ArrowRight", "Escape", "Escape"):
        page.keyboard.press(key)
    expect(page.locator("#choices")).to_be_visible()
    press(page, "Control+z")
    assert reuse.skipped == []


def test_arrows_walk_along_a_row_of_classes(page, label):
    reuse = label(TEXTS, classes=["bad", "fair", "good"])
    for key in ("ArrowDown", "ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    press(page, "Enter")
    assert (list(reuse.answers.values()), reuse.skipped) == (["fair"], [])


def test_undo_takes_back_a_mistyped_class_and_redo_restores(page, label, tmp_path):
    reuse = label(TEXTS, classes=["bad", "good"])
    for key in "12":
        press(page, key)
    page.keyboard.press("a")
    enter(page, "nuetral")
    for key, classes in (("u", 2), ("r", 3), ("u", 2)):
        press(page, key)
        assert (len(reuse.classes), len(reuse.answers)) == (classes, 2)
    expect(page.get_by_role("status")).to_have_text("Took back adding the class 'nuetral'.")
    click(page, "Save the model and predictions")
    assert list(Model.load(tmp_path / "mine.lw").classes_) == ["bad", "good"]


def test_keys_stay_through_every_change_of_classes_and_a_restart(page, label):
    reuse = label(TEXTS, classes=["bad", "fair", "good"])
    page.keyboard.press("a")
    enter(page, "mixed")
    assert keys(page) == {"bad": "1", "fair": "2", "good": "3", "mixed": "4"}
    for change in (lambda me: me.remove_class("bad"), lambda me: me.rename_class("good", "fine")):
        change(reuse.labeller())
        page.reload()
    label(TEXTS)
    assert keys(page) == {"fair": "2", "fine": "3", "mixed": "4"}


def test_classes_are_described_renamed_merged_and_removed(page, label):
    reuse = label(TEXTS, classes=["bad", "poor", "good", "odd"])
    reuse.tell({0: "bad", 1: "good", 2: "poor", 3: "odd"})
    page.get_by_role("link", name="Classes").click()
    page.get_by_role("link", name="good").click()
    page.get_by_label("Description").fill("praise\nloved it")
    click(page, "Describe")
    page.get_by_label("Name", exact=True).fill("bad")
    click(page, "Rename")
    expect(page.get_by_role("status")).to_contain_text("already a class")
    page.get_by_label("Name", exact=True).fill("great")
    click(page, "Rename")
    page.get_by_role("link", name="poor").click()
    page.get_by_label("Merge into").select_option("bad")
    click(page, "Merge")
    page.get_by_role("link", name="odd").click()
    click(page, "Remove")
    expect(page.locator(".lines li")).to_have_text(["bad 2 rows", "great praise; loved it 1 row"])
    assert reuse.answers == {0: "bad", 1: "great", 2: "bad"}
    click(page, "Undo")
    assert reuse.answers[3] == "odd"


def test_a_tab_that_is_behind_a_change_of_classes_follows_it(page, label):
    reuse = label(TEXTS, classes=["bad", "good", "odd"])
    reuse.labeller().rename_class("good", "great")
    press(page, "2")
    reuse.labeller().remove_class("odd")
    press(page, "3")
    expect(page.get_by_role("status")).to_contain_text("has been removed")
    assert (list(reuse.answers.values()), list(keys(page))) == (["great"], ["bad", "great"])


def test_a_grid_confirms_many_and_asks_about_the_unticked(page, label):
    reuse = label(TEXTS, classes=["bad", "good"], labels={0: "bad", 1: "good"}, budget=20)
    page.get_by_role("link", name="Grid").click()
    page.get_by_label("The grid's class").select_option(name := "good")
    with page.expect_navigation():
        page.get_by_role("button", name="Show its rows").click()
    page.wait_for_load_state()
    rows = [int(box.get_attribute("value")) for box in page.get_by_role("checkbox").all()]
    assert len(rows) == 12 and not any(map(reuse.is_blind, rows))
    for key in "25":
        page.keyboard.press(key)
    for key, row in (("Enter", rows[1]), ("s", rows[4])):
        press(page, key)
        assert asked(page) == row
    page.reload()
    press(page, "1")
    assert page.url.endswith("/grid?name=good")
    confirmed = dict.fromkeys(set(rows) - {rows[1], rows[4]}, name)
    assert reuse.answers == {0: "bad", 1: "good", rows[4]: "bad", **confirmed}
    assert reuse.skipped == [rows[1]]

    expect(page.get_by_role("checkbox")).to_have_count(9)
    press(page, "Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("There is no group to confirm")
    press(page, "Control+z")
    assert reuse.labels_used == 11


def test_undoing_a_grid_leads_back_to_a_grid(page, label):
    reuse = label(TEXTS, classes=["bad", "good"], labels={0: "bad", 1: "good"})
    page.goto(f"{page.url}grid")
    for key in "25":
        page.keyboard.press(key)
    for key in ("Enter", "Control+z", "Enter"):
        press(page, key)
    assert reuse.labels_used == 12


def test_a_grid_follows_its_class_through_a_change(page, label):
    reuse = label(TEXTS, classes=["bad", "good", "odd"], labels={0: "bad", 1: "good"})
    page.goto(f"{page.url}grid?name=good")
    reuse.labeller().rename_class("good", "great")
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text("Which of these are “great”?")
    expect(page.get_by_label("The grid's class")).to_have_value("great")
    reuse.labeller().remove_class("great")
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Which of these are")


def test_an_amount_needs_no_class_and_a_bad_one_is_explained(page, label):
    reuse = label(houses()[0])
    click(page, "The answer is a number")
    for typed, cause in (("3,5", "comma"), ("   ", "only spaces")):
        enter(page, typed)
        expect(page.get_by_role("status")).to_contain_text(cause)
    enter(page, "3.5")
    assert (reuse.task, list(reuse.answers.values())) == ("regression", [3.5])


@pytest.mark.parametrize(
    ("count", "width", "height"),
    [(45, 1280, 800), (12, 1280, 650), (7, 375, 667), (45, 360, 640), (12, 320, 568)],
)
def test_all_that_an_answer_takes_is_in_view_together(page, label, count, width, height):
    texts, classes = intents(count)
    page.set_viewport_size({"width": width, "height": height})
    label([f"{text} " * 200 for text in texts], classes=classes)
    enter(page, "timezone")
    expect(page.get_by_role("status")).to_contain_text("is “timezone”")
    for part in (
        "nav a >> nth=-1",
        "#subject",
        "#find",
        "#choices button >> nth=0",
        "#skip",
        "#undo",
        "#notice",
    ):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("scrollY") == 0
    if count == 7:
        expect(page.locator("#choices button").last).to_be_in_viewport(ratio=0.99)
