"""Simulated learnwares of text, drawn from a pool of encoded rows, and a way to load very many at once.

Some classes are far more common than others. An owner has 2 to 10 classes in uneven shares and a taste of
their own among each class's rows; each class mean is that of a sample drawn to that taste.
"""

import itertools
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
from learnmart.market.store import catalog, indexing, tables
from learnmart.market.store.entries import ENTRIES, apply
from learnmart.market.store.stored import StoredMarket, listing_of
from learnmart.models.format.manifest import Score
from learnmart.search.index import SpecIndex
from learnmart.specs.privacy import DEFAULT_EPSILON, SUMS_SHARE, Noise
from learnmart.specs.specification import Specification
from learnmart.specs.summary import Summary
from learnmart.specs.sums import noised_sums
from learnmart.storage import digest
from tests.harness.markets import submission

TAGS = 100  # so that one tag keeps 1%
CLASS_COUNTS = {2: 0.6, 3: 0.2, 4: 0.1, 5: 0.07, 10: 0.03}
USER_ROWS = 200
_BLOCK = 500
_COMPARED_EXACTLY = 1_000
_LEAST_NOISED_CLASS = 45  # a smaller one would not get a mean of its own

K = 10
# How a user's rows are shared among their classes, and how much of the market a filter keeps.
SHARES = ("even", "skewed", "random")
FILTERS = {"none": {}, "11%": {"keywords": "tag1"}, "1%": {"tags": ["tag7"]}}


class World:
    """Draws owners and users. The same number always gives the same owner.

    `pool` holds equally many encoded rows of each class, and `marks` are the fields of their summaries that
    name the encoder. Without a pool, the rows are made up. A `noisy` world has the default privacy noise.
    """

    def __init__(
        self, pool: np.ndarray | None = None, seed: int = 0, noisy: bool = False, **marks: object
    ) -> None:
        random = np.random.default_rng(seed)
        self._pool = _made_up_rows(random) if pool is None else pool
        self._seed, self._noisy, self._marks = seed, noisy, marks
        self._popularity = random.permutation(1 / np.arange(10, 10 + len(self._pool)))
        self._first: Specification | None = None
        self._block = lru_cache(4)(self._draw_block)

    def owner(self, number: int) -> Specification:
        classes, counts, means = self._block(number // _BLOCK)[number % _BLOCK]
        return self._specification(means, counts, [f"class{each}" for each in classes])

    def user(self, number: int, *, skewed: bool) -> Specification:
        return self.user_with(number, "skewed" if skewed else "even")

    def user_with(self, number: int, shared: str) -> Specification:
        """Rows of the classes of owner `number`: shared evenly, with 90% in one class, or at random."""
        classes = self._classes(number // _BLOCK)[number % _BLOCK]
        random = np.random.default_rng([self._seed, 2, number])
        shares = np.full(len(classes), 1 / len(classes))
        if shared == "skewed":
            shares = random.permutation([0.9, *np.full(len(classes) - 1, 0.1 / (len(classes) - 1))])
        elif shared == "random":
            shares = random.dirichlet(np.ones(len(classes)))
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
        privacy = None
        if self._noisy:
            counts = np.maximum(counts, _LEAST_NOISED_CLASS)
            noise = Noise(DEFAULT_EPSILON, means.tobytes())
            sums, privacy = noised_sums("summary", means * counts[:, None], noise, SUMS_SHARE, 1.0)
            means = sums / counts[:, None]
        summary = Summary.of(TEXT_SPACE, means, counts, labels).model_copy(update=self._marks)
        fields = {"rows": int(counts.sum()), "summary": summary, "privacy": privacy}
        # Checking each one again would be a third of the work of filling a market.
        self._first = self._first or Specification(inputs=Schema(kind="text"), **fields)
        return self._first.model_copy(update=fields)


def fill(market: StoredMarket, world: World, size: int) -> None:
    """Put `size` learnwares into an empty market, in one transaction.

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
        indexing.refresh(change.connection)
        change.connection.execute(tables.state.update().values(changes=size + 1))
        replace(change, number=size + 1).record("local", "simulate", f"{size} learnwares")


def load_index(location: str) -> SpecIndex:
    index = SpecIndex()
    with closing(open_stored(location)) as market, market.database.reading() as connection:
        apply(index, connection.execute(ENTRIES.execution_options(yield_per=1000)))
    return index


def ask_exactly(index: SpecIndex, world: World, users: int) -> list[dict]:
    """Requests, with the names that come first when every learnware of a `fill` is scanned."""
    random, requests, numbers = np.random.default_rng(2), [], np.arange(len(index))
    tags = np.char.add("tag", (numbers % TAGS).astype(str))
    kept = {
        "none": None,
        "11%": numbers[np.char.startswith(tags, "tag1")] + 1,
        "1%": numbers[tags == "tag7"] + 1,
    }
    for filtered, shared in itertools.product(FILTERS, SHARES):
        # Half of the users have the classes of an owner in the market, and half do not.
        for number in random.integers(2 * len(index), size=users).tolist():
            query = world.user_with(number, shared)
            best = index.search(query, _COMPARED_EXACTLY, allowed=kept[filtered]).matches[:K]
            requests.append(
                {
                    "filter": filtered,
                    "shares": shared,
                    "query": query.to_bytes().decode(),
                    "best": [f"model{match.key - 1}" for match in best],
                }
            )
    return requests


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
