"""English models for users in nine other languages, who give no labels.

The market holds a model of all seven topics, beside models of other subjects in each of the three text
spaces. A second market holds a model for each of seven sets of three topics, and each user has one such set.
"""

import argparse
import tempfile

import numpy as np

import learnmart
from benchmarks import common
from benchmarks.spaces import samples

SEEDS = 5


def report(options: argparse.Namespace) -> str:
    frame = samples.sentences(options.data)
    train = frame.query("split == 'train' and language == @samples.ENGLISH")
    users = dict(iter(frame.query("split == 'test'").groupby("language")))
    topics = sorted(set(train.label))
    # Any two of these sets share exactly one topic.
    triples = [[topics[(first + step) % 7] for step in (0, 1, 3)] for first in range(7)]
    others = [rows.head(200) for _, rows in samples.intents(options.data).groupby("domain")][:3]
    others = [rows.assign(label=rows.label == rows.label.sort_values().iloc[100]) for rows in others]
    results = {language: [] for language in users}
    for seed in range(SEEDS):
        with tempfile.TemporaryDirectory() as folder:
            subjects, sets = learnmart.Market(f"{folder}/subjects"), learnmart.Market(f"{folder}/sets")
            own = train.sample(frac=1 if seed == 0 else 0.9, random_state=seed)
            subjects.publish("acme/topics", own.text, own.label, encoder="multilingual", seed=seed)
            for rows, encoder in zip(
                others, np.roll(["words", "english", "multilingual"], seed), strict=True
            ):
                subjects.publish(f"other/{encoder}", rows.text, rows.label, encoder=str(encoder), exact=True)
            for number, triple in enumerate(triples):
                rows = own[own.label.isin(triple)]
                sets.publish(f"set/{number}", rows.text, rows.label, encoder="multilingual", seed=seed)
            model = subjects.load("acme/topics")
            for language, rows in users.items():
                first = subjects.search(rows.text)[0]
                found = [sets.search(rows.text[rows.label.isin(triple)])[0].name for triple in triples]
                right = np.mean([name == f"set/{number}" for number, name in enumerate(found)])
                accuracy = model.score(rows.text, rows.label)
                results[language].append([accuracy, first.name == "acme/topics", first.fits, right])
    means = {language: np.mean(found, axis=0) for language, found in results.items()}
    means["The nine"] = np.mean([each for name, each in means.items() if name != samples.ENGLISH], axis=0)
    header = ["Language", "Accuracy", "First among subjects", "Fits", "First among sets of topics"]
    return common.markdown_table(header, ([name, *each.tolist()] for name, each in means.items()))
