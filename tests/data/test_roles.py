import warnings

import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from learnmart.cli import reading as commands
from learnmart.data.dataset import Table
from learnmart.data.identifiers import without_identifiers
from learnmart.data.reading import ReadOptions, read_file
from learnmart.data.schema import Column, Schema
from learnmart.data.writing import write_table
from learnmart.errors import DataError, UsageError

ORDERS = (
    "Order ID,shop_id,paid,review,label\n007,1,5,a fine and quiet kettle,1\n008,1,7,it broke in a week,0\n"
)


def table_of(*names):
    return Schema(kind="table", columns=tuple(Column(name=name, type="number") for name in names))


@pytest.mark.parametrize(
    ("written", "labels"),
    [
        (["0", "1"], [0, 1]),
        (["+1", "-1"], [1, -1]),
        (["007", "1"], ["007", "1"]),
        (["2.5", "3"], [2.5, 3.0]),
        (["True", "false"], [True, False]),
        (["None", "no"], ["None", "no"]),
        (["2024-01-31", "2024-02-01"], ["2024-01-31", "2024-02-01"]),
    ],
)
def test_labels_get_the_type_that_they_are_written_in(read, written, labels):
    loaded = read("x,y\n" + "".join(f"1,{label}\n" for label in written), label="y")
    assert repr(loaded.labels.tolist()) == repr(labels)


def test_labels_may_have_gaps_only_when_allowed(read):
    content = "x,y\n1,0\n2,NA\n3,1\n4,\n"
    assert repr(read(content, label="y", allow_missing=True).labels.tolist()) == "[0, None, 1, None]"
    with pytest.raises(DataError, match=r"line 3 has no value in column 'y'.* 2 of 4 rows.*--missing ''"):
        read(content, label="y")


def test_an_id_is_found_and_kept_out_of_the_features(read):
    loaded = read(ORDERS, label="label")
    assert (loaded.ids.name, loaded.ids.tolist()) == ("Order ID", ["007", "008"])
    assert list(loaded.data.frame) == ["shop_id", "paid", "review"]
    assert "Order ID" in read(ORDERS, keep=["order_id"]).data.frame


def test_a_named_id_is_carried_as_written(read):
    loaded = read(ORDERS, id="paid")
    assert loaded.ids.tolist() == ["5", "7"]
    assert "paid" not in loaded.data.frame


def test_words_that_never_repeat_are_ids_and_measurements_are_not(read):
    loaded = read("mail,weight\n" + "".join(f"p{n}@example.org,{n}\n" for n in range(60)))
    assert (loaded.ids.name, list(loaded.data.frame)) == ("mail", ["weight"])


def test_hashes_are_ids_though_some_have_only_digits(read):
    hashes = [f"{7919 * row:06x}" for row in range(1000, 1060)]
    assert any(map(str.isdigit, hashes))
    loaded = read("commit,size\n" + "".join(f"{each},5\n" for each in hashes))
    assert (loaded.ids.tolist(), list(loaded.data.frame)) == (hashes, ["size"])


def test_one_column_of_prose_is_text(read):
    reviews = ["a fine and quiet kettle", "it broke in a week"]
    assert read(ORDERS, label="label", ignore=["shop_id,paid"]).data.texts == reviews
    assert read(ORDERS, text="Review").data.texts == reviews
    assert read(ORDERS, like=Schema(kind="text")).data.texts == reviews
    assert "--text" in " ".join(read(ORDERS).notes)
    with pytest.raises(DataError, match="--text COLUMN"):
        read("a,b\nred,blue\n", like=Schema(kind="text"))


def test_only_a_models_columns_are_read(read):
    content = "id,cost,junk\n" + "".join(f"{n},5,1\n" for n in range(9)) + "9,5,oops\n"
    assert list(read(content, like=table_of("price", "id"), rename={"COST": "price"}).data.frame) == [
        "id",
        "price",
    ]
    with pytest.raises(DataError, match=r"needs 'price'.*'cost'.*--rename"):
        read(content, like=table_of("price"))


def test_a_text_file_that_names_a_models_columns_is_a_table(read):
    assert read(ORDERS, "rows.txt", like=table_of("paid")).data.frame["paid"].tolist() == [5, 7]
    assert read(ORDERS, "rows.txt", like=table_of("weight")).data.kind == "text"


@pytest.mark.parametrize(
    "options",
    [{flag: "nope"} for flag in ("label", "group", "id", "text")]
    + [{flag: ["nope"]} for flag in ("ignore", "keep", "category", "number")]
    + [{"rename": {"nope": "x"}}],
)
def test_a_column_that_is_not_there_is_named_beside_those_that_are(read, options):
    with pytest.raises(DataError, match=r"no column 'nope'.*'shop_id'"):
        read(ORDERS, **options)


def test_roles_that_cannot_work_are_refused(read):
    with pytest.raises(UsageError, match="--label"):
        read(ORDERS, labelled=True)
    with pytest.raises(UsageError, match="holds the labels"):
        read(ORDERS, label="review", text="review")
    with pytest.raises(DataError, match="no column of plain values"):
        read("id,y\n1,a\n2,b\n", label="y")


def test_flags_reach_the_reader_and_remarks_go_to_standard_error(tmp_path):
    @click.command()
    @commands.data_argument
    @commands.reading_options
    def show(data, reading):
        click.echo(commands.read(data, reading, ignore=["c"]).data.frame.to_dict("list"))

    (tmp_path / "rows.csv").write_text("a\tb\tc\n1.234\t2\t3\n")
    flags = ["--separator", "tab", "--decimal", ",", "--rename", "a=pay", "--ignore", "b"]
    result = CliRunner().invoke(show, [str(tmp_path / "rows.csv"), *flags])
    assert result.stdout == "{'pay': [1234.0]}\n"
    assert "Read 1 row of 1 column" in result.stderr
    assert "OLD=NEW" in CliRunner().invoke(show, ["rows.csv", "--rename", "a"]).stderr


SHUFFLED = np.random.default_rng(0).permutation(400)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".jsonl"])
@pytest.mark.parametrize(
    ("values", "first", "counts"),
    [
        (np.arange(1, 61), True, True),
        (np.arange(60), False, True),
        (np.arange(5001, 5061), True, True),
        (SHUFFLED[:100], False, True),
        (np.arange(1960, 2020), True, False),
        (np.arange(5001, 5061), False, False),
        (np.arange(60) * 1000, True, False),
        (np.arange(60) % 59, True, False),
        (np.arange(5), True, False),
    ],
    ids=["from 1", "last", "from 5001", "a split", "years", "heights", "sparse", "a repeat", "few"],
)
@pytest.mark.slow
def test_a_row_counter_is_no_feature(tmp_path, suffix, values, first, counts):
    frame = pd.DataFrame({"n": values, "width": 1.5})[["n", "width"] if first else ["width", "n"]]
    write_table(path := tmp_path / f"rows{suffix}", [frame])
    loaded = read_file(path)
    assert ("n" not in loaded.data.frame, "Left out as ids: 'n' (--keep)." in loaded.notes) == (
        counts,
        counts,
    )
    assert "n" in read_file(path, ReadOptions(keep=["n"])).data.frame
    assert "n" in read_file(path, ReadOptions(like=table_of("n"))).data.frame
    with warnings.catch_warnings(action="ignore"):
        assert ("n" not in without_identifiers(Table(frame)).frame) == counts


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_ids_and_counters_stay_so_when_saved_with_a_point(tmp_path, suffix):
    rows = np.arange(60.0)
    frame = pd.DataFrame({"n": rows, "order_id": rows * 37 + 1001, "width": rows / 2})
    write_table(path := tmp_path / f"rows{suffix}", [frame])
    assert list(read_file(path).data.frame) == ["width"]
    with pytest.warns(match="Left out as ids"):
        assert list(without_identifiers(Table(frame)).frame) == ["width"]


def test_indexes_saved_again_and_again_are_no_features(read):
    loaded = read(",Unnamed: 0.1,Unnamed: 0,width\n0,0,0,1.5\n1,1,1,2.5\n")
    assert (list(loaded.data.frame), len(loaded.id_columns)) == (["width"], 3)


def test_a_few_stray_cells_do_not_make_messages_a_table(read):
    rows = [f"ham,see you at {hour} by the gate,{'or later' * (hour == 3)},\n" for hour in range(24)]
    loaded = read("".join(["v1,v2,,\n", *rows]), label="v1")
    assert loaded.data.texts[3] == "see you at 3 by the gate"
    assert "Left out 1 stray cell in 'unnamed: 2' (--keep)." in loaded.notes
    assert list(read("a,\n1,2\n3,4\n", header_row=1).data.frame) == ["a", "unnamed: 1"]


def test_labels_come_out_of_lists_of_one(read):
    content = '{"x": 1, "y": ["a"]}\n{"x": 2, "y": []}\n{"x": 3, "y": "b"}\n'
    assert read(content, "rows.jsonl", label="y", allow_missing=True).labels.tolist() == ["a", None, "b"]
    with pytest.raises(DataError, match="line 4 has several labels in column 'y'"):
        read(content + '{"x": 4, "y": ["a", "b"]}', "rows.jsonl", label="y")
