"""The in-memory index on simulated markets: load time, search time and recall. It prints CSV."""

import argparse
import csv
import sys
import time
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks import common
from learnmart.data.schema import Column, Schema
from learnmart.encoders.spaces import BLOCK, GAP, TABLE_SPACE, WORD
from learnmart.search.index import SpecIndex
from learnmart.specs.specification import Specification
from learnmart.specs.summary import Summary

CLASSES = 500
QUERIES = 40
TABLE = Schema(kind="table", columns=tuple(Column(name=f"c{at:02}", type="number") for at in range(20)))
# Name, schema, dimensions, and the most classes that one learnware has.
MARKETS = [
    ("pictures, 2 classes, 128-d", Schema(kind="image"), 128, 2),
    ("pictures, 2 to 10 classes, 512-d", Schema(kind="image"), 512, 10),
    ("tables, 2 to 4 classes, 20 columns", TABLE, 20 * BLOCK, 4),
]


class World:
    """Classes in twenty families. Rows have blocks of length one, so a mean of n of them has known noise."""

    def __init__(self, inputs: Schema, dimensions: int, most_classes: int) -> None:
        self.random = np.random.default_rng(0)
        self._inputs, self._most_classes, self._blocks = inputs, most_classes, len(inputs.columns) or 1
        families = self.random.normal(size=(20, dimensions))[np.arange(CLASSES) % 20]
        self._centres = (families + self.random.normal(size=families.shape)) * np.sqrt(
            0.15 * self._blocks / dimensions
        )

    def sources(self, count: int) -> list[np.ndarray]:
        sizes = self.random.integers(2, self._most_classes + 1, count)
        return [self.random.choice(CLASSES, size, replace=False) for size in sizes]

    def owner(self, classes: np.ndarray) -> Specification:
        return self._sample(
            self._centres[classes], self.random.integers(50, 500, len(classes)), classes.tolist()
        )

    def user(self, classes: np.ndarray) -> Specification:
        shares = self.random.dirichlet(np.ones(len(classes)))
        return self._sample(shares[None] @ self._centres[classes], np.array([200]), [None])

    def _sample(self, centres: np.ndarray, counts: np.ndarray, labels: list) -> Specification:
        spread = np.sqrt(0.7 * self._blocks / centres.shape[1] / counts)[:, None]
        means = centres + spread * self.random.standard_normal(centres.shape, np.float32)
        if self._inputs.columns:
            means[:, GAP::BLOCK] = means[:, WORD::BLOCK] = 0
        summary = Summary.of(TABLE_SPACE if self._inputs.columns else "simulated", means, counts, labels)
        return Specification(inputs=self._inputs, rows=int(counts.sum()), summary=summary)


def median_ms(calls: Iterator[Callable[[], object]]) -> float:
    times = []
    for call in calls:
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return 1000 * float(np.median(times))


def load(stored: list[bytes], scores: np.ndarray, first_query: Specification) -> SpecIndex:
    index = SpecIndex()
    for key, (content, score) in enumerate(zip(stored, scores.tolist(), strict=True)):
        index.add(key, Specification.from_bytes(content), score=score)
    index.search(first_query)
    return index


def recall(index: SpecIndex, queries: list[Specification], allowed: np.ndarray | None) -> float:
    found = [
        [
            {match.key for match in index.search(query, k, allowed=allowed).matches[:10]}
            for k in (10, len(index))
        ]
        for query in queries
    ]
    return float(np.mean([len(fast & exact) / len(exact) for fast, exact in found]))


def measure(world: World, dimensions: int, size: int, checked: int) -> list[object]:
    sources = world.sources(size)
    stored, scores = [world.owner(each).to_bytes() for each in sources], world.random.uniform(0.7, 1, size)
    queries = [world.user(each) for each in sources[:QUERIES]]

    start = time.process_time()
    index = load(stored, scores, queries[0])
    loading = time.process_time() - start
    del stored
    matrix = world.random.standard_normal((sum(map(len, sources)), dimensions), np.float32)
    product = median_ms(lambda query=query: matrix @ query.summary.mean for query in queries)
    search = median_ms(lambda query=query: index.search(query).mixture for query in queries)
    allowed = world.random.choice(size, size // 50, replace=False)
    filtered = median_ms(lambda query=query: index.search(query, allowed=allowed) for query in queries)
    timings = f"{loading:.2f}", f"{product:.2f}", f"{search:.1f}", f"{filtered:.1f}"
    return [*timings, recall(index, queries[:checked], None), recall(index, queries, allowed)]


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--sizes", type=int, nargs="+", default=[1_000, 100_000])
    arguments.add_argument(
        "--checked", type=int, default=10, help="queries also ranked exhaustively, unfiltered"
    )
    options = arguments.parse_args()
    table = [
        [name, size, *measure(World(inputs, dimensions, classes), dimensions, size, options.checked)]
        for size in options.sizes
        for name, inputs, dimensions, classes in MARKETS
    ]
    header = [
        "market",
        "size",
        "load_s",
        "product_ms",
        "search_ms",
        "filtered_ms",
        "recall",
        "filtered_recall",
    ]
    csv.writer(sys.stdout, lineterminator="\n").writerows([header, *table])
    print(f"CPU time; {common.machine()}.", file=sys.stderr)


if __name__ == "__main__":
    main()
