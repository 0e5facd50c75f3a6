"""Several people at once, each in a tab with their own link."""

import re
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from learnmart import ActiveReuse
from learnmart.labels import events, labeller, log
from tests.browser.support import MARKUP, asked, click, correct, expect, in_browser, press, reviews

TEXTS, LABELS = reviews("books", seed=5)
CLASSES = ["bad", "good"]


@pytest.fixture
def invite(page):
    """Make a link on the owner's People page, and open it in another tab."""

    def opened(name):
        page.get_by_role("link", name="People", exact=True).first.click()
        page.get_by_label("Invite somebody").fill(name)
        press(page, "Enter")
        expect(page.locator("#link")).to_be_focused()
        tab = page.context.new_page()
        tab.goto(page.locator("#link").input_value())
        return tab

    return opened


def test_people_get_different_rows_under_one_budget_and_undo_their_own(page, label, invite):
    reuse = label(TEXTS, classes=CLASSES, budget=3)
    press(page, "s")  # so the owner is at work too
    own, first, second = asked(page), invite("first"), invite("second")
    rows = asked(first), asked(second)
    assert len({own, *rows}) == 3
    press(first, "1")
    expect(first.get_by_role("heading", level=1)).to_have_text("The last rows of the budget are with others")
    press(second, "2")
    expect(second.locator("#used")).to_have_text("2 of 3")
    press(first, "u")
    assert (asked(first), reuse.answers) == (rows[0], {rows[1]: "good"})
    press(first, "r")
    assert {(each.by, each.row) for each in reuse.records()} == {("first", rows[0]), ("second", rows[1])}
    expect(first.get_by_role("button", name=re.compile("Save|more|Add"))).to_have_count(0)

    page.get_by_label("Budget for everybody").fill("9")
    click(page, "Set")
    expect(second.get_by_role("heading", level=1)).to_contain_text("Which class")
    assert asked(second) not in (own, *rows)


def test_an_owner_who_only_watches_keeps_no_label_from_the_team(page, label, invite, servers, monkeypatch):
    monkeypatch.setattr(labeller.Labeller, "prepare", lambda _: None)  # whose thread would vary the questions
    reuse = label(TEXTS, classes=CLASSES, budget=20)
    rows = reuse.ask(18)
    guest = invite("guest")
    reuse.labeller("other").tell({row: LABELS[row] for row in rows if row not in (rows[0], asked(guest))})
    page.get_by_role("link", name="Label", exact=True).click()
    while reuse.labels_used < 20:
        press(guest, "1")
    expect(page.locator("#used")).to_have_text("20 of 20")
    expect(page.locator("#estimate .figure")).to_contain_text("%")

    guest.reload()
    servers.close()
    guest.keyboard.press("u")
    expect(guest.get_by_role("status")).to_contain_text("Repeat it once learnmart runs again")


def test_the_next_month_says_what_was_carried_on(page, label, tmp_path, monkeypatch):
    may = ActiveReuse(TEXTS[:30], classes=CLASSES, state=tmp_path / "may.answers.json", overlap=1)
    for name, day, rows in (("ann", 3, range(14)), (MARKUP[:40], 28, (0, 12))):
        monkeypatch.setattr(labeller, "now", lambda day=day: datetime(2026, 5, day, tzinfo=UTC))
        may.labeller(name).tell({row: LABELS[row] if name == "ann" else "good" for row in rows})
    monkeypatch.undo()
    may.save(tmp_path / "may.lw")
    label(TEXTS[10:], previous=tmp_path / "may.lw", budget=20)
    said = (
        "Carried on from may.lw, at no cost to the budget: 14 labelled rows, 4 of them in this data. "
        f"Answered by {MARKUP[:40]} (2), ann (14) from 2026-05-03 to 2026-05-28. "
        "1 open conflict is about rows that are not in this data"
    )
    expect(page.locator("#used")).to_have_text("0 of 20")
    expect(page.locator("#inherited")).to_contain_text(said)
    page.get_by_role("link", name="1 conflict to settle").click()
    expect(page.locator(".doubts li").first).to_contain_text("Row 2. ann (earlier): “bad”")
    page.get_by_role("link", name="Answers").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Answers")
    expect(page.locator(".givers")).to_contain_text(["ann (earlier)"] * 4)
    page.get_by_role("link", name="People").click()
    expect(page.locator(".lines li", has_text="ann")).to_contain_text("0 answers, and 14 carried on")
    expect(page.get_by_label("Overlap")).to_have_value("100")


def test_an_abandoned_row_goes_to_another_and_is_not_answered_twice(page, label, invite, monkeypatch):
    reuse = label(TEXTS[:2], classes=CLASSES)
    own, away = asked(page), invite("away")
    row, later = asked(away), events.now() + timedelta(minutes=11)
    # As if its lid were shut, it does not ask for its row again.
    away.route(away.url, lambda route: route.abort() if route.request.method == "GET" else route.continue_())
    page.get_by_role("link", name="Label", exact=True).click()
    press(page, "1")
    expect(page.get_by_role("heading", level=1)).to_have_text("There is nothing left to ask")
    monkeypatch.setattr(log, "now", lambda: later)
    page.reload()
    monkeypatch.undo()
    assert asked(page) == row
    press(page, "2")
    press(away, "1")
    expect(away.get_by_role("status")).to_contain_text("no longer yours")
    assert [(each.row, each.label) for each in reuse.records()] == [(own, "bad"), (row, "good")]


def test_overlap_gives_agreement_and_a_conflict_is_settled(page, label, invite):
    reuse = label(TEXTS, classes=CLASSES)
    other = invite("other")
    page.get_by_label("Overlap").fill("100")
    click(page, "Set")
    page.get_by_role("link", name="Label", exact=True).click()
    rows = []
    for _ in range(2):
        rows.append(asked(page))
        press(page, "1")
    expect(page.locator("#question")).not_to_contain_text("Change this")
    for _ in range(2):
        expect(other.locator("#question [aria-current], #given")).to_have_count(0)
        press(other, "2" if asked(other) == rows[0] else "1")
    page.reload()
    page.get_by_role("link", name="1 conflict to settle").click()
    expect(page.locator("#agreement")).to_contain_text("they agree 50% of the time")
    expect(page.locator(".doubts li").first).to_contain_text("other: “good”")
    click(page, "Change to good")
    expect(page.locator(f"#row-{rows[0]}")).to_have_count(0)
    assert (reuse.answers[rows[0]], reuse.conflicts, reuse.labels_used) == ("good", [], 4)
    click(page, "Undo")
    with page.expect_navigation():
        page.get_by_role("link", name=f"Open row {rows[0]}", exact=True).click()
    correct(page, "1")
    page.wait_for_url("**/review#row-*")
    assert (reuse.answers[rows[0]], reuse.conflicts, len(reuse.records(rows[0]))) == ("bad", [], 3)


def test_a_doubted_answer_is_corrected_or_kept(page, label):
    reuse = label(TEXTS, classes=CLASSES)
    reuse.tell({row: CLASSES[(row + (row == 4)) % 2] for row in range(30)})
    page.get_by_role("link", name="Review").click()
    expect(page.locator(".doubts li").first).to_have_id("row-4")
    click(page, "Keep good")
    expect(page.locator("#row-4")).to_have_count(0)
    click(page, "Undo")
    click(page, "Change to bad")
    assert reuse.answers[4] == "bad"


def test_a_shared_link_outlasts_a_restart_until_it_is_revoked(page, browser, run, monkeypatch, tmp_path):
    pd.DataFrame({"text": TEXTS}).to_csv(tmp_path / "rows.csv", index=False)
    command = ["adapt", "rows.csv", "--classes", "bad,good", "-o", "mine.lw", "--web", "--host", "127.0.0.2"]
    said = []
    monkeypatch.setattr("learnmart.cli.adapt_team.note", said.append)
    with browser.new_page() as guest:

        def first_run():
            guest.goto(re.search(r"Link for guest: (http://127\.0\.0\.2:\S+)", said[-1])[1])
            assert "plain HTTP" in said[-1]
            press(guest, "1")

        def second_run():
            assert "Link for" not in said[-1]
            press(guest, "2")
            expect(guest.locator("#yours")).to_have_text("You are guest, and have given 2 answers.")
            page.get_by_role("link", name="People").click()
            expect(page.locator("#exposure")).to_contain_text("anyone who can watch the network")
            click(page, "Revoke the link of guest")
            press(guest, "1")
            expect(guest.get_by_role("status")).to_contain_text("revoked")
            expect(page.locator(".lines li").nth(1)).to_contain_text("2 answers, no link")

        for each in (first_run, second_run):
            in_browser(monkeypatch, page, each)
            assert run(*command, "--invite", "guest").exit_code == 0
