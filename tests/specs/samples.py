"""Small data sets whose sources differ in known ways."""

import numpy as np
import pandas as pd

from learnmart.data.dataset import as_dataset
from learnmart.search.index import SpecIndex
from learnmart.specs.specify import specify
from tests.harness.encoded import specify_features

CENTRES = np.random.default_rng(0).normal(size=(40, 96)) * 0.07


def patients(site, rows=300, seed=0, ill=0.5):
    """A table and its labels. Each site has its own ages, doses and wards."""
    random = np.random.default_rng([site, seed])
    sick = random.random(rows) < ill
    frame = pd.DataFrame(
        {
            "Age": np.round(random.normal(30 + 15 * site + 5 * sick, 3)),
            "dose": random.lognormal(site + sick, 0.3),
            "pulse": random.normal(70, 8, rows),
            "ward": random.choice([f"ward-{site}", "general"], rows, p=[0.7, 0.3]),
        }
    )
    return frame, np.where(sick, "ill", "well")


def exact_unless_asked(options):
    return {"exact": "epsilon" not in options} | options


def spec_of(X, labels=None, **options):
    return specify(as_dataset(X), labels, **exact_unless_asked(options))


def encoded(counts, seed=0):
    """Unit rows, as an image encoder gives them, and their labels. `counts` maps classes to rows."""
    labels = np.repeat(list(counts), list(counts.values()))
    rows = CENTRES[labels] + np.random.default_rng(seed).normal(size=(len(labels), 96)) * 0.09
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32), labels


def owner(counts, seed=0, **options):
    return specify_features(*encoded(counts, seed), **exact_unless_asked(options))


def user(counts, seed=1000, **options):
    return specify_features(encoded(counts, seed)[0], **exact_unless_asked(options))


def index_of(specifications):
    index = SpecIndex()
    for key, specification in enumerate(specifications):
        index.add(key, specification)
    return index


def keys(ranking):
    return [match.key for match in ranking.matches]
