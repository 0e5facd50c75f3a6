"""Markets whose models know two to five of ten classes, so that many have all of a user's and more."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from benchmarks.specnet.generators import PICTURES, corpus_of, vectors_of
from benchmarks.specnet.kernels import rkme_distances
from benchmarks.specnet.market import RIDGE, default_hits, summary_hits
from benchmarks.specnet.pictures import ImageSet
from benchmarks.specnet.protocol import FEW_ROWS, Setting
from benchmarks.specnet.repeat import GAMMA, Repeat, measure, nearest
from learnmart.search.index import SpecIndex
from learnmart.search.specnet.calibration import calibrate
from learnmart.search.specnet.corpus import draw_shares
from learnmart.search.specnet.fitting import fit_generator
from learnmart.search.specnet.training import DEFAULT_STEPS
from learnmart.specs.rkme.fitting import fit_rkme
from tests.harness.encoded import specify_features


@dataclass(frozen=True)
class WideTask:
    rows: np.ndarray
    labels: np.ndarray  # places among the ten classes


def run_overlap(repeat: Repeat, setting: Setting) -> pd.DataFrame:
    """As `Repeat.run`. Outputs map by name, and a class that a model lacks is always wrong."""
    images, deal = ImageSet(repeat.data, setting.images), repeat.deal(setting.images)
    features, random = images.features(setting.encoder), np.random.default_rng(repeat.seed)
    owned, asked = (list(pools.values()) for pools in deal.pools(setting))
    owners = [_draw(owned, setting.rows[0], setting.skewed, random) for _ in range(setting.sizes[0])]
    users = [
        _draw(asked, rows, setting.skewed, random)
        for rows in (setting.rows[0], FEW_ROWS)
        for _ in range(setting.users)
    ]
    shares = np.array([np.bincount(task.labels, minlength=len(asked)) / len(task.rows) for task in users])
    accuracy = shares @ _recalls(features, owners, asked)

    corpus = corpus_of(images, deal, setting.encoder, "features")
    trained = fit_generator(corpus, steps=DEFAULT_STEPS["features"], seed=repeat.seed)
    generator = calibrate(trained, corpus, repeat.seed)
    own, theirs = np.split(vectors_of(generator, images, [*users, *owners]), [len(users)])
    index = SpecIndex()
    for key, (task, vector) in enumerate(zip(owners, theirs, strict=True)):
        specification = specify_features(
            features[task.rows], task.labels, specnet={generator.space: vector}, exact=True
        )
        index.add(key, specification, needs=PICTURES)
    queries = [specify_features(features[task.rows], exact=True) for task in users]
    by_summary, sides = summary_hits(index, queries), (users, owners)
    embedded = ([fit_rkme(features[task.rows], "features", gamma=GAMMA) for task in side] for side in sides)
    means = ([features[task.rows].mean(axis=0) for task in side] for side in sides)
    found = {
        "Random": nearest(random.random(accuracy.shape)),
        "RKME": nearest(rkme_distances(*embedded)),
        "Plain mean": nearest(cdist(*means)),
        "SpecNet, features": nearest(cdist(own[:, :-1], theirs[:, :-1])),
        "Summary": by_summary,
        "Default": default_hits(index, queries, generator, own, by_summary),
        "Best": nearest(-accuracy),
    }
    groups = np.repeat(["full", "few"], setting.users)
    results = pd.concat(
        measure(accuracy, hits).assign(users=groups, method=name) for name, hits in found.items()
    )
    return (
        results.groupby(["users", "method"], sort=False)
        .mean()
        .reset_index()
        .assign(
            setting=setting.title, size=len(owners), mapping="name", shares=setting.shares, seed=repeat.seed
        )
    )


def _draw(pools: Sequence[np.ndarray], rows: int, skewed: bool, random: np.random.Generator) -> WideTask:
    classes = random.choice(len(pools), random.integers(2, 6), replace=False)
    shares = draw_shares(len(classes), random) if skewed else np.full(len(classes), 1 / len(classes))
    counts = np.ceil(rows * shares).astype(int)
    drawn = [
        random.choice(pools[at], count, replace=False) for at, count in zip(classes, counts, strict=True)
    ]
    return WideTask(np.concatenate(drawn), np.repeat(classes, counts))


def _recalls(features: np.ndarray, owners: Sequence[WideTask], pools: Sequence[np.ndarray]) -> np.ndarray:
    """As (classes, owners), of one ridge regression for each of an owner's classes."""
    recalls, tests = np.zeros((len(pools), len(owners))), [features[rows] for rows in pools]
    for key, task in enumerate(owners):
        classes, rows = np.unique(task.labels), features[task.rows]
        centre, targets = rows.mean(axis=0), (task.labels[:, None] == classes).astype(np.float32)
        rows, prior = rows - centre, targets.mean(axis=0)
        weights = rows.T @ np.linalg.solve(
            rows @ rows.T + RIDGE * np.eye(len(rows), dtype=np.float32), targets - prior
        )
        for place, name in enumerate(classes):
            said = (tests[name] @ weights + prior - centre @ weights).argmax(axis=1)
            recalls[name, key] = np.mean(said == place)
    return recalls
