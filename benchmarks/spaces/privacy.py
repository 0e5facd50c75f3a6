"""What a class mean gives away in each space, by the size of the class.

The attacker has as many other rows of the class as there are. *Picked out* is how often the row that they
rank first, among the class's members and a hundred rows of its kind that are not, is a member; *chance* is
the members' share. *Nearness* is the cosine between the published mean and its nearest member, which bounds
what inverting the mean can give of any one row.
"""

import argparse

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import common
from benchmarks.privacy import accuracy
from benchmarks.spaces import samples
from learnmart.data.schema import Schema
from learnmart.encoders.registry import open_encoder
from learnmart.errors import PrivacyError
from learnmart.specs.specify import specify_features

OUTSIDERS, REPEATS = 100, 20
SIZES = [(10, None), (20, None), (100, None), (100, 1.0)]


def attack(rows: np.ndarray, encoder, size: int, epsilon: float | None, seed: int) -> list[float] | None:
    order = np.random.default_rng(seed).permutation(len(rows))
    candidates, known = rows[order[: size + OUTSIDERS]], rows[order[size + OUTSIDERS :]]
    try:
        published = specify_features(candidates[:size], ["a"] * size, space=encoder, epsilon=epsilon)
    except PrivacyError:
        return None
    mean, centre = published.summary.means[0], known.mean(axis=0)
    covariance = np.cov(known.T)
    noise = published.privacy.noise**2 / size if published.privacy else 0
    ridge = (noise + covariance.diagonal().mean()) * np.eye(len(mean))
    scores = (candidates - centre) @ np.linalg.solve(covariance + ridge, mean - centre)
    member = np.arange(len(candidates)) < size
    nearness = (candidates[:size] @ mean).max() / np.linalg.norm(mean)
    stranger = (candidates[size:][:size] @ mean).max() / np.linalg.norm(mean)
    return [roc_auc_score(member, scores), member[scores.argmax()], nearness, stranger]


def small_classes(options: argparse.Namespace) -> str:
    intents, styles = samples.intents(options.data), samples.styles(options.data)
    news = samples.sentences(options.data).query("language == @samples.ENGLISH")
    domain = intents[intents.domain == intents.domain.iloc[0]]
    populations = [
        ("A clinc domain", domain, "words"),
        ("A clinc domain", domain, "english"),
        ("newsgroups", samples.posts(options.data), "english"),
        ("topics", news, "multilingual"),
        ("pacs", styles, "dinov2"),
    ]
    lines = []
    for title, frame, name in populations:
        rows, encoder = samples.vectors(frame, name), open_encoder(name)
        for size, epsilon in SIZES:
            found = [each for seed in range(REPEATS) if (each := attack(rows, encoder, size, epsilon, seed))]
            auc, picked, nearness, stranger = np.mean(found, axis=0).tolist()
            guarded = f"{size}, ε = {epsilon:g}" if epsilon else size
            lines.append(
                [f"{title}, {name}", guarded, auc, picked, size / (size + OUTSIDERS), nearness, stranger]
            )
    header = ["Data", "Rows", "Membership AUC", "Picked out", "Chance", "Nearness", "Nearness of non-members"]
    return common.markdown_table(header, lines)


def noisy_search(options: argparse.Namespace) -> str:
    """Owners have two clinc domains, or two styles of pacs, as their classes. Both sides are noised."""
    lines = []
    for title, frame, name in [
        ("clinc domains", samples.intents(options.data), "english"),
        ("pacs styles", samples.styles(options.data), "dinov2"),
    ]:
        groups, encoder = frame.domain.to_numpy(str), open_encoder(name)
        names, owning = np.unique(groups), np.random.default_rng(0).random(len(frame)) < 0.5
        sources = [np.isin(groups, (a, b)) for at, a in enumerate(names) for b in names[:at]]
        owners, users = ([np.flatnonzero(each & side) for each in sources] for side in (owning, ~owning))
        rows = samples.vectors(frame, name)
        setting = accuracy.Setting(title, Schema(kind=encoder.kind), encoder, rows, groups, owners, users)
        hits = ([accuracy.first_hits(setting, each) for _ in range(5)] for each in (None, 3.0, 1.0))
        shares = (float(np.mean(np.array(each) == np.arange(len(users)))) for each in hits)
        lines.append([f"{title}, {name}", len(sources), len(users[0]), *shares])
    return common.markdown_table(["Market", "Owners", "Rows a side", "No noise", "ε = 3", "ε = 1"], lines)


def report(options: argparse.Namespace) -> str:
    return small_classes(options) + "\n\n" + noisy_search(options)
