import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import AdaBoostRegressor, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

from learnmart import LearnmartError, Market

X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
TIMESTAMPS = 10 * X["a"] + 1.7e9


@pytest.fixture
def published(tmp_path):
    market = Market(tmp_path)
    return lambda y, model=None: market.load(market.publish("acme/large", X, y, model, allow_rows=True).ref)


def test_a_small_change_in_a_large_value_is_learnt(published):
    assert published(TIMESTAMPS).predict(X) == pytest.approx(TIMESTAMPS.to_numpy(), abs=0.01)


@pytest.mark.parametrize(
    "original",
    [LinearRegression(), DecisionTreeRegressor(), RandomForestRegressor(5), HistGradientBoostingRegressor()],
    ids=lambda original: type(original).__name__,
)
def test_a_small_change_in_a_large_value_survives_conversion(published, original):
    converted = published(TIMESTAMPS, original.fit(X, TIMESTAMPS))
    assert converted.predict(X) == pytest.approx(original.predict(X), abs=1e-4)


def test_a_conversion_that_would_blur_it_is_refused(published):
    with pytest.raises(LearnmartError, match="differs from the original"):
        published(TIMESTAMPS, AdaBoostRegressor(n_estimators=5, random_state=0).fit(X, TIMESTAMPS))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_model_of_values_that_cannot_be_stored_is_refused(published):
    with pytest.raises(LearnmartError, match="over the limit"):
        published(X["a"] * 1e300, LinearRegression().fit(X, X["a"] * 1e300))
