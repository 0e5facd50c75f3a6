"""A labelled corpus, and the tasks that are drawn from it."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from learnmart.data.schema import Schema, label_key
from learnmart.errors import DataError, LearnmartWarning, LimitError
from learnmart.specs.specnet.layout import MAX_CLASSES
from learnmart.storage import digest

MIN_CLASSES = 3
MIN_CLASS_ROWS = 10
MAX_TASK_CLASSES = 6
VALIDATION_SHARE = 0.3
MAX_VALIDATION_ROWS = 200

ClassSet = tuple[int, ...]


@dataclass(frozen=True)
class CorpusClass:
    """The positions of one class's rows."""

    training: np.ndarray
    validation: np.ndarray
    group: str | None = None

    @classmethod
    def split(cls, shuffled: np.ndarray, group: str | None = None) -> Self:
        held = min(round(VALIDATION_SHARE * len(shuffled)), MAX_VALIDATION_ROWS)
        return cls(shuffled[held:], shuffled[:held], group)


@dataclass(frozen=True)
class Corpus:
    """Encoded rows by class. `pixels` is there for the convolutional network only."""

    schema: Schema
    encoder_space: str
    features: np.ndarray
    classes: Sequence[CorpusClass]
    pixels: np.ndarray | None = None

    @property
    def rows(self) -> np.ndarray:
        """What the network reads."""
        return self.features if self.pixels is None else self.pixels

    def only(self, classes: Sequence[int]) -> Self:
        return replace(self, classes=[self.classes[each] for each in classes])

    def class_means(self) -> np.ndarray:
        return np.stack(
            [self.features[np.r_[each.training, each.validation]].mean(axis=0) for each in self.classes]
        )

    def fingerprint(self) -> str:
        # Rounded, since an encoder's last bits depend on how the rows were batched.
        means = (np.rint(1000 * self.class_means()).astype(np.int64)).tobytes()
        members = [(each.group, each.training.tolist(), each.validation.tolist()) for each in self.classes]
        return digest(means + repr((self.encoder_space, self.rows.shape, members)).encode())

    def draw_task(self, random: np.random.Generator) -> ClassSet:
        """The classes of one task: a whole group where there are groups, else mostly a pair."""
        if self._groups and random.random() < 0.5:
            return self._groups[random.integers(len(self._groups))]
        size = (
            2 if random.random() < 0.6 else random.integers(1, min(MAX_TASK_CLASSES + 1, len(self.classes)))
        )
        return tuple(sorted(random.choice(len(self.classes), size, replace=False).tolist()))

    @cached_property
    def _groups(self) -> list[ClassSet]:
        members = defaultdict(list)
        for position, each in enumerate(self.classes):
            if each.group is not None:
                members[each.group].append(position)
        return [tuple(positions) for positions in members.values()]


def draw_shares(classes: int, random: np.random.Generator) -> np.ndarray:
    """Class shares, of which the largest is at most nine times the least."""
    weights = random.uniform(0.1, 0.9, classes)
    if classes == 2:
        weights[1] = 1 - weights[0]
    return weights / weights.sum()


def sort_into_classes(
    labels: np.ndarray, groups: np.ndarray | None, rows_per_class: int, random: np.random.Generator
) -> tuple[np.ndarray, list[CorpusClass]]:
    """The rows to train on, and the classes as positions among those rows."""
    members = defaultdict(list)
    for row, label in enumerate(labels.tolist()):
        members[None if groups is None else label_key(groups[row]), label_key(label)].append(row)
    large = {key: rows for key, rows in sorted(members.items()) if len(rows) >= MIN_CLASS_ROWS}
    _check_class_count(len(large), len(members), grouped=groups is not None)

    samples = [random.permutation(rows)[:rows_per_class] for rows in large.values()]
    used = np.sort(np.concatenate(samples))
    return used, [
        CorpusClass.split(np.searchsorted(used, sample), group)
        for (group, _), sample in zip(large, samples, strict=True)
    ]


def _check_class_count(usable: int, found: int, *, grouped: bool) -> None:
    if usable < MIN_CLASSES:
        advice = (
            "Add more groups, classes or rows."
            if grouped
            else "Add classes or rows, or name the column of each row's source with --group "
            "(groups= in Python), which makes each group and label pair a class."
        )
        raise DataError(
            f"SpecNet needs {MIN_CLASSES} classes of at least {MIN_CLASS_ROWS} rows to form triplets, "
            f"and this corpus has {usable}. {advice}"
        )
    if usable > MAX_CLASSES:
        raise LimitError(
            f"SpecNet trains on at most {MAX_CLASSES:,} classes, not {usable:,}. Merge or drop some."
        )
    if usable < found:
        warnings.warn(
            f"Left out {found - usable} of {found} classes for having fewer than {MIN_CLASS_ROWS} rows.",
            LearnmartWarning,
            stacklevel=4,
        )
