import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from learnmart.errors import DataError, LearnmartWarning
from learnmart.models.model import Model
from tests.models.building import train_model
from tests.models.samples import bands, people, pictures, reviews


def test_every_kind_of_model_does_on_new_rows_what_its_score_says(
    table_model, regression_model, text_model, image_model
):
    frame, amount = people(1000, seed=1, gaps=True)
    for model, fresh in [
        (table_model, (frame, bands(amount))),
        (regression_model, people(seed=1)),
        (text_model, reviews(seed=1)),
        (image_model, pictures(seed=1)),
    ]:
        assert model.score(*fresh) > 0.8
        assert model.manifest.score.value == pytest.approx(model.score(*fresh), abs=0.07)


def test_the_score_comes_from_rows_that_were_held_out():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(150, 300)), rng.integers(0, 2, 150)
    model = train_model(X, y)
    assert model.score(X, y) > 0.85
    assert model.manifest.score.value < 0.62


def test_trees_are_chosen_when_a_line_will_not_do():
    X = np.random.default_rng(0).normal(size=(900, 2))
    y = X[:, 0] * X[:, 1] > 0
    assert train_model(X[:600], y[:600]).score(X[600:], y[600:]) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("labelled", [np.sign, lambda x: np.digitize(x, [-0.4, 0.4]), lambda x: x])
def test_trees_learn_how_a_category_of_many_values_interacts(labelled):
    rng = np.random.default_rng(0)
    shops = rng.integers(150, size=5000)
    X = pd.DataFrame({"shop": [f"s{shop}" for shop in shops], "price": rng.uniform(-1, 2, 5000)})
    y = labelled(np.where(shops % 2, 1, -1) * X.price.to_numpy())
    model = train_model(X[:4500], y[:4500])
    assert model.score(X[4500:], y[4500:]) > 0.85


def test_a_regression_of_text_keeps_a_small_change_in_a_large_amount():
    texts, moods = reviews()
    amounts = 1e9 + 0.25 + (moods == "good") / 2
    assert train_model(texts, amounts, task="regression").score(texts, amounts) > 0.85


@pytest.mark.parametrize("names", [(False, True), (3, 10), (0.5, 1.5), ("007", "7")])
def test_labels_come_back_as_they_went_in(names, tmp_path):
    texts, moods = reviews(40)
    labels = [names[mood == "good"] for mood in moods.tolist()]
    train_model(texts, labels).save(tmp_path / "model.lw")
    predicted = Model.load(tmp_path / "model.lw").predict(texts).tolist()
    assert predicted == labels
    assert {type(label) for label in predicted} == {type(names[0])}


def test_training_again_gives_the_same_bytes(table_model, text_model):
    frame, amount = people(gaps=True)
    with threadpool_limits(2):
        assert train_model(frame, bands(amount)).manifest.to_bytes() == table_model.manifest.to_bytes()
    assert train_model(*reviews()).manifest.to_bytes() == text_model.manifest.to_bytes()


def test_the_commonest_features_are_kept_when_all_would_be_too_many(monkeypatch):
    monkeypatch.setattr("learnmart.learn.training.MAX_WEIGHTS", 60)
    model = train_model(*reviews())
    assert [step.size for step in model.manifest.steps if step.op == "select"] == [30]
    assert model.score(*reviews(seed=1)) > 0.9


def test_a_class_of_one_row_is_kept_and_noted():
    texts, moods = reviews()
    moods[0] = "mixed"
    model = train_model(texts, moods)
    assert (model.classes_.tolist(), model.manifest.smallest_class) == (["bad", "good", "mixed"], 1)


@pytest.mark.filterwarnings("ignore::learnmart.LearnmartWarning")
@pytest.mark.parametrize(
    ("X", "y", "task", "message"),
    [
        (np.eye(20), ["a"] * 20, None, "Every label is 'a'"),
        (np.eye(20), [2.5] * 20, "regression", "Every label is 2.5"),
        (np.eye(20), ["a", "b"] * 10, "regression", "needs numbers"),
        (np.eye(20), [f"id{row}" for row in range(20)], None, "too many to learn"),
        (np.eye(4), [0, 1, 0, 1], None, "only 4 rows"),
        ([f"word{row}" for row in range(20)], [0, 1] * 10, None, "nothing can be learnt"),
        (pd.DataFrame({"same": [1] * 20, "empty": np.nan}), [0, 1] * 10, None, "nothing can be learnt"),
    ],
)
def test_data_that_teaches_nothing_is_refused(X, y, task, message):
    with pytest.raises(DataError, match=message):
        train_model(X, y, task=task)


@pytest.mark.parametrize(("unit", "message"), [(1e300, "over the limit"), (1e-300, "differ by under")])
def test_amounts_that_no_model_can_hold_are_refused(unit, message):
    frame, amount = people()
    with pytest.raises(DataError, match=message):
        train_model(frame, amount * unit, task="regression")


def test_a_solver_that_stops_short_says_so(monkeypatch):
    monkeypatch.setattr("learnmart.learn.likelihoods.MOST_STEPS", 1)
    with pytest.warns(LearnmartWarning, match="had not converged"):
        train_model(*reviews())
