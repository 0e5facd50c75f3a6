"""`python -m tests.compatibility.surface FILE` lists the manual's names, the flags and the routes."""

import dataclasses
import importlib
import inspect
import json
import pkgutil
import re
import sys
import tempfile
from pathlib import Path

import click
from pydantic import BaseModel

import learnmart
from learnmart.cli.main import cli
from learnmart.server.app import create_app

MANUAL = "".join(page.read_text("utf-8") for page in (Path(__file__).parents[2] / "docs").rglob("*.md"))
MODULES = """
    errors spark specs.disclosure specs.peer_files encoders.pictures server.labelling
    market.peer.archive market.peer.exporting market.peer.importing
"""


def is_documented(name):
    return bool(re.search(rf"[`. ]{name}[`(,.\n]", MANUAL))


def public_names():
    """What `learnmart` exports, and what the manual shows of the modules that it names."""
    names = [name for name in learnmart.__all__ if name not in ("errors", "spark")]
    for module in MODULES.split():
        loaded = importlib.import_module(f"learnmart.{module}")
        own = [name for name in dir(loaded) if _is_defined_in(getattr(loaded, name), loaded)]
        names += [f"{module}.{name}" for name in own if module == "errors" or is_documented(name)]
    return [f"learnmart.{name}" for name in names if "require_extra" not in name]


def describe(name):
    """The signatures of a function, or of a class ("") and its members. One that is not called has None."""
    value = pkgutil.resolve_name(":".join(name.rsplit(".", 1)))
    if inspect.isclass(value) and issubclass(value, BaseModel):
        value.model_rebuild()  # until it is built, its signature is `**data`
    found = {"": None if _is_exception_or_protocol(value) else _signature(value)}
    if inspect.isclass(value):
        fields = [each.name for each in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
        for base in reversed(value.__mro__):
            if base.__module__.startswith("learnmart."):
                members = dict.fromkeys([*fields, *inspect.get_annotations(base), *vars(base)])
                for member in (each for each in members if not each.startswith(("_", "model_config"))):
                    held = getattr(value, member, None)
                    found[member] = _signature(held) if callable(held) else None
    return found


def commands(group=cli, path="learnmart"):
    """For each command, its arguments in order and each spelling of each flag. `!` marks those required."""
    found, context = {}, click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            found |= commands(command, f"{path} {name}")
            continue
        arguments = [each for each in command.params if isinstance(each, click.Argument)]
        found[f"{path} {name}"] = {
            "arguments": [each.name + "!" * each.required for each in arguments],
            "flags": {
                flag: _takes(option) + "!" * option.required
                for option in command.params
                if option not in arguments
                for flag in (*option.opts, *option.secondary_opts)
            },
        }
    return found


def routes():
    """The routes of the API and the market's pages, with the API's parameters."""
    with tempfile.TemporaryDirectory() as folder, learnmart.Market(Path(folder, "market")) as market:
        app = create_app(market.backend)
    found = {
        f"{method} {route.path}": ""
        for route in app.routes
        for method in sorted((getattr(route, "methods", None) or set()) - {"HEAD"})
    }
    for path, operations in app.openapi()["paths"].items():
        for method, operation in operations.items():
            asked = operation.get("parameters", [])
            found[f"{method.upper()} {path}"] = " ".join(
                f"{each['name']}={'!' * each['required']}" for each in asked
            )
    return found


def _signature(function):
    """Such as `X! k *rest seed= **filters`: `!` marks what is required, and `=` what must be named."""
    stars = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    return " ".join(
        stars[each.kind] + each.name
        if each.kind in stars
        else each.name + "=" * (each.kind == each.KEYWORD_ONLY) + "!" * (each.default is each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    )


def _takes(option):
    if option.is_flag:
        return "nothing"
    return "|".join(map(str, option.type.choices)) if isinstance(option.type, click.Choice) else "value"


def _is_defined_in(value, module):
    return (inspect.isclass(value) or inspect.isfunction(value)) and value.__module__.startswith(
        module.__name__
    )


def _is_exception_or_protocol(value):
    return inspect.isclass(value) and (issubclass(value, Exception) or getattr(value, "_is_protocol", False))


if __name__ == "__main__":
    python = {
        name: {
            member: found for member, found in describe(name).items() if not member or is_documented(member)
        }
        for name in public_names()
    }
    surface = {"python": python, "commands": commands(), "routes": routes()}
    Path(sys.argv[1]).write_text(json.dumps(surface, indent=1) + "\n", encoding="utf-8")
