import json
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import learnmart
from learnmart.encoders.pictures import pixel_encoder
from tests.samples import patients, pictures, reviews

pytestmark = pytest.mark.slow


def answer(result):
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.fixture
def clinics(run):
    """Two sites' models in the market, and other rows of the second site in mine.csv."""
    for site in (0, 1):
        patients(site).to_csv(f"site{site}.csv", index=False)
        card = [
            "--license",
            ["MIT", "CC0-1.0"][site],
            "--tag",
            f"site{site}",
            "--description",
            "Triage",
            "--exact",
        ]
        assert (
            run("publish", f"clinic/site{site}", f"site{site}.csv", "--label", "label", *card).exit_code == 0
        )
    patients(1, seed=1).to_csv("mine.csv", index=False)


def test_text_is_published_found_adapted_and_published_again(run):
    for topic in ("books", "kitchen"):
        reviews(topic).to_csv("owner.csv", index=False)
        run("publish", f"shop/{topic}", "owner.csv", "--label", "label", "--license", "MIT", "--exact")
    reviews("kitchen", seed=1).to_csv("pool.csv", index=False)
    (test := reviews("kitchen", seed=2)).to_csv("test.csv", index=False)

    assert "shop/kitchen@1" in run("search", "pool.csv").stdout
    hits = answer(run("search", "pool.csv", "--ignore", "label", "--json"))["hits"]
    assert [(hit["ref"], hit["fits"]) for hit in hits] == [("shop/kitchen@1", True), ("shop/books@1", False)]

    assert run("adapt", "pool.csv", "--oracle", "label", "--budget", 8, "-o", "mine.lw").exit_code == 0
    scores = answer(run("evaluate", "mine.lw", "test.csv", "--label", "label", "--json"))
    assert scores["accuracy"] > 0.95 > 0.65 > scores["majority_baseline"]

    assert "under 10 labelled rows" in run("publish", "me/kitchen", "mine.lw", "--dry-run").stderr
    listing = answer(run("publish", "me/kitchen", "pool.csv", "--model", "mine.lw", "--json"))
    assert {"name": "shop/kitchen@1", "license": "MIT"} in listing["sources"]
    hits = answer(run("search", "test.csv", "--text", "text", "--owner", "me", "--json"))["hits"]
    assert [hit["ref"] for hit in hits] == ["me/kitchen@1"]
    assert np.mean(learnmart.Market().load("me/kitchen").predict(test["text"]) == test["label"]) > 0.95


def test_folders_of_pictures_are_labelled_by_their_subfolders(run):
    learnmart.Market().install_image_encoder(pixel_encoder())
    for folder, colours, seed in [
        ("a", ("red", "green"), 0),
        ("b", ("blue", "yellow"), 0),
        ("mine", ("blue", "yellow"), 1),
    ]:
        for number, (image, label) in enumerate(zip(*pictures(colours, seed=seed), strict=True)):
            Path(folder, label).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(Path(folder, label, f"{number}.png"))
    run("publish", "art/warm", "a")
    run("publish", "art/cool", "b")

    assert answer(run("search", "mine", "--json"))["hits"][0]["name"] == "art/cool"
    run("predict", "art/cool", "mine", "-o", "out.csv")
    predicted = pd.read_csv("out.csv")
    assert predicted["prediction"].tolist() == [Path(path).parent.name for path in predicted["path"]]


def test_a_specification_file_searches_like_its_data(run, clinics):
    described = run("spec", "mine.csv", "--label", "label", "-o", "mine.json", "--exact")
    assert "'pressure'" in described.stdout
    assert "'label'" not in described.stdout
    by_file, by_data = (
        answer(run("search", source, "--json"))["hits"] for source in ("mine.json", "mine.csv")
    )
    assert [hit["ref"] for hit in by_file] == ["clinic/site1@1", "clinic/site0@1"]
    assert [hit["distance"] for hit in by_file] == pytest.approx(
        [hit["distance"] for hit in by_data], abs=1e-6
    )


def test_search_says_when_nothing_is_there_fits_or_runs(run, clinics):
    assert "learnmart publish" in run("search", "mine.csv", "--market", "empty").stdout
    patients(4).to_csv("far.csv", index=False)
    assert "Nothing here fits" in run("search", "far.csv").stdout

    patients(1, seed=1).rename(columns={"dose": "mg"}).to_csv("renamed.csv", index=False)
    assert "Left out clinic/site1@1: it needs dose" in run("search", "renamed.csv").stdout
    assert answer(run("search", "renamed.csv", "--rename", "mg=dose", "--json"))["hits"][0]["fits"]


@pytest.mark.parametrize("flags", [("--license", "MIT"), ("--tag", "site0"), ("-q", "site0")])
def test_filters_narrow_both_search_and_list(run, clinics, flags):
    for command, key in [(("search", "mine.csv"), "hits"), (("search",), "hits"), (("list",), "learnwares")]:
        assert [one["ref"] for one in answer(run(*command, *flags, "--json"))[key]] == ["clinic/site0@1"]


def test_predictions_keep_order_and_ids(run, clinics):
    rows = patients(1, seed=1).assign(code=[f"{number:04}" for number in range(120)])
    rows.to_csv("coded.csv", index=False)
    run("predict", "clinic/site1", "coded.csv", "--id", "code", "-o", "out.csv")
    written = pd.read_csv("out.csv", dtype={"code": str})
    assert written.columns.tolist() == ["code", "prediction", "probability_ill", "probability_well"]
    assert written["code"].tolist() == rows["code"].tolist()
    assert written["prediction"].tolist() == learnmart.Market().load("clinic/site1").predict(rows).tolist()


def test_a_mixture_predicts_rows_from_both_sites(run, clinics):
    both = pd.concat([patients(0, seed=1), patients(1, seed=1)])
    both.drop(columns="label").to_csv("both.csv", index=False)
    members = answer(run("search", "both.csv", "--json"))["mixture"]
    assert [member["weight"] for member in members] == pytest.approx([0.5, 0.5], abs=0.1)
    run("predict", "mixture", "both.csv", "-o", "out.csv")
    assert np.mean(pd.read_csv("out.csv")["prediction"] == both["label"].to_numpy()) > 0.95


def test_regression_is_scored_beside_the_mean(run):
    for name, seed in [("owner.csv", 0), ("mine.csv", 1)]:
        patients(seed=seed).to_csv(name, index=False)
    run("publish", "clinic/pressure", "owner.csv", "--label", "pressure")
    scores = answer(run("evaluate", "clinic/pressure", "mine.csv", "--label", "pressure", "--json"))
    assert scores["rmse"] < 8 < 18 < scores["baseline_rmse"]
    assert run("predict", "clinic/pressure", "mine.csv").stdout.splitlines()[0] == "prediction"


def test_a_yanked_version_leaves_search_and_still_pulls(run, clinics):
    run("yank", "clinic/site1@1")
    assert [hit["ref"] for hit in answer(run("search", "mine.csv", "--json"))["hits"]] == ["clinic/site0@1"]
    assert "(yanked)" in run("show", "clinic/site1@1").stdout
    assert "yanked" in run("pull", "clinic/site1@1").stderr
    assert learnmart.Model.load("clinic-site1-1.lw").license == "CC0-1.0"
    run("yank", "clinic/site1@1", "--undo")
    assert answer(run("search", "mine.csv", "--json"))["hits"][0]["ref"] == "clinic/site1@1"


def test_verify_fails_on_a_damaged_blob(run, clinics):
    assert answer(run("verify", "--json"))["problems"] == []
    next(path for path in Path("market/blobs").glob("*/*") if path.is_file()).write_bytes(b"rot")
    assert run("verify").exit_code == 4


def test_a_dry_run_discloses_and_sends_nothing(run):
    reviews().to_csv("owner.csv", index=False)
    result = run("publish", "shop/books", "owner.csv", "--label", "label", "--dry-run")
    assert "negative" in result.stdout
    assert "vocabulary" in result.stdout.lower()
    assert answer(run("list", "--json"))["learnwares"] == []


def test_pickles_need_trust_and_embedded_rows_need_insisting(run):
    rows = patients().drop(columns="ward")
    rows.to_csv("owner.csv", index=False)
    for name, estimator in [("linear", LogisticRegression()), ("neighbours", KNeighborsClassifier())]:
        joblib.dump(estimator.fit(rows.drop(columns="label"), rows["label"]), f"{name}.joblib")
    publish = ("publish", "clinic/own", "owner.csv", "--label", "label", "--model")

    assert "--trust-pickle" in run(*publish, "linear.joblib").stderr
    assert "clinic/own@1" in run(*publish, "linear.joblib", "--trust-pickle").stdout
    assert "--allow-rows" in run(*publish, "neighbours.joblib", "--trust-pickle").stderr
    assert "clinic/own@2" in run(*publish, "neighbours.joblib", "--trust-pickle", "--allow-rows").stdout


def test_a_pipeline_that_was_handed_an_id_column_publishes_without_it(run):
    rows = patients().assign(id=range(1000, 1120))
    rows.to_csv("owner.csv", index=False)
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["pressure"])), LogisticRegression())
    joblib.dump(pipeline.fit(rows.drop(columns="label"), rows["label"]), "own.joblib")
    flags = ("--label", "label", "--model", "own.joblib", "--trust-pickle", "--json")
    listing = answer(run("publish", "clinic/own", "owner.csv", *flags))
    assert [column["name"] for column in listing["inputs"]["columns"]] == ["pressure"]


def test_an_owners_words_cannot_steer_the_terminal(run):
    patients().replace({"ill": "[bold]ill[/]"}).to_csv("owner.csv", index=False)
    run("publish", "a/b", "owner.csv", "--label", "label", "--description", "\x1b]0;title\x07hello")
    assert "[bold]ill[/]" in run("list").stdout
    shown = run("show", "a/b").stdout
    assert "hello" in shown
    assert not {"\x1b", "\x07"} & set(shown)


BAD_INPUT = [
    ("publish a/b absent.csv --label label", "absent.csv"),
    ("publish a/b empty.csv --label label", "empty"),
    ("publish a/b mine.csv --label outcome", "outcome"),
    ("publish a/b mine.csv", "--label"),
    ("publish a/b one-class.csv --label label", "two classes"),
    ("publish a/b gaps.csv --label label", "missing"),
    ("publish a/b words.csv --label label --model site.lw", "lacks"),
    ("publish a/b damaged.lw", "damaged"),
    ("publish no-owner mine.csv --label label", "OWNER/NAME"),
    ("publish clinic/site0@1 mine.csv --label label", "clinic/site0@1"),
    ("publish a/b mine.csv --label label --epsilon -1", "psilon"),
    ("predict clinic/absent mine.csv -o out.csv", "clinic/absent"),
    ("predict clinic/site0 words.csv -o out.csv", "pressure"),
    ("predict damaged.lw mine.csv -o out.csv", "damaged"),
    ("predict clinic/site0 mine.csv -o mine.csv", "input"),
    ("evaluate clinic/site0 gaps.csv --label label", "missing"),
    ("respecify clinic/site1 site1.csv --label label", "specnet train"),
    ("search mine.csv --method specnet", "SpecNet"),
    ("search", "data file"),
    ("show clinic/site0@7", "clinic/site0@7"),
]


def test_bad_input_gets_one_clear_line_and_changes_nothing(run, clinics):
    Path("empty.csv").touch()
    patients().assign(label="well").to_csv("one-class.csv", index=False)
    patients().assign(label=[None, "ill", "well"] * 40).to_csv("gaps.csv", index=False)
    reviews().to_csv("words.csv", index=False)
    run("pull", "clinic/site0", "-o", "site.lw")
    Path("damaged.lw").write_bytes(Path("site.lw").read_bytes()[:-40])

    def state():
        files = {path: path.read_bytes() for path in Path().glob("*.csv")}
        return answer(run("list", "--json")), answer(run("verify", "--json")), files

    before = state()
    for command, cause in BAD_INPUT:
        result = run(*command.split())
        last = result.stderr.splitlines()[-1]
        assert result.exit_code != 0, command
        assert last.startswith("Error: ") and cause in last, (command, last)
    assert state() == before
