"""Databases and disks as operators have them."""

import errno
import os
import stat
import time
from contextlib import closing

import pytest
import sqlalchemy as sa

from learnmart import errors
from learnmart.market.backends import open_stored
from learnmart.market.client import Market
from learnmart.market.store import database
from learnmart.market.store.copying import copy_market
from learnmart.storage import write_whole
from tests.harness.markets import empty_market, execute, reviews, submission
from tests.market.places import require_services

FOREIGN = "CREATE TABLE alembic_version (version_num text); INSERT INTO alembic_version VALUES ('{}')"


@pytest.fixture
def postgres():
    require_services()
    with empty_market("postgres") as location:
        yield location


def recreate(location, encoding):
    server, name = os.environ["LEARNMART_TEST_POSTGRES"], sa.make_url(location).database
    execute(server, f"DROP DATABASE {name}")
    execute(server, f"CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0")


def assert_works(location, word="東京"):
    with Market(location) as market:
        version = market.submit(submission("acme/x", description=word)).version
    with Market(location) as market:
        assert market.show("acme/x").description == word
        assert [each.version for each in market.listings(keywords=word)] == [version]
        assert version in {hit.version for hit in market.search(reviews(0)[0])}


@pytest.mark.parametrize("revision", ["ae1027a6acf", "0001"])
def test_postgres_is_shared_with_another_alembic_application(postgres, revision):
    execute(postgres, FOREIGN.format(revision))
    with Market(postgres) as market:
        assert list(market.listings()) == []
    assert_works(postgres)
    assert execute(postgres, "TABLE alembic_version") == [(revision,)]


def test_postgres_with_a_table_of_our_name_is_refused_and_the_way_out_works(postgres):
    execute(postgres, FOREIGN.format("0001") + "; CREATE TABLE tokens AS SELECT 'theirs' AS whose")
    with (
        Market(postgres) as market,
        pytest.raises(errors.FormatError, match=r"another app.*tokens") as refusal,
    ):
        market.submit(submission("acme/x"))
    assert len(execute(postgres, "SELECT 1 FROM pg_tables WHERE schemaname = 'public'")) == 2
    execute(postgres, "CREATE SCHEMA learnmart")
    assert_works(postgres + str(refusal.value).split()[-1].rstrip("."))
    assert execute(postgres, "TABLE public.tokens") == [("theirs",)]


def test_postgres_in_sql_ascii_holds_any_text(postgres):
    recreate(postgres, "SQL_ASCII")
    assert_works(postgres)


def test_postgres_in_a_narrow_encoding_takes_no_new_market_but_keeps_an_old_one(postgres, monkeypatch):
    recreate(postgres, "WIN1252")
    with Market(postgres) as market, pytest.raises(errors.FormatError, match=r"in WIN1252.*'UTF8'"):
        market.submit(submission("acme/x"))
    with monkeypatch.context() as as_released:
        as_released.setattr(database, "_WHOLE_ENCODINGS", ["WIN1252"])
        assert_works(postgres, "café")
    assert_works(postgres, "crème")
    with Market(postgres) as market, pytest.raises(errors.DataError, match="lacks a character"):
        market.submit(submission("acme/y", description="東京"))


def test_postgres_waits_for_the_slow_blobs_of_a_copy(postgres, monkeypatch):
    with (
        empty_market("postgres") as origin,
        closing(open_stored(origin)) as source,
        closing(open_stored(postgres)) as target,
    ):
        source.publish(submission("acme/x"))
        target.database.create()
        has, allow = target.blobs.has, source.database.allow_pauses
        published, copy_blob = [], target.blobs.write

        def slow_has(name):
            if not published:  # a late version, whose blobs are copied inside both transactions
                time.sleep(1.2)
                published.append(source.publish(submission("acme/x", weights=1)))
                monkeypatch.setattr(target.blobs, "write", slow_write)
            return has(name)

        def slow_write(name, content):
            time.sleep(1.2)
            copy_blob(name, content)

        def impatient(connection):
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '1s'")
            allow(connection)

        monkeypatch.setattr(target.blobs, "has", slow_has)
        monkeypatch.setattr(source.database, "allow_pauses", impatient)
        lock = target.database._lock

        def impatient_lock(connection):
            lock(connection)
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '1s'")

        monkeypatch.setattr(target.database, "_lock", impatient_lock)
        assert copy_market(source, target) == 2


def test_postgres_is_blamed_when_it_drops_a_copy(postgres, tmp_path, monkeypatch):
    def cut_off(name):
        execute(
            postgres,
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()",
        )
        return True

    with closing(open_stored(tmp_path)) as source, closing(open_stored(postgres)) as target:
        source.publish(submission("acme/x"))
        with monkeypatch.context() as patch, pytest.raises(errors.UnavailableError) as failure:
            patch.setattr(target.blobs, "has", cut_off)
            copy_market(source, target)
        assert target.database.name in str(failure.value)
        assert copy_market(source, target) == 1


def refuse_flushing_folders(monkeypatch, code):
    flush = os.fsync

    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(code, os.strerror(code))
        flush(descriptor)

    monkeypatch.setattr(os, "fsync", fsync)


@pytest.mark.parametrize(("code", "synchronous"), [(None, 3), (errno.EINVAL, 2), (errno.ENOTSUP, 2)])
def test_a_drive_that_cannot_flush_folders_holds_a_market(code, synchronous, tmp_path, monkeypatch):
    if code:
        refuse_flushing_folders(monkeypatch, code)
    assert_works(tmp_path / "market")
    # SQLite's own flush of the folder, which level 3 asks for, would fail each commit there.
    with closing(open_stored(tmp_path / "market")) as market, market.database.locked() as connection:
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == synchronous


def test_a_flush_that_fails_is_still_an_error(tmp_path, monkeypatch):
    refuse_flushing_folders(monkeypatch, errno.EIO)
    with pytest.raises(errors.StorageError, match="Input/output"):
        write_whole(tmp_path / "file", b"content")
