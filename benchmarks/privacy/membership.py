"""Whether a known row was included, as the AUC of two attacks on an owner's specification. 0.5 is guessing.

The *outsider* has other rows of the same population. The *insider* knows every other row of the owner's,
which is the most that anyone can. Both use the likelihood-ratio test for Gaussian noise.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks import common
from benchmarks.spaces import samples
from learnmart.data.dataset import as_dataset
from learnmart.encoders.base import Encoder
from learnmart.encoders.registry import choose_encoder, open_encoder
from learnmart.search.noise import privacy_products
from learnmart.specs.specification import Specification
from learnmart.specs.specify import specify_features

# An owner's rows in each class. The row in question is of the last.
SIZES = [(10,), (20,), (50,), (200, 10), (100, 100), (500, 500)]
TRIALS = 1000


def populations(data: Path) -> Iterator[tuple[str, dict, np.ndarray]]:
    """A title, the space as `specify_features` takes it, and encoded rows."""
    adult = as_dataset(common.load(data, "adult")[:4000].drop(columns=["group", "label"]))
    columns: Encoder = choose_encoder(adult)
    yield "adult, columns", {"space": columns, "inputs": adult.schema}, columns.encode(adult)
    clinc = common.load(data, "clinc").query("label != 'oos'")
    for title, frame, name in [
        ("newsgroups", common.load(data, "newsgroups")[:4000], "words"),
        ("clinc", clinc[clinc.label.isin(sorted(set(clinc.label))[::5])], "english"),
        ("topics", samples.sentences(data).query("language == @samples.ENGLISH"), "multilingual"),
        ("pacs", samples.styles(data).sample(600, random_state=0), "dinov2"),
    ]:
        yield f"{title}, {name}", {"space": open_encoder(name)}, samples.vectors(frame, name)
    yield "CIFAR-10, resnet18", {}, common.image_features(data, "cifar10", "test")[0][:4000]


def group_of(published: Specification, label: int) -> int | None:
    labels = published.summary.labels
    return next((labels.index(each) for each in (label, None) if each in labels), None)


def insider(published: Specification, others: np.ndarray, labels: np.ndarray, row: np.ndarray) -> float:
    summary, own = published.summary, group_of(published, labels[-1])
    if own is None:
        return 0.0
    left, known = summary.means * np.array(summary.counts, float)[:, None], 0
    for label in np.unique(labels):
        if (group := group_of(published, label)) is not None:
            left[group] -= others[labels == label].sum(axis=0)
            known += np.count_nonzero(labels == label)
    if published.privacy is None:
        return float(row @ left[own] - row @ row / 2)
    precision = np.linalg.inv(privacy_products(np.ones(len(left)), np.array(published.noise), 1))[own]
    by_count = (published.rows - known - 0.5) / published.noise.rows**2
    return float(row @ (precision @ left) - precision[own] * row @ row / 2 + by_count)


def outsider(published: Specification, label: int, row: np.ndarray, centre, variances, axes) -> float:
    if (own := group_of(published, label)) is None:
        return 0.0
    counts = np.array(published.summary.counts)
    added = privacy_products(counts, np.array(published.noise), 1)[own, own]
    spread = (variances + variances.mean() / 10) / counts[own] + added
    moved, seen = (row - centre) @ axes / counts[own], (published.summary.means[own] - centre) @ axes
    return float((moved * (seen - moved / 2) / spread).sum())


def attack(space: dict, rows: np.ndarray, sizes: tuple[int, ...], exact: bool) -> tuple[float, float]:
    random = np.random.default_rng(0)
    known, private = np.array_split(random.permutation(rows), 2)
    model = known.mean(axis=0), *np.linalg.eigh(np.cov(known.T))
    labels, included, scores = np.repeat(range(len(sizes)), sizes), np.arange(TRIALS) % 2, []
    for is_in in included:
        drawn = private[random.choice(len(private), len(labels) + 1, replace=False)]
        own = len(labels) + is_in
        published = specify_features(
            drawn[:own], np.append(labels, labels[-1])[:own], task="classification", exact=exact, **space
        )
        scores.append(
            (
                outsider(published, labels[-1], drawn[-1], *model),
                insider(published, drawn[:-1], labels, drawn[-1]),
            )
        )
    return tuple(roc_auc_score(included, each) for each in np.transpose(scores))


def table(options: argparse.Namespace) -> pd.DataFrame:
    lines = [
        [
            title,
            " + ".join(map(str, sizes)),
            *attack(space, rows, sizes, True),
            *attack(space, rows, sizes, False),
        ]
        for title, space, rows in populations(options.data)
        for sizes in SIZES
        if 2 * sum(sizes) < len(rows)
    ]
    attacks = [f"{who}, {mode}" for mode in ("exact", "default") for who in ("outsider", "insider")]
    return pd.DataFrame(lines, columns=["data", "rows by class", *attacks])
