"""The whole job of `learnmart adapt` on files: read the rows, find the models, and open the answers."""

import filecmp
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from learnmart.adapt.active import ActiveReuse
from learnmart.adapt.months import open_previous
from learnmart.adapt.pool_file import PoolFile, read_pool
from learnmart.adapt.saving import check_nothing_forgotten, sources_given
from learnmart.data.dataset import Dataset
from learnmart.data.labels import classes_of, infer_task, require_two_classes
from learnmart.data.names import counted
from learnmart.data.schema import Label, class_key, label_key
from learnmart.data.tasks import TASKS, task_of_metric
from learnmart.encoders.networks.hub import SCHEME
from learnmart.encoders.registry import choose_encoders, listed_encoders
from learnmart.errors import ConflictError, UsageError
from learnmart.labels.journal import stored_settings
from learnmart.mapping.models import Candidate, MappingChoice, candidates_for
from learnmart.market.choosing.selection import resume
from learnmart.market.choosing.shortlist import Shortlist
from learnmart.market.client import Market
from learnmart.models.format.archive import read_archive
from learnmart.models.model import Model, encoders_of
from learnmart.models.synonyms import with_synonyms
from learnmart.storage import PathLike, is_stream, write_whole
from learnmart.validation import split_names

COLUMN = "column:"

Announce = Callable[[str, Sequence[Candidate]], None]


class Job(NamedTuple):
    """A session on a file, and what else was read from that file."""

    reuse: ActiveReuse
    ids: pd.Series | None
    oracle: np.ndarray | None
    """Each row's true label, if a column was named for that."""


def adapt_file(
    data: PathLike,
    output: PathLike,
    *,
    market: Market | None = None,
    models: Sequence[str] = (),
    teachers: Sequence[Any] = (),
    classes: str | Iterable[Label] | None = None,
    label: str | None = None,
    oracle: str | None = None,
    previous: str | None = None,
    reading: Mapping[str, Any] = {},
    search: Mapping[str, Any] = {},
    overwrite: bool = False,
    announce: Announce = lambda news, models: None,
    **options: Any,
) -> Job:
    """Open the session whose model goes to `output`, with its answers beside that. `reuse.save` ends it.

    `models` and `previous` are files or a market's names. With no `models`, `market.shortlist` finds
    some, with the options in `search`. `reading` has the file's options, and the rest are `ActiveReuse`'s.
    A teacher may also be `column:NAME`, or a market's name.
    """
    data, output, market = Path(data), Path(output), market or Market()
    state = answers_path(output, data)
    before = open_previous(previous and _file_or_model(previous, market), None, state)
    own = [before.model] if before else []
    named = split_names(classes, ()) if isinstance(classes, str) else list(classes or ())
    expected = [*named, *(each for model in own for each in model.manifest.classes)]
    columns = [name for name in map(_column_named, teachers) if name is not None]
    task = options.pop("task", None) or task_of_metric(options.get("metric"))
    if before and not task:
        task = before.model.manifest.task
    if (task or stored_settings(state).get("task")) == "multilabel":
        reading = {**reading, "task": "multilabel"}
    pool = read_pool(data, reading, label, oracle, expected, state, before, columns)
    choices = {
        **pool.choices,
        **sources_given(models, teachers, options.get("class_map"), options.get("mapping")),
    }
    if not overwrite:
        check_nothing_forgotten(choices, output, state, searches=bool(search.get("fresh") or "k" in search))
    teachers = [_teacher(each, pool, market) for each in teachers]
    for line in pool.notes:
        announce(line, ())

    encoder, mapping = options.pop("encoder", None) or pool.choices.get("encoder"), options.get("mapping")
    found: Any
    if models:
        refs = _keep_starting_model(models, output, state, announce)
        found = candidates = candidates_for([market.open_model(ref) for ref in refs], pool.data, mapping)
        announce("", candidates)
    else:
        chosen = listed_encoders(encoder)
        wanted = {
            "k": 0 if before else 10,  # an earlier model holds what it took from the market
            "for_classes": classes if isinstance(classes, Mapping) else named or None,
            "labels": pool.labels,
            "encoder": chosen[0] if len(chosen) == 1 else None,
            "exact": options.get("exact", False),
            **search,
        }
        found, candidates = _shortlist(market, pool.data, mapping, wanted, state, announce)
    held = [*own, *(each.model for each in candidates)]

    declared = None
    if classes is not None:
        labelled = [column for column in (pool.oracle, pool.labels) if column is not None]
        known = [each for column in labelled for each in classes_of(column)]
        declared = _typed(classes, known or [each for model in held for each in model.manifest.classes])
    elif pool.oracle is not None and TASKS[task := task or infer_task(pool.oracle)].has_classes:
        require_two_classes(pool.oracle)
        declared = dict.fromkeys(classes_of(pool.oracle))
    if models:
        found = [each._replace(model=with_synonyms(each.model, declared or ())) for each in candidates]
    offered = market.usual_encoders() if encoder is None else market.encoders()
    reuse = ActiveReuse(
        pool.data,
        found,
        classes=declared,
        teachers=teachers,
        task=task,
        state=state,
        labels=pool.labels,
        encoder=choose_encoders(pool.data, encoder, [*offered, *encoders_of(held)]),
        generators=market.generators(),
        ids=pool.ids if "id" in pool.choices else None,
        previous=before and (before.path or before.model),
        keep=pool.choices.get("keep", ()),
        **options,
    )
    reuse.reserve(output, overwrite=overwrite)
    reuse.remember_reading({**choices, "encoder": encoder} if isinstance(encoder, str) else choices)
    return Job(reuse, pool.ids, pool.oracle)


def answers_path(output: Path, data: Path) -> Path:
    """Where the answers are kept: beside the model or, if that goes into a pipe, in the current folder."""
    return (Path(data.resolve().name) if is_stream(output) else output).with_suffix(".answers.json")


def _file_or_model(name: str, market: Market) -> str | Model:
    return name if Path(name).is_file() else market.open_model(name)


def _column_named(teacher: Any) -> str | None:
    return teacher.removeprefix(COLUMN) if isinstance(teacher, str) and teacher.startswith(COLUMN) else None


def _teacher(given: Any, pool: PoolFile, market: Market) -> Any:
    if (column := _column_named(given)) is not None:
        return pool.taught[column]
    if not isinstance(given, str) or given.startswith(SCHEME) or given.lower().endswith(".toml"):
        return given
    if Path(given).exists():
        return given
    if ":" in given:
        raise UsageError(f"If {given!r} is a language model's address, start it with http:// or https://.")
    if "/" not in given:
        raise UsageError(f"There is no file {given!r}. If it is a column, write --teacher column:{given}.")
    return market.open_model(given)


def _shortlist(
    market: Market,
    data: Dataset,
    mapping: MappingChoice,
    search: dict[str, Any],
    state: Path,
    announce: Announce,
) -> tuple[Shortlist, list[Candidate]]:
    """The models need not fit: the labels will judge them."""
    shortlist = market.shortlist(data, mapping=mapping, **search)
    record, is_empty = resume(shortlist, state), shortlist.query.market_is_empty
    if shortlist:
        again = ", as before; --new-search looks again" if search["k"] and is_empty is None else ""
        announce(f"Starting from {', '.join(shortlist.refs)}{again}.", ())
    elif is_empty is not None:
        cause = "The market is empty" if is_empty else "No model in the market suits this data and search"
        announce(f"{cause}, so learning starts without one.", ())
    if count := len(shortlist.copies):
        originals = ", ".join(dict.fromkeys(shortlist.copies.values()))
        announce(f"Passed over {counted(count, 'near-copy', 'near-copies')} of {originals}.", ())
    announce(str(record), shortlist.candidates(record.in_use))
    shortlist.announce = announce
    return shortlist, shortlist.candidates(record.first)


def _keep_starting_model(refs: Sequence[str], output: Path, state: Path, announce: Announce) -> list[str]:
    """`refs`, with the model that `output` will replace read from a copy, FILE.start.lw.

    Later runs start from it too: the adapted model has learnt the answers, and would count them twice.
    """
    replaced = [ref for ref in refs if output.is_file() and Path(ref).exists() and output.samefile(ref)]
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
        announce(f"{output} will be replaced, so the model that it holds now is kept as {start}.", ())
    elif not (adapted_here or filecmp.cmp(start, output, shallow=False)):
        raise ConflictError(
            f"{output} would be replaced, and {start} holds another model. Choose another -o."
        )
    return [str(start) if ref in replaced else ref for ref in refs]


def _typed(classes: str | Iterable[Label], known: Sequence[Label]) -> dict[Label, Any]:
    """The named classes with any descriptions, typed as the data or the models have them."""
    listed: list[Any] = split_names(classes, known) if isinstance(classes, str) else list(classes)
    if len(set(map(class_key(listed), listed))) < 2:
        raise UsageError(
            f"{','.join(map(str, listed))!r} names fewer than two classes. "
            "Put commas or, in a file, lines between."
        )
    typed = {label_key(label): label for label in reversed(known) if not isinstance(label, str)}
    if all(label_key(name) in typed for name in listed):
        listed = [typed[label_key(name)] for name in listed]
    if isinstance(classes, Mapping):
        return dict(zip(listed, classes.values(), strict=True))
    return dict.fromkeys(listed)
