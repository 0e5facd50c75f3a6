"""Several people at once: their rows, the budget, undo, disagreement and the classes."""

import json
import multiprocessing
import os
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from learnmart.adapt.active import ActiveReuse
from learnmart.errors import BudgetError, ConflictError, DataError, LearnmartWarning, StorageError, UsageError
from learnmart.labels.records import Reply

CLASSES = ["negative", "positive"]


@pytest.fixture
def start(reviews, tmp_path):
    def open_session(**options):
        defaults = {"models": [reviews.model], "classes": CLASSES, "state": tmp_path / "state.json"}
        return ActiveReuse(reviews.X, **defaults | options)

    return open_session


def team(reuse):
    return reuse, reuse.labeller("ann"), reuse.labeller("bob")


def test_each_gets_other_rows_until_a_hold_ends(start, monkeypatch):
    reuse, ann, bob = team(start())
    hers, his = ann.ask(3), list(bob.hand_out(3))
    assert len({*hers, *his, *reuse.labeller("ann", "phone").ask(3), *reuse.ask(3)}) == 12
    assert start().labeller("ann").ask(3) == hers and reuse.held == {"ann": 6, "bob": 3}
    later = datetime.now(UTC) + timedelta(minutes=11)
    monkeypatch.setattr("learnmart.labels.log.now", lambda: later)
    assert reuse.held == {"bob": 3} and set(reuse.ask(200)) == set(range(200)) - set(his)
    assert (bob.release(everywhere=True), reuse.held) == (3, {})


def test_the_budget_is_stored_and_what_is_held_is_promised(start):
    reuse, ann, bob = team(start(budget=5))
    hers, his = ann.ask(3), bob.ask(3)
    assert (len(his), reuse.labeller("cy").ask(), reuse.ask()) == (2, [], [])
    with pytest.raises(BudgetError, match="held by others"):
        reuse.labeller("cy").tell({199: "negative"})
    ann.tell(dict.fromkeys(hers, "negative"))
    bob.tell(dict.fromkeys(his, "negative"))
    ann.tell({hers[0]: "positive"})
    with pytest.raises(BudgetError, match="is spent"):
        ann.tell({hers[1]: "positive", 199: "negative"})
    assert (reuse.labels_used, reuse.answers[hers[1]]) == (5, "negative")
    reuse.set_budget(15)
    assert [start(budget=5).budget, start().budget, start(budget=8).budget] == [15, 15, 8]


def test_advice_fits_a_small_budget(start, reviews, answer):
    reuse = start(budget=12)
    answer(reuse, reviews.y, 8)
    assert "the budget has 4 labels left" in reuse.status().advice
    answer(reuse, reviews.y, 4)
    assert "budget is spent" in reuse.status().advice


def label_all(reuse, name, truth, told):
    person = reuse.labeller(name)
    while rows := person.ask():
        person.tell({rows[0]: truth[rows[0]]})
        os.write(told, b"%d\n" % rows[0])


@pytest.mark.slow
def test_threads_end_on_the_budget_with_no_row_twice(start, reviews, tmp_path):
    reuse = start(budget=24)
    with (tmp_path / "told").open("ab") as told, ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda name: label_all(reuse, name, reviews.y, told.fileno()), "abcd"))
    rows = (tmp_path / "told").read_text().split()
    assert len(rows) == len(set(rows)) == len(start().records()) == reuse.labels_used == 24


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_processes_that_are_killed_lose_and_double_nothing(start, reviews, tmp_path):
    reuse, rng = start(budget=60), np.random.default_rng(0)
    reuse.predictions()  # which ends the encoding, whose thread could hold a lock across the fork
    with (tmp_path / "told").open("ab") as told:
        while reuse.labels_used < 60:
            jobs = ((reuse, name, reviews.y, told.fileno()) for name in "abc")
            workers = [
                multiprocessing.get_context("fork").Process(target=label_all, args=job) for job in jobs
            ]
            before = reuse.labels_used
            for worker in workers:
                worker.start()
            while reuse.labels_used < min(before + 8, 60):
                time.sleep(rng.uniform(0, 0.02))
            for worker in workers:
                worker.kill()
                worker.join()
    rows, reuse = list(map(int, (tmp_path / "told").read_text().split())), start()
    assert len(rows) == len(set(rows)) and set(rows) <= set(reuse.answers) and len(reuse.records()) == 60


def test_a_write_cut_at_any_byte_leaves_the_earlier_answers(start, tmp_path):
    reuse, path = start(), tmp_path / "state.json"
    reuse.tell({0: "negative"})
    before = len(path.read_bytes()) - len("]}\n")
    reuse.labeller("ann").tell({1: "positive", 2: "positive"})
    whole = path.read_bytes()
    for cut in [*range(before, len(whole) - 6, 9), *range(len(whole) - 6, len(whole))]:
        path.write_bytes(whole[:cut])
        assert len(reuse.answers) == (3 if cut >= len(whole) - 3 else 1)
        reuse.tell({5: "negative"})
        assert json.loads(path.read_bytes())["steps"][-1]["label"] == "negative"


def test_a_full_disk_records_nothing_and_an_answer_does_not_rewrite_the_file(start, tmp_path, monkeypatch):
    reuse, path = start(), tmp_path / "state.json"
    inode, before = path.stat().st_ino, path.read_bytes()
    with monkeypatch.context() as patch, pytest.raises(StorageError, match="No space"):
        patch.setattr(os, "fsync", lambda _: (_ for _ in ()).throw(OSError(28, "No space left")))
        reuse.tell({0: "negative"})
    assert (reuse.answers, path.read_bytes()) == ({}, before)
    reuse.tell({0: "negative"})
    assert path.stat().st_ino == inode and path.read_bytes().startswith(before[:-3])


def test_undo_and_redo_take_only_ones_own(start):
    reuse, ann, bob = team(start())
    (row,) = ann.ask()
    ann.tell({row: "negative"})
    ann.add_class("postive")
    bob.tell({198: "positive", 199: "positive"})
    assert str(ann.undo()) == "adding the class 'postive'" and reuse.model().classes_.tolist() == CLASSES
    assert (ann.undo().rows, ann.undo(), ann.ask(), len(reuse.answers)) == ((row,), None, [row], 2)
    assert [start().labeller("ann").redo().action, ann.redo().action, ann.redo()] == ["answer", "add", None]
    assert (bob.undo().rows, reuse.answers) == ((198, 199), {row: "negative"})
    bob.tell({7: "postive"})
    assert bob.redo() is None
    with pytest.raises(ConflictError, match="bob has used the class"):
        ann.undo()
    record = reuse.records(7)[0]
    assert record.by == "bob" and abs(datetime.now(UTC) - record.at) < timedelta(minutes=5)


@pytest.mark.parametrize("seed", range(5))
def test_any_changes_are_undone_and_redone_exactly(start, seed):
    rng, (reuse, ann, _) = np.random.default_rng(seed), team(start(classes=[*CLASSES, "c", "d", "e"]))
    states = []
    for turn in range(25):
        before, classes = (reuse.answers, reuse.skipped, reuse.classes, reuse.labels_used), reuse.classes
        revision, row = reuse.revision, int(rng.integers(12))
        one, other = (classes[at] for at in rng.permutation(len(classes))[:2])
        match rng.integers(9 if len(classes) > 2 else 7):
            case 4:
                ann.skip(row)
            case 5:
                ann.add_class(f"class {turn}")
            case 6:
                ann.rename_class(one, f"name {turn}")
            case 7:
                ann.merge_classes([one, other], rng.choice([other, f"both {turn}"]))
            case 8:
                ann.remove_class(one)
            case _:
                ann.tell({row: one, row + 1: other})
        states += [before] * (reuse.revision != revision)
    states.append((reuse.answers, reuse.skipped, reuse.classes, reuse.labels_used))
    for move, expected in ((ann.undo, states[-2::-1]), (ann.redo, states[1:])):
        for state in expected:
            assert move() and (reuse.answers, reuse.skipped, reuse.classes, reuse.labels_used) == state
        assert move() is None


def test_a_renamed_class_carries_its_answers_its_models_and_its_old_name(start, reviews):
    row = reviews.y.index("negative", 2)
    reuse, ann, _ = team(start(labels={row: "negative"}, positive="negative"))
    ann.rename_class("negative", "bad")
    for session in (reuse, start(labels={row: "negative"}, positive="negative")):
        assert (session.classes, session.answers) == (["bad", "positive"], {row: "bad"})
        assert session.model().score(reviews.X, [y.replace("negative", "bad") for y in reviews.y]) > 0.85
        assert session.target.positive == "bad"
    with pytest.raises(UsageError, match="already a class"):
        ann.rename_class("bad", "Positive")
    ann.add_class("odd", "neither one nor the other")
    ann.tell({1: "odd"})
    assert start().descriptions == {"odd": ["neither one nor the other"]}
    ann.remove_class("odd")
    assert (start().classes, reuse.labels_used) == (["bad", "positive"], 0) and 1 in reuse.ask(200)


def test_an_overlap_gives_agreement_and_keeps_conflicts(start, reviews):
    reuse, ann, bob = team(start(overlap=0.5))
    hers = ann.ask(20)
    ann.tell({row: reviews.y[row] for row in hers})
    his = bob.ask(20)
    shared = [row for row in his if row in hers]
    assert 4 < len(shared) < 16 and not set(reuse.labeller("cy").ask(20)) & set(shared)
    wrong = CLASSES[reviews.y[shared[0]] == "negative"]
    bob.tell({row: reviews.y[row] for row in his} | {shared[0]: wrong})
    assert (reuse.labels_used, reuse.conflicts, reuse.answers[shared[0]]) == (
        40,
        shared[:1],
        reviews.y[shared[0]],
    )
    assert (reuse.agreement().rows, reuse.agreement().share) == (len(shared), 1 - 1 / len(shared))
    first = reuse.review()[0]
    assert (first.reason, [each.by for each in first.answers]) == ("conflict", ["ann", "bob"])
    table = reuse.answer_table()
    assert table.loc[table["conflict"], "text"].tolist() == [reviews.X[shared[0]]] * 2
    ann.settle({shared[0]: wrong})
    assert (reuse.conflicts, reuse.answers[shared[0]], reuse.labels_used) == ([], wrong, 40)
    assert len(reuse.records(shared[0])) == 3 and shared[0] not in [each.row for each in reuse.review()]


@pytest.mark.parametrize(("task", "alpha"), [("classification", 0.743), ("regression", 0.849)])
def test_alpha_is_that_of_krippendorffs_worked_example(patients, task, alpha):
    reuse = ActiveReuse(patients.X, task=task)
    for name, said in enumerate(["123321412...", "1233224125.3", ".3332342251.", "12332441251."]):
        reuse.labeller(str(name)).tell({row: int(each) for row, each in enumerate(said) if each != "."})
    assert round(reuse.agreement().alpha, 3) == alpha


@pytest.mark.slow
def test_the_review_list_starts_with_the_wrong_answers(start, reviews, patients):
    reuse = start(labels=dict(enumerate(reviews.y[:60])))
    plain = np.argsort(reviews.model.predict_proba(reviews.X[:60])[:, 0])[[1, 5, -3]].tolist()
    reuse.tell({row: CLASSES[reviews.y[row] == "negative"] for row in plain})
    doubted = {each.row: each.suggestion for each in reuse.review(5)}
    assert all(doubted[row] == reviews.y[row] for row in plain)
    values = dict(enumerate(patients.y[:40])) | {9: 10 * patients.y[9]}
    assert ActiveReuse(patients.X, labels=values).review(1)[0].row == 9


def test_sheets_differ_and_an_import_overwrites_nobody_else(start, tmp_path):
    reuse, sheets = start(budget=9), [tmp_path / "ann.csv", tmp_path / "bob.csv"]
    hers, his = (reuse.export_questions(path, 5, by=path.stem) for path in sheets)
    assert (len(his), set(hers) & set(his)) == (4, set())
    sheet = pd.read_csv(sheets[0])
    sheet.assign(answer=["negative"] * 4 + [None]).to_csv(sheets[0], index=False)
    assert (reuse.import_answers(sheets[0]), reuse.labellers, reuse.held) == (4, {"ann": 4}, {"bob": 4})
    reuse.labeller("ann").tell({hers[1]: "positive"})
    assert reuse.import_sheet(sheets[0]).known == 4 and reuse.answers[hers[1]] == "positive"
    sheet.assign(answer=["positive"] + [None] * 4).to_csv(sheets[0], index=False)
    with pytest.warns(LearnmartWarning, match="1 in conflict"):
        reuse.import_answers(sheets[0], by="cy")
    assert (reuse.answers[hers[0]], reuse.conflicts) == ("negative", hers[:1])

    review = tmp_path / "review.csv"
    assert reuse.export_review(review, 1) == hers[:1]
    pd.read_csv(review).assign(answer="positive").to_csv(review, index=False)
    reuse.import_answers(review)
    assert (reuse.answers[hers[0]], reuse.conflicts) == ("positive", [])


def test_a_colleagues_sheet_does_not_replace_your_own_answers(start, tmp_path):
    reuse, sheet = start(overlap=1), tmp_path / "bob.csv"
    ann = reuse.labeller("ann")
    ann.tell(dict.fromkeys(rows := ann.ask(2), "positive"))
    assert reuse.export_questions(sheet, 2, by="bob") == rows
    pd.read_csv(sheet).assign(answer="negative").to_csv(sheet, index=False)
    with pytest.raises(DataError, match="written for bob"):
        reuse.import_sheet(sheet, by="ann")
    assert list(reuse.import_sheet(sheet).conflicts) == rows


def test_replies_for_rows_that_left_or_past_the_budget_are_not_lost(start, reviews, tmp_path):
    codes = start().labeller("ann").hand_out(4)
    replies, gone = [Reply(code, "positive") for code in codes.values()], next(iter(codes))
    rest = [text for text in reviews.X[::-1] if text != reviews.X[gone]]
    imported = ActiveReuse(rest, state=tmp_path / "state.json", budget=2).take_in(replies)
    assert (imported.new, imported.absent, imported.over_budget) == (3, 1, 1)
    assert (reuse := start(budget=4)).take_in(replies).new == 1 and set(reuse.answers) == set(codes)


@pytest.mark.slow
def test_a_grid_leaves_the_estimate_alone(start, reviews, answer):
    reuse, ann, _ = team(start())
    answer(reuse, reviews.y, 30)
    before = reuse.status().estimate
    for _ in range(4):
        group = ann.ask_group(8)
        assert group == ann.ask_group(8) and len(group.rows) == 8 and not any(map(reuse.is_blind, group.rows))
        assert {reuse.likeliest(row, 1)[0][0] for row in group.rows} == {group.label}
        ann.tell(dict.fromkeys(group.rows, group.label), suggested=True)
    assert reuse.status().estimate.rows == before.rows and sum(map(reuse.is_blind, range(200))) == 50
    led = start(state=None)
    led.labeller().tell(dict(enumerate(reviews.y)), suggested=True)
    assert led.status().estimate is None


def test_a_class_is_matched_or_suggested(start):
    reuse = start(
        classes={"travel_alert": None, "timezone": "what hour it is", "A": None, "A-": None}, models=[]
    )
    reuse.tell({0: "Travel alert", 1: "a-"})
    assert reuse.answers == {0: "travel_alert", 1: "A-"}
    assert [reuse.find_classes(typed)[0] for typed in ("tr al", "zone", "hour")] == [
        "travel_alert",
        *["timezone"] * 2,
    ]
    for typed, message in [
        ("travle alert", "Did you mean 'travel_alert'"),
        ("3.5", "regression"),
        ("  ", "only spaces"),
    ]:
        with pytest.raises(DataError, match=message):
            reuse.tell({2: typed})


def test_numbers_that_were_taken_for_classes_become_values(patients):
    reuse = ActiveReuse(patients.X)
    reuse.tell({0: "3", 1: "4.5"})
    reuse.set_task("regression")
    assert reuse.answers == {0: 3.0, 1: 4.5} and reuse.model().manifest.task == "regression"
    for typed, cause in [("3,5", "a comma"), ("3 500", "a space")]:
        with pytest.raises(DataError, match=cause):
            reuse.tell({2: typed})
