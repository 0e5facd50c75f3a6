"""The filters that `search` and `list` share."""

import functools
from typing import Any

import click

from learnmart.cli.common import Command

_MEGABYTE = 1_000_000

_OPTIONS = [
    click.option("-q", "--keywords", help="Words in the name, description, tags or classes."),
    click.option("--kind", type=click.Choice(["table", "text", "image"]), help="Only this kind of data."),
    click.option("--task", type=click.Choice(["classification", "regression"]), help="Only this task."),
    click.option("--classes", metavar="A,B", help="Only models that know all these classes."),
    click.option("--tag", "tags", multiple=True, help="Only models with this tag. Repeatable."),
    click.option("--license", metavar="ID", help="Only models under this licence."),
    click.option("--owner", help="Only this owner's models."),
    click.option(
        "--max-size", type=click.FloatRange(0, 1e9), metavar="MB", help="Only models up to this size."
    ),
]


def filter_options(command: Command) -> Command:
    """Add the filter flags, and pass the command those that were given as `filters`."""

    @functools.wraps(command)
    def with_filters(*arguments: Any, classes: str | None, max_size: float | None, **options: Any) -> Any:
        filters = {
            name: options.pop(name) for name in ("keywords", "kind", "task", "tags", "license", "owner")
        }
        filters = {name: value for name, value in filters.items() if value}
        if classes:
            filters["classes"] = [name.strip() for name in classes.split(",") if name.strip()]
        if max_size is not None:
            filters["max_size"] = round(max_size * _MEGABYTE)
        return command(*arguments, filters=filters, **options)

    return functools.reduce(lambda wrapped, option: option(wrapped), reversed(_OPTIONS), with_filters)
