"""Options under headings, so that a long `--help` shows the everyday ones first."""

import functools
from collections.abc import Callable
from typing import Any

import click


class _Option(click.Option):
    def __init__(self, *arguments: Any, heading: str, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.heading = heading


def option_group(heading: str) -> Callable[..., Any]:
    """Stands for `click.option`, for the options that go under this heading."""
    return functools.partial(click.option, cls=_Option, heading=heading)


class GroupedCommand(click.Command):
    """Its help lists the options that have no heading, and then each heading's."""

    def sections(self, context: click.Context) -> dict[str, list[click.Parameter]]:
        sections: dict[str, list[click.Parameter]] = {"Options": []}
        for option in self.get_params(context):
            if isinstance(option, click.Option) and not option.hidden:
                sections.setdefault(getattr(option, "heading", "Options"), []).append(option)
        return sections

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, options in self.sections(ctx).items():
            with formatter.section(heading):
                formatter.write_dl([record for each in options if (record := each.get_help_record(ctx))])
