"""Make a specification from rows: sample them, encode them, add up each group, and add the noise."""

import hashlib
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset
from learnmart.data.labels import as_labels, infer_task, labels_for
from learnmart.data.row_digests import row_digests
from learnmart.data.schema import Schema, TaskName, label_key
from learnmart.data.tasks import task_named
from learnmart.encoders.base import Encoder
from learnmart.encoders.registry import Choice, choose_encoder
from learnmart.errors import DataError, LimitError, PrivacyError, UsageError
from learnmart.progress import track
from learnmart.specs.exact_copies import keep_exact
from learnmart.specs.groups import Groups, by_class, by_label, by_quartile, one_group
from learnmart.specs.privacy import MIN_ROWS, Noise, chosen_epsilon, deviation
from learnmart.specs.rkme.embedding import shared_gamma
from learnmart.specs.sampling import Labelled, Sampling, counted_once, only
from learnmart.specs.specification import MAX_BYTES, LocalSpecification, Specification
from learnmart.specs.specnet.generator import Generator
from learnmart.specs.sums import GroupSums

Piece = Dataset | tuple[Dataset, Any]

SPECNET_ROWS = 1_100
"""A SpecNet vector shows through the noise from this many rows for each deviation of it."""

# A learnware is compared in its first space wherever the user has that, so its others get less of the budget.
_FALLBACK_WEIGHT = 1 / 3
_CELLS_AT_ONCE = 2**21
_RKME_CELLS = 2**23


def specify(
    data: Dataset | Iterable[Piece],
    labels: Any = None,
    *,
    task: TaskName | None = None,
    encoder: Choice | Sequence[Encoder] = None,
    generators: Iterable[Generator] = (),
    rkme: bool = False,
    epsilon: float | None = None,
    exact: bool = False,
    local: bool = False,
    for_drift: bool = False,
) -> Specification:
    """Describe `data`, which is one Dataset or a stream of Datasets or of (Dataset, labels) pairs.

    There is one summary for each `encoder`, and an RKME in the space of the first. Owners give labels. The
    result has noise unless it is `exact`, for public data, or `local`, and so cannot be saved or sent.
    `for_drift` keeps a copy without the noise on this machine.
    """
    epsilon = checked_epsilon(epsilon, exact or local, rkme)
    pieces = _labelled(data, labels, task)
    head = next(pieces, None)
    if head is None:
        raise DataError("The data has no rows. Give at least one.")
    schema = head[0].schema
    choices: Sequence[Choice] = encoder if isinstance(encoder, list | tuple) else [encoder]  # type: ignore[list-item]
    encoders = [choose_encoder(head[0], choice) for choice in choices]
    sample = Sampling.of(encoders, head[1] is not None, epsilon).take(itertools.chain([head], pieces))
    return specify_sample(
        sample, schema, encoders, task, epsilon, list(generators), rkme=rkme, local=local, for_drift=for_drift
    )


def specify_sample(
    sample: list[Labelled],
    inputs: Schema,
    encoders: Sequence[Encoder],
    task: TaskName | None,
    epsilon: float | None,
    generators: Sequence[Generator] = (),
    *,
    rkme: bool = False,
    local: bool = False,
    for_drift: bool = False,
) -> Specification:
    """As `specify`, for the rows that a `Sampling` took. An `epsilon` of None adds no noise."""
    learnt = [
        (one, at) for at, each in enumerate(encoders) for one in generators if one.accepts(inputs, each.space)
    ]
    labels = _labels_of(sample)
    task = None if labels is None else task or infer_task(labels)
    noise = None
    if epsilon is not None:
        digests = np.concatenate([row_digests(rows) for rows, _ in sample])
        digests = with_classes(digests, labels, task)
        counted = counted_once([rows for rows, _ in sample], digests)
        sample, labels = only(sample, counted), None if labels is None else labels[counted]
        spaces = [each.space for each in encoders] + [generator.space for generator, _ in learnt]
        noise = Noise(epsilon, repr((spaces, task)).encode() + np.sort(digests[counted]).tobytes())
    groups = group_rows(sum(len(rows) for rows, _ in sample), labels, task, noise, local)
    if noise is not None and groups.counts.sum() < SPECNET_ROWS * deviation(noise.epsilon):
        learnt = []

    sums = GroupSums(encoders, groups, noise)
    traits: list[list[np.ndarray]] = [[] for _ in learnt]
    for_rkme, stride = [], math.ceil(len(groups.members) * encoders[0].dimensions / _RKME_CELLS)
    for chunk, members in _chunks(sample, groups, encoders):
        encoded = [each.encode(chunk) for each in encoders]
        sums.add(encoded, members)
        for found, (generator, at) in zip(traits, learnt, strict=True):
            found.append(generator.traits_of(chunk, generator.own_part(encoded[at], inputs)))
        if rkme:
            for_rkme.append(encoded[0][::stride].copy())

    weights = np.ones(len(encoders))
    if labels is not None:
        weights[1:] = _FALLBACK_WEIGHT
    share = groups.sums_share / (weights.sum() + len(learnt))
    specification = sums.specification(inputs, task, (share * weights).tolist())
    if for_drift and noise is not None:
        keep_exact(specification, sums.exact_summaries())
    vectors = {}
    for found, (generator, _) in zip(traits, learnt, strict=True):
        if (vector := generator.vector_for(specification, np.concatenate(found), noise, share)) is not None:
            vectors[generator.space] = vector
    rkme_rows = np.concatenate(for_rkme) if rkme else None
    specification = with_optional_parts(specification, vectors, rkme_rows, encoders[0])
    return LocalSpecification(**dict(specification)) if local else specification


def checked_epsilon(epsilon: float | None, exact: bool, rkme: bool) -> float | None:
    epsilon = chosen_epsilon(epsilon, exact)
    if rkme and epsilon is not None:
        raise PrivacyError(
            "An RKME shows which rows it was made from, and noise cannot hide them. Leave it out, or add "
            "--exact (exact=True) if the data is public."
        )
    return epsilon


def _labelled(data: Dataset | Iterable[Piece], labels: Any, task: TaskName | None) -> Iterator[Labelled]:
    if isinstance(data, Dataset):
        data = [(data, labels)]
    elif labels is not None:
        raise UsageError("A stream carries its own labels. Give it as (rows, labels) pairs.")
    for piece in data:
        rows, known = piece if isinstance(piece, tuple) else (piece, None)
        if not isinstance(rows, Dataset):
            raise UsageError("Expected a Dataset or a stream of them. Pass the rows through `as_dataset`.")
        if len(rows):
            yield rows, None if known is None else labels_for(rows, known, task=task)


def _labels_of(sample: Sequence[Labelled]) -> np.ndarray | None:
    known = [labels for _, labels in sample if labels is not None]
    if not known:
        return None
    if len(known) < len(sample):
        raise DataError("Only some of the rows have labels. Give labels for all of them, or for none.")
    return as_labels(joined := np.concatenate(known), len(joined))


def with_classes(digests: np.ndarray, labels: np.ndarray | None, task: TaskName | None) -> np.ndarray:
    """Digests that also tell a row's class, where that decides its group."""
    if labels is None or not task_named(task).has_classes:
        return digests
    codes, classes = pd.factorize(labels)
    keys = b"".join(hashlib.sha256(ascii(label_key(each)).encode()).digest()[:8] for each in classes.tolist())
    return digests ^ np.frombuffer(keys, "<u8")[codes]


def group_rows(
    rows: int, labels: np.ndarray | None, task: TaskName | None, noise: Noise | None, local: bool
) -> Groups:
    if rows < MIN_ROWS and not local:
        raise PrivacyError(
            f"The data has only {rows} of the {MIN_ROWS} distinct rows that a specification needs. Give more."
        )
    if labels is None:
        return one_group(rows, noise)
    grouping = {"class": by_class, "number": by_quartile, "labels": by_label}[task_named(task).answer]
    return grouping(labels, noise)


def _chunks(
    sample: Sequence[Labelled], groups: Groups, encoders: Sequence[Encoder]
) -> Iterator[tuple[Dataset, np.ndarray]]:
    """The rows that are in a group, a few at a time, and their groups."""
    sample, members = only(sample, groups.members >= 0), groups.members[groups.members >= 0]
    width = sum(each.dimensions for each in encoders)
    size, start = min(max(_CELLS_AT_ONCE // width, 1), *(each.batch_rows for each in encoders)), 0
    chunks = (chunk for rows, _ in sample for chunk in rows.chunks(size))
    for chunk in track(chunks, "Summarising", sum(math.ceil(len(rows) / size) for rows, _ in sample)):
        yield chunk, members[start : start + len(chunk)]
        start += len(chunk)


def with_optional_parts(
    specification: Specification, vectors: dict[str, np.ndarray], rows: np.ndarray | None, encoder: Encoder
) -> Specification:
    """With SpecNet's `vectors`, and an RKME of the encoded `rows` if there are any."""
    size, rkme = sum(len(summary.vectors) for summary in specification.summaries), None
    if rows is not None:
        from learnmart.specs.rkme.fitting import fit_rkme

        rkme = fit_rkme(rows, encoder.space, gamma=shared_gamma(encoder.row_norm))
        size += len(rkme.coordinates)
    if size > 0.9 * MAX_BYTES:
        raise LimitError(
            f"The specification would be over the limit of {MAX_BYTES >> 20} MB. Use fewer columns."
        )
    specnet = {space: tuple(np.round(np.asarray(v, float), 5).tolist()) for space, v in vectors.items()}
    return specification.model_copy(update={"specnet": dict(sorted(specnet.items())), "rkme": rkme})
