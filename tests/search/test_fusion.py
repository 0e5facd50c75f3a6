import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnmart.specs.specnet.fusion import Calibration, fuse, specnet_distances
from tests.specs.samples import index_of, keys, owner, user


def test_specnet_reorders_close_candidates_but_not_distant_ones():
    summary, specnet = np.array([0.10, 0.11, 0.90]), np.array([1.0, 0.2, 0.0])
    assert fuse(summary, specnet, 0.1).tolist() == [0.11, 0.10, 0.90]
    assert fuse(summary, specnet, 0).tolist() == summary.tolist()


@given(st.integers(0, 2**32 - 1), st.integers(0, 50), st.floats(0, 1), st.floats(0, 100))
def test_a_learnware_without_a_vector_keeps_its_distance_and_its_place(seed, count, share, weight):
    random = np.random.default_rng(seed)
    summary, without = random.random(count), random.random(count) < share
    fused = fuse(summary, np.where(without, np.nan, random.random(count)), weight)
    assert (fused[without] == summary[without]).all()
    assert (fused.argsort().argsort()[without] == summary.argsort().argsort()[without]).all()


def test_a_candidate_that_was_ruled_out_stays_out():
    assert fuse(np.array([np.inf, 0.5]), np.array([0.0, 2.0]), 100).tolist() == [np.inf, 0.5]


def test_novelty_chooses_the_weight_and_is_no_part_of_the_distance():
    calibration = Calibration(novelty_limit=0.2, seen_weight=3, unseen_weight=0.1)
    seen, unseen = np.array([0.6, 0.8, 0.1]), np.array([0.6, 0.8, 0.7])
    assert (calibration.weight(seen), calibration.weight(unseen)) == (3, 0.1)
    assert Calibration().weight(seen) == 0
    assert specnet_distances(seen, np.array([unseen, [0, 0, 0.1]])) == pytest.approx([0, 1])


def test_few_rows_may_look_more_novel_than_many():
    calibration, vector = Calibration(novelty_limit=0.1, novelty_noise=0.4, seen_weight=1), np.array([1, 0.3])
    assert (calibration.weight(vector, 30), calibration.weight(vector, 200)) == (1, 0)


def test_specnet_overrules_the_summary_of_few_rows_but_not_that_of_many():
    near, far = {"net": np.array([0.0, 0])}, {"net": np.array([1.0, 0])}
    index = index_of([owner({0: 100, 1: 100}, specnet=far), owner({0: 100, 2: 100}, 1, specnet=near)])
    calibrations = {"net": Calibration(novelty_limit=0.5, seen_weight=0.3)}
    few, many = (user({0: rows, 1: rows}, specnet=near) for rows in (15, 150))
    assert keys(index.search(few)) == keys(index.search(many)) == [0, 1]
    assert keys(index.search(few, calibrations=calibrations)) == [1, 0]
    assert keys(index.search(many, calibrations=calibrations)) == [0, 1]
