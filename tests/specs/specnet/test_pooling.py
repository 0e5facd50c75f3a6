from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnmart.specs.specnet.pooling import LEVELS, mean_maximum

seeds = st.integers(0, 2**32 - 1)


def random_traits(seed, rows, width):
    return np.random.default_rng(seed).integers(LEVELS + 1, size=(rows, width)) / LEVELS


def pool(traits, set_size=None):
    return mean_maximum(traits, set_size or len(traits))


@given(seeds, st.integers(1, 5), st.integers(0, 4))
def test_pooling_is_the_mean_of_the_maximum_over_every_set(seed, set_size, more):
    traits = random_traits(seed, set_size + more, 6)
    maxima = [np.max(rows, axis=0) for rows in combinations(traits, set_size)]
    assert pool(traits, set_size) == pytest.approx(np.mean(maxima, axis=0))


@given(seeds, st.integers(1, 40), st.integers(1, 8))
def test_propositions_1_and_2_a_set_rests_on_at_most_one_row_per_trait(seed, rows, width):
    traits = random_traits(seed, rows, width)
    critical = traits[np.unique(traits.argmax(axis=0))]
    dominated = np.minimum(random_traits(seed + 1, 20, width), traits.max(axis=0))
    assert len(critical) <= width
    for between in (critical, np.vstack([critical, traits[::2]]), np.vstack([dominated, traits])):
        assert pool(between) == pytest.approx(pool(traits))


def test_a_row_above_the_maximum_does_change_a_set():
    traits = random_traits(0, 10, 4) / 2
    assert (pool(np.vstack([traits, np.ones(4)])) > pool(traits)).all()


@given(seeds, st.integers(20, 500))
def test_one_row_moves_no_trait_by_more_than_its_share_of_the_sets(seed, rows):
    ordinary = random_traits(seed, rows, 8) ** 8
    with_outlier = np.vstack([np.ones(8), ordinary[1:]])
    assert np.abs(pool(with_outlier, 10) - pool(ordinary, 10)).max() <= 10 / rows + 1e-12


@given(seeds, st.integers(10, 200), st.sampled_from([0, 1]), st.sampled_from([0.01, 1, 100]))
def test_an_added_row_moves_the_noised_total_by_less_than_the_size_of_a_set(seed, rows, added, power):
    before = random_traits(seed, rows, 8) ** power
    totals = [len(each) * (pool(each, 10) - 0.5) for each in (before, np.vstack([before, np.full(8, added)]))]
    assert np.abs(totals[1] - totals[0]).max() < 10


def test_pooling_does_not_drift_with_the_number_of_rows():
    few, many = (random_traits(rows, rows, 2000) ** 4 for rows in (20, 1000))
    assert pool(few, 10).mean() == pytest.approx(pool(many, 10).mean(), abs=0.01)
    assert many.max(axis=0).mean() - few.max(axis=0).mean() > 0.1
