import numpy as np
import pandas as pd
import pytest

from learnmart.data.reading import ReadOptions, read_file, stream_file
from learnmart.data.writing import write_table
from learnmart.errors import DataError

pytestmark = pytest.mark.usefixtures("small_batches")


def ending(usual, last):
    return [usual] * 29 + [last]


# In each column, only the last row shows what it is.
LATE = pd.DataFrame(
    {
        "id": [f"{n:03}" for n in range(30)],
        "fraction": pd.Series(ending(1, 2.5), dtype=object),
        "gap": pd.array(ending(1, None), "Int64"),
        "code": ending("12", "007"),
        "empty": ending(None, "word"),
        "day": ending("01/02/2024", "13/02/2024"),
        "label": ["SPAM"] * 7 + ["spam"] * 22 + ["ham"],
    }
)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".parquet", ".xlsx"])
@pytest.mark.slow
def test_the_pieces_of_a_stream_add_up_to_the_whole(tmp_path, suffix):
    path, options = tmp_path / f"rows{suffix}", ReadOptions(label="label")
    write_table(path, [LATE])
    whole, pieces = read_file(path, options), list(stream_file(path, options))

    assert [len(piece.data) for piece in pieces] == [7, 7, 7, 7, 2]
    assert {piece.data.schema for piece in pieces} == {whole.data.schema}
    for position, piece in enumerate(pieces):
        expected = whole.data.frame.iloc[7 * position : 7 * position + 7].reset_index(drop=True)
        pd.testing.assert_frame_equal(piece.data.frame, expected)
    assert np.concatenate([piece.labels for piece in pieces]).tolist() == ending("spam", "ham")
    assert pd.concat([piece.ids for piece in pieces]).tolist() == LATE["id"].tolist()
    assert [piece.notes for piece in pieces] == [whole.notes, [], [], [], []]
    assert whole.data.frame["code"].tolist() == LATE["code"].tolist()
    assert whole.data.frame["day"][0] == (
        "01/02/2024" if suffix == ".parquet" else pd.Timestamp("2024-02-01")
    )


def test_a_late_odd_value_stops_a_stream_before_its_first_piece(tmp_path):
    write_table(tmp_path / "rows.csv", [pd.DataFrame({"x": ending("1", "oops"), "y": 1})])
    with pytest.raises(DataError, match="line 31 has 'oops'"):
        next(stream_file(tmp_path / "rows.csv"))


def test_a_file_that_grows_under_a_stream_is_noticed(tmp_path):
    path = tmp_path / "rows.txt"
    path.write_text("a line\n" * 30)
    pieces = stream_file(path)
    next(pieces)
    with path.open("a") as stream:
        stream.write("one more\n")
    with pytest.raises(DataError, match="changed"):
        list(pieces)
