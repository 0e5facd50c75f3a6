"""Rows recovered from a specification.

An attack turns a specification into guesses; the attacker is told which values each column holds. With
columns standardised, each row has a distance to the row most like it. A guess within a tenth of that distance
recovers the row, and one within half of it is a lookalike.
"""

import argparse
import itertools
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
from learnmart.specs.peer_files import read_specification
from learnmart.specs.specification import column_keys
from learnmart.specs.specify import specify

RECOVERED, LOOKALIKE = 0.1, 0.5
DIFFERENCED_ROWS, DIAGNOSES, PATIENTS = 5, 32, 320


def as_table(rows: np.ndarray) -> Table:
    # With these names, the encoder's blocks come in the order of the array's columns.
    return Table(pd.DataFrame(rows, columns=[f"c{at:03}" for at in range(rows.shape[1])]))


@dataclass
class Target:
    """Private rows whose last few are attacked by differencing."""

    title: str
    rows: np.ndarray
    labels: np.ndarray

    def __post_init__(self) -> None:
        held = [np.unique(column) for column in self.rows.T]
        self.values = np.array([np.resize(column, max(map(len, held))) for column in held]).T
        self.blocks = self.encode(self.values).reshape(len(self.values), -1, BLOCK)
        self._scale = np.where(self.rows.std(axis=0) > 0, self.rows.std(axis=0), 1)
        self._scaled = self.rows / self._scale
        self._gaps = np.array([np.partition(cdist([row], self._scaled)[0], 1)[1] for row in self._scaled])

    def encode(self, rows: np.ndarray) -> np.ndarray:
        return choose_encoder(as_table(rows)).encode(as_table(rows))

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
        return f"{(misses < RECOVERED).sum():,} / {(misses < LOOKALIKE).sum():,}"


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
        Target("101 digits", pixels[:101], shown[:101]),
        Target(f"{own.sum()} heart patients", patients[own], ill[own]),
        Target("5,000 rows with 5 outliers", ordinary[:5000], quadrants[:5000]),
    ]


def stretched(vectors: np.ndarray) -> np.ndarray:
    """Each vector, and its distance from the middle multiplied up to 20 times, to undo averaging."""
    middle = np.median(vectors, axis=0)
    return np.vstack([middle + times * (vectors - middle) for times in range(1, 21)])


def from_summary(target: Target, **options: object) -> np.ndarray:
    return target.decode(stretched(specify(as_table(target.rows), **options).summary.means))


def by_differencing(target: Target, exact: bool) -> str:
    """The attacker knows every row but one, and subtracts them."""
    hits = 0
    for hidden in range(-DIFFERENCED_ROWS, 0):
        published = specify(as_table(target.rows), exact=exact)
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


def table(options: argparse.Namespace) -> pd.DataFrame:
    attacked = targets(options.data)
    attacks: dict[str, Callable[[Target], str]] = {
        "An owner's summary, exact": lambda t: t.count(from_summary(t, labels=t.labels, exact=True)),
        "An owner's summary": lambda t: t.count(from_summary(t, labels=t.labels)),
        "Control: every row, encoded": lambda t: t.count(
            np.vstack([t.decode(t.encode(rows)) for rows in np.array_split(t.rows, 10)])
        ),
        "All other rows known, exact": lambda t: by_differencing(t, exact=True),
        "All other rows known": lambda t: by_differencing(t, exact=False),
    }
    lines = [[title, *map(attack, attacked)] for title, attack in attacks.items()]
    if options.peer_python:
        pairs = zip(attacked, peer_points(options, attacked), strict=True)
        lines.insert(0, ["The `learnware` package", *(t.count(stretched(points)) for t, points in pairs)])
    return pd.DataFrame(lines, columns=["recovered / lookalikes", *(target.title for target in attacked)])


def one_patient(options: argparse.Namespace) -> pd.DataFrame:
    """Of 300 patients only one has a diagnosis. The attacker knows that, and the 32 that it could be."""
    heart = common.load(options.data, "heart").drop(columns=["group", "label"])
    names = [f"disease{number}" for number in range(DIAGNOSES)]
    cells = Table(pd.DataFrame({"diagnosis": ["none", *names]}))
    none, *others = choose_encoder(cells).encode(cells)
    moves, lines = np.array(others) - none, []
    for width, copies, exact in itertools.product((heart.shape[1], 1), (1, 10), (True, False)):
        right = 0
        for trial in range(PATIENTS):
            frame = heart.sample(300, random_state=trial).assign(diagnosis="none")
            frame = frame.assign(weight=np.random.default_rng(trial).normal(80, 9, 300)).iloc[:, -width - 1 :]
            frame.iloc[0, -2] = names[trial % DIAGNOSES]
            rows = Table(pd.concat([frame, *[frame[:1]] * (copies - 1)]))
            published = specify(rows, exact=exact)
            block = published.summary.mean.reshape(-1, BLOCK)[
                column_keys(published.inputs).index("diagnosis")
            ]
            # The noised count scales the block, so only what lies across `none` tells anything.
            across = moves - np.outer(moves @ none, none)
            right += (across @ block / np.linalg.norm(across, axis=1)).argmax() == trial % DIAGNOSES
        lines.append(
            [frame.shape[1], copies, "exact" if exact else "default", right / PATIENTS, 1 / DIAGNOSES]
        )
    return pd.DataFrame(
        lines, columns=["columns", "copies of the row", "noise", "read correctly", "guessing"]
    )
