"""Mixtures without labels, on the two protocols that the `learnware` package publishes.

`--tuning` runs the other tasks on which the settings were chosen.
"""

import itertools
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import common, modes
from benchmarks.environment import use_light_encoders
from learnmart.adapt.mixture import all_classes
from learnmart.adapt.mixture_steps import add_word_scores
from learnmart.data.dataset import as_dataset
from learnmart.data.schema import Schema, label_key
from learnmart.encoders.registry import choose_encoder
from learnmart.errors import LearnmartWarning
from learnmart.models.blueprint import Blueprint
from learnmart.models.program import run_programs
from learnmart.search.index import SpecIndex
from learnmart.search.routing import Router
from learnmart.specs.specification import Specification
from tests.harness.encoded import claims_on, specify_features

METHODS = [
    "Market mean",
    "Best single",
    "First hit",
    "Averaging",
    "Job selector",
    "Default, no query",
    "Default",
    "Members",
]
SUPERCLASSES = ["comp", "rec", "sci", "talk", "misc"]


@dataclass
class Trial:
    """A market and its users. `outputs` holds each model's probabilities for every test row."""

    inputs: Schema
    space: str
    owners: dict[bool, list[Specification]]  # by whether they are exact
    outputs: list[np.ndarray]
    classes: list[list[str]]
    encoded: np.ndarray
    truth: np.ndarray
    users: list[np.ndarray]
    routed: np.ndarray | None = None
    """The test rows as a mixture's steps encode them, where that differs from `encoded`."""


def build(inputs, space, encoded, features, labels, owners, users, learner) -> Trial:
    """Train a model on each owner's rows. `owners` and `users` are positions, and share no row."""
    test = np.unique(np.concatenate(users))
    models = [learner().fit(features[rows], labels[rows]) for rows in owners]
    return Trial(
        inputs,
        space,
        {
            exact: [
                specify_features(encoded[rows], labels[rows], space=space, inputs=inputs, exact=exact)
                for rows in owners
            ]
            for exact in (True, False)
        },
        [model.predict_proba(features[test]).astype(np.float32) for model in models],
        [model.classes_.tolist() for model in models],
        encoded[test],
        labels[test],
        [np.searchsorted(test, rows) for rows in users],
    )


def picture_trial(folder: Path, name: str, owner_rows: int, user_rows: int, seed: int) -> Trial:
    random = np.random.default_rng(seed)
    parts = [common.image_features(folder, name, split) for split in ("train", "test")]
    features, labels = (np.concatenate(each) for each in zip(*parts, strict=True))
    is_test = np.arange(len(labels)) >= len(parts[0][1])
    classes = random.choice(np.unique(labels), 10, replace=False)

    def draw(among: np.ndarray, rows: int, shares: list[float]) -> np.ndarray:
        chosen = zip(random.permutation(classes), shares, strict=False)
        pools = [(np.flatnonzero(among & (labels == label)), round(rows * share)) for label, share in chosen]
        return np.concatenate([random.choice(pool, count, replace=False) for pool, count in pools])

    owners = [draw(~is_test, owner_rows, [0.4, 0.4, 0.1, 0.1]) for _ in range(50)]
    users = [draw(is_test, user_rows, [0.3, 0.3, 0.1, 0.1, 0.1, 0.1]) for _ in range(100)]
    inputs, learner = Schema(kind="image"), partial(LogisticRegression, C=10, max_iter=500)
    return build(inputs, name, features, features, labels, owners, users, learner)


def text_trial(texts, labels, groups, is_test, owner_groups: int, user_groups: int, seed: int) -> Trial:
    random = np.random.default_rng(seed)
    data = as_dataset(texts)
    encoder = choose_encoder(data)
    names = sorted(set(groups))
    owners = []
    for chosen in itertools.islice(itertools.cycle(itertools.combinations(names, owner_groups)), 50):
        rows = np.flatnonzero(~is_test & np.isin(groups, chosen))
        owners.append(random.choice(rows, len(rows) // 2, replace=False))
    users = [
        np.flatnonzero(is_test & np.isin(groups, each)) for each in itertools.combinations(names, user_groups)
    ]
    counter = CountVectorizer(stop_words="english", min_df=3).fit(texts[~is_test])
    words = counter.transform(texts)

    def learner():
        return make_pipeline(TfidfTransformer(), MultinomialNB(alpha=0.1))

    trial = build(data.schema, encoder.space, encoder.encode(data), words, labels, owners, users, learner)
    blueprint, size = Blueprint(), encoder.dimensions
    routed = add_word_scores(
        blueprint, [counter.get_feature_names_out()], encoder, np.eye(size), np.zeros(size)
    )
    test = data.take(np.unique(np.concatenate(users)))
    trial.routed = np.concatenate(run_programs([blueprint.program(routed)], test, "Routing")[0])
    return trial


def newsgroups_trial(folder: Path, seed: int, *, regrouped: bool = False) -> Trial:
    posts = common.load(folder, "newsgroups")
    groups = posts.label.str.partition(".")[0]
    groups = groups.where(groups.isin(SUPERCLASSES), "misc").to_numpy(str)
    if regrouped:
        groups = np.random.default_rng(seed).permutation(20)[posts.label.factorize()[0]] % 5
    return text_trial(
        posts.text, posts.label.to_numpy(str), groups, (posts.split == "test").to_numpy(), 3, 2, seed
    )


def amazon_trial(folder: Path, seed: int) -> Trial:
    reviews = common.load(folder, "amazon", seed)
    is_test = np.arange(len(reviews)) % 3 == 0
    return text_trial(
        reviews.text, reviews.label.to_numpy(str), reviews.domain.to_numpy(str), is_test, 1, 2, seed
    )


def gas_trial(folder: Path, seed: int) -> Trial:
    frame = common.load(folder, "gas_drift", seed)
    data = as_dataset(frame.drop(columns=["group", "label"]))
    encoder, is_test = choose_encoder(data), np.arange(len(frame)) % 2 == 0
    names = sorted(set(frame.group))
    owners = [np.flatnonzero(~is_test & (frame.group == name)) for name in names]
    users = [np.flatnonzero(is_test & frame.group.isin(each)) for each in itertools.combinations(names, 3)]

    def learner():
        return make_pipeline(StandardScaler(), LogisticRegression(C=10, max_iter=300))

    features, labels = data.frame.to_numpy(), frame.label.to_numpy(str)
    return build(data.schema, encoder.space, encoder.encode(data), features, labels, owners, users, learner)


def share_out(claims: np.ndarray, weights: np.ndarray, rule: str) -> np.ndarray:
    """`Mixture.responsibilities`, from cached claims."""
    if rule == "average":
        return np.tile(weights, (len(claims), 1))
    posterior = claims + np.log(weights)
    return np.eye(len(weights))[posterior.argmax(axis=1)] if rule == "route" else softmax(posterior, axis=1)


def combine(outputs, classes, says: np.ndarray, odds) -> np.ndarray:
    """`Mixture.predict_proba` up to a factor for each row, from cached outputs."""
    places = {label_key(label): place for place, label in enumerate(all_classes(classes))}
    total = np.zeros((len(says), len(places)))
    for output, own, say in zip(outputs, classes, says.T, strict=True):
        total[:, [places[label_key(label)] for label in own]] += output * say[:, None]
    return total * [odds.get(key, 1.0) for key in places]


def evaluate(trial: Trial, exact: bool) -> Iterator[list[float]]:
    """One row of `METHODS` for each user."""
    index = SpecIndex()
    for key, specification in enumerate(trial.owners[exact]):
        index.add(key, specification)
    right = np.array(
        [
            np.array(own)[out.argmax(axis=1)] == trial.truth
            for out, own in zip(trial.outputs, trial.classes, strict=True)
        ]
    )
    for rows in trial.users:
        encoded = trial.encoded[rows]
        query = specify_features(encoded, space=trial.space, inputs=trial.inputs, exact=exact)
        ranking = index.search(query, 1)
        keys, weights = map(np.array, zip(*ranking.mixture, strict=True))
        router = Router.of([trial.owners[exact][key] for key in keys], trial.inputs)
        claims, odds = (
            claims_on(router, encoded if trial.routed is None else trial.routed[rows]),
            router.class_odds(query, weights),
        )
        outputs, classes = [trial.outputs[key][rows] for key in keys], [trial.classes[key] for key in keys]
        single, mixed, names = right[:, rows].mean(axis=1), [], np.array(all_classes(classes))
        for rule, used in [("average", {}), ("route", {}), ("auto", {}), ("auto", odds)]:
            combined = combine(outputs, classes, share_out(claims, weights, rule), used)
            mixed.append((names[combined.argmax(axis=1)] == trial.truth[rows]).mean())
        yield [single.mean(), single.max(), single[ranking.matches[0].key], *mixed, len(keys)]


PUBLISHED = {
    "CIFAR-10": lambda folder, seed: picture_trial(folder, "cifar10", 12_000, 3_000, seed),
    "20 Newsgroups": newsgroups_trial,
}
TUNING = {
    "Tiny-ImageNet": lambda folder, seed: picture_trial(folder, "tiny-imagenet", 1_000, 160, seed),
    "Newsgroups in random superclasses": partial(newsgroups_trial, regrouped=True),
    "Amazon": amazon_trial,
    "gas_drift": gas_trial,
}


def main() -> None:
    use_light_encoders()
    modes.repeat_the_noise()
    arguments = common.parser(__doc__)
    arguments.add_argument("--repeats", type=int, default=3)
    arguments.add_argument("--tuning", action="store_true")
    arguments.add_argument("--only", help="the name of one protocol")
    options = arguments.parse_args()
    warnings.simplefilter("ignore", LearnmartWarning)
    table = []
    for name, make in (TUNING if options.tuning else PUBLISHED).items():
        if options.only not in (None, name):
            continue
        runs = {True: [], False: []}
        for seed in range(options.repeats):
            trial = make(options.data, seed)
            for exact, found in runs.items():
                found.append(np.mean(list(evaluate(trial, exact)), axis=0))
        for exact, found in runs.items():
            means = np.array(found)
            margins = means[:, METHODS.index("Default")] - means[:, METHODS.index("Best single")]
            spread = f"{margins.min():+.3f} to {margins.max():+.3f}"
            table.append([name, "exact" if exact else "server", *means.mean(axis=0).tolist(), spread])
    header = ["Protocol", "Mode", *METHODS, "Default less best, by repeat"]
    modes.show(pd.DataFrame(table, columns=header), None if options.tuning or options.only else "mixtures")


if __name__ == "__main__":
    main()
