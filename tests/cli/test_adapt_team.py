import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from learnmart.models.model import Model
from tests.cli.test_adapt import table

ADAPT = ("adapt", "mine.csv", "-o", "mine.lw")
ASK = (*ADAPT, "--classes", "no,yes")


@pytest.fixture
def mine(run):
    frame = table(0)
    frame.drop(columns="label").to_csv("mine.csv", index=False)
    return frame


def report(run, *options):
    return json.loads(run(*options, "--json").stdout)


def fill(name, flip=0):
    sheet = pd.read_csv(name)
    wide = (sheet["width"] > sheet["height"]) ^ (sheet.index < flip)
    sheet.assign(answer=wide.map({True: "yes", False: "no"})).to_csv(name, index=False)
    return set(sheet["width"])


@pytest.mark.slow
def test_two_runs_at_once_end_on_the_budget(run):
    table(0).to_csv("mine.csv", index=False)
    command = [sys.executable, "-m", "learnmart", *ADAPT, "--oracle", "label", "--budget", "40", "-k", "0"]
    runs = [subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) for _ in range(2)]
    assert [each.wait(300) for each in runs] == [0, 0]
    steps = json.loads(Path("mine.answers.json").read_text())["steps"]
    rows = [step["row"] for step in steps if step["do"] == "answer"]
    assert len(rows) == len(set(rows)) == Model.load("mine.lw").manifest.rows == 40


@pytest.mark.slow
def test_sheets_share_out_the_budget(run, mine):
    run(*ASK, "--budget", 10, "--labeller", "ann", "--questions", "ann.csv", "--count", 6)
    run(*ADAPT, "--labeller", "bob", "--questions", "bob.csv")
    hers, his = fill("ann.csv"), fill("bob.csv")
    assert (len(hers), len(his), hers & his) == (6, 4, set())
    assert "ann holds 6, bob holds 4" in run(*ADAPT, "--labeller", "cy", "--questions", "cy.csv").stderr
    run(*ADAPT, "--answers", "ann.csv")
    assert "4 rows that bob held" in run(*ADAPT, "--release", "--labeller", "bob", "--budget", 0).stderr
    assert report(run, *ADAPT, "--answers", "bob.csv")["labellers"] == {"ann": 6, "bob": 4}


@pytest.mark.slow
def test_a_second_sheet_of_ones_own_differs_and_its_answers_wait_for_the_budget(run, mine):
    run(*ASK, "--budget", 5, "--questions", "one.csv")
    assert "5 over the budget" in run(*ASK, "--budget", 5, "--questions", "two.csv").stderr
    assert not fill("one.csv") & fill("two.csv")
    run(*ASK, "--answers", "one.csv")
    assert "again with --budget 10" in run(*ASK, "--answers", "two.csv").stderr
    assert report(run, *ASK, "--answers", "two.csv", "--budget", 10)["labels_used"] == 10


@pytest.mark.slow
def test_a_conflict_is_told_reviewed_and_exported(run, mine):
    for name, flip in (("ann", 0), ("bob", 2)):
        run(*ASK, "--overlap", 1, "--labeller", name, "--questions", f"{name}.csv", "--count", 8)
        fill(f"{name}.csv", flip)
        result = run(*ASK, "--answers", f"{name}.csv")
    assert "2 in conflict" in result.stderr and "they agree 75%" in result.stdout
    doubt = report(run, *ASK, "--review")["review"][0]
    assert (doubt["reason"], [each["by"] for each in doubt["answers"]]) == ("conflict", ["ann", "bob"])
    other = doubt["answers"][1]["label"]
    run(*ASK, "--review", "--labeller", "cy", "--export-answers", "all.xlsx", input=f"\nu\n{other}\nq\n")
    lines = pd.read_excel("all.xlsx", engine="calamine").query(f"row == {doubt['row']}")
    assert lines[["by", "source", "label", "conflict"]].to_numpy().tolist() == [
        [*who, other, False] for who in (("ann", "asked"), ("bob", "asked"), ("cy", "review"))
    ]
    assert set(lines["width"]) == {mine["width"][doubt["row"]]} and lines["at"].notna().all()


def test_classes_change_by_flag_and_at_the_terminal(run, mine):
    typed = "travel alert\n/add oops\nu\n/redo\n/remove oops\nsmall\nbig\n"
    run(*ADAPT, "--classes", "travel_alert,small,big", "--budget", 3, input=typed)
    for _ in range(2):
        changes = "--rename-class", "small=big", "--rename-class", "big=size", "--budget", 0
        found = report(run, *ADAPT, "--classes", "travel_alert,small,big", *changes)
        assert (found["classes"], found["labels_used"]) == (["travel_alert", "size"], 3)


def test_a_value_typed_without_the_task_names_the_cause(run, mine):
    assert "--task regression" in run(*ADAPT, input="3.5\nq\n").stderr
    result = run(*ADAPT, "--task", "regression", input="3,5\n3.5\nq\n")
    assert "has a comma" in result.stderr and "with 1 label" in result.stdout


@pytest.mark.parametrize(
    ("column", "options", "known"),
    [
        ("Label", (), 30),
        ("verdict", ("--classes", "tall,wide"), 30),
        ("label", ("--classes", "tall,wide", "--keep", "label"), 0),
        ("shape", ("--classes", "good,bad"), 0),
    ],
)
def test_a_partly_labelled_file_starts_from_its_labels(run, mine, column, options, known):
    labels = mine.pop("label").map({"yes": "wide", "no": "tall"}).head(30)
    mine.assign(**{column: labels}).to_csv("mine.csv", index=False)
    result = run(*ADAPT, *options, "--budget", 1, "--json", input="1\n")
    assert json.loads(result.stdout)["labels_at_start"] == known
    assert (f"the 30 labels in the column {column!r}" in result.stderr) == bool(known)


@pytest.mark.slow
def test_a_sorted_and_corrected_file_keeps_its_answers_by_id(run):
    frame = table(0).assign(ticket=range(500, 620))
    frame.to_csv("mine.csv", index=False)
    command = (*ADAPT, "--oracle", "label", "--id", "ticket", "--budget", 6, "--export-answers", "all.csv")
    run(*command)
    before = pd.read_csv("all.csv")
    frame.loc[frame["ticket"] == before["id"][0], "width"] = 9
    frame[::-1].to_csv("mine.csv", index=False)
    run(*command)
    after = pd.read_csv("all.csv")
    assert after[["id", "answer", "at"]].equals(before[["id", "answer", "at"]]) and after["width"][0] == 9
    assert "'ticket'" in run(*ADAPT, "--oracle", "label", "--keep", "ticket").stderr


@pytest.mark.slow
@pytest.mark.parametrize("keep", [(), ("--no-keep-rows",)])
def test_next_month_carries_on_and_remembers_from_where(run, keep):
    table(1).to_csv("may.csv", index=False)
    run("adapt", "may.csv", "--oracle", "label", "--budget", 20, "-o", "may.lw", *keep)
    assert Path("may.answers.rows.parquet").exists() != bool(keep)
    table(2).drop(columns="label").to_csv("june.csv", index=False)
    assert "overwritten" in run("adapt", "june.csv", "--from", "may.lw", "-o", "may.lw").stderr
    for earlier in (("--from", "may.lw"), ()):
        result = run("adapt", "june.csv", *earlier, "--budget", 0, "-o", "out/june.lw")
        assert "Carrying on from may.lw" in result.stderr
        assert Model.load("out/june.lw").score(table(3), table(3)["label"]) > 0.9
