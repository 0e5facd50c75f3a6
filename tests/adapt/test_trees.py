"""Trees, lines and logarithms beside the kernels: where they are taken, and what a stored one shows."""

import numpy as np
import pandas as pd
import pytest

import learnmart
from learnmart.data.dataset import as_dataset
from learnmart.learn.auto import Auto
from learnmart.learn.features import MIN_ROWS
from learnmart.learn.learners.trees import Trees
from learnmart.learn.linear import Linear
from learnmart.learn.training import train_model
from tests.harness.learning import problem_of


def staff(rows, seed):
    """Who leaves is a matter of thresholds. There are gaps, and a category."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.random((rows, 8))).add_prefix("x").assign(team=rng.choice(["a", "b", "c"], rows))
    leaves = ((table.x0 > 0.7) & (table.x1 < 0.6)) | ((table.x2 < 0.3) & (table.team == "b"))
    return table.assign(x3=table.x3.where(table.x4 > 0.2)), np.where(leaves, "left", "stayed")


def claims(rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 4))).add_prefix("x")
    return table, 1_000 * np.exp(table.x0 + 0.5 * table.x1 + 0.1 * rng.normal(size=rows)).to_numpy()


@pytest.mark.slow
def test_a_truth_of_thresholds_is_learnt_and_the_saved_model_has_it(tmp_path):
    (X, y), (new, truth) = staff(1_000, 0), staff(1_000, 1)
    reuse = learnmart.ActiveReuse(X, classes=["left", "stayed"])
    while reuse.labels_used < 150:
        reuse.tell({row: y[row] for row in reuse.ask(15)})
    reuse.save(tmp_path / "mine.lw")
    model = learnmart.Model.load(tmp_path / "mine.lw")
    assert model.score(new, truth) > 0.96
    for row in range(5):
        assert model.predict_proba(X.iloc[[row]]).max() == pytest.approx(
            reuse.likeliest(row, 1)[0][1], abs=0.1
        )


@pytest.mark.slow
def test_skewed_amounts_are_learnt_on_a_logarithmic_scale():
    (X, y), (new, truth) = claims(400, 0), claims(500, 1)
    model = learnmart.ActiveReuse(
        X, labels=np.where(np.arange(400) < 60, y, np.nan), task="regression"
    ).model()
    predicted = model.predict(new)
    assert predicted.min() >= 0 and np.median(np.abs(predicted / truth - 1)) < 0.15


def test_a_smooth_truth_needs_no_trees():
    features = np.random.default_rng(0).normal(size=(400, 10))
    answers = dict(enumerate((features @ np.arange(10))[:100]))
    ((_, member),) = Auto(problem_of(features, ())).fit(answers).members
    assert member.trees is None


def test_a_formula_in_two_of_forty_columns_is_found(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 40))).add_prefix("x")
    truth = 100 + 3 * table.x0 - 2 * table.x1
    known = truth.where(table.index < 50)
    learnmart.ActiveReuse(table, labels=known, task="regression").save(tmp_path / "mine.lw")
    assert np.abs(learnmart.Model.load(tmp_path / "mine.lw").predict(table) - truth).mean() < 0.1


@pytest.mark.parametrize("slip", [100, -1e6])
@pytest.mark.parametrize("row", [3, 20, 39])
def test_a_value_that_lost_its_decimal_point_spoils_no_model(slip, row):
    table = pd.DataFrame(np.random.default_rng(row).normal(size=(300, 4))).add_prefix("x")
    truth = 100 + 3 * table.x0 + 2 * (table.x1 > 0)
    typed = truth * np.where(table.index == row, slip, 1)
    adapted = learnmart.ActiveReuse(table, labels=typed.where(table.index < 40), task="regression").model()
    for model in adapted, train_model(as_dataset(table), typed):
        assert np.abs(model.predict(table) - truth).mean() < 1.5


@pytest.mark.parametrize("seed", range(3))
def test_no_leaf_and_no_threshold_gives_one_row_away(seed):
    rng = np.random.default_rng(seed)
    features = rng.lognormal(size=(60, 3)).astype(np.float32)
    features[0] = 1e4  # the one patient who differs
    problem, wanted = problem_of(features, "ab"), np.eye(2)[(np.arange(60) == 0) | (features[:, 1] > 1) * 1]
    rows = problem.pool.at(range(60))
    boosted = Trees.of(problem.pool, problem.task).fit(rows, wanted, Linear({}, np.zeros(2))).trees
    for tree, _ in boosted.trees:
        splits = tree.feature >= 0
        assert tree.n_node_samples.min() >= MIN_ROWS
        assert not np.isin(tree.threshold[splits].astype(np.float32), features).any()
        assert (tree.threshold[splits] < features[1:].max()).all()
