import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from PIL import Image
from scipy import sparse

from learnmart.data.columns import STRINGS
from learnmart.data.dataset import as_dataset
from learnmart.data.identifiers import without_identifiers
from learnmart.data.schema import MAX_COLUMNS, Column, Schema
from learnmart.errors import DataError, LearnmartWarning, LimitError

REVIEWS = ["a fine and quiet kettle", "it broke in a week", "would buy it again"]


def column(values, type, **options):
    table = as_dataset(pd.DataFrame({"x": values, "other": 0}))
    return table.select([Column(name="x", type=type)], **options)["x"]


@pytest.mark.parametrize(
    ("X", "kind", "rows"),
    [
        (np.ones((3, 2)), "table", 3),
        ([[1, "a"], [2, "b"]], "table", 2),
        ([{"a": 1}, {"a": 2}], "table", 2),
        ({"a": [1, 2], "b": [3, 4]}, "table", 2),
        (pa.table({"a": [1, 2]}), "table", 2),
        (sparse.eye_array(4), "table", 4),
        (pd.DataFrame({"colour": ["red", "blue"]}), "table", 2),
        (REVIEWS, "text", 3),
        (iter(REVIEWS), "text", 3),
        (np.array(REVIEWS), "text", 3),
        (pd.Series([None, *REVIEWS], index=[9, 8, 7, 6]), "text", 4),
        (pd.DataFrame({"review": REVIEWS}), "text", 3),
        (pd.DataFrame({"review": ["这个水壶很好用而且安静", "用了一个星期就坏了"]}), "text", 2),
        (pd.DataFrame({"query": [f"kettle {n}" for n in range(30)]}), "text", 30),
        (["cat.png", "DOG.JPG"], "image", 2),
        ([Image.new("L", (4, 4))], "image", 1),
        (np.zeros((2, 8, 8)), "image", 2),
        ([np.zeros((8, 8, 3), np.uint8), np.zeros((5, 9), np.uint8)], "image", 2),
    ],
)
def test_what_the_caller_has_is_recognised(X, kind, rows):
    data = as_dataset(X)
    assert (data.kind, len(data)) == (kind, rows)
    assert as_dataset(data) is data


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        ("reviews.csv", "not one str"),
        (None, "not one NoneType"),
        ([], "no rows"),
        (pd.DataFrame({"a": []}), "no rows"),
        (pd.DataFrame(index=[1]), "no columns"),
        (np.arange(4), "2-d array"),
        (pd.DataFrame({"Age": [1], "age ": [2]}), "same name"),
        (pd.DataFrame({"a": [[1], [2]]}), "lists or objects"),
        (np.full((2, 4, 4), -1.0), "negative"),
    ],
)
def test_what_cannot_be_used_is_named(X, cause):
    with pytest.raises(DataError, match=cause):
        as_dataset(X)


def test_too_many_columns_are_refused():
    with pytest.raises(LimitError, match="10,000"):
        as_dataset(np.zeros((1, MAX_COLUMNS + 1)))


def test_a_model_settles_whether_one_column_is_text():
    assert as_dataset(pd.DataFrame({"review": ["good"]}), like=Schema(kind="text")).texts == ["good"]
    table = Schema(kind="table", columns=(Column(name="review", type="text"),))
    assert as_dataset(pd.DataFrame({"review": REVIEWS}), like=table).kind == "table"


def test_types_come_from_dtypes_and_values():
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None, 3], "Int64"),
            "flag": [True, None, False],
            "code": ["007", "008", "007"],
            "grade": pd.Categorical([1, 2, 1]),
            "day": ["2024-01-31", None, "2024-02-01"],
            "review": REVIEWS,
        }
    )
    types = [column.type for column in as_dataset(frame).schema.columns]
    assert types == ["number", "number", "category", "category", "date", "text"]


def test_columns_match_by_name_in_any_order_and_spelling():
    table = as_dataset(
        pd.DataFrame({"extra": [0, 0], " CITY": ["Oslo", None], "Net pay": [1, 2]}, index=[5, 3])
    )
    selected = table.select([Column(name="city", type="category"), Column(name="net_pay", type="number")])
    expected = pd.DataFrame({"city": pd.array(["Oslo", None], STRINGS), "net_pay": [1.0, 2.0]})
    pd.testing.assert_frame_equal(selected, expected)
    with pytest.raises(DataError, match=r"lacks 'age'.*'extra'"):
        table.select([Column(name="age", type="number")])


@pytest.mark.parametrize(
    "codes",
    [[1, 20, None], ["1", "20", None], pd.array([1, 20, None], "Int64"), pd.Categorical([1.0, 20.0, None])],
)
def test_a_code_is_the_same_string_however_it_arrived(codes):
    assert column(codes, "category").fillna("gap").tolist() == ["1", "20", "gap"]


def test_folding_makes_spellings_of_a_category_equal():
    assert column(["New  York ", "new york"], "category", fold=True).tolist() == ["new york"] * 2


def test_strings_become_numbers_and_dates_or_a_message():
    np.testing.assert_array_equal(column([" 1.5", "?", "TRUE"], "number"), [1.5, np.nan, 1])
    assert column(["2024-01-31T23:30:00-02:00"], "date")[0] == pd.Timestamp("2024-02-01 01:30")
    with pytest.raises(DataError, match="'tall' where a number"):
        column(["1", "tall"], "number")
    with pytest.raises(DataError, match="'01/02/2024' where a date"):
        column(["01/02/2024"], "date")


def test_pieces_keep_the_order_and_types_of_the_whole():
    table = as_dataset(pd.DataFrame({"n": range(5), "note": [None, None, *REVIEWS]}))
    pieces = list(table.chunks(2))
    assert [piece.frame["n"].tolist() for piece in pieces] == [[0, 1], [2, 3], [4]]
    assert {piece.schema for piece in pieces} == {table.schema}
    assert table.take([4, 0]).frame["n"].tolist() == [4, 0]


def test_a_fingerprint_follows_the_rows_and_not_the_layout():
    frame = pd.DataFrame({"a": [1, 2], "b": ["x", "y"]})
    same = pd.DataFrame({"B": ["x", "y"], "A": [1.0, 2.0]}, index=[7, 8])
    assert (
        as_dataset(frame).fingerprint()
        == as_dataset(same).fingerprint()
        != as_dataset(frame[::-1]).fingerprint()
    )
    assert as_dataset(["ab", "c"]).fingerprint() != as_dataset(["a", "bc"]).fingerprint()


def test_ids_can_be_left_out_of_a_frame():
    frame = pd.DataFrame({"userId": [1, 2, 3], "shop_id": [1, 1, 2], "paid": [1, 2, 3]})
    with pytest.warns(LearnmartWarning, match="'userId'"):
        assert list(without_identifiers(as_dataset(frame)).frame) == ["shop_id", "paid"]


def test_sparse_input_too_large_to_be_dense_is_refused_with_its_size():
    with pytest.raises(LimitError, match=r"5,000,000 rows by 9,000 columns.* 360\.0 GB"):
        as_dataset(sparse.csc_array((5_000_000, 9_000)))
    with pytest.raises(LimitError, match=r"50,000 columns.*over the limit"):
        as_dataset(sparse.csr_array((100, 50_000)))
    with pytest.raises(LimitError, match=r"4\.0 GB"):
        as_dataset(pd.DataFrame.sparse.from_spmatrix(sparse.csc_array((5_000_000, 100))))
    assert as_dataset(sparse.eye_array(2).tocsr()).frame.to_numpy().tolist() == [[1, 0], [0, 1]]


def test_a_gap_among_records_rounds_no_long_code():
    table = as_dataset([{"account": 2**53 + 1, "x": 1.5}, {"account": None, "x": 2}])
    codes = table.select([Column(name="account", type="category")])["account"]
    assert codes[0] == str(2**53 + 1) and pd.isna(codes[1]) and table.frame["x"].dtype == float
