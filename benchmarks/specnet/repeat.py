"""One repeat of one setting: build the market, and measure each method's hits for its users."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from benchmarks.specnet.generators import corpus_of, train_on_pairs, vectors_of
from benchmarks.specnet.kernels import kernel_mean_distances, rkme_distances
from benchmarks.specnet.market import HITS, Mapping, Market, default_hits, summary_hits
from benchmarks.specnet.pictures import ImageSet
from benchmarks.specnet.protocol import FEW_ROWS, Deal, Setting, Task, draw_tasks
from learnmart.search.specnet.calibration import calibrate
from learnmart.specs.rkme.fitting import fit_rkme
from learnmart.specs.specification import Specification
from learnmart.specs.specnet.generator import Generator
from learnmart.storage import write_whole

OUT_OF_DOMAIN = "Out of domain"
# Of 0.5 (the product's), 1, 2, 4 and 8, the best on average on the tuning classes.
GAMMA = 2.0
RKME_STEPS = 150


@dataclass(frozen=True)
class Repeat:
    data: Path
    seed: int
    kept: Path  # where its generators are kept

    def deal(self, name: str) -> Deal:
        return Deal.of(name, ImageSet(self.data, name).labels, self.seed)

    def generator(self, name: str, encoder: str, learner: str) -> Generator:
        # The network on pixels is trained once, and calibrated against the summary of thumbnails.
        encoder, network = ("pixels", "conv") if learner == "pixels" else (encoder, "features")
        path = self.kept / f"{name}-{encoder}-{learner}-{self.seed}.safetensors"
        if not path.exists():
            images = ImageSet(self.data, name)
            corpus = corpus_of(images, self.deal(name), encoder, network)
            trained = train_on_pairs(corpus, self.seed)
            write_whole(path, calibrate(trained, corpus, self.seed).to_bytes())
        return Generator.from_bytes(path.read_bytes())

    def run(self, setting: Setting) -> pd.DataFrame:
        """Means over the users, for each size, generator, method and way of mapping outputs."""
        images = ImageSet(self.data, setting.images)
        random = np.random.default_rng([self.seed, zlib.crc32(setting.images.encode()), setting.unseen])
        owned, asked = self.deal(setting.images).pools(setting)
        owners = draw_tasks(owned, max(setting.sizes), setting.rows, setting.skewed, random)
        groups = {"full": setting.rows} | ({"few": (FEW_ROWS, FEW_ROWS)} if setting.few_rows_too else {})
        users = [
            task
            for rows in groups.values()
            for task in draw_tasks(asked, setting.users, rows, setting.skewed, random)
        ]
        market = Market(owners, images.features(setting.encoder), images.features("resnet18"))
        accuracies = market.accuracies(users, asked)
        frames = [
            measure(accuracies[mapping][:, :size], hits).assign(
                users=np.repeat(list(groups), setting.users),
                setting=title,
                size=size,
                mapping=mapping,
                method=method,
            )
            for title, size, mapping, method, hits in self._hits(setting, market, users, accuracies, random)
        ]
        means = (
            pd.concat(frames).groupby(["setting", "users", "size", "mapping", "method"], sort=False).mean()
        )
        return means.reset_index().assign(shares=setting.shares, seed=self.seed)

    def _hits(
        self,
        setting: Setting,
        market: Market,
        users: Sequence[Task],
        accuracies: dict[Mapping, np.ndarray],
        random: np.random.Generator,
    ) -> Iterator[tuple[str, int, Mapping, str, np.ndarray]]:
        images, queries = ImageSet(self.data, setting.images), market.queries(users)
        trained_on = dict(zip((setting.title, OUT_OF_DOMAIN), setting.trained_on, strict=False))
        generators = {
            (title, learner): self.generator(name, setting.encoder, learner)
            for title, name in trained_on.items()
            for learner in setting.learners
        }
        vectors = {
            key: np.split(vectors_of(generator, images, [*users, *market.owners]), [len(users)])
            for key, generator in generators.items()
        }
        learned = {key: cdist(own[:, :-1], theirs[:, :-1]) for key, (own, theirs) in vectors.items()}
        offered = {generator.space: vectors[key][1] for key, generator in generators.items()}
        shared = _baselines(setting, images.features(setting.encoder), market, users, queries)
        shared["Random"] = random.random((len(users), len(market.owners)))

        for mapping, accuracy in accuracies.items():
            # Names are no part of the paper's protocol, so they get only the first size.
            sizes, distances = setting.sizes[: 1 if mapping == "name" else None], shared | {"Best": -accuracy}
            for size, index in market.indexes(sizes, mapping, offered):
                by_summary = summary_hits(index, queries)
                common = {name: nearest(each[:, :size]) for name, each in distances.items()}
                for title in trained_on:
                    found = common | {"Summary": by_summary}
                    for learner in setting.learners:
                        generator, (own, _) = generators[title, learner], vectors[title, learner]
                        found[f"SpecNet, {learner}"] = nearest(learned[title, learner][:, :size])
                        if generator.encoder_space == setting.encoder:
                            method = "Default" if learner == "features" else f"Default, {learner}"
                            found[method] = default_hits(index, queries, generator, own, by_summary)
                    yield from ((title, size, mapping, method, hits) for method, hits in found.items())


def _baselines(
    setting: Setting,
    features: np.ndarray,
    market: Market,
    users: Sequence[Task],
    queries: Sequence[Specification],
) -> dict[str, np.ndarray]:
    """Distances as (users, owners)."""
    own, theirs = (
        np.array([each.summary.mean for each in side]) for side in (queries, market.specifications)
    )
    distances = {"Plain mean": cdist(own, theirs)}
    if setting.kernel_mean:
        distances["Kernel mean"] = kernel_mean_distances(features, users, market.owners, GAMMA)
    if setting.rkme:
        sides = (
            [fit_rkme(features[task.rows], setting.encoder, gamma=GAMMA, steps=RKME_STEPS) for task in side]
            for side in (users, market.owners)
        )
        distances["RKME"] = rkme_distances(*sides)
    return distances


def nearest(distances: np.ndarray) -> np.ndarray:
    return np.argsort(distances, axis=1, kind="stable")[:, :HITS]


def measure(accuracy: np.ndarray, hits: np.ndarray) -> pd.DataFrame:
    found = np.take_along_axis(accuracy, hits, axis=1)
    better = (accuracy > found[:, :1] + 1e-9).sum(axis=1)
    return pd.DataFrame(
        {"accuracy": found[:, 0], "best_of_hits": found.max(axis=1)}
        | {f"top{k}": better < k for k in range(1, HITS + 1)}
    )
