"""Whatever a release stored must open in every later one. Add folders here; never change one.

`0.1.0` was stored by fa7b072, and `0.1` by a build shortly before it. Later folders have their commit's name.
"""

import json
import shutil
from pathlib import Path

import pytest

from tests.compatibility import record, record_database, record_months
from tests.harness.markets import empty_market
from tests.market.places import require_services


def copied(name, tmp_path):
    folder = shutil.copytree(Path(__file__).parent / name, tmp_path / "copy")
    return folder, json.loads((folder / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "ask"),
    [
        ("0.1", record.answers),
        ("0.1.0", record.answers),
        ("fadd312", record.answers),
        ("fadd312/months", record_months.answers),
    ],
)
def test_stored_files_open_and_give_the_same_answers(name, ask, tmp_path):
    folder, expected = copied(name, tmp_path)
    found = json.loads(json.dumps(ask(folder)))
    assert found["facts"] == expected["facts"]
    for what, numbers in expected["numbers"].items():
        assert found["numbers"][what] == pytest.approx(numbers, rel=1e-4, abs=1e-3), what


@pytest.mark.slow
def test_a_postgresql_market_opens_and_gives_the_same_hits(tmp_path):
    require_services()
    folder, expected = copied("fadd312/database", tmp_path)
    with empty_market("postgres") as location:
        assert record_database.answers(folder, record_database.restore(folder, location)) == expected
