import numpy as np
import pandas as pd
import pytest

from learnmart.data.labels import as_labels, classes_of, infer_task, require_two_classes
from learnmart.errors import DataError
from learnmart.validation import split_names


@pytest.mark.parametrize("values", [[1, 0], [True, False], ["1", "0"], [1.5, 2.0], ["007", "None"]])
@pytest.mark.parametrize(
    "holder", [list, np.array, pd.Series, pd.array, pd.Categorical, lambda v: pd.DataFrame({"y": v})]
)
def test_labels_keep_their_type(values, holder):
    labels = as_labels(holder(values), 2)
    assert repr(labels.tolist()) == repr(values)
    assert repr(classes_of(labels)) == repr(sorted(values))


def test_spellings_of_a_class_become_the_commonest():
    assert as_labels(["SPAM", "spam", "ham", " spam ", "spam"], 5).tolist() == [
        "spam",
        "spam",
        "ham",
        "spam",
        "spam",
    ]


def test_allowed_gaps_are_none_and_leave_integers_whole():
    assert repr(as_labels(pd.Series([1, None], dtype="Int64"), 2, allow_missing=True).tolist()) == "[1, None]"
    assert classes_of(as_labels(["b", " ", np.nan, "a"], 4, allow_missing=True)) == ["a", "b"]


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        ([1, 2], "3 rows but 2 labels"),
        (["a", None, ""], "2 of 3 labels are missing, the first at position 1"),
        (np.array([1, np.inf, 2]), "infinite"),
        (np.eye(3), "shape"),
        ([[1], [2, 3], []], "lists or objects"),
        ("label", "not one str"),
    ],
)
def test_bad_labels_are_named(y, cause):
    with pytest.raises(DataError, match=cause):
        as_labels(y, 3)


def test_one_class_is_refused():
    with pytest.raises(DataError, match="Every label is 'spam'"):
        require_two_classes(as_labels(["spam", "Spam"], 2))


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        (["a", "b"], "classification"),
        ([0.0, 1.0, 2.0] * 5, "classification"),
        ([None, 1, 2, 3], "classification"),
        (list(range(100)) * 5, "classification"),
        ([0.5, 1.25, 3.0], "regression"),
        (list(range(100, 1100, 100)), "regression"),
        (np.random.default_rng(0).poisson(40, 500), "regression"),
        (np.random.default_rng(0).geometric(0.2, 5000), "regression"),
    ],
)
def test_the_task_follows_from_the_labels(labels, task):
    assert infer_task(as_labels(labels, len(labels), allow_missing=True)) == task


def test_known_classes_settle_which_commas_part_names():
    assert split_names("a, b,c", ["a, b", "c"]) == ["a, b", "c"]
    assert split_names("a, b,c", ["a, b", "a", "b", "c"]) == ["a", "b", "c"]
    assert split_names('"a, b",c') == ["a, b", "c"]


def labelled(labels):
    return "x,label\n" + "".join(f"{place / 7},{label}\n" for place, label in enumerate(labels))


@pytest.mark.parametrize("names", [["1.1", "1.10", "1.2"], ["GB", "MB", "Mb"], ["01", "02", "10"]])
def test_labels_that_are_each_common_are_kept_apart(read, names):
    assert classes_of(read(labelled(names * 10), label="label").labels) == names
    assert classes_of(as_labels(names * 10, 30)) == names


def test_numbered_names_may_have_commas(read):
    content = "x;label\n" + "1;1,1\n2;1,10\n4;1,2\n" * 10
    assert classes_of(read(content, label="label").labels) == ["1,1", "1,10", "1,2"]


@pytest.mark.parametrize("mark", ["NA", "N/A", "null"])
def test_a_common_mark_beside_empty_labels_is_asked_about(read, mark):
    content = labelled(["Europe", mark, ""] * 10)
    with pytest.raises(DataError, match="may be a class or no label"):
        read(content, label="label", allow_missing=True)
    assert classes_of(read(content, label="label", allow_missing=True, missing=[""]).labels) == [
        "Europe",
        mark,
    ]


@pytest.mark.parametrize(
    "cells", [["{'a', 'b'}", "{'a'}", "set()"], ["('a', 'b')", "('a',)", "()"], ["{a,b}", "{a}", "{}"]]
)
def test_sets_tuples_and_database_arrays_are_lists_of_labels(cells):
    assert as_labels(cells, 3, task="multilabel").tolist() == [["a", "b"], ["a"], []]


def test_labels_in_doubt_are_asked_about(read):
    with pytest.raises(DataError, match=r"both '1.10' and '1.1'.*--category"):
        read(content := labelled(["1.1", "1.10", "1.2"]), label="label")
    assert read(content, label="label", number=["label"]).labels.tolist() == [1.1, 1.1, 1.2]
    with pytest.raises(DataError, match="'Spam' and 'spam' differ only in case"):
        require_two_classes(as_labels(["spam", "Spam", "ham"] * 10, 30))
    assert classes_of(as_labels(["spam", "Spam", "ham"] * 10, 30, classes=["ham", "spam"])) == ["ham", "spam"]


def test_na_is_a_class_where_the_classes_say_so(read):
    content, options = labelled(["EU", "NA", ""]), {"label": "label", "allow_missing": True}
    assert read(content, classes=["EU", "NA"], **options).labels.tolist() == ["EU", "NA", None]
    with pytest.raises(DataError, match="may be a class or no label"):
        read(content, **options)
    assert read(labelled(["spam", "NA"]), **options).labels.tolist() == ["spam", None]


@pytest.mark.parametrize("written", [["1", "10"], ["1.0", "10.0"], ["01", "10"]])
def test_a_code_finds_its_class_without_its_zeros(read, written):
    assert read(labelled(written), label="label", classes=["01", "10"]).labels.tolist() == ["01", "10"]


def test_a_fasttext_label_may_hold_a_comma(read):
    content = "__label__Shop,Billing the card\n__label__Shop,Delivery , the van\n"
    loaded = read(content, "lines.txt", labelled=True)
    assert loaded.labels.tolist() == ["Shop,Billing", "Shop,Delivery"]
    assert loaded.data.texts == ["the card", "the van"]
