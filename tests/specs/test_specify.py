import tracemalloc

import numpy as np
import pytest

from learnmart.data.dataset import Table, as_dataset
from learnmart.encoders.pictures import pixel_encoder
from learnmart.encoders.registry import choose_encoder
from learnmart.errors import DataError, PrivacyError, UsageError
from learnmart.specs import sampling
from learnmart.specs.specify import specify
from learnmart.specs.summary import MAX_GROUPS
from tests.harness.encoded import specify_features
from tests.specs.samples import index_of, patients, spec_of


def pieces(frame, labels, size):
    return ((Table(frame[at : at + size]), labels[at : at + size]) for at in range(0, len(frame), size))


def test_an_owner_has_a_mean_per_class_and_a_user_one_in_all():
    frame, labels = patients(0)
    rows = choose_encoder(Table(frame)).encode(Table(frame))
    owner, user = spec_of(frame, labels).summary, spec_of(frame).summary
    assert owner.labels == ("ill", "well")
    assert owner.counts == ((labels == "ill").sum(), (labels == "well").sum())
    assert owner.means[0] == pytest.approx(rows[labels == "ill"].mean(axis=0), abs=3e-4)
    assert (user.labels, user.counts) == ((None,), (300,))
    assert user.mean == pytest.approx(owner.mean, abs=5e-4)


def test_pictures_are_summarised_in_their_encoders_space():
    pictures = as_dataset(np.random.default_rng(0).integers(0, 256, (30, 8, 8), np.uint8))
    summary = spec_of(pictures, encoder=pixel_encoder()).summary
    assert summary.space == pixel_encoder().space
    assert summary.mean == pytest.approx(pixel_encoder().encode(pictures).mean(axis=0), abs=1e-4)


def test_neither_the_order_of_rows_nor_streaming_matters():
    frame, labels = patients(0)
    whole, streamed = (
        spec_of(frame, labels).summary,
        specify(pieces(frame[::-1], labels[::-1], 7), exact=True).summary,
    )
    assert (streamed.labels, streamed.counts) == (whole.labels, whole.counts)
    assert streamed.means == pytest.approx(whole.means, abs=3e-4)


@pytest.mark.slow
def test_memory_does_not_grow_with_a_stream(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS", 1000)

    def peak(count):
        stream = (
            (Table(frame), labels) for frame, labels in (patients(0, 2000, seed) for seed in range(count))
        )
        tracemalloc.start()
        specify(stream)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    # The 48,000 further rows take 2 MB.
    assert peak(30) < peak(6) + 400_000


@pytest.mark.slow
@pytest.mark.parametrize("size", [400, 4])
def test_a_class_of_nine_rows_enters_no_vector(size):
    frame, labels = patients(0)
    labels = labels.astype(object)
    labels[::34] = "rare"
    other = frame.copy()
    other.loc[labels == "rare"] = patients(3, 9)[0].to_numpy()
    made = [specify(pieces(table, labels, size), rkme=True, exact=True) for table in (frame, other)]
    assert made[0].to_bytes() == made[1].to_bytes()
    assert made[0].rkme is not None and made[0].rows == 291
    assert b"rare" not in made[0].to_bytes()


def test_a_class_of_nine_encoded_rows_enters_no_vector():
    rows = np.eye(3, dtype=np.float32)[[0, 1] * 15 + [2] * 9]
    made = specify_features(rows, ["common"] * 30 + ["rare"] * 9, rkme=True, exact=True)
    assert not made.summary.means[:, 2].any()
    assert not made.rkme.points[:, 2].any()


def test_too_few_rows_are_refused_unless_they_stay_here():
    frame = patients(0, 5)[0]
    with pytest.raises(PrivacyError, match="only 5 of the 10"):
        spec_of(frame)
    market = index_of(spec_of(*patients(site)) for site in (1, 0))
    for rows in (1, 5):
        query = spec_of(frame[:rows], local=True)
        assert query.shows_rows
        assert market.search(query).matches[0].key == 1


def test_regression_has_a_mean_per_quartile_and_publishes_no_label():
    frame, _ = patients(0)
    summary = spec_of(frame, frame.dose * 2).summary
    assert (summary.labels, summary.counts) == ((None,) * 4, (75,) * 4)
    assert spec_of(frame[:40], frame.dose[:40]).summary.counts == (40,)
    low_doses = spec_of(frame[frame.dose < frame.dose.median()])
    assert index_of([spec_of(frame, frame.dose * 2)]).search(low_doses).matches[0].fits


def test_classes_past_the_limit_share_one_mean():
    labels = np.repeat(np.arange(120), [12] * 99 + [10] * 21).astype(str)
    summary = spec_of(np.random.default_rng(0).normal(size=(len(labels), 2)), labels).summary
    assert len(summary.counts) == MAX_GROUPS
    assert (summary.labels[-1], summary.counts[-1]) == (None, 210)


def test_bad_input_names_its_cause():
    frame, labels = patients(0, 30)
    table = Table(frame)
    with pytest.raises(DataError, match="no rows"):
        specify([Table(frame[:0])])
    with pytest.raises(DataError, match="30 rows but 29 labels"):
        specify(table, labels[1:])
    with pytest.raises(DataError, match="Only some"):
        specify([(table, labels), table])
    with pytest.raises(DataError, match="lacks 'dose'"):
        specify([table, Table(frame.drop(columns="dose"))])
    with pytest.raises(DataError, match="regression needs"):
        specify(table, labels, task="regression")
    with pytest.raises(UsageError, match="own labels"):
        specify([table], labels)
    with pytest.raises(UsageError, match="as_dataset"):
        specify(frame)
    with pytest.raises(DataError, match="over 500 characters"):
        spec_of(frame, ["x" * 501] * 30)
