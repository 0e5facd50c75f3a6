import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnmart.search.hull import nearest_weights, vertices


@given(st.integers(0, 2**32 - 1), st.integers(1, 40), st.floats(0, 3))
def test_no_vertex_leads_nearer_than_the_weights_found(seed, dimensions, offset):
    random = np.random.default_rng(seed)
    real = vertices(random.integers(1, 30, 8))
    points = (random.normal(size=(*real.shape, dimensions)) + offset) / np.sqrt(dimensions)
    points[:, -1] = points[:, 0]
    grams = points @ points.mT
    weights = nearest_weights(grams, real)
    assert weights.sum(axis=1) == pytest.approx(1)
    assert weights.min() >= 0 and not weights[~real].any()
    slopes = np.vecdot(grams, weights[:, None])
    assert (np.where(real, slopes, np.inf).min(axis=1) >= np.vecdot(slopes, weights) - 1e-4).all()
