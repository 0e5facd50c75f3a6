"""Questions to Label Studio and back. `make test-label-studio` also runs them through a real one."""

import json
from datetime import UTC, datetime
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from learnmart import ActiveReuse, LearnmartWarning
from learnmart.encoders.pictures import pixel_encoder
from learnmart.errors import DataError, UsageError
from tests.harness.label_studio import PROGRAM, label_studio

ODD = ["007", "NA", 'a "<b>" & c', "$5, or\nmore", "=1+1", "naïve"]


def tasks_of(reuse, path, count=12):
    rows = reuse.export_questions(path, count)
    return rows, json.loads(path.read_text())


def choices_in(path):
    return [each.get("value") for each in ElementTree.parse(path.with_suffix(".xml")).iter("Choice")]


def annotation(label, by=1, minute=0, **more):
    result = [{"from_name": "answer", "type": "choices", "value": {"choices": [label]}}] if label else []
    return {"completed_by": by, "result": result, "updated_at": f"2026-03-01T10:0{minute}:00Z", **more}


def test_tasks_have_predictions_except_for_the_estimates_rows(reviews, patients, tmp_path):
    for case, key in ((reviews, "choices"), (patients, "number")):
        reuse = ActiveReuse(case.X, [case.model])
        rows, tasks = tasks_of(reuse, tmp_path / f"{key}.json", 20)
        assert ["predictions" not in task for task in tasks] == list(map(reuse.is_blind, rows))
        shown = {
            row: task["predictions"][0]
            for row, task in zip(rows, tasks, strict=True)
            if "predictions" in task
        }
        said = np.ravel([each["result"][0]["value"][key] for each in shown.values()]).tolist()
        expected = reuse.predictions()[list(shown)].tolist()
        assert said == (expected if key == "choices" else pytest.approx(expected, rel=1e-4))
        assert 0 < len(said) < 20
        assert not set(rows) & set(reuse.export_questions(tmp_path / "next.json", 20))
    blank = ActiveReuse(patients.X, classes=["a", "b"])
    assert not any("predictions" in task for task in tasks_of(blank, tmp_path / "blank.json")[1])
    with pytest.raises(UsageError, match="Name at least two"):
        (unnamed := ActiveReuse(patients.X)).export_questions(tmp_path / "none.json", 5)
    assert not unnamed.held and not (tmp_path / "none.json").exists()


def test_an_export_brings_who_and_when_and_never_overwrites(reviews, tmp_path):
    reuse = ActiveReuse(reviews.X, [reviews.model])
    rows, tasks = tasks_of(reuse, path := tmp_path / "tasks.json")
    reuse.tell({rows[3]: "negative"})
    for task, annotations in zip(
        tasks,
        [
            [annotation("positive", {"id": 4, "email": "ann@example.com"})],
            [
                annotation("positive", 2, minute=5),
                annotation("negative"),
                annotation("positive", 3, minute=6),
            ],
            [annotation("positive", was_cancelled=True)],
            [annotation("positive")],
            [annotation(None, was_cancelled=True), annotation("negative", 2)],
        ],
        strict=False,
    ):
        task["annotations"] = annotations
    tasks.append({"data": {"text": "from elsewhere"}, "annotations": [annotation("positive")]})
    path.write_text(json.dumps(tasks), encoding="utf-16")
    with pytest.warns(LearnmartWarning, match="Left out 1 annotations"):
        first, again = reuse.import_sheet(path), reuse.import_sheet(path)
    assert (first.new, set(first.conflicts), again.new, again.known) == (6, {rows[1], rows[3]}, 0, 6)
    assert [reuse.answers.get(row) for row in rows[:5]] == [
        "positive",
        "positive",
        None,
        "negative",
        "negative",
    ]
    assert reuse.skipped == [rows[2]] and sum(reuse.held.values()) == 7
    (record,) = reuse.records(rows[0])
    assert (record.by, record.at) == ("ann@example.com", datetime(2026, 3, 1, 10, tzinfo=UTC))
    assert all(each.suggested != reuse.is_blind(each.row) for each in reuse.records() if "Studio" in each.by)


@pytest.mark.parametrize("order", [1, -1])
def test_an_annotation_counts_once_however_it_was_exported(reviews, tmp_path, order):
    reuse = ActiveReuse(reviews.X, classes=["negative", "positive"])
    rows, tasks = tasks_of(reuse, path := tmp_path / "tasks.json", 2)
    for minute, by in enumerate([4, {"id": 4, "email": "ann@example.com"}][::order]):
        tasks[0]["annotations"] = [annotation("positive", by, minute, id=71)]
        tasks[1]["annotations"] = [annotation(["positive", "negative"][minute], by, minute, id=72)]
        path.write_text(json.dumps(tasks))
        imported = reuse.import_sheet(path)
    assert (imported.known, imported.corrected, imported.conflicts) == (1, 1, ())
    assert [len(reuse.records(row)) for row in rows] == [1, 1] and reuse.answers[rows[1]] == "negative"


def test_a_taxonomy_gives_its_leaf(reviews, tmp_path):
    reuse = ActiveReuse(reviews.X, classes=["negative", "positive"])
    rows, tasks = tasks_of(reuse, path := tmp_path / "tasks.json", 1)
    result = {"from_name": "answer", "type": "taxonomy", "value": {"taxonomy": [["Tone", "positive"]]}}
    path.write_text(json.dumps([tasks[0] | {"annotations": [{"id": 1, "result": [result]}]}]))
    reuse.import_answers(path)
    assert reuse.answers == {rows[0]: "positive"}


@pytest.mark.parametrize(
    ("annotations", "cause"),
    [
        ([], "holds no annotations"),
        ([annotation("neutral")], "neutral"),
        (
            [{"result": [{"type": "choices", "value": {"choices": ["positive", "negative"]}}]}],
            "several classes",
        ),
        ([{"result": [{"type": "rating", "from_name": "stars", "value": {}}]}], "holds 'rating stars'"),
        ([{"result": [7]}], "not as Label Studio exports it"),
    ],
)
def test_a_bad_export_names_its_fault_and_records_nothing(reviews, tmp_path, annotations, cause):
    reuse = ActiveReuse(reviews.X, classes=["negative", "positive"])
    tasks = tasks_of(reuse, path := tmp_path / "tasks.json", 2)[1]
    tasks[0]["annotations"], tasks[1]["annotations"] = annotations and [annotation("positive")], annotations
    path.write_text(json.dumps(tasks))
    with pytest.raises(DataError, match=cause):
        reuse.import_answers(path)
    assert not reuse.answers


@pytest.mark.slow
def test_the_command_takes_a_csv_export_that_a_spreadsheet_has_saved(run, reviews):
    pd.DataFrame({"text": reviews.X}).to_csv("mine.csv", index=False)
    Path("classes.csv").write_text(
        pd.DataFrame({"class": ODD, "description": "it's <so>"}).to_csv(index=False)
    )
    adapt = ("adapt", "mine.csv", "--class-file", "classes.csv", "--budget", 6, "-o", "mine.lw")
    assert "tasks.xml as its labelling setup" in run(*adapt, "--questions", "tasks.json").stderr
    flat = pd.DataFrame(task["data"] for task in json.loads(Path("tasks.json").read_text()))
    flat = flat.assign(
        answer=choices_in(Path("tasks.json")), annotator=3, annotation_id=range(6), lead_time=1.5
    )
    flat.assign(updated_at="01.03.2026 10:00").to_csv(
        "export.csv", sep=";", index=False, encoding="utf-8-sig"
    )
    assert "6 new" in run(*adapt, "--answers", "export.csv", "--export-answers", "all.jsonl").stderr
    table = pd.read_json("all.jsonl", lines=True, dtype=False)
    assert set(table["label"]) == set(ODD) and set(table["by"]) == {"Label Studio user 3"}
    Path("tasks.json").unlink()
    assert "would replace tasks.xml" in run(*adapt, "--questions", "tasks.json").stderr


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    if not PROGRAM.exists():
        pytest.skip("Label Studio is not installed; `make test-label-studio` runs this.")
    with label_studio(tmp_path_factory.mktemp("studio")) as client:

        def call(method, path, **request):
            response = client.request(method, f"/api{path}", **request)
            assert response.is_success, response.text
            return response

        yield call


@pytest.mark.slow
@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("kind", ["text", "table", "image"])
def test_a_real_label_studio_takes_the_tasks_and_every_export_comes_back(
    studio, reviews, patients, tmp_path, kind, task
):
    pictures = np.random.default_rng(0).integers(256, size=(60, 200, 200, 3), dtype=np.uint8)
    texts = [f'{text}, "$text"\n<b>é' for text in reviews.X]
    X = {"text": texts, "table": patients.X.assign(answer=None, question="x"), "image": pictures}[kind]
    classes, truth = (ODD, ODD) if task == "classification" else (None, [0, -2.5, 3, 1e6, 0.125, 7])

    def session():
        options = {"encoder": pixel_encoder(8)} if kind == "image" else {}
        return ActiveReuse(X, classes=classes, task=task, labels=dict(enumerate(truth)), **options)

    rows, tasks = tasks_of(session(), path := tmp_path / "tasks.json")
    setup = {"title": f"{kind} {task}", "label_config": path.with_suffix(".xml").read_text()}
    project = f"/projects/{studio('POST', '/projects/', json=setup).json()['id']}"
    made = studio(
        "POST", f"{project}/import?return_task_ids=true", files={"file": (path.name, path.read_bytes())}
    ).json()
    assert made["prediction_count"] == sum("predictions" in each for each in tasks) > 0
    other = studio(
        "POST", "/users/", json={"email": f"{made['task_ids'][0]}@example.com", "username": kind + task}
    ).json()["id"]
    values = [{"choices": [each]} for each in choices_in(path)] or [{"number": each} for each in truth]

    def annotate(place, value, **more):
        result = [{"from_name": "answer", "to_name": kind, "type": next(iter(value)), "value": value}]
        studio("POST", f"/tasks/{made['task_ids'][place]}/annotations/", json={"result": result, **more})

    for place, value in enumerate(values):
        annotate(place, value)
    annotate(0, values[1], completed_by=other)
    annotate(6, values[0], was_cancelled=True)
    together = session()
    for form, name in {"JSON": "a.json", "JSON_MIN": "b.json", "CSV": "c.csv", "TSV": "d.tsv"}.items():
        asked = {"exportType": form, "download_all_tasks": "true"}
        (export := tmp_path / name).write_bytes(studio("GET", f"{project}/export", params=asked).content)
        imported = (reuse := session()).import_sheet(export)
        assert (imported.new, imported.conflicts) == (7, (rows[0],))
        assert [reuse.answers.get(row) for row in rows[:7]] == [*truth, None]
        assert reuse.skipped == [rows[6]] * (form == "JSON")  # the others leave cancelled annotations out
        assert len({each.by for each in reuse.records(rows[0])}) == 2
        assert all(each.suggested != reuse.is_blind(row) for row in rows for each in reuse.records(row))
        assert together.import_sheet(export).new == 7 * (form == "JSON")
