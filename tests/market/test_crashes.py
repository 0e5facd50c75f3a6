"""Small, seeded runs of the checks in benchmarks/durability.py."""

import os
import resource

import pytest

from learnmart.market.backends import open_stored
from learnmart.market.client import Market
from learnmart.storage import digest
from tests.harness import crashes
from tests.harness.faults import forked
from tests.harness.markets import empty_market, submission
from tests.market.places import require_services


@pytest.mark.parametrize(
    ("store", "how"), [("sqlite", "error"), ("sqlite", "crash"), ("postgres", "error")], indirect=["store"]
)
def test_a_failure_at_any_step_publishes_all_or_nothing(location, how):
    outcome = crashes.fail_each_step(location, how)
    assert outcome.problems == []
    assert outcome.failures > 20
    assert outcome.orphans > 0
    assert outcome.visible > outcome.acknowledged  # a failure just after the commit


def test_killed_publishers_lose_nothing(location):
    outcome = crashes.kill_publishers(location, kills=7)
    assert outcome.problems == []
    assert outcome.acknowledged >= 4


def test_a_publish_cut_off_by_a_killed_server_is_retried_once(location):
    outcome = crashes.kill_servers(location, kills=1)
    assert outcome.problems == []
    assert outcome.acknowledged > 1


def test_files_that_cannot_grow_give_a_storage_error_and_lose_nothing(tmp_path):
    sizes = [0, 100, 5_000, 60_000, 100_000, 120_000, 140_000]
    outcome = crashes.limit_file_size(str(tmp_path / "market"), sizes)
    assert outcome.problems == []
    assert outcome.failures == len(sizes)
    assert outcome.acknowledged > 1
    assert outcome.orphans == 0


def test_clients_ride_out_a_database_restart():
    require_services()
    with empty_market("postgres", alone=True) as location:
        outcome = crashes.restart_database(location, restarts=1, publishers=2)
    assert outcome.problems == []
    assert outcome.acknowledged > 2


@pytest.mark.parametrize("store", ["postgres"], indirect=True)
def test_sixteen_publishers_through_two_servers_get_distinct_versions(location):
    outcome = crashes.publish_together(location, 16, distinct_models=False)
    assert (outcome.problems, outcome.visible) == ([], 16)


def test_a_collection_between_the_blobs_and_the_commit_loses_nothing(location, monkeypatch):
    publisher, collected = open_stored(location), []
    write = publisher.blobs.write

    def write_then_collect(name, content):
        write(name, content)
        if name == digest(content) and not collected:
            with Market(location) as collector:
                collected.append(collector.verify(collect=True).collected)

    monkeypatch.setattr(publisher.blobs, "write", write_then_collect)
    publisher.publish(submission("acme/x"))
    assert (collected, publisher.verify().problems) == ([1], ())


def test_orphans_can_be_collected_when_nothing_can_be_written(tmp_path):
    market = open_stored(tmp_path)
    market.publish(submission("acme/x"))
    market.blobs.write(digest(b"orphan"), b"orphan")
    market.close()

    def collect(_):
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        os._exit(0 if market.verify(collect=True).collected == 1 else 1)

    with forked(collect, []) as child:
        assert os.waitpid(child, 0)[1] == 0
    assert market.verify().orphans == 0


def test_the_examination_notices_a_lost_publish(tmp_path):
    with Market(tmp_path / "one") as market:
        elsewhere = market.submit(submission("acme/x"))
    assert crashes.examine(str(tmp_path / "other"), [elsewhere], 0).problems == ["acme/x@1 is lost"]
