import shlex

import numpy as np
import pandas as pd
import pytest

from learnmart.data.columns import as_numbers, as_seconds
from learnmart.data.dataset import Table
from learnmart.data.mapping import ColumnRule
from learnmart.data.row_digests import row_digests
from learnmart.data.schema import Column, Schema
from learnmart.errors import DataError


@pytest.fixture
def column(read):
    """Column x of a file with semicolons that holds these values."""

    def read_column(values, type=None, **options):
        like = type and Schema(kind="table", columns=(Column(name="x", type=type),))
        return read("x;n\n" + "".join(f"{value};1\n" for value in values), like=like, **options).data.frame[
            "x"
        ]

    return read_column


@pytest.mark.parametrize(
    ("written", "numbers"),
    [
        (["1e3", "+.5", "-2."], [1000, 0.5, -2]),
        (["1,234.5", "1,000", "12,34,567"], [1234.5, 1000, 1234567]),
        (["1.234,5", "1.000", "1\u00a0234,5"], [1234.5, 1000, 1234.5]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["−3", "(4)", "5-", "１２"], [-3, -4, -5, 12]),
        (["$1,200.50", "-$3", "4 €"], [1200.5, -3, 4]),
        (["R$ 1.200,50", "-R$ 3,00", "4,5 kr", "6 zł"], [1200.5, -3, 4.5, 6]),
        (["12%", "0.5%"], [0.12, 0.005]),
        (["07", "2.5"], [7, 2.5]),
        (["1", "None", "NA", ""], [1, np.nan, np.nan, np.nan]),
        (["TRUE", "false"], [True, False]),
    ],
)
def test_numbers_are_read_as_they_are_written(column, written, numbers):
    np.testing.assert_array_equal(column(written), numbers)


@pytest.mark.parametrize(
    "written",
    [
        "2024-01-31",
        "2024/1/31",
        "31/01/2024",
        "1/31/24",
        "31.01.2024",
        "31 Jan 2024",
        "31-JAN-24",
        "January 31, 2024",
        "Wednesday, January 31, 2024",
        "Wed 31/01/2024",
        "31st of January 2024",
        "31JAN2024",
        "31/Jan/24",
        "Jan-31-2024",
        "2024. 1. 31.",
        "31. 1. 2024",
        "2024年1月31日",
    ],
)
def test_dates_are_read_as_they_are_written(column, written):
    dates = column([written, f"{written} 14:05", f"{written} 2:05:00 PM"])
    assert dates.tolist() == [pd.Timestamp(f"2024-01-31 {clock}") for clock in ("00:00", "14:05", "14:05")]


@pytest.mark.parametrize(
    "written",
    [
        "2024-09-30 14:05:00 UTC",
        "Mon, 30 Sep 2024 14:05:00 GMT",
        "Mon, 30 Sep 2024 07:05:00 -0700",
        "Mon Sep 30 14:05:00 +0000 2024",
        "30/Sep/2024:16:05:00 +0200",
        "2024/09/30 3:05:00 PM GMT+1",
        "2024/09/30 7:35:00 PM GMT+5:30",
        "Mon Sep 30 2024 19:35:00 GMT+0530",
        "2024/10/01 00:05 UTC+10",
        "9/30/2024 09:05:00 -05:00",
        "Sept 30th, 2024 at 2:05\u202fPM",
        "30.09.2024 2:05pm",
        "30.9.2024 14.05",
        "20240930T140500Z",
        "20240930T090500-0500",
        "2024-09-30 09:05:00 EST",
        "Mon Sep 30 16:05:00 CEST 2024",
        "2024-09-30 07:05:00 -0700 PDT",
        "2024-09-30T10:05:00-04:00[America/New_York]",
        "Mon Sep 30 2024 19:35:00 GMT+0530 (India Standard Time)",
        "30-SEP-24 02.05.00.000000000 PM",
        "Sep 30 2024  2:05PM",
        "2024-09-30 14:05:00,000",
        "Oct 1 2024 12:05 AM +10:00",
    ],
)
def test_a_moment_is_read_in_utc_however_it_is_written(column, written):
    assert column([written]).tolist() == [pd.Timestamp("2024-09-30 14:05")]


@pytest.mark.parametrize("value", ["now", "today", 4562.5, 4562, 1674013740])
def test_a_word_or_a_number_in_memory_is_no_date(value):
    columns = [Column(name="x", type="date")]
    with pytest.raises(DataError, match="where a date"):
        Table(pd.DataFrame({"x": [value]})).select(columns)
    same = Table(pd.DataFrame({"x": [20240301, "2024-03", "2024/3/1", "20240301T000000Z"]}))
    assert set(same.select(columns)["x"]) == {pd.Timestamp("2024-03-01")}


@pytest.mark.parametrize("clock", ["", " 23:59:59.25", "T00:00:01Z", "T09:30:00-05:30"])
@pytest.mark.parametrize("day", ["1900-01-01", "2024-02-29", "9999-12-31"])
def test_a_date_alone_is_read_as_among_others(day, clock):
    dates = pd.Series([day + clock, None])
    assert as_seconds(dates[:1])[0] == pytest.approx(as_seconds(dates)[0], abs=1e-3)
    with pytest.raises(DataError, match="2024-13-01"):
        as_seconds(pd.Series([f"2024-13-01{clock}"]))


def test_the_advice_for_a_dumps_gaps_works_in_a_shell(column):
    values = [*"12345678", "\\N"]
    with pytest.raises(DataError) as refusal:
        column(values)
    mark = shlex.split(str(refusal.value).partition("--missing")[2])[0]
    assert column(values, missing=[mark]).isna().sum() == 1


@pytest.mark.parametrize("clock", ["10:00-11:00", "09:05 CST", "13:05 PM", "24:30", "14:05 Room 1"])
def test_a_time_in_doubt_is_no_date(column, clock):
    assert column([f"30/09/2024 {clock}"]).tolist() == [f"30/09/2024 {clock}"]


@pytest.mark.parametrize(
    ("written", "flag", "readings"),
    [
        ("1.234", "decimal", {".": 1.234, ",": 1234}),
        ("1,234", "decimal", {".": 1234, ",": 1.234}),
        ("01/02/2024", "dates", {"dmy": pd.Timestamp("2024-02-01"), "mdy": pd.Timestamp("2024-01-02")}),
    ],
)
def test_a_value_in_doubt_is_never_guessed(column, written, flag, readings):
    with pytest.raises(DataError, match=f"'{written}' on line 2.*--{flag}"):
        column([written])
    assert {choice: column([written], **{flag: choice})[0] for choice in readings} == readings


def test_other_columns_settle_a_doubt(read):
    frame = read("a;b;c;d\n1.234;0,5;01/02/2024;13/02/2024\n").data.frame
    assert (frame["a"][0], frame["c"][0]) == (1234, pd.Timestamp("2024-02-01"))
    assert read("a,b\n1.234,1\n").data.frame["a"][0] == 1.234


@pytest.mark.parametrize(
    "codes",
    [
        ["007", "12"],
        ["1234567890123456789", "1"],
        ["None", "Some"],
        ["yes", "no"],
        ["1.2.10", "1.3.11"],
        ["1", "A"],
    ],
)
def test_codes_stay_text(column, codes):
    assert column(codes).tolist() == codes


@pytest.mark.parametrize(
    ("values", "odd"),
    [
        (["1"] * 9 + ["about 5"], "line 11 has 'about 5'"),
        (["1.5", "1.5", "2,5"], "line 4 has '2,5'"),
        (["2024-01-31"] * 9 + ["2024-02-30"], "line 11 has '2024-02-30'"),
        (["31/01/2024", "31/01/2024", "01/31/2024"], "line 4 has '01/31/2024'"),
        (["1"] * 1000 + ["A"] * 1000, "line 1,002 has 'A'"),
    ],
)
def test_an_odd_value_is_named_with_its_line(column, values, odd):
    with pytest.raises(DataError, match=f"{odd} in column 'x'.*--category"):
        column(values)
    assert column(values, category=["x"]).tolist() == values


def test_codes_can_be_called_numbers(column):
    assert column(["007", "12"], number=["x"]).tolist() == [7, 12]


def test_marks_for_gaps_can_be_added_or_turned_off(column, read):
    assert column(["1", "-", "NA", "-99.0"], missing=["-", "-99"]).isna().tolist() == [
        False,
        True,
        True,
        True,
    ]
    assert column(["EU", "NA"], missing=[""]).tolist() == ["EU", "NA"]
    assert read('{"x": -99}\n{"x": 2}', "rows.jsonl", missing=["-99"]).data.frame["x"].isna().tolist() == [
        True,
        False,
    ]


def test_an_empty_column_is_reported_and_binds_no_model_to_numbers(read):
    loaded = read("x,n\n,1\nNA,2\n")
    assert loaded.data.schema.columns[0].type == "category"
    assert "No values in 'x'." in loaded.notes


def test_a_model_says_what_its_columns_are(column):
    assert column(["1.0", "20.0"], "category").tolist() == ["1", "20"]
    assert column(["007", "8"], "number").tolist() == [7, 8]
    assert column(["", ""], "date").isna().all()
    with pytest.raises(DataError, match="'red' in column 'x', where a number"):
        column(["red", "blue"], "number")
    with pytest.raises(DataError, match="'45322' in column 'x', where a date"):
        column(["45322"], "date")
    with pytest.raises(DataError, match="'w0' in column 'x', where a number"):
        column([f"w{n}" for n in range(300)], "number")


def test_infinite_values_are_gaps(column, read):
    np.testing.assert_array_equal(column(["inf", "-Infinity", "2", "3"]), [np.nan, np.nan, 2, 3])
    loaded = read('{"x": -Infinity}\n{"x": 2.5}', "rows.jsonl")
    np.testing.assert_array_equal(loaded.data.frame["x"], [np.nan, 2.5])
    assert "infinite values and spreadsheet errors as missing in 'x'." in loaded.notes[-1]
    assert column(["inf", "sup"]).tolist() == ["inf", "sup"]


@pytest.mark.parametrize(
    ("written", "seconds"),
    [
        (["0 days 01:30:00", "-1 days +23:59:00", "3 days", "NaT"], [5400, -60, 259_200, np.nan]),
        (["1 day, 0:00:01.5", "-1 day, 23:59:00", "0:01:00", "100:00:00"], [86_401.5, -60, 60, 360_000]),
        (["P0DT1H30M0S", "PT5M", "P1D", "PT0.5S"], [5400, 300, 86_400, 0.5]),
    ],
)
def test_lengths_of_time_are_seconds(column, written, seconds):
    np.testing.assert_array_equal(column(written), seconds)
    np.testing.assert_array_equal(column(written, "number"), seconds)


def test_many_lengths_of_time_are_amounts_to_predict_and_a_few_are_classes(read):
    def labels(count):
        return read("x,y\n" + "".join(f"1,{days} days\n" for days in range(count)), label="y").labels

    assert (labels(30)[1], labels(3)[1]) == (86_400, "1 days")


@pytest.mark.parametrize(
    ("written", "minutes"),
    [
        (["22:45", "0:05", "07:30"], [1365, 5, 450]),
        (["10:45 PM", "12:05 am", "12:30 pm", "1:00:30 AM"], [1365, 5, 750, 60.5]),
        (["2h 50m", "45m", "1 hour 5 min", "1d 2h", "1.5h"], [170, 45, 65, 1560, 90]),
    ],
)
def test_times_are_seconds_but_keep_their_digests(read, written, minutes):
    content = "x;n\n" + "".join(f"{value};1.5\n" for value in written)
    table, words = read(content).data, read(content, category=["x"]).data
    assert (table.numbers(table.schema.columns)[:, 0] / 60).tolist() == minutes
    assert table.schema.columns[0].type == "number"
    assert (row_digests(table) == row_digests(words)).all() and table.fingerprint() == words.fingerprint()


@pytest.mark.parametrize("written", [["12", "5m"], ["1:02:03", "59:30"]])
def test_times_do_not_mix_with_other_notations(written):
    with pytest.raises(DataError, match="where a number is needed"):
        as_numbers(pd.Series(written))


@pytest.mark.parametrize("written", [["5m", "12m"], ["1980s", "1990s"], ["16:9", "4:3"], ["3d", "2d"]])
def test_what_only_resembles_a_time_stays_a_category(read, written):
    assert (
        read("x;n\n" + "".join(f"{value};1\n" for value in written)).data.schema.columns[0].type == "category"
    )


@pytest.mark.parametrize("written", [["20/03/60", "20/03/24"], ["20-Mar-60", "20 Mar 24"]])
def test_a_doubtful_century_is_asked_for(column, written):
    with pytest.raises(DataError, match=r"century of .*60' on line 2.*--latest-year"):
        column(written)
    assert column(written, latest_year=2025).dt.year.tolist() == [1960, 2024]
    assert column(written, latest_year=2070).dt.year.tolist() == [2060, 2024]
    assert column(written[1:]).dt.year.tolist() == [2024]


def test_a_mapping_finds_codes_that_lost_or_gained_zeros():
    rule = ColumnRule(column="zone", source="area", values={"01": "near", "7": "far", "007": "agent"})
    cells = [1, "1.0", "01", "07", "007", "2"]
    assert list(map(rule.value_of, cells)) == ["near", "near", "near", "far", "agent", "2"]


@pytest.mark.parametrize(
    ("written", "minutes"),
    [
        (["1 PM", "12 a.m.", "12:30 p.m."], [780, 0, 750]),
        (["22h45", "7h05"], [1365, 425]),
        (["2H 50M", "1 Hour and 5 Minutes", "1.5 min"], [170, 65, 1.5]),
    ],
)
def test_times_in_other_hands(read, written, minutes):
    table = read("when,x\n" + "".join(f"{each},1.5\n" for each in written)).data
    assert (table.select(table.schema.columns)["when"] / 60).tolist() == minutes
