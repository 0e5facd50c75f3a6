"""What `fits` says in a market of digits that are read as thumbnails, as the demo's is."""

import argparse
import warnings
from collections import defaultdict

import numpy as np

from benchmarks.common import markdown_table
from learnmart.data.dataset import as_dataset
from learnmart.demo.digits import deal
from learnmart.encoders.pictures import pixel_encoder
from learnmart.encoders.tolerance import USUAL
from learnmart.errors import LearnmartWarning
from learnmart.search.index import Match, SpecIndex
from tests.harness.encoded import specify_features

OWNERS = 300
USER_ROWS = (30, 200)


def degree(match: Match) -> str:
    return "fits" if match.fits else "partly" if "partly" in match.reason else "unlike"


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--tuning", action="store_true", help="use the operator's pictures alone")
    operator, owners, users = deal()
    if arguments.parse_args().tuning:
        owners, users = operator.take(slice(0, None, 2)), operator.take(slice(1, None, 2))
    warnings.simplefilter("ignore", LearnmartWarning)
    encoder, random = pixel_encoder(), np.random.default_rng(0)
    owned, asked = (encoder.encode(as_dataset(side.pictures)) for side in (owners, users))
    told, usually = defaultdict(list), defaultdict(list)
    for _ in range(OWNERS):
        own, rest = np.split(random.permutation(10), [random.integers(2, 6)])
        index, held = SpecIndex(), np.isin(owners.labels, own)
        index.add(0, specify_features(owned[held], owners.labels[held], space=encoder, exact=True))
        for name, digits in {
            "The owner's": own,
            "The owner's and one more": [*own, rest[0]],
            "Two of the owner's and two others": [*own[:2], *rest[:2]],
            "None of the owner's": rest[: len(own)],
        }.items():
            for rows in USER_ROWS:
                query = specify_features(
                    random.permutation(asked[np.isin(users.labels, digits)])[:rows], space=encoder, exact=True
                )
                told[name, rows].append(degree(index.search(query).matches[0]))
                summary = query.summary.model_copy(update={"tolerance": USUAL["image"]})
                usually[name, rows].append(
                    index.search(query.model_copy(update={"summary": summary})).matches[0].fits
                )
    lines = [
        [*case, *(said.count(each) / OWNERS for each in ("fits", "partly", "unlike")), np.mean(usually[case])]
        for case, said in told.items()
    ]
    header = [
        "The user's digits",
        "Rows, at most",
        "Fits",
        "Partly",
        "Unlike",
        "Fits, with ResNet-18's tolerance",
    ]
    print(markdown_table(header, lines))


if __name__ == "__main__":
    main()
