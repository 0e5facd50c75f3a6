"""Simulated learnwares as wide as real text and image ones, and a way to load very many of them at once.

Classes come in families of similar ones, and some classes are far more common than others. An owner has 2
to 10 classes in uneven shares, a slant of their own, and the sampling noise of their row counts.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from learnmart.data.schema import Schema
from learnmart.encoders.spaces import TEXT_SPACE
from learnmart.market.backends import open_stored
from learnmart.market.protocol import Card, Reference
from learnmart.market.store import catalog, tables
from learnmart.market.store.ranking import ENTRIES, apply
from learnmart.market.store.stored import StoredMarket, listing_of, refresh_shortlist
from learnmart.models.format.manifest import Score
from learnmart.search.index import SpecIndex
from learnmart.specs.specification import Specification
from learnmart.specs.summary import Summary
from learnmart.storage import digest
from tests.harness.markets import submission

DIMENSIONS = 512
FAMILIES, FAMILY_SIZE = 50, 20
TAGS = 50  # so that one tag keeps 2%
CLASS_COUNTS = {2: 0.6, 3: 0.2, 4: 0.1, 5: 0.07, 10: 0.03}

K = 10
# Whether the user's classes are skewed, and whether a tag filters the search.
CASES = {
    "even": (False, False),
    "skewed": (True, False),
    "even, 2%": (False, True),
    "skewed, 2%": (True, True),
}


class World:
    """Draws owners and users. The same number always gives the same owner."""

    def __init__(self, seed: int = 0) -> None:
        self._seed = seed
        random = np.random.default_rng(seed)
        families = np.repeat(_directions(random, FAMILIES), FAMILY_SIZE, axis=0)
        self._centres = 0.3 * families + 0.35 * _directions(random, FAMILIES * FAMILY_SIZE)
        popularity = random.permutation(1 / np.arange(10, 10 + len(self._centres)))
        self._popularity = popularity / popularity.sum()

    def owner(self, number: int) -> Specification:
        random = np.random.default_rng([self._seed, 1, number])
        classes = self._classes(random)
        counts = 10 + (random.dirichlet(np.full(len(classes), 2)) * 10 ** random.uniform(2.3, 4)).astype(int)
        noise = 0.9 * _directions(random, len(classes)) / np.sqrt(counts)[:, None]
        means = self._centres[classes] + 0.1 * _directions(random, 1) + noise
        return _specification(means, counts, [f"class{each}" for each in classes])

    def user(self, number: int, *, skewed: bool) -> Specification:
        """200 rows of the classes of owner `number`, in equal shares or with 90% in one class."""
        classes = self._classes(np.random.default_rng([self._seed, 1, number]))
        random = np.random.default_rng([self._seed, 2, number])
        shares = np.full(len(classes), 1 / len(classes))
        if skewed:
            shares = random.permutation([0.9, *np.full(len(classes) - 1, 0.1 / (len(classes) - 1))])
        slant, noise = _directions(random, 2)
        mean = shares @ self._centres[classes] + 0.1 * slant + 0.9 * noise / np.sqrt(200)
        return _specification(mean[None], np.array([200]), [None])

    def _classes(self, random: np.random.Generator) -> np.ndarray:
        count = random.choice(list(CLASS_COUNTS), p=list(CLASS_COUNTS.values()))
        return random.choice(len(self._centres), count, replace=False, p=self._popularity)


def fill(market: StoredMarket, world: World, size: int) -> None:
    """Put `size` learnwares into an empty market, in one transaction. They all share one real model."""
    template = submission("any/any")
    manifest = template.manifest.to_bytes()
    blobs = {**template.parts, digest(manifest): manifest}
    for name, content in blobs.items():
        market.blobs.write(name, content)
    with market.database.writing() as change:
        for start in range(0, size, 1000):
            batch = {}
            for number in range(start, min(start + 1000, size)):
                for table, rows in _rows(world, number, template, digest(manifest), blobs):
                    batch.setdefault(table, []).extend(rows)
            for table, rows in batch.items():
                change.connection.execute(table.insert(), rows)
        refresh_shortlist(change.connection)
        change.connection.execute(tables.state.update().values(changes=size + 1))
        replace(change, number=size + 1).record("local", "simulate", f"{size} learnwares")


def ask_exhaustively(location: str, world: World, size: int, users: int) -> dict[str, list[tuple]]:
    """For each case, requests and the names that an exact comparison with every learnware ranks first."""
    index = SpecIndex()
    with closing(open_stored(location)) as market, market.database.reading() as connection:
        apply(index, connection.execute(ENTRIES))
    random, cases = np.random.default_rng(1), {}
    for case, (skewed, filtered) in CASES.items():
        cases[case] = []
        # Half of the users have the classes of an owner in the market, and half do not.
        for number in random.integers(2 * size, size=users).tolist():
            query, tag = world.user(number, skewed=skewed), int(random.integers(TAGS))
            allowed = np.arange(tag, size, TAGS) + 1 if filtered else None
            best = index.search(query, K, allowed=allowed, exhaustive=True).matches
            options = {"k": K, "mixture": False} | ({"tags": f"tag{tag}"} if filtered else {})
            cases[case].append((query.to_bytes(), options, {f"model{match.key - 1}" for match in best}))
    return cases


def _rows(world: World, number: int, template, manifest: str, blobs: dict) -> Iterator[tuple]:
    specification = world.owner(number)
    content = specification.to_bytes()
    sent = replace(
        template,
        reference=Reference(f"owner{number % 997}/model{number}"),
        card=Card(tags=(f"tag{number % TAGS}",)),
    )
    score = Score(metric="accuracy", value=0.7 + 0.3 * (number * 0.618 % 1), rows=100)
    listing = listing_of(sent, 1, manifest, digest(content))
    listing = listing.model_copy(update={"score": score, "rows": specification.rows})
    yield from catalog.rows_of(number + 1, listing, digest(content), [*blobs, digest(content)]).items()
    yield tables.specifications, [{"digest": digest(content), "content": content}]


def _directions(random: np.random.Generator, count: int) -> np.ndarray:
    return random.standard_normal((count, DIMENSIONS)) / np.sqrt(DIMENSIONS)


def _specification(means: np.ndarray, counts: np.ndarray, labels: list) -> Specification:
    summary = Summary.of(TEXT_SPACE, means, counts, labels)
    return Specification(inputs=Schema(kind="text"), rows=int(counts.sum()), summary=summary)
