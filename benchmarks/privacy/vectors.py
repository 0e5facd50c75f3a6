"""The noised SpecNet vector: how often it finds the user's pair of CIFAR-10 classes, and what it gives away.

Shares are skewed, and both sides are noised. The attacker knows every other row, and so both exact vectors.
"""

import argparse
import itertools

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from benchmarks import common
from learnmart.data.schema import Schema
from learnmart.search.specnet.corpus import Corpus, sort_into_classes
from learnmart.search.specnet.fitting import fit_generator
from learnmart.specs.privacy import DEFAULT_EPSILON, SUMS_SHARE, Noise
from tests.harness.encoded import specify_features

ROWS, TRIALS = (200, 750, 2000), 400


def table(options: argparse.Namespace) -> pd.DataFrame:
    features, labels = common.image_features(options.data, "cifar10")
    random = np.random.default_rng(0)
    used, classes = sort_into_classes(labels.astype(object), None, 1000, random)
    generator = fit_generator(Corpus(Schema(kind="image"), "features", features[used], classes), steps=400)
    traits, fresh = generator.traits(features), np.setdiff1d(np.arange(len(labels)), used)
    pools = [fresh[labels[fresh] == name] for name in np.unique(labels)]
    pairs = list(itertools.combinations(pools, 2))

    def draw(pair, size: int) -> np.ndarray:
        first = round(size * random.uniform(0.1, 0.9))
        return np.concatenate(
            [random.choice(*each, replace=False) for each in zip(pair, (first, size - first), strict=True)]
        )

    def vector(rows: np.ndarray, exact: bool) -> np.ndarray:
        if exact:
            return generator.vector(traits[rows], features[rows])[:-1]
        noise = Noise(DEFAULT_EPSILON, rows.tobytes())
        return generator.vector_for(specify_features(features[rows]), traits[rows], noise, SUMS_SHARE / 2)[
            :-1
        ]

    def attack(size: int, included: bool, exact: bool) -> float:
        rows = draw(pairs[0], size + 1)
        without, with_it = vector(rows[:-1], True), vector(rows, True)
        return (vector(rows if included else rows[:-1], exact) - (without + with_it) / 2) @ (
            with_it - without
        )

    lines, included = [], np.arange(TRIALS) % 2 == 1
    for size, exact in itertools.product(ROWS, (True, False)):
        owners, *users = ([vector(draw(pair, size), exact) for pair in pairs] for _ in range(4))
        found = np.mean([cdist(each, owners).argmin(axis=1) == np.arange(len(pairs)) for each in users])
        auc = roc_auc_score(included, [attack(size, each, exact) for each in included])
        lines.append([size, "exact" if exact else "default", float(found), auc])
    return pd.DataFrame(lines, columns=["rows", "noise", "own pair first", "membership AUC"])
