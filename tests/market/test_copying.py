from contextlib import closing

import pytest

from learnmart.encoders.pictures import pixel_encoder
from learnmart.market.backends import open_stored
from learnmart.market.client import Market
from tests.harness.markets import operator_token, reviews, submission


@pytest.fixture
def source(tmp_path):
    with Market(tmp_path / "source") as market:
        for number in range(4):
            market.submit(submission("acme/x", number, weights=number, tags=["t"]))
        market.yank("acme/x@2")
        market.purge("acme/x@4")
        market.install_image_encoder(pixel_encoder())
        yield market


def contents(location):
    with Market(location) as market:
        return (
            market.versions("acme/x"),
            market.search(submission("any/any", topic=2).specification, tags=["t"]),
            market.backend.list_tokens(),
            market.backend.audit(),
            market.backend.image_encoder(),
            market.verify(),
        )


def test_a_market_comes_back_whole_from_another_back_end(run, source, location, tmp_path):
    token = operator_token(source.location)
    assert "Copied 3 versions" in run("copy", source.location, location).stdout
    assert run("copy", location, tmp_path / "restored").exit_code == 0

    assert contents(source.location) == contents(location) == contents(tmp_path / "restored")
    with closing(open_stored(location)) as copy:
        assert copy.authenticate(token).role == "operator"
        assert copy.publish(submission("acme/x", topic=9)).version == 5


def test_copying_again_updates_a_backup_but_never_overwrites_other_writes(run, source, location):
    run("copy", source.location, location)
    with Market(location) as backup:
        assert len(backup.search(reviews(0)[0])) == 2
        source.purge("acme/x@1")
        source.submit(submission("acme/x", topic=5, weights=5))
        run("copy", source.location, location)
        assert contents(location) == contents(source.location)
        assert {hit.version for hit in backup.search(reviews(0)[0])} == {3, 5}

        backup.yank("acme/x@3")
    before = contents(location)
    refused = run("copy", source.location, location)
    assert (refused.exit_code, "would lose" in refused.stderr, contents(location)) == (7, True, before)


def test_a_damaged_or_absent_source_is_not_copied(run, source, location, tmp_path):
    assert "no market at" in run("copy", tmp_path / "absent", location).stderr
    assert "same market" in run("copy", source.location, source.location).stderr
    source.backend.blobs.write(source.show("acme/x").manifest, b"rot")
    assert "learnmart verify" in run("copy", source.location, location).stderr
    with Market(location) as target:
        assert list(target.listings()) == []
