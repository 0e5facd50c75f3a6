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

_FLAGS: dict[str, dict[str, Any]] = {
    "keywords": {"help": "Words in the name, description, tags or classes."},
    "kind": {"type": click.Choice(get_args(Kind)), "help": "Only this kind of data."},
    "task": {"type": click.Choice(get_args(TaskName)), "help": "Only this task."},
    "classes": {"metavar": "A,B", "help": "Only models that know all these classes."},
    "tags": {"multiple": True, "help": "Only models with this tag. Repeatable."},
    "license": {"metavar": "ID", "help": "Only models under this licence."},
    "owner": {"help": "Only this owner's models."},
    "max_size": {"metavar": "MB", "help": "Only models up to this size, such as 5 or 800kB."},
}
_SPELLINGS = {"keywords": "-q --keywords", "tags": "--tag", "max_size": "--max-size"}
_READERS: dict[str, Callable[[Any], Any]] = {"classes": split_names, "max_size": read_size}
_option = option_group("Filtering the search")


def filter_options(command: Command, **spellings: str) -> Command:
    """Add the filter flags, and pass the command those that were given as `filters`."""

    @functools.wraps(command)
    def with_filters(*arguments: Any, **options: Any) -> Any:
        given = {name: value for name in _FLAGS if (value := options.pop(f"filter_{name}", None))}
        parsed = {name: read(given[name]) for name, read in _READERS.items() if name in given}
        return command(*arguments, filters=given | parsed, **options)

    decorated: Command = with_filters
    for name, settings in reversed(_FLAGS.items()):
        if flags := (_SPELLINGS | spellings).get(name, f"--{name}").split():
            decorated = _option(*flags, f"filter_{name}", **settings)(decorated)
    return decorated


model_filter_options = functools.partial(
    filter_options, kind="", task="--model-task", classes="--model-classes"
)
"""The same for a command whose data settles the kind, and whose own task and classes are the user's."""
