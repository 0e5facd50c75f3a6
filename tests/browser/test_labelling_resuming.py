"""The budget, the saved files and one's place in a list, across stops, restarts and corrections."""

import pandas as pd
import pytest
from PIL import Image

from learnmart import Model
from learnmart.server.labelling import pages
from tests.browser.support import asked, click, correct, expect, in_browser, pictures, press, reviews

TEXTS, LABELS = reviews("books", seed=5)
CLASSES = ["bad", "good"]
ADAPT = ["adapt", "rows.csv", "--classes", "bad,good", "-o", "mine.lw"]
SAVE = "Save the model and predictions"


@pytest.fixture
def adapt(page, run, monkeypatch, tmp_path):
    """Run `adapt --web`, take some steps in the browser, and press Ctrl-C."""
    pd.DataFrame({"text": TEXTS}).to_csv(tmp_path / "rows.csv", index=False)

    def visit(steps, *flags, command=ADAPT):
        in_browser(monkeypatch, page, steps)
        result = run(*command, "--web", *flags)
        assert result.exit_code == 0, result.output
        return result

    return visit


def test_a_photo_that_is_moved_away_costs_only_itself(page, adapt, tmp_path):
    (tmp_path / "photos").mkdir()
    for row, levels in enumerate(pictures(12)):
        Image.fromarray(levels).save(tmp_path / "photos" / f"{row:02}.png")
    command = ["adapt", "photos", "--classes", "0,1", "--encoder", "pixels", "-o", "mine.lw"]

    def steps():
        for key in "01":
            press(page, key)
        gone = asked(page)
        (tmp_path / "photos" / f"{gone:02}.png").rename(tmp_path / "moved.png")
        page.reload()
        expect(page.get_by_alt_text("cannot be read any more")).to_be_visible()
        press(page, "s")
        click(page, SAVE)
        expect(page.locator("#saving")).to_contain_text("leaves out 1 picture")
        saved = pd.read_csv(tmp_path / "mine.predictions.csv", dtype=str)["prediction"]
        assert saved.isna().tolist() == [row == gone for row in range(12)] and {*saved.dropna()} <= {"0", "1"}

    adapt(steps, command=command)
    adapt(lambda: expect(page.locator("#used")).to_have_text("2 of 50"), command=command)
    assert Model.load(tmp_path / "mine.lw").manifest.rows == 2


def test_saved_predictions_follow_the_model(page, adapt, run, tmp_path):
    def given():
        table = pd.read_csv(tmp_path / "mine.predictions.csv")
        chances = Model.load(tmp_path / "mine.lw").predict_proba(TEXTS)[:, 0]
        assert table["probability_bad"].to_numpy() == pytest.approx(chances, abs=1e-5)
        return table["your_label"].count()

    def steps():
        press(page, "1")
        click(page, SAVE)
        press(page, "2")
        expect(page.locator("#stale")).to_contain_text("lack the latest answers")

    assert "mine.predictions.csv" in adapt(steps).output and given() == 2
    adapt(lambda: press(page, "1"))
    assert given() == 3
    assert "mine.predictions.csv" in run(*ADAPT, input="good\nq\n").output and given() == 4

    (tmp_path / "mine.predictions.csv").write_text("prediction\nof other rows\n")
    adapt(lambda: press(page, "1"))
    assert (tmp_path / "mine.predictions.csv").read_text() == "prediction\nof other rows\n"


def test_a_raised_budget_outlasts_a_restart(page, adapt):
    def steps():
        press(page, "1")
        click(page, "Label 10 more")
        press(page, "2")

    adapt(steps, "--budget", 1)
    adapt(lambda: expect(page.locator("#used")).to_have_text("2 of 11"), "--budget", 1)
    adapt(lambda: expect(page.locator("#used")).to_have_text("2 of 5"), "--budget", 5)


def test_a_skipped_row_can_be_answered_once_the_budget_is_spent(page, label):
    reuse = label(TEXTS, classes=CLASSES, budget=1)
    row = asked(page)
    for key in "s1":
        press(page, key)
    page.get_by_role("link", name="Look over the answers").click()
    page.get_by_role("link", name="Skipped Row").click()
    click(page, "Label 10 more")
    correct(page, "2")
    expect(page.locator(f"#row-{row} .chip")).to_have_text("good")
    assert reuse.labels_used == 2


def test_the_advice_fits_a_small_budget(page, label):
    reuse = label(TEXTS, classes=CLASSES, budget=30)
    advice = set()
    for count in (5, 24, 1):
        reuse.tell({row: LABELS[row] for row in reuse.ask(count)})
        page.reload()
        advice.add(page.locator("#advice").text_content())
    assert len(advice) > 1 and not any("40 labels" in each for each in advice)


@pytest.mark.parametrize("key", ["1", "2", "Escape"])
def test_a_correction_returns_to_its_place_in_the_list(page, label, monkeypatch, key):
    monkeypatch.setattr(pages, "ANSWERS_PER_PAGE", 3)
    reuse = label(TEXTS, classes=CLASSES)
    reuse.tell(dict(enumerate(LABELS[:16])))
    page.goto(f"{page.url}answers?label=bad&page=2")
    with page.expect_navigation():
        page.get_by_role("link", name="Row 6").click()
    correct(page, key)
    page.wait_for_url("**/answers?label=bad&page=2#row-*")
    places = ["Row 8", "Row 4", "Row 2"] if key == "2" else ["Row 8", "Row 6", "Row 4"]
    expect(page.locator(".place")).to_have_text(places)
    expect(page.locator(":target")).to_contain_text("Row 6" if key == "Escape" else "Row 4")
