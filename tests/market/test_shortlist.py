from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnmart.market.backends import open_stored
from learnmart.market.client import Market
from learnmart.market.store import shortlist
from learnmart.market.store.upkeep import update_index
from learnmart.market.store.vectors import axes, driver, hnsw
from learnmart.specs.specification import Specification
from learnmart.specs.summary import Summary
from tests.harness.markets import empty_market
from tests.harness.simulation import World, ask_exactly, fill, load_index
from tests.market.places import require_services

SIZE = 1_200
WORLD = World()


@given(st.integers(1, 9), st.integers(2, 8), st.integers(0, 99), st.booleans())
def test_the_box_holds_the_whole_hull(classes, dimensions, seed, repeated):
    random = np.random.default_rng(seed)
    means = random.normal(size=(classes, dimensions))
    means[-1] = means[0] if repeated else means[-1]
    directions, low, high = axes.box(means)
    point = random.dirichlet(np.ones(classes)) @ means
    np.testing.assert_allclose(np.clip(directions @ point, low, high) @ directions, point, atol=1e-9)


@pytest.fixture(scope="module")
def crowded():
    require_services()
    with empty_market("postgres") as location, closing(open_stored(location)) as market:
        fill(market, WORLD, SIZE)
        update_index(market.database)
        yield location


@pytest.fixture
def few_candidates(monkeypatch):
    """In proportion to this market, so that each way of finding them has to choose."""
    for name, value in {
        "_BY_MEAN": 20,
        "_BY_LANDMARK": 120,
        "_BY_BOX": 100,
        "_POSTINGS": 600,
        "_FEW": 50,
    }.items():
        monkeypatch.setattr(shortlist, name, value)


def by_hnsw(location):
    """PostgreSQL would rather sort so few rows than ask an index."""
    return f"{location}&options=-cenable_sort=off"


def refuse_scans(monkeypatch):
    monkeypatch.setattr(axes, "nearest", lambda *_: pytest.fail("Every learnware was scanned."))


@pytest.mark.parametrize("index", ["pgvector", "memory"])
@pytest.mark.usefixtures("few_candidates")
def test_a_market_larger_than_the_shortlist_ranks_as_an_exact_search_does(crowded, index, monkeypatch):
    refuse_scans(monkeypatch)
    with Market(f"{by_hnsw(crowded)}&index={index}") as market:
        for case, requests in ask_exactly(load_index(crowded), WORLD, users=4).items():
            found = [
                hit.name.split("/")[1] in asked["best"]
                for asked in requests
                for hit in market.search(
                    Specification.from_bytes(asked["query"].encode()), tags=asked["options"].get("tags")
                )
            ]
            assert len(found) == 40 and np.mean(found) >= 0.95, case


@pytest.mark.parametrize("pgvector", ["0.7.4", None])
@pytest.mark.usefixtures("few_candidates")
def test_a_filter_does_not_starve_the_index(crowded, monkeypatch, pgvector):
    if pgvector:  # which cannot go on with a scan, so that the boxes must be read
        monkeypatch.setattr(hnsw, "version", lambda _: pgvector)
    else:
        refuse_scans(monkeypatch)
    with Market(by_hnsw(crowded)) as market, Market(f"{crowded}&index=memory") as exact:
        for query in (WORLD.user(number, skewed=number % 2) for number in range(4)):
            found, best = (
                {hit.ref for hit in each.search(query, keywords="tag1")} for each in (market, exact)
            )
            assert len(found) == 10 and len(found & best) >= 9


def test_the_queries_can_use_the_hnsw_indexes(crowded):
    scans = "SELECT pg_stat_get_xact_numscans(%(index)s::regclass)"
    ((space, summary),) = axes.boxed(WORLD.owner(7)).items()
    with closing(open_stored(by_hnsw(crowded))) as market, market.database.reading() as connection:
        assert hnsw.MEANS.nearest(connection, space, summary.mean, 5)[0] == (8,)
        assert driver.fetch(connection, scans, index=hnsw.MEANS.index_name(space)) == [(1,)]


def test_the_most_hits_can_be_had(crowded):
    with Market(by_hnsw(crowded)) as market:
        assert len(market.search(WORLD.user(1, skewed=False), k=1000)) == 1000


def test_a_mixture_finds_owners_of_a_minor_part_of_the_data(crowded):
    major, minor = WORLD.owner(3), WORLD.owner(5)
    mean = 0.75 * major.summary.mean + 0.25 * minor.summary.mean
    query = major.model_copy(
        update={"summary": Summary.of(major.summary.space, mean[None], np.array([5000]), [None])}
    )
    covered = []
    for index in ("pgvector", "memory"):
        with Market(f"{crowded}&index={index}") as market:
            numbers = [
                int(each.ref.removesuffix("@1").split("model")[1]) for each in market.search(query).mixture
            ]
        assert numbers[0] == 3
        covered.append({label for each in numbers for label in WORLD.owner(each).summary.labels})
    wanted = set(minor.summary.labels) - set(major.summary.labels)
    assert wanted & covered[0] >= wanted & covered[1] != set()
