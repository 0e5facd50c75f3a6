"""Whether a known row was included, as the AUC of two attacks on an owner's specification. 0.5 is guessing.

The *outsider* has other rows of the same population. The *insider* knows every other row of the owner's,
which is the most that anyone can. Both use the likelihood-ratio test for Gaussian noise. Each
specification is attacked with several of its rows and as many others, until there are `TRIALS` of each.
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
from tests.harness.encoded import specify_features

# An owner's rows in each class. The row in question is of the last.
SIZES = [(10,), (20,), (50,), (200, 10), (100, 100), (500, 500)]
TRIALS, EXACT_TRIALS, MOST_AT_ONCE = 20_000, 2_000, 50


def populations(data: Path) -> Iterator[tuple[str, dict, np.ndarray]]:
    """A title, the space as `specify_features` takes it, and encoded rows."""
    adult = as_dataset(common.load(data, "adult")[:4000].drop(columns=["group", "label"]))
    columns: Encoder = choose_encoder(adult)
    yield "adult, columns", {"space": columns, "inputs": adult.schema}, columns.encode(adult)
    clinc = common.load(data, "clinc").query("label != 'oos'")
    sentences = samples.sentences(data).query("language == @samples.ENGLISH")
    flowers = pd.read_parquet(data / "flowers.parquet")
    for title, frame, name in [
        ("newsgroups", common.load(data, "newsgroups")[:4000], "words"),
        ("clinc", clinc[clinc.label.isin(sorted(set(clinc.label))[::5])], "english"),
        ("topics", sentences, "multilingual"),
        ("topics", sentences, "e5"),
        ("flowers", flowers.assign(image=[each["bytes"] for each in flowers.image]), "siglip"),
        ("pacs", samples.styles(data).sample(600, random_state=0), "dinov2"),
    ]:
        yield f"{title}, {name}", {"space": open_encoder(name)}, samples.vectors(frame, name)
    yield "CIFAR-10, resnet18", {}, common.image_features(data, "cifar10", "test")[0][:4000]


def group_of(published: Specification, label: int) -> int | None:
    labels = published.summary.labels
    return next((labels.index(each) for each in (label, None) if each in labels), None)


def insider(
    published: Specification, owned: np.ndarray, labels: np.ndarray, rows: np.ndarray, is_in: np.ndarray
) -> np.ndarray:
    """A score for each of `rows`, of an attacker who knows all that is `owned` but that row."""
    summary, own = published.summary, group_of(published, labels[-1])
    if own is None:
        return np.zeros(len(rows))
    left, known = summary.means * np.array(summary.counts, float)[:, None], 0
    for label in np.unique(labels):
        if (group := group_of(published, label)) is not None:
            left[group] -= owned[labels == label].sum(axis=0)
            known += np.count_nonzero(labels == label)
    precision, by_count = np.eye(len(left))[own], 0
    if published.privacy:
        precision = np.linalg.inv(privacy_products(np.ones(len(left)), np.array(published.noise), 1))[own]
        by_count = (published.rows - known + is_in - 0.5) / published.noise.rows**2
    # A row that is in was taken off above, but this attacker does not know to.
    return rows @ (precision @ left) + (is_in - 0.5) * precision[own] * np.vecdot(rows, rows) + by_count


def outsider(published: Specification, label: int, rows: np.ndarray, centre, variances, axes) -> np.ndarray:
    if (own := group_of(published, label)) is None:
        return np.zeros(len(rows))
    counts = np.array(published.summary.counts)
    added = privacy_products(counts, np.array(published.noise), 1)[own, own]
    spread = (variances + variances.mean() / 10) / counts[own] + added
    moved, seen = (rows - centre) @ axes / counts[own], (published.summary.means[own] - centre) @ axes
    return (moved * (seen - moved / 2) / spread).sum(axis=1)


def attack(space: dict, rows: np.ndarray, sizes: tuple[int, ...], exact: bool) -> tuple[float, float]:
    random = np.random.default_rng(0)
    known, private = np.array_split(random.permutation(rows), 2)
    variances, axes = np.linalg.eigh(np.cov(known.T))
    model = known.mean(axis=0), variances.astype(np.float32), axes.astype(np.float32)
    labels, at_once = np.repeat(range(len(sizes)), sizes), min(sizes[-1], MOST_AT_ONCE)
    is_in, scores = np.repeat([1, 0], at_once), []
    for _ in range((EXACT_TRIALS if exact else TRIALS) // at_once):
        drawn = private[random.choice(len(private), len(labels) + at_once, replace=False)]
        owned, asked = drawn[: len(labels)], drawn[-2 * at_once :]
        published = specify_features(owned, labels, task="classification", exact=exact, **space)
        by_outsider = outsider(published, labels[-1], asked, *model)
        scores.append([by_outsider, insider(published, owned, labels, asked, is_in)])
    return tuple(roc_auc_score(np.tile(is_in, len(scores)), each) for each in np.hstack(scores))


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
        if 2 * (sum(sizes) + min(sizes[-1], MOST_AT_ONCE)) <= len(rows)
    ]
    attacks = [f"{who}, {mode}" for mode in ("exact", "default") for who in ("outsider", "insider")]
    return pd.DataFrame(lines, columns=["data", "rows by class", *attacks])
