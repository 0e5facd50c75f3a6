"""`python -m tests.docs.command_reference` rewrites docs/commands.md from the commands' own help."""

import inspect
import re
import textwrap
from collections import Counter
from pathlib import Path

import click

from learnmart import errors
from learnmart.cli.main import cli

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
EVERYWHERE = {"location", "secret", "help"}
RANGE = re.compile(r"\[[\d.<>=]*x[\d.<>=]*\]|; [\d.<>=]*x[\d.<>=]*(?=\])")

INTRODUCTION = """\
# Commands

Every command takes `--market FOLDER|URL`, else `LEARNMART_MARKET`, else a folder in your data directory.
A server's token goes in `--token` or `LEARNMART_TOKEN`. Results go to standard output; notes, warnings and
progress go to standard error. Commands that read a data file share the [reading flags](#reading-flags).
`learnmart --threads N COMMAND` limits both ONNX graphs and linear algebra to N threads.

| Variable | Meaning |
| --- | --- |
| `LEARNMART_MARKET`, `LEARNMART_TOKEN` | The default market and its token. |
| `LEARNMART_ALLOW_HTTP` | Hosts, with commas between, to which a token may go without HTTPS. |
| `LEARNMART_CACHE` | The folder for downloads, vectors, the noise's secret and digests of training rows. |
| `LEARNMART_SECRET` | The [noise's secret](privacy.md#repeated-searches), where the cache does not last. |
| `LEARNMART_ENCODER` | The default [encoders](encoders.md), such as `words,resnet18`. |
| `LEARNMART_TEACHER_KEY` | The key for a [language model](teachers.md). |
| `LEARNMART_THREADS` | The threads for ONNX graphs. Default: one for each usable core. |
| `LEARNMART_DEVICE` | `cuda` runs models on onnxruntime's CUDA provider. `cpu` keeps fine-tuning off a GPU. |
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


def records(command, reading=False):
    """The flag and meaning of each of a command's reading options, or of the others."""
    context = click.Context(command)
    options = [one for one in command.params if isinstance(one, click.Option) and one.name not in EVERYWHERE]
    found = [one.get_help_record(context) for one in options if one.name.startswith("reading_") == reading]
    return [
        (re.sub(r"(INTEGER|FLOAT) RANGE", r"\1", flag), " ".join(RANGE.sub("", meaning).split()))
        for flag, meaning in filter(None, found)
    ]


def option_table(listed):
    cells = [(f"`{flag}`", meaning) for flag, meaning in listed]
    rows = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in cells]
    return "\n".join(["| Flag | Meaning |", "| --- | --- |", *rows]) if rows else ""


def shared_records(commands):
    """Those that several commands have in the same words. Of a flag with two meanings, the commoner."""
    counts = Counter(record for command in commands for record in records(command))
    by_flag = {}
    for record, count in counts.most_common():
        if count > 1:
            by_flag.setdefault(long_flag(record), record)
    return [by_flag[flag] for flag in sorted(by_flag)]


def long_flag(record):
    return re.search(r"--[\w-]+|-\w$|-\w(?= )", record[0])[0]


def section(name, command, shared):
    prose, _, examples = inspect.cleandoc(command.help).partition("\b")
    usage = " ".join([name, *command.collect_usage_pieces(click.Context(command))[1:]])
    examples = textwrap.dedent(examples.strip().partition("\n")[2])
    own = [record for record in records(command) if record not in shared]
    parts = [f"## `{usage}`", prose.strip(), f"```sh\n{examples}\n```", option_table(own)]
    if also := [f"`{long_flag(record)}`" for record in records(command) if record in shared]:
        parts.append(f"[Shared](#shared-flags): {', '.join(also)}.")
    return "\n\n".join(filter(None, parts))


def render():
    commands = dict(leaves())
    shared = shared_records(commands.values())
    failures = [
        f"| {error.exit_code} | {error.http_status} | `{name}` | {error.__doc__} |"
        for name, error in vars(errors).items()
        if isinstance(error, type) and issubclass(error, errors.LearnmartError)
    ]
    return "\n\n".join(
        [
            INTRODUCTION.strip(),
            *(section(name, command, shared) for name, command in commands.items()),
            "## Shared flags",
            option_table(shared),
            "## Reading flags\n\n[Files](files.md) says what is detected without them.",
            option_table(records(commands["learnmart search"], reading=True)),
            "## Errors\n\nEach is a class in `learnmart.errors`. Ctrl-C while labelling exits with 130.",
            "\n".join(["| Exit code | HTTP | Class | Meaning |", "| --- | --- | --- | --- |", *failures, ""]),
        ]
    )


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
