import math
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import norm

from learnmart.errors import MissingExtraError, PrivacyError, UsageError
from learnmart.specs.privacy import DELTA, bound_rows, release_sums, rows_needed

pytest.importorskip("opendp")


def exact_delta(epsilon, shift):
    """Balle and Wang (2018): the delta of a Gaussian whose mean one row moves by `shift` deviations."""
    return norm.cdf(shift / 2 - epsilon / shift) - math.exp(epsilon) * norm.cdf(-shift / 2 - epsilon / shift)


@pytest.mark.parametrize(("epsilon", "row_norm"), [(0.2, 1.0), (1.0, 3.0), (4.0, 1.0)])
def test_the_measured_noise_pays_for_counts_and_sums_together_with_little_waste(epsilon, row_norm):
    # The noise is unseeded. With 4,000 draws, each bound is over five standard errors away.
    counts = np.full(4000, 10_000)
    count_noise = (release_sums(np.zeros((4000, 1)), counts, epsilon=epsilon).counts - counts).std()
    released = release_sums(np.zeros((3, 4000)), counts[:3], epsilon=epsilon, row_norm=row_norm)
    # The classes' noises are correlated, and an attacker would use that.
    sum_shift = row_norm * np.linalg.inv(np.cov(released.sums))[0, 0] ** 0.5
    shift = math.hypot(sum_shift, 1 / count_noise)
    assert exact_delta(epsilon, shift) < DELTA < exact_delta(epsilon, 1.25 * shift)
    assert released.sums.sum(axis=0).std() == pytest.approx(released.privacy.noise * 3**0.5, rel=0.07)


def test_the_total_is_hardly_noisier_for_many_classes_than_for_one():
    def noise(classes):
        return (
            release_sums(np.zeros((classes, 1000)), np.full(classes, 500), epsilon=1).sums.sum(axis=0).std()
        )

    assert noise(10) < 1.7 * noise(1)


def test_seeding_numpy_does_not_repeat_the_noise():
    def noised():
        np.random.seed(0)
        return release_sums(np.zeros((1, 4)), np.array([500]), epsilon=1).sums

    assert (noised() != noised()).all()


@pytest.mark.parametrize("epsilon", [0.5, 100.0])
def test_classes_of_under_ten_rows_stay_hidden(epsilon):
    counts = np.array([1, 9, 5000, 9])
    sums = counts[:, None] * np.array([[0.6, 0.8]])
    released = release_sums(sums, counts, epsilon=epsilon)
    assert released.kept.tolist() == [2]
    assert released.sums[0] / released.counts[0] == pytest.approx([0.6, 0.8], abs=0.05)


def test_too_few_rows_are_refused_with_the_number_needed():
    with pytest.raises(PrivacyError, match=f"about {rows_needed(0.1)}"):
        release_sums(np.zeros((1, 3)), np.array([5]), epsilon=0.1)


@pytest.mark.parametrize("epsilon", [0, -1, 1e6, math.nan, math.inf])
def test_a_senseless_budget_is_refused(epsilon):
    with pytest.raises(UsageError, match="Epsilon must be"):
        release_sums(np.zeros((1, 3)), np.array([500]), epsilon=epsilon)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "opendp.measurements", None)
    with pytest.raises(MissingExtraError, match=r"learnmart\[privacy\]"):
        release_sums(np.zeros((1, 3)), np.array([500]), epsilon=1)


@given(arrays(np.float32, (4, 3)), st.floats(0.5, 5))
def test_any_row_is_bounded_and_short_rows_are_untouched(features, row_norm):
    bounded = bound_rows(features, row_norm)
    assert (np.linalg.norm(bounded, axis=1) <= row_norm * (1 + 1e-12)).all()
    short = np.linalg.norm(features.astype(float), axis=1) <= row_norm
    assert (bounded[short] == features[short]).all()
