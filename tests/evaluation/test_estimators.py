"""A fitted scikit-learn model is accepted wherever a model is."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, get_scorer, roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import learnmart
from learnmart.errors import LearnmartError, LearnmartWarning, PrivacyError, UsageError
from tests.browser.support import reviews
from tests.evaluation.samples import payments
from tests.multilabel.samples import NAMES, flags, readings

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


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(FunctionTransformer(lambda rows: rows**3), LogisticRegression()),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.1),
        SVC(),
    ],
)
def test_one_that_would_not_convert_whole_is_scored_as_it_is(estimator, tmp_path):
    estimator.fit(*payments(400, 0))
    wider = X.assign(note="unused").iloc[:, ::-1]
    scores = learnmart.evaluate(estimator, wider, Y, against=STUMP, report=tmp_path / "report.html")
    assert scores.accuracy == pytest.approx(estimator.score(X, Y))
    assert scores.auc == pytest.approx(get_scorer("roc_auc")(estimator, X, Y))


def test_a_rival_is_scored_on_the_rows_that_the_model_has_not_learnt():
    model = learnmart.ActiveReuse(X[:100], labels=Y[:100]).model()
    with pytest.warns(LearnmartWarning, match="100 of the 300"):
        table = learnmart.evaluate(model, X, Y, against=STUMP).to_frame()
    assert table.loc["accuracy", "other"] == pytest.approx(STUMP.score(X[100:], Y[100:]))


def test_a_warning_about_the_other_model_names_it():
    labels = np.where(np.arange(300) % 9 == 0, "odd", Y)
    other = learnmart.as_model(STUMP, X).replace(ref=None)
    with pytest.warns(LearnmartWarning, match="the other model never predicts 'odd'"):
        learnmart.evaluate(DecisionTreeClassifier().fit(X, labels), X, labels, against=other)


@pytest.mark.parametrize("estimator", [OneVsRestClassifier(LogisticRegression()), DecisionTreeClassifier()])
def test_several_labels_are_named_by_their_columns_or_else_in_sorted_order(estimator):
    rows, labels = readings(seed=1)
    estimator.fit(readings()[0], flags(readings()[1], NAMES))
    table = pd.DataFrame(flags(labels, NAMES), columns=NAMES)
    expected = f1_score(table, estimator.predict(rows), average="micro")
    assert learnmart.evaluate(estimator, rows, table).micro_f1 == pytest.approx(expected)
    with pytest.warns(LearnmartWarning), pytest.raises(LearnmartError, match="do not follow the sorted"):
        learnmart.evaluate(estimator, rows, labels)
    estimator.fit(readings()[0], flags(readings()[1]))
    with pytest.warns(LearnmartWarning, match="taken in order"):
        assert learnmart.evaluate(estimator, rows, labels).micro_f1 > 0.9


def test_a_head_start_whose_labels_are_only_numbered_is_refused_until_they_are_named():
    rows, labels = readings()
    estimator = OneVsRestClassifier(LogisticRegression()).fit(rows, flags(labels, NAMES))
    with pytest.raises(UsageError, match="Estimator"):
        learnmart.ActiveReuse(rows, [estimator], classes=NAMES)
    reuse = learnmart.ActiveReuse(rows, [learnmart.Estimator(estimator, classes=NAMES)], classes=NAMES)
    assert reuse.model().score(rows, labels) > 0.8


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
