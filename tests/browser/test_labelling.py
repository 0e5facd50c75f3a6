import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from learnmart import ActiveReuse, Model
from learnmart.data.dataset import Images
from learnmart.encoders.pictures import pixel_encoder
from learnmart.server.labelling import pages
from learnmart.server.labelling.running import labelling
from learnmart.server.labelling.session import LabellingSession
from tests.browser.support import (
    MARKUP,
    asked,
    click,
    correct,
    expect,
    houses,
    look,
    pictures,
    press,
    reviews,
)

TEXTS, LABELS = reviews("books", seed=5)
CLASSES = ["bad", "good"]


def test_one_key_labels_skips_or_undoes(page, label):
    reuse = label(TEXTS, classes=CLASSES)
    first = asked(page)
    expect(page.locator("#subject")).to_have_text(TEXTS[first])
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()
    press(page, "2")
    second = asked(page)
    press(page, "s")
    assert (reuse.answers, reuse.skipped) == ({first: "good"}, [second])
    assert asked(page) not in (first, second)

    press(page, "u")
    assert (asked(page), reuse.skipped) == (second, [])
    press(page, "U")
    assert (asked(page), reuse.answers) == (first, {})


def test_a_held_key_or_a_double_click_labels_only_the_row_that_was_seen(page, label):
    reuse = label(TEXTS, classes=CLASSES)
    page.keyboard.down("1")
    expect(page.locator("#used")).to_have_text("1")
    page.keyboard.down("1")
    page.keyboard.up("1")
    page.keyboard.press("Alt+1")
    look(page)
    page.get_by_role("button", name="good").dblclick(delay=400)
    expect(page.locator("#used")).to_have_text("2")
    press(page, "s")
    assert list(reuse.answers.values()) == ["bad", "good"]


def test_the_panel_follows_the_answers_up_to_the_budget_and_beyond(page, label, stocked):
    reuse = label(TEXTS, [stocked.load("acme/books"), stocked.load("zeta/tools")], budget=26)
    expect(page.locator("#estimate")).to_contain_text("None yet")
    for _ in range(25):
        reuse.tell({row: LABELS[row] for row in reuse.ask(1)})
    page.reload()
    press(page, str(1 + CLASSES.index(LABELS[asked(page)])))
    expect(page.locator("#used")).to_have_text("26 of 26")
    expect(page.locator("#advice")).to_be_visible()
    status = reuse.status()
    estimate = status.estimate
    expect(page.locator(".figure")).to_have_text(
        f"{estimate.value:.0%} {estimate.low:.0%} to {estimate.high:.0%}"
    )
    assert len(page.locator(".chart .line").get_attribute("d").split("L")) == len(status.history) > 1
    expect(page.locator("#weights li")).to_contain_text(
        [f"{each.name} {each.weight:.0%}" for each in status.reliance]
    )
    expect(page.locator("#advice")).to_have_text(status.advice)

    expect(page.get_by_role("heading", level=1)).to_have_text("That is your budget of 26 labels")
    page.get_by_role("button", name="Label 10 more").click()
    expect(page.locator("#used")).to_have_text("26 of 36")
    press(page, "1")
    assert reuse.labels_used == 27


def test_classes_are_added_from_nothing_until_the_rows_run_out(page, label):
    reuse = label(pd.DataFrame({"depth": [1.5, 80.0]}))
    expect(page.get_by_text("There are no classes yet")).to_be_visible()
    expect(page.get_by_label("New class")).to_be_focused()
    page.keyboard.type("sea 1")
    press(page, "Enter")
    for name in ("air", " SEA 1"):
        page.keyboard.press("+")
        page.keyboard.type(name)
        press(page, "Enter")
    expect(page.get_by_role("status")).to_have_text("“SEA 1” is already a class.")
    press(page, "2")
    press(page, "1")
    assert list(reuse.answers.values()) == ["air", "sea 1"]
    expect(page.get_by_role("heading", level=1)).to_have_text("There is nothing left to ask")


def test_a_number_is_typed_for_regression(page, label, stocked):
    frame = houses(seed=5)[0]
    reuse = label(frame, [stocked.load("zeta/houses")])
    row = asked(page)
    expect(page.locator(".cells dt")).to_have_text(list(frame.columns))
    expect(page.locator(".cells dd").nth(1)).to_have_text(str(frame["rooms"][row]))
    expect(page.get_by_label("Value", exact=True)).to_be_focused()
    page.keyboard.type("3,5")
    press(page, "Enter")
    expect(page.get_by_role("status")).to_contain_text("give a value such as 3.5")
    expect(page.get_by_label("Value", exact=True)).to_have_value("3,5")
    page.get_by_label("Value", exact=True).fill("-2.5e2")
    press(page, "Enter")
    skipped = asked(page)
    page.keyboard.press("Escape")
    press(page, "s")
    page.keyboard.type("0")
    press(page, "Enter")
    assert (list(reuse.answers.values()), reuse.skipped) == ([-250, 0], [skipped])


@pytest.mark.parametrize("typed", ["85 ug/m3", "12 units", "unknown", "Some", "sus"])
def test_letters_typed_as_a_value_are_no_shortcuts(page, label, typed):
    reuse = label(houses()[0], task="regression")
    first = asked(page)
    page.keyboard.type("63")
    press(page, "Enter")
    second = asked(page)
    page.keyboard.type(typed, delay=20)
    press(page, "Enter")
    expect(page.get_by_label("Value", exact=True)).to_have_value(typed)
    page.keyboard.type("85")
    press(page, "Enter")
    assert (reuse.answers, reuse.skipped) == ({first: 63, second: 85}, [])


def test_a_number_begun_outside_the_field_goes_into_it(page, label):
    reuse = label(houses()[0], task="regression")
    page.keyboard.type("63")
    press(page, "Enter")
    page.locator("#subject").click()
    page.keyboard.type("85 ug/m3", delay=20)
    expect(page.get_by_label("Value", exact=True)).to_have_value("85 ug/m3")
    assert list(reuse.answers.values()) == [63]
    page.keyboard.press("Escape")
    press(page, "u")
    assert reuse.answers == {}


def test_a_correction_replaces_the_old_value(page, label):
    reuse = label(houses()[0], task="regression")
    reuse.tell({4: 63})
    for typed, key in (("70", "Enter"), ("9", "Escape")):
        page.get_by_role("link", name="Answers").click()
        page.get_by_role("link", name="Row 4").click()
        page.wait_for_url("**/?row=4")
        look(page)
        page.keyboard.type(typed)
        correct(page, key)
        page.wait_for_url("**/answers#row-4")
        assert reuse.answers == {4: 70}


def test_the_page_says_truly_where_the_answers_go(page, label, servers, tmp_path):
    label(TEXTS, classes=CLASSES)
    expect(page.get_by_text("Each answer is kept in mine.answers.json")).to_be_visible()
    unsaved = LabellingSession(ActiveReuse(TEXTS, classes=CLASSES), tmp_path / "other.lw")
    page.goto(servers.enter_context(labelling(unsaved)))
    expect(page.get_by_text("The answers are in memory only")).to_be_visible()


def test_past_answers_are_reviewed_and_corrected(page, label, monkeypatch):
    monkeypatch.setattr(pages, "ANSWERS_PER_PAGE", 3)
    reuse = label(pictures(), classes=[0, 1], encoder=pixel_encoder())
    reuse.tell({4: 0, 5: 0, 6: 0})
    reuse.skip(7)
    page.get_by_role("link", name="Answers").click()
    expect(page.locator(".answers .place")).to_have_text(["Row 6", "Row 5", "Row 4"])
    page.get_by_role("link", name="Row 5").press("Enter")
    page.wait_for_url("**/?row=5")
    expect(page.locator(".classes [aria-current]")).to_have_attribute("value", "0")
    correct(page, "1")
    expect(page.locator("#row-5 .chip")).to_have_text("1")

    page.get_by_role("link", name="Older").click()
    page.get_by_role("link", name="Row 7").click()
    page.wait_for_url("**/?page=2&row=7")
    correct(page, "1")
    page.get_by_role("link", name="1 · 2").click()
    expect(page.locator(".answers .place")).to_have_text(["Row 7", "Row 5"])
    assert (reuse.answers, reuse.skipped) == ({4: 0, 5: 1, 6: 0, 7: 1}, [])


def test_one_button_saves_the_model_and_the_predictions(page, label, tmp_path):
    ids = pd.Series([f"={row}" for row in range(len(TEXTS))], name="order")
    reuse = label(TEXTS, classes=CLASSES, labels={0: "bad", 1: "good"}, ids=ids)
    (tmp_path / "mine.lw").mkdir()
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#saving")).to_contain_text("Cannot write")
    (tmp_path / "mine.lw").rmdir()
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#saved")).to_be_visible()

    table = pd.read_csv(tmp_path / "mine.predictions.csv", keep_default_na=False)
    assert list(table) == ["prediction", "probability_bad", "probability_good", "your_label", "order"]
    assert list(table["prediction"]) == list(Model.load(tmp_path / "mine.lw").predict(TEXTS))
    assert list(table["prediction"]) == list(reuse.model().predict(TEXTS))
    assert list(table["your_label"][:3]) == ["bad", "good", ""]
    assert not table["order"][0].startswith("=")
    assert (tmp_path / "mine.predictions.csv").stat().st_mode & 0o077 == 0
    press(page, "1")
    expect(page.locator("#saved")).to_have_count(0)


def test_a_refusal_to_save_stays_beside_its_button_and_replaces_nothing(page, label, tmp_path):
    label(TEXTS, classes=CLASSES, labels={0: "bad", 1: "good"})
    (tmp_path / "mine.predictions.csv").write_text("prediction\nof other rows\n")
    click(page, "Save the model and predictions")
    press(page, "1")
    expect(page.locator("#saving.bad")).to_contain_text("was not saved by this page. Move it")
    assert (tmp_path / "mine.predictions.csv").read_text() == "prediction\nof other rows\n"


def test_a_stopped_server_is_reported(page, label, servers):
    label(TEXTS, classes=CLASSES)
    row = asked(page)
    servers.close()
    page.keyboard.press("1")
    expect(page.get_by_role("status")).to_contain_text("not answering, so that may not be recorded")
    expect(page.get_by_role("status")).to_contain_text("open the new address")
    assert asked(page) == row


def test_a_small_picture_is_enlarged_without_blur(page, label):
    label(pictures(), classes=CLASSES, encoder=pixel_encoder())
    press(page, "1")
    picture = page.locator("#subject img")
    assert picture.evaluate("img => img.complete && img.width") > 200
    served = Image.open(io.BytesIO(page.request.get(picture.evaluate("img => img.src")).body()))
    assert np.array_equal(served.convert("L"), np.kron(pictures()[asked(page)], np.ones((80, 80))))


@pytest.mark.parametrize("form", ["JPEG", "PNG"])
def test_a_large_photograph_is_shrunk_and_upright(page, label, form):
    stored, turned = io.BytesIO(), Image.Exif()
    turned[0x0112] = 6
    Image.new("RGB", (3000, 1500), "red").save(stored, form, exif=turned)
    label(Images([stored.getvalue()]), classes=CLASSES, encoder=pixel_encoder())
    assert page.locator("#subject img").evaluate("img => [img.naturalWidth, img.naturalHeight]") == [320, 640]


def test_rows_are_shown_as_they_are_written(page, label):
    label(
        pd.DataFrame({"code": [2**60 + 1], "share": [0.5], "gap": [None], "note": [MARKUP]}), classes=CLASSES
    )
    expect(page.locator("#subject dd")).to_have_text([str(2**60 + 1), "0.5", "(empty)", MARKUP])


def test_a_long_or_broken_text_is_cut_and_says_so(page, label):
    label(["ab\ud800" + "c" * 49_999], classes=CLASSES)
    expect(page.locator("#subject")).to_have_text("ab?" + "c" * 49_997 + "… (2 more characters)")


def test_the_panel_goes_by_the_chosen_metric(page, label):
    texts, moods = reviews("books")
    reuse = label(texts, classes=["bad", "good"], metric="auc", positive="bad")
    expect(page.locator("#estimate")).to_contain_text("Estimated AUC for bad")
    for _ in range(4):
        reuse.tell({row: moods[row] for row in reuse.ask(5)})
    page.reload()
    score = reuse.status().score
    expect(page.locator(".figure")).to_have_text(f"{score.value:.2f} {score.low:.2f} to {score.high:.2f}")


def test_the_panel_names_a_teacher_and_its_rules(page, label, tmp_path):
    (tmp_path / "rules.toml").write_text('[[rule]]\nlabel = "good"\nwords = ["lovely"]\n')
    label(TEXTS, classes=CLASSES, teachers=[str(tmp_path / "rules.toml")])
    expect(page.locator(".teacher")).to_contain_text("has an opinion on 50% of the rows")
    page.get_by_text("Its 1 rule").click()
    expect(page.locator("#weights details li")).to_contain_text("good")
