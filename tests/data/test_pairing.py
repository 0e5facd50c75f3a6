"""A Series reaches its rows by one rule, and text is clean once it has come in."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnmart.data.dataset import as_dataset, as_model_sees
from learnmart.data.identifiers import without_identifiers
from learnmart.data.labels import labels_for
from learnmart.data.pairing import in_row_order, positions_in
from learnmart.data.row_digests import row_digests
from learnmart.errors import DataError, LearnmartWarning

FRAME = pd.DataFrame(
    {"id": range(6), "size": np.arange(6) / 2, "colour": "red"}, index=[15, 12, 10, 14, 11, 13]
)
LABELS = pd.Series(range(6), FRAME.index)
HOLDERS = {
    "table": FRAME,
    "texts": FRAME["id"].map("note {}".format),
    "column of texts": FRAME[["id"]].map("a long note about row {}".format),
    "paths": FRAME["id"].map("{}.png".format),
}


@pytest.mark.parametrize("holder", HOLDERS)
@given(st.permutations(range(6)))
def test_another_order_of_one_index_is_aligned(holder, order):
    X, y = HOLDERS[holder], LABELS.iloc[order]
    assert labels_for(X, y).tolist() == labels_for(as_dataset(X), y.to_frame()).tolist() == list(range(6))
    assert labels_for(as_dataset(X).take(order), LABELS).tolist() == order
    assert positions_in(X, y.index[:3]).tolist() == order[:3]


def test_the_index_outlives_the_choice_of_columns():
    data = as_dataset(FRAME)
    with pytest.warns(LearnmartWarning, match="Left out as ids"):
        narrower = without_identifiers(data)
    for rows in (narrower, as_model_sees(data, narrower.schema)):
        assert labels_for(rows, LABELS.sort_index()).tolist() == list(range(6))


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (FRAME, LABELS.to_numpy()),
        (FRAME, LABELS.reset_index(drop=True)),
        (FRAME.reset_index(drop=True), LABELS),
        (FRAME.to_numpy(), LABELS.set_axis([5, 4, 3, 2, 1, 0])),
        (HOLDERS["texts"].tolist(), LABELS),
        (FRAME.set_axis([0, 1, 2] * 2), LABELS.set_axis([0, 1, 2] * 2)),
    ],
)
@pytest.mark.filterwarnings("error")
def test_position_decides_where_an_index_says_nothing_else(X, y):
    assert labels_for(X, y).tolist() == list(range(6))


def test_an_index_that_may_have_been_reset_is_refused():
    X, y = FRAME.reset_index(drop=True), LABELS.reset_index(drop=True)
    with pytest.raises(DataError, match=r"reindex.*to_numpy"):
        labels_for(X, y[::-1])
    assert labels_for(X, y[::-1].reindex(X.index)).tolist() == list(range(6))


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        (FRAME[:3], LABELS[3:], "to_numpy"),
        (FRAME[:3], LABELS[1:4], "to_numpy"),
        (FRAME.set_axis([0, 1, 2] * 2), LABELS.set_axis([0, 0, 1, 1, 2, 2]), "no repeats"),
        (FRAME[:3], LABELS, "3 rows but 6 labels"),
        (FRAME, LABELS[:3], "6 rows but 3 labels"),
    ],
)
def test_a_doubtful_pairing_is_refused(X, y, cause):
    with pytest.raises(DataError, match=cause):
        labels_for(X, y)


def test_a_series_may_hold_some_of_the_labels_or_ids():
    some = labels_for(FRAME, LABELS.iloc[[4, 1]], allow_missing=True)
    assert repr(some.tolist()) == "[None, 1, None, None, 4, None]"
    assert in_row_order(FRAME, FRAME["id"].sort_index(), "ids").tolist() == list(range(6))


def test_an_index_of_positions_is_never_taken_for_one_of_rows():
    shuffled, asked = FRAME.set_axis([5, 2, 0, 4, 1, 3]), [0, 3]
    assert positions_in(shuffled, shuffled.index[asked], asked).tolist() == asked
    assert positions_in(shuffled.to_numpy(), pd.Index(asked), asked).tolist() == asked
    for X, index, cause in [
        (shuffled, asked, "or their positions"),
        (shuffled.to_numpy(), shuffled.index[asked], "no index"),
        (FRAME, asked, "lacks '0', '3'"),
        (FRAME.set_axis([0, 1, 3] * 2), asked, "has repeats"),
    ]:
        with pytest.raises(DataError, match=rf"{cause}.*dict\(zip"):
            positions_in(X, pd.Index(index), asked)


def test_half_of_a_surrogate_pair_becomes_a_question_mark_wherever_it_comes_in(read):
    broken, clean = ["a\ud83d b", "é\udc80"], ["a? b", "é?"]
    records = [{"note": text, "size": 1} for text in broken]
    column = pd.DataFrame({"note": pd.Series(broken, dtype=object), "size": 1})
    assert as_dataset(broken).texts == labels_for(broken, broken).tolist() == clean
    assert as_dataset(["\udc80.png"]).name(0) == "?.png"
    for table in (as_dataset(records), as_dataset(column)):
        assert table.select(table.schema.columns)["note"].tolist() == clean
    lines = "\n".join(json.dumps({"k\ud83d": text, "size": 1}) for text in broken)
    assert read(lines, "rows.jsonl").data.frame["k?"].tolist() == clean
    # Answers that are stored hold this digest.
    assert row_digests(as_dataset(broken))[0] == 1846872424388119405
