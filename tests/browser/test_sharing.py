"""One set of answers, behind reloads, several tabs and the terminal."""

import io
import json
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pandas as pd

from learnmart import ActiveReuse, Model
from learnmart.demo import story
from tests.browser.support import asked, expect, in_browser, press, reviews

TEXTS, _ = reviews("books", seed=5)
CLASSES = ["bad", "good"]


def test_a_reload_loses_and_repeats_nothing(page, label):
    reuse = label(TEXTS, classes=CLASSES)
    first = asked(page)
    press(page, "1")
    second = asked(page)
    page.reload()
    assert (asked(page), reuse.answers) == (second, {first: "bad"})
    expect(page.locator("#used")).to_have_text("1")


def test_a_tab_that_is_behind_neither_overwrites_nor_undoes(page, label):
    reuse = label(TEXTS, classes=CLASSES, budget=3)
    other = page.context.new_page()
    other.goto(page.url)
    first = asked(page)
    press(page, "1")
    press(other, "2")
    expect(other.get_by_role("status")).to_contain_text(f"Row {first} was meanwhile labelled “bad”")
    second = asked(other)
    assert asked(page) == second

    press(other, "2")
    press(page, "u")
    expect(page.get_by_role("status")).to_contain_text("nothing was undone")
    assert reuse.answers == {first: "bad", second: "good"}

    press(page, "1")
    press(other, "1")
    expect(other.locator("#used")).to_have_text("3 of 3")
    press(other, "u")
    assert reuse.answers == {first: "bad", second: "good"}


def test_a_tab_catches_up_with_another_process_and_keeps_to_the_budget(page, label, tmp_path):
    label(TEXTS, classes=CLASSES, budget=2)
    elsewhere = ActiveReuse(TEXTS, state=tmp_path / "mine.answers.json")
    elsewhere.tell({asked(page): "good"})
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator("#used")).to_have_text("1 of 2")
    expect(page.get_by_role("status")).to_contain_text("Caught up")
    assert asked(page) not in elsewhere.answers

    elsewhere.tell({elsewhere.ask(2)[1]: "bad"})
    press(page, "1")
    expect(page.get_by_role("status")).to_contain_text("The budget of 2 labels is spent")
    assert elsewhere.labels_used == 2


def test_a_request_that_arrives_many_times_at_once_counts_once(page, label):
    reuse = label(TEXTS, classes=CLASSES)
    with httpx2.Client(base_url=page.url, params={"format": "json"}, trust_env=False, timeout=60) as client:

        def repeat(**fields):
            with ThreadPoolExecutor(6) as threads:
                return sorted(threads.map(lambda _: client.post("", data=fields).status_code, range(6)))

        for row in (1, 2):
            assert repeat(action="answer", row=row, label="good") == [200] * 6
        assert (
            repeat(action="undo", revision=client.get("").json()["question"]["history"]["revision"])
            == [200] + [409] * 5
        )
    assert reuse.answers == {1: "good"}


def test_the_terminal_and_the_page_resume_each_other(page, run, monkeypatch, tmp_path):
    pd.DataFrame({"text": TEXTS}).to_csv(tmp_path / "rows.csv", index=False)
    command = ["adapt", "rows.csv", "--classes", "bad,good", "--budget", 5, "-o", "mine.lw"]
    assert run(*command, input="good\nbad\nq\n").exit_code == 0

    def steps():
        expect(page.locator("#used")).to_have_text("2 of 5")
        press(page, "2")
        press(page, "2")

    in_browser(monkeypatch, page, steps)
    result = run(*command, "--web")
    assert result.exit_code == 0 and page.url in result.output
    assert Model.load(tmp_path / "mine.lw").manifest.rows == 4

    assert run(*command, input="bad\n").exit_code == 0
    answers = ActiveReuse(TEXTS, state=tmp_path / "mine.answers.json").answers
    assert list(answers.values()) == ["good", "bad", "good", "good", "bad"]


def test_the_demo_opens_both_sites_and_keeps_the_answers_after_ctrl_c(page, run, monkeypatch):
    monkeypatch.setattr(story, "learning_curve", lambda *_: [0.0] * len(story.BUDGETS))
    markets = []
    monkeypatch.setattr("click.launch", markets.append)

    def steps():
        expect(page.get_by_role("img", name="The picture in row")).to_have_js_property("naturalWidth", 640)
        press(page, "3")
        expect(page.locator("#used")).to_contain_text("1 of")
        page.goto(f"{markets[0]}/map")
        expect(page.locator(".wide a")).to_have_count(len(story.OWNERS))

    in_browser(monkeypatch, page, steps)
    result = run("demo", "--web")
    assert result.exit_code == 0 and page.url.endswith("/map")
    predict, evaluate = (line.split()[1:] for line in result.stdout.splitlines()[-2:])
    assert len(pd.read_csv(io.StringIO(run(*predict).stdout))) == 30
    assert json.loads(run(*evaluate, "--json").stdout)["accuracy"] > 0.4

    in_browser(monkeypatch, page, lambda: expect(page.locator("#used")).to_contain_text("1 of"))
    assert "Your answers are in demo-digits.answers.json" in run("demo", "--web").output
