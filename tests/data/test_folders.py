"""Folders and archives as data sets are really shipped."""

import bz2
import gzip
import io
import lzma
import zipfile

import pandas as pd
import pytest
from PIL import Image

from learnmart.data import archives
from learnmart.data.reading import ReadOptions, column_names, read_file, stream_file
from learnmart.data.writing import write_table
from learnmart.errors import DataError, LimitError, UsageError

TABLE = b"width,label\n1.5,oak\n2.5,ash\n"


def png(shade):
    Image.new("L", (2, 2), shade).save(stream := io.BytesIO(), "PNG")
    return stream.getvalue()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


@pytest.fixture(params=["folder", "zip"])
def shipped(request, tmp_path):
    """These files in a folder, and again in an archive."""

    def ship(files):
        if request.param == "zip":
            (tmp_path / "data.zip").write_bytes(zipped(files))
            return tmp_path / "data.zip"
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content)
        return tmp_path

    return ship


def labels_by_shade(path, **options):
    loaded = read_file(path, ReadOptions(labelled=True, **options))
    shades = (loaded.data.open(row).getpixel((0, 0))[0] for row in range(len(loaded.data)))
    return dict(zip(shades, loaded.labels.tolist(), strict=True))


@pytest.mark.parametrize(
    "places",
    [
        ["cat", "dog", "dog"],
        ["pets/cat", "pets/dog", "pets/dog/more"],
        ["training_set/cat", "training_set/dog", "test_set/dog"],
        ["seg_train/seg_train/cat", "seg_train/seg_train/dog", "seg_test/seg_test/dog"],
        ["pets/v2/Train/cat", "pets/v2/valid/dog", "pets/v2/extra/dog"],
        ["TrainingData/cat", "TrainingData/dog", "test2017/dog"],
        ["cat/train", "dog/train", "dog/test"],
    ],
    ids="+".join,
)
def test_splits_and_wrapping_folders_are_not_classes(shipped, places):
    folder = shipped({f"{place}/{shade}.png": png(shade) for shade, place in enumerate(places)})
    assert labels_by_shade(folder) == {0: "cat", 1: "dog", 2: "dog"}


@pytest.mark.parametrize(
    "classes", [["train", "bus"], ["blood_test", "eye_test"], ["valid", "invalid"], ["cat"]]
)
def test_classes_may_be_named_like_splits(shipped, classes):
    files = {f"{name}/{copy}.png": png(shade) for shade, name in enumerate(classes) for copy in "ab"}
    assert labels_by_shade(shipped(files)) == dict(enumerate(classes))


def test_a_split_without_labels_is_left_out_only_where_labels_are_needed(shipped):
    folder = shipped({"train/cat/a.png": png(0), "train/dog/a.png": png(1), "test/test/a.png": png(2)})
    assert labels_by_shade(folder) == {0: "cat", 1: "dog"}
    assert "Skipped 'test', where no file has a label." in read_file(folder, ReadOptions(labelled=True)).notes
    assert labels_by_shade(folder, allow_missing=True) == {0: "cat", 1: "dog", 2: None}
    assert len(read_file(folder).data) == 3


def test_flat_splits_have_no_labels(shipped):
    with pytest.raises(DataError, match=r"no subfolders to give labels.*metadata\.csv"):
        labels_by_shade(shipped({"train/a.png": png(0), "test/a.png": png(1)}))


@pytest.mark.parametrize(
    "tables",
    [
        {
            "train/metadata.csv": b"file_name,label\nb.png,dog\na.png,cat\n",
            "test/metadata.csv": b"file_name,label\nc.png,cat\n",
        },
        {"metadata.csv": b"label;file_name\ncat;./train/a.png\ndog;train\\b.png\ncat;test/c.png\n"},
        {"labels.csv": b"id,label\na,cat\nb,dog\nc,cat\n"},
        {
            "metadata.jsonl": b'{"file_name":"a.png","label":["cat"]}\n'
            b'{"file_name":"b.png","label":["dog"]}\n'
            b'{"file_name":"c.png","label":["cat"]}'
        },
    ],
    ids=list("abcd"),
)
def test_a_table_among_the_pictures_gives_their_labels(shipped, tables):
    folder = shipped({"train/a.png": png(0), "train/b.png": png(1), "test/c.png": png(2)} | tables)
    assert labels_by_shade(folder) == labels_by_shade(folder, label="Label") == {0: "cat", 1: "dog", 2: "cat"}


def test_any_column_of_the_metadata_can_be_the_label(shipped):
    folder = shipped(
        {"a.png": png(0), "b.png": png(1), "metadata.csv": b"file_name,age\na.png,1.5\nb.png,7\n"}
    )
    assert labels_by_shade(folder, label="age") == {0: 1.5, 1: 7}
    with pytest.raises(UsageError, match=r"--label.*has 'age'"):
        labels_by_shade(folder)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (b"a.png,cat\nc.png,dog\n", r"line 3 lists 'c\.png' but"),
        (b"a.png,cat\na.png,dog\n", r"line 3 lists 'a\.png' twice"),
        (b"a.png,cat\n", r"b\.png has no value in column 'label'"),
    ],
)
def test_metadata_that_does_not_match_the_pictures_is_named(shipped, rows, cause):
    with pytest.raises(DataError, match=cause):
        labels_by_shade(
            shipped({"a.png": png(0), "b.png": png(1), "metadata.csv": b"file_name,label\n" + rows})
        )


def test_texts_and_pictures_are_the_same_in_an_archive(shipped):
    folder = shipped({"texts/good/1.txt": b"fine", "texts/bad/1.txt": b"poor", "pictures/1.png": png(7)})
    texts = read_file(folder / "texts", ReadOptions(labelled=True))
    assert (texts.data.texts, texts.labels.tolist()) == (["poor", "fine"], ["bad", "good"])
    assert read_file(folder / "pictures").data.encoded(0) == png(7)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("rows.csv.gz", gzip.compress(TABLE)),
        ("rows.csv.bz2", bz2.compress(TABLE)),
        ("rows.CSV.XZ", lzma.compress(TABLE)),
        ("rows.zip", zipped({"rows.csv": TABLE})),
        (
            "rows.zip",
            zipped({"a/rows.csv": TABLE, "a/README": b"x", "a/about.txt": b"x", "__MACOSX/r.csv": b"x"}),
        ),
        ("rows.zip", zipped({"rows.csv.gz": gzip.compress(TABLE)})),
    ],
    ids=range(6),
)
def test_a_compressed_table_is_the_table(read, tmp_path, name, content):
    loaded = read(content, name, label="label")
    assert (loaded.data.frame.to_dict("list"), loaded.labels.tolist()) == (
        {"width": [1.5, 2.5]},
        ["oak", "ash"],
    )
    assert [len(piece.data) for piece in stream_file(tmp_path / name)] == [2]
    with pytest.raises(DataError, match=r"Cannot read|not a whole zip"):
        read(content[:-12], name)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".jsonl"])
def test_one_of_several_tables_is_named_by_its_path(read, tmp_path, suffix):
    write_table(tmp_path / f"rows{suffix}", [pd.DataFrame({"x": [1.5]})])
    files = {f"a{suffix}": (tmp_path / f"rows{suffix}").read_bytes(), "b.csv": TABLE}
    with pytest.raises(DataError, match=rf"Name one, as in .*both\.zip.a\{suffix}"):
        read(zipped(files), "both.zip")
    assert read_file(tmp_path / "both.zip" / f"a{suffix}").data.frame.to_dict("list") == {"x": [1.5]}
    with pytest.raises(DataError, match="no data in"):
        read_file(tmp_path / "both.zip" / "c.csv")


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("a.csv.gz", gzip.compress),
        ("a.csv.bz2", bz2.compress),
        ("a.csv.xz", lzma.compress),
        ("a.zip", lambda content: zipped({"a.csv": content})),
        ("b.zip", lambda content: zipped({"a.csv.gz": gzip.compress(content)})),
    ],
)
def test_what_expands_without_bound_is_refused(read, monkeypatch, name, pack):
    monkeypatch.setattr(archives, "FREE_BYTES", 100_000)
    with pytest.raises(LimitError, match="unpacks to over 200 times"):
        read(pack(b"x" * 1_000_000), name)


def test_other_archives_are_to_be_unpacked(read):
    with pytest.raises(DataError, match="Unpack it first"):
        read(gzip.compress(b"x" * 600), "rows.tar.gz")
    with pytest.raises(DataError, match="Unpack it first"):
        read(zipped({"rows.csv": TABLE}, zipfile.ZIP_BZIP2), "rows.zip")


@pytest.mark.parametrize("shard", ["{}/0.parquet", "data/{}-00000-of-00001.parquet"])
def test_each_row_of_joined_shards_keeps_its_split(tmp_path, shard):
    for split, rows in (("train", 3), ("test", 2)):
        write_table(tmp_path / shard.format(split), [pd.DataFrame({"width": [1.5] * rows, "depth": 2})])
    assert read_file(tmp_path).splits == ["test"] * 2 + ["train"] * 3
    assert [piece.splits for piece in stream_file(tmp_path)] == [["test"] * 2, ["train"] * 3]
    assert read_file(tmp_path / shard.format("test")).splits is None
    assert column_names(tmp_path, ReadOptions(rename={"depth": "d"})) == ["width", "d"]
