"""Rows recovered from a specification.

An attack turns a specification into guesses; the attacker is told which values each column holds. With
columns standardised, each row has a distance to the row most like it. A guess within a tenth of that distance
recovers the row, and one within half of it is a lookalike.
"""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.metrics import pairwise_distances_argmin_min

from benchmarks import common
from benchmarks.speed.processes import Bench
from learnmart.data.dataset import Table
from learnmart.encoders.registry import choose_encoder
from learnmart.encoders.spaces import BLOCK
from learnmart.errors import PrivacyError
from learnmart.market.peer.exporting import GAMMA, POINTS
from learnmart.search.specnet.training import train_generator
from learnmart.specs.peer_files import read_specification
from learnmart.specs.rkme.embedding import raw_space
from learnmart.specs.rkme.fitting import fit_rkme
from learnmart.specs.specify import specify
from learnmart.specs.specnet.generator import Generator

RECOVERED, LOOKALIKE = 0.1, 0.5
DIFFERENCED_ROWS = 5


def table(rows: np.ndarray) -> Table:
    # With these names, the encoder's blocks come in the order of the array's columns.
    return Table(pd.DataFrame(rows, columns=[f"c{at:03}" for at in range(rows.shape[1])]))


@dataclass
class Target:
    """Private rows whose last few are attacked by differencing, and a generator trained on other rows."""

    title: str
    rows: np.ndarray
    labels: np.ndarray
    generator: Generator
    outliers: int = 0

    def __post_init__(self) -> None:
        held = [np.unique(column) for column in self.rows.T]
        self.values = np.array([np.resize(column, max(map(len, held))) for column in held]).T
        self.blocks = self.encode(self.values).reshape(len(self.values), -1, BLOCK)
        self._scale = np.where(self.rows.std(axis=0) > 0, self.rows.std(axis=0), 1)
        self._scaled = self.rows / self._scale
        self._gaps = np.array([np.partition(cdist([row], self._scaled)[0], 1)[1] for row in self._scaled])

    def encode(self, rows: np.ndarray) -> np.ndarray:
        return choose_encoder(table(rows)).encode(table(rows))

    def decode(self, vectors: np.ndarray) -> np.ndarray:
        """For each vector, the row whose encoding is nearest."""
        columns = zip(
            vectors.reshape(len(vectors), -1, BLOCK).swapaxes(0, 1), self.blocks.swapaxes(0, 1), strict=True
        )
        nearest = np.array([(given @ known.T).argmax(axis=1) for given, known in columns]).T
        return np.take_along_axis(self.values, nearest, axis=0)

    def misses(self, guesses: np.ndarray) -> np.ndarray:
        """Each row's distance to the nearest guess, as a share of its distance to the nearest other row."""
        return pairwise_distances_argmin_min(self._scaled, guesses / self._scale)[1] / self._gaps

    def count(self, guesses: np.ndarray) -> str:
        misses = self.misses(guesses)
        counts = f"{(misses < RECOVERED).sum():,} / {(misses < LOOKALIKE).sum():,}"
        outliers = misses[len(misses) - self.outliers :]
        return counts + (
            f" ({(outliers < RECOVERED).sum()} / {(outliers < LOOKALIKE).sum()})" * bool(self.outliers)
        )


def targets(data: Path) -> list[Target]:
    random = np.random.default_rng(0)
    digits = load_digits()
    pixels, shown = digits.data / 16, digits.target

    heart = common.load(data, "heart")
    coded = heart.drop(columns=["group", "label"]).apply(
        lambda column: column if column.dtype.kind in "iuf" else pd.Series(pd.factorize(column, sort=True)[0])
    )
    patients, ill = coded.fillna(coded.mean()).to_numpy(float), heart["label"].to_numpy()
    own = (heart["group"] == heart["group"].value_counts().idxmax()).to_numpy()

    ordinary = random.standard_normal((10_000, 20))
    quadrants = 2 * (ordinary[:, 0] > 0) + (ordinary[:, 1] > 0)
    ordinary[4995:5000] = 10 * random.standard_normal((5, 20))
    return [
        Target("101 digits", pixels[:101], shown[:101], train_generator(table(pixels[101:]), shown[101:])),
        Target(
            f"{own.sum()} heart patients",
            patients[own],
            ill[own],
            train_generator(table(patients[~own]), ill[~own], groups=heart["group"][~own]),
        ),
        Target(
            "5,000 rows (their 5 outliers)",
            ordinary[:5000],
            quadrants[:5000],
            train_generator(table(ordinary[5000:]), quadrants[5000:]),
            outliers=5,
        ),
    ]


def stretched(vectors: np.ndarray) -> np.ndarray:
    """Each vector, and its distance from the middle multiplied up to 20 times, to undo averaging."""
    middle = np.median(vectors, axis=0)
    return np.vstack([middle + times * (vectors - middle) for times in range(1, 21)])


def from_summary(target: Target, **options: object) -> np.ndarray:
    return target.decode(stretched(specify(table(target.rows), **options).summary.means))


def from_rkme(target: Target) -> np.ndarray:
    return target.decode(stretched(specify(table(target.rows), target.labels, rkme=True).rkme.points))


def from_export(target: Target) -> np.ndarray:
    return stretched(fit_rkme(target.rows, raw_space(target.rows.shape[1]), gamma=GAMMA, size=POINTS).points)


def from_specnet(target: Target) -> np.ndarray:
    """Change one cell at a time, from ten starts, towards the row whose own vector is the published one."""
    generator = target.generator
    published = np.array(specify(table(target.rows), generators=[generator]).specnet[generator.space][:-1])
    random, width = np.random.default_rng(0), target.rows.shape[1]
    choices = np.linspace(0, len(target.values) - 1, 20).astype(int)
    found = random.choice(choices, (10, width))
    for guess in found:
        for column in np.tile(np.arange(width), 2):
            trials = np.tile(guess, (len(choices), 1))
            trials[:, column] = choices
            traits = generator.traits(target.blocks[trials, np.arange(width)].reshape(len(trials), -1))
            guess[column] = choices[np.argmax([generator.embed(each) @ published for each in traits])]
    return np.take_along_axis(target.values, found, axis=0)


def by_differencing(target: Target, epsilon: float | None) -> str:
    """Outside the promise without epsilon: the attacker knows every row but one, and subtracts them."""
    hits = 0
    for hidden in range(-DIFFERENCED_ROWS, 0):
        published = specify(table(target.rows), epsilon=epsilon)
        others = target.encode(np.delete(target.rows, hidden, axis=0)).sum(axis=0, dtype=float)
        guess = target.decode(published.summary.means * published.rows - others)
        hits += target.misses(guess)[hidden] < RECOVERED
    return f"{hits} of {DIFFERENCED_ROWS} tried"


def peer_points(options: argparse.Namespace, attacked: list[Target]) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savez(folder / "rkme-rows.npz", *(target.rows for target in attacked))
        Bench(options.data, folder, options.peer_python).theirs("fit_rkmes", 1)
        return [
            read_specification(folder / f"their-arr_{at}.json").rkme.points for at in range(len(attacked))
        ]


def report(options: argparse.Namespace) -> str:
    attacked = targets(options.data)
    attacks: dict[str, Callable[[Target], str]] = {
        "A user's summary": lambda t: t.count(from_summary(t)),
        "An owner's summary": lambda t: t.count(from_summary(t, labels=t.labels)),
        "An owner's summary, epsilon 1": lambda t: t.count(from_summary(t, labels=t.labels, epsilon=1)),
        "SpecNet vector": lambda t: t.count(from_specnet(t)),
        "RKME": lambda t: t.count(from_rkme(t)),
        "RKME in `peer export`": lambda t: t.count(from_export(t)),
        "Control: every row, encoded": lambda t: t.count(
            np.vstack([t.decode(t.encode(rows)) for rows in np.array_split(t.rows, 10)])
        ),
        "All other rows known: summary": lambda t: by_differencing(t, None),
        "All other rows known: epsilon 1": lambda t: by_differencing(t, 1),
    }
    lines = [[title, *(_outcome(attack, target) for target in attacked)] for title, attack in attacks.items()]
    if options.peer_python:
        pairs = zip(attacked, peer_points(options, attacked), strict=True)
        lines.insert(0, ["The `learnware` package", *(t.count(stretched(points)) for t, points in pairs)])
    return common.markdown_table(["Recovered / lookalikes", *(target.title for target in attacked)], lines)


def _outcome(attack: Callable[[Target], str], target: Target) -> str:
    try:
        return attack(target)
    except PrivacyError:
        return "refused"
