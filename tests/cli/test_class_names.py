"""Classes keep their names from the file to the score."""

import pandas as pd
import pytest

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
def test_a_session_refuses_classes_that_it_would_merge(run, flag):
    write("rows.csv", ["Mb", "MB", "GB"])
    assert (
        "differ only in case" in run("adapt", "rows.csv", flag, "label", "--budget", 0, "-o", "a.lw").stderr
    )
