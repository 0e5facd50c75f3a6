"""Columns, arrays, functions and estimators as teachers."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import LinearSVC

from learnmart import Estimator
from learnmart.data.dataset import as_dataset
from learnmart.data.tasks import task_named
from learnmart.errors import ColumnsError, DataError, LearnmartWarning, ModelError, UsageError
from learnmart.learn.teachers import open_teachers, without_teachers

TEXTS = ["win money now", "see you at noon", "free prize inside"]
TABLE = pd.DataFrame({"age": [20.5, 40.0, 60.0], "plan": ["a", "b", "a"]}, index=[7, 3, 5])


@pytest.mark.parametrize("form", [list, tuple, np.array, pd.Series, pd.Categorical, pd.DataFrame])
def test_labels_may_have_gaps(consult, form):
    assert consult(form(["spam", None, "Spam "]), TEXTS)[1] == [{"spam": 1}, None, {"spam": 1}]


def test_a_series_goes_with_the_rows_by_index(consult):
    assert consult(pd.Series({5: "old", 7: "young"}), TABLE)[1] == [{"young": 1}, None, {"old": 1}]
    with pytest.raises(DataError, match="not that of the rows"):
        consult(pd.Series(["a", "b", "c"], index=[10, 11, 12]), TABLE)


def test_probabilities_name_their_classes(consult):
    expected = [{"ham": 0.2, "spam": 0.8}, None, {"spam": 1}]
    array = np.array([[0.2, 0.8], [np.nan, np.nan], [0, 1]])
    assert consult(pd.DataFrame(array, columns=["ham", "spam"]), TEXTS, ["spam", "ham"])[1] == expected
    assert consult([{"ham": 0.2, "spam": 0.8}, None, {"spam": 1}], TEXTS)[1] == expected
    assert consult(array, TEXTS, ["ham", "spam"])[1] == expected
    assert consult(array, TEXTS, [1, 2])[1][0] == {1: 0.2, 2: 0.8}
    with pytest.raises(DataError, match="not clear which of 'spam', 'ham'"):
        consult(array, TEXTS, ["spam", "ham"])


def test_a_lone_probability_must_be_of_a_known_class(consult):
    chance, expected = [0.9, None, 0.0], [{"spam": 0.9, "ham": 0.1}, None, {"ham": 1}]
    assert consult(chance, TEXTS, ["spam", "ham"], positive="spam")[1] == expected
    assert consult(pd.Series(chance, name="Spam"), TEXTS, ["spam", "ham"], positive="ham")[1] == expected
    assert consult(chance, TEXTS, ["yes", "no"])[1][0] == {"yes": 0.9, "no": 0.1}
    with pytest.raises(DataError, match="--positive"):
        consult(chance, TEXTS, ["spam", "ham"])
    assert consult(pd.DataFrame({"spam": chance}), TEXTS, ["spam", "ham"], positive="ham")[1] == expected
    for classes, heading in ((["spam", "ham"], "P(ham)"), ([1, 0], "prob_0")):
        with pytest.raises(DataError, match="not clear which class"):
            consult(pd.Series(chance, name=heading), TEXTS, classes, positive=classes[0])


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_amounts_are_values_unless_classes_are_named(consult, task):
    teacher, said = consult([1.5, 20.25, 3.5, None], [*TEXTS, "more"], task=task)
    assert (teacher.classes, said) == ((), [1.5, 20.25, 3.5, None])


@pytest.mark.parametrize(
    ("said", "message"),
    [
        (["a", "b"], "3 rows but 2 labels"),
        (np.ones((2, 2)), "each of 3 rows"),
        (np.array([[-1, 2.0]] * 3), "outside 0 to 1"),
        ([0.5, 7.5, 0.1], "outside 0 to 1"),
        (lambda rows: "spam", "a label for each row"),
        (lambda rows: None, "a label for each row"),
    ],
)
def test_what_is_no_opinion_is_refused(consult, said, message):
    with pytest.raises(DataError, match=f"The teacher '.*' cannot be used.*{message}"):
        consult(said, TEXTS, ["ham", "spam"])


def test_a_function_gains_classes_as_it_is_asked():
    seen = []

    def by_age(rows):
        seen.extend(rows.index)
        return rows["age"].map({20.5: "young", 60: "old"})

    data = as_dataset(TABLE)
    (teacher,) = open_teachers(by_age, data, task_named("classification"), {}, calls=3)
    assert (teacher.name, teacher.cost, seen) == ("by_age", 3, [])
    assert teacher.opinions(np.array([0])).tolist() == [[1]]
    np.testing.assert_equal(teacher.opinions(np.array([2, 1])), [[0, 1], [np.nan] * 2])
    assert (teacher.classes, seen) == (("young", "old"), [7, 3, 5])


def test_estimators_take_their_columns_by_name(consult):
    X, y = TABLE[["age"]].rename(columns=str.upper), ["young", "old", "old"]
    model = LogisticRegression().fit(X, y)
    assert consult(model, TABLE)[1][0]["young"] == round(model.predict_proba(X)[0, 1], 3)
    assert consult(LinearSVC(C=100).fit(X, y), TABLE)[1] == [{"young": 1}, {"old": 1}, {"old": 1}]
    line = LinearRegression().fit(X.to_numpy(), X["AGE"] / 100)
    assert consult(line, X, task="regression")[1] == pytest.approx([0.205, 0.4, 0.6])
    with pytest.raises(ColumnsError, match="lacks 'AGE'"):
        consult(model, TABLE.rename(columns={"age": "height"}))


@pytest.mark.slow
def test_boosters_teach_whatever_types_the_rows_have(consult):
    lightgbm, xgboost = map(pytest.importorskip, ("lightgbm", "xgboost"))
    X = pd.DataFrame({"age": np.arange(60.0), "plan": ["basic", "gold"] * 30})
    typed, gold = X.astype({"plan": "category"}), X["plan"].eq("gold").astype(int)
    light = lightgbm.LGBMClassifier(verbose=-1).fit(typed, gold)
    extreme = xgboost.XGBClassifier(enable_categorical=True).fit(typed, gold).get_booster()
    for model in (light, light.booster_, extreme):
        assert [max(each, key=each.get) for each in consult(model, X, [0, 1])[1]] == gold.tolist()
    assert consult(Estimator(light, classes=["no", "yes"]), X)[0].classes == ("no", "yes")
    with pytest.raises(ModelError, match="not been fitted"):
        consult(LogisticRegression(), X)


def test_any_object_that_predicts_gives_labels(consult):
    assert consult(SimpleNamespace(predict=lambda rows: ["a"] * len(rows)), TEXTS)[1] == [{"a": 1}] * 3


def test_teachers_come_alone_listed_or_named_and_get_distinct_names():
    def names(given, **options):
        return [each.name for each in open_teachers(given, as_dataset(TEXTS), task, {}, **options)]

    task, labels = task_named("classification"), ["a", "b", "a"]
    assert names(labels) == names(np.array(labels)) == ["column"]
    assert names([labels, labels]) == ["column", "column (2)"]
    assert names({"old tags": labels, "mine": len}) == ["old tags", "mine"]
    assert names(()) == names(None) == []
    with pytest.raises(UsageError, match="'a' is not a teacher"):
        names(["a", "b"])
    with pytest.raises(UsageError, match="teacher_calls"):
        names(labels, calls=0)


def test_a_teachers_column_is_no_feature():
    frame = TABLE.assign(old=["x", "y", "y"], score=[0.1, 0.2, 0.9])

    def features(*teachers):
        return list(without_teachers(as_dataset(frame), list(teachers)).frame)

    assert features(frame.old, frame.score.to_numpy()) == ["age", "plan"]
    assert features(frame[["old", "score"]].iloc[::-1]) == ["age", "plan"]
    assert features(frame.old.tolist(), frame.score.where(frame.age > 30)) == ["age", "plan"]
    assert features(frame.age > 30, len) == list(frame)
    with pytest.warns(LearnmartWarning, match="Left out 'old'"):
        assert features(frame.old.map({"x": "spam"})) == ["age", "plan", "score"]


def test_text_beside_a_teacher_is_text():
    texts = [f"this is the message with the number {number}, which is long enough" for number in range(30)]
    frame = pd.DataFrame({"text": texts, "old": ["a", "b"] * 15})
    assert without_teachers(as_dataset(frame), frame.old).texts == texts
