import json
import re
from pathlib import Path

import pandas as pd
import pytest

from learnmart import Market
from tests.churn import customers
from tests.harness.markets import reviews

pytestmark = pytest.mark.slow


ROWS, _ = customers(400, seed=1)
MARKUP = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def location(tmp_path_factory):
    with Market(tmp_path_factory.mktemp("drift")) as market:
        market.publish("acme/churn", *customers())
        market.publish("acme/reviews", *reviews(0), exact=True)
        return market.location


@pytest.fixture
def run(run, location, monkeypatch):
    monkeypatch.setenv("LEARNMART_MARKET", location)
    ROWS.to_csv("fresh.csv", index=False)
    ROWS.assign(tenure=ROWS["tenure"] * 30, Region=ROWS["Region"].replace("North", MARKUP)).to_csv(
        "changed.csv", index=False
    )
    return run


def test_predict_warns_by_column_and_is_quiet_on_a_fresh_sample(run):
    assert "Warning" not in run("predict", "acme/churn", "fresh.csv").stderr
    result = run("predict", "acme/churn", "changed.csv")
    assert (result.exit_code, len(result.stdout.splitlines())) == (0, 401)
    assert [line.split(":")[1] for line in result.stderr.splitlines() if "Warning" in line] == [
        " Column 'tenure'",
        " Column 'Region'",
    ]


def test_strict_predicts_nothing_from_drifted_rows(run):
    refused = run("predict", "acme/churn", "changed.csv", "--strict")
    assert (refused.exit_code, refused.stdout) == (11, "")
    assert "'tenure'" in refused.stderr
    assert (
        run("predict", "acme/churn", "fresh.csv", "--strict").output
        == run("predict", "acme/churn", "fresh.csv").output
    )


def test_a_scheduled_job_gets_json_and_an_exit_code(run):
    fresh, changed = (run("drift", "acme/churn", name, "--json") for name in ("fresh.csv", "changed.csv"))
    assert (fresh.exit_code, changed.exit_code) == (0, 11)
    assert [each["name"] for each in json.loads(changed.stdout)["columns"] if each["drifted"]] == [
        "tenure",
        "Region",
    ]
    assert "400 rows resemble" in run("drift", "acme/churn", "fresh.csv").stdout
    pd.read_csv("fresh.csv")[:1].to_csv("one.csv", index=False)
    assert "The 1 row resembles" in run("drift", "acme/churn", "one.csv").stdout


def test_the_report_plots_the_columns_and_keeps_text_as_text(run):
    assert (
        "drifted in 2 of 10 columns"
        in run("drift", "acme/churn", "changed.csv", "--report", "drift.html").stdout
    )
    page = Path("drift.html").read_text()
    assert "<svg" in page
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert (
        "also this command's input" in run("drift", "acme/churn", "fresh.csv", "--report", "fresh.csv").stderr
    )


def test_text_is_checked_too(run):
    pd.DataFrame({"text": reviews(1)[0].texts}).to_csv("other.csv", index=False)
    assert "Warning: The texts are unlike" in run("predict", "acme/reviews", "other.csv").stderr
    assert run("drift", "acme/reviews", "other.csv", "--report", "drift.html").exit_code == 11
    assert "The rows that show it most" in Path("drift.html").read_text()


def test_a_check_that_cannot_tell_does_not_pass_for_a_clean_one(run):
    pd.DataFrame({"text": reviews(1)[0].texts[:5]}).to_csv("few.csv", index=False)
    result = run("drift", "acme/reviews", "few.csv")
    assert result.exit_code not in (0, 11) and "It takes 20 texts" in result.stderr


def test_the_report_has_one_share_for_a_code_and_names_gaps_a_new_column_and_the_file(run):
    region = pd.Series(["West"] * 280 + ["North"] * 60 + [None] * 60)
    ROWS.assign(Region=region, age=ROWS["age"].mask(ROWS.index < 160), channel="web").to_csv(
        "march.csv", index=False
    )
    said = run("drift", "acme/churn", "march.csv", "--report", "drift.html").stdout
    page = Path("drift.html").read_text()
    assert re.search(r"West</bdi></dt>\s*<dd[^>]*>\d+% → 70%", page)
    assert re.search(r"\(empty\)</bdi></dt>\s*<dd[^>]*>\d% → 40%", page)
    assert "march.csv from acme/churn" in page
    assert "channel" in page and "channel" in said
