"""First hits in a market where some learnwares have only words, as earlier releases published them.

Each of 40 owners has three of 20 classes, so many share one or two. A user has other rows of one owner's.
All are exact, as those releases' were.
"""

import argparse
from collections import defaultdict

import numpy as np

from benchmarks import common
from benchmarks.spaces import samples
from learnmart.data.dataset import Texts
from learnmart.encoders.registry import open_encoder
from learnmart.search.index import SpecIndex
from learnmart.specs.specify import specify

SEEDS, OWNERS, CLASSES, USER_ROWS = 10, 40, 20, 45
MARKETS = {"All words": 0, "Half and half": 2, "All english": 1}


def report(options: argparse.Namespace) -> str:
    english, words = open_encoder("english"), open_encoder("words")
    sets = {"clinc": samples.intents(options.data, options.tuning), "newsgroups": samples.posts(options.data)}
    lines = []
    for title, frame in sets.items():
        found = defaultdict(list)
        for seed in range(SEEDS):
            random = np.random.default_rng(seed)
            classes = random.choice(frame.label.unique(), CLASSES, replace=False)
            triples = list(dict.fromkeys(frozenset(random.choice(classes, 3, False)) for _ in range(OWNERS)))
            sources = [frame[frame.label.isin(each)].sample(frac=1, random_state=random) for each in triples]
            queries = [
                specify(Texts(rows.text[:USER_ROWS]), encoder=[english, words], exact=True)
                for rows in sources
            ]
            owned = [(Texts(rows.text[USER_ROWS:]), rows.label[USER_ROWS:]) for rows in sources]
            old, new = (
                [specify(*rows, encoder=each, exact=True) for rows in owned]
                for each in (words, [english, words])
            )
            for market, every in MARKETS.items():
                index, is_new = SpecIndex(), [bool(every) and key % every == 0 for key in range(len(owned))]
                for key, newer in enumerate(is_new):
                    index.add(key, new[key] if newer else old[key])
                for key, query in enumerate(queries):
                    found[market, is_new[key]].append(index.search(query, 1).matches[0].key == key)
        lines += [
            [title, market, "english" if newer else "words", float(np.mean(right)), len(right)]
            for (market, newer), right in found.items()
        ]
    return common.markdown_table(["Data", "Market", "The user's source is in", "It is first", "Users"], lines)
