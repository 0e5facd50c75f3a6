"""How often `fits` is true for users whose source is in the market, and for users whose source is not.

`--tuning` runs the other tasks on which the thresholds were chosen.
"""

import itertools
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

from benchmarks import common
from learnmart.data.dataset import as_dataset
from learnmart.data.schema import Schema
from learnmart.encoders.base import Encoder
from learnmart.encoders.registry import choose_encoder, open_encoder
from learnmart.errors import LearnmartWarning, PrivacyError
from learnmart.search.index import SpecIndex
from learnmart.specs.specification import Specification
from learnmart.specs.specify import specify_features

USERS = ("own", "unrelated", "sibling")
USER_ROWS = (30, 100, 400)
OWNER_ROWS = (100, 300, 1000)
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


def trials(
    family: Family, repeats: int, epsilon: float | None = None
) -> Iterator[tuple[str, int, SpecIndex, Specification]]:
    """Who the user is, their rows, a market and their query."""

    def specify(rows, labels=None):
        return specify_features(rows, labels, space=family.space, inputs=family.inputs, epsilon=epsilon)

    for seed in range(repeats):
        random = np.random.default_rng(seed)
        inside, outside = family.split(random)
        index, users = SpecIndex(), []
        for key, source in enumerate(inside):
            order = random.permutation(len(source.rows))
            owned, left = np.split(
                order, [min(1000 if epsilon else random.choice(OWNER_ROWS), len(order) // 2)]
            )
            try:
                index.add(key, specify(source.rows[owned], source.labels[owned]))
            except PrivacyError:
                continue
            users.append(("own", Source(source.rows[left], source.labels[left])))
        users += [("sibling", source) for source in outside]
        users += [("unrelated", Source(rows, np.zeros(len(rows)))) for rows in family.strangers]
        for (who, source), rows in itertools.product(users, (1000,) if epsilon else USER_ROWS):
            try:
                yield who, rows, index, specify(draw(source, rows, random, skewed=bool(seed % 2)))
            except PrivacyError:
                continue


def main() -> None:
    arguments = common.parser(__doc__)
    arguments.add_argument("--repeats", type=int, default=20)
    arguments.add_argument("--tuning", action="store_true")
    arguments.add_argument("--epsilon", type=float, help="noise both sides, with up to 1,000 rows each")
    options = arguments.parse_args()
    warnings.simplefilter("ignore", LearnmartWarning)
    sizes = (1000,) if options.epsilon else USER_ROWS
    columns = list(itertools.product(USERS, sizes))
    table, totals = [], defaultdict(list)
    for name, family in families(options.data, options.tuning):
        verdicts = defaultdict(list)
        for who, rows, index, query in trials(family, options.repeats, options.epsilon):
            verdicts[who, rows].append(any(match.fits for match in index.search(query, 10).matches))
            totals[family.inputs.kind, who].append(verdicts[who, rows][-1])
        table.append([name, *(np.mean(verdicts[each]) if verdicts[each] else "" for each in columns)])
    print(common.markdown_table(["Market", *(f"{who}, {rows} rows" for who, rows in columns)], table), "\n")
    summary = [
        [
            kind,
            *(
                f"{np.mean(found):.3f} of {len(found):,}"
                for who, _ in columns[:: len(sizes)]
                for found in [totals[kind, who]]
            ),
        ]
        for kind in ("table", "text", "image")
    ]
    print(common.markdown_table(["Kind", "own", "unrelated", "sibling"], summary))


if __name__ == "__main__":
    main()
