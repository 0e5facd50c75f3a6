"""PostgreSQL's search index: how it is added to a running market, and how it keeps up."""

import os
import secrets
import time
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np
import pytest
import sqlalchemy as sa
from click.testing import CliRunner

from learnmart import errors
from learnmart.cli.main import cli
from learnmart.market.backends import open_stored
from learnmart.market.client import Market
from learnmart.market.store import shortlist
from learnmart.market.store.database import PostgresDatabase
from learnmart.market.store.upkeep import update_index
from learnmart.market.store.vectors import hnsw, indexing
from learnmart.specs.summary import Summary
from tests.harness.markets import empty_market, operator_token, submission
from tests.harness.simulation import World, fill
from tests.market.places import require_services, served
from tests.market.test_databases import execute

SIZE = 250
WORLD = World()
WORLDS = {"a": WORLD, "b": World(space="b", encoder="b")}
VALID = "SELECT indisvalid FROM pg_index WHERE indexrelid::regclass::text LIKE 'search_means_in_%'"
HELD = "SELECT count(*) FROM search_hulls"


@contextmanager
def as_released():
    """Writes as of a release that knows nothing of the index."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PostgresDatabase, "migrate_search", lambda _: None)
        patch.setattr(indexing, "follow", lambda *_: None)
        yield


@pytest.fixture
def empty():
    require_services()
    with empty_market("postgres") as location:
        yield location


@pytest.fixture
def older(empty, monkeypatch):
    """A market without the index, which counts as large."""
    monkeypatch.setattr(hnsw, "_WORTH_INDEXING", 100)
    monkeypatch.setattr(indexing, "_BATCH", 100)
    with as_released(), closing(open_stored(empty)) as market:
        fill(market, WORLD, SIZE)
    assert execute(empty, "SELECT to_regclass('search_means')") == [(None,)]
    return empty


def publish(market, name, number):
    return market.submit(replace(submission(name), specification=WORLD.owner(number)))


def first(market, number):
    return market.search(WORLD.user(number, skewed=False))[0].name


def assert_exact(location):
    with Market(location) as market, Market(f"{location}&index=memory") as exact:
        for query in (WORLD.user(number, skewed=number == 3) for number in (3, 901)):
            assert [hit.ref for hit in market.search(query)] == [hit.ref for hit in exact.search(query)]


def update(location):
    with closing(open_stored(location)) as market:
        update_index(market.database)


def test_answers_are_right_at_every_step_of_an_upgrade(older, monkeypatch):
    assert_exact(older)
    advance, steps = indexing._advance, []

    def advance_beside_an_older_server(*arguments):
        with as_released(), Market(older) as market:
            publish(market, f"late/model{len(steps)}", 900 + len(steps))
            steps.append(market.yank(f"owner{len(steps) + 2}/model{len(steps) + 2}"))
        assert_exact(older)
        return advance(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(indexing, "_advance", advance_beside_an_older_server)
        update(older)
    assert len(steps) == 3 and execute(older, VALID) == [(True,)]
    assert_exact(older)
    update(older)
    listed = execute(older, "SELECT id FROM versions WHERE status = 'listed' ORDER BY 1")
    for table in ("search_means", "search_hulls", "search_postings"):
        assert execute(older, f"SELECT DISTINCT holder FROM {table} ORDER BY 1") == listed
    assert_exact(older)
    # The catalog's own revision is unchanged, so that release still opens it.
    assert execute(older, "TABLE learnmart_version") == [("0001",)]


def test_an_index_that_is_dropped_or_cut_off_is_made_again(older):
    update(older)
    with Market(older) as market:
        expected = first(market, 3)
        execute(older, f"DROP TABLE {', '.join(indexing._TABLES)}, learnmart_search_version")
        market.backend.database.migrate_search()
        assert first(market, 3) == expected
    update(older)
    execute(older, VALID.replace("SELECT indisvalid FROM pg_index", "UPDATE pg_index SET indisvalid = false"))
    assert_exact(older)
    result = CliRunner().invoke(cli, ["index", "--market", older])
    assert result.exit_code == 0 and "up to date" in result.output
    assert execute(older, VALID) == [(True,)]


def test_two_servers_build_the_index_and_see_each_others_writes_at_once(older, monkeypatch):
    with as_released():
        token = operator_token(older)
    monkeypatch.setattr(indexing, "_POLL_SECONDS", 600)
    with served(older) as one, served(older) as two, Market(one, token) as a, Market(two, token) as b:
        deadline = time.monotonic() + 60
        while execute(older, VALID) != [(True,)]:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        assert execute(older, HELD) == [(SIZE,)]
        assert first(a, 900) == first(b, 900) != "new/model"
        publish(a, "new/model", 900)
        assert first(b, 900) == "new/model"
        b.yank("new/model")
        assert first(a, 900) != "new/model"
        with as_released(), Market(older) as released:
            publish(released, "old/model", 900)
            assert first(a, 900) == first(b, 900) == "old/model"
            assert not a.search(WORLD.user(900, skewed=False), owner="new")
            released.yank("old/model")
            assert "old/model" not in (first(a, 900), first(b, 900))


def test_a_new_market_is_indexed_from_its_first_version_and_a_purge_leaves_nothing(empty):
    points = "SELECT point::text FROM search_landmarks ORDER BY id"
    with Market(empty) as market:
        publish(market, "acme/kept", 0)
        assert execute(empty, VALID) == [(True,)]
        before = execute(empty, points)
        own = WORLD.owner(0).summary
        alike = Summary.of(own.space, 0.97 * own.means, np.array(own.counts), own.labels)
        leak = WORLD.owner(0).model_copy(update={"summary": alike})
        market.submit(replace(submission("acme/leak"), specification=leak))
        publish(market, "acme/other", 1)
        assert execute(empty, points)[: len(before)] != before
        market.purge("acme/leak@1")
        market.purge("acme/other@1")
    assert execute(empty, points) == before
    for table in ("search_means", "search_hulls", "search_postings"):
        assert execute(empty, f"SELECT DISTINCT holder FROM {table}") == [(1,)]


def test_learnwares_in_several_spaces_rank_as_in_memory(empty):
    def described(number, spaces, user=False):
        worlds = [WORLDS[space] for space in spaces]
        own = [(world.user(number, skewed=False) if user else world.owner(number)) for world in worlds]
        return own[0].model_copy(update={"other_summaries": tuple(each.summary for each in own[1:])})

    with Market(empty) as market, Market(f"{empty}&index=memory") as exact:
        for number, spaces in enumerate(["a", "b", "ab", "ba"] * 3):
            market.submit(replace(submission(f"acme/x{number}"), specification=described(number, spaces)))
        for number, spaces in [(1, "ab"), (2, "b"), (3, "ba")]:
            query = described(number, spaces, user=True)
            found, best = ([hit.name for hit in each.search(query)] for each in (market, exact))
            assert found == best and found[0] == f"acme/x{number}"


def test_a_role_that_may_not_touch_the_index_still_searches_and_publishes(older):
    role, server = f"role_{secrets.token_hex(6)}", os.environ["LEARNMART_TEST_POSTGRES"]
    execute(older, f"CREATE ROLE {role} LOGIN PASSWORD '{role}'")
    try:
        execute(older, f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}")
        limited = sa.make_url(older).set(username=role, password=role).render_as_string(hide_password=False)
        for number in (900, 901):
            with Market(limited) as market:
                publish(market, f"new/model{number}", number)
                assert first(market, number) == f"new/model{number}"
            with pytest.raises(errors.LearnmartError, match="permission denied"):
                update(limited)
            update(older)
    finally:
        execute(older, f"DROP OWNED BY {role}")
        execute(server, f"DROP ROLE {role}")


def test_the_index_of_a_newer_release_is_left_alone(older, monkeypatch):
    update(older)
    execute(older, "UPDATE learnmart_search_version SET version_num = '9999'")
    monkeypatch.setattr(shortlist.hulls, "ranked", lambda *_: pytest.fail("It was read."))
    with Market(older) as market:
        publish(market, "new/model", 900)
        assert first(market, 900) == "new/model"
    with pytest.raises(errors.FormatError, match="newer learnmart"):
        update(older)
    assert execute(older, HELD) == [(SIZE,)]


def test_a_pgvector_without_half_precision_is_refused(empty):
    execute(empty, "CREATE EXTENSION vector; ALTER TYPE halfvec RENAME TO hidden")
    with Market(empty) as market, pytest.raises(errors.FormatError, match=r"pgvector 0\.7 or later"):
        publish(market, "acme/x", 0)
