"""Rules in a TOML file as a teacher."""

import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnmart.errors import DataError, LimitError

TABLE = pd.DataFrame(
    {
        "Monthly Fee": [10, 50, 90, None],
        "plan": ["Free", "pro", None, "pro"],
        "joined": pd.to_datetime(["2023-12-31 09:00", "2024-01-01 09:00", "2024-06-01 09:00", None]),
        "note": ["wants to cancel", "", None, "cancellation fee"],
    }
)


@pytest.fixture
def rules(tmp_path):
    def write(text):
        (path := tmp_path / "rules.toml").write_text(text, encoding="utf-8-sig")
        return path

    return write


@pytest.fixture
def covered(consult, rules):
    def rows_of(condition, X):
        said = consult(rules(f"[[rule]]\nlabel = 'x'\n{condition}"), X)[1]
        return [row for row, opinion in enumerate(said) if opinion]

    return rows_of


@pytest.mark.parametrize(
    ("word", "found", "missed"),
    [
        ("refund", "A REFUND, please", "refunded"),
        ("money back", "my money\n  back!", "money backs"),
        ("c++", "I write C++daily", "abc++"),
        ("a.b", "see a.b", "see axb"),
        ("été", "Un E\u0301TE\u0301 chaud", "il a répété"),
        ("退款", "我要退款了", "我要退了"),
        ("sim", "我的SIM卡", "simple"),
        ("कम", "यह कम है", "यह कमी है"),
    ],
)
def test_words_are_whole_and_of_any_case(covered, word, found, missed):
    assert covered(f"words = ['nothing', '{word}']", [found, missed, ""]) == [0]


@given(st.text(st.characters(min_codepoint=33, max_codepoint=126, exclude_characters="'"), min_size=1))
def test_any_word_is_taken_literally(covered, word):
    assert covered(f"words = ['{word}']", [f"é {word} é", "é"]) == [0]


def test_a_code_is_found_with_or_without_its_zeros(covered):
    table = pd.DataFrame({"zip": ["02134", "2134", "21340", "0"], "size": [1, 2, 3, 4]})
    assert covered("where.zip = 2134", table) == covered("where.zip = '02134'", table) == [0, 1]
    assert covered("where.zip.none_of = [2134, '00']", table) == [2]


def test_a_pattern_that_would_hang_a_backtracking_engine_does_not(covered):
    assert covered("pattern = '^(a+)+$'", ["a" * 5_000 + "!", "aaa"]) == [1]


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("where.monthly_fee = { above = 10, at_most = 90 }", [1, 2]),
        ("where.monthly_fee = { at_least = 10, below = 50 }", [0]),
        ("where.monthly_fee = 50", [1]),
        ("where.plan = ['free', 'team']", [0]),
        ("where.plan.none_of = ['free']", [1, 3]),
        ("where.plan.missing = true", [2]),
        ("where.joined.at_most = 2024-01-01", [0, 1]),
        ("where.note.words = ['cancel']", [0]),
        ("where = { note.pattern = 'cancel', plan = 'pro' }", [3]),
    ],
)
def test_all_the_tests_of_a_table_must_hold(covered, condition, rows):
    assert covered(condition, TABLE) == rows


def test_rules_vote_and_each_is_reported(consult, rules):
    path = rules("""
        otherwise = "other"
        rule = [
            { label = "billing", words = ["invoice", "refund"] },
            { label = "login", pattern = "(?i)password", name = "passwords" },
            { label = "login", words = ["locked"] },
        ]
    """)
    teacher, said = consult(path, ["refund", "refund my Password", "hello", "an invoice"])
    assert said == [{"billing": 1}, {"billing": 0.5, "login": 0.5}, {"other": 1}, {"billing": 1}]
    reports = teacher.rules({0: "Billing", 1: "login"}, str)
    assert [(each.name, each.label, each.coverage, each.labels, each.accuracy) for each in reports] == [
        ("invoice, refund", "billing", 0.75, 2, 0.5),
        ("passwords", "login", 0.25, 1, 1.0),
        ("locked", "login", 0.0, 0, None),
    ]
    assert teacher.name == "rules.toml" and teacher.rules({}, str)[0].accuracy is None


def test_rules_give_numbers_too(consult, rules):
    path = rules("rule = [{label = 10, where.plan = 'pro'}, {label = 20, where.monthly_fee.above = 20}]")
    teacher, said = consult(path, TABLE, task="regression")
    assert said == [None, 15, 20, 10]
    assert [each.accuracy for each in teacher.rules({1: 12.0, 3: 14.0}, str)] == [3, 8]


@pytest.mark.parametrize(
    ("condition", "X", "message"),
    [
        ("pattern = '(?<=a)b'", ["a"], "Correct rule 1 of"),
        ("word = ['a']", ["a"], "rule.0.word"),
        ("words = [' ']", ["a"], "rule.0.words"),
        ("words = [", ["a"], "not a file of rules"),
        ("", ["a"], "has `words` or a `pattern`"),
        ("words = ['a']", TABLE, "write `where.COLUMN"),
        ("where.fee.above = 1", TABLE, "lacks 'fee'"),
        ("where.plan.above = 1", TABLE, "where a number is needed"),
        ("where.plan.code = 'print(1)'", TABLE, "rule.0.where.plan.code"),
    ],
)
def test_a_faulty_rule_is_named(covered, condition, X, message):
    with pytest.raises(DataError, match=re.escape(message)):
        covered(condition, X)


def test_a_missing_or_huge_file_is_refused(consult, rules, tmp_path):
    with pytest.raises(DataError, match="Cannot read"):
        consult(tmp_path / "none.toml", ["a"])
    with pytest.raises(LimitError):
        consult(rules("#" * 2**21), ["a"])
