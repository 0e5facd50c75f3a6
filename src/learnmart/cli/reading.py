"""The flags that every command with a data file shares, and reading that says what it detected."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from learnmart.cli.common import Command, note
from learnmart.cli.help import option_group
from learnmart.data.options import ReadOptions

if TYPE_CHECKING:
    from learnmart.data.reading import Loaded
    from learnmart.storage import PathLike

Reading = dict[str, Any]

data_argument = click.argument("data", type=click.Path(path_type=Path))
_option = option_group("Reading DATA")


def _renames(_context: click.Context, _option: click.Parameter, pairs: Sequence[str]) -> dict[str, str]:
    parts = [pair.partition("=") for pair in pairs]
    if not all(old.strip() and new.strip() for old, _, new in parts):
        raise click.BadParameter("write it as OLD=NEW.")
    return {old: new.strip() for old, _, new in parts}


def _separator(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(text or "", text)


def _flag(metavar: str, text: str, **settings: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": text, **settings}


_FLAGS = {
    "text": _flag("COLUMN", "Use this column alone, as free text."),
    "ignore": _flag("COLUMN", "Leave this column out. Repeatable.", multiple=True),
    "rename": _flag("OLD=NEW", "Rename a column. Repeatable.", multiple=True, callback=_renames),
    "id": _flag("COLUMN", "The column that identifies rows; never a feature."),
    "keep": _flag("COLUMN", "Keep a feature that looks like an id.", multiple=True),
    "category": _flag("COLUMN", "Read this column as codes, not numbers or dates.", multiple=True),
    "number": _flag("COLUMN", "Read this column as numbers, even 007.", multiple=True),
    "missing": _flag("MARK", "Another mark for a gap; '' makes NA and ? plain values.", multiple=True),
    "separator": _flag("CHAR", "The field separator, such as ';', tab, space or none.", callback=_separator),
    "quote": {
        "type": click.Choice(["double", "single", "backslash", "none"]),
        "help": "The marks around values.",
    },
    "decimal": {"type": click.Choice([".", ","]), "help": "The decimal mark, where 1.234 is in doubt."},
    "dates": {"type": click.Choice(["dmy", "mdy"]), "help": "The order, where 01/02/2024 is in doubt."},
    "latest_year": _flag("YEAR", "The latest that two digits can mean.", type=click.IntRange(1100, 9999)),
    "encoding": _flag("NAME", "The text encoding, such as cp1251."),
    "header_row": _flag("N", "The line of the column names; 0 for none.", type=click.IntRange(0, 10**9)),
    "data_row": _flag("N", "The first line of data, below other headings.", type=click.IntRange(1, 10**9)),
    "sheet": _flag("NAME", "The sheet of a workbook."),
    "skip_unreadable": {"is_flag": True, "default": None, "help": "Leave out scans and damaged documents."},
}


def reading_options(command: Command) -> Command:
    """Add the flags, and pass the command their values as one `reading` argument."""

    @functools.wraps(command)
    def with_reading(*arguments: Any, **options: Any) -> Any:
        given = {name: options.pop(f"reading_{name}") for name in _FLAGS}
        reading = {name: value for name, value in given.items() if value not in (None, (), {})}
        return command(*arguments, reading=reading, **options)

    decorated: Command = with_reading
    for name, settings in reversed(_FLAGS.items()):
        decorated = _option(f"--{name.replace('_', '-')}", f"reading_{name}", **settings)(decorated)
    return decorated


def read(path: PathLike, reading: Reading, **more: Any) -> Loaded:
    """Read a file whole. `more` are other fields of ReadOptions, such as `label` and `like`."""
    from learnmart.data.reading import read_file

    return _announced(read_file(path, _options(reading, **more)))


def stream(path: PathLike, reading: Reading, *, quiet: bool = False, **more: Any) -> Iterator[Loaded]:
    """Read a file in pieces of bounded size; `quiet`ly, if it has been read before."""
    from learnmart.data.reading import stream_file

    pieces = stream_file(path, _options(reading, **more))
    return pieces if quiet else map(_announced, pieces)


def _options(reading: Reading, ignore: Sequence[str] = (), **more: Any) -> ReadOptions:
    return ReadOptions(**{**reading, **more, "ignore": (*reading.get("ignore", ()), *ignore)})


def _announced(loaded: Loaded) -> Loaded:
    for line in loaded.notes:
        note(line)
    return loaded
