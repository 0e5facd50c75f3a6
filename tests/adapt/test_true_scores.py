"""What a session says of its model is true, or it says nothing."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import learnmart
from learnmart.errors import DataError


def noise(rows, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(rows, 40))).add_prefix("x"), rng.choice(["left", "stayed"], rows)


@pytest.mark.slow
def test_copies_of_a_row_do_not_flatter_a_published_score(tmp_path):
    X, y = noise(100)
    listing = learnmart.Market(tmp_path).publish(
        "a/noise", pd.concat([X] * 4, ignore_index=True), np.tile(y, 4)
    )
    assert listing.score.value == pytest.approx(0.5, abs=0.13)


@pytest.mark.slow
@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_model_that_has_learnt_the_answers_is_not_tested_on_them(tmp_path, monkeypatch, answer, elsewhere):
    X, y = noise(300)
    first = learnmart.ActiveReuse(X, classes=["left", "stayed"], state=tmp_path / "answers.json")
    first.tell(dict(enumerate(y[:60])))
    answer(first, y, 30)
    adapted = first.model()
    if elsewhere:
        monkeypatch.setenv("LEARNMART_CACHE", str(tmp_path / "another machine"))
    again = learnmart.ActiveReuse(X, [adapted], state=tmp_path / "answers.json")
    assert again.status().estimate is None
    answer(again, y, 24)
    assert again.status().estimate.low < 0.5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "coding"),
    [("Label", str), ("outcome", str), ("outcome", str.upper), ("target", {"left": 1, "stayed": 0}.get)],
)
def test_a_column_that_holds_the_answers_is_never_learnt_from(name, coding):
    X, y = noise(100)
    X[name] = list(map(coding, y))
    with pytest.raises(DataError, match=f"The column '{name}'.*--ignore"):
        reuse = learnmart.ActiveReuse(X, classes=["left", "stayed"])
        reuse.tell(dict(enumerate(y[:30])))
        assert reuse.status().estimate is None and name in reuse.status().advice
        reuse.model()
    kept = learnmart.ActiveReuse(X, classes=["left", "stayed"], keep=[name], labels=y)
    assert kept.model().predict(X).tolist() == y.tolist()


def test_the_command_refuses_a_label_column_that_it_was_not_told_of(run, tmp_path):
    X, y = noise(60)
    X.assign(label=y).to_csv(tmp_path / "rows.csv", index=False)
    result = run("adapt", "rows.csv", "--classes", "left,stayed", "-o", "mine.lw")
    assert result.exit_code and "--label" in result.output and not (tmp_path / "mine.lw").exists()


@pytest.mark.slow
def test_labels_that_a_rule_gave_speak_only_for_the_rows_that_it_covered(answer):
    X, y = noise(600)
    X = X.iloc[:, :3]
    covered = (X["x0"].abs() > 0.67).to_numpy()
    y = np.where(covered, np.where(X["x0"] > 0, "left", "stayed"), y)
    reuse = learnmart.ActiveReuse(X, labels=np.where(covered, y.astype(object), None))
    assert reuse.status().estimate is None
    answer(reuse, y, 40)
    estimate = reuse.status().estimate
    assert estimate.low < 0.75 < estimate.high and estimate.value < 0.85


def test_a_pool_that_is_all_labelled_gets_an_estimate(reviews):
    assert learnmart.ActiveReuse(reviews.X, labels=reviews.y).status().estimate.value > 0.75


def test_labels_that_came_with_the_data_never_settle_the_advice(reviews):
    status = learnmart.ActiveReuse(reviews.X, labels=dict(enumerate(reviews.y[:150]))).status()
    assert not status.settled and status.advice.startswith("Keep labelling")


@pytest.mark.slow
def test_the_advice_to_stop_stands_once_it_is_given():
    X = np.random.default_rng(0).normal(size=(1000, 2)) + np.tile([[4], [-4]], (500, 1))
    reuse, settled = learnmart.ActiveReuse(X, classes=[0, 1]), []
    for _ in range(8):
        reuse.tell({row: row % 2 for row in reuse.ask(20)})
        settled.append(reuse.status().settled)
    assert settled == [False] * 4 + [True] * 4


@pytest.mark.slow
def test_the_metric_does_not_change_by_itself(tmp_path):
    X = np.random.default_rng(0).normal(size=(400, 3))
    y, metrics = np.where(X[:, 0] > 1.5, "fraud", "fine"), set()
    for _ in range(4):
        reuse = learnmart.ActiveReuse(X, classes=["fine", "fraud"], state=tmp_path / "answers.json")
        metrics.add(reuse.status().metric)
        reuse.tell({row: y[row] for row in reuse.ask(15)})
    assert metrics == {"accuracy"} and "--metric auc" in reuse.status().choice


@pytest.mark.slow
@pytest.mark.parametrize(("role", "adapted"), [("models", False), ("teachers", False), ("teachers", True)])
def test_a_head_start_is_not_tested_on_the_labels_that_it_was_fitted_on(role, adapted):
    X, y = noise(200)
    start = learnmart.ActiveReuse(X, labels=y).model() if adapted else DecisionTreeClassifier().fit(X, y)
    reuse = learnmart.ActiveReuse(X, labels=y, **{role: [start]})
    status = reuse.status()
    assert (status.estimate, reuse.model().manifest.score) == (None, None)
    assert not any(each.estimate for each in status.teachers)


@pytest.mark.slow
def test_the_training_rows_of_a_model_inside_another_do_not_score_it(tmp_path):
    (X, y), (pool, _) = noise(100), noise(100, seed=1)
    inner = learnmart.ActiveReuse(X, labels=y).model()
    mixture = learnmart.mix([inner, DecisionTreeClassifier().fit(*noise(50, seed=2))], X=pool)
    learnmart.ActiveReuse(pool, [mixture]).save(tmp_path / "outer.lw")
    for model in (mixture, learnmart.Model.load(tmp_path / "outer.lw")):
        with pytest.raises(DataError, match="100 of the 100 rows are among the training rows"):
            learnmart.evaluate(model, X, y)
        assert learnmart.evaluate(model, *noise(100, seed=3)).rows == 100
