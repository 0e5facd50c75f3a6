"""The `learnmart` command: finds subcommands, and turns errors and warnings into single lines."""

import gc
import pkgutil
import warnings
from typing import Any

import click

from learnmart import __version__
from learnmart.cli.common import note
from learnmart.errors import LearnmartError, LearnmartWarning
from learnmart.progress import showing_progress
from learnmart.threads import set_threads

# Each summary is repeated here so that `learnmart --help` imports none of the commands.
COMMANDS = {
    "Start here": {
        "demo": ("demo:demo", "See the whole job on handwritten digits."),
    },
    "Find and use models": {
        "search": ("search:search", "Find the models that suit your data."),
        "spec": ("search:spec", "Write the specification that a search would send."),
        "adapt": ("adapt:adapt", "Make the found models your own with a few labels."),
        "map": ("mapping:map_", "Guess how your columns become a model's."),
        "predict": ("predict:predict", "Predict every row of a file."),
        "evaluate": ("evaluate:evaluate", "Score a model on labelled rows."),
        "tune": ("evaluate:tune", "Set a model's threshold, or when it abstains."),
        "drift": ("drift:drift", "Say whether new rows still resemble a model's."),
        "list": ("browse:list_", "List a market's learnwares."),
        "show": ("showing:show", "Describe one learnware or .lw file."),
        "pull": ("browse:pull", "Download a learnware as a .lw file."),
    },
    "Deploy a model": {
        "export": ("deploy:export", "Write a model as ONNX or for MLflow."),
        "host": ("deploy:host", "Serve models' predictions over HTTP."),
    },
    "Share models": {
        "publish": ("publish:publish", "Publish a model with its specification."),
        "import": ("importing:import_", "Publish the models in a folder, on the Hub or in MLflow."),
        "respecify": ("publish:respecify", "Give a version a real specification, or a SpecNet vector."),
        "yank": ("publish:yank", "Take a version out of search."),
        "peer": ("peer:peer", "Exchange models with the learnware package."),
    },
    "Run a market": {
        "serve": ("operate:serve", "Serve a market and its pages over HTTP."),
        "token": ("operate:token", "Create, list and revoke tokens."),
        "encoders": ("encoders:encoders", "List and add the encoders that a market hands out."),
        "specnet": ("specnet:specnet", "Train the market's specification generator."),
        "verify": ("operate:verify", "Check every version against its blobs."),
        "copy": ("operate:copy", "Copy a whole market: move, back up or restore it."),
        "index": ("operate:index", "Finish a PostgreSQL market's search index."),
        "purge": ("operate:purge", "Remove a leaked version for good."),
        "audit": ("operate:audit", "Show who wrote what."),
    },
}
_TARGETS = {name: target for section in COMMANDS.values() for name, (target, _) in section.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_TARGETS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        target = _TARGETS.get(cmd_name)
        return pkgutil.resolve_name(f"learnmart.cli.{target}") if target else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(name, summary) for name, (_, summary) in section.items()])

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings(), showing_progress():
            warnings.simplefilter("default", LearnmartWarning)
            warnings.showwarning = _show_warning
            try:
                return super().invoke(ctx)
            except LearnmartError as error:
                note(f"Error: {' '.join(str(error).split())}")
                ctx.exit(error.exit_code)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    note(f"Warning: {' '.join(str(message).split())}")


@click.group(cls=_Commands, name="learnmart", context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="learnmart")
@click.option(
    "--threads",
    type=click.IntRange(min=1),
    metavar="N",
    help="Compute on this many threads. Default: one for each usable core.",
)
def cli(threads: int | None) -> None:
    """Find trained models that suit your data without showing a row, then adapt them with a few labels."""
    if not gc.isenabled():  # the command's imports are done
        gc.freeze()
        gc.enable()
    if threads:
        set_threads(threads)


def main() -> None:
    """Run `cli` as a process of its own."""
    # Imports make many objects that last until exit, and scanning them is a good part of a short command.
    gc.set_threshold(100_000)
    gc.disable()
    try:
        cli()
    finally:
        gc.freeze()
