"""Whether the default search trusts a generator that is far better than the summary.

The summary is of CIFAR-10's thumbnails. A convolutional generator takes a GPU to train in full, so one that
reads ResNet-18's features stands in for it.
"""

import copy
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import common, modes
from benchmarks.specnet.generators import PICTURES, corpus_of
from benchmarks.specnet.pictures import CIFAR, TINY, ImageSet
from benchmarks.specnet.repeat import Repeat
from learnmart.encoders.spaces import PIXEL_SPACE
from learnmart.search.index import SpecIndex
from learnmart.search.specnet.calibration import calibrate
from tests.harness.encoded import specify_features

OWNER_ROWS, USERS_OF_A_PAIR = 150, 4


def run(data: Path, seed: int) -> list[dict]:
    repeat = Repeat(data, seed, common.scratch("specnet"))
    corpus = corpus_of(ImageSet(data, CIFAR), repeat.deal(CIFAR), "pixels", "features")
    corpus = replace(corpus, encoder_space=PIXEL_SPACE, pixels=ImageSet(data, CIFAR).features("resnet18"))
    generator = copy.copy(repeat.generator(CIFAR, "resnet18", "features"))
    generator.class_means = corpus.class_means()
    calibration, random, lines = (
        calibrate(generator, corpus, seed).calibration,
        np.random.default_rng(seed),
        [],
    )

    def described(images: ImageSet, pair: tuple[np.ndarray, ...], each: int, labelled: bool):
        rows = np.concatenate([random.choice(own, each, replace=False) for own in pair])
        features = images.features("pixels")[rows]
        vector = generator.vector(generator.traits(images.features("resnet18")[rows]), features)
        labels = images.labels[rows] if labelled else None
        return specify_features(
            features, labels, space=PIXEL_SPACE, inputs=PICTURES, specnet={"own": vector}, exact=True
        )

    for classes, name in (("seen", CIFAR), ("unseen", TINY)):
        images, deal, index = ImageSet(data, name), repeat.deal(name), SpecIndex()
        pools = [deal.shuffled[each][deal.generator_rows :] for each in deal.seen]
        pairs = list(combinations(pools, 2))
        for key, pair in enumerate(pairs):
            index.add(key, described(images, tuple(own[::2] for own in pair), OWNER_ROWS, True))
        for rows in (30, 200):
            for key, pair in USERS_OF_A_PAIR * list(enumerate(pairs)):
                query = described(images, tuple(own[1::2] for own in pair), rows // 2, False)
                found = {
                    method: index.search(query, 1, method=method, calibrations={"own": calibration})
                    .matches[0]
                    .key
                    == key
                    for method in ("summary", "specnet", "auto")
                }
                trusted = calibration.recognises(np.array(query.specnet["own"]), rows)
                lines.append({"classes": classes, "rows": rows, **found, "recognised": trusted})
    print(f"Seed {seed}: {calibration!r}")
    return lines


def main() -> None:
    arguments = common.parser(__doc__)
    arguments.add_argument("--seeds", type=int, nargs="+", default=[0, 1], help="settings were chosen on 2")
    options = arguments.parse_args()
    results = pd.DataFrame(line for seed in options.seeds for line in run(options.data, seed))
    table = results.groupby(["classes", "rows"]).mean().reset_index()
    modes.show(table, "tasks-generator" if options.seeds == [0, 1] else None)


if __name__ == "__main__":
    main()
