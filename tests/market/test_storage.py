import os
import resource
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

from learnmart import errors
from learnmart.market.backends import open_stored
from learnmart.market.client import Market
from learnmart.server.running import listen
from tests.compatibility import record_database
from tests.harness.faults import forked
from tests.harness.markets import empty_market, reviews, submission
from tests.market.places import require_services

RELEASED = Path(record_database.__file__).parent / "fadd312"


@pytest.fixture
def folder(tmp_path):
    with Market(tmp_path / "market") as market:
        market.submit(submission("acme/x"))
    return tmp_path / "market"


def alter(folder, statement):
    with closing(sqlite3.connect(folder / "catalog.sqlite")) as connection, connection:
        connection.execute(statement)


def test_reads_and_failed_writes_do_not_create_a_market(location):
    with Market(location) as market:
        market.search(reviews(0)[0])
        market.verify(collect=True)
        with pytest.raises(errors.NotFoundError):
            market.yank("acme/x")
        assert not market.backend.database.exists()
    assert not os.path.lexists(location)


def tables_of(location):
    with closing(open_stored(location)) as market:
        market.database.create()
        with market.database.reading() as connection:
            schema = sa.inspect(connection)
            return {
                table: (
                    [
                        (each["name"], str(each["type"]), each["nullable"])
                        for each in schema.get_columns(table)
                    ],
                    schema.get_pk_constraint(table)["constrained_columns"],
                    sorted(each["name"] for each in schema.get_indexes(table)),
                )
                for table in schema.get_table_names()
            }


@pytest.mark.filterwarnings("ignore:Did not recognize type")
def test_an_upgraded_catalog_has_the_tables_of_a_new_one(store, location, tmp_path):
    with empty_market(store) as other:
        if store == "postgres":
            older = record_database.restore(RELEASED / "database", other)
        else:
            older = shutil.copytree(RELEASED / "market", tmp_path / "older")
        assert tables_of(older) == tables_of(location)


def test_an_older_catalog_that_cannot_be_written_is_read_as_it_is(tmp_path):
    older = shutil.copytree(RELEASED / "market", tmp_path / "older")
    with Market(shutil.copytree(older, tmp_path / "upgraded")) as market:
        expected = list(market.listings())
    stored = (older / "catalog.sqlite").read_bytes()

    def read(acknowledge):
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        for listing in expected:
            acknowledge(next(Market(older).listings(keywords=listing.name)))
        os._exit(0)

    found = []
    with forked(read, found) as child:
        assert os.waitpid(child, 0)[1] == 0
    assert found == expected != [] and (older / "catalog.sqlite").read_bytes() == stored


@pytest.mark.slow
def test_first_publishes_may_race_to_create_the_market(location):
    def publish(each):
        with Market(location) as market:
            return market.submit(each).version

    with ThreadPoolExecutor(4) as pool:
        versions = pool.map(publish, [submission("acme/x", weights=number) for number in range(4)])
    assert sorted(versions) == [1, 2, 3, 4]


def test_a_newer_or_damaged_catalog_is_refused_untouched(folder):
    alter(folder, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(errors.FormatError, match="newer learnmart"):
        Market(folder).submit(submission("acme/y"))
    (folder / "catalog.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(errors.FormatError, match="damaged"):
        Market(folder).verify(collect=True)
    assert len(list(folder.glob("blobs/*/*"))) == len(submission("acme/x").parts) + 1


def test_one_damaged_specification_does_not_stop_search(folder):
    alter(folder, "UPDATE specifications SET content = x'00'")
    market = Market(folder)
    market.submit(submission("acme/y", topic=1))
    with pytest.warns(errors.LearnmartWarning, match="acme/x@1"):
        assert [hit.ref for hit in market.search(reviews(0)[0])] == ["acme/y@1"]
    assert market.verify().problems[0].startswith("acme/x@1")

    market.submit(submission("acme/x"))
    assert market.verify().problems == ()
    assert market.search(reviews(0)[0])[0].ref == "acme/x@1"


def test_an_open_market_notices_that_its_folder_was_deleted(folder):
    market = Market(folder)
    assert len(market.search(reviews(0)[0])) == 1
    shutil.rmtree(folder)
    Market(folder).submit(submission("acme/y", topic=1))
    assert [(hit.ref, hit.fits) for hit in market.search(reviews(0)[0])] == [("acme/y@1", False)]


def test_an_open_market_notices_that_its_catalog_was_restored(folder):
    market, backup = Market(folder), (folder / "catalog.sqlite").read_bytes()
    market.submit(submission("acme/undone", topic=1))
    assert market.search(reviews(1)[0])[0].ref == "acme/undone@1"
    (folder / "catalog.sqlite").write_bytes(backup)
    Market(folder).submit(submission("acme/later", topic=2))
    Market(folder).yank("acme/x")
    assert [(hit.ref, hit.fits) for hit in market.search(reviews(2)[0])] == [("acme/later@1", True)]


def test_a_purge_leaves_no_trace_on_disk(folder):
    leak = submission("acme/x", topic=1, weights=1, description="hunter2hunter2", tags=["hunter2"])
    with Market(folder) as market:
        market.purge(market.submit(leak).ref)
    everything = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert b"hunter2" not in everything
    assert leak.specification.summary.vectors[:200].encode() not in everything


def test_collection_takes_only_abandoned_files_of_its_own(folder):
    shard = next((folder / "blobs").iterdir())
    for name in (".old.partial", ".new.partial", "notes.txt"):
        (shard / name).touch()
    os.utime(shard / ".old.partial", (0, 0))
    assert Market(folder).verify(collect=True).collected == 1
    assert {".new.partial", "notes.txt"} == {path.name for path in shard.iterdir() if "." in path.name}


@pytest.mark.slow
def test_searching_by_specification_imports_nothing_heavy(folder):
    submission("acme/x").specification.save(folder / "query.json")
    script = f"""
import sys
from learnmart.market.client import Market, Specification
assert Market({str(folder)!r}).search(Specification.load({str(folder / "query.json")!r}))
print(*{{"pandas", "scipy", "onnx", "httpx2", "PIL"}} & sys.modules.keys())"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout == b"\n"


@pytest.mark.parametrize(
    ("address", "advice"),
    [
        ("ftp://127.0.0.1/x", "not ftp://"),
        (__file__, "is a file"),
        ("postgresql://127.0.0.1/x", "place for its blobs"),
        ("postgresql://127.0.0.1:port/x", "USER@HOST"),
        ("postgresql://127.0.0.1/x?blobs=gs://b", "not at gs://"),
        ("postgresql://127.0.0.1/x?blobs=b&index=hnsw", "or memory"),
        ("http://me:secret@127.0.0.1", "token separately"),
        ("http://", "https://HOST"),
    ],
)
def test_a_bad_location_is_refused_when_opened(address, advice):
    with pytest.raises(errors.UsageError, match=advice):
        _ = Market(address).backend


def test_an_unreachable_database_is_named_without_its_password(tmp_path):
    with listen() as closed:
        port = closed.getsockname()[1]
    with pytest.raises(errors.UnavailableError, match=str(port)) as caught:
        Market(f"postgresql://me:hunter2@127.0.0.1:{port}/x?blobs={tmp_path}").show("acme/x")
    assert "hunter2" not in str(caught.value)


@pytest.mark.slow
def test_a_missing_bucket_is_named():
    require_services()
    with empty_market("postgres") as location, Market(location, blobs="s3://no-such-bucket") as market:
        with pytest.raises(errors.UnavailableError, match="no-such-bucket"):
            market.backend.check_health()
        assert list(market.listings()) == []
