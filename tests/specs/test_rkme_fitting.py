import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits

from learnmart.errors import DataError, PrivacyError, UsageError
from learnmart.specs.rkme.embedding import Rkme, squared_mmd
from learnmart.specs.rkme.fitting import fit_rkme

DIGITS = load_digits().data / 16


def error(rkme, rows):
    return squared_mmd(rkme, Rkme.of(rkme.space, rows, np.full(len(rows), 1 / len(rows)), rkme.gamma))


def test_optimising_leaves_a_quarter_of_the_error_of_k_means():
    rows = DIGITS[:600]
    clusters = KMeans(20, random_state=0).fit(rows)
    centres = Rkme.of("digits", clusters.cluster_centers_, np.bincount(clusters.labels_) / len(rows), 0.1)
    assert error(fit_rkme(rows, "digits", gamma=0.1, size=20), rows) < error(centres, rows) / 4


@settings(max_examples=30)
@given(st.integers(10, 99), st.sampled_from([1e-3, 0.05, 50.0]), st.integers(0, 1000))
def test_no_point_rests_on_fewer_than_ten_rows(count, gamma, seed):
    # Each row has a coordinate of its own, so a point's coordinates are its shares of the rows.
    lengths = np.random.default_rng(seed).uniform(1, 1.001, count)
    rkme = fit_rkme(np.diag(lengths), "space", gamma=gamma, size=100)
    assert len(rkme.weights) <= count // 10
    for shares in rkme.points / lengths:
        alike = np.isclose(shares[:, None], shares, rtol=0.01, atol=2e-3 * np.abs(shares).max())
        assert alike.sum(axis=1).min() >= 10


@pytest.mark.parametrize("gamma", [1e-4, 0.1, 10.0])
def test_outliers_leave_no_trace(gamma):
    random = np.random.default_rng(0)
    outliers = 1000 * random.normal(size=(5, 6))
    rkme = fit_rkme(np.vstack([random.normal(size=(500, 6)), outliers]), "space", gamma=gamma, size=50)
    assert np.linalg.norm(rkme.points, axis=1).max() < np.linalg.norm(outliers, axis=1).min() / 50


def test_a_narrow_kernel_does_not_draw_points_onto_rows():
    rows = DIGITS[:101]
    between_rows = np.sort(cdist(rows, rows), axis=1)[:, 1]
    to_points = cdist(rows, fit_rkme(rows, "digits", gamma=5.0, size=100).points).min(axis=1)
    assert (to_points > between_rows / 2).all()


@settings(max_examples=40)
@given(st.integers(10, 80), st.integers(1, 5), st.sampled_from([0, 1e-12, 1, 1e12]), st.booleans())
def test_weights_lie_on_the_simplex_for_any_scale_and_for_repeated_rows(count, width, scale, repeated):
    rows = np.random.default_rng(count).normal(size=(count, width))
    rkme = fit_rkme(scale * (np.sign(rows) if repeated else rows), "space", size=5)
    assert min(rkme.weights) >= 10 / count
    assert sum(rkme.weights) == pytest.approx(1)
    assert rkme.points.shape[1] == width


def test_two_samples_of_one_source_are_closest_whatever_their_sizes():
    digits = load_digits()
    rows = (DIGITS / np.linalg.norm(DIGITS, axis=1, keepdims=True)).astype(np.float32)
    owners = [fit_rkme(rows[digits.target == digit][30:], "digits") for digit in range(10)]
    for digit in range(10):
        user = fit_rkme(rows[digits.target == digit][:30], "digits")
        assert np.argmin([squared_mmd(user, owner) for owner in owners]) == digit


def test_fitting_is_repeatable_and_leaves_the_rows_alone():
    rows = DIGITS[:100].copy()
    assert fit_rkme(rows, "digits") == fit_rkme(rows, "digits")
    assert (rows == DIGITS[:100]).all()


@pytest.mark.parametrize(
    ("rows", "options", "refusal"),
    [
        (DIGITS[:9], {}, PrivacyError),
        (np.full((20, 2), np.nan), {}, DataError),
        (np.full((20, 2), np.inf), {}, DataError),
        (DIGITS[:20], {"gamma": 0}, UsageError),
        (DIGITS[:20], {"size": 0}, UsageError),
    ],
)
def test_bad_input_is_refused(rows, options, refusal):
    with pytest.raises(refusal):
        fit_rkme(rows, "space", **options)
