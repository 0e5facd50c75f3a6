import hashlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnmart.data.dataset import Table, Texts, as_dataset
from learnmart.encoders.pictures import pixel_encoder
from learnmart.encoders.registry import choose_encoder
from learnmart.encoders.words import STOP_WORDS
from learnmart.errors import DataError

# Stored specifications rest on these values. A change that moves one needs a new space, not a new value.
GOLDEN_CELLS = {
    2.5: "0 0 .34637 -.02886 .36044 .12884 .06746 .28471 -.36421 .15129 .37686 .11377 .35533 -.3719 "
    ".24859 .10102",
    -1e9: "0 0 .22624 -.31724 -.25153 -.3681 .23017 -.32752 -.18761 .30278 -.20547 .28212 .0858 -.2998 "
    ".18864 -.32812",
    "Red wine": "0 .25 -.08503 .56482 .07592 .19131 -.2156 -.37047 .10021 .41906 -.17309 .13361 -.04251 "
    ".29759 -.09717 .22775",
    None: "1" + " 0" * 15,
}
GOLDEN_TEXTS = {
    "The quick brown fox!": {94: -1, 119: 1, 290: -1},
    "东京很大": {239: 1, 405: -1, 408: -1},
    "नमस्ते दुनिया": {77: 1, 221: 1},
    "": {0: 1},
}


def encode(data):
    return choose_encoder(data).encode(data)


def cells(values):
    return encode(Table(pd.DataFrame({"x": values})))


@pytest.mark.parametrize("value", GOLDEN_CELLS)
def test_cells_keep_their_golden_values(value):
    assert cells([value])[0] == pytest.approx(list(map(float, GOLDEN_CELLS[value].split())), abs=2e-5)


@pytest.mark.parametrize("text", GOLDEN_TEXTS)
def test_texts_keep_their_golden_values(text):
    expected = np.zeros(512)
    expected[list(GOLDEN_TEXTS[text])] = list(GOLDEN_TEXTS[text].values())
    assert encode(Texts([text]))[0] == pytest.approx(expected / np.linalg.norm(expected))


def test_the_stop_list_is_frozen():
    listed = " ".join(sorted(STOP_WORDS)).encode()
    assert hashlib.sha256(listed).hexdigest().startswith("8b738c99a4603519fa6201642722e064")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ([7, 12], ["007", " 12.0 "]),
        ([True, False], ["TRUE", "false"]),
        ([np.nan, 1.5, np.inf], ["?", "1.5", "NA"]),
        (["Male", "a  b"], ["male ", "A B"]),
        ([1, 2], pd.Categorical([1, 2])),
        (pd.to_datetime(["2024-01-31", None]), ["2024-01-31T01:00+01:00", None]),
        (pd.to_datetime(["2024-01-31"]), [1706659200]),
    ],
)
def test_a_value_is_encoded_alike_whatever_its_column_type(one, other):
    assert cells(one) == pytest.approx(cells(other), abs=1e-6)


@pytest.mark.parametrize(
    ("early", "late"),
    [
        (np.arange(2010, 2014), np.arange(2015, 2019)),
        (1.70e9 + 3600 * np.arange(720), 1.71e9 + 3600 * np.arange(720)),
        (pd.date_range("2023-01-01", periods=30), pd.date_range("2023-04-01", periods=30)),
    ],
)
def test_narrow_ranges_of_large_values_stay_apart(early, late):
    assert np.square(cells(early).mean(axis=0) - cells(late).mean(axis=0)).sum() > 0.15


def test_columns_are_laid_out_by_name_and_extra_ones_are_skipped():
    table = Table(pd.DataFrame({"b": [1.0, 2.0], "A_x": ["u", "v"]}))
    respelled = Table(pd.DataFrame({"a x": ["u", "v"], "extra": [5, 6], "B": [1, 2]}))
    expected = np.hstack([cells(["u", "v"]), cells([1, 2])])
    assert np.array_equal(choose_encoder(table).encode(respelled), expected)


def test_free_text_cells_are_near_when_they_share_words():
    first, second, third = cells(
        ["late parcel, wet box again", "late parcel, wet box today", "no fault was found"]
    )
    assert first @ second > first @ third + 0.3


@given(st.lists(st.one_of(st.floats(), st.integers(), st.text(), st.none(), st.booleans()), min_size=1))
def test_every_cell_has_length_one(values):
    encoded = cells(pd.Series(["word", *values], dtype=object))
    assert np.linalg.norm(encoded, axis=1) == pytest.approx(1, abs=1e-5)


@given(st.lists(st.text(st.characters()), min_size=1))
def test_every_text_has_length_one(texts):
    assert np.linalg.norm(encode(Texts(texts)), axis=1) == pytest.approx(1, abs=1e-5)


def test_case_order_repeats_and_stop_words_do_not_count():
    plain, dressed = encode(Texts(["battery died", "And then the BATTERY died; it just died!"]))
    assert np.array_equal(plain, dressed)


@pytest.mark.parametrize(
    "texts",
    [
        ["手机电池续航很差", "新手机电池续航不错", "今晚足球比赛精彩"],
        ["電池がすぐ切れる", "この電池がすぐ切れた", "映画の結末に感動"],
        ["แบตเตอรี่หมดเร็ว", "แบตเตอรี่หมดช้า", "ภาพยนตร์สนุก"],
    ],
)
def test_scripts_without_spaces_are_near_when_they_share_words(texts):
    first, related, unrelated = encode(Texts(texts))
    assert first @ related > 0.45 > 0.3 > first @ unrelated


def test_an_encoder_refuses_another_kind_of_data():
    kinds = [Texts(["a"]), Table(pd.DataFrame({"x": [1]})), as_dataset(np.zeros((1, 8, 8), np.uint8))]
    for own, other in zip(kinds, kinds[1:] + kinds[:1], strict=True):
        with pytest.raises(DataError, match="one kind of data"):
            choose_encoder(own, pixel_encoder() if own.kind == "image" else None).encode(other)
