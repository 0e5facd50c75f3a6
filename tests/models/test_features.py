from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from learnmart.data.dataset import as_dataset
from learnmart.learn import features as module
from tests.models.building import train_model
from tests.models.samples import people, reviews


def fit_features(X):
    return module.fit_features(as_dataset(X))


def transform(features, X):
    return features.transform(as_dataset(X, like=features.inputs))


def vocabulary(features):
    return features.program.steps[0].vocabulary(features.program.parts)


def stored(features):
    return b"".join(part.content for part in features.program.parts.values())


@given(st.lists(st.lists(st.sampled_from(["a", "b", "7", "dog", "é"]), max_size=5), min_size=1, max_size=12))
def test_the_vocabulary_is_the_words_and_pairs_that_three_rows_hold(rows):
    holding = Counter(term for row in rows for term in {*row, *map(" ".join, pairwise(row))})
    features = fit_features([" ".join(row) for row in rows])
    assert sorted(vocabulary(features)) == sorted(term for term, count in holding.items() if count >= 3)


def test_a_word_of_two_rows_is_in_no_model_however_often_they_repeat_it():
    texts, labels = reviews()
    texts[:2] = ["zebediah " * 50] * 2
    assert not any(b"zebediah" in part for part in train_model(texts, labels).parts.values())


def test_text_features_are_sublinear_tf_idf(monkeypatch):
    monkeypatch.setattr(module, "PAIR_WEIGHT", 1)
    texts = [" ".join(np.random.default_rng(row).choice(list("abcdefgh12"), 9)) for row in range(60)]
    features = fit_features(texts)
    reference = TfidfVectorizer(
        vocabulary=vocabulary(features), token_pattern=r"\w", ngram_range=(1, 2), sublinear_tf=True
    )
    np.testing.assert_allclose(
        transform(features, texts).toarray(), reference.fit_transform(texts).toarray(), atol=1e-6
    )


@pytest.mark.parametrize(
    ("text", "term"),
    [
        ("这部电影很好看", "电 影"),
        ("とても面白い", "面 白"),
        ("ดีมาก", "ม า"),
        ("बहुत अच्छी", "अच्छी"),
        ("DON’T ｇｏ", "dont go"),
        ("ok👍", "👍"),
    ],
)
def test_words_are_found_in_any_script(text, term):
    assert term in vocabulary(fit_features([text] * 3))


@given(st.lists(st.text(st.characters()), min_size=1, max_size=5))
def test_any_text_gives_a_row_of_length_one_or_zero(texts):
    rows = transform(fit_features(texts * 3), texts).toarray()
    assert set(np.linalg.norm(rows, axis=1).round(4)) <= {0, 1}


def test_a_table_keeps_no_id_rare_category_or_extreme_value():
    frame = people()[0].assign(customer=[f"id{row}" for row in range(300)])
    frame.loc[:1, "city"] = "Tristan"
    wilder = frame.copy()
    wilder.loc[frame.income.idxmax(), "income"] = 1e9
    features = fit_features(frame)
    assert [column.name for column in features.inputs.columns] == list(people()[0])
    assert b"tristan" not in stored(features) and b"oslo" in stored(features)
    assert stored(fit_features(wilder)) == stored(features)


def test_a_table_gives_bounded_features_whatever_it_is_given():
    frame = people(gaps=True)[0]
    rows = transform(
        fit_features(frame), frame.assign(age=np.inf, income=np.nan, level=-1e300, city="Atlantis")
    )
    assert rows.dtype == np.float32
    assert np.abs(rows).max() == 6


def test_dates_and_notes_within_a_table_are_learnt_from():
    texts, moods = reviews()
    days = pd.Series(pd.date_range("2024-01-01", periods=150))
    frame = pd.DataFrame({"day": days.mask(days.index == 3), "note": texts})
    for labels in (moods, days.dt.day_of_week >= 5):
        assert train_model(frame, labels).manifest.score.value > 0.9
