"""The files that `adapt` reads and writes, kept from overwriting each other."""

from __future__ import annotations

import filecmp
import os
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

from learnmart.cli.common import note, open_model, refuse_overwriting, same_file
from learnmart.errors import ConflictError, UsageError
from learnmart.models.format.archive import read_archive
from learnmart.storage import is_stream, write_whole

if TYPE_CHECKING:
    import pandas as pd

    from learnmart.adapt.active import ActiveReuse
    from learnmart.market.client import Market
    from learnmart.models.model import Model


def answers_path(output: Path, data: Path) -> Path:
    """Where the answers are kept: beside the model or, if that goes into a pipe, in the current folder."""
    return (Path(data.resolve().name) if is_stream(output) else output).with_suffix(".answers.json")


def refuse_clashes(refs: Sequence[str], output: Path, *others: Path | None) -> None:
    """Refuse a file that is named twice. Only the adapted model may take the place of a starting one."""
    named = [path for path in others if path is not None]
    if any(same_file(*pair) for pair in combinations([output, *named], 2)):
        raise UsageError("One file is named twice, and would be overwritten. Give each output its own name.")
    for ref in refs:
        for path in named:
            refuse_overwriting(Path(ref), path)


def earlier_model(market: Market, name: str, *written: Path | None) -> Model:
    """The model of --from. None of the `written` may replace it or its answers."""
    model, path = open_model(market, name), Path(name)
    state = path.with_suffix(".answers.json")
    if any(same_file(kept, each) for kept in (path, state) if kept.is_file() for each in written if each):
        raise UsageError(f"{name} or its answers would be overwritten. Give this run's files other names.")
    return model


def earlier_named_in(state: Path) -> str | None:
    """The --from that these answers were begun with, if it is still there."""
    from learnmart.labels.journal import stored_steps

    named = [step.values["origin"] for step in stored_steps(state) if step.values and "origin" in step.values]
    path = Path(os.path.normpath(state.resolve().parent / str(named[-1]))) if named else None
    if path is None or not path.is_file():
        return None
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def describe_carried(reuse: ActiveReuse, name: str) -> str:
    if not (Path(name).is_file() and Path(name).with_suffix(".answers.json").is_file()):
        return f"Carrying on from {name}, whose answers are not beside it."
    counts = {"of these rows": len(reuse.carried), "of the earlier rows": reuse.earlier_rows}
    found = " and ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    return f"Carrying on from {name}, {f'with the answers for {found}' if found else 'without its rows'}."


def keep_starting_model(refs: Sequence[str], output: Path, state: Path) -> list[str]:
    """`refs`, with the model that `output` will replace read from a copy, FILE.start.lw.

    Later runs start from it too: the adapted model has learnt the answers, and would count them twice.
    """
    replaced = [ref for ref in refs if output.is_file() and same_file(Path(ref), output)]
    if not replaced:
        return list(refs)
    start, pulled = output.with_suffix(".start.lw"), read_archive(output).ref is not None
    adapted_here = state.exists() and not pulled
    if not start.exists():
        if adapted_here:
            raise ConflictError(
                f"{output} has already learnt the answers in {state}, which would count twice. "
                "To go on labelling, name the models that you began with; to start afresh, choose another -o."
            )
        write_whole(start, output.read_bytes())
        note(f"{output} will be replaced, so the model that it holds now is kept as {start}.")
    elif not (adapted_here or filecmp.cmp(start, output, shallow=False)):
        raise ConflictError(
            f"{output} would be replaced, and {start} holds another model. Choose another -o."
        )
    return [str(start) if ref in replaced else ref for ref in refs]


def update_predictions(reuse: ActiveReuse, output: Path, ids: pd.Series | None, *named: Path | None) -> None:
    """Write again the predictions that the page once saved beside `output`, unless this run `named` them."""
    path = output.with_suffix(".predictions.csv")
    if path.is_file() and output.is_file() and not any(each and same_file(each, path) for each in named):
        from learnmart.models.model import Model
        from learnmart.server.labelling.predictions import is_saved_predictions, write_predictions

        if is_saved_predictions(path):
            note(f"Brought {path} up to date.{write_predictions(path, reuse, Model.load(output), ids)}")
