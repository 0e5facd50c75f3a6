"""What a line typed at the terminal means, when things happen while it is typed."""

import io

import pytest

from learnmart import ActiveReuse
from learnmart.cli import prompt
from learnmart.cli.asking import ask_terminal, review_terminal
from tests.browser.support import houses


class Keyboard(io.StringIO):
    """Gives each line after its delay in seconds, or after calling what stands in that place."""

    def __init__(self, lines):
        self.lines, self.time = iter(lines), 0

    def isatty(self):
        return True

    def readline(self):
        before, line = next(self.lines, (0, ""))
        self.time += (before() or 1) if callable(before) else before
        return line


@pytest.fixture
def typing(monkeypatch):
    def start(*lines):
        monkeypatch.setattr("sys.stdin", keyboard := Keyboard(lines))
        monkeypatch.setattr(prompt, "monotonic", lambda: keyboard.time)
        return ActiveReuse(houses()[0], classes=["cheap", "fair", "dear"], budget=5)

    return start


def test_a_number_means_the_class_that_it_was_shown_for(typing):
    def change():
        reuse.labeller("bob").remove_class("cheap")
        reuse.labeller("bob").rename_class("fair", "usual")

    reuse = typing((change, "2\n"), (1, "2\n"))
    ask_terminal(reuse, "ann")
    assert list(reuse.answers.values()) == ["usual", "dear"]


def test_a_line_entered_before_its_row_shows_answers_nothing(typing, capsys):
    reuse = typing((1, "1\n"), (0, "2\n"), (0, "s\n"), (1, "3\n"))
    ask_terminal(reuse, "ann")
    assert (list(reuse.answers.values()), reuse.skipped) == (["cheap", "dear"], [])
    assert capsys.readouterr().err.count("came too soon") == 2


def test_a_second_enter_confirms_no_row_of_a_review(typing):
    reuse = typing((1, "\n"), (0.1, "\n"))
    for name, label in (("ann", "cheap"), ("bob", "dear")):
        reuse.labeller(name).tell({0: label, 1: label})
    review_terminal(reuse, "ann", 5)
    assert len(reuse.conflicts) == 1
