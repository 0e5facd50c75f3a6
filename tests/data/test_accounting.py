"""Every row of a file is read, or the reason is given."""

import datetime
import decimal
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from learnmart.data.reading import ReadOptions, read_file
from learnmart.errors import DataError, LimitError
from tests.data.test_folders import png
from tests.data.test_formats import xlsx


@pytest.mark.parametrize("separator", ["\t", ",", ";", ", ", "; "])
def test_two_stray_quotes_swallow_no_rows(read, separator):
    texts = ["fine", '"late again', "broken", 'a frame of 12"', "good"]
    content = "".join(f"{text}{separator}a\n" for text in ["text", *texts])
    with pytest.raises(DataError, match=r"line 3 joins 3 lines.*--quote none"):
        read(content, text="text")
    assert read(content, text="text", quote="none").data.texts == texts


@pytest.mark.parametrize(
    ("ending", "change"),
    [("", {}), ("\ta", {2: '"two\nlines"\ta'}), ("\ta", {14: "a row that lacks its label"})],
    ids=["one column", "after a true value", "around a short row"],
)
def test_stray_quotes_in_untidy_files_swallow_no_rows(read, ending, change):
    rows = {row: f"this is row {row}{ending}" for row in range(30)}
    rows |= {0: f"text{ending}", 12: f'"late again{ending}', 19: f'a frame of 12"{ending}'} | change
    with pytest.raises(DataError, match="joins 8 lines"):
        read("\n".join(rows.values()), "rows.tsv", text="text")


def test_a_file_that_quotes_several_lines_rightly_is_trusted_from_then_on(read):
    content = 'text,label\n"Good.\nBuy it",a\n"Lovely,really\nEnjoy",b\n'
    assert read(content, text="text", label="label").data.texts == ["Good.\nBuy it", "Lovely,really\nEnjoy"]


def test_prose_of_several_lines_is_one_value(read):
    assert len(read('text,label\n"Dear Sir, hello\nYours, Ann",a\nShort,b\n', label="label").data) == 2


@given(
    st.sampled_from(["#{}", "# {}", "*{}", "Note: {}", "row number {}"]),
    st.sets(st.integers(2, 11), max_size=3),
    st.sampled_from(["1.5,a", ",a", "1.5,"]),
)
@pytest.mark.slow
def test_no_row_with_values_is_taken_for_a_note(read, pattern, blanks, rest):
    rows = ["\n" * (row in blanks) + f"{pattern.format(row)},{rest}\n" for row in range(12)]
    assert len(read("ticket,x,plan\n" + "".join(rows)).data) == 12


@pytest.mark.parametrize("last", ["no label for this one", "* late again", "Note: no parcel came"])
def test_a_last_row_that_may_be_a_note_is_asked_about(read, last):
    rows = f"text,label\nit came too late,a\nit broke at once,b\n\n{last},\n"
    with pytest.raises(DataError, match="from line 5 on there may be notes, or rows with gaps"):
        read(rows, label="label", allow_missing=True)
    assert len(read("text,label\nlate,a\nbroken,b\nTotal,b\n", label="label").data) == 3


@pytest.mark.parametrize("name", ["Summe", "Total général", ""])
@pytest.mark.parametrize("label", ["pay", None])
def test_a_row_of_sums_is_not_learnt_from(read, name, label):
    rows = "city,pay\n" + "".join(f"Oslo,{pay}.5\n" for pay in range(20))
    with pytest.raises(DataError, match="line 22 holds the sum"):
        read(f"{rows}{name},200\n", label=label)
    assert len(read(f"{rows}{name},201\n", label=label).data) == 21


@pytest.mark.parametrize("again", ['\ufeff"text","label"', "Text, LABEL"])
def test_the_header_of_a_joined_file_is_no_row(read, again):
    assert read(f"text,label\nlate,a\n{again}\nlost,b\n", label="label").labels.tolist() == ["a", "b"]


def test_a_joined_file_with_its_columns_in_another_order_is_refused(read):
    with pytest.raises(DataError, match="line 3 repeats the header in another order"):
        read("text,label\nlate,a\nlabel,text\nb,lost\n", label="label")


def test_a_row_that_equals_numbered_names_is_kept(read):
    assert read("0,1\n1,1\n0,1\n1,0\n").data.frame.to_numpy().tolist() == [[1, 1], [0, 1], [1, 0]]


def test_a_folder_of_csv_parts_is_refused_with_a_way_out(tmp_path):
    write(tmp_path, {"_SUCCESS": b"", "part-0.csv": b"a\n1\n", "part-1.csv": b"a\n2\n"})
    with pytest.raises(DataError, match=r"Join its files into one, or name one, such as 'part-0\.csv'"):
        read_file(tmp_path)


def test_sheets_with_the_same_columns_need_a_name(read):
    book = xlsx(Jan=[["x", "plan"], [1, "a"]], Feb=[["Sales"], ["x", "plan"], [2, "b"], [3, "b"]])
    with pytest.raises(DataError, match=r"'Feb' and 'Jan'.*--sheet"):
        read(book, "quarter.xlsx")
    assert len(read(book, "quarter.xlsx", sheet="jan").data) == 1
    continued = xlsx(One=[["x", "y", "plan"], [1, 2, "a"], [3, 4, "b"]], Two=[[5, 6, "a"]])
    with pytest.raises(DataError, match=r"'One' and 'Two'.*--sheet"):
        read(continued, "long.xlsx")


def test_the_sheet_with_the_named_column_is_read_though_another_is_longer(read):
    book = xlsx(Towns=[["zip", "town"], *([n, "Oslo"] for n in range(9))], Rows=[["x", "label"], [1.5, "a"]])
    assert read(book, "book.xlsx", label="label").labels.tolist() == ["a"]


@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("Id,Work?,Drink\n,Response,Response", "{id},Yes,{drink}"),
        ("Id,Rank these,,Drink\n,Park,Pool,Response", "{id},1,2,{drink}"),
        ("Id,Why?,Drink\n,Open-Ended Response,Response", "{id},it is number {id},{drink}"),
        ("Why?,Drink\nOpen-Ended Response,Response", "it is number {id},{drink}"),
        ("Id,Pay,Drink\n,EUR,", "{id},2.5,{drink}"),
    ],
)
def test_a_second_header_is_named(read, head, row):
    drinks = ["Tea", "Coffee"] * 10
    rows = [row.format(id=900 + 7 * place, drink=drink) for place, drink in enumerate(drinks)]
    with pytest.raises(DataError, match=r"two header rows, line 1 and 2. Add --data-row 3"):
        read(content := "\n".join([head, *rows]), label="Drink")
    assert read(content, label="Drink", data_row=3).labels.tolist() == drinks


def test_a_third_header_is_named_with_the_second(read):
    head = 'Q1,Q2\nDo you work?,What do you drink?\n"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"\n'
    with pytest.raises(DataError, match=r"three header rows, line 1 to 3. Add --data-row 4"):
        read(head + "Yes,Tea\nNo,Coffee\n" * 15, label="Q2")


def test_an_odd_first_row_is_still_data(read):
    content = "pay,city,label\nunknown,Oslo,a\n" + "1.5,Oslo,a\n2.5,Bern,b\n" * 9
    assert len(read(content, label="label", missing=["unknown"]).data) == 19


def test_a_file_of_empty_texts_is_refused(read):
    with pytest.raises(DataError, match=r"All 2 rows .* are empty in 'text'"):
        read("id,text\n1,\n2, \n", text="text")
    with pytest.raises(DataError, match="are empty in 'text'"):
        read("text,label\n,a\n,b\n", label="label")
    assert "1 text in 'text' had no words." in read("id,text\n1,\n2,fine\n", text="text").notes


def test_stored_texts_that_show_nothing_are_empty(tmp_path):
    write(tmp_path, {"a.parquet": {"text": ["", " ", "\u200b"], "label": ["a", "b", "a"]}})
    with pytest.raises(DataError, match="are empty in 'text'"):
        read_file(tmp_path / "a.parquet", ReadOptions(label="label"))


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            (folder / name).write_bytes(content)
        else:
            pd.DataFrame(content).to_parquet(folder / name)
    return folder


def test_a_folder_that_only_holds_a_splits_pictures_is_no_class(tmp_path):
    write(tmp_path, dict.fromkeys(["train/cat/1.png", "train/dog/2.png", "val/images/3.png"], png(0)))
    loaded = read_file(tmp_path, ReadOptions(labelled=True))
    assert loaded.labels.tolist() == ["cat", "dog"] and "Skipped 'val'" in " ".join(loaded.notes)
    assert len(read_file(tmp_path).data) == 3


def test_images_and_their_masks_are_not_two_classes(tmp_path):
    write(tmp_path, dict.fromkeys(["val/images/1.png", "val/images/2.png", "val/masks/1.png"], png(0)))
    with pytest.raises(DataError, match="'masks' beside its images"):
        read_file(tmp_path)
    assert len(read_file(tmp_path / "val/images").data) == 2


@pytest.mark.parametrize(
    "other", ["unlabeled/3.png", "@eaDir/3.png", "$RECYCLE.BIN/3.png", "_temporary/3.png", "cat/~$1.png"]
)
def test_what_lies_beside_the_classes_is_none(tmp_path, other):
    write(tmp_path, dict.fromkeys(["cat/1.png", "dog/2.png", other], png(0)))
    assert read_file(tmp_path, ReadOptions(labelled=True)).labels.tolist() == ["cat", "dog"]


@pytest.mark.parametrize(("no", "yes"), [("0", "1"), ("FALSE", "TRUE")])
def test_pictures_with_a_column_for_each_class(tmp_path, no, yes):
    table = f"filename, cat, dog\n1.png, {no}, {yes}\n2.png, {yes}, {no}\n".encode()
    write(tmp_path, {"train/1.png": png(0), "train/2.png": png(9), "train/_classes.csv": table})
    assert read_file(tmp_path, ReadOptions(labelled=True)).labels.tolist() == ["dog", "cat"]


def test_only_the_finished_shards_of_a_folder_are_rows(tmp_path):
    write(tmp_path, {"_day=1/part-0.parquet": {"x": [1.5]}, "_temporary/0/part-1.parquet": {"x": [9.5]}})
    assert read_file(tmp_path).data.frame["x"].tolist() == [1.5]
    with pytest.raises(DataError, match=r"Delta.*Export the table"):
        read_file(write(tmp_path, {"_delta_log/0.json": b"{}"}))


@pytest.mark.parametrize("log", ["_delta_log/0.json", "metadata/v1.metadata.json", ".hoodie/commit"])
@pytest.mark.parametrize("named", ["", "table", "table/data/year=1"])
def test_no_part_of_a_versioned_table_is_read(tmp_path, log, named):
    write(tmp_path, {f"table/{log}": b"{}", "table/data/year=1/part-0.parquet": {"x": [1.5]}})
    with pytest.raises(DataError, match="Export the table"):
        read_file(tmp_path / named)


def test_long_ids_stored_as_decimals_keep_their_digits(tmp_path):
    ids = pa.array([decimal.Decimal(10**17 + row) for row in range(3)], pa.decimal128(38, 10))
    pq.write_table(pa.table({"id": ids, "x": [1.5, 2.5, 2.5]}), tmp_path / "a.parquet")
    assert read_file(tmp_path / "a.parquet").ids.tolist() == [str(10**17 + row) for row in range(3)]


@pytest.mark.parametrize("kind", [pa.list_, pa.large_list])
def test_hugging_faces_lists_of_classes_tell_none_from_unanswered(tmp_path, kind):
    features = {"label": {"feature": {"names": ["a", "b"], "_type": "ClassLabel"}}}
    table = pa.table({"x": [1.5, 2.5, 4.5], "label": pa.array([[0, 1], [], None], kind(pa.int64()))})
    described = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    pq.write_table(described, tmp_path / "a.parquet")
    options = ReadOptions(label="label", task="multilabel", allow_missing=True)
    assert read_file(tmp_path / "a.parquet", options).labels.tolist() == [["a", "b"], [], None]


@pytest.mark.parametrize(
    "rows",
    [
        lambda pairs: pairs,
        lambda pairs: [pair[::-1] for pair in pairs],
        lambda pairs: [{"text": text, "label": label} for text, label in pairs],
        lambda pairs: dict(zip(("text", "label"), zip(*pairs, strict=True), strict=True)),
    ],
    ids=["pairs", "label first", "records", "columns"],
)
def test_a_json_object_of_splits(read, rows):
    splits = {"train": [("it is late", "a"), ("it broke today", "b")], "test": [("where is it", "a")]}
    content = json.dumps({name: rows(pairs) for name, pairs in splits.items()})
    loaded = read(content, "splits.json", label="label")
    assert (loaded.labels.tolist(), loaded.splits) == (["a", "b", "a"], ["train", "train", "test"])


def test_arff_is_read_as_it_declares(read):
    content = (
        "@relation r\n@attribute day date\t'yyyyMMdd'\n@attribute at date \"dd/MM/yyyy'T'HH:mm\" % local\n"
        "@attribute region {EU,NA}\n@attribute path string\n@attribute label {a,b}\n@data\n"
        "20240131,01/02/2024T10:30,NA,'C:\\\\new 5%',a % checked\n?,?,?,'two\\nlines',b\n"
    )
    loaded = read(content, "orders.arff", label="label")
    assert loaded.data.frame.iloc[0].tolist() == [
        pd.Timestamp("2024-01-31"),
        pd.Timestamp("2024-02-01 10:30"),
        "NA",
        "C:\\new 5%",
    ]
    assert loaded.data.frame.iloc[1].isna().tolist() == [True, True, True, False]
    assert (loaded.data.frame["path"][1], loaded.labels.tolist()) == ("two\nlines", ["a", "b"])


def test_sparks_far_dates_keep_their_year(tmp_path):
    days = [datetime.datetime(9999, 12, 31), datetime.datetime(1500, 1, 1)]
    pq.write_table(pa.table({"until": days}), tmp_path / "a.parquet", use_deprecated_int96_timestamps=True)
    assert read_file(tmp_path / "a.parquet").data.frame["until"].tolist() == days


def repeated(text, short=100, count=5_000):
    return pa.DictionaryArray.from_arrays([0] * short + [1] * count, ["a", text])


@pytest.mark.parametrize(
    ("make", "settings"),
    [
        (lambda: repeated("x" * 1_000_000), {"store_schema": False}),
        (lambda: repeated("x" * 1_000_000), {}),
        (lambda: pa.StructArray.from_arrays([repeated("x" * 1_000_000)], ["a"]), {"store_schema": False}),
        (lambda: pa.DictionaryArray.from_arrays([None] * 999 + [0] * 5_000, ["x" * 10**6]), {}),
        (
            lambda: pa.ListArray.from_arrays([0] * 999 + [5_100], repeated("x" * 10**6)),
            {"store_schema": False},
        ),
        (lambda: pa.array(["x" * 17_000_000]), {}),
    ],
    ids=["repeats", "categories", "nested", "after gaps", "one list", "one cell"],
)
@pytest.mark.slow
def test_a_small_parquet_file_that_would_fill_memory_is_refused(tmp_path, make, settings):
    pq.write_table(pa.table({"text": make()}), tmp_path / "a.parquet", compression="zstd", **settings)
    with pytest.raises(LimitError, match=r"unpacks to over|over 16,000,000 characters"):
        read_file(tmp_path / "a.parquet")


UNDER_A_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
from learnmart.data.reading import read_file
read_file(sys.argv[1])
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_such_a_file_is_refused_within_a_gigabyte(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # each thread sets memory aside
    pq.write_table(pa.table({"text": repeated("x" * 10**6)}), tmp_path / "a.parquet", store_schema=False)
    ran = subprocess.run([sys.executable, "-c", UNDER_A_CAP, tmp_path / "a.parquet"], capture_output=True)
    assert b"LimitError" in ran.stderr


@pytest.mark.slow
def test_a_parquet_file_of_mostly_zeros_is_read(tmp_path):
    pd.DataFrame(np.eye(200_000, 40)).add_prefix("x").to_parquet(tmp_path / "a.parquet")
    assert read_file(tmp_path / "a.parquet").data.frame.shape == (200_000, 40)


@pytest.mark.slow
def test_a_workbook_that_repeats_one_long_text_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet, text = book.add_worksheet(), "x" * 32_000
        for row in range(17_000):
            sheet.write_string(row, 0, text)
    with pytest.raises(LimitError, match="unpacks to over 500 MB"):
        read_file(tmp_path / "a.xlsx")
