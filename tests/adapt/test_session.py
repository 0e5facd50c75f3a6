import json
import multiprocessing
import os
import signal

import numpy as np
import pandas as pd
import pytest

from learnmart.adapt.active import ActiveReuse
from learnmart.errors import ConflictError, DataError, FormatError, LimitError, StorageError, UsageError

CLASSES = ["negative", "positive"]
forking = pytest.mark.skipif(os.name != "posix", reason="needs fork")


@pytest.fixture
def start(reviews, tmp_path):
    def open_session(**options):
        defaults = {
            "X": reviews.X,
            "models": [reviews.model],
            "classes": CLASSES,
            "state": tmp_path / "state.json",
        }
        return ActiveReuse(**defaults | options)

    return open_session


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["auto", "acmr"])
def test_a_resumed_session_goes_on_exactly_as_an_unbroken_one(start, reviews, answer, strategy):
    unbroken = start(state=None, strategy=strategy)
    rows = answer(unbroken, reviews.y, 14)
    assert answer(start(strategy=strategy), reviews.y, 9) == rows[:9]
    resumed = start(strategy=strategy)
    assert answer(resumed, reviews.y, 5) == rows[9:]
    assert resumed.model().manifest == unbroken.model().manifest


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["auto", "acmr"])
def test_asking_twice_gives_the_same_rows_and_undo_gives_them_back(start, reviews, answer, strategy):
    reuse = start(strategy=strategy)
    answer(reuse, reviews.y, 5)
    rows = reuse.ask(4)
    assert rows == reuse.ask(4) and len(set(rows) - set(reuse.answers)) == 4
    reuse.tell({rows[0]: "negative"})
    reuse.skip(rows[1])
    assert not set(rows[:2]) & set(reuse.ask(200))
    assert [reuse.undo(), reuse.undo()] == [rows[1], rows[0]]
    assert reuse.ask(4) == rows


def test_a_correction_costs_nothing_and_can_be_undone(start):
    reuse = start()
    assert reuse.undo() is None
    reuse.tell({3: "negative", 7: "negative"})
    reuse.tell({3: " Positive"})
    assert (reuse.answers, reuse.labels_used) == ({3: "positive", 7: "negative"}, 2)
    assert (reuse.undo(), reuse.answers[3]) == (3, "negative")


def test_a_class_added_midway_is_learnt_and_kept(start, reviews, answer):
    texts = [*reviews.X, *(f"parcel courier late delivery {n}" for n in range(20))]
    reuse = start(X=texts)
    answer(reuse, [*reviews.y, *["negative"] * 20], 2)
    with pytest.raises(DataError, match="add the class"):
        reuse.tell({205: "shipping"})
    reuse.add_class("shipping")
    reuse.tell(dict.fromkeys(range(200, 205), "shipping"))
    model = start(X=texts).model()
    assert model.classes_.tolist() == [*CLASSES, "shipping"]
    assert model.predict(["late parcel delivery courier", "superb lovely"]).tolist() == [
        "shipping",
        "positive",
    ]


def test_undeclared_classes_follow_the_models_and_then_the_answers(start):
    reuse = start(classes=None)
    assert reuse.classes == CLASSES
    reuse.tell({0: "short", 1: "long"})
    assert reuse.classes == ["short", "long"]


def test_it_works_with_no_models_no_classes_and_then_one(start, reviews):
    reuse = start(models=[], classes=None)
    (row,) = reuse.ask(1)
    with pytest.raises(UsageError, match="No class is known"):
        reuse.model()
    reuse.tell({row: "spam"})
    assert set(reuse.model().predict(reviews.X)) == {"spam"}
    assert "one class" in reuse.status().advice
    assert reuse.ask(1) != [row]


@pytest.mark.parametrize("form", [dict, list, pd.Series])
def test_labels_at_the_start_are_used_kept_and_free(start, reviews, form):
    known = dict(enumerate(reviews.y[:80]))
    labels = known if form is dict else form([known.get(row) for row in range(200)])
    reuse = start(models=[], labels=labels)
    assert (reuse.status().labels_at_start, reuse.labels_used, reuse.undo()) == (80, 0, None)
    assert min(reuse.ask(20)) >= 80
    assert reuse.model().score(reviews.X[80:], reviews.y[80:]) > 0.8
    assert start().answers == known


def test_an_exhausted_pool_says_so(start, reviews, answer):
    reuse = start(X=reviews.X[:12] * 3)
    reuse.skip(0)
    answer(reuse, reviews.y[:12] * 3, 11)
    status = reuse.status()
    assert (reuse.ask(3), status.exhausted, status.skipped, status.estimate.rows) == ([], True, 1, 11)


def test_texts_with_no_word_in_common_are_all_asked(answer):
    reuse = ActiveReuse(["one fish", "two birds", "one fish", "six cats"], classes=["a", "b"])
    assert sorted(reuse.ask(9)) == [0, 1, 3]
    answer(reuse, "abab", 2)
    assert not reuse.status().exhausted


@pytest.mark.slow
def test_the_status_follows_an_easy_task_until_it_settles(answer):
    labels = np.arange(300) % 2
    reuse = ActiveReuse(np.random.default_rng(0).normal(size=(300, 4)) + 6 * labels[:, None], classes=[0, 1])
    answer(reuse, labels, 20)
    assert not reuse.status().settled
    reuse.tell({row: labels[row] for row in reuse.ask(80)})
    status = reuse.status()
    assert status.settled and "stopped helping" in status.advice
    assert (
        status.history[-1] == status.estimate and status.estimate.value > 0.98 and status.estimate.high == 1
    )
    assert [each.labels for each in status.history][-3:] == [65, 95, 100]
    assert status.history[0].low < status.estimate.low < 0.98


@pytest.mark.parametrize(
    "answers",
    [
        {200: "positive"},
        {-1: "positive"},
        {"1": "positive"},
        {1: "postive"},
        {1: None},
        {1: np.nan},
        {1: ["a"]},
    ],
)
def test_one_bad_answer_records_none(start, answers):
    reuse = start()
    with pytest.raises((DataError, UsageError)):
        reuse.tell({0: "negative"} | answers)
    assert reuse.answers == {}


@pytest.mark.parametrize("label", ["many", "inf", 1e300, ""])
def test_regression_takes_only_numbers(patients, label):
    reuse = ActiveReuse(patients.X, [patients.model])
    reuse.tell({0: " 3.5", 1: np.int64(4)})
    with pytest.raises(DataError):
        reuse.tell({2: label})
    assert reuse.answers == {0: 3.5, 1: 4.0}


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"strategy": "best"}, UsageError),
        ({"classes": "ab"}, UsageError),
        ({"task": "regression"}, UsageError),
        ({"seed": -1}, UsageError),
        ({"models": ["acme/reviews"]}, UsageError),
        ({"labels": ["positive"]}, DataError),
        ({"classes": range(2000)}, LimitError),
    ],
)
def test_bad_arguments_are_refused(start, options, error):
    with pytest.raises(error):
        start(**options)


def test_a_folder_cannot_hold_the_answers(start, tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(StorageError, match="Name a file"):
        start(state=tmp_path / "folder")


def test_other_data_is_noticed_and_the_answers_are_left_alone(start, reviews):
    start().tell({0: "positive"})
    with pytest.raises(ConflictError, match="data has changed"):
        start(X=[f"other {text}" for text in reviews.X])
    with pytest.raises(ConflictError, match="for classification"):
        start(classes=None, task="regression")
    assert start().answers == {0: "positive"}


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda log: log | {"format": 3}, "newer"),
        (lambda log: log | {"steps": [{"row": 200, "label": "positive"}]}, "damaged"),
        (
            lambda log: log | {"steps": [*log["steps"], {"do": "set", "values": {"task": "regression"}}]},
            "damaged",
        ),
        (lambda log: [log], "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(start, tmp_path, edit, message):
    start().tell({0: "positive"})
    path = tmp_path / "state.json"
    path.write_text(json.dumps(edit(json.loads(path.read_text()))))
    with pytest.raises(FormatError, match=message):
        start()


def tell_each(reuse, rows, then_die=False):
    for row in rows:
        reuse.tell({row: "positive"})
    if then_die:
        os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.slow
@forking
def test_two_processes_lose_and_duplicate_nothing_even_when_killed(start, tmp_path):
    reuse = start()
    workers = [
        multiprocessing.get_context("fork").Process(target=tell_each, args=(reuse, rows, True))
        for rows in (range(30), range(20, 50))
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [-signal.SIGKILL] * 2
    assert sorted(reuse.answers) == list(range(50))
    steps = json.loads((tmp_path / "state.json").read_text())["steps"]
    assert sum(step["do"] == "answer" for step in steps) == 50
    assert min(reuse.ask(5)) >= 50
