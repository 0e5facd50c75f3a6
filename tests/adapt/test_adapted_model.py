import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import permutation_importance
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline

from learnmart.adapt.active import ActiveReuse
from learnmart.encoders.pictures import pixel_encoder
from learnmart.errors import LearnmartWarning
from learnmart.models.model import Model
from learnmart.specs.specification import Specification


@pytest.mark.parametrize("strategy", ["auto", "acmr"])
@pytest.mark.parametrize(("kind", "labels"), [("text", 0), ("text", 15), ("table", 15), ("image", 15)])
def test_the_saved_model_predicts_what_the_learner_does(
    reviews, patients, answer, tmp_path, kind, labels, strategy
):
    digits = load_digits(n_class=3)
    X, y, models = {
        "text": (reviews.X, reviews.y, [reviews.model]),
        "table": (patients.X, (patients.y > 5.5).tolist(), [patients.model]),
        "image": (digits.images[:120], digits.target[:120].tolist(), []),
    }[kind]
    reuse = ActiveReuse(
        X,
        models,
        classes=sorted(set(y), reverse=True),
        strategy=strategy,
        encoder=pixel_encoder() if kind == "image" else None,
    )
    answer(reuse, y, labels)
    reuse.model().save(tmp_path / "mine.lw")
    reuse.export_labels(tmp_path / "labels.parquet")
    model, table = Model.load(tmp_path / "mine.lw"), pd.read_parquet(tmp_path / "labels.parquet")
    inferred = (table["source"] == "inferred").to_numpy()
    assert inferred.sum() == len(y) - labels
    assert model.predict(X)[inferred].tolist() == table["label"][inferred].tolist()
    np.testing.assert_allclose(
        model.predict_proba(X).max(axis=1)[inferred], table["confidence"][inferred], atol=2e-4
    )
    learnt = [reuse.likeliest(row, 1)[0][1] for row in range(20)]
    np.testing.assert_allclose(model.predict_proba(X).max(axis=1)[:20], learnt, atol=2e-4)
    assert type(model.predict(X).tolist()[0]) is type(y[0])


@pytest.mark.slow
def test_regression_starts_from_the_model_and_removes_its_bias(patients, answer):
    reuse = ActiveReuse(patients.X, [patients.model])
    np.testing.assert_allclose(
        reuse.model().predict(patients.X), patients.model.predict(patients.X), rtol=1e-4
    )
    rows = answer(reuse, patients.y, 25)
    predicted, estimate = reuse.model().predict(patients.X), reuse.status().estimate
    np.testing.assert_allclose(np.delete(predicted, rows), np.delete(reuse.predictions(), rows), atol=1e-4)
    # The labels are exactly a line of the model's values, so only rounding is left.
    assert max(np.abs(predicted - patients.y).mean(), estimate.high) < 0.001


def test_it_credits_the_models_that_it_uses_and_their_sources_and_drops_the_rest(reviews):
    first = ActiveReuse(reviews.X, [reviews.model]).model().replace(ref="me/first@1", license="CC0-1.0")
    constant = ActiveReuse(["zebra crossing"] * 60, classes=["x", "y"], labels={0: "x"})
    with pytest.warns(LearnmartWarning):
        idle = constant.model().replace(ref="other/idle@1")
    reuse = ActiveReuse(reviews.X, [first, idle], labels=dict(enumerate(reviews.y[:40])))
    model = reuse.model()
    assert [(source.name, source.license) for source in model.manifest.sources] == [
        ("me/first@1", "CC0-1.0"),
        ("acme/reviews@1", "MIT"),
    ]
    assert [each.weight > 0 for each in reuse.status().reliance] == [True, False]
    assert not any(b"zebra" in part for part in model.parts.values())


def test_it_holds_no_rare_word_and_nothing_for_each_row(reviews):
    texts = [f"{reviews.X[0]} xylophone", f"{reviews.X[1]} xylophone", *reviews.X[2:]]
    models = [ActiveReuse(texts, labels=dict(enumerate(reviews.y[:count]))).model() for count in (10, 150)]
    few, many = (b"".join(model.parts.values()) for model in models)
    assert b"superb" in many and b"xylophone" not in many
    assert len(few) == len(many)


def test_its_specification_leaves_out_a_class_of_under_ten_rows(reviews):
    labels = ["odd"] * 5 + reviews.y[5:]
    summary = Specification.from_bytes(
        ActiveReuse(reviews.X, labels=labels, exact=True).model().specification
    ).summary
    assert sorted(summary.labels) == ["negative", "positive"] and 195 <= sum(summary.counts) < 200


@pytest.mark.slow
def test_its_specification_describes_only_the_columns_that_it_reads(patients):
    X = patients.X.assign(patient_id=np.arange(200) + 7_000, note=[f"seen by {n}" for n in range(200)])
    with pytest.warns(LearnmartWarning, match="patient_id"):
        model = ActiveReuse(X, labels=(patients.y > 5.5).tolist()).model()
    described = Specification.from_bytes(model.specification).inputs
    assert described == model.manifest.inputs
    assert "age" in model.feature_names_in_ and b"patient_id" not in model.specification


def test_a_pool_too_small_to_specify_still_gives_a_model(reviews):
    with pytest.warns(LearnmartWarning, match="no specification"):
        model = ActiveReuse(reviews.X[:4], [reviews.model]).model()
    assert model.specification is None
    assert model.score(reviews.X, reviews.y) > 0.8


@pytest.mark.slow
def test_it_serves_as_a_fitted_scikit_learn_estimator(patients, answer):
    X, y = patients.X, (patients.y > 5.5).astype(int)
    reuse = ActiveReuse(X, classes=[1, 0])
    answer(reuse, y, 20)
    model = reuse.model()
    assert make_pipeline("passthrough", model).score(X, y) > 0.85
    assert get_scorer("roc_auc")(model, X, y) > 0.9
    assert CalibratedClassifierCV(FrozenEstimator(model)).fit(X, y).score(X, y) > 0.85
    assert permutation_importance(model, X, y, n_repeats=2, random_state=0).importances_mean.argmax() == 1
