"""Whatever a file holds, reading it gives its rows, the same whole and in pieces, or a one-line error."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from learnmart.data.reading import ReadOptions, read_file, stream_file
from learnmart.data.row_digests import row_digests
from learnmart.data.schema import Column, Schema
from learnmart.data.writing import write_table
from learnmart.errors import LearnmartError

pytestmark = pytest.mark.slow

ROUNDS = 30
ROWS = pd.DataFrame(
    {"n": [1.5, None, 3] * 4, "day": "2024-01-31", "city": ["Zürich", "a,b", None] * 4, "y": [0, 1] * 6}
)
ROWS["note"] = "a remark that is long enough to take most of the damage " * 3
NUMERALS = ["007", "1,234", "1.234", "5%", "1e999", "9" * 20]
DATES = ["01/02/2024", "0000-01-01", "9999-12-31T23:59:59.123456789-12:00"]
WORDS = ["", " ", "NA", "None", "true", "x", "X", "\0", "'=1", "a.png", "Total", "\ud83d"]
CELLS = st.sampled_from([*NUMERALS, *DATES, *WORDS, None, 0, 2**70, 1.5, float("nan"), True, [1], {"k": 1}])


def outcome(path, options=None):
    """What reading gives, or None if the file is refused."""
    try:
        loaded = read_file(path, options)
        if loaded.data.kind == "image":
            assert loaded.data.open(0).mode == "RGB"
    except LearnmartError as error:
        assert "\n" not in str(error)
        return None
    if loaded.data.kind != "image":
        pieces = [row_digests(piece.data) for piece in stream_file(path, options)]
        assert np.concatenate(pieces).tolist() == row_digests(loaded.data).tolist()
    return loaded


def damaged(content, random):
    damage = np.frombuffer(content, np.uint8).copy()
    damage[random.integers(len(content), size=random.integers(1, 4))] = random.choice(
        list(b'\0\n",;9<\xff\x80')
    )
    return damage[: random.integers(len(content)) if random.random() < 0.15 else None].tobytes()


@pytest.mark.parametrize(
    "suffix", [".csv", ".tsv", ".jsonl", ".parquet", ".xlsx", ".png", ".jpg", ".tiff", ".gif"]
)
def test_damaged_files(tmp_path, suffix):
    path, random = tmp_path / f"rows{suffix}", np.random.default_rng(0)
    if suffix in Image.registered_extensions():
        Image.linear_gradient("L").resize((9, 9)).save(path)
    else:
        write_table(path, [ROWS])
    content, whole = path.read_bytes(), outcome(path)
    assert whole.total == (len(ROWS) if whole.data.kind == "table" else 1)
    found = []
    for _ in range(ROUNDS):
        path.write_bytes(damaged(content, random))
        found.append(outcome(path))
    assert None in found and any(found)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl"])
def test_damage_to_one_line_changes_no_other_row(tmp_path, suffix):
    path, random = tmp_path / f"rows{suffix}", np.random.default_rng(0)
    write_table(path, [ROWS])
    lines, like, read = path.read_bytes().splitlines(), outcome(path).data.schema, 0
    clean = row_digests(outcome(path, ReadOptions(like=like)).data).tolist()
    for _ in range(2 * ROUNDS):
        path.write_bytes(b"\n".join([*lines[:-4], damaged(lines[-4], random), *lines[-3:]]))
        if loaded := outcome(path, ReadOptions(like=like)):
            rows, read = row_digests(loaded.data).tolist(), read + 1
            assert (rows[:8], rows[-3:]) == (clean[:8], clean[-3:])
    assert read >= 3


def test_damage_inside_a_workbook(tmp_path):
    path, random, found = tmp_path / "rows.xlsx", np.random.default_rng(0), []
    write_table(path, [ROWS])
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as whole:
        for _ in range(ROUNDS):
            with zipfile.ZipFile(path, "w") as archive:
                for name in whole.namelist():
                    content = whole.read(name)
                    archive.writestr(name, damaged(content, random) if "sheets/" in name else content)
            found.append(outcome(path))
    assert None in found and any(found)


@pytest.mark.usefixtures("small_batches")
@settings(max_examples=60)
@given(
    st.sampled_from([None, "number", "category", "date", "text"]),
    st.lists(st.tuples(CELLS, CELLS, st.sampled_from([1, 7])), min_size=1, max_size=4),
)
def test_odd_cells(tmp_path, declared, runs):
    records = [{"x": x, "y": y} for x, y, count in runs for _ in range(count)]
    like = declared and Schema(kind="table", columns=(Column(name="x", type=declared),))
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, records)))
    (tmp_path / "rows.csv").write_bytes(
        "".join(["x;y\n", *(f"{r['x']};{r['y']}\n" for r in records)]).encode(errors="replace")
    )
    for name in ("rows.jsonl", "rows.csv"):
        loaded = outcome(tmp_path / name, ReadOptions(label="y", allow_missing=True, like=like))
        # Any plain value can be a category or a text, so only the labels could be at fault.
        plain = not any(isinstance(record["x"], list | dict) for record in records)
        if name == "rows.jsonl" and declared in ("category", "text") and plain:
            assert outcome(tmp_path / name, ReadOptions(like=like)).total == len(records)
        assert loaded is None or len(loaded.labels) == len(loaded.data) <= len(records)
