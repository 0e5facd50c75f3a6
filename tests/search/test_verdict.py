import numpy as np
import pytest
from sklearn.datasets import load_digits

from learnmart.demo.digits import deal
from tests.specs.samples import index_of, owner, patients, spec_of, user


def reviews(topic, rows, seed):
    random = np.random.default_rng(seed)
    words = np.array([f"common{n}" for n in range(40)] + [f"{topic}{n}" for n in range(40)])
    return [" ".join(random.choice(words, 12)) for _ in range(rows)]


MAKERS = {
    "table": lambda source, rows, seed, **more: spec_of(patients(source, rows, seed)[0], **more),
    "text": lambda source, rows, seed, **more: spec_of(reviews("ab"[source], rows, seed), **more),
    "image": lambda source, rows, seed, **more: user(
        {2 * source: rows // 2, 2 * source + 1: rows // 2}, seed, **more
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", MAKERS)
@pytest.mark.parametrize("rows", [30, 300])
def test_it_fits_its_own_source_and_no_other(kind, rows):
    make = MAKERS[kind]
    index = index_of([make(0, 200, 99)])
    own, other = (
        [index.search(make(source, rows, seed)).matches[0].fits for seed in range(20)] for source in (0, 1)
    )
    assert sum(own) >= 19 and not any(other)


def test_the_reason_names_the_column_in_other_units():
    frame, labels = patients(0)
    (match,) = index_of([spec_of(frame, labels)]).search(spec_of(frame.assign(Age=frame.Age * 12))).matches
    assert (match.fits, match.reason) == (False, "Your values differ from the owner's, most in 'Age'.")


def test_small_differences_across_a_wide_table_do_not_fit():
    X, y = load_digits(return_X_y=True)
    index = index_of(spec_of(X[digits][:300], y[digits][:300]) for digits in (y < 5, y >= 5))
    matches = index.search(spec_of(X[y < 5][300:])).matches
    assert [(match.key, match.fits) for match in matches] == [(0, True), (1, False)]


def test_thumbnails_tell_the_same_digits_from_some_of_them_and_from_others():
    _, owners, users = deal()
    index = index_of(
        spec_of(own.pictures, own.labels, encoder="pixels") for own in map(owners.only, ("358", "35", "014"))
    )
    query = spec_of(users.only("358").pictures, encoder="pixels")
    same, some, other = index.search(query).matches
    assert [match[::2] for match in (same, some, other)] == [(0, True), (1, False), (2, False)]
    assert "partly" in some.reason and "unlike" in other.reason


def test_one_row_is_too_few_to_tell():
    (match,) = (
        index_of([spec_of(reviews("a", 100, 0))]).search(spec_of(reviews("a", 1, 1), local=True)).matches
    )
    assert not match.fits and "Too few rows" in match.reason


def test_privacy_noise_is_not_taken_for_a_difference():
    index = index_of([spec_of(*patients(0, 2000), epsilon=1), spec_of(*patients(1, 2000))])
    matches = index.search(spec_of(patients(0, 2000, seed=1)[0], epsilon=1)).matches
    assert [(match.key, match.fits) for match in matches] == [(0, True), (1, False)]


def test_a_private_owner_fits_a_user_with_other_class_shares():
    query = user({0: 950, 1: 50})
    owners = [index_of([owner({0: 400, 1: 400}, seed, epsilon=None)]) for seed in range(16)]
    assert sum(index.search(query).matches[0].fits for index in owners) >= 13


def test_overwhelming_privacy_noise_gives_no_verdict():
    rows = np.random.default_rng(0).normal(size=(150, 300))
    (match,) = index_of([spec_of(rows, epsilon=1)]).search(spec_of(rows, epsilon=1)).matches
    assert not match.fits


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "rows"), [("table", 200), ("text", 300), ("image", 200)])
def test_with_the_default_noise_on_both_sides_it_still_fits_its_own_source_and_no_other(kind, rows):
    def fits(source, seed):
        index = index_of([MAKERS[kind](0, rows, 100 + seed, epsilon=None)])
        return index.search(MAKERS[kind](source, rows, seed, epsilon=None)).matches[0].fits

    assert sum(fits(0, seed) for seed in range(12)) >= 11 and not any(fits(1, seed) for seed in range(12))
