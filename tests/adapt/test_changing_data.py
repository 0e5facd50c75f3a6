"""Answers stay with their rows when the data changes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from learnmart.adapt.active import ActiveReuse
from learnmart.errors import ConflictError, DataError, LearnmartWarning

pytestmark = pytest.mark.filterwarnings("ignore:Answered rows that are no longer")

CLASSES = ["a", "b"]
RELEASED = Path(__file__).parents[1] / "compatibility" / "0.1.0"


@pytest.fixture
def start(tmp_path):
    return lambda X, **options: ActiveReuse(X, classes=CLASSES, state=tmp_path / "state.json", **options)


@pytest.fixture
def frame(patients):
    return patients.X.head(40).assign(ticket=[f"t{n}" for n in range(40)])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("ids", [None, "ticket"])
def test_any_reordering_loss_and_return_of_rows_keeps_each_answer_with_its_row(start, frame, ids, seed):
    rng, told = np.random.default_rng(seed), {}
    for kept in (30, 25, 35, 40):
        rows = frame.iloc[rng.permutation(40)[:kept]]
        reuse = start(rows if ids else rows.drop(columns="ticket"), ids=ids)
        names = rows["ticket"].tolist()
        assert {names[row]: label for row, label in reuse.answers.items()} == {
            name: label for name, label in told.items() if name in names
        }
        assert reuse.absent == len(told.keys() - set(names)) == len(told) - reuse.labels_used
        answers = {int(row): str(rng.choice(CLASSES)) for row in rng.choice(kept, 8)}
        reuse.tell(answers)
        told |= {names[row]: label for row, label in answers.items()}


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows[rows.columns[::-1]].rename(columns=str.upper),
        lambda rows: rows.assign(note=np.sqrt(np.arange(len(rows)))),
        lambda rows: rows.assign(age=[float(f"{age:.15g}") for age in rows["age"]]),
        lambda rows: pd.concat([rows, rows.head(1).assign(age="unknown")], ignore_index=True),
    ],
    ids=["columns reordered", "column added", "saved by a spreadsheet", "a word among numbers"],
)
@pytest.mark.filterwarnings("ignore:Since the last run")
def test_a_table_saved_otherwise_keeps_its_answers(start, frame, change):
    rows, answers = frame.drop(columns="ticket"), dict.fromkeys(range(20), "a")
    start(rows).tell(answers)
    assert start(change(rows)).answers == answers


def test_a_corrected_row_keeps_its_answer_by_id_and_is_new_without(start, frame):
    start(frame, ids="ticket").tell({0: "a", 1: "b"})
    corrected = frame.assign(age=frame["age"].mask(frame.index == 0, 99))
    assert start(corrected, ids="ticket").answers == {0: "a", 1: "b"}
    without = start(corrected.drop(columns="ticket"))
    assert (without.answers, without.absent) == ({1: "b"}, 1)
    table = without.answer_table().set_index("id")
    assert table.loc["t0", "answer"] == "a" and table.loc["t0", ["row", "age"]].isna().all()


def test_equal_rows_count_once_and_repeated_or_missing_ids_go_by_content(start):
    texts, ids = ["red fox", "red fox", "blue jay", "old owl", "wet cod"], [1, 2, 7, 7, None]
    with pytest.warns(LearnmartWarning, match="3 rows have no id or share one"):
        start(texts, ids=ids).tell({1: "a", 3: "b", 4: "a"})
        assert start(texts[::-1], ids=ids[::-1]).answers == {3: "a", 1: "b", 0: "a"}
    assert start(["red fox", "blue jay", "old owl"], ids=[1, 7, 8]).answers == {2: "b"}
    tripled = start(texts * 3)
    assert (tripled.labels_used, tripled.ask(9)) == (3, [2])
    with pytest.raises(DataError, match="5 rows but 2 ids"):
        start(texts, ids=[1, 2])


def test_keys_never_change():
    """Stored answers would be lost if they did."""
    table = ActiveReuse(pd.DataFrame({"size": [1.5, None], "kind": ["x", "y"]}), labels=["a", "b"])
    assert table.answer_table()["key"].tolist() == ["de2f72a7af264f31", "9a2dd2a8ab4ff685"]
    assert ActiveReuse(["a b", "a  b\n"], labels=["a", "b"]).answer_table()["key"].tolist() == [
        "c8687a08aa5d6ed2",
        "c8687a08aa5d6ed2.1",
    ]


@pytest.mark.filterwarnings("ignore:Some rows are all alike")
@pytest.mark.parametrize("restart", [False, True])
def test_a_picture_that_is_moved_away_stops_neither_the_model_nor_a_restart(start, tmp_path, restart):
    paths = [tmp_path / f"{n}.png" for n in range(24)]
    for n, path in enumerate(paths):
        Image.new("L", (8, 8), 10 * n).save(path)
    reuse = start(paths, encoder="pixels")
    reuse.tell({0: "a", 23: "b", 22: "b"})
    for gone in (paths[5], paths[22]):
        gone.rename(gone.with_suffix(".moved"))
    if restart:
        with pytest.warns(LearnmartWarning, match="5.png and 1 more"):
            reuse = start(paths, encoder="pixels")
        assert (reuse.answers, reuse.absent) == ({0: "a", 23: "b"}, 1) and not {5, 22} & {*reuse.ask(30)}
    assert reuse.model().classes_.tolist() == CLASSES and reuse.unreadable() == [5, 22]
    assert reuse.predictions()[5] is None and reuse.predictions()[6] in CLASSES
    paths[22] = paths[22].with_suffix(".moved")
    assert start(paths[6:], encoder="pixels").answers == {17: "b", 16: "b"}


def test_released_answers_migrate_and_then_outlast_a_reordering(tmp_path):
    state = Path(shutil.copy(RELEASED / "answers.json", tmp_path))
    texts = pd.read_csv(RELEASED / "reviews.csv").iloc[:, 0].tolist()
    released = state.read_bytes()
    told = {step["row"]: step["label"] for step in json.loads(released)["steps"] if step["label"]}
    with pytest.raises(ConflictError, match="Run once with the data as it was"):
        ActiveReuse(texts[::-1], state=state)
    assert state.read_bytes() == released

    reuse = ActiveReuse([*texts, "a new review"], state=state)
    assert (reuse.answers, reuse.skipped, json.loads(state.read_text())["format"]) == (told, [17], 2)
    assert {(each.by, each.at) for each in reuse.records()} == {("", None)}
    assert reuse.labeller("guest").undo() is None and reuse.undo() == 17
    assert ActiveReuse(texts[::-1], state=state).answers == {29 - row: told[row] for row in told}

    sheet = tmp_path / "todo.csv"
    sheet.write_text(f"question,answer\nq{json.loads(released)['fingerprint'][:6]}-3,positive\n")
    reuse = ActiveReuse(texts, state=state)
    assert (reuse.import_answers(sheet), reuse.answers[3]) == (1, "positive")
