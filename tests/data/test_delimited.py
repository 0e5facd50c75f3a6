import gzip
import unicodedata

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnmart.data.columns import STRINGS
from learnmart.data.reading import read_file
from learnmart.data.schema import MAX_COLUMNS
from learnmart.data.sources import base, delimited
from learnmart.errors import DataError, LimitError, UsageError

CLEAN = "city,pay,label\nZürich,1.5,yes\nOslo,,no\nZürich,20.25,yes\nOslo,3,no\n"
HEADER, BODY = CLEAN.split("\n", 1)
EXPECTED = pd.DataFrame({"city": ["Zürich", "Oslo"] * 2, "pay": [1.5, None, 20.25, 3]})
EXPECTED = EXPECTED.astype({"city": STRINGS})

AS_SAVED = {
    "clean": (CLEAN, "4 rows of 2 columns"),
    "semicolons": (CLEAN.replace(",", ";"), "semicolons"),
    "decimal commas": (CLEAN.replace(",", ";").replace(".", ","), "decimal commas in 'pay'"),
    "tabs": (CLEAN.replace(",", "\t"), "tabs"),
    "stated separator": ("sep=|\n" + CLEAN.replace(",", "|"), "bars"),
    "spaces": (CLEAN.replace(",", " , ").replace("Oslo ,", ' "Oslo",'), ""),
    "byte order mark": (CLEAN.encode("utf-8-sig"), ""),
    "utf-16": (CLEAN.encode("utf-16"), ""),
    "windows": (CLEAN.replace("\n", "\r\n").encode("cp1252"), ""),
    "old mac": (CLEAN.replace("\n", "\r"), ""),
    "separate accents": (unicodedata.normalize("NFD", CLEAN), ""),
    "title": ("Pay, by city\n\n" + CLEAN, "line 3 as the header"),
    "padded title": ("Pay,,\n,,\n" + CLEAN, "line 3 as the header"),
    "empty rows": (CLEAN.replace("no\n", "no\n\n  \n,,\n"), "6 empty rows"),
    "total": (CLEAN + "Total,24.75,\n", "totals on line 6"),
    "header again": (CLEAN.replace("no\n", f"no\n{HEADER}\n", 1), "1 repeat of the header"),
    "separator at the end": (CLEAN.replace("\n", ",\n"), ""),
    "separator after rows only": (f"{HEADER}\n" + BODY.replace("\n", ",\n"), ""),
    "question mark": (CLEAN.replace(",,", ",?,"), "'?' as missing"),
    "spreadsheet error": (CLEAN.replace(",,", ",#DIV/0!,"), "errors as missing in 'pay'"),
    "spellings": (CLEAN.replace("Oslo,3,no", "OSLO,3,No."), "'OSLO' into 'Oslo'"),
    "label's name": (CLEAN.replace("label", " LABEL"), ""),
    "notes below": (CLEAN + "\nFrom the spring survey, 2024\nPay is in euros\n", "notes below the table"),
    "total and notes": (CLEAN + "Total,24.75,\n,,\nPay is in euros,,\n", "totals on line 6"),
    "source below": (CLEAN + "Source: a survey\n", "notes below the table, from line 6"),
    "code fence": (f"```csv\n{CLEAN}```\n", ""),
    "markdown": (
        "|city|pay|label|\n|---|--:|---|\n" + "".join(f"|{row}|\n" for row in BODY.split()).replace(",", "|"),
        "",
    ),
    "pandas index": ("".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())), "ids"),
}


@pytest.mark.parametrize(("content", "remark"), AS_SAVED.values(), ids=AS_SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(read, content, remark):
    loaded = read(content, label="label")
    pd.testing.assert_frame_equal(loaded.data.frame, EXPECTED)
    assert loaded.labels.tolist() == ["yes", "no"] * 2
    assert remark in " ".join(loaded.notes)


def test_quotes_behind_backslashes_may_span_lines_or_come_late(read):
    row, text = '"say \\"no\\",\nto C:\\\\",a\n', 'say "no",\nto C:\\'
    assert read(f"text,label\n{row}", label="label", text="text").data.texts == [text]
    late = "text,label\n" + "fine,b\n" * 200 + row
    with pytest.raises(DataError, match="--quote backslash"):
        read(late, label="label", text="text")
    assert read(late, label="label", text="text", quote="backslash").data.texts[-1] == text


def test_a_compressed_file_is_read(read):
    pd.testing.assert_frame_equal(
        read(gzip.compress(CLEAN.encode()), "rows.csv.gz", label="label").data.frame, EXPECTED
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("\n \n", "no rows"),
        (HEADER, "no rows"),
        (CLEAN + "Bern,4", "line 6 has 2 fields"),
        (CLEAN + "Bern,4,5,no\n", "line 6 has 4 fields"),
        (CLEAN + '"Bern,4,no\nOslo,1,no\n', "quotation marks from line 6"),
        ("a,A \n1,2\n", "same name"),
        (BODY, "--header-row 0"),
        ("0,a fine kettle\n1,it broke\n", "--header-row 0"),
        ("5.1,3\n4.9,2\n4.7,8\n", "--header-row 0"),
        (b"\x00\x01\x02\x03\x04\x05\x80\xff" * 40, "not a text file"),
    ],
)
def test_a_broken_file_gets_a_message(read, content, cause):
    with pytest.raises(DataError, match=cause):
        read(content)


def test_an_absent_file_gets_a_message(tmp_path):
    with pytest.raises(DataError, match="no file or folder"):
        read_file(tmp_path / "absent.csv")


def test_flags_overrule_detection(read):
    assert list(read(BODY, header_row=0, label="2").data.frame) == ["0", "1"]
    assert list(read("x,y,z\n" + CLEAN, header_row=2).data.frame) == ["city", "pay", "label"]
    assert list(read("a:b\n1:2\n", separator=":").data.frame) == ["a", "b"]
    assert read("город,n\nТверь,1\n".encode("cp1251"), encoding="cp1251").data.frame["город"][0] == "Тверь"
    with pytest.raises(DataError, match="--encoding"):
        read(CLEAN.encode("cp1252"), encoding="utf-8")
    with pytest.raises(UsageError, match="not an encoding"):
        read(CLEAN, encoding="klingon")


@pytest.mark.parametrize("header", ["0,1", "0,1,2", "2019,2020,2021,2022", "400.5,401,401.5,402"])
def test_a_series_of_numbers_is_a_header(read, header):
    row = ",".join(["7"] * len(header.split(",")))
    assert list(read(f"{header}\n{row}\n{row}\n").data.frame) == header.split(",")


@given(
    st.lists(st.text('a ,;|\t"\n').map("a{}a;".format), min_size=1, max_size=3),
    st.sampled_from(["note", 'a "note";', "note, long"]),
    st.sampled_from(",;\t"),
)
@pytest.mark.slow
def test_no_value_is_taken_for_the_separator(read, texts, name, separator):
    frame = pd.DataFrame({"n": 1.5, "m": 2, name: [*texts, "plain"] * 3})
    try:
        loaded = read(content := frame.to_csv(sep=separator, index=False), text=name)
    except DataError as error:  # each line of a value may happen to look like a row
        assert "--quote double" in str(error)
        loaded = read(content, text=name, quote="double")
    assert loaded.data.texts == frame[name].tolist()


def test_prose_keeps_its_separators_quotes_and_line_breaks(read):
    loaded = read('review\n"good; very good, in fact"\n""\n\n"she said ""no"";\nand left, for good"\n')
    assert loaded.data.texts == ["good; very good, in fact", "", 'she said "no";\nand left, for good']


def test_tab_separated_prose_needs_no_quoting(read):
    loaded = read(
        'text\tlabel\n"Wow" is all I say\t1\n"an open quote, never closed\t0\n', "rows.tsv", label="label"
    )
    assert loaded.data.texts == ['"Wow" is all I say', '"an open quote, never closed']


def test_a_text_file_has_a_row_on_each_line(read):
    assert read('one, two\n\nNA\r\n"three\n', "rows.txt").data.texts == ["one, two", "NA", '"three']
    assert read(CLEAN.replace(",", "\t").encode("utf-16"), "excel.txt").data.kind == "table"


def test_limits_on_columns_and_lines(read, monkeypatch):
    with pytest.raises(LimitError, match="columns"):
        read("a," * MAX_COLUMNS + "a\n")
    monkeypatch.setattr(base, "MAX_LINE_LENGTH", 100)
    with pytest.raises(LimitError, match="line of over 100"):
        read("x" * 200, "rows.txt")


@pytest.mark.parametrize(
    ("word", "encoding"),
    [(word, "cp1252") for word in ("Tromsø", "naïve", "25°C", "µg/m³", "5 €", "Straße", "£5 note")]
    + [("Тверь", "cp1251"), ("Łódź", "cp1250")],
)
def test_a_code_page_is_read_rightly_or_asked_for(read, word, encoding):
    content = CLEAN.replace("Zürich", word).encode(encoding)
    try:
        loaded = read(content)
    except DataError as error:
        assert f"--encoding {encoding}" in str(error)
        loaded = read(content, encoding=encoding)
    assert loaded.data.frame["city"][0] == word


@pytest.mark.parametrize(
    ("saved", "named"), [("utf-8", "utf-8"), ("utf-16-le", "utf-16-le"), ("utf-8", "cp1252")]
)
def test_a_byte_order_mark_outranks_a_named_encoding(read, saved, named):
    loaded = read(f"\ufeff{CLEAN}".encode(saved), encoding=named, label="label")
    pd.testing.assert_frame_equal(loaded.data.frame, EXPECTED)


def outcome(read, text):
    try:
        loaded = read(text)
    except DataError as error:
        return str(error)
    return loaded.data.frame.to_csv(), loaded.notes


ODD_ROWS = ["", ",,", "Total,9,", "city,pay,zone", "pay,city,zone", "* Estimated,,", "Oslo,1", "Oslo,1,a,"]
ODD_ROWS += [f"{cell},1,a" for cell in ("", ' "a,b"', '"a"b', 'a"b', '"a\nb"', '"a', "\ufeffOslo", "'=1")]
ODD_ROWS += ["Oslo,oops,a", "\n" * 7 + "See the report for more,,\n" * 14]


@pytest.mark.parametrize("odd", ODD_ROWS)
@pytest.mark.usefixtures("small_batches")
def test_far_down_a_file_an_odd_row_is_treated_as_it_is_row_by_row(read, monkeypatch, odd):
    rows = [f'Oslo,{number % 9},"a, ""b"""' for number in range(130)]
    texts = ["\n".join(["city,pay,zone", *rows[:at], odd, *rows[at:]]) for at in (107, 110, 113, 130)]
    in_bulk = [outcome(read, text) for text in texts]
    monkeypatch.setattr(delimited, "_as_run", lambda *_: None)
    assert in_bulk == [outcome(read, text) for text in texts]
