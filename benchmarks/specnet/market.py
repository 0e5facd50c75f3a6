"""A market of two-class models, and what each method's hits are worth to a user."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from benchmarks.specnet.protocol import ImageSet, Pools, Task
from learnmart.data.schema import Schema
from learnmart.search.index import SpecIndex
from learnmart.specs.rkme.fitting import fit_rkme
from learnmart.specs.specification import Specification
from learnmart.specs.specify import specify_features
from learnmart.specs.specnet.generator import Generator

SPACE = "features"
PICTURES = Schema(kind="image")
HITS = 10
# Both were chosen with other seeds than the reported ones.
RIDGE = 3.0
RKME_GAMMA = 2.0


class CachedGenerator:
    """A generator with its traits for all the rows in play, so that h runs once per picture."""

    def __init__(self, generator: Generator, images: ImageSet, rows: np.ndarray) -> None:
        self.generator = generator
        self._features = images.features
        self._traits = np.zeros((len(images.labels), generator.trait_count), np.float32)
        source = images.pixels if generator.network == "conv" else images.features
        for batch in np.array_split(rows, len(rows) // 128 + 1):
            self._traits[batch] = generator.traits(source[batch])

    def vector(self, rows: np.ndarray) -> np.ndarray:
        pooler = self.generator.pooler()
        pooler.add_traits(self._traits[rows], self._features[rows])
        return pooler.vector()


@dataclass(frozen=True)
class Generators:
    features: CachedGenerator
    conv: CachedGenerator


def fit_model(features: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Class-balanced ridge: its weights, its bias and its leave-one-out balanced accuracy."""
    targets = np.where(second, 1.0, -1.0)
    balance = 0.5 / np.where(second, second.mean(), 1 - second.mean())
    centre = balance @ features / len(features)
    scaled = (np.sqrt(balance)[:, None] * (features - centre)).astype(np.float32)
    # The two forms give one answer; the smaller matrix is the quicker.
    few_rows = len(scaled) < scaled.shape[1]
    gram = scaled @ scaled.T if few_rows else scaled.T @ scaled
    inverse = np.linalg.inv(gram + RIDGE * np.eye(len(gram), dtype=np.float32))
    solved = inverse @ scaled if few_rows else scaled @ inverse
    weights = (np.sqrt(balance) * targets) @ solved
    leverage = np.einsum("ij,ij->i", solved, scaled) + balance / len(features)
    left_out = ((features - centre) @ weights - leverage * targets) / (1 - leverage)
    return weights, float(-centre @ weights), float(np.average((left_out > 0) == second, weights=balance))


class Market:
    """Markets of several sizes, each made of the first so many owners' tasks."""

    def __init__(
        self,
        images: ImageSet,
        pools: dict[str, Pools],
        tasks: list[Task],
        sizes: tuple[int, ...],
        generators: dict[str, Generators],
        rkme_steps: int,
    ) -> None:
        self._images, self._generators, self._rkme_steps = images, generators, rkme_steps
        self._indexes = {size: (SpecIndex(), SpecIndex()) for size in sizes}
        weights, biases = [], []
        for key, task in enumerate(tasks):
            features = images.features[task.rows]
            weight, bias, score = fit_model(features, task.second)
            weights.append(weight)
            biases.append(bias)
            specifications = self._specify(task, task.second), specify_features(features, space=SPACE)
            for size in (size for size in sizes if key < size):
                for index, specification in zip(self._indexes[size], specifications, strict=True):
                    index.add(key, specification, needs=PICTURES, score=score, rows=len(task.rows))
        self._weights, self._biases = np.array(weights, np.float32).T, np.array(biases, np.float32)
        self._says_second = {name: self._predict(pool.users).mean(axis=0) for name, pool in pools.items()}

    def search(self, task: Task, sizes: tuple[int, ...], random: np.random.Generator) -> Iterator[dict]:
        """One record for each market size, generator and method."""
        # Outputs map to classes by position, and accuracy is over all the users' rows of the two classes.
        first, second = (self._says_second[name] for name in task.classes)
        accuracy = (1 - task.second.mean()) * (1 - first) + task.second.mean() * second
        on_own_rows = (self._predict(task.rows) == task.second[:, None]).mean(axis=0)
        query = self._specify(task, None)
        for size in sizes:
            for trained_on, method, hits in self._rankings(query, accuracy[:size], random):
                yield {
                    "size": size,
                    "trained_on": trained_on,
                    "method": method,
                    "accuracy": accuracy[hits[0]],
                    "best_of_hits": accuracy[hits].max(),
                    "own_rows_gap": on_own_rows[:size].max() - on_own_rows[hits[0]],
                    "recognised": self._recognises(trained_on, query),
                } | {f"top{k}": (accuracy[:size] > accuracy[hits[0]]).sum() < k for k in range(1, HITS + 1)}

    def _rankings(
        self, query: Specification, accuracy: np.ndarray, random: np.random.Generator
    ) -> Iterator[tuple]:
        full, means_only = self._indexes[len(accuracy)]

        def rank(method: str, cached: CachedGenerator | None = None, index: SpecIndex = full) -> list[int]:
            generators = [cached.generator] if cached else []
            asked = query.model_copy(
                update={"specnet": {each.space: query.specnet[each.space] for each in generators}}
            )
            calibrations = {each.space: each.calibration for each in generators}
            ranking = index.search(asked, HITS, method=method, calibrations=calibrations)
            return [match.key for match in ranking.matches]

        shared = {
            "Random": random.permutation(len(accuracy))[:HITS],
            "Best": np.argsort(-accuracy)[:HITS],
            "RKME": rank("rkme"),
            "Plain mean": rank("summary", index=means_only),
            "Summary": rank("summary"),
        }
        for trained_on, generators in self._generators.items():
            learned = {
                "SpecNet, pixels": rank("specnet", generators.conv),
                "SpecNet, features": rank("specnet", generators.features),
                "Default": rank("auto", generators.features),
            }
            yield from ((trained_on, method, hits) for method, hits in (shared | learned).items())

    def _recognises(self, trained_on: str, query: Specification) -> bool:
        generator = self._generators[trained_on].features.generator
        return generator.calibration.recognises(np.array(query.specnet[generator.space]))

    def _specify(self, task: Task, labels: np.ndarray | None) -> Specification:
        features = self._images.features[task.rows]
        vectors = {
            cached.generator.space: cached.vector(task.rows)
            for generators in self._generators.values()
            for cached in (generators.features, generators.conv)
        }
        rkme = fit_rkme(features, SPACE, gamma=RKME_GAMMA, steps=self._rkme_steps)
        return specify_features(features, labels, space=SPACE, specnet=vectors).model_copy(
            update={"rkme": rkme}
        )

    def _predict(self, rows: np.ndarray) -> np.ndarray:
        return self._images.features[rows] @ self._weights + self._biases > 0
