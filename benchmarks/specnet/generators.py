"""Each repeat's generators, trained once and kept, and the vectors that they give to tasks."""

from collections.abc import Sequence

import numpy as np

from benchmarks.specnet.pictures import ImageSet
from benchmarks.specnet.protocol import Deal, Task
from learnmart.data.schema import Schema
from learnmart.search.specnet.corpus import ClassSet, Corpus, CorpusClass
from learnmart.search.specnet.fitting import fit_generator
from learnmart.search.specnet.training import DEFAULT_STEPS
from learnmart.specs.specnet.generator import Generator
from learnmart.specs.specnet.layout import Network

PICTURES = Schema(kind="image")
TRAINING_TASKS = 100
STEPS = DEFAULT_STEPS | {"conv": 1000}


def corpus_of(images: ImageSet, deal: Deal, encoder: str, network: Network) -> Corpus:
    classes = [CorpusClass.split(rows) for rows in deal.corpus()]
    pixels = images.pixels if network == "conv" else None
    return Corpus(PICTURES, encoder, images.features(encoder), classes, pixels)


def train_on_pairs(corpus: Corpus, seed: int) -> Generator:
    """As the product does, but on the paper's fixed set of pairs."""
    random = np.random.default_rng(seed)
    pairs = [
        tuple(random.choice(len(corpus.classes), 2, replace=False).tolist()) for _ in range(TRAINING_TASKS)
    ]

    class Paired(Corpus):
        def draw_task(self, random: np.random.Generator) -> ClassSet:
            return pairs[int(random.integers(len(pairs)))]

    steps = STEPS["features" if corpus.pixels is None else "conv"]
    paired = Paired(corpus.schema, corpus.encoder_space, corpus.features, corpus.classes, corpus.pixels)
    return fit_generator(paired, steps=steps, seed=seed)


def vectors_of(generator: Generator, images: ImageSet, tasks: Sequence[Task]) -> np.ndarray:
    """One vector for each task. Tasks share pictures, and h runs once for each."""
    features = images.features(generator.encoder_space)
    source = images.pixels if generator.network == "conv" else features
    used = np.unique(np.concatenate([task.rows for task in tasks]))
    traits = np.zeros((len(features), generator.traits(source[:1]).shape[1]), np.float32)
    for batch in np.array_split(used, len(used) // 128 + 1):
        traits[batch] = generator.traits(source[batch])
    return np.array([generator.vector(traits[task.rows], features[task.rows]) for task in tasks])
