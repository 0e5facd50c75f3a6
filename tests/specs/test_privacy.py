"""The noise is there by default, is as large as the guarantee needs, and cannot be averaged or cancelled."""

import math
import stat

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest, norm

from learnmart.data.dataset import Table, Texts, as_dataset
from learnmart.encoders.pictures import pixel_encoder
from learnmart.encoders.registry import open_encoder
from learnmart.errors import PrivacyError, UsageError
from learnmart.specs import privacy, sampling
from learnmart.specs.privacy import DEFAULT_EPSILON, DELTA, Noise, deviation
from learnmart.specs.sampling import Sampling
from learnmart.specs.specification import Specification
from learnmart.specs.specify import specify
from tests.harness.encoded import specify_features
from tests.specs.samples import patients

NOTES = [f"note {number} on case{number % 7}" for number in range(60)]


def delta_of(epsilon, shift):
    """Balle and Wang (2018): the delta of a Gaussian whose mean one row moves by `shift` deviations."""
    return norm.cdf(shift / 2 - epsilon / shift) - math.exp(epsilon) * norm.cdf(-shift / 2 - epsilon / shift)


def sums_of(summary):
    return summary.means * np.array(summary.counts)[:, None]


@pytest.mark.parametrize("epsilon", [0.001, 0.3, DEFAULT_EPSILON, 20])
def test_the_whole_budget_is_spent_and_no_more(epsilon):
    shares = privacy.SAMPLE_SHARE, privacy.CLASSES_SHARE, privacy.ROWS_SHARE, privacy.SUMS_SHARE
    shift = math.hypot(*(1 / deviation(epsilon, share) for share in shares))
    assert 0.8 * DELTA < delta_of(epsilon, shift) < DELTA


def test_the_default_holds_any_attack_to_an_auc_of_065():
    assert norm.cdf(1 / deviation(DEFAULT_EPSILON) / math.sqrt(2)) <= 0.645


def test_the_draws_are_standard_normals():
    assert kstest(Noise(1, b"rows").normal("sums", (50_000,)), "norm").pvalue > 1e-6


@pytest.mark.parametrize("classes", [1, 3])
def test_the_measured_noise_on_sums_pays_for_their_share(classes):
    labels = np.repeat(range(classes), 150)
    made = specify_features(np.zeros((len(labels), 6000), np.float32), labels, task="classification")
    sums = sums_of(made.summary)
    # The classes' noises are correlated, and an attacker would use that.
    shift = np.linalg.inv(np.atleast_2d(np.cov(sums)))[0, 0] ** 0.5
    assert shift == pytest.approx(1 / deviation(DEFAULT_EPSILON, privacy.SUMS_SHARE), rel=0.05)
    assert sums.sum(axis=0).std() == pytest.approx(made.privacy.noise * classes**0.5, rel=0.05)


def test_counts_have_the_noise_that_is_stated():
    made = [specify_features(np.full((200, 1), seed / 300), ["a"] * 200) for seed in range(300)]
    rows = np.array([each.summary.counts[0] for each in made])
    assert abs(rows.mean() - 200) < 2
    assert 0.6 < rows.std() / made[0].noise.rows < 1


def test_a_table_has_the_noise_of_all_its_columns_and_spaces_share_one_budget():
    one = specify(Texts(NOTES), encoder="words").privacy.noise
    assert specify(Table(patients(0)[0])).privacy.noise == pytest.approx(one * 4**0.5)
    pictures = as_dataset(np.random.default_rng(0).integers(0, 256, (30, 8, 8), np.uint8))
    both = specify(pictures, encoder=[pixel_encoder(), pixel_encoder(4)])
    assert both.privacy.noise == pytest.approx(one * 2**0.5)
    exact = specify(pictures, encoder=pixel_encoder(4), exact=True).summary
    added = sums_of(both.other_summaries[0]) - sums_of(exact)
    assert added.std() == pytest.approx(both.privacy.noise, rel=0.45)


@pytest.mark.parametrize("labelled", [False, True])
def test_all_that_is_released_adds_up_to_the_budget(labelled):
    pictures = as_dataset(np.random.default_rng(0).integers(0, 256, (30, 32, 32), np.uint8))
    encoders = [pixel_encoder(32), pixel_encoder(24)]
    made = specify(pictures, ["a"] * 30 if labelled else None, encoder=encoders)
    exact = specify(pictures, encoder=encoders, exact=True)
    shares = privacy.SAMPLE_SHARE + privacy.ROWS_SHARE + (privacy.CLASSES_SHARE if labelled else 0)
    for own, summary in zip(made.by_space(), exact.summaries, strict=True):
        assert (sums_of(own.summary) - sums_of(summary)).std() == pytest.approx(own.noise.shared, rel=0.15)
        shares += (deviation(DEFAULT_EPSILON) / own.noise.shared) ** 2
    assert shares == pytest.approx(1)
    first, fallback = (each.noise.shared for each in Specification.from_bytes(made.to_bytes()).by_space())
    assert fallback / first == pytest.approx(3**0.5 if labelled else 1)


@pytest.mark.parametrize("size", [1e3, np.inf, np.nan])
def test_no_row_is_longer_than_the_noise_covers(size):
    rows = np.zeros((500, 3))
    rows[0] = size
    assert np.linalg.norm(sums_of(specify_features(rows, epsilon=100).summary)) < 1.7


@pytest.mark.slow
@given(st.integers(0, 2**32 - 1), st.integers(30, 300))
def test_the_same_rows_get_the_same_noise_in_any_order_and_any_pieces(seed, size):
    frame, labels = patients(0)
    order = np.random.default_rng(seed).permutation(300)
    pieces = [(Table(frame.iloc[rows]), labels[rows]) for rows in np.array_split(order, 300 // size)]
    again, first = specify(pieces).summary, specify(Table(frame), labels).summary
    assert again.counts == first.counts
    assert again.means == pytest.approx(first.means, abs=1e-3)


def test_any_change_draws_other_noise_so_that_a_difference_does_not_cancel_it(monkeypatch):
    labels = ["a", "b"] * 30

    def noise(texts, labels=None, **options):
        exact = open_encoder("words").encode(Texts(texts)).sum(axis=0)
        return sums_of(specify(Texts(texts), labels, encoder="words", **options).summary).sum(axis=0) - exact

    draws = [
        noise(NOTES),
        noise(NOTES[1:]),
        noise([*NOTES[1:], "another note"]),
        noise(NOTES, epsilon=2.2),
        noise(NOTES, labels),
        noise(NOTES, ["b", *labels[1:]]),
    ]
    monkeypatch.setenv("LEARNMART_SECRET", "the secret of another machine altogether")
    assert np.abs(np.corrcoef([*draws, noise(NOTES)]) - np.eye(7)).max() < 0.25


def test_the_secret_is_made_once_for_its_owner_alone(tmp_path, monkeypatch):
    monkeypatch.delenv("LEARNMART_SECRET", raising=False)
    made = []
    for machine in "aab":
        monkeypatch.setenv("LEARNMART_CACHE", str(tmp_path / machine))
        privacy._kept_secret.cache_clear()
        made.append(specify(Texts(NOTES), encoder="words"))
    assert made[0] == made[1] != made[2]
    assert stat.S_IMODE((tmp_path / "a" / "secret").stat().st_mode) == 0o600
    monkeypatch.setenv("LEARNMART_SECRET", "1234")
    with pytest.raises(UsageError, match="whoever guesses it"):
        specify(Texts(NOTES))


def test_copies_of_a_row_count_once():
    assert specify(Texts(NOTES + NOTES[:1] * 500), encoder="words") == specify(Texts(NOTES), encoder="words")
    frame = patients(0)[0]
    assert specify(Table(pd.concat([frame] * 10))).summary == specify(Table(frame)).summary
    with pytest.raises(PrivacyError, match="only 1 of the 10 distinct"):
        specify(Texts(["my account number is 1234"] * 50))


def test_a_table_whose_rows_repeat_by_nature_keeps_its_shares():
    random = np.random.default_rng(0)
    answers = Table(pd.DataFrame({"smokes": random.random(1000) < 0.1, "age": random.integers(18, 90, 1000)}))
    noised, exact = specify(answers), specify(answers, exact=True)
    assert noised.rows > 970 and noised.summary.mean == pytest.approx(exact.summary.mean, abs=0.02)


@pytest.mark.parametrize("epsilon", [0.5, None, 100])
def test_small_classes_are_pooled_and_never_named(epsilon):
    labels = ["common"] * 1000 + [f"rare {number % 50}" for number in range(450)] + ["alone"]
    made = specify(Table(patients(0, len(labels))[0]), labels, epsilon=epsilon)
    assert made.summary.labels == ("common", None)
    assert made.summary.counts == pytest.approx((1000, 451), abs=5 * made.noise.rows + 1)
    assert b"rare" not in made.to_bytes() and b"alone" not in made.to_bytes()


def test_a_regression_has_one_mean_since_its_quartiles_would_not_be_covered():
    frame = patients(0)[0]
    assert specify(Table(frame), frame.dose).summary.labels == (None,)


def test_a_sample_takes_each_row_by_chance_and_the_same_ones_again(monkeypatch):
    sizes = np.array([Sampling(1000, DEFAULT_EPSILON).count(total) for total in range(5000, 5200)])
    assert abs(sizes.mean() - 1000) < 10 and 22 < sizes.std() < 35
    assert Sampling(1000, DEFAULT_EPSILON).count(800) == 800
    monkeypatch.setattr(sampling, "MOST_ROWS", 500)
    table = Table(patients(0, 3000)[0])
    assert specify(table) == specify(table.chunks(3000)) and specify(table).rows < 600


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        *(({"epsilon": each}, UsageError, "Epsilon must be") for each in (0, -1, 1e6, math.nan)),
        ({"epsilon": 1, "exact": True}, UsageError, "one of them"),
        ({"rkme": True}, PrivacyError, "--exact"),
    ],
)
def test_options_that_cannot_be_met_are_refused(options, error, cause):
    with pytest.raises(error, match=cause):
        specify(Texts(NOTES), **options)
