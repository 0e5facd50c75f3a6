import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from learnmart.adapt.active import ActiveReuse
from learnmart.encoders.pictures import pixel_encoder
from learnmart.labels.labeller import Labeller
from learnmart.market.client import Market
from learnmart.models.model import Model, encoders_of

ADAPT = ("adapt", "mine.csv", "-o", "mine.lw")
ASK = (*ADAPT, "--ignore", "label", "--classes", "no,yes")


def table(seed, rows=120):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"width": rng.normal(size=rows), "height": rng.normal(size=rows)}).round(4)
    return frame.assign(label=np.where(frame["width"] > frame["height"], "yes", "no"))


@pytest.fixture
def mine(run):
    frame = table(0)
    frame.to_csv("mine.csv", index=False)
    return frame


def saved_labels():
    """The answers and skips in the file, less those that were undone."""
    steps = json.loads(Path("mine.answers.json").read_text())["steps"]
    undone = {step.get("of") for step in steps}
    kept = (step for number, step in enumerate(steps) if number not in undone)
    return [step.get("label") for step in kept if step["do"] in ("answer", "skip")]


@pytest.mark.slow
def test_it_searches_adapts_resumes_and_the_result_can_be_published(run, mine):
    table(1).to_csv("theirs.csv", index=False)
    run("publish", "acme/shapes", "theirs.csv", "--label", "label", "--license", "MIT")
    run(*ADAPT, "--oracle", "label", "--budget", 10)
    result = run(*ADAPT, "--oracle", "label", "--budget", 20, "--json", "--export-labels", "labels.csv")
    assert "Resuming with the 10 answers" in result.stderr
    report, model = json.loads(result.stdout), Model.load("mine.lw")
    assert (report["labels_used"], report["reliance"][0]["name"]) == (20, "acme/shapes@1")
    assert report["estimate"]["low"] < model.score(mine, mine["label"]) > 0.9
    assert [column.name for column in model.manifest.inputs.columns] == ["width", "height"]
    assert [(source.name, source.license) for source in model.manifest.sources] == [("acme/shapes@1", "MIT")]
    assert pd.read_csv("labels.csv")["source"].value_counts().to_dict() == {"inferred": 100, "given": 20}
    assert run("publish", "me/shapes", "mine.csv", "--ignore", "label", "--model", "mine.lw").exit_code == 0


@pytest.mark.parametrize("keep", [(), ("--keep", "shop_id")])
def test_an_id_is_in_the_model_and_its_specification_only_if_kept(run, mine, keep):
    mine.assign(shop_id=range(len(mine))).to_csv("mine.csv", index=False)
    run(*ADAPT, "--oracle", "label", "--budget", 5, *keep)
    model = Model.load("mine.lw")
    assert ("shop_id" in model.feature_names_in_) == (b"shop_id" in model.specification) == bool(keep)


@pytest.mark.slow
def test_the_class_map_is_shown_and_can_be_given(run, mine):
    table(1).replace({"label": {"yes": "wide", "no": "tall"}}).to_csv("theirs.csv", index=False)
    run("publish", "acme/shapes", "theirs.csv", "--label", "label")
    guessed = run(*ADAPT, "--ignore", "label", "--classes", "yes,no", "--budget", 0).stderr
    assert "acme/shapes@1: tall = yes (a guess), wide = no (a guess)." in guessed
    assert "Add --class-map" in guessed and not Path("mine.lw").exists()
    given = run(
        *ADAPT,
        "--ignore",
        "label",
        "--classes",
        "yes,no",
        "--budget",
        0,
        "--class-map",
        "wide=yes",
        "--class-map",
        "tall=no",
    )
    assert "acme/shapes@1: tall = no, wide = yes." in given.stdout and "guess" not in given.stdout
    assert Model.load("mine.lw").score(mine, mine["label"]) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("classes.txt", "weather\r\n\r\nset_alarm\r\n", ["weather", "set_alarm"]),
        (
            "classes.csv",
            "class,description\n01,the forecast\n02,an alarm clock\n02,wake me up\n",
            ["01", "02"],
        ),
        ("classes.csv", "Class;Description\nweather;\nc2;an alarm clock\n", ["weather", "c2"]),
    ],
)
def test_classes_and_their_descriptions_come_from_a_file(run, name, content, expected):
    texts = ["will it rain tomorrow", "wake me at seven", "how hot is it outside", "ring at 6 am please"]
    Path("mine.txt").write_text("\n".join(texts))
    Path(name).write_text(content)
    run("adapt", "mine.txt", "-o", "mine.lw", "--class-file", name, "--budget", 0, "--encoder", "english")
    assert Model.load("mine.lw").predict(texts).tolist() == expected * 2


@pytest.mark.slow
def test_an_empty_market_means_learning_from_scratch(run, mine):
    result = run(*ADAPT, "--oracle", "label", "--budget", 20)
    assert "The market is empty" in result.stderr and "Estimated accuracy" in result.stdout
    assert Model.load("mine.lw").score(mine, mine["label"]) > 0.85


@pytest.mark.slow
def test_regression_with_gaps_in_the_oracle_and_labels_at_the_start(run, mine):
    values = 3 * mine["width"] + 10
    columns = {"label": values.mask(mine.index % 2 == 0), "known": values.head(5)}
    mine.assign(**columns).to_csv("mine.csv", index=False)
    report = json.loads(run(*ADAPT, "--oracle", "label", "--label", "known", "--budget", 15, "--json").stdout)
    assert (report["labels_used"], report["labels_at_start"], report["classes"]) == (15, 5, [])
    assert Model.load("mine.lw").score(mine[["width", "height"]], values) > 0.9


def test_named_classes_take_the_type_of_the_oracles(run, mine):
    mine.assign(label=(mine["label"] == "yes").astype(int)).to_csv("mine.csv", index=False)
    run(*ADAPT, "--oracle", "label", "--classes", "1,0", "--budget", 2, "--strategy", "acmr")
    assert Model.load("mine.lw").classes_.tolist() == [0, 1]


def test_the_terminal_takes_names_numbers_and_commands(run, mine):
    result = run(*ASK, "--budget", 3, input="YES\n\nmabye\n/what\ns\n1\nu\n/add maybe\n/status\n3\n2\n")
    assert saved_labels() == ["yes", None, "maybe", "yes"]
    assert "'mabye' is not a class" in result.stderr and "height" in result.stderr
    assert Model.load("mine.lw").classes_.tolist() == ["maybe", "no", "yes"]


def test_an_old_answer_can_be_corrected(run, mine):
    first = ActiveReuse(mine.drop(columns="label"), classes=["no", "yes"]).ask(1)[0]
    result = run(*ASK, input=f"no\n/fix\n/fix {first} yes\nq\n")
    assert f"The latest: {first} (no)" in result.stderr
    assert saved_labels() == ["no", "yes"] and "with 1 label" in result.stdout


def test_ctrl_c_keeps_the_answers(run, mine, monkeypatch):
    ask = Labeller.ask

    def interrupted_at_the_third(person, n):
        if len(person.answers) == 2:
            raise KeyboardInterrupt
        return ask(person, n)

    monkeypatch.setattr(Labeller, "ask", interrupted_at_the_third)
    result = run(*ASK, input="yes\nno\nyes\n")
    assert (result.exit_code, saved_labels()) == (130, ["yes", "no"])


@pytest.mark.slow
def test_the_encoder_is_remembered_on_resuming_and_next_month(run):
    for name, start in (("may.csv", 0), ("june.csv", 60)):
        rows = [
            (f"the film {n} was {word}", word) for n in range(start, start + 30) for word in ("good", "bad")
        ]
        pd.DataFrame(rows, columns=["text", "truth"]).to_csv(name, index=False)
    may = ("adapt", "may.csv", "-o", "may.lw", "--text", "text", "--oracle", "truth")
    run(*may, "--encoder", "e5", "--budget", 4)
    run(*may, "--budget", 6)
    run("adapt", "june.csv", "-o", "june.lw", "--from", "may.lw", "--oracle", "truth", "--budget", 2)
    for name in ("may.lw", "june.lw"):
        assert [each.name for each in encoders_of([Model.load(name)])] == ["e5"]


def test_a_text_is_shown_as_plain_text(run):
    texts = [f"[bold]review[/bold] number {n} is about \x1b[2J this and that" for n in range(30)]
    pd.DataFrame({"text": texts}).to_parquet("mine.parquet")
    shown = run(
        "adapt", "mine.parquet", "-o", "mine.lw", "--classes", "a,b", "--budget", 1, input="a\n"
    ).stderr
    assert "[bold]review[/bold]" in shown and "\x1b" not in shown


def test_a_picture_is_shown_by_its_path(run, tmp_path):
    (tmp_path / "photos").mkdir()
    for n in range(12):
        Image.new("L", (8, 8), 20 * n).save(tmp_path / "photos" / f"shade{n}.png")
    with Market() as market:
        market.install_image_encoder(pixel_encoder())
    result = run("adapt", "photos", "-o", "mine.lw", "--classes", "dark,light", input="dark\n")
    assert "shade" in result.stderr and Model.load("mine.lw").manifest.inputs.kind == "image"


@pytest.mark.slow
def test_questions_go_out_and_answers_come_back_as_a_sheet(run, mine):
    run(*ASK, "--budget", 12, "--questions", "todo.csv")
    sheet = pd.read_csv("todo.csv")
    sheet.assign(answer=np.where(sheet["width"] > sheet["height"], "yes", "no")).to_csv(
        "todo.csv", index=False
    )
    assert run(*ASK, "--questions", "todo.csv").exit_code == 2
    assert "with 12 labels" in run(*ASK, "--answers", "todo.csv").stdout
    assert Model.load("mine.lw").score(mine, mine["label"]) > 0.8


def test_web_hands_the_session_to_the_page(run, mine, monkeypatch):
    def page(reuse, **options):
        assert (options["budget"], options["port"], options["open_browser"]) == (7, 8123, False)
        reuse.tell({0: "yes"})

    monkeypatch.setattr("learnmart.server.labelling.serve_labelling", page)
    run(*ASK, "--web", "--budget", 7, "--port", 8123, "--no-open")
    assert saved_labels() == ["yes"] and Model.load("mine.lw").manifest.rows == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--oracle", "verdict"), "no column 'verdict'"),
        (("--teacher", "column:old"), "no column 'old' for --teacher"),
        (("--oracle", "label", "--classes", "yes,maybe"), "also holds 'no'"),
        (("--oracle", "label", "--web"), "Give one of them"),
        (("--classes", "yes"), "fewer than two"),
        (("--model", "acme/nothing"), "acme/nothing"),
        (("--export-labels", "mine.csv"), "overwritten"),
        (("--budget", 0), "seems to hold labels"),
        (("--ignore", "label", "--budget", 0), "No class is known"),
        (("--ignore", "label", "--classes", "yes,no", "--budget", 0), "would know nothing"),
    ],
)
def test_bad_input_gets_one_line(run, mine, tmp_path, options, message):
    result = run(*ADAPT, *options)
    assert result.exit_code and message in result.stderr.splitlines()[-1]
    assert not (tmp_path / "mine.lw").exists()


def test_other_data_is_refused(run, mine):
    run(*ADAPT, "--oracle", "label", "--budget", 2)
    table(1).to_csv("mine.csv", index=False)
    result = run(*ADAPT, "--oracle", "label")
    assert result.exit_code == 7 and "data has changed" in result.stderr


@pytest.mark.parametrize("written", ['"late, again",fine', "late, again,fine", "fine, Late,again"])
def test_a_class_may_hold_a_comma(run, written):
    table(0).replace({"yes": "late, again", "no": "fine"}).to_csv("mine.csv", index=False)
    run(*ADAPT, "--oracle", "label", "--budget", 10, "--classes", written)
    assert set(saved_labels()) == {"late, again", "fine"}
