"""No market deletes a blob from a place that another market uses too."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

from learnmart import errors
from learnmart.market.backends import open_stored
from learnmart.market.client import Market
from learnmart.market.store.copying import copy_market
from learnmart.storage import digest
from tests.compatibility import record_database
from tests.harness.markets import empty_market, submission
from tests.market.places import require_services
from tests.market.test_storage import RELEASED


@pytest.fixture
def markets(store, location, tmp_path):
    """Two markets with a model each, which share a part, in one folder or under one S3 prefix."""
    blobs = Path(location, "blobs") if store == "sqlite" else location.split("blobs=")[1].split("&")[0]
    with (
        empty_market(store) as other,
        closing(open_stored(location)) as first,
        closing(open_stored(other, blobs)) as second,
    ):
        first.publish(submission("acme/x"))
        second.publish(submission("acme/y", weights=1))
        yield first, second


def test_neither_collects_the_others_blobs(markets):
    for market in markets:
        with pytest.raises(errors.ConflictError, match=r"another market.*markets\.txt"):
            market.verify(collect=True)
    assert [market.verify().problems for market in markets] == [(), ()]


def test_a_purge_takes_the_version_and_says_that_its_blobs_stay(markets):
    first, second = markets
    with pytest.raises(errors.ConflictError, match="acme/x@1 is purged, but"):
        first.purge(submission("acme/x@1").reference)
    assert (first.verify().versions, second.verify().problems) == (0, ())


def test_a_failed_publish_takes_back_none_of_the_others_blobs(markets, monkeypatch):
    first, second = markets
    write, contested = first.blobs.write, submission("acme/z", weights=2)

    def write_then_fail(name, content):
        write(name, content)
        second.publish(contested)
        raise errors.StorageError("The disk is full.")

    monkeypatch.setattr(first.blobs, "write", write_then_fail)
    with pytest.raises(errors.StorageError):
        first.publish(contested)
    assert second.verify().problems == ()


def test_a_copy_that_shares_its_sources_blobs_is_another_market(tmp_path):
    with (
        closing(open_stored(tmp_path / "old")) as old,
        closing(open_stored(tmp_path / "new", tmp_path / "old" / "blobs")) as new,
    ):
        old.publish(submission("acme/x"))
        copy_market(old, new)
        new.publish(submission("acme/y", weights=1))
        with pytest.raises(errors.ConflictError, match="another market"):
            old.verify(collect=True)
        assert new.verify().problems == ()


@pytest.mark.slow
def test_a_restored_dump_is_another_market(tmp_path):
    require_services()
    folder = shutil.copytree(RELEASED / "database", tmp_path / "older")
    with (
        empty_market("postgres") as one,
        empty_market("postgres") as two,
        Market(record_database.restore(folder, one)) as production,
        Market(record_database.restore(folder, two)) as staging,
    ):
        production.submit(submission("acme/x", weights=1))
        with pytest.raises(errors.ConflictError, match="another market"):
            staging.verify(collect=True)
        assert production.verify().problems == ()


def test_blobs_that_an_earlier_release_left_stay_until_the_operator_says_whose_they_are(tmp_path):
    folder = shutil.copytree(RELEASED / "market", tmp_path / "market")
    with Market(folder) as market:
        market.backend.blobs.write(digest(b"whose?"), b"whose?")
        market.submit(submission("acme/x"))
        with pytest.raises(errors.ConflictError, match="unknown"):
            market.verify(collect=True)
        listed = folder / "blobs" / "markets.txt"
        kept = [line for line in listed.read_text().splitlines() if "unknown" not in line]
        listed.write_text("\n".join([*kept, "", ""]), encoding="utf-8-sig", newline="\r\n")
        assert market.verify(collect=True).collected == 1


def test_a_market_alone_with_its_blobs_purges_after_an_upgrade_and_a_move(tmp_path):
    folder = shutil.copytree(RELEASED / "market", tmp_path / "market")
    for ref in ("clinic/north@1", "clinic/south@1"):
        with Market(folder) as market:
            manifest = market.show(ref).manifest
            market.purge(ref)
            assert not market.backend.blobs.has(manifest)
        folder = folder.rename(tmp_path / manifest)
