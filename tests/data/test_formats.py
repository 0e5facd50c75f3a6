import datetime
import decimal
import io
import json
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from learnmart.data.reading import ReadOptions, read_file
from learnmart.data.sources import workbook
from learnmart.errors import DataError, LimitError


def xlsx(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def parquet(**columns):
    pq.write_table(pa.table(columns), stream := io.BytesIO())
    return stream.getvalue()


def png(shade):
    Image.new("L", (2, 2), shade).save(stream := io.BytesIO(), "PNG")
    return stream.getvalue()


def folder_of(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def shades(pictures):
    return [pictures.open(position).getpixel((0, 0))[0] for position in range(len(pictures))]


def test_a_workbook_gives_the_table_on_its_longest_sheet(read):
    day = datetime.date(2024, 1, 31)
    rows = [
        ["Pay"],
        [],
        [None, "code", "pay", "day", "y"],
        [None, "007", 1.234, day, 1],
        [None, 8, "2.5", "2024-01-31", 0],
    ]
    content = xlsx(Cover=[["n"], [1]], Data=rows)
    loaded = read(content, "rows.xlsx", label="y")
    assert loaded.data.frame.to_dict("list") == {
        "code": ["007", "8"],
        "pay": [1.234, 2.5],
        "day": [pd.Timestamp(day)] * 2,
    }
    assert repr(loaded.labels.tolist()) == "[1, 0]"
    assert "--sheet" in " ".join(loaded.notes)
    assert list(read(content, "rows.xlsx", sheet="cover").data.frame) == ["n"]
    with pytest.raises(DataError, match="Its sheets are 'Cover', 'Data'"):
        read(content, "rows.xlsx", sheet="Other")


def test_a_workbook_that_would_fill_the_memory_is_refused(read, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(far := io.BytesIO())
    with pytest.raises(LimitError, match="cells"):
        read(far.getvalue(), "far.xlsx")
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 10**6)
    with zipfile.ZipFile(bomb := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(2 * 10**6))
    with pytest.raises(LimitError, match="unpacks to over 1 MB"):
        read(bomb.getvalue(), "bomb.xlsx")


@pytest.mark.parametrize("written", [json.dumps, lambda records: "\n\n".join(map(json.dumps, records))])
def test_json_records_are_flattened_and_may_lack_keys(read, written):
    records = [{"y": "1", "at": {"x": 1}, "tags": [1]}, {"late": "a", "y": "0", "at": {"x": 2.5}}]
    loaded = read(written(records), "rows.jsonl", label="y")
    assert loaded.data.frame.fillna({"late": "gap"}).to_dict("list") == {
        "at.x": [1, 2.5],
        "late": ["gap", "a"],
    }
    assert loaded.labels.tolist() == ["1", "0"]
    assert "lists or objects: 'tags'" in " ".join(loaded.notes)


@pytest.mark.parametrize(
    ("content", "error", "cause"),
    [
        ('{"a": 1}\n{"a": 2,}\n', DataError, "line 2 is not JSON"),
        ('{"a": 1}\n7\n', DataError, "line 2 is not an object"),
        ('{"a":' * 30 + "1" + "}" * 30, LimitError, "nested"),
        ("[" * 100_000, LimitError, "nested"),
    ],
    ids=range(4),
)
def test_bad_json_is_named(read, content, error, cause):
    with pytest.raises(error, match=cause):
        read(content, "rows.jsonl")


def test_parquet_keeps_its_own_types(read):
    content = parquet(
        region=pa.array(["NA", "EU"]).dictionary_encode(),
        code=["1", "2"],
        price=[decimal.Decimal("1.10"), None],
        key=[b"\x01", b"\x02"],
        id=[2**60 + 1, 5],
        y=["0", "1"],
    )
    loaded = read(content, "rows.parquet", label="y")
    assert loaded.data.frame.fillna({"price": 0}).to_dict("list") == {
        "region": ["NA", "EU"],
        "code": ["1", "2"],
        "price": [1.1, 0],
    }
    assert (loaded.labels.tolist(), loaded.ids.tolist()) == (["0", "1"], [2**60 + 1, 5])


def test_shards_are_joined_in_order_with_their_partitions(tmp_path):
    shards = {
        "shop=b/10.parquet": parquet(x=[3.5]),
        "shop=b/2.parquet": parquet(x=[2]),
        "shop=a/1.parquet": parquet(x=[1]),
    }
    frame = read_file(folder_of(tmp_path, shards | {"_SUCCESS": b""})).data.frame
    assert frame.to_dict("list") == {"x": [1, 2, 3.5], "shop": ["a", "b", "b"]}
    with pytest.raises(DataError, match="differ in 'x', 'y'"):
        read_file(folder_of(tmp_path, {"shop=c/1.parquet": parquet(y=[1])}))


@pytest.mark.parametrize("cell", [png, lambda shade: {"bytes": png(shade), "path": f"class{shade}/1.png"}])
def test_a_parquet_picture_is_its_pixels_and_never_its_path(read, cell):
    loaded = read(
        parquet(image=[cell(9), cell(7)], file=["cat/1", "dog/1"], y=[0, 1]), "rows.parquet", label="y"
    )
    assert shades(loaded.data) == [9, 7]
    assert (
        loaded.data.fingerprint() == read(parquet(image=[png(9), png(7)]), "bare.parquet").data.fingerprint()
    )


def test_a_table_can_list_the_paths_of_pictures(read, tmp_path):
    folder_of(tmp_path, {"pictures/a.png": png(9), "pictures/b.png": png(7)})
    assert shades(read("file,y\npictures/b.png,0\npictures/a.png,1\n", label="y").data) == [7, 9]


def test_subfolders_of_pictures_are_labels_and_strays_are_skipped(tmp_path):
    pictures = {"cat/10.png": png(3), "cat/2.PNG": png(2), "dog/more/1.png": png(4)}
    strays = {"cat/._2.png": b"x", "__MACOSX/1.png": b"x", "dog/Thumbs.db": b"x", "notes.txt": b"x"}
    folder = folder_of(tmp_path, pictures | strays)
    (folder / "cat" / "loop").symlink_to(folder)
    loaded = read_file(folder, ReadOptions(labelled=True))
    assert (shades(loaded.data), loaded.labels.tolist()) == ([2, 3, 4], ["cat", "cat", "dog"])
    assert loaded.ids.tolist() == ["cat/2.PNG", "cat/10.png", "dog/more/1.png"]
    assert "Skipped 2 other files" in " ".join(loaded.notes)
    assert read_file(folder).labels is None


def test_a_folder_of_texts_has_a_row_for_each_file(tmp_path):
    files = {
        "train/1/a.txt": "très\r\nbon".encode("cp1252"),
        "train/0/b.txt": b"NA",
        "test/0/c.txt": b"",
        "README": b"x",
    }
    loaded = read_file(folder_of(tmp_path, files), ReadOptions(label="label"))
    assert (loaded.data.texts, loaded.labels.tolist()) == (["", "NA", "très\nbon"], [0, 0, 1])


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "holds no pictures"),
        ({"rows.csv": b"a\n1\n"}, "such as 'rows.csv'"),
        ({"1.png": png(1)}, "no subfolders"),
        ({"1.png": png(1), "cat/2.png": png(2)}, r"1\.png is in no subfolder"),
    ],
)
def test_a_folder_without_labelled_rows_gets_a_message(tmp_path, files, cause):
    with pytest.raises(DataError, match=cause):
        read_file(folder_of(tmp_path, files), ReadOptions(labelled=True))


def from_hugging_face(codes, names, listed=False):
    feature = {"names": names, "_type": "ClassLabel"}
    described = {"info": {"features": {"y": {"feature": feature, "_type": "List"} if listed else feature}}}
    table = pa.table(
        {"x": [0.5 + row for row in range(len(codes))], "y": [[c] if listed else c for c in codes]}
    )
    pq.write_table(
        table.replace_schema_metadata({"huggingface": json.dumps(described)}), stream := io.BytesIO()
    )
    return stream.getvalue()


@pytest.mark.parametrize("listed", [False, True])
def test_hugging_face_classes_keep_their_names_and_minus_one_is_no_label(read, listed):
    content = from_hugging_face([1, -1, 0], ["late", "broken"], listed)
    loaded = read(content, "rows.parquet", labelled=True)
    assert (loaded.data.frame["x"].tolist(), loaded.labels.tolist()) == ([0.5, 2.5], ["broken", "late"])
    assert "Skipped 1 row with no label (-1)." in loaded.notes
    gaps = read(content, "rows.parquet", label="y", allow_missing=True)
    assert gaps.labels.tolist() == ["broken", None, "late"]
    assert len(read(content, "rows.parquet").data) == 3


def test_hugging_face_classes_that_cannot_be_named(read):
    assert read(from_hugging_face([1, 0], ["0", "1"]), "rows.parquet", label="y").labels.tolist() == [1, 0]
    with pytest.raises(DataError, match="all are -1"):
        read(from_hugging_face([-1, -1], ["a", "b"]), "rows.parquet", label="y")
    with pytest.raises(DataError, match="has the class 2, but names only 2"):
        read(from_hugging_face([2], ["a", "b"]), "rows.parquet", label="y")


def test_a_formatted_blank_cell_far_away_is_no_part_of_the_table(read):
    book = openpyxl.Workbook()
    book.active.append([f"c{place}" for place in range(40)])
    book.active.append([1.5] * 40)
    for far in ("A1048576", "XFD2"):
        book.active[far].font = openpyxl.styles.Font(bold=True)
    book.save(stream := io.BytesIO())
    loaded = read(stream.getvalue(), "rows.xlsx")
    assert (loaded.data.frame.shape, len(loaded.notes)) == ((1, 40), 1)
