import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from learnmart import ActiveReuse, Market, Model
from learnmart.errors import ConflictError, DataError, UsageError
from tests.multilabel.samples import NAMES, flags, readings, tickets

pytestmark = pytest.mark.slow
TEXTS, LABELS = tickets(300)
NEW, TRUTH = tickets(200, seed=1)


def session(rows=TEXTS, models=(), **options):
    return ActiveReuse(rows, models, classes=NAMES, task="multilabel", **options)


def answer(reuse, count, labels=LABELS):
    for _ in range(count // 5):
        reuse.tell({row: labels[row] for row in reuse.ask(5)})
    return reuse


def f1_by_label(model, rows=NEW, truth=TRUTH):
    return f1_score(flags(truth), flags(model.predict(rows)), average=None, zero_division=0)


def test_a_few_answers_teach_every_label_and_the_session_resumes(tmp_path):
    reuse = answer(session(state=tmp_path / "a.answers.json"), 50)
    model, status = reuse.save(tmp_path / "a.lw"), reuse.status()
    assert f1_by_label(Model.load(tmp_path / "a.lw")).min() > 0.9
    assert status.estimate.metric == "micro F1" and status.estimate.high >= model.score(NEW, TRUTH) - 0.02
    assert [] in reuse.answers.values()
    assert ActiveReuse(TEXTS, state=tmp_path / "a.answers.json").answers == reuse.answers
    later = ActiveReuse(NEW, previous=tmp_path / "a.lw")
    assert later.task == "multilabel" and f1_by_label(later.model()).min() > 0.9
    with pytest.raises(UsageError, match="earlier model is for multilabel"):
        ActiveReuse(NEW, previous=tmp_path / "a.lw", task="classification")


def test_questions_seek_the_label_that_has_fewest_examples():
    found = []
    for seed in range(3):
        frame, _ = readings(3_000, seed)
        labels = [sorted(np.array(NAMES)[each].tolist()) for each in frame.to_numpy() > [1.75, 0.2, 0.2]]
        reuse = answer(session(frame), 100, labels)
        found.append(sum("refund" in each for each in reuse.answers.values()))
    assert np.mean(found) > 12, found  # random questions find four


@pytest.mark.parametrize("metric", ["macro_f1", "mean_average_precision"])
def test_a_table_with_a_column_for_each_label(metric):
    frame, labels = readings(150)
    given = pd.DataFrame(flags(labels, NAMES), columns=NAMES).head(60).reindex(frame.index)
    reuse = answer(session(frame, labels=given, metric=metric), 15, labels)
    assert f1_by_label(reuse.model(), *readings(seed=1)).min() > 0.7
    assert reuse.status().score.value > 0.7
    assert reuse.predictions()[:60].tolist() == labels[:60]


def test_models_and_teachers_are_priors(tmp_path):
    with Market(tmp_path / "market") as market:
        market.publish("me/all", NEW, TRUTH, task="multilabel", exact=True)
        one = ["billing" if "billing" in each else "other" for each in TRUTH]
        market.publish("me/one", NEW, one, exact=True)
        whole, partial = market.load("me/all"), market.load("me/one")
        assert market.search(TEXTS, labels=LABELS, exact=True)[0].ref == whole.ref
        assert f1_by_label(session(models=market.shortlist(TEXTS)).model(), TEXTS, LABELS).min() > 0.9
    reuse = ActiveReuse(TEXTS, [whole], state=tmp_path / "a.answers.json")
    answer(reuse, 5).save(tmp_path / "a.lw")
    assert f1_by_label(ActiveReuse(NEW, previous=tmp_path / "a.lw").model()).min() > 0.9
    assert f1_by_label(session(models=[partial]).model(), TEXTS, LABELS)[0] > 0.9
    table = pd.DataFrame(flags(LABELS, NAMES), columns=NAMES)
    for teacher in (pd.Series(LABELS), table, whole, whole.predict):
        reuse = session(teachers=[teacher])
        assert f1_by_label(reuse.model()).min() > 0.85
    assert answer(reuse, 20).status().teachers[0].estimate.value > 0.7


def test_a_team_is_resolved_label_by_label():
    reuse = session()
    for name, label in {"ann": ["billing", "refund"], "bob": "billing; delivery", "cy": ["delivery"]}.items():
        reuse.labeller(name).tell({0: label})
    assert (reuse.answers, reuse.conflicts) == ({0: ["billing", "delivery"]}, [0])
    reuse.labeller("ann").tell({1: ["refund", "billing"]})
    reuse.labeller("bob").tell({1: ["refund"]})
    assert {each.row: each.disputed for each in reuse.review()}[1] == ["billing"]
    assert reuse.agreement().rows == 2
    with pytest.raises(DataError, match="Did you mean 'delivery'"):
        reuse.tell({2: ["delivry"]})
    reuse.labeller("ann").merge_classes(["refund"], "billing")
    assert (reuse.answers[1], reuse.conflicts) == (["billing"], [0])
    reuse.labeller("ann").remove_class("billing")
    assert reuse.answers[1] == []


def test_flags_are_told_by_their_index():
    frame, labels = readings(30)
    reuse, table = session(frame[::-1]), pd.DataFrame(flags(labels, NAMES), columns=NAMES)
    reuse.tell(table[3:9])
    assert reuse.answers == {29 - row: labels[row] for row in range(3, 9)}


def test_a_label_keeps_a_name_that_answers_can_use():
    ann, bob = map(session().labeller, ["ann", "bob"])
    for slip in (
        lambda: ann.add_class("a;b"),
        lambda: ann.rename_class("refund", "a;b"),
        lambda: ann.merge_classes(["refund", "billing"], "a;b"),
        lambda: ActiveReuse(TEXTS, classes=["a;b", "c"], task="multilabel"),
    ):
        with pytest.raises(DataError, match="; stands between labels"):
            slip()
    ann.rename_class("refund", "money")
    bob.tell({0: ["money", "billing"]})
    with pytest.raises(ConflictError, match="bob has used the class 'money'"):
        ann.undo()


def test_sheets_and_label_studio_tell_no_label_from_no_answer(tmp_path):
    reuse = session()
    rows = reuse.export_questions(tmp_path / "q.csv", 3)
    pd.read_csv(tmp_path / "q.csv").assign(answer=["Refund; billing", "none", ""]).to_csv(tmp_path / "q.csv")
    reuse.import_answers(tmp_path / "q.csv")
    assert reuse.answers == {rows[0]: ["billing", "refund"], rows[1]: []}
    rows = reuse.export_questions(tmp_path / "q.json", 3)
    assert 'choice="multiple"' in (tmp_path / "q.xml").read_text()
    tasks = json.loads((tmp_path / "q.json").read_text())
    for task, choices in zip(tasks, (["delivery", "refund"], ["(none)"]), strict=False):
        result = {"from_name": "answer", "type": "choices", "value": {"choices": choices}}
        task["annotations"] = [{"id": 1, "completed_by": 1, "result": [result]}]
    (tmp_path / "done.json").write_text(json.dumps(tasks))
    reuse.import_answers(tmp_path / "done.json")
    assert [reuse.answers.get(row) for row in rows] == [["delivery", "refund"], [], None]
    for name in ("all.csv", "all.xlsx", "all.parquet", "all.jsonl"):
        reuse.export_answers(tmp_path / name)
        reuse.export_labels(tmp_path / f"labels-{name}")
    assert pd.read_csv(tmp_path / "all.csv")["label"].tolist()[:2] == ["billing; refund", "(none)"]


def test_the_terminal_and_an_oracle(run):
    pd.DataFrame({"text": TEXTS}).join(pd.DataFrame(flags(LABELS, NAMES), columns=NAMES)).to_csv(
        "a.csv", index=False
    )
    start = ["adapt", "a.csv", "--task", "multilabel", "--classes", ",".join(NAMES), "--budget"]
    result = run(*start, 3, "--text", "text", "-o", "a.lw", input="1 3\nbiling\nbilling;refund\nnone\n")
    assert result.exit_code == 0 and "Did you mean 'billing'" in result.output
    told = list(ActiveReuse(TEXTS, state="a.answers.json").answers.values())
    assert told == [["delivery", "refund"], ["billing", "refund"], []]
    assert run(*start, 30, "--oracle", ",".join(NAMES), "-o", "b.lw").exit_code == 0
    # The columns of answers stay out of the features when the session resumes.
    assert run("adapt", "a.csv", "-o", "b.lw", "--json").exit_code == 0
    assert f1_by_label(Model.load("b.lw")).min() > 0.8
    result = run("adapt", "a.csv", "-o", "b.lw", "--fine-tune")
    assert result.exit_code and "Fine-tuning cannot handle several labels" in result.output


def test_what_needs_one_class_refuses():
    with pytest.raises(UsageError, match="ACMR"):
        session(strategy="acmr")
    with pytest.raises(UsageError, match="no positive class"):
        session(positive="refund")
    with pytest.raises(UsageError, match="A grid cannot"):
        session().labeller().ask_group()
    with pytest.raises(DataError, match="multilabel"):
        ActiveReuse(TEXTS, classes=NAMES).tell({0: ["refund", "billing"]})
    with pytest.raises(DataError, match="which label each column is"):
        session(labels=np.ones((len(TEXTS), 3)))


def test_labels_may_be_found_on_the_way():
    reuse = ActiveReuse(TEXTS, task="multilabel")
    reuse.tell({reuse.ask()[0]: []})
    assert reuse.status().estimate is None
    with pytest.raises(UsageError, match="No class is known yet"):
        reuse.model()
    reuse.tell({reuse.ask()[0]: ["refund"]})
    assert reuse.model().predict_proba(NEW).shape == (len(NEW), 1)


@pytest.mark.parametrize("form", ["flags", "cells", "cells, and no classes named"])
def test_columns_that_hold_the_labels_are_not_learnt_from(form):
    X, labels = readings(60)
    if form == "flags":
        X[sorted(NAMES)] = flags(labels)
    else:
        X["topics"] = ["|".join(reversed(each)) for each in labels]
    with pytest.raises(DataError, match=r"The column '(billing|topics)'.*--ignore"):
        reuse = ActiveReuse(X, task="multilabel", classes=None if "named" in form else NAMES)
        reuse.tell(dict(enumerate(labels[:40])))
        reuse.model()
