import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from learnmart.errors import UsageError
from learnmart.specs.rkme.embedding import Rkme, evaluate, inner_product, raw_space, similarity, squared_mmd

seeds = st.integers(0, 10_000)


def random_rkme(seed, *, space="space", gamma=0.3, width=4, shift=0.0):
    random = np.random.default_rng(seed)
    count = random.integers(1, 8)
    return Rkme.of(space, random.normal(size=(count, width)) + shift, random.dirichlet(np.ones(count)), gamma)


def looped_inner_product(first, second):
    return sum(
        a * b * math.exp(-first.gamma * math.dist(x, y) ** 2)
        for a, x in zip(first.weights, first.points, strict=True)
        for b, y in zip(second.weights, second.points, strict=True)
    )


@given(seeds, seeds, st.sampled_from([0.0, 1e9]))
def test_inner_product_matches_a_plain_loop_even_far_from_the_origin(seed, other, shift):
    first, second = random_rkme(seed, shift=shift), random_rkme(other, shift=shift)
    assert inner_product(first, second) == pytest.approx(looped_inner_product(first, second), abs=1e-12)


@given(seeds, seeds, seeds)
def test_the_root_of_squared_mmd_is_a_metric(a, b, c):
    x, y, z = random_rkme(a), random_rkme(b), random_rkme(c)
    assert squared_mmd(x, x) == 0
    assert squared_mmd(x, y) == pytest.approx(squared_mmd(y, x), abs=1e-12)
    assert squared_mmd(x, z) ** 0.5 <= squared_mmd(x, y) ** 0.5 + squared_mmd(y, z) ** 0.5 + 1e-7


@pytest.mark.parametrize("gamma", [0.001, 0.1, 1.0])
def test_similarity_tells_sources_apart_under_wide_and_narrow_kernels(gamma):
    random = np.random.default_rng(0)
    user, same, other = (
        Rkme.of("space", random.normal(shift, size=(400, 2)), np.full(400, 1 / 400), gamma)
        for shift in (0, 0, 1)
    )
    assert similarity(user, same) > 0.9 > similarity(user, other)


def test_rows_near_the_points_are_explained_best():
    near, far = evaluate(random_rkme(1), np.array([[0.0] * 4, [9.0] * 4]))
    assert near > 1000 * far


@pytest.mark.parametrize("difference", [{"space": "other"}, {"gamma": 0.1}, {"width": 5}])
def test_different_kernels_are_never_compared(difference):
    first, second = random_rkme(0), random_rkme(1, **difference)
    with pytest.raises(UsageError, match="cannot be compared"):
        squared_mmd(first, second)


@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_json_keeps_every_bit(precision):
    points = np.random.default_rng(0).normal(size=(3, 5)).astype(precision)
    stored = Rkme.model_validate_json(Rkme.of("space", points, [0.2, 0.3, 0.5], 0.5).model_dump_json())
    assert stored.points.dtype == precision
    assert (stored.points == points).all()


@pytest.mark.parametrize(
    "damage",
    [
        {"coordinates": "not base64"},
        {"coordinates": ""},
        {"coordinates": "////////////////////////////////"},  # NaN
        {"weights": [0.25] * 4},
        {"weights": []},
        {"gamma": 0},
        {"space": raw_space(2)},
    ],
)
def test_damaged_records_are_refused(damage):
    whole = Rkme.of("space", np.ones((3, 3)), [0.2, 0.3, 0.5], 0.5).model_dump()
    with pytest.raises(ValidationError):
        Rkme.model_validate(whole | damage)
