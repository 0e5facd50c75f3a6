"""A fitted scikit-learn model is accepted wherever a model is."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import learnmart
from learnmart.errors import LearnmartError, PrivacyError, UsageError
from tests.browser.support import reviews
from tests.evaluation.samples import payments

pytestmark = pytest.mark.slow

X, Y = payments(300, 1)
LINE = LogisticRegression().fit(*payments(400, 0))
STUMP = DecisionTreeClassifier(max_depth=1).fit(*payments(400, 0))


def test_two_estimators_are_scored_as_scikit_learn_scores_them():
    scores = learnmart.evaluate(LINE, X.assign(note="unused"), Y, against=STUMP)
    assert scores.accuracy == pytest.approx(LINE.score(X, Y))
    assert scores.auc == pytest.approx(roc_auc_score(Y, LINE.predict_proba(X)[:, 1]), abs=1e-3)
    assert scores.to_frame().loc["accuracy", "other"] == pytest.approx(STUMP.score(X, Y))


def test_a_regression_on_an_array_and_a_pipeline_on_texts():
    ridge = Ridge().fit(X.to_numpy(), X["size"] ** 3)
    assert learnmart.evaluate(ridge, X.to_numpy(), X["size"] ** 3).r2 == pytest.approx(
        ridge.score(X.to_numpy(), X["size"] ** 3), abs=1e-4
    )
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(*reviews("books"))
    assert learnmart.evaluate(pipeline, *reviews("tools", seed=1)).accuracy == 1


def test_a_mixture_of_estimators_is_a_model_to_save(tmp_path):
    learnmart.mix([LINE, STUMP], [3, 1], X=X).save(tmp_path / "both.lw")
    expected = 0.75 * LINE.predict_proba(X) + 0.25 * STUMP.predict_proba(X)
    assert learnmart.Model.load(tmp_path / "both.lw").predict_proba(X) == pytest.approx(expected, abs=1e-5)
    with pytest.raises(UsageError, match="Give them as X"):
        learnmart.mix([LINE, STUMP])


def test_estimators_are_a_head_start_each_under_its_name():
    reuse = learnmart.ActiveReuse(X, [LINE, LogisticRegression(C=3).fit(*payments(400, 2))])
    assert np.mean(reuse.model().predict(X) == LINE.predict(X)) > 0.9
    names = [each.name for each in reuse.status().reliance]
    assert names == ["LogisticRegression", "LogisticRegression (2)"]


def test_training_rows_are_handed_on_only_if_that_is_allowed():
    neighbours = KNeighborsClassifier().fit(*payments(400, 0))
    assert learnmart.evaluate(neighbours, X, Y).accuracy == pytest.approx(neighbours.score(X, Y))
    with pytest.raises(PrivacyError, match="allow_rows=True"):
        learnmart.mix([LINE, neighbours], X=X)
    learnmart.mix([LINE, learnmart.as_model(neighbours, X, allow_rows=True)], X=X)


@pytest.mark.parametrize(("model", "words"), [(LogisticRegression(), "fit"), ("mine.lw", "Model.load")])
def test_what_is_no_fitted_model_is_refused(model, words):
    with pytest.raises(LearnmartError, match=words):
        learnmart.evaluate(model, X, Y)
