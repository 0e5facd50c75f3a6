"""The flags that share the labelling page with other people."""

import functools
from typing import Any

import click

from learnmart.cli.common import Command
from learnmart.errors import UsageError

_FLAGS: dict[str, dict[str, Any]] = {
    "invite": {"multiple": True, "metavar": "NAME", "help": "Print a link to the page for this person."},
    "revoke": {"multiple": True, "metavar": "NAME", "help": "End this person's link."},
    "host": {
        "metavar": "ADDRESS",
        "help": "Let the links work from other machines, over plain HTTP at this address of yours.",
    },
    "public_url": {"metavar": "URL", "help": "Let the links work through the proxy at this address."},
}


def sharing_options(command: Command) -> Command:
    """Add the flags, and pass the command those that were given as `sharing`, for `serve_labelling`."""

    @functools.wraps(command)
    def with_sharing(*arguments: Any, **options: Any) -> Any:
        sharing = {name: value for name in _FLAGS if (value := options.pop(name)) not in (None, ())}
        if sharing and not options["web"]:
            raise UsageError(f"{_flag(next(iter(sharing)))} is about the labelling page. Add --web.")
        return command(*arguments, sharing=sharing, **options)

    decorated: Command = with_sharing
    for name, settings in reversed(_FLAGS.items()):
        decorated = click.option(_flag(name), **settings)(decorated)
    return decorated


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
