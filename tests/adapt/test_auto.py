import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from learnmart import ActiveReuse
from learnmart.errors import LearnmartWarning
from learnmart.learn import likelihoods
from learnmart.learn.auto import Auto
from learnmart.learn.learners import kernels
from tests.harness.learning import pool_of, problem_of


def hard_task(classes=2, rows=400, seed=0, shares=None):
    """Rows that take many labels to learn from scratch, and a model that is right nine times in ten."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(classes, rows, p=shares)
    features = rng.normal(size=(rows, 60))
    features[:, :classes] += 0.8 * np.eye(classes)[labels]
    return features, labels, softmax(3 * np.eye(classes)[labels] + rng.normal(size=(rows, classes)), axis=1)


def noise(rows, classes, seed):
    return softmax(2 * np.random.default_rng(seed).normal(size=(rows, classes)), axis=1)


def learn(problem, truth, budget):
    strategy, answers = Auto(problem), {}
    while len(answers) < budget:
        answers |= {row: truth[row] for row in strategy.choose(answers, (), 1)}
    return strategy, answers


def outputs_after(problem, answers):
    return Auto(problem).fit(answers).outputs(problem.pool.at(range(problem.pool.size)))


def accuracy(problem, truth, budget):
    return np.mean(outputs_after(problem, learn(problem, truth, budget)[1]).argmax(axis=1) == truth)


def test_a_good_model_carries_zero_labels_past_nine_useless_ones():
    features, labels, good = hard_task()
    useless = [noise(400, 2, seed) for seed in range(9)]
    assert accuracy(problem_of(features, "ab", [good, *useless], ["ab"] * 10), labels, 0) > 0.93
    assert accuracy(problem_of(features, "ab", [*useless, good], ["xy"] * 9 + ["ab"]), labels, 0) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("classes", "theirs", "budget"),
    [("ab", "ba", 10), ("ab", "yx", 10), ("abcd", "bcda", 24), ("abcd", "wxyz", 24)],
)
def test_flipped_and_renamed_classes_still_help(classes, theirs, budget):
    features, labels, good = hard_task(len(classes))
    shuffled = good if set(theirs) == set(classes) else good[:, ::-1]
    assert accuracy(problem_of(features, classes), labels, budget) < 0.7
    assert accuracy(problem_of(features, classes, [shuffled], [theirs]), labels, budget) > 0.85


def test_models_that_each_know_some_classes_add_up():
    features, labels, good = hard_task(4)
    halves = [good[:, part] / good[:, part].sum(axis=1, keepdims=True) for part in ([0, 1, 2], [1, 2, 3])]
    assert accuracy(problem_of(features, "abcd", halves, ["abc", "bcd"]), labels, 20) > 0.8


@pytest.mark.slow
def test_the_labels_find_the_one_good_model_at_the_end_of_the_list():
    features, labels, good = hard_task()
    problem = problem_of(features, "ab", [*(noise(400, 2, seed) for seed in range(5)), good], ["ab"] * 6)
    strategy, answers = learn(problem, labels, 40)
    reliance = strategy.fit(answers).reliance(problem.pool)
    assert reliance[5] > 0.5
    assert len(reliance) <= 3


@pytest.mark.slow
def test_a_rare_class_is_found_and_recalled():
    features, labels, good = hard_task(rows=1500, shares=[0.98, 0.02])
    _, answers = learn(problem := problem_of(features, "ab", [good], ["ab"]), labels, 30)
    assert sum(answers.values()) >= 4
    assert np.mean(outputs_after(problem, answers)[labels == 1].argmax(axis=1)) > 0.5


@pytest.mark.parametrize("seed", range(2))
def test_many_labels_find_classes_that_lie_off_an_encoders_leading_directions(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=1000)
    vectors = rng.normal(size=(1000, 120)) * np.repeat([0.4, 1.5, 0.4], [4, 30, 86])
    vectors[:, :4] += 1.5 * np.eye(4)[labels]
    vectors = normalize(vectors)
    script = LogisticRegression(C=10).fit(vectors[:120], labels[:120]).score(vectors[120:], labels[120:])

    scores = outputs_after(problem_of(pool_of(vectors, "image"), "abcd"), dict(enumerate(labels[:120])))[120:]
    assert np.mean(scores.argmax(axis=1) == labels[120:]) > script - 0.01


@pytest.mark.slow
def test_without_models_it_learns_a_curved_boundary():
    features = np.random.default_rng(0).normal(size=(500, 2))
    labels = (np.linalg.norm(features, axis=1) > 1.2).astype(int)
    assert accuracy(problem_of(features, "ab"), labels, 40) > 0.9


@pytest.mark.parametrize(("factor", "shift"), [(1, 0), (1, 50), (1000, 0), (-1, 0), (1.8, 32), (0.7, 0)])
def test_regression_corrects_a_model_in_other_units(factor, shift):
    rng = np.random.default_rng(0)
    values = 100 + 10 * rng.normal(size=300)
    said = factor * (values + rng.normal(size=300)) + shift
    problem = problem_of(rng.normal(size=(300, 20)), None, [said[:, None]], [()])
    assert np.abs(outputs_after(problem, learn(problem, values, 20)[1])[:, 0] - values).mean() < 1.2


def test_one_wild_value_does_not_spoil_a_regression():
    features = np.random.default_rng(0).normal(size=(300, 4))
    values = 10 * features[:, 0]
    answers = dict(enumerate(values[:30])) | {5: 200.0}
    assert np.abs(outputs_after(problem_of(features, None), answers)[:, 0] - values).mean() < 2


def test_a_first_batch_visits_every_cluster():
    rng = np.random.default_rng(0)
    cluster = rng.integers(6, size=600)
    problem = problem_of(10 * np.eye(6, 12)[cluster] + rng.normal(size=(600, 12)), "ab")
    assert set(cluster[Auto(problem).choose({}, (), 6)]) == set(range(6))


@pytest.mark.slow
@given(
    seed=st.integers(0, 999),
    rows=st.integers(1, 40),
    classes=st.integers(0, 4),
    models=st.integers(0, 3),
    as_sparse=st.booleans(),
)
def test_any_small_pool_is_asked_once_for_each_distinct_row(seed, rows, classes, models, as_sparse):
    rng = np.random.default_rng(seed)
    kinds = rng.integers(1 + seed % 12, size=rows)
    features = np.eye(12, dtype=np.float32)[kinds]
    theirs = [tuple(range(rng.integers(4))) for _ in range(models)]
    outputs = [rng.dirichlet(np.ones(len(each) or 1), 12)[kinds] for each in theirs]
    equal = np.array([kinds.tolist().index(kind) for kind in kinds])
    pool = pool_of(sparse.csr_array(features) if as_sparse else features, seed=seed, duplicate_of=equal)
    strategy, answers = Auto(problem := problem_of(pool, tuple(range(classes)), outputs, theirs)), {}
    while batch := strategy.choose(answers, (), 3):
        assert batch[:1] == strategy.choose(answers, (), 1)
        answers |= {row: rng.integers(classes or 2) for row in batch}
        assert np.isfinite(strategy.fit(answers).outputs(problem.pool.sample)).all()
    assert sorted(kinds[list(answers)]) == sorted(set(kinds))


def test_a_pool_larger_than_the_sample_is_used_up_to_its_last_row():
    features, labels, good = hard_task(rows=70)
    strategy = Auto(problem_of(pool_of(features, sample_rows=20), "ab", [good], ["ab"]))
    assert sorted(strategy.choose({0: labels[0]}, [1], 100)) == list(range(2, 70))


@pytest.mark.slow
def test_many_labels_are_all_used(monkeypatch):
    features, labels, _ = hard_task(rows=600)
    problem, answers = problem_of(features, "ab"), dict(enumerate(labels[:250]))
    exact = outputs_after(problem, answers)
    monkeypatch.setattr(kernels, "WHOLE_KERNEL", 249)
    iterated = outputs_after(problem, answers)
    assert np.corrcoef(exact[:, 0], iterated[:, 0])[0, 1] > 0.99


@pytest.mark.slow
def test_a_fit_that_does_not_converge_says_so(monkeypatch):
    features, labels, _ = hard_task()
    monkeypatch.setattr(likelihoods, "MOST_STEPS", 1)
    with pytest.warns(LearnmartWarning, match="not converged"):
        Auto(problem_of(features, "ab")).fit(dict(enumerate(labels)))


@pytest.mark.slow
def test_a_quarter_of_the_questions_are_random_rows_for_the_estimate(reviews, answer):
    reuse = ActiveReuse(reviews.X, [reviews.model])
    asked = answer(reuse, reviews.y, 40)
    assert 9 <= reuse.status().estimate.rows < 14
    assert all(map(reuse.is_blind, asked[7::4]))


@pytest.mark.slow
def test_labels_that_mean_nothing_get_an_interval_around_chance(answer):
    """The learner fits such labels perfectly, so any leak of a row into its own score would show."""
    estimates = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        reuse = ActiveReuse(rng.normal(size=(200, 80)), classes=[0, 1], seed=seed)
        answer(reuse, rng.integers(2, size=200), 40)
        estimates.append(reuse.status().estimate)
    assert sum(each.low <= 0.5 <= each.high for each in estimates) >= 11
    assert np.mean([each.value for each in estimates]) == pytest.approx(0.5, abs=0.12)


@pytest.mark.slow
def test_questions_seek_unusual_amounts_and_the_estimate_and_intervals_allow_for_that(answer):
    def session(seed):
        rng = np.random.default_rng(seed)
        rows = rng.normal(size=(3_000, 4))
        amounts = np.exp(0.8 * rows[:, 0] + 0.3 * rng.normal(size=len(rows)))
        reuse = ActiveReuse(rows[:1_000], task="regression")
        answer(reuse, amounts[:1_000], 100)
        unusual = np.mean(np.array(list(reuse.answers.values())) > np.quantile(amounts, 0.9))
        model, estimate = reuse.model(), reuse.status(history=False).estimate
        error = np.abs(model.predict(rows[1_000:]) - amounts[1_000:]).mean()
        low, high = np.transpose(model.predict_interval(rows[1_000:], 0.8))
        covered = np.mean((low <= amounts[1_000:]) & (amounts[1_000:] <= high))
        return unusual, estimate.low < error < estimate.high, estimate.value / error, covered

    # One session's questions are a matter of luck.
    unusual, held, ratio, covered = np.median([session(seed) for seed in range(3)], axis=0)
    assert unusual > 0.13 and held and ratio < 1.35 and 0.7 < covered < 0.88
