import numpy as np
import pytest

from learnmart.errors import UsageError
from learnmart.specs.specnet.fusion import Calibration
from tests.specs.samples import index_of, keys, owner, patients, spec_of, user

TRUSTED = {"net": Calibration(novelty_limit=0.5, seen_weight=100)}


def at(place, space="net", novelty=0.0):
    return {space: np.array([place, novelty])}


@pytest.fixture(scope="module")
def market():
    """By the summary the order is 0, 1, 2; SpecNet prefers 2 to 0, and 1 has only an older space."""
    return index_of(
        [
            owner({0: 100, 1: 100}, specnet=at(3.0)),
            owner({0: 100, 2: 100}, specnet=at(0.0, "older")),
            owner({3: 100, 4: 100}, specnet=at(1.0)),
        ]
    )


def test_specnet_alone_ranks_those_in_the_users_space(market):
    matches = market.search(user({0: 50, 1: 50}, specnet=at(0.0)), method="specnet").matches
    assert [match[:3] for match in matches] == [(2, 1, False), (0, 3, True)]


def test_auto_leans_on_specnet_only_where_it_is_trusted(market):
    familiar, novel = (user({0: 50, 1: 50}, specnet=at(0.0, novelty=each)) for each in (0.1, 0.9))
    assert keys(market.search(familiar, calibrations=TRUSTED)) == [2, 1, 0]
    assert keys(market.search(novel, calibrations=TRUSTED)) == [0, 1, 2]
    assert keys(market.search(familiar)) == [0, 1, 2]
    assert keys(market.search(familiar, calibrations=TRUSTED, method="summary")) == [0, 1, 2]


def test_a_learnware_of_an_older_space_is_still_found_first(market):
    assert keys(market.search(user({0: 50, 2: 50}, specnet=at(1.0)), calibrations=TRUSTED))[0] == 1


@pytest.mark.slow
def test_rkme_ranks_over_the_models_columns_and_obeys_filters():
    index = index_of(spec_of(*patients(site), rkme=site < 3) for site in range(4))
    frame = patients(1, seed=1)[0]
    for table in (frame, frame.assign(extra=np.arange(300)), frame.assign(pulse=np.nan)):
        matches = index.search(spec_of(table, rkme=True), method="rkme").matches
        assert (matches[0].key, matches[0].fits, len(matches)) == (1, True, 3)
    assert keys(index.search(spec_of(frame, rkme=True), method="rkme", allowed=np.array([2, 3]))) == [2]


@pytest.mark.parametrize(
    ("method", "options", "cause"),
    [
        ("specnet", {}, "Your specification has no SpecNet vector"),
        ("specnet", {"specnet": at(0.0, "newer")}, "No learnware .* in your SpecNet space"),
        ("rkme", {}, "Your specification has no RKME"),
        ("rkme", {"rkme": True}, "No learnware .* has an RKME"),
    ],
)
def test_a_missing_part_is_named_with_the_side_that_lacks_it(market, method, options, cause):
    with pytest.raises(UsageError, match=cause):
        market.search(user({0: 50}, **options), method=method)
