"""Simulated learnwares of text, drawn from a pool of encoded rows, and a way to load very many at once.

Some classes are far more common than others. An owner has 2 to 10 classes in uneven shares and a taste of
their own among each class's rows; each class mean is that of a sample drawn to that taste.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import lru_cache

import numpy as np
import sqlalchemy as sa

from learnmart.data.schema import Schema
from learnmart.encoders.spaces import TEXT_DIMENSIONS, TEXT_SPACE
from learnmart.market.backends import open_stored
from learnmart.market.protocol import Card, Reference
from learnmart.market.store import catalog, tables
from learnmart.market.store.ranking import ENTRIES, apply
from learnmart.market.store.stored import StoredMarket, listing_of
from learnmart.market.store.upkeep import refresh_shortlist
from learnmart.models.format.manifest import Score
from learnmart.search.index import SpecIndex
from learnmart.specs.specification import Specification
from learnmart.specs.summary import Summary
from learnmart.storage import digest
from tests.harness.markets import submission

TAGS = 100  # so that one tag keeps 1%
CLASS_COUNTS = {2: 0.6, 3: 0.2, 4: 0.1, 5: 0.07, 10: 0.03}
USER_ROWS = 200
_BLOCK = 500
_COMPARED_EXACTLY = 1_000

K = 10
# Whether the user's classes are skewed, and whether a tag filters the search.
CASES = {
    "even": (False, False),
    "skewed": (True, False),
    "even, 1%": (False, True),
    "skewed, 1%": (True, True),
}


class World:
    """Draws owners and users. The same number always gives the same owner.

    `pool` holds equally many encoded rows of each class, and `marks` are the fields of their summaries that
    name the encoder. Without a pool, the rows are made up.
    """

    def __init__(self, pool: np.ndarray | None = None, seed: int = 0, **marks: object) -> None:
        random = np.random.default_rng(seed)
        self._pool = _made_up_rows(random) if pool is None else pool
        self._seed, self._marks = seed, marks
        self._popularity = random.permutation(1 / np.arange(10, 10 + len(self._pool)))
        self._first: Specification | None = None
        self._block = lru_cache(4)(self._draw_block)

    def owner(self, number: int) -> Specification:
        classes, counts, means = self._block(number // _BLOCK)[number % _BLOCK]
        return self._specification(means, counts, [f"class{each}" for each in classes])

    def user(self, number: int, *, skewed: bool) -> Specification:
        """Rows of the classes of owner `number`, in equal shares or with 90% in one class."""
        classes = self._classes(number // _BLOCK)[number % _BLOCK]
        random = np.random.default_rng([self._seed, 2, number])
        shares = np.full(len(classes), 1 / len(classes))
        if skewed:
            shares = random.permutation([0.9, *np.full(len(classes) - 1, 0.1 / (len(classes) - 1))])
        drawn = self._samples(random, random.multinomial(USER_ROWS, shares))
        mean = np.tensordot(drawn, self._pool[classes]) / drawn.sum()
        return self._specification(mean[None], np.array([drawn.sum()]), [None])

    def _classes(self, block: int) -> list[np.ndarray]:
        random = np.random.default_rng([self._seed, 0, block])
        sizes = random.choice(list(CLASS_COUNTS), _BLOCK, p=list(CLASS_COUNTS.values()))
        # Whichever clocks ring first are a sample without replacement.
        order = np.argsort(random.exponential(1 / self._popularity, (_BLOCK, len(self._pool))))
        return [each[:size] for each, size in zip(order, sizes, strict=True)]

    def _draw_block(self, block: int) -> list[tuple[np.ndarray, ...]]:
        random, owned = np.random.default_rng([self._seed, 1, block]), self._classes(block)
        sizes, classes = np.array([len(each) for each in owned]), np.concatenate(owned)
        starts, shares = np.cumsum(sizes) - sizes, random.gamma(2, size=len(classes))
        rows = 10 ** random.uniform(2.3, 4, _BLOCK) / np.add.reduceat(shares, starts)
        counts = 10 + (shares * np.repeat(rows, sizes)).astype(int)
        weights = (self._samples(random, counts) / counts[:, None]).astype(np.float32)
        means = np.empty((len(classes), self._pool.shape[2]), np.float32)
        for each in np.unique(classes):
            means[classes == each] = weights[classes == each] @ self._pool[each]
        return list(zip(owned, np.split(counts, starts[1:]), np.split(means, starts[1:]), strict=True))

    def _samples(self, random: np.random.Generator, counts: np.ndarray) -> np.ndarray:
        """For each count, how often each of a class's rows is drawn."""
        return random.multinomial(counts, random.dirichlet(np.ones(self._pool.shape[1]), len(counts)))

    def _specification(self, means: np.ndarray, counts: np.ndarray, labels: list) -> Specification:
        summary = Summary.of(TEXT_SPACE, means, counts, labels).model_copy(update=self._marks)
        fields = {"rows": int(counts.sum()), "summary": summary}
        # Checking each one again would be a third of the work of filling a market.
        self._first = self._first or Specification(inputs=Schema(kind="text"), **fields)
        return self._first.model_copy(update=fields)


def fill(market: StoredMarket, world: World, size: int) -> None:
    """Put `size` learnwares into an empty market, in one transaction, and leave them unindexed.

    They all share one real model.
    """
    template = submission("any/any")
    manifest = template.manifest.to_bytes()
    blobs = {**template.parts, digest(manifest): manifest}
    for name, content in blobs.items():
        market.blobs.write(name, content)
    with market.database.writing() as change:
        market.database.allow_pauses(change.connection)
        for start in range(0, size, 1000):
            batch = {}
            for number in range(start, min(start + 1000, size)):
                for table, rows in _rows(world, number, template, digest(manifest), blobs):
                    batch.setdefault(table, []).extend(rows)
            for table, rows in batch.items():
                _insert(change.connection, table, rows)
        refresh_shortlist(change.connection)
        change.connection.execute(tables.state.update().values(changes=size + 1))
        replace(change, number=size + 1).record("local", "simulate", f"{size} learnwares")


def load_index(location: str) -> SpecIndex:
    index = SpecIndex()
    with closing(open_stored(location)) as market, market.database.reading() as connection:
        apply(index, connection.execute(ENTRIES.execution_options(yield_per=1000)))
    return index


def ask_exactly(index: SpecIndex, world: World, users: int) -> dict[str, list[dict]]:
    """For each case, requests and the names that come first when every learnware of a `fill` is scanned."""
    random, cases, size = np.random.default_rng(2), {}, len(index)
    for case, (skewed, filtered) in CASES.items():
        cases[case] = []
        # Half of the users have the classes of an owner in the market, and half do not.
        for number in random.integers(2 * size, size=users).tolist():
            query, tag = world.user(number, skewed=skewed), int(random.integers(TAGS))
            allowed = np.arange(tag, size, TAGS) + 1 if filtered else None
            best = index.search(query, _COMPARED_EXACTLY, allowed=allowed).matches[:K]
            options = {"k": K, "mixture": False} | ({"tags": f"tag{tag}"} if filtered else {})
            names = [f"model{match.key - 1}" for match in best]
            cases[case].append({"query": query.to_bytes().decode(), "options": options, "best": names})
    return cases


def _insert(connection: sa.Connection, table: sa.Table, rows: list[dict]) -> None:
    if connection.dialect.name == "sqlite":
        connection.execute(table.insert(), rows)
        return
    with connection.connection.cursor().copy(f"COPY {table.name} ({', '.join(rows[0])}) FROM STDIN") as copy:
        for row in rows:
            copy.write_row(tuple(row.values()))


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
    listing = listing.model_copy(
        update={"score": score, "rows": specification.rows, **_space_of(specification)}
    )
    yield from catalog.rows_of(number + 1, listing, digest(content), [*blobs, digest(content)]).items()
    yield tables.specifications, [{"digest": digest(content), "content": content}]


def _space_of(specification: Specification) -> dict:
    return {"space": specification.summary.space, "encoder": specification.summary.encoder}


def _made_up_rows(random: np.random.Generator) -> np.ndarray:
    """Of 100 classes, in 10 families of similar ones."""
    families, classes, rows = (
        random.standard_normal((*shape, TEXT_DIMENSIONS), np.float32)
        for shape in ((10, 1, 1), (10, 10, 1), (10, 10, 30))
    )
    pool = (0.4 * families + 0.5 * classes + 0.8 * rows).reshape(100, 30, -1)
    return pool / np.linalg.norm(pool, axis=2, keepdims=True)
