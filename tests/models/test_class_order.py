"""However the owner ordered the classes, every way of running the model gives them sorted."""

import httpx2
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer

from learnmart import Estimator, Model
from learnmart.server.hosting.app import create_app
from learnmart.server.running import serving
from tests.deploy.support import bare
from tests.models.building import convert_model


def stored(classes, folder):
    """A model whose file has the classes in this order, its rows, and what scikit-learn makes of those."""
    values, codes = make_classification(200, 5, n_informative=3, n_classes=len(classes), random_state=0)
    X, y = pd.DataFrame(values, columns=list("abcde")), np.array(classes)[codes]
    convert_model(Estimator(LogisticRegression().fit(X, codes), classes=classes), X, y).save(folder / "m.lw")
    return Model.load(folder / "m.lw"), X, y, LogisticRegression().fit(X, y)


@pytest.mark.parametrize(
    ("classes", "scorer"),
    [(["yes", "no"], "roc_auc"), ([1, 0], "average_precision"), (["low", "mid", "high"], "roc_auc_ovr")],
)
def test_scorers_are_right(tmp_path, classes, scorer):
    model, X, y, twin = stored(classes, tmp_path)
    assert (model.classes_.tolist(), list(model.manifest.classes)) == (sorted(classes), classes)
    assert model.predict(X).tolist() == twin.predict(X).tolist()
    for name in (scorer, "neg_log_loss"):
        assert get_scorer(name)(model, X, y) == pytest.approx(get_scorer(name)(twin, X, y), abs=1e-3)


@pytest.mark.slow
def test_one_row_the_command_the_export_and_the_host_have_that_order(run, tmp_path):
    model, X, _, twin = stored(["low", "mid", "high"], tmp_path)
    model, X = model.replace(positive="low", threshold=0.1), X[:20]
    model.save("m.lw")
    expected, labels = twin.predict_proba(X), model.predict(X).tolist()
    assert [label == "low" for label in labels] == (expected[:, 1] >= 0.1).tolist()

    X.to_csv("rows.csv", index=False)
    run("predict", "m.lw", "rows.csv", "-o", "out.csv")
    written, exported = pd.read_csv("out.csv"), bare(model, tmp_path)(X)
    with serving(create_app({"m": model})) as address:
        about = httpx2.get(f"{address}/v2/models/m").json()
        served = httpx2.post(f"{address}/v2/models/m/predict", json=X.to_dict("records")).json()[
            "predictions"
        ]

    assert about["parameters"]["classes"] == list(served[0]["probabilities"]) == ["high", "low", "mid"]
    assert list(written) == ["prediction", "probability_high", "probability_low", "probability_mid"]
    for found in (written["prediction"], exported["label"], [each["label"] for each in served]):
        assert list(found) == labels
    for found in (
        [model.predict_proba([record])[0] for record in X.to_dict("records")],
        written.iloc[:, 1:],
        exported["probabilities"],
        [list(each["probabilities"].values()) for each in served],
    ):
        np.testing.assert_allclose(found, expected, atol=2e-3)
