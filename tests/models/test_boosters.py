import io

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import learnmart
from learnmart.errors import LearnmartWarning, ModelError, UsageError
from tests.models.building import convert_model
from tests.models.recipes import LIGHT, XG, lightgbm, xgboost
from tests.models.samples import NUMBERS, bands, people

FRAME, AMOUNT = people()
X = FRAME[NUMBERS]
SHARE = AMOUNT / AMOUNT.max()
QUIET = {"verbose": -1, "num_threads": 1}

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::learnmart.errors.LearnmartWarning")]


def codes(count):
    return np.unique(bands(AMOUNT, count), return_inverse=True)[1]


def marked(mark):
    """Ages are missing where the amount is high, so a gap is not like a low age."""
    return X.assign(age=X.age.mask((np.median(AMOUNT) < AMOUNT) & (np.arange(len(X)) % 2 == 0), mark))


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("mark", [-999, 0, -999.9])
def test_an_estimator_keeps_its_mark_for_gaps(mark):
    rows = marked(mark)
    original = xgboost.XGBClassifier(missing=mark, **XG).fit(rows, codes(2))
    model = convert_model(original, rows, codes(2))
    assert_close(model.predict_proba(rows), original.predict_proba(rows))
    assert_close(model.predict_proba(marked(np.nan)), original.predict_proba(rows))


@pytest.mark.parametrize("mark", [-999, -1])
@pytest.mark.parametrize("count", [0, 2, 3])
def test_the_labels_reveal_the_mark_that_a_booster_forgot(mark, count):
    y = codes(count) if count else AMOUNT
    settings = {"objective": "multi:softprob", "num_class": count} if count else {}
    matrix = xgboost.DMatrix(marked(mark), y, missing=mark)
    booster = xgboost.train(settings, matrix, 8)
    with pytest.warns(LearnmartWarning, match=f"better with {mark} as a gap"):
        model = convert_model(booster, marked(mark), y)
    assert_close((model.predict_proba if count else model.predict)(marked(mark)), booster.predict(matrix))


def test_nines_that_a_booster_took_for_a_number_stay_one():
    matrix = xgboost.DMatrix(marked(-999), AMOUNT)
    booster = xgboost.train({}, matrix, 8)
    assert_close(convert_model(booster, marked(-999), AMOUNT).predict(marked(-999)), booster.predict(matrix))


def test_without_labels_the_owner_is_asked_for_the_mark():
    rows = marked(-999)
    matrix = xgboost.DMatrix(rows, AMOUNT, missing=-999)
    booster = xgboost.train({}, matrix, 8)
    with pytest.raises(ModelError, match=r"Estimator\(booster, missing=-999\)"):
        convert_model(booster, rows)
    model = convert_model(learnmart.Estimator(booster, missing=-999), rows)
    assert_close(model.predict(rows), booster.predict(matrix))
    with pytest.raises(UsageError, match="for an XGBoost Booster"):
        convert_model(learnmart.Estimator(xgboost.XGBRegressor(**XG).fit(X, AMOUNT), missing=-999), X)


@pytest.mark.parametrize(
    "names",
    [
        np.array([40, 7, 1000, -2]),
        np.array([40, 7, 100, 2], np.int16),
        np.array(["40", "7", "1000", "2"]),
        np.array(["München", "Zoë", "Oslo", "東京"]),
    ],
    ids=["int64", "int16", "digits", "accents"],
)
@pytest.mark.parametrize("from_file", [False, True])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_categories_of_any_type_convert_from_a_frame_or_a_file(library, names, from_file):
    plain = FRAME.assign(level=names[FRAME.level]).rename(columns={"age": "age in years"})
    typed = plain.astype(dict.fromkeys(["city", "plan", "level"], "category"))
    original = (
        xgboost.XGBRegressor(enable_categorical=True, **XG)
        if library == "xgboost"
        else lightgbm.LGBMRegressor(**LIGHT)
    ).fit(typed, AMOUNT)
    read = pd.read_csv(io.StringIO(plain.to_csv(index=False)))
    model = convert_model(original, read if from_file else typed, AMOUNT)
    for rows in (typed, read):
        assert_close(model.predict(rows), original.predict(typed))


def test_a_category_that_xgboost_never_saw_is_named():
    typed = FRAME.astype(dict.fromkeys(["city", "plan"], "category"))
    original = xgboost.XGBRegressor(enable_categorical=True, **XG).fit(typed, AMOUNT)
    with pytest.raises(ModelError, match="does not know 'Bern' in 'city'"):
        convert_model(original, FRAME.replace("Graz", "Bern"), AMOUNT)


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("objective", ["multi:softmax", "multi:softprob"])
def test_both_multiclass_objectives_give_probabilities(objective, count):
    settings, y = {"objective": objective, "num_class": count}, codes(count)
    booster = xgboost.train(settings, xgboost.DMatrix(X, y), 4)
    expected = softmax(booster.predict(xgboost.DMatrix(X), output_margin=True), axis=1)
    assert_close(convert_model(booster, X, y).predict_proba(X), expected)
    original = xgboost.XGBClassifier(**settings, **XG).fit(X, y)
    assert_close(convert_model(original, X, y).predict_proba(X), original.predict_proba(X))


@pytest.mark.parametrize("y", [SHARE, (np.quantile(AMOUNT, 0.8) < AMOUNT) * 1], ids=["shares", "classes"])
def test_a_logistic_objective_follows_its_labels(y):
    extreme = xgboost.train({"objective": "reg:logistic"}, xgboost.DMatrix(X, y), 4)
    light = lightgbm.train({"objective": "cross_entropy", **QUIET}, lightgbm.Dataset(X, y), 4)
    for booster, expected in [(extreme, extreme.inplace_predict(X)), (light, light.predict(X))]:
        model = convert_model(booster, X, y)
        assert_close(model.predict(X) if y is SHARE else model.predict_proba(X)[:, 1], expected)


@pytest.mark.parametrize(
    "make",
    [
        lambda: xgboost.XGBRegressor(objective="reg:logistic", **XG),
        lambda: xgboost.XGBRegressor(objective="binary:logistic", **XG),
        lambda: xgboost.XGBRegressor(objective="survival:cox", **XG),
        lambda: lightgbm.LGBMRegressor(objective="cross_entropy", **LIGHT),
    ],
)
def test_a_regression_keeps_its_link(make):
    original = make()
    assert_close(convert_model(original.fit(X, SHARE), X, SHARE).predict(X), original.predict(X))


def test_one_against_the_rest_is_scaled_to_add_up_to_one():
    settings, y = {"objective": "multiclassova", "sigmoid": 0.7}, codes(3)
    booster = lightgbm.train({**settings, "num_class": 3, **QUIET}, lightgbm.Dataset(X, y), 20)
    estimator = lightgbm.LGBMClassifier(**settings, **LIGHT).fit(X, y)
    for original, own in [(booster, booster.predict(X)), (estimator, estimator.predict_proba(X))]:
        model = convert_model(original, X, y)
        assert_close(model.predict_proba(X), own / own.sum(axis=1, keepdims=True))


@pytest.mark.parametrize(
    ("make", "y", "fault"),
    [
        (lambda: xgboost.XGBClassifier(objective="binary:hinge", **XG), codes(2), "objective binary:hinge"),
        (lambda: lightgbm.LGBMRegressor(reg_sqrt=True, **LIGHT), AMOUNT, "objective sqrt"),
        (lambda: xgboost.XGBClassifier(**XG), np.eye(3)[codes(3)], "several targets"),
    ],
)
def test_what_does_not_convert_is_named(make, y, fault):
    with pytest.raises(ModelError, match=fault):
        convert_model(make().fit(X, y), X)
