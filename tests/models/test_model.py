import copy
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.metrics import get_scorer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from learnmart.data.dataset import Images
from learnmart.encoders.pictures import pixel_encoder
from learnmart.errors import DataError, ModelError
from learnmart.models.blueprint import Blueprint
from learnmart.models.disclosure import describe_model
from learnmart.models.model import run_all
from tests.models.building import train_model
from tests.models.samples import NUMBERS, bands, people, pictures, reviews

FRAME, AMOUNT = people(seed=1, gaps=True)
LABELS = bands(AMOUNT)


def test_a_classifier_serves_as_a_fitted_estimator(table_model):
    accuracy = table_model.score(FRAME, LABELS)
    assert is_classifier(table_model) and accuracy > 0.75
    for wrapped in (
        clone(table_model),
        copy.deepcopy(table_model),
        FrozenEstimator(table_model),
        make_pipeline(FunctionTransformer(), FrozenEstimator(table_model)).fit(FRAME, LABELS),
    ):
        assert wrapped.score(FRAME, LABELS) == accuracy
    assert get_scorer("roc_auc")(table_model, FRAME, LABELS) > 0.8
    assert CalibratedClassifierCV(FrozenEstimator(table_model)).fit(FRAME, LABELS).score(FRAME, LABELS) > 0.75
    importance = permutation_importance(
        table_model, FRAME.assign(noise=1), LABELS, n_repeats=1, random_state=0
    )
    assert importance.importances_mean[0] > importance.importances_mean[-1] == 0


def test_nothing_that_would_fit_the_model_again_gives_a_score(table_model):
    for estimator in (table_model, make_pipeline(FunctionTransformer(), table_model)):
        with pytest.raises(ValueError, match="cannot be cross-validated"):
            cross_val_score(estimator, FRAME, LABELS, cv=2)
    with pytest.raises(ValueError, match="FrozenEstimator"):
        CalibratedClassifierCV(table_model, cv=2).fit(FRAME, LABELS)


def test_a_score_pairs_labels_and_weights_with_rows_by_their_index(table_model):
    rows = FRAME.set_axis([f"id{number}" for number in range(len(FRAME))])
    labels, weights = pd.Series(LABELS, rows.index), rows["income"].fillna(1)
    expected = table_model.score(FRAME, LABELS, weights.to_numpy())
    assert table_model.score(rows, labels[::-1], weights.sort_values()) == expected
    with pytest.raises(DataError, match="index"):
        table_model.score(rows, labels.rename(str.upper))


def test_a_regression_has_predict_only(regression_model):
    assert is_regressor(regression_model)
    assert not hasattr(regression_model, "predict_proba") and not hasattr(regression_model, "classes_")
    by_age = partial_dependence(regression_model, FRAME.astype({"age": float}), ["age"], grid_resolution=2)
    assert np.diff(by_age["average"]) > 1


@given(st.lists(st.integers(0, len(FRAME) - 1), min_size=1, max_size=20))
def test_a_rows_answer_does_not_depend_on_its_company(table_model, rows):
    np.testing.assert_allclose(
        table_model.predict_proba(FRAME.iloc[rows]), table_model.predict_proba(FRAME)[rows], atol=1e-6
    )


def test_many_batches_keep_the_order_of_the_rows(text_model):
    texts = reviews()[0]
    np.testing.assert_array_equal(
        text_model.predict_proba(texts * 60), np.tile(text_model.predict_proba(texts), (60, 1))
    )


def test_data_that_does_not_suit_is_refused_with_the_difference(table_model):
    with pytest.raises(DataError, match="lacks 'age', 'city'; its other columns are 'years'\\."):
        table_model.predict(FRAME.drop(columns="city").rename(columns={"age": "years"}))
    with pytest.raises(DataError, match="takes a table, but was given text"):
        table_model.predict(["some words"])


def test_an_array_is_not_guessed_to_be_in_the_models_order():
    model, values = train_model(FRAME[NUMBERS][:100], AMOUNT[:100]), FRAME[NUMBERS].to_numpy()
    with pytest.raises(DataError, match="feature_names_in_"):
        model.predict(values)
    named = pd.DataFrame(values, columns=model.feature_names_in_)
    np.testing.assert_array_equal(model.predict(named), model.predict(FRAME))


def test_a_shared_encoder_runs_once_for_each_row(image_model):
    images, labels = pictures()
    other = train_model(images, labels[::-1], encoder=pixel_encoder())
    opened = []

    class Counted(Images):
        def open(self, position):
            opened.append(position)
            return super().open(position)

    first, second = run_all([image_model, other], Counted(images))
    assert opened == list(range(len(images)))
    assert (first.argmax(axis=1) != second.argmax(axis=1)).all()

    blueprint = Blueprint()
    both = blueprint.join([blueprint.model(image_model), blueprint.model(other)])
    mixed = blueprint.build(
        blueprint.linear(both, np.tile(np.eye(2) / 2, (2, 1))), task="classification", classes="ab"
    )
    assert [step.op for step in mixed.manifest.steps].count("encode") == 1
    np.testing.assert_allclose(mixed.predict_proba(images), (first + second) / 2, atol=1e-6)


def test_a_blueprint_leaves_out_what_the_output_does_not_need(table_model, regression_model):
    blueprint = Blueprint()
    blueprint.model(table_model)
    model = blueprint.build(blueprint.model(regression_model), task="regression")
    assert model.parts == regression_model.parts


def test_scores_that_are_not_probabilities_are_refused(table_model):
    blueprint = Blueprint()
    doubled = blueprint.linear(blueprint.model(table_model), 2 * np.eye(2))
    with pytest.raises(ModelError, match="not probabilities"):
        blueprint.build(doubled, task="classification", classes=[0, 1]).predict(FRAME)


def test_the_description_names_what_the_model_shows(table_model, text_model):
    table, text = (" ".join(describe_model(model, most=200)) for model in (table_model, text_model))
    assert all(name in table for name in ("'income'", "'low'", "'oslo'", "'gold plus'", "rows (300)", "kB"))
    assert "'not good'" in text


def test_the_modules_on_the_cold_path_import_nothing_heavy():
    modules = "learnmart.models.format.manifest, learnmart.conversion.wrappers"
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"pandas", "scipy", "sklearn", "onnx", "onnxruntime", "PIL", "torch"} & set(loaded)
