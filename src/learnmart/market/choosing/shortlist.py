"""`Shortlist`: the first different models that a search finds, and more of them on demand."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np

from learnmart.data.dataset import Dataset, Images
from learnmart.data.mapping import ColumnMapping
from learnmart.data.schema import Label, label_key
from learnmart.data.text import clean_text
from learnmart.errors import DataError, LearnmartWarning, ModelError, NotFoundError, UsageError
from learnmart.mapping.files import read_map
from learnmart.mapping.models import Candidate, MappingChoice, candidates_for
from learnmart.market.choosing.copies import Behaviour
from learnmart.market.choosing.repeating import RepeatedSearch
from learnmart.market.protocol import MAX_HITS, Hit
from learnmart.models.model import Model, run_all
from learnmart.storage import digest

PROBE_ROWS = 300
MOST_COPIES, MOST_COPIED_BYTES = 150, 2**28
"""Once copies have cost this much, hits whose listings look like theirs are passed over unseen."""
MOST_BYTES = 2**30
"""No more is downloaded beyond the first models."""
MOST_CLASS_SEARCHES = 10


class Shortlist(Sequence[Model]):
    """Up to `k` models that run on the data and predict differently, best first, from `Market.shortlist`.

    It searches when it is first read. Give it to `ActiveReuse`, which asks it for more if the labels reject
    these. `copies` maps each model that was passed over to its original, and `key` stands for the search.
    """

    def __init__(
        self,
        query: RepeatedSearch,
        k: int,
        load: Callable[[str], Model],
        mapping: MappingChoice,
        *,
        more: bool,
        share_classes: bool,
        fresh: bool,
    ) -> None:
        if not (isinstance(k, int | np.integer) and 0 <= k <= MAX_HITS):
            raise UsageError(f"k is {k!r}. Ask for a whole number of models, up to {MAX_HITS:,}.")
        self.k, self.more, self.share_classes, self.fresh = int(k), more and k > 0, share_classes, fresh
        self._wanted: str | None = None
        if isinstance(mapping, str | os.PathLike):
            mapping, self._wanted = read_map(mapping)
        self._mapping: ColumnMapping | None = mapping
        self.query, self._data, self._load = query, query.data, load
        self.key = digest(clean_text(f"{query.description} {k} {self._wanted}").encode())[:16]
        self.announce: Callable[[str, Sequence[Candidate]], None] | None = None
        """Is told, in a sentence, whenever a session has tried more models, and which it took."""
        self.copies: dict[str, str] = {}
        self._first: list[str] | None = None
        self._loaded: dict[str, list[Candidate]] = {}
        self._behaviours: dict[str, Behaviour] = {}
        self._parts: dict[str, int] = {}
        self._copied_bytes = 0
        self._copy_outlines: set[tuple[Any, ...]] = set()

    @property
    def refs(self) -> list[str]:
        if self._first is None:
            # A search cannot see what a file of mappings says, so it may miss the model that it is for.
            named = self._fetch([self._wanted]) if self._wanted else []
            self._first = self._walk(named, len(named) + self.k)
        return self._first

    def __len__(self) -> int:
        return len(self.refs)

    @overload
    def __getitem__(self, place: int) -> Model: ...
    @overload
    def __getitem__(self, place: slice) -> list[Model]: ...
    def __getitem__(self, place: int | slice) -> Model | list[Model]:
        return [self._loaded[ref][0].model for ref in self.refs][place]

    def resume(self, refs: Sequence[str] | None) -> None:
        """Be these models, which an earlier search found. None searches afresh."""
        self._first = None if refs is None else self._fetch(refs)

    def candidates(self, refs: Sequence[str]) -> list[Candidate]:
        """These models as they take the data, with second choices of mapping last."""
        found = [each for ref in self._fetch(refs) for each in self._loaded[ref]]
        return sorted(found, key=lambda each: each.second_choice)

    def further(self, count: int, classes: Sequence[Label] = ()) -> list[str]:
        """The next `count` different models and, only with `share_classes`, as many that know `classes`."""
        found = self._walk(self.refs, len(self) + count)
        if self.share_classes and classes:
            known = {label_key(label) for model in self for label in model.manifest.classes}
            lacking = [str(label) for label in classes if label_key(label) not in known][:MOST_CLASS_SEARCHES]
            found = self._walk(found, len(found) + count, list(map(str, classes[:MOST_CLASS_SEARCHES])))
            for one in lacking:
                found = self._walk(found, len(found) + max(count // len(lacking), 1), [one])
        return found[len(self) :]

    def _walk(self, start: Sequence[str], count: int, classes: Sequence[str] = ()) -> list[str]:
        """`start`, and then the hits that copy none before them, until there are `count`."""
        found, hits = list(start), self._hits(count, classes, {ref.partition("@")[0] for ref in start})
        while batch := {hit.ref: hit for _, hit in zip(range(count - len(found)), hits, strict=False)}:
            before = dict(self._parts)
            for ref in self._fetch(list(batch)):
                own = self._behaviours[ref]
                original = next((each for each in found if own.copies(self._behaviours[each])), None)
                if original is None:
                    found.append(ref)
                    continue
                parts = self._loaded[ref][0].model.manifest.parts
                self.copies[ref] = original
                self._copied_bytes += sum(size for name, size in parts.items() if name not in before)
                self._copy_outlines.add(_outline(batch[ref]))
                del self._loaded[ref], self._behaviours[ref]
        return found

    def _hits(self, count: int, classes: Sequence[str], seen: set[str]) -> Iterator[Hit]:
        depth = min(2 * count, MAX_HITS)
        while True:
            hits = self.query.hits(depth, self.k, classes)
            for hit in hits:
                if hit.name not in seen and hit.ref not in self.copies and self._is_worth_fetching(hit):
                    yield hit
                seen.add(hit.name)
            if len(hits) < depth or depth == MAX_HITS:
                return
            depth = min(5 * depth, MAX_HITS)

    def _is_worth_fetching(self, hit: Hit) -> bool:
        over_limit = self._first is not None and sum(self._parts.values()) > MOST_BYTES
        many_copies = len(self.copies) >= MOST_COPIES or self._copied_bytes >= MOST_COPIED_BYTES
        likely_copy = many_copies and _outline(hit) in self._copy_outlines
        return hit.ref in self._loaded or not (over_limit or likely_copy)

    def _fetch(self, refs: Sequence[str]) -> list[str]:
        """Download, map and try these models. Gives the exact references of those that run."""
        exact, models = [], []
        for ref in refs:
            if ref not in self._loaded:
                try:
                    models.append(model := self._load(ref))
                    self._parts |= model.manifest.parts
                    ref = model.ref or ref
                except (DataError, ModelError, NotFoundError) as error:
                    _leave_out(ref, error)
            self._loaded.setdefault(ref, [])
            exact.append(ref)
        if not models:
            return [ref for ref in exact if self._loaded[ref]]
        candidates = candidates_for(models, self._data, self._rules_for(models))
        specifications = {model.ref: model.specification for model in models}  # which mapping removes
        ran = run_each([each.model for each in candidates], self._probe)
        for candidate, outputs in zip(candidates, ran, strict=True):
            model = candidate.model
            if isinstance(outputs, Exception):
                _leave_out(model.ref, outputs)
            else:
                self._loaded[str(model.ref)].append(candidate)
                behaviour = Behaviour(outputs, model.manifest.classes, specifications[model.ref])
                self._behaviours.setdefault(str(model.ref), behaviour)
        return [ref for ref in exact if self._loaded[ref]]

    def _rules_for(self, models: Sequence[Model]) -> ColumnMapping | None:
        """All rules at first, so that a mistyped one is refused; later those that these models can use."""
        if self._mapping is None or not self._behaviours:
            return self._mapping
        return self._mapping.of_columns([each for model in models for each in model.manifest.inputs.columns])

    @cached_property
    def _probe(self) -> Dataset:
        data = self._data
        rows = np.sort(np.random.default_rng(0).permutation(len(data))[:PROBE_ROWS]).tolist()
        return data.take([row for row in rows if _opens(data, row)] if isinstance(data, Images) else rows)


def run_each(models: Sequence[Model], data: Dataset) -> list[np.ndarray | Exception]:
    """Each model's outputs, or why it has none. One that fails does not stop the others."""
    try:
        return [*run_all(models, data)]
    except (DataError, ModelError) as error:
        if len(models) == 1:
            return [error]
        return [run_each([model], data)[0] for model in models]


def _opens(pictures: Images, row: int) -> bool:
    try:
        pictures.open(row)
    except DataError:
        return False
    return True


def _outline(hit: Hit) -> tuple[Any, ...]:
    """What a listing shows of a model, coarsely enough for retrained copies to share it."""
    amounts = np.log2([hit.size + 1, (hit.rows or 0) + 1, max(hit.distance, 0) + 1e-4])
    return hit.inputs, hit.classes, hit.score and round(hit.score.value * 20), *np.round(2 * amounts)


def _leave_out(ref: str | None, error: Exception) -> None:
    warnings.warn(f"Leaving out {ref}: {error}", LearnmartWarning, stacklevel=2)
