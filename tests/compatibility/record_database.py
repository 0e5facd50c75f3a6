"""What `record.py` stores of a PostgreSQL market: a dump with its search index built, and the blobs."""

import gzip
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import psycopg

import learnmart
from tests.harness.markets import empty_market, submission
from tests.harness.simulation import World

WORLD, SIZE = World(), 12


def store(folder):
    folder.mkdir()
    with empty_market("postgres") as location:
        with learnmart.Market(_with_blobs(location, folder)) as market:
            for number in range(SIZE):
                market.submit(replace(submission(f"owner/model-{number}"), specification=WORLD.owner(number)))
        for number in range(3):
            WORLD.user(number, skewed=False).save(folder / f"user-{number}.spec.json")
        programs = Path(os.environ["LEARNMART_TEST_SERVICES"]).parents[1] / ".services" / "run" / "bin"
        flags = ["--inserts", "--no-owner", "--no-privileges", location.partition("?")[0]]
        dump = subprocess.check_output([programs / "pg_dump", *flags], text=True)
    (folder / "blobs" / "markets.txt").unlink()  # or the restored database would count as a second market
    # Lines for psql alone would need that program to restore the dump.
    statements = "".join(line for line in dump.splitlines(keepends=True) if not line.startswith("\\"))
    (folder / "dump.sql.gz").write_bytes(gzip.compress(statements.encode(), mtime=0))


def restore(folder, location):
    """Fill an empty database from the dump, and give the market's address."""
    with psycopg.connect(location.partition("?")[0], autocommit=True) as connection:
        connection.execute(gzip.decompress((folder / "dump.sql.gz").read_bytes()))
    return _with_blobs(location, folder)


def answers(folder, location):
    with learnmart.Market(location) as market:
        users = map(learnmart.Specification.load, sorted(folder.glob("user-*.spec.json")))
        return {
            "problems": list(market.verify().problems),
            "names": len(list(market.listings())),
            "hits": [[hit.ref for hit in market.search(user, k=3, exact=True)] for user in users],
            "classes": market.load("owner/model-0").classes_.tolist(),
        }


def _with_blobs(location, folder):
    return f"{location.partition('?')[0]}?blobs={folder.resolve() / 'blobs'}&index=pgvector"
