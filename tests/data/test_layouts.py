"""Tables and texts as other programs write them."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnmart.data.sources.quoting import split_fields
from learnmart.errors import DataError, LimitError

TREES = pd.DataFrame(
    {
        "width": [1.5, 12.25, 3.0, 4.5],
        "wood type": ["soft", "very hard", "soft", "it's odd"],
        "depth": [7.5, np.nan, 100.0, 2.0],
        "label": ["oak", "ash", "oak", "ash"],
    }
)
ARFF = """% Trees
@RELATION trees
@attribute width REAL
@attribute 'wood type' string
@attribute\tdepth numeric
@attribute label{oak,ash}

@DATA
1.5, soft, 7.5, oak
% a remark
12.25,'very hard',?,ash,{1.0}
{0 3, 1 "soft", 2 100}
4.5\t'it\\'s odd'\t2\tash
"""


def from_r(separator):
    rows = TREES.rename(index=lambda row: str(row + 1)).to_csv(sep=separator, quoting=2, header=False)
    return separator.join(f'"{name}"' for name in TREES) + "\n" + rows.replace('""', "NA")


def flush_left(frame):
    rows = [list(frame), ["-" * 9] * frame.shape[1], *frame.astype(object).fillna("").to_numpy()]
    return "".join("".join(f"{cell!s:12}" for cell in row).rstrip() + "\n" for row in rows)


WRITTEN = {
    "printed.txt": TREES.to_string(index=False),
    "printed with index.data": TREES.to_string(),
    "flush left.txt": flush_left(TREES),
    "r.txt": from_r(" "),
    "r.tsv": from_r("\t"),
    "r.csv": from_r(","),
    "commas.txt": TREES.to_csv(index=False),
    "trees.arff": ARFF,
    "download": ARFF,
    "lists.json": json.dumps(TREES.to_dict("list")),
    "wrapped.json": json.dumps({"count": 4, "results": TREES.to_dict("records")}),
    "rows.json": json.dumps([list(TREES), *TREES.to_numpy().tolist()]),
    "jq.jsonl": "// export\n" + "\n".join(json.dumps(row, indent=2) for row in TREES.to_dict("records")),
} | {
    f"{layout} {indent} {index}.json": TREES.set_axis(list(index)).to_json(orient=layout, indent=indent)
    for layout in ("columns", "index", "split", "records", "table")
    for indent, index in ((0, range(4)), (2, "abcd"), (0, (7, 3, 9, 1)))
}


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("name", WRITTEN)
def test_a_table_is_the_same_whatever_wrote_it(read, name):
    pd.testing.assert_frame_equal(read(WRITTEN[name], name).data.frame, TREES)
    assert read(WRITTEN[name], name, label="label").labels.tolist() == TREES["label"].tolist()


def test_printed_dates_stay_with_their_times(read):
    frame = pd.DataFrame({"at": pd.date_range("2024", periods=4, freq="7h"), "n": [1.5, 2, 2, 30]})
    for content in (frame.to_string(index=False), frame.to_string(), frame[["n", "at"]].to_string()):
        assert read(content, "rows.txt").data.frame.to_dict("list") == frame.to_dict("list")


def test_numbers_with_no_header_are_not_taken_for_text(read):
    content = "".join(f'18.{row}   8   307.0   1\t"car {row % 2}"\n' for row in range(5))
    with pytest.raises(DataError, match="--header-row 0"):
        read(content, "cars.data")
    assert read(content, "cars.data", header_row=0).data.frame.iloc[1].tolist() == [18.1, 8, 307, 1, "car 1"]
    assert read(content, "cars.data", separator="none").data.texts == content.splitlines()


@pytest.mark.parametrize(
    "line",
    ["order {} is late", "item {}", "It broke.  Send {} more", "on day {0}, box {0}", "'tis {} o'clock"],
)
def test_prose_is_not_taken_for_columns(read, line):
    texts = [line.format(number) for number in range(30)]
    assert read("\n".join(texts), "notes.txt").data.texts == texts


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("text,label\nlate, again,1\nbroken, sadly,0\nfine, thanks,1\n", "line 2 looks like data"),
        ("a,b,c\nx,1,2\n\nmid-table note\ny,3,4\n", "line 4 has 1 field"),
        ("a,b,c\nx,1,2\n\ny,3", "line 4 has 2 fields"),
    ],
)
def test_a_broken_row_is_not_taken_for_row_names_or_a_note(read, content, cause):
    with pytest.raises(DataError, match=cause):
        read(content)


def test_rows_that_only_resemble_notes_or_units_are_kept(read):
    assert len(read("text,label\nfine,1\n\nlate again,\nNote: it broke,0\n#sad,\n").data) == 4
    assert len(read("size,n\nm,\ns,1\nm,2\nl,3\n").data) == 4


@pytest.mark.parametrize(
    "quote", [repr, lambda text: f"'{text}'", lambda text: "'" + text.replace("'", "''") + "'"]
)
def test_single_quotes(read, quote):
    texts = [
        f"it's late, and order {number} is lost" if number % 2 else f"lamp {number} broke"
        for number in range(12)
    ]
    loaded = read("text,label\n" + "".join(f"{quote(text)},'a'\n" for text in texts), label="label")
    assert (loaded.data.texts, set(loaded.labels)) == (texts, {"a"})


def test_quoting_can_be_named(read):
    assert read("a,b\n'x',1\n", quote="single").data.frame["a"][0] == "x"
    assert read("a,b\n" + "'x',1\n" * 12, quote="double").data.frame["a"][0] == "'x'"
    assert read('a,b\n"x,1\n', quote="none").data.frame["a"][0] == '"x'


def test_quotes_behind_backslashes(read):
    assert read('text,y\n"she said \\"no\\", twice",1\n', text="text").data.texts == ['she said "no", twice']


@pytest.mark.slow
@given(
    st.lists(st.text("a ,;'\"\\"), min_size=1, max_size=4), st.sampled_from(", ;\t"), st.sampled_from("'\"")
)
def test_escaped_fields_come_back(fields, separator, mark):
    escaped = (mark + field.replace("\\", "\\\\").replace(mark, "\\" + mark) + mark for field in fields)
    assert split_fields(separator.join(escaped), separator) == fields


def test_arff_declares_its_categories_and_names_its_faults(read):
    header = "@relation r\n@attribute zone {1,2}\n@attribute y {0,1}\n@data\n"
    loaded = read(header + "1,0\n2,1\n", "a.arff", label="y")
    assert (loaded.data.schema.columns[0].type, loaded.labels.tolist()) == ("category", [0, 1])
    for content, cause in (
        (header + "1\n", "line 5 does not have the 2 values"),
        (header + "1,0,{2}\n", "line 5 has the weight 2"),
        (header + "{7 1}\n", "line 5 does not have"),
        (header.replace("{1,2}", "relational"), "line 2 is not a numeric"),
        (header.replace("@data", ""), "no @data"),
    ):
        with pytest.raises(DataError, match=cause):
            read(content, "a.arff")


@pytest.mark.parametrize("name", ["notes.txt", "notes.train"])
def test_fasttext_lines(read, name):
    content = "__label__late it is late, again\n__label__broken , it broke\nfine __label__ok\n"
    loaded = read(content, name, labelled=True)
    assert loaded.data.texts == read(content, name).data.texts == ["it is late, again", "it broke", "fine"]
    assert loaded.labels.tolist() == ["late", "broken", "ok"]
    with pytest.raises(DataError, match="line 4 has several labels"):
        read(content + "__label__a __label__b both\n", name, labelled=True)
    with pytest.raises(DataError, match="line 4 has no value in column 'label'"):
        read(content + "neither\n", name, labelled=True)


def test_json_with_no_names_or_with_two_readings(read):
    assert list(read(TREES.to_json(orient="values"), "rows.json").data.frame) == ["0", "1", "2", "3"]
    square = json.dumps({"a": {"x": 1, "y": 2}, "b": {"x": 3, "y": 4}})
    with pytest.raises(DataError, match="either 'a', 'b' or 'x', 'y' could be the columns"):
        read(square, "rows.json")
    assert read(square, "rows.json", label="y").labels.tolist() == [2, 4]
    assert list(read('{"at": {"x": 1}, "to": {"y": 2}}', "one.json").data.frame) == ["at.x", "to.y"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("keys.jsonl", "".join(f'{{"k{row}": 1}}\n' for row in range(30_000))),
        ("keys.json", json.dumps([{f"k{row}": 1} for row in range(30_000)])),
        (
            "sparse.arff",
            "".join(f"@attribute a{n} real\n" for n in range(9_000)) + "@data\n" + "{}\n" * 30_000,
        ),
    ],
    ids=["lines", "array", "arff"],
)
@pytest.mark.slow
def test_rows_that_would_make_a_huge_empty_table_are_refused(read, name, content):
    with pytest.raises(LimitError, match="nearly all empty"):
        read(content, name)
