from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from learnmart.adapt.active import ActiveReuse
from learnmart.errors import UsageError
from learnmart.learn.acmr import Acmr, RandomAcmr, ask_probability, updated_weights, vote
from learnmart.learn.learners.kernels import Kernels
from learnmart.learn.linear import Linear
from tests.harness.learning import problem_of

DRAWS = 400_000
ERROR_RATES = [(0.05, 0.05), (0.2, 0.1), (0.3, 0.3), (0.45, 0.2)]


def simulate(models_error, learner_error, *, independent=True):
    """How often the gate asks, and how often it takes a wrong label, when the true class is 0.

    As in the proofs, the models' confidence in their vote is their accuracy.
    """
    rng = np.random.default_rng(0)
    luck = rng.random(DRAWS)
    models_say = (luck < models_error).astype(int)
    learner_says = ((rng.random(DRAWS) if independent else luck) < learner_error).astype(int)
    opinions = [np.array([[1 - models_error, models_error]]), np.array([[models_error, 1 - models_error]])]
    theta = np.array([[ask_probability(np.ones(1), each, says) for says in (0, 1)] for each in opinions])
    asked = rng.random(DRAWS) <= theta[models_say, learner_says]
    return asked.mean(), (~asked & (models_say == 1)).mean()


def theorem_1(models_error):
    return models_error**2 * (1 - models_error) / (2 - models_error)


@pytest.mark.parametrize(("models_error", "learner_error"), ERROR_RATES)
def test_theorem_1_bounds_the_rate_of_wrong_labels(models_error, learner_error):
    _, wrong = simulate(models_error, learner_error)
    bound = theorem_1(models_error)
    assert wrong <= bound + 3 * np.sqrt(bound / DRAWS)
    assert wrong == pytest.approx(bound * learner_error / models_error, rel=0.1)


def test_theorem_1_fails_when_the_learner_shares_the_models_errors():
    assert simulate(0.2, 0.2, independent=False)[1] > 4 * theorem_1(0.2)


@pytest.mark.parametrize(("models_error", "learner_error"), ERROR_RATES)
def test_theorem_2_bounds_the_rate_of_questions(models_error, learner_error):
    asked, _ = simulate(models_error, learner_error)
    delta = models_error + learner_error
    assert 0.5 < asked <= delta + (1 - delta) / (2 - models_error)


@given(seed=st.integers(0, 10**6), classes=st.integers(2, 4), smoothing=st.floats(0.5, 5))
def test_proposition_1_weights_are_a_softmax_of_the_losses_on_wrong_votes(seed, classes, smoothing):
    rng = np.random.default_rng(seed)
    weights, losses = np.full(3, 1 / 3), np.zeros(3)
    for _ in range(20):
        opinions, truth = rng.dirichlet(np.ones(classes), 3), rng.integers(classes)
        if vote(weights, opinions) != truth:
            for model, said in enumerate(opinions):
                losses[model] += 1 - said[truth] + max(p for c, p in enumerate(said) if c != truth)
        weights = updated_weights(weights, opinions, truth, smoothing)
    np.testing.assert_allclose(weights, softmax(-losses / smoothing))


def test_proposition_1_weights_leave_the_models_that_lose_more():
    rng, weights = np.random.default_rng(0), np.full(6, 1 / 6)
    for _ in range(300):
        right = rng.random(6) < [0.3, 0.9, 0.3, 0.9, 0.4, 0.9]
        weights = updated_weights(weights, np.where(right[:, None], [0.9, 0.1], [0.1, 0.9]), 0)
    assert weights[1::2].sum() > 0.8


@pytest.fixture(scope="module")
def blobs():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=300)
    features = rng.normal(size=(300, 5)) + 2 * np.eye(3, 5)[labels]
    good = softmax(2 * features[:, :3], axis=1)
    return problem_of(features, "abc", [good, *[np.roll(good, 1, axis=1)] * 2], ["abc"] * 3), labels


def test_the_learner_is_scikit_learns_logistic_regression(blobs):
    problem, labels = blobs
    pool, task, view = problem.pool, problem.task, "plain features"
    learner = Kernels(pool, task, {view: 5 * pool.spreads[view]}, 0.0)
    fitted = learner.fit(pool.at(range(40)), task.as_outputs(labels[:40]), Linear({}, np.zeros(3)))
    centred = pool.at(range(300))[view] - pool.means[view]
    reference = LogisticRegression(C=5, fit_intercept=False).fit(centred[:40], labels[:40])
    ours = softmax(fitted.scores(pool.at(range(300))), axis=1)
    np.testing.assert_allclose(ours, reference.predict_proba(centred), atol=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("variant", [Acmr, RandomAcmr])
def test_algorithm_1_takes_free_labels_and_turns_from_wrong_models(blobs, variant):
    problem, labels = blobs
    strategy, answers = variant(problem), {}
    while len(answers) < 40:
        (row,) = strategy.choose(answers, (), 1)
        answers[row] = labels[row]
    progress = strategy.progress(answers)
    assert 0 < len(progress.labelled) - len(answers) < 40
    assert progress.weights[0] > 0.5
    assert np.mean(strategy.fit(answers).outputs(problem.pool.at(range(300))).argmax(axis=1) == labels) > 0.8
    assert variant(problem).progress(answers).labelled == progress.labelled


def test_labels_that_come_with_the_data_bring_no_free_ones(blobs):
    problem, labels = blobs
    answers = dict(enumerate(labels[:30]))
    assert Acmr(replace(problem, at_start=30)).progress(answers).labelled == answers


@pytest.mark.parametrize("strategy", ["acmr", "acmr-random"])
def test_only_true_labels_count_and_every_row_can_be_asked(reviews, answer, strategy):
    reuse = ActiveReuse(reviews.X[:24], [reviews.model], strategy=strategy)
    assert len(set(reuse.ask(100))) == 24
    assert sorted(answer(reuse, reviews.y, 24)) == list(range(24))
    status = reuse.status()
    assert (reuse.ask(1), status.labels_used, status.exhausted, status.estimate) == ([], 24, True, None)


def test_acmr_refuses_regression(patients):
    with pytest.raises(UsageError, match="only classifies"):
        ActiveReuse(patients.X, [patients.model], strategy="acmr")
