"""How often one half of a source finds the model of its other half first, over many random splits."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks import common, modes
from benchmarks.fits import Family, Source, draw, families
from learnmart.errors import LearnmartWarning
from learnmart.search.index import SpecIndex
from tests.harness.encoded import specify_features

# A user's share of their half, or their number of rows, and whether their classes are skewed.
USERS = {"whole half": (None, False), "a third, skewed": (1 / 3, True), "30 rows": (30, False)}


def outcomes(family: Family, seed: int, mode: str) -> Iterator[tuple[str, bool, bool]]:
    """For each user: their sort, and whether the search and the plain mean put their own source first."""
    random = np.random.default_rng(seed)
    exact_owners, exact_users = modes.MODES[mode]
    index, means, halves = SpecIndex(), [], []
    for key, source in enumerate(each for part in family.split(random) for each in part):
        owned, left = np.array_split(random.permutation(len(source.rows)), 2)
        owner = specify_features(
            source.rows[owned],
            source.labels[owned],
            space=family.space,
            inputs=family.inputs,
            exact=exact_owners,
        )
        # Scores are drawn at random, so the tie-break works against the right answer as often as for it.
        index.add(key, owner, score=random.uniform(0.6, 1))
        means.append(owner.summary.mean)
        halves.append(Source(source.rows[left], source.labels[left]))
    for key, half in enumerate(halves):
        for name, (size, skewed) in USERS.items():
            count = size if isinstance(size, int) else round(len(half.rows) * (size or 1))
            query = specify_features(
                draw(half, count, random, skewed), space=family.space, inputs=family.inputs, exact=exact_users
            )
            plain = np.linalg.norm(np.array(means) - query.summary.mean, axis=1).argmin()
            yield name, index.search(query, 1).matches[0].key == key, plain == key


def main() -> None:
    arguments = common.parser(__doc__)
    arguments.add_argument("--splits", type=int, default=20)
    options = arguments.parse_args()
    warnings.simplefilter("ignore", LearnmartWarning)
    modes.repeat_the_noise()
    lines = []
    for name, family in families(options.data, tuning=False):
        if name in ("heart", "gas_drift", "beijing_pm25", "amazon", "spam"):
            for mode in modes.MODES:
                lines += [
                    (name, mode, *each)
                    for seed in range(options.splits)
                    for each in outcomes(family, seed, mode)
                ]
    table = pd.DataFrame(
        lines, columns=["sources", "mode", "user", "own source first", "by the overall mean"]
    )
    modes.show(table.groupby(["sources", "user", "mode"], sort=False).mean().reset_index(), "ranking")


if __name__ == "__main__":
    main()
