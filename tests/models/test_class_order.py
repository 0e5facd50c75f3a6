import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer

from learnmart import Estimator, LearnmartWarning, Market


@pytest.mark.parametrize(
    ("classes", "scorer"),
    [(["yes", "no"], "roc_auc"), ([1, 0], "average_precision"), (["low", "mid", "high"], "roc_auc_ovr")],
)
def test_scorers_are_right_on_sorted_classes_and_warn_on_others(tmp_path, classes, scorer):
    X, codes = make_classification(200, 5, n_informative=3, n_classes=len(classes), random_state=0)
    y, market = np.array(classes)[codes], Market(tmp_path)
    market.publish("acme/order", X, y, Estimator(LogisticRegression().fit(X, codes), classes=classes))
    model, twin = market.load("acme/order"), LogisticRegression().fit(X, y)
    assert model.classes_.tolist() == classes
    with pytest.warns(LearnmartWarning, match="with_sorted_classes"):
        get_scorer(scorer)(model, X, y)

    ordered = model.with_sorted_classes()
    assert ordered.classes_.tolist() == sorted(classes) and ordered.with_sorted_classes() is ordered
    assert ordered.predict(X).tolist() == model.predict(X).tolist()
    for name in (scorer, "neg_log_loss"):
        assert get_scorer(name)(ordered, X, y) == pytest.approx(get_scorer(name)(twin, X, y), abs=1e-3)
