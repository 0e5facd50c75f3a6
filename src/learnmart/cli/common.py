"""Options and output that the commands share. Whatever is printed is plain text, never markup."""

import functools
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from learnmart.errors import UsageError
from learnmart.storage import is_stream

Command = Callable[..., Any]

# Control characters would let a description or a row move the cursor or retitle the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")

encoder_option = click.option(
    "--encoder",
    metavar="NAME",
    help="For text or pictures: words, english, e5, multilingual, siglip, dinov2, a Hugging Face id or a "
    "folder. Default: what suits the data.",
)


def metric_options(command: Command) -> Command:
    """Add `--metric` and `--positive`."""
    from learnmart.data.tasks.metric_names import METRICS  # late, since `--help` imports this module

    names = ", ".join(METRICS).replace("_", "-")
    metric = click.option("--metric", metavar="NAME", help=f"{names}. Default: one that suits the labels.")
    positive = click.option(
        "--positive", metavar="CLASS", help="The class to look for. Default: the rare one."
    )
    return metric(positive(command))


def market_option(command: Command) -> Command:
    """Add `--market` and `--token`, and pass the command a `Market` that opens on first use."""

    @click.option(
        "--market",
        "location",
        metavar="FOLDER|URL",
        help="The market. Default: LEARNMART_MARKET, else a folder in your data directory.",
    )
    @click.option("--token", "secret", metavar="TOKEN", help="A server's token. Default: LEARNMART_TOKEN.")
    @functools.wraps(command)
    def with_market(*arguments: Any, location: str | None, secret: str | None, **options: Any) -> Any:
        from learnmart.market.client import Market

        with Market(location, token=secret) as market:
            return command(*arguments, market=market, **options)

    return with_market


def same_file(one: Path, other: Path) -> bool:
    """Whether two names lead to one file, be it there already or not."""
    if one.exists() and other.exists():
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)


def refuse_overwriting(source: Path, output: Path) -> None:
    """Stop a command from writing over the file that it reads."""
    if source.exists() and same_file(source, output):
        raise UsageError(f"{output} is also this command's input. Give the output another name.")


def say_saved(output: Path, text: str) -> None:
    """Say what was written, though never into the pipe that the file itself went to."""
    (note if is_stream(output) else say)(text)


def plain(text: object) -> str:
    """`text` with nothing that a terminal would obey."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", str(text).replace("\r\n", "\n"))


def say(text: object = "") -> None:
    """Print a result."""
    click.echo(plain(text))


def note(text: object) -> None:
    """Print a remark on standard error, out of the way of results."""
    click.echo(plain(text), err=True)


def print_json(value: Any) -> None:
    """Print `value`, which may hold records, as JSON."""
    click.echo(json.dumps(value, indent=2, default=lambda record: record.model_dump(mode="json")))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, aside: bool = False) -> None:
    """Print aligned columns, with floats to three places and a dash for None; `aside`, on standard error."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    lines = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, title in enumerate(header):
        numeric = any(type(line[position]) in (int, float) for line in lines)
        table.add_column(Text(plain(title)), justify="right" if numeric else "left", overflow="fold")
    for line in lines:
        table.add_row(*(Text(_cell(value)) for value in line))
    # Wrapping helps on a screen and breaks grep in a pipe.
    Console(stderr=aside, width=None if (sys.stderr if aside else sys.stdout).isatty() else 10_000).print(
        table
    )


def _cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.3f}" if isinstance(value, float) else plain(value)
