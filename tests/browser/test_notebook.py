"""The widget and the results in a real JupyterLab. One server, kernel and tab serve all the tests."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from learnmart import ActiveReuse
from tests.browser.support import MARKUP, PATIENCE, eventually, expect, intents

FORMULA = "from $5 to $9"
CELLS = {
    "start": f"""
import learnmart
from tests.browser.support import MARKUP, houses, intents, pictures, reviews
texts, classes = intents()
many = learnmart.ActiveReuse(texts, classes=classes, state="many.answers.json", budget=5)
frame, prices = houses()
table = learnmart.ActiveReuse(frame, task="regression")
few = learnmart.ActiveReuse(pictures(), classes=[MARKUP, {FORMULA!r}], encoder="pixels")
""",
    "many": "many.widget('ann')",
    "table": "table.widget()",
    "few": "few.widget()",
    "results": f"""
X, y = reviews("books", classes=(MARKUP, {FORMULA!r}))
market = learnmart.Market("market")
model = market.load(market.publish("acme/books", X, y, description=MARKUP, license=MARKUP, exact=True).ref)
X, y = reviews("books", seed=1, classes=(MARKUP, {FORMULA!r}))
reuse = learnmart.ActiveReuse(X, [model.replace(ref=MARKUP)])
for _ in range(5):
    reuse.tell({{row: y[row] for row in reuse.ask(5)}})
display(market.search(X), model, reuse.status(), learnmart.evaluate(model, X, y))
learnmart.check_drift(model, X)
""",
    "spare": "",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    import nbformat.v4

    folder = tmp_path_factory.mktemp("lab")
    cells = [nbformat.v4.new_code_cell(code.strip()) for code in CELLS.values()]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), folder / "mine.ipynb")
    return folder


@pytest.fixture(scope="module")
def address(folder):
    own = folder / "jupyter"
    places = ["IPYTHONDIR", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"]
    imports = filter(None, [os.environ.get("PYTHONPATH"), str(Path(__file__).parents[2])])
    environment = {**os.environ, **dict.fromkeys(places, str(own)), "PYTHONPATH": os.pathsep.join(imports)}
    flags = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--log-level=WARN"]
    # So that it asks no other host for updates or extensions.
    flags += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    flags += ["--LabApp.extension_manager=readonly"]
    command = [sys.executable, "-m", "jupyterlab", *flags]
    with subprocess.Popen(command, cwd=folder, env=environment) as server:
        try:
            told = own / f"jpserver-{server.pid}.json"
            started = json.loads(eventually(lambda: told.exists() and told.read_text()))
            yield f"{started['url']}lab/tree/mine.ipynb?token={started['token']}"
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def lab(browser, address):
    with browser.new_page(viewport={"width": 1400, "height": 6000}) as tab:
        dialogs = []
        tab.set_default_timeout(PATIENCE)
        tab.on("dialog", lambda dialog: (dialogs.append(dialog.message), dialog.dismiss()))
        tab.goto(address)
        tab.get_by_text("| Idle").wait_for(timeout=120_000)
        tab.get_by_role("menuitem", name="Run", exact=True).click()
        tab.get_by_text("Run All Cells", exact=True).click()
        cell(tab, "results").locator(".learnmart").nth(4).wait_for(timeout=120_000)
        expect(tab.locator("#question")).to_have_count(3)
        yield tab
        assert dialogs == []


def cell(tab, name):
    return tab.locator(".jp-Notebook .jp-Cell").nth(list(CELLS).index(name))


def hear(widget, words):
    expect(widget.locator("#notice")).to_contain_text(words)
    expect(widget.locator("[aria-busy=true], [data-unseen]")).to_have_count(0)


def start(widget):
    """Click the widget, and return the row that it shows."""
    widget.locator("#asking").click()
    hear(widget, "")
    return int(widget.locator("#question").get_attribute("data-row"))


def test_texts_are_labelled_by_typing_and_share_their_file(lab, folder):
    widget, keyboard = cell(lab, "many"), lab.keyboard
    row, (texts, _) = start(widget), intents()
    expect(widget.locator("#subject")).to_have_text(texts[row])
    keyboard.type("travel al")
    expect(widget.locator("#matches [data-best]")).to_contain_text("travel_alert")
    said = {"Enter": "is “travel_alert”", "Control+z": "Took back", "Control+y": "Restored"}
    for key, words in (said | {"ArrowRight": "Skipped"}).items():
        keyboard.press(key)
        hear(widget, words)
    expect(widget.locator("#used")).to_have_text("1 of 5")

    elsewhere = ActiveReuse(texts, state=folder / "many.answers.json")
    assert [(each.by, each.row, each.label) for each in elsewhere.records()] == [("ann", row, "travel_alert")]
    cell(lab, "spare").locator(".cm-content").click()
    elsewhere.tell(dict.fromkeys(elsewhere.ask(4), "time"))
    widget.locator("#asking").click()
    expect(widget.locator("#asking")).to_have_text("That is your budget of 5 labels")
    widget.get_by_role("button", name="Label 10 more").click()
    expect(widget.locator("#used")).to_have_text("5 of 15")


def test_a_table_is_answered_with_numbers_and_a_slip_is_explained(lab):
    widget = cell(lab, "table")
    row = start(widget)
    expect(widget.locator("#subject dt").nth(2)).to_have_text(MARKUP)
    for typed, words in {"abc": "number", "12.5": f"Row {row} is “12.5”"}.items():
        lab.keyboard.type(typed)
        lab.keyboard.press("Enter")
        hear(widget, words)


def test_pictures_are_labelled_with_keys_that_jupyter_does_not_get(lab):
    widget = cell(lab, "few")
    start(widget)
    for _ in range(16):
        light = widget.locator("#subject img").evaluate(
            """picture => {
                const canvas = new OffscreenCanvas(1, 2).getContext("2d");
                canvas.drawImage(picture, 0, 0, 1, 2);
                return canvas.getImageData(0, 0, 1, 1).data[0] > 125;
            }"""
        )
        row = widget.locator("#question").get_attribute("data-row")
        assert light == bool(int(row) % 2)
        widget.locator("#choices button").nth(int(light)).press("Enter")
        hear(widget, f"Row {row} is")
    expect(widget.locator("#estimate .figure")).to_contain_text("%")
    # To Jupyter these mean: make a heading, delete the cell, and add one.
    for key, words in {"3": FORMULA, "u": "Took back"}.items():
        lab.keyboard.press(key)
        hear(widget, words)
    lab.keyboard.type("ddb")
    expect(lab.locator(".jp-Notebook .jp-CodeCell")).to_have_count(len(CELLS))


def test_keys_for_another_cell_stay_there(lab):
    widget, spare = cell(lab, "table"), cell(lab, "spare").locator(".cm-content")
    row = start(widget)
    # The reply comes once the cursor has moved on.
    widget.locator("#skip").evaluate(
        "(skip, editor) => { skip.click(); editor.focus(); }", spare.element_handle()
    )
    hear(widget, f"Skipped row {row}")
    lab.keyboard.type("12")
    expect(spare).to_have_text("12")


def test_results_show_themselves_and_text_stays_text(lab):
    hits, model, status, scores, drift = cell(lab, "results").locator(".learnmart").all()
    for shown in (hits, model, scores):
        expect(shown).to_contain_text(MARKUP)
    for shown in (model, scores):
        expect(shown).to_contain_text(FORMULA)
    expect(status.locator(".weights bdi").first).to_have_text(MARKUP)
    assert [each.locator("svg.plot").count() for each in (status, scores, drift)] == [1, 4, 1]
    expect(lab.locator(".injected, mjx-container")).to_have_count(0)
    # The styles reach the results, and nothing else.
    assert model.locator(".card").first.evaluate("card => getComputedStyle(card).borderRadius") == "12px"
    assert lab.evaluate("getComputedStyle(document.body).getPropertyValue('--radius')") == ""


def test_a_saved_notebook_holds_no_row(lab, folder):
    cell(lab, "spare").locator(".cm-content").click()
    lab.keyboard.press("Control+s")
    eventually(lambda: "widget-view" in (folder / "mine.ipynb").read_text())
    saved = (folder / "mine.ipynb").read_text()
    assert [words for words in ("tell me the", "data:image", "great lovely") if words in saved] == []
