"""Whatever a release stored must open in every later one. Add folders here; never change one.

`0.1.0` was stored by that release, and `0.1` by a build shortly before it.
"""

import json
import shutil
from pathlib import Path

import pytest

from tests.compatibility.record import answers


@pytest.mark.parametrize("release", ["0.1", "0.1.0"])
def test_stored_files_open_and_give_the_same_answers(release, tmp_path):
    folder = shutil.copytree(Path(__file__).with_name(release), tmp_path / release)
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    found = answers(folder)
    assert found["facts"] == expected["facts"]
    for name, numbers in expected["numbers"].items():
        assert found["numbers"][name] == pytest.approx(numbers, rel=1e-4, abs=1e-3), name
