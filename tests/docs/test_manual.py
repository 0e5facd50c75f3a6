"""The manual's examples run, its commands exist, and its links lead somewhere."""

import inspect
import re
import shlex
from pathlib import Path

import click
import pytest

import learnmart
from tests.docs import command_reference

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
COMMANDS = dict(command_reference.leaves())


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", read(page), re.MULTILINE | re.DOTALL)


def command_lines(code):
    lines = code.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True) for line in lines if line.startswith("learnmart ")]


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", read(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@each([page for page in PAGES if "```python" in read(page)])
def test_examples_run(page, run):
    names = {}
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        elif page.parent.name == "tutorials":
            for words in command_lines(code):
                if "--web" not in words:
                    result = run(*words[1:], input="1\n2\nq\n")
                    assert result.exit_code == 0, (words, result.output)


@each([page for page in PAGES if any(command_lines(code) for _, code in blocks(page))])
def test_commands_and_flags_exist(page):
    for words in (words for _, code in blocks(page) for words in command_lines(code)):
        command = COMMANDS.get(" ".join(words[:3])) or COMMANDS[" ".join(words[:2])]
        flags = {flag for option in command.get_params(click.Context(command)) for flag in option.opts}
        assert {word.partition("=")[0] for word in words if re.match(r"--?[a-z]", word)} <= flags, words


@each(PAGES)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", read(page))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@each(PAGES)
def test_links_name_real_headings(page):
    links = re.findall(r"\]\(((?:[^):#\s]+\.md)?)#([^)\s]+)", read(page))
    missing = [link for link in links if link[1] not in anchors(page.parent / link[0] if link[0] else page)]
    assert missing == []


def test_the_command_reference_is_current():
    assert read(command_reference.PAGE) == command_reference.render(), command_reference.__doc__


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_an_example_in_its_help(name):
    assert name in COMMANDS[name].help.partition("Example")[2]


def test_the_python_reference_names_everything_public():
    methods = [
        name
        for owner in (learnmart.Market, learnmart.ActiveReuse)
        for name, _ in inspect.getmembers(owner, inspect.isfunction)
        if not name.startswith("_")
    ]
    reference = read(ROOT / "docs" / "python.md")
    assert [
        name for name in [*learnmart.__all__, *methods] if not re.search(rf"[`.]{name}\b", reference)
    ] == []
