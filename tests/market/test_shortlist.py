from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnmart.market.backends import open_stored
from learnmart.market.client import Market
from learnmart.market.store.shortlist import box
from learnmart.specs.specification import Specification
from learnmart.specs.summary import Summary
from tests.harness.markets import empty_market
from tests.harness.simulation import World, ask_exhaustively, fill
from tests.market.places import require_services

SIZE = 1_200


@given(st.integers(1, 9), st.integers(2, 8), st.integers(0, 99), st.booleans())
def test_the_box_holds_the_whole_hull(classes, dimensions, seed, repeated):
    random = np.random.default_rng(seed)
    means = random.normal(size=(classes, dimensions))
    means[-1] = means[0] if repeated else means[-1]
    directions, low, high = box(means)
    point = random.dirichlet(np.ones(classes)) @ means
    np.testing.assert_allclose(np.clip(directions @ point, low, high) @ directions, point, atol=1e-9)


@pytest.fixture(scope="module")
def crowded():
    require_services()
    with empty_market("postgres") as location, closing(open_stored(location)) as market:
        fill(market, World(), SIZE)
        yield location


@pytest.mark.parametrize("index", ["pgvector", "memory"])
def test_a_market_larger_than_the_shortlist_ranks_as_an_exhaustive_search_does(crowded, index):
    found = []
    with Market(f"{crowded}&index={index}") as market:
        for requests in ask_exhaustively(crowded, World(), SIZE, users=3).values():
            for content, options, best in requests:
                hits = market.search(Specification.from_bytes(content), tags=options.get("tags"))
                found += [hit.name.split("/")[1] in best for hit in hits]
    assert len(found) == 120
    assert np.mean(found) >= 0.95


def test_a_mixture_finds_the_owner_of_a_minor_part_of_the_data(crowded):
    major, minor = World().owner(3), World().owner(5)
    mean = 0.75 * major.summary.mean + 0.25 * minor.summary.mean
    query = major.model_copy(
        update={"summary": Summary.of(major.summary.space, mean[None], np.array([5000]), [None])}
    )
    with Market(crowded) as market:
        assert {"owner3/model3@1", "owner5/model5@1"} <= {
            member.ref for member in market.search(query).mixture
        }
