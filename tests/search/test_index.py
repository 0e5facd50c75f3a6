import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnmart.data.schema import Column, Schema
from learnmart.search import scan, sharpening
from learnmart.search.index import SpecIndex
from learnmart.search.mixture_selection import judge_mixture
from tests.specs.samples import index_of, keys, owner, patients, spec_of, user


@pytest.fixture(scope="module")
def sites():
    return index_of(spec_of(*patients(site)) for site in range(4))


@pytest.fixture(scope="module")
def crowd():
    random = np.random.default_rng(0)
    sources = [random.choice(40, random.integers(2, 7), replace=False).tolist() for _ in range(500)]
    return sources, [owner(dict.fromkeys(classes, 25), seed) for seed, classes in enumerate(sources)]


@pytest.mark.parametrize("ill", [0.05, 0.5, 0.95])
def test_each_site_finds_its_own_model_whatever_its_class_shares(sites, ill):
    for site in range(4):
        matches = sites.search(spec_of(patients(site, 100, seed=1, ill=ill)[0]), 3).matches
        assert (matches[0].key, [match.fits for match in matches]) == (site, [True, False, False])
        assert matches[0].distance < matches[1].distance <= matches[2].distance


def test_skew_that_misleads_the_overall_mean_does_not_mislead_search():
    owners = [owner({0: 190, 2: 10}), owner({0: 40, 1: 160}, seed=1)]
    query = user({0: 160, 1: 40})
    assert np.argmin([np.linalg.norm(each.summary.mean - query.summary.mean) for each in owners]) == 0
    assert keys(index_of(owners).search(query)) == [1, 0]


def test_owners_of_one_class_sharpen_each_others_distances():
    right = [owner({0: 20, 1: 20}, seed) for seed in range(8)]
    query = user({0: 450, 1: 50})
    alone = index_of(right[:1]).search(query).matches[0]
    together = next(match for match in index_of(right).search(query).matches if match.key == 0)
    assert together.distance < alone.distance / 2
    assert together[2:] == alone[2:]


def test_extra_and_reordered_columns_change_nothing(sites):
    frame = patients(1, seed=1)[0]
    wider = frame.assign(aa=np.arange(300), note="seen", zz=np.nan).rename(columns=str.upper).iloc[:, ::-1]
    assert sites.search(spec_of(wider)).matches == sites.search(spec_of(frame)).matches


def test_only_the_columns_that_the_model_reads_count():
    frame, labels = patients(0)
    index = SpecIndex()
    index.add(
        0, spec_of(frame, labels), needs=Schema(kind="table", columns=(Column(name="pulse", type="number"),))
    )
    (match,) = index.search(spec_of(patients(3)[0].drop(columns="dose"))).matches
    assert match.fits and "1 column." in match.reason


def test_a_close_model_that_lacks_a_column_is_reported_not_returned():
    index = index_of([spec_of(*patients(0)), spec_of(*patients(2))])
    frame, labels = patients(1)
    index.add(2, spec_of(frame.drop(columns="Age"), labels))
    ranking = index.search(spec_of(patients(0, seed=1)[0].drop(columns="Age")))
    assert (keys(ranking), ranking.left_out) == ([2], [(0, ("Age",))])


def test_with_no_match_the_models_that_share_any_column_are_reported(sites):
    ranking = sites.search(spec_of(patients(2)[0][["dose"]]))
    assert (ranking.matches, ranking.mixture, ranking.left_out[0]) == ([], [], (2, ("Age", "pulse", "ward")))
    assert sites.search(spec_of(np.zeros((30, 1)) + np.arange(30)[:, None])).left_out == []


def test_numbers_kept_as_strings_match_numbers(sites):
    frame = patients(1, seed=1)[0]
    as_strings = sites.search(spec_of(frame.astype({"Age": int}).astype({"Age": str})))
    assert as_strings.matches == sites.search(spec_of(frame)).matches


@pytest.mark.parametrize("ages", [["young"] + ["45"] * 299, pd.date_range("1980-01-01", periods=300)])
def test_a_model_cannot_run_on_words_or_dates_where_it_needs_numbers(sites, ages):
    ranking = sites.search(spec_of(patients(1, seed=1)[0].assign(Age=ages)))
    assert (ranking.matches, ranking.left_out[0]) == ([], (1, ("Age (as numbers)",)))


def test_an_empty_column_is_skipped_and_named(sites):
    frame = patients(1, seed=1)[0]
    best = sites.search(spec_of(frame.assign(dose=None))).matches[0]
    assert (best.key, best.fits) == (1, True)
    assert "empty in your data: 'dose'" in best.reason
    for emptied in (["dose", "Age", "pulse"], list(frame)):
        matches = sites.search(spec_of(frame.assign(**dict.fromkeys(emptied, np.nan)))).matches
        assert len(matches) == 4 and not any(match.fits for match in matches)


def test_a_column_that_the_owner_left_empty_does_not_count():
    frame, labels = patients(1)
    index = index_of([spec_of(frame.assign(dose=np.nan), labels)])
    assert index.search(spec_of(patients(1, seed=1)[0])).matches[0].fits


def test_kinds_and_spaces_are_never_compared(sites):
    assert sites.search(user({0: 30})).matches == []
    assert index_of([owner({0: 30}, space="another encoder")]).search(user({0: 30})).matches == []
    assert SpecIndex().search(user({0: 30})).mixture == []


def test_score_and_rows_break_near_ties_only():
    index, same = SpecIndex(), spec_of(*patients(0))
    for key, (score, rows) in enumerate([(0.6, 300), (0.9, 300), (0.9, 30_000)]):
        index.add(key, same, score=score, rows=rows)
    index.add(3, spec_of(*patients(1)), score=1.0, rows=10**9)
    assert keys(index.search(spec_of(patients(0, seed=1)[0]))) == [2, 1, 0, 3]


@pytest.mark.slow
@pytest.mark.parametrize("allowed", [None, np.arange(0, 500, 3)])
def test_the_shortlist_finds_what_exhaustive_ranking_does(crowd, allowed):
    sources, owners = crowd
    index, random, found = index_of(owners), np.random.default_rng(1), []
    for classes in sources[:15]:
        query = user({label: random.integers(5, 100) for label in classes})
        fast, exact = (keys(index.search(query, k, allowed=allowed))[:10] for k in (10, len(index)))
        found.append(len(set(fast) & set(exact)))
        assert allowed is None or set(fast) <= set(allowed)
    assert np.mean(found) >= 9.5


@given(st.lists(st.tuples(st.integers(0, 11), st.none() | st.integers(0, 30), st.booleans()), max_size=40))
def test_any_history_of_changes_ends_like_a_fresh_index(crowd, changes):
    owners, query = crowd[1], user({0: 30, 1: 30})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scan, "SEGMENT_ENTRIES", 3)
        index, held = SpecIndex(), {}
        for key, which, search in changes:
            if which is None:
                index.remove(key)
                held.pop(key, None)
            else:
                index.add(key, owners[which])
                held[key] = owners[which]
            if search:
                assert sorted(keys(index.search(query, 20))) == sorted(held)
    fresh = SpecIndex()
    for key, specification in held.items():
        fresh.add(key, specification)
    distances = [
        {match.key: match.distance for match in each.search(query, 20).matches} for each in (index, fresh)
    ]
    assert distances[0] == pytest.approx(distances[1], rel=1e-3)


@pytest.mark.slow
def test_searches_run_while_the_index_changes(crowd):
    sources, owners = crowd
    index, query = index_of(owners[:1]), user(dict.fromkeys(sources[0], 40))

    def work(step):
        index.add(1 + step % 50, owners[1 + step])
        index.remove(1 + (step * 7) % 50)
        return keys(index.search(query, 1))

    with ThreadPoolExecutor(4) as pool:
        assert all(found == [0] for found in pool.map(work, range(150)))


def test_a_mixture_covers_data_that_spans_learnwares_even_behind_many_repeats():
    repeats = [owner({0: 100, 1: 100}, seed) for seed in range(120)]
    index = index_of([owner({2: 100, 3: 100}), owner({4: 100, 5: 100}), *repeats])
    mixture = dict(index.search(user({0: 350, 1: 350, 2: 150, 3: 150})).mixture)
    assert len(mixture) <= 5 and 1 not in mixture
    assert sum(mixture.values()) == pytest.approx(1)
    assert mixture[0] == pytest.approx(0.3, abs=0.05)


@pytest.mark.parametrize("share", [0.3, 0.7])
def test_a_mixture_joins_owners_of_whom_one_left_a_column_empty(share):
    frame, labels = patients(3)
    index = index_of([spec_of(*patients(0)), spec_of(frame.assign(pulse=np.nan), labels)])
    parts = (
        patients(0, round(1000 * share), 1)[0],
        patients(3, 1000 - round(1000 * share), 1)[0].assign(pulse=np.nan),
    )
    mixture = dict(index.search(spec_of(pd.concat(parts))).mixture)
    assert mixture == pytest.approx({0: share, 1: 1 - share}, abs=0.05)


def test_a_mixture_is_one_learnware_when_that_one_explains_the_data(sites):
    assert sites.search(spec_of(patients(2, seed=1)[0])).mixture == [(2, 1.0)]


def test_owners_of_the_users_own_source_are_averaged_but_not_with_another_task():
    frame, labels = patients(0, seed=2)
    other_task = spec_of(frame, np.char.add(labels, "?"))
    index = index_of([spec_of(frame, labels), spec_of(frame, labels), other_task, spec_of(*patients(1))])
    assert index.search(spec_of(patients(0, seed=1)[0])).mixture == [(0, 0.5), (1, 0.5)]


def test_a_mixture_does_not_join_a_regression_to_classifiers():
    frame = patients(3)[0]
    index = index_of([spec_of(*patients(0)), spec_of(frame, frame.dose)])
    assert index.search(spec_of(pd.concat([patients(0, 400, 1)[0], frame[:200]]))).mixture == [(0, 1.0)]


def test_a_small_owner_is_not_passed_over_for_its_noise():
    def first(seed):
        owners = [
            owner({0: 60, 1: 60}, seed, epsilon=None),
            user({0: 1500, 1: 500, 2: 2000}, seed, epsilon=None),
        ]
        return keys(index_of(owners).search(user({0: 100, 1: 100}, 1000 + seed, epsilon=None)))[0]

    assert sum(first(seed) == 0 for seed in range(10)) >= 9


@pytest.mark.slow
def test_the_chance_length_of_small_owners_noise_does_not_decide_among_near_ones(monkeypatch):
    def found():
        return sum(keys(index.search(query, 1)) == [key] for key, query in enumerate(queries))

    sources = list(itertools.combinations(range(8), 4))
    index = index_of(owner(dict.fromkeys(each, 15), seed, epsilon=None) for seed, each in enumerate(sources))
    queries = [user(dict.fromkeys(each, 100), 1000 + seed) for seed, each in enumerate(sources)]
    shrunk = found()
    monkeypatch.setattr(sharpening, "_CONTENDING", 0)
    assert shrunk >= found() + 10


def test_a_false_claim_of_noise_buys_no_rank():
    honest, other = owner({0: 200, 1: 200}, epsilon=None), owner({2: 200, 3: 200}, epsilon=None)
    claims = [other.privacy.model_copy(update={"noise": noise}) for noise in (30, 1e3, 1e12)]
    index = index_of([honest, *(other.model_copy(update={"privacy": each}) for each in claims)])
    matches = index.search(user({0: 100, 1: 100})).matches
    assert [(match.key, match.fits) for match in matches if match.fits or match is matches[0]] == [(0, True)]


def test_classifiers_whose_classes_are_too_small_to_name_are_not_mixed_with_regressions():
    frame = patients(3)[0]
    unnamed = spec_of(patients(0)[0], np.arange(300) % 60, task="classification")
    index = index_of([unnamed, spec_of(frame, frame.dose)])
    assert index.search(spec_of(pd.concat([patients(0, 400, 1)[0], frame[:200]]))).mixture == [(0, 1.0)]


@pytest.mark.parametrize("noise", [{}, {"epsilon": None}])
def test_a_mixture_fits_a_blend_of_its_members_and_nothing_else(noise):
    members = [(own := spec_of(*patients(site, 600), **noise), own.inputs) for site in (0, 1)]
    blend, other = pd.concat([patients(site, 300, 1)[0] for site in (0, 1)]), patients(3, 600)[0]
    assert judge_mixture(spec_of(blend, **noise), members)[0]
    assert not judge_mixture(spec_of(blend, **noise), members[:1])[0]
    assert not judge_mixture(spec_of(other, **noise), members)[0]
    assert judge_mixture(user({0: 30}), members) == (False, "They have no summary to compare with.")
