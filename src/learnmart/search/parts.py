"""Rankings by one optional part of a specification, SpecNet or RKME, alone. Light to import."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from learnmart.search.entries import Entry, Layout, Query, cut_rkme
from learnmart.specs.rkme.embedding import Rkme, RkmeStack, comparable
from learnmart.specs.specnet.fusion import specnet_distances


class Parts:
    """The optional parts of a fixed set of entries, stacked when first asked for."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._entries = list(entries)
        self._vectors: dict[tuple[str, int], tuple[list[Entry], np.ndarray]] = {}
        self._stacks: dict[object, RkmeStack] = {}

    def by_specnet(self, space: str, vector: np.ndarray) -> tuple[list[Entry], np.ndarray]:
        """The entries with a vector in `space`, and their Euclidean distances from `vector`."""
        if (space, len(vector)) not in self._vectors:
            held = [
                (entry, own)
                for entry in self._entries
                if (own := vector_of(entry, space, vector)) is not None
            ]
            if not held:
                return [], np.zeros(0)
            self._vectors[space, len(vector)] = (
                [entry for entry, _ in held],
                np.array([own for _, own in held]),
            )
        entries, matrix = self._vectors[space, len(vector)]
        return entries, specnet_distances(vector, matrix)

    def by_rkme(self, rkme: Rkme, query: Query | None) -> tuple[list[Entry], np.ndarray, np.ndarray]:
        """The entries with a comparable RKME, their squared MMDs from `rkme`, and their similarities with it.

        With a `query`, a table is compared over each model's columns; without, by position.
        """
        found: list[Entry] = []
        measures = [(np.zeros(0), np.zeros(0))]
        for group, members in self._embedded.items():
            layout, own, theirs = group[0], rkme, [entry.rkme for entry in members if entry.rkme is not None]
            whole = True
            if query is not None and layout is not None and layout.compared and theirs[0].space == rkme.space:
                view = query.view(layout)
                if not view.blocks:
                    continue
                own, whole = cut_rkme(rkme, view.places), not len(view.unshared)
                theirs = theirs if whole else [cut_rkme(each, view.shared) for each in theirs]
            if comparable(own, theirs[0]):
                if whole and group not in self._stacks:
                    self._stacks[group] = RkmeStack(theirs)
                measures.append((self._stacks[group] if whole else RkmeStack(theirs)).compare(own))
                found += members
        distances, similarities = (np.concatenate(values) for values in zip(*measures, strict=True))
        return found, distances, similarities

    @cached_property
    def _embedded(self) -> dict[tuple[Layout | None, str, float, int], Sequence[Entry]]:
        groups: dict[tuple[Layout | None, str, float, int], list[Entry]] = {}
        for entry in self._entries:
            if (rkme := entry.rkme) is not None:
                layout = None if rkme.is_raw else entry.layout
                groups.setdefault((layout, rkme.space, rkme.gamma, rkme.points.shape[1]), []).append(entry)
        return dict(groups)


def vector_of(entry: Entry, space: str, like: np.ndarray) -> np.ndarray | None:
    """The entry's SpecNet vector in `space`, if it has one of the right length."""
    vector = entry.specnet.get(space) if entry.specnet else None
    return vector if vector is not None and len(vector) == len(like) else None
