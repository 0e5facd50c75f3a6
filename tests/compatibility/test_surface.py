"""A program that follows a release's manual must still run, or CHANGELOG.md gives its upgrade step."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.compatibility import surface

RELEASED = json.loads((Path(__file__).parent / "fadd312" / "surface.json").read_text(encoding="utf-8"))
# Its `**options` took these names and no others.
RELEASED["python"]["learnmart.evaluate"][""] = (
    "model! X! y! against= metric= positive= level= report= ids= name="
)
CHANGELOG = (Path(__file__).parents[2] / "CHANGELOG.md").read_text(encoding="utf-8")


def broken_calls(old, new):
    """The parameters through which a call that fitted the `old` signature fails to fit the `new` one."""
    old, new = old.split(), new.split()

    def named(words):
        return {word.rstrip("=!") for word in words if not word.startswith("*")}

    def positional(words):
        return [word.rstrip("!") for word in words if "=" not in word and not word.startswith("*")]

    def stars(words):
        return {"*" * word.count("*") for word in words} - {""}

    def required(words):
        return named(word for word in words if word.endswith("!"))

    moved = {name for at, name in enumerate(positional(old)) if positional(new)[at : at + 1] != [name]}
    gone = set() if "**" in stars(new) else named(old) - named(new)
    return sorted(moved | gone | (stars(old) - stars(new)) | (required(new) - required(old)))


@pytest.mark.parametrize(
    ("new", "broken"),
    [
        ("X! k seed= *rows", []),
        ("X k more seed other= *names", []),
        ("k X! seed= *rows", ["X", "k"]),
        ("X! k= seed= *rows", ["k"]),
        ("X! k! *rows", ["k", "seed"]),
        ("X! k seed= other=!", ["*", "other"]),
    ],
)
def test_what_counts_as_a_break(new, broken):
    assert broken_calls("X! k seed= *rows", new) == broken


@pytest.mark.parametrize("name", RELEASED["python"])
def test_names_keep_their_members_and_arguments(name):
    released, today = RELEASED["python"][name], surface.describe(name)
    kept = {
        member for member in released if not member or f"`{name.rpartition('.')[2]}.{member}" not in CHANGELOG
    }
    assert kept - today.keys() == set()
    for member, signature in released.items():
        if signature is not None and member in kept:
            assert today[member] is not None and broken_calls(signature, today[member]) == [], member


def test_commands_keep_their_arguments_and_flags():
    commands = surface.commands()
    for name, released in RELEASED["commands"].items():
        today = commands[name]
        assert len(today["arguments"]) >= len(released["arguments"]), name
        for at, argument in enumerate(today["arguments"]):
            assert not argument.endswith("!") or "".join(released["arguments"][at : at + 1]).endswith("!"), (
                name
            )
        for flag, took in released["flags"].items():
            takes = today["flags"][flag].rstrip("!").split("|")
            widened = takes == ["value"] and not took.startswith("nothing")
            assert widened or set(took.rstrip("!").split("|")) <= set(takes), (name, flag)
        for flag, takes in today["flags"].items():
            assert not takes.endswith("!") or released["flags"].get(flag, "").endswith("!"), (name, flag)


def test_routes_keep_their_parameters():
    routes = surface.routes()
    # The manual shows none of the labelling page's own.
    documented = {route: takes for route, takes in RELEASED["routes"].items() if " /SECRET" not in route}
    assert documented.keys() - routes.keys() == set()
    for route, released in documented.items():
        assert broken_calls(released, routes[route]) == [], route


def test_the_errors_are_there_after_a_bare_import():
    code = "import learnmart; print(learnmart.errors.NotFoundError.exit_code)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "6"
