"""`python -m tests.docs.command_reference` rewrites docs/commands.md from the commands' own help."""

import inspect
import textwrap
from pathlib import Path

import click

from learnmart import errors
from learnmart.cli.main import cli

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
SHARED = {"location", "secret", "help"}

INTRODUCTION = """\
# Commands

Every command takes `--market FOLDER|URL`, else `LEARNMART_MARKET`, else a folder in your data directory.
A server's token goes in `--token` or `LEARNMART_TOKEN`. Results go to standard output; notes, warnings and
progress go to standard error. Commands that read a data file share the [reading flags](#reading-flags).
`learnmart --threads N COMMAND` limits both ONNX graphs and linear algebra to N threads.

| Variable | Meaning |
| --- | --- |
| `LEARNMART_MARKET`, `LEARNMART_TOKEN` | The default market and its token. |
| `LEARNMART_CACHE` | The folder for downloads and image features. It is safe to delete. |
| `LEARNMART_THREADS` | The threads for ONNX graphs. Default: one for each usable core. |
| `LEARNMART_DEVICE` | `cuda` runs models on onnxruntime's CUDA provider, where that is installed. Untried. |
| `LEARNMART_MODEL_SECONDS`, `LEARNMART_MODEL_MEBIBYTES` | A model's [time and memory limits](models.md). |
"""


def leaves(group=cli, path="learnmart"):
    """Every runnable command, by its full name."""
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from leaves(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def option_table(context, options):
    records = [option.get_help_record(context) for option in options if isinstance(option, click.Option)]
    cells = [(f"`{flag}`", " ".join(meaning.split())) for flag, meaning in records]
    rows = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in cells]
    return "\n".join(["| Flag | Meaning |", "| --- | --- |", *rows]) if rows else ""


def section(name, command):
    context = click.Context(command)
    prose, _, examples = inspect.cleandoc(command.help).partition("\b")
    usage = " ".join([name, *command.collect_usage_pieces(context)[1:]])
    own = [one for one in command.params if one.name not in SHARED and not one.name.startswith("reading_")]
    examples = textwrap.dedent(examples.strip().partition("\n")[2])
    parts = [f"## `{usage}`", prose.strip(), f"```sh\n{examples}\n```", option_table(context, own)]
    return "\n\n".join(filter(None, parts))


def render():
    commands = dict(leaves())
    search = commands["learnmart search"]
    reading = [option for option in search.params if option.name.startswith("reading_")]
    failures = [
        f"| {error.exit_code} | {error.http_status} | `{name}` | {error.__doc__} |"
        for name, error in vars(errors).items()
        if isinstance(error, type) and issubclass(error, errors.LearnmartError)
    ]
    return "\n\n".join(
        [
            INTRODUCTION.strip(),
            *(section(name, command) for name, command in commands.items()),
            "## Reading flags\n\n[Files](files.md) says what is detected without them.",
            option_table(click.Context(search), reading),
            "## Errors\n\nEach is a class in `learnmart.errors`. Ctrl-C while labelling exits with 130.",
            "\n".join(["| Exit code | HTTP | Class | Meaning |", "| --- | --- | --- | --- |", *failures, ""]),
        ]
    )


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
