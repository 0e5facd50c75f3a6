"""The filters of the commands that search or list."""

import functools
from collections.abc import Callable
from typing import Any, get_args

import click

from learnmart.cli.common import Command
from learnmart.cli.help import option_group
from learnmart.data.schema import Kind, TaskName
from learnmart.market.sizes import read_size
from learnmart.validation import split_names

_FLAGS: dict[str, tuple[tuple[str, ...], dict[str, Any]]] = {
    "keywords": (("-q", "--keywords"), {"help": "Words in the name, description, tags or classes."}),
    "kind": (
        ("--kind",),
        {"type": click.Choice(get_args(Kind)), "help": "Only this kind of data."},
    ),
    "task": (
        ("--task",),
        {"type": click.Choice(get_args(TaskName)), "help": "Only this task."},
    ),
    "classes": (("--classes",), {"metavar": "A,B", "help": "Only models that know all these classes."}),
    "tags": (("--tag",), {"multiple": True, "help": "Only models with this tag. Repeatable."}),
    "license": (("--license",), {"metavar": "ID", "help": "Only models under this licence."}),
    "owner": (("--owner",), {"help": "Only this owner's models."}),
    "max_size": (
        ("--max-size",),
        {"metavar": "MB", "help": "Only models up to this size, such as 5 or 800kB."},
    ),
}
_READERS: dict[str, Callable[[Any], Any]] = {"classes": split_names, "max_size": read_size}


def _options(**other_flags: tuple[str, ...]) -> Callable[[Command], Command]:
    flags = {name: other_flags.get(name, usual) for name, (usual, _) in _FLAGS.items()}
    flags = {name: spellings for name, spellings in flags.items() if spellings}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_filters(*arguments: Any, **options: Any) -> Any:
            given = {name: value for name in flags if (value := options.pop(f"filter_{name}"))}
            filters = {
                name: _READERS[name](value) if name in _READERS else value for name, value in given.items()
            }
            return command(*arguments, filters=filters, **options)

        decorated: Command = with_filters
        for name, spellings in reversed(flags.items()):
            decorated = option_group("Filtering the search")(*spellings, f"filter_{name}", **_FLAGS[name][1])(
                decorated
            )
        return decorated

    return decorate


filter_options = _options()
"""Add the filter flags, and pass the command those that were given as `filters`."""
model_filter_options = _options(kind=(), task=("--model-task",), classes=("--model-classes",))
"""The same for a command whose data settles the kind, and whose own task and classes are the user's."""
