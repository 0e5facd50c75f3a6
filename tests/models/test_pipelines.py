import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from learnmart.conversion.files import load_model_file
from learnmart.conversion.wrappers import Estimator
from learnmart.errors import DataError, LearnmartWarning, ModelError, NotFoundError, UsageError
from tests.models.building import convert_model
from tests.models.recipes import columns, fitted, forest, lightgbm, logistic, xgboost
from tests.models.samples import CATEGORIES, NUMBERS, bands, people, reviews

FRAME, AMOUNT = people()
LABELS = bands(AMOUNT)


@pytest.fixture(scope="module")
def pipeline():
    return fitted("mixed", 2, make_pipeline(columns(), logistic()))[0]


class WrongOnGaps(RandomForestClassifier):
    def predict_proba(self, X):
        return super().predict_proba(X.fillna(0))


class WrongOnUnseen(OneHotEncoder):
    def transform(self, X):
        return super().transform(X.mask(X.map(len) == len("~unseen~"), X.shift().fillna("Oslo")))


def test_a_difference_that_shows_only_with_gaps_is_refused():
    original = WrongOnGaps(5, random_state=0).fit(FRAME[NUMBERS], LABELS)
    with pytest.raises(ModelError, match=r"differs from the original .*rows with gaps in 'age'"):
        convert_model(original, FRAME[NUMBERS], LABELS)


def test_a_difference_that_shows_only_with_unseen_categories_is_refused():
    original = make_pipeline(WrongOnUnseen(handle_unknown="ignore"), logistic()).fit(FRAME[["city"]], LABELS)
    with pytest.raises(ModelError, match="unseen categories in 'city'"):
        convert_model(original, FRAME[["city"]], LABELS)


def test_columns_and_categories_match_whatever_their_order_and_spelling(pipeline):
    model = convert_model(pipeline, FRAME, LABELS)
    untidy = FRAME.assign(city=FRAME.city.str.upper() + " ", extra=1).iloc[:, ::-1].rename(columns=str.title)
    np.testing.assert_allclose(model.predict_proba(untidy), pipeline.predict_proba(FRAME), atol=1e-9)


def test_where_the_original_would_fail_the_mean_and_the_commonest_category_stand_in():
    steps = make_column_transformer((StandardScaler(), NUMBERS), (OneHotEncoder(), CATEGORIES))
    original = make_pipeline(steps, logistic()).fit(FRAME, LABELS)
    model = convert_model(original, FRAME, LABELS).allowing_unknown_codes()
    odd = model.predict_proba(FRAME.assign(age=np.nan, city="Atlantis"))
    np.testing.assert_allclose(
        odd, original.predict_proba(FRAME.assign(age=FRAME.age.mean(), city="Oslo")), atol=1e-3
    )


def test_only_the_columns_that_the_pipeline_uses_are_needed():
    steps = make_column_transformer((OneHotEncoder(), ["flag", "level"]), ("passthrough", ["income"]))
    frame = FRAME.assign(flag=FRAME.age > 40)
    original = make_pipeline(steps, logistic()).fit(frame, LABELS)
    model = convert_model(original, frame.drop(columns="city"), LABELS)
    assert model.feature_names_in_.tolist() == ["income", "level", "flag"]
    as_in_a_file = frame.astype({"flag": float, "level": float})
    np.testing.assert_allclose(model.predict_proba(as_in_a_file), original.predict_proba(frame), atol=1e-9)


def test_a_pipeline_fitted_on_what_pandas_read_agrees_on_what_learnmart_reads():
    by_pandas = pd.DataFrame(
        {"job": FRAME.city.replace("Lima", "?"), "zip": FRAME.level, "kind": FRAME.level.astype(str)}
    )
    by_us = by_pandas.assign(
        job=FRAME.city.replace("Lima", None), zip="00" + by_pandas.kind, kind=FRAME.level
    )
    original = make_pipeline(OneHotEncoder(), logistic()).fit(by_pandas, LABELS)
    with pytest.warns(LearnmartWarning, match=r"gaps in 'job' only as the category '\?'"):
        model = convert_model(original, by_us, LABELS)
    for frame in (by_pandas, by_us):
        np.testing.assert_allclose(model.predict_proba(frame), original.predict_proba(by_pandas))


def test_a_pipeline_fitted_on_a_frame_of_text_takes_plain_texts():
    texts, labels = reviews()
    frame = pd.DataFrame({"review": texts})
    original = make_pipeline(make_column_transformer((TfidfVectorizer(), "review")), logistic()).fit(
        frame, labels
    )
    np.testing.assert_allclose(
        convert_model(original, frame, labels).predict_proba(texts), original.predict_proba(frame)
    )


@pytest.mark.slow
def test_timestamps_keep_their_precision_through_trees():
    seconds = pd.DataFrame({"at": 1.7e9 + np.arange(200.0)})
    original = lightgbm.LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1).fit(seconds, np.arange(200) // 30)
    np.testing.assert_allclose(
        convert_model(original, seconds).predict(seconds), original.predict(seconds), rtol=1e-5
    )


@pytest.mark.slow
@pytest.mark.parametrize("count", [2, 3])
def test_boosters_from_the_native_interfaces_take_their_class_names_from_the_labels(count):
    X, names = FRAME[NUMBERS], bands(AMOUNT, count)
    codes = np.unique(names, return_inverse=True)[1]
    many = {"num_class": 3} if count == 3 else {}
    light = lightgbm.train(
        {"objective": "multiclass" if many else "binary", "verbose": -1, **many},
        lightgbm.Dataset(X, codes),
        4,
    )
    extreme = xgboost.train(
        {"objective": "multi:softprob" if many else "binary:logistic", **many}, xgboost.DMatrix(X, codes), 4
    )
    for booster, expected in [(light, light.predict(X)), (extreme, extreme.predict(xgboost.DMatrix(X)))]:
        with pytest.warns(LearnmartWarning, match="taken in order as 'low', 'mid'"):
            model = convert_model(booster, X, names)
        np.testing.assert_allclose(
            model.predict_proba(X)[:, -1], expected.reshape(len(X), -1)[:, -1], atol=1e-5
        )


@pytest.mark.slow
def test_early_stopping_is_respected():
    X, y = FRAME[NUMBERS], LABELS == "low"
    original = xgboost.XGBClassifier(n_estimators=50, early_stopping_rounds=3, n_jobs=1)
    original.fit(X[:200], y[:200], eval_set=[(X[200:], y[200:])], verbose=False)
    np.testing.assert_allclose(
        convert_model(original, X, y).predict_proba(X), original.predict_proba(X), atol=1e-5
    )


@pytest.mark.filterwarnings("ignore::learnmart.LearnmartWarning")
def test_a_guessed_order_of_classes_that_the_labels_contradict_is_refused(pipeline):
    backwards = make_pipeline(columns(), logistic()).fit(FRAME, (LABELS == "low").astype(int))
    with pytest.raises(ModelError, match="look like 'mid', 'low'"):
        convert_model(backwards, FRAME, LABELS)
    assert (
        convert_model(Estimator(backwards, classes=["mid", "low"]), FRAME, LABELS).score(FRAME, LABELS) > 0.8
    )


@pytest.mark.slow
def test_converting_twice_gives_the_same_bytes():
    for stage in (forest, LogisticRegression):
        first, second = (
            convert_model(*fitted("mixed", 2, make_pipeline(columns(), stage()))) for _ in range(2)
        )
        assert first.manifest.to_bytes() == second.manifest.to_bytes()


def test_models_that_do_not_suit_the_data_are_refused_with_the_cause(pipeline):
    several = LinearRegression().fit(FRAME[NUMBERS], np.column_stack([AMOUNT, AMOUNT]))
    amounts = LinearRegression().fit(FRAME[NUMBERS], AMOUNT)
    for error, message, arguments in [
        (DataError, "lacks 'city'", (pipeline, FRAME.drop(columns="city"), LABELS)),
        (ModelError, "classes are 'low', 'mid', but the labels are 'Gold", (pipeline, FRAME, FRAME.plan)),
        (ModelError, "does not run on this data", (pipeline, *reviews())),
        (ModelError, "not been fitted", (LogisticRegression(), FRAME, LABELS)),
        (ModelError, "not a model that can predict", (StandardScaler(), FRAME, LABELS)),
        (ModelError, "several targets", (several, FRAME, AMOUNT)),
        (DataError, "labels are not numbers", (amounts, FRAME, LABELS)),
    ]:
        with pytest.raises(error, match=message):
            convert_model(*arguments)
    with pytest.raises(ModelError, match="is for classification"):
        convert_model(pipeline, FRAME, LABELS, task="regression")


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_a_pickle_is_not_opened_unless_it_is_trusted(tmp_path):
    joblib.dump(Touches(tmp_path / "opened"), tmp_path / "model.pkl")
    with pytest.raises(UsageError, match="--trust-pickle"):
        convert_model(tmp_path / "model.pkl", FRAME, LABELS)
    assert not (tmp_path / "opened").exists()
    with pytest.raises(ModelError, match="cannot predict"):
        load_model_file(tmp_path / "model.pkl", trust_pickle=True)
    assert (tmp_path / "opened").exists()


def test_a_trusted_pickle_is_converted_and_not_stored(pipeline, tmp_path):
    joblib.dump(pipeline, tmp_path / "model.joblib")
    model = convert_model(load_model_file(tmp_path / "model.joblib", trust_pickle=True), FRAME, LABELS)
    model.save(tmp_path / "model.lw")
    assert model.predict(FRAME).tolist() == pipeline.predict(FRAME).tolist()
    assert b"sklearn" not in (tmp_path / "model.lw").read_bytes()


def test_files_that_are_not_models_get_one_line(tmp_path):
    for name, error in [("a.pkl", ModelError), ("a.onnx", ModelError), ("a.csv", UsageError)]:
        (tmp_path / name).write_text("name,age\n")
        with pytest.raises(error, match=r"^[^\n]+$"):
            convert_model(load_model_file(tmp_path / name, trust_pickle=True), FRAME, LABELS)
    with pytest.raises(NotFoundError):
        load_model_file(tmp_path / "absent.onnx")
