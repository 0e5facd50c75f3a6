import numpy as np
import pytest

from learnmart.specs.specify import specify_features
from tests.specs.samples import encoded, index_of, keys, user

USER = {0: 100, 1: 100}


def naming(names, seed=0):
    """An owner of the classes that `names` gives a name to."""
    rows, labels = encoded(dict.fromkeys(names, 100), seed)
    return specify_features(rows, np.array([names[each] for each in labels]))


def market(first, usual=("no", "yes")):
    """`first`, then owners who have one of the user's classes each, under its usual name."""
    others = [{own: usual[own], 10 + at: usual[1 - own]} for at in range(8) for own in [at % 2]]
    return index_of([first, *(naming(names, seed) for seed, names in enumerate(others, 1))])


def nearly(names):
    """An owner with the user's first class, and one that half resembles the second."""
    rows, labels = encoded({0: 100, 1: 50, 2: 50})
    return specify_features(rows, np.where(labels == 0, *names))


def test_a_near_model_with_its_names_the_other_way_round_gives_up_the_first_place_only():
    agreeing, flipped = (market(nearly(names)).search(user(USER)) for names in (("no", "yes"), ("yes", "no")))
    assert keys(agreeing)[0] == 0
    assert keys(flipped) == [keys(agreeing)[1], 0, *keys(agreeing)[2:]]
    assert [each.distance for each in flipped.matches] == sorted(each.distance for each in flipped.matches)


def test_the_usual_names_come_from_the_market_and_not_from_their_order():
    assert keys(market(nearly(("yes", "no")), usual=("yes", "no")).search(user(USER)))[0] == 0


@pytest.mark.parametrize("names", [("cat", "dog"), ("yes", "maybe")])
def test_other_names_are_no_contradiction(names):
    assert keys(market(nearly(names)).search(user(USER)))[0] == 0


def test_a_model_of_the_users_very_data_stays_first_whatever_its_names():
    assert keys(market(naming({0: "yes", 1: "no"})).search(user(USER)))[0] == 0


@pytest.mark.parametrize("seed", range(10))
def test_any_names_change_at_most_which_hit_is_first(seed):
    random = np.random.default_rng(seed)
    sources = [random.choice(8, random.integers(1, 5), replace=False).tolist() for _ in range(20)]
    query = user(dict.fromkeys(random.choice(10, 2, replace=False).tolist(), 100))
    own_names, numbered = (
        keys(index_of(naming(name(each), at) for at, each in enumerate(sources)).search(query, 20))
        for name in (
            lambda each: {one: one for one in each},
            lambda each: {one: at for at, one in enumerate(each)},
        )
    )
    assert numbered[1:] == [key for key in own_names if key != numbered[0]]
