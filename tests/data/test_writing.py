import csv
import os
import subprocess
import sys

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnmart.data import writing
from learnmart.data.reading import ReadOptions, read_file
from learnmart.data.writing import write_table
from learnmart.errors import LimitError, StorageError, UsageError

RISKY = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", " =1", "'=1"]


def test_no_csv_cell_starts_a_formula(tmp_path):
    write_table(tmp_path / "out.csv", [pd.DataFrame({"=name": [*RISKY, "-1", "a\r=1"], "n": -2.5})])
    with (tmp_path / "out.csv").open(newline="") as stream:
        header, *rows = csv.reader(stream)
    assert header == ["'=name", "n"]
    assert rows == [[text, "-2.5"] for text in [*(f"'{text}" for text in RISKY), "-1", "a\r=1"]]


def test_strings_stay_strings_in_a_workbook(tmp_path):
    texts = [*RISKY, "007", "{=1}", "https://example.org"]
    write_table(tmp_path / "out.xlsx", [pd.DataFrame({"text": texts})])
    cells = [cell for (cell,) in openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows(min_row=2)]
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in cells] == [
        (text, "s", None) for text in texts
    ]


@given(
    st.lists(st.text("ab1=+-@'\",;\t\n é", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=8),
    st.sampled_from([".csv", ".tsv", ".jsonl", ".parquet"]),
)
@pytest.mark.slow
def test_reading_gives_back_what_was_written(tmp_path, texts, suffix):
    frame = pd.DataFrame({"=text": texts, "id": range(len(texts))})
    write_table(tmp_path / f"out{suffix}", [frame[:1], frame[1:]])
    assert read_file(tmp_path / f"out{suffix}", ReadOptions(text="=text")).data.texts == texts


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet", ".xlsx"])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, suffix):
    def frames():
        yield pd.DataFrame({"x": [1]})
        raise KeyboardInterrupt

    (path := tmp_path / f"out{suffix}").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(path, frames())
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(path, "old")]


def test_a_dash_prints(capsys):
    write_table("-", [pd.DataFrame({"x": [1]}), pd.DataFrame({"x": [2]})])
    assert capsys.readouterr().out == "x\n1\n2\n"


def test_what_cannot_be_written_is_refused(tmp_path, monkeypatch):
    with pytest.raises(UsageError, match=r"\.csv"):
        write_table(tmp_path / "out.pdf", [])
    monkeypatch.setattr(writing, "MAX_SHEET_ROWS", 2)
    with pytest.raises(LimitError, match="sheet holds"):
        write_table(tmp_path / "out.xlsx", [pd.DataFrame({"x": [1, 2]})])


@pytest.mark.parametrize("dtype", ["int64", "Int64", "uint64[pyarrow]", object])
def test_a_workbook_keeps_every_digit_of_an_identifier(tmp_path, dtype):
    ids = [1234567890123456789, 1234567890123456788, 999_999_999_999_999]
    write_table(tmp_path / "out.xlsx", [pd.DataFrame({"id": pd.Series(ids, dtype=dtype), "p": 0.5})])
    cells = [
        row[0].value for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows(min_row=2)
    ]
    assert cells == [str(ids[0]), str(ids[1]), ids[2]]


def test_a_workbook_drops_no_column(tmp_path):
    with pytest.raises(LimitError, match="16,384 columns"):
        write_table(tmp_path / "out.xlsx", [pd.DataFrame([range(16_385)])])


@pytest.mark.slow
def test_a_workbook_that_finds_no_room_gives_one_error_and_no_file(tmp_path):
    script = """
import resource, sys, pandas
from learnmart.data.writing import write_table
resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))
for rows in (1, 2000):
    try:
        write_table(sys.argv[1], [pandas.DataFrame({"n": range(rows)})])
    except Exception as error:
        print(error)
"""
    command = [sys.executable, "-B", "-c", script, tmp_path / "out.xlsx"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert (done.stdout.count("File too large"), done.stderr, list(tmp_path.iterdir())) == (2, "", [])


def test_a_folder_is_refused_as_the_output(tmp_path):
    with pytest.raises(StorageError, match=r"is a folder\. Name a file"):
        write_table(tmp_path, [pd.DataFrame({"x": [1]})])
