"""How often `fits` is true for users whose source is in the market, and for users whose source is not.

`--tuning` runs the other tasks on which the thresholds were chosen.
"""

import functools
import itertools
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

from benchmarks import common, modes
from learnmart.data.dataset import as_dataset
from learnmart.data.schema import Schema
from learnmart.encoders.base import Encoder
from learnmart.encoders.registry import choose_encoder, open_encoder
from learnmart.errors import LearnmartWarning
from learnmart.search.index import Match, SpecIndex
from tests.harness.encoded import specify_features

USERS = ("own", "unrelated", "sibling")
USER_ROWS = (30, 200, 400)
OWNER_ROWS = (100, 200, 1000)
# Tiny-ImageNet's look-alikes of CIFAR-10's classes are not unrelated to them.
LOOK_ALIKES = (
    "chihuahua",
    "poodle",
    "cat",
    "frog",
    "goose",
    "wagon",
    "limousine",
    "gondola",
    "bus",
    "bighorn",
)


@dataclass
class Source:
    """Encoded rows that one owner, or one user, might have."""

    rows: np.ndarray
    labels: np.ndarray


@dataclass
class Family:
    """Sources of one sort, of which a market holds some, and rows of other sorts altogether."""

    inputs: Schema | None
    space: Encoder | str
    split: Callable[[np.random.Generator], tuple[Sequence[Source], Sequence[Source]]]
    strangers: Sequence[np.ndarray]


def halves(sources: Sequence[Source]):
    def split(random):
        order = random.permutation(len(sources))
        return ([sources[at] for at in part] for part in np.array_split(order, 2))

    return split


def class_pairs(rows: np.ndarray, labels: np.ndarray):
    """Up to ten classes go to the market and as many others stay out; every pair of either is a source."""

    def split(random):
        for classes in np.array_split(random.permutation(np.unique(labels))[:20], 2):
            pairs = list(itertools.combinations(classes, 2))
            members = (
                np.flatnonzero(np.isin(labels, pairs[at])) for at in random.permutation(len(pairs))[:15]
            )
            yield [Source(rows[each], labels[each]) for each in members]

    return split


def table_family(frame: pd.DataFrame, other: pd.DataFrame) -> Family:
    """Strangers have the same column names: noise, moved columns, other units, and another table's values."""
    random = np.random.default_rng(0)
    table = frame.drop(columns=["group", "label"])
    data = as_dataset(table)
    encoder = choose_encoder(data)
    sample, numeric = table.head(1000), table.select_dtypes("number").columns
    noise, scaled = sample.copy(), sample.copy()
    for name, values in sample.items():
        if name in numeric:
            noise[name] = random.uniform(values.min(), values.max(), len(values))
        else:
            noise[name] = random.choice(values.dropna().unique(), len(values))
    scaled[numeric] = sample[numeric] * 10
    moved = sample.rename(columns=dict(zip(numeric, np.roll(numeric, 1), strict=True)))
    foreign = sample.copy()
    foreign[numeric] = np.resize(other.select_dtypes("number").to_numpy().T, (len(numeric), len(other))).T[
        random.integers(len(other), size=len(sample))
    ]
    groups = [rows.head(2500) for _, rows in frame.groupby("group") if len(rows) >= 100]
    sources = [Source(encoder.encode(as_dataset(rows)), rows.label.to_numpy()) for rows in groups]
    strangers = [encoder.encode(as_dataset(each)) for each in (noise, moved, scaled, foreign)]
    return Family(data.schema, encoder.space, halves(sources), strangers)


def families(folder: Path, tuning: bool) -> Iterator[tuple[str, Family]]:
    def bundled(load):
        frame = load(as_frame=True).frame.rename(columns={"target": "label"})
        return frame.assign(group=0).sample(frac=1, random_state=0)

    cancer = bundled(datasets.load_breast_cancer)
    if tuning:
        digits = bundled(datasets.load_digits)
        yield "adult", table_family(common.load(folder, "adult"), cancer)
        yield "digits", table_family(digits.assign(group=digits.label // 2), cancer)
        yield "breast cancer", table_family(cancer, digits)
    else:
        for name in ("heart", "gas_drift", "beijing_pm25"):
            yield name, table_family(common.load(folder, name), cancer)

    text = Schema(kind="text")
    encoder = open_encoder("words")
    posts, reviews, mails = (common.load(folder, name) for name in ("newsgroups", "amazon", "spam"))
    posts = posts[posts.label.isin(sorted(set(posts.label))[tuning::2])]
    posts, reviews, mails = (
        each.assign(vector=list(encoder.encode(as_dataset(each.text)))) for each in (posts, reviews, mails)
    )

    def grouped(frame, by):
        return [Source(np.stack(rows.vector), rows.label.to_numpy()) for _, rows in frame.groupby(by)]

    topics, domains, inboxes = grouped(posts, "label"), grouped(reviews, "domain"), grouped(mails, "user")
    pairs = class_pairs(np.stack(posts.vector), posts.label.to_numpy(str))
    yield "newsgroups", Family(text, encoder.space, pairs, [each.rows for each in domains + inboxes[:2]])
    if not tuning:
        yield "amazon", Family(text, encoder.space, halves(domains), [each.rows for each in topics])
        yield "spam", Family(text, encoder.space, halves(inboxes), [each.rows for each in topics + domains])

    image = Schema(kind="image")
    tiny, names = common.image_features(folder, "tiny-imagenet")
    cifar, cifar_names = common.image_features(folder, "cifar10", "test")
    alike = [name for name in np.unique(names) if any(word in name.lower() for word in LOOK_ALIKES)]
    halved = np.setdiff1d(names, alike)[tuning::2]
    unlike = [tiny[np.isin(names, pair)] for pair in zip(halved[::2], halved[1::2], strict=False)]
    things = [cifar[np.isin(cifar_names, pair)] for pair in np.unique(cifar_names).reshape(2, -1).T]
    chosen = np.isin(names, halved)
    yield "tiny-imagenet", Family(image, "features", class_pairs(tiny[chosen], names[chosen]), things)
    if not tuning:
        yield "cifar10", Family(image, "features", class_pairs(cifar, cifar_names), unlike)


def draw(source: Source, rows: int, random: np.random.Generator, skewed: bool) -> np.ndarray:
    """A user's rows. When skewed, each class is kept at its own rate between 10% and 100%."""
    odds = np.ones(len(source.rows))
    if skewed and source.labels.dtype.kind != "f":
        codes, classes = pd.factorize(source.labels)
        odds = random.uniform(0.1, 1, len(classes))[codes]
    return source.rows[random.choice(len(odds), min(rows, len(odds)), replace=False, p=odds / odds.sum())]


def trials(family: Family, seed: int, mode: str) -> Iterator[tuple[str, int, int, list[Match]]]:
    """For each user of one market: who they are, the rows of each owner and their own, and their hits."""
    random, owner_rows = np.random.default_rng(seed), OWNER_ROWS[seed % len(OWNER_ROWS)]
    exact_owners, exact_users = modes.MODES[mode]
    specify = functools.partial(specify_features, space=family.space, inputs=family.inputs)
    inside, outside = family.split(random)
    index, users = SpecIndex(), []
    for key, source in enumerate(inside):
        owned, left = np.split(random.permutation(len(source.rows)), [min(owner_rows, len(source.rows) // 2)])
        index.add(key, specify(source.rows[owned], source.labels[owned], exact=exact_owners))
        users.append(("own", Source(source.rows[left], source.labels[left])))
    users += [("sibling", source) for source in outside]
    users += [("unrelated", Source(rows, np.zeros(len(rows)))) for rows in family.strangers]
    for (who, source), rows in itertools.product(users, USER_ROWS):
        query = specify(draw(source, rows, random, skewed=bool(seed % 2)), exact=exact_users)
        yield who, owner_rows, rows, index.search(query, 10).matches


def rates(name: str, family: Family, repeats: int) -> list[dict]:
    """The share of each sort of user who is told that a hit fits, and of own users told that all differ.

    The rows are the most that a side has: a small source gives each side half of its own.
    """
    lines = []
    for mode in modes.MODES:
        told = defaultdict(lambda: defaultdict(list))
        for seed in range(repeats):
            for who, owner_rows, rows, matches in trials(family, seed, mode):
                told[owner_rows, rows][who].append(any(match.fits for match in matches))
                if who == "own":
                    hopeful = any(match.fits or match.reason.startswith("Too few") for match in matches)
                    told[owner_rows, rows]["own, told that it differs"].append(not hopeful)
        for (owner_rows, rows), said in sorted(told.items()):
            line = {"market": name, "mode": mode, "owner's rows": owner_rows, "user's rows": rows}
            lines.append(line | {who: float(np.mean(each)) for who, each in said.items()})
    return lines


def main() -> None:
    arguments = common.parser(__doc__)
    arguments.add_argument("--repeats", type=int, default=12)
    arguments.add_argument("--tuning", action="store_true")
    options = arguments.parse_args()
    modes.repeat_the_noise()
    warnings.simplefilter("ignore", LearnmartWarning)
    found = families(options.data, options.tuning)
    table = pd.DataFrame([line for name, family in found for line in rates(name, family, options.repeats)])
    modes.show(table, None if options.tuning else "fits")
    sizes = table.drop(columns="market").groupby(["mode", "owner's rows", "user's rows"], sort=False)
    modes.show(sizes.mean().reset_index(), None)


if __name__ == "__main__":
    main()
