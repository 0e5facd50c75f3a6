"""Classes keep their names from the file to the score."""

import pandas as pd
import pytest

import learnmart
from learnmart.errors import DataError, UsageError

pytestmark = pytest.mark.slow


def write(path, names, start=0):
    rows = range(start, start + 60)
    sizes = [5 * (row % 3) + row / 200 for row in rows]
    pd.DataFrame({"x": sizes, "label": [names[row % 3] for row in rows]}).to_csv(path, index=False)


@pytest.mark.parametrize(
    ("names", "later"),
    [(["Mb", "MB", "GB"], ["Mb", "MB", "gb"]), (["01", "02", "10"], ["1.0", "2.0", "10.0"])],
)
def test_a_model_predicts_and_is_scored_by_its_own_names(run, names, later):
    write("old.csv", names)
    write("new.csv", later, 60)
    run("publish", "a/b", "old.csv", "--label", "label")
    run("predict", "a/b", "new.csv", "-o", "out.csv")
    assert pd.read_csv("out.csv", dtype=str)["prediction"].tolist() == names * 20
    assert '"accuracy": 1.0' in run("evaluate", "a/b", "new.csv", "--label", "label", "--json").stdout


@pytest.mark.parametrize("flag", ["--label", "--oracle"])
@pytest.mark.parametrize("names", [["Mb", "MB", "GB"], ["mHz", "MHz", "Hz"]])
def test_a_session_keeps_symbols_that_differ_in_case(run, flag, names):
    write("rows.csv", names)
    for _ in range(2):  # the second run reads the saved answers
        assert run("adapt", "rows.csv", flag, "label", "--budget", 30, "-o", "a.lw").exit_code == 0
    assert learnmart.Model.load("a.lw").predict(pd.read_csv("rows.csv")).tolist() == names * 20


def test_words_in_two_cases_are_asked_about(run):
    write("rows.csv", ["spam", "Spam", "ham"])
    command = ("adapt", "rows.csv", "--label", "label", "--budget", 0, "-o", "a.lw")
    assert "differ only in case" in run(*command).stderr
    assert run(*command, "--classes", "spam,Spam,ham").exit_code == 0
    assert learnmart.Model.load("a.lw").classes_.tolist() == ["Spam", "ham", "spam"]


def test_a_person_tells_such_classes_apart_by_typing_them_exactly():
    classes = {"Mb": "megabit", "MB": "megabyte", "GB": "gigabyte"}
    reuse = learnmart.ActiveReuse(pd.DataFrame({"x": [0.5, 5.5, 9.5, 7.5]}), [], classes=classes)
    reuse.tell({0: "Mb", 1: "MB ", 2: "gb"})
    assert reuse.answers == {0: "Mb", 1: "MB", 2: "GB"}
    assert reuse.descriptions == {name: [words] for name, words in classes.items()}
    with pytest.raises(DataError, match="Did you mean 'Mb' or 'MB'"):
        reuse.tell({3: "mb"})
    with pytest.raises(UsageError, match="only in case"):
        reuse.labeller("ann").rename_class("MB", "megabyte")
