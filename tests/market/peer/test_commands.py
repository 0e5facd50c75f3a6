import json
import zipfile
from pathlib import Path

import joblib
import pytest
from sklearn.linear_model import LogisticRegression

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _files(tmp_path, wine, learnware_zip, table_file):
    X, y = wine
    learnware_zip()
    X.assign(grape=y).to_csv(tmp_path / "wine.csv", index=False)
    (tmp_path / "mine.json").write_text(table_file(X.to_numpy()[::2]))
    joblib.dump(LogisticRegression().fit(X, y), tmp_path / "wine.joblib")


IMPORT = ("peer", "import", "acme/wine", "wine.zip", "--model", "wine.joblib", "--trust-pickle")


def hits(result):
    return [hit["ref"] for hit in json.loads(result.stdout)["hits"]]


@pytest.mark.parametrize("data", [(), ("--data", "wine.csv", "--label", "grape")])
def test_an_imported_learnware_is_found_by_the_packages_file_and_by_data(run, data):
    assert "RKME" not in run(*IMPORT, *data, "--dry-run").stdout
    assert "copies of rows" in run(*IMPORT, *data, "--exact", "--dry-run").stdout
    assert run(*IMPORT, *data, "--exact").stdout == "Published acme/wine@1.\n"
    assert hits(run("search", "mine.json", "--json")) == ["acme/wine@1"]
    assert hits(run("search", "wine.csv", "--json")) == ["acme/wine@1"]


def test_naming_its_columns_lets_the_packages_file_find_any_table_model(run, wine):
    run("publish", "acme/native", "wine.csv", "--label", "grape")
    assert hits(run("search", "mine.json", "--json")) == []
    run("peer", "spec", "mine.json", "--columns", ",".join(wine[0].columns), "-o", "named.json")
    assert json.loads(Path("named.json").read_text())["privacy"]
    assert hits(run("search", "named.json", "--json")) == ["acme/native@1"]


def test_export_carries_the_listing(run, tmp_path):
    run("publish", "acme/wine", "wine.csv", "--label", "grape", "--description", "Grapes", "--license", "MIT")
    export = ("peer", "export", "acme/wine", "wine.csv", "-o", "out.zip")
    assert "--exact" in run(*export).stderr and not (tmp_path / "out.zip").exists()
    assert run(*export, "--exact").exit_code == 0
    with zipfile.ZipFile(tmp_path / "out.zip") as archive:
        described = json.loads(archive.read("semantic_specification.json"))
    assert [described[key]["Values"] for key in ("Name", "Description")] == ["acme/wine@1", "Grapes"]
    assert described["Input"]["Dimension"] == 13


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (IMPORT[:4], "never run. Give it with --model"),
        (IMPORT[:6], "--trust-pickle"),
        ((*IMPORT, "--label", "grape"), "Name it with --data"),
        ((*IMPORT[:3], "wine.csv", *IMPORT[4:]), "not a learnware's zip"),
        (("peer", "spec", "mine.json", "--columns", "a,b", "-o", "out.json"), "for 2 columns"),
        (("peer", "spec", "mine.json", "-o", "mine.json"), "also this command's input"),
    ],
)
def test_mistakes_get_one_line_and_publish_nothing(run, arguments, cause):
    result = run(*arguments)
    assert result.exit_code != 0
    assert cause in result.stderr
    assert result.stderr.count("\n") == 1
    assert "acme/wine" not in run("list").stdout
