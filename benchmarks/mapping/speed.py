"""A partial search among 10,000 table learnwares."""

import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import common
from learnmart.data.dataset import as_dataset
from learnmart.data.schema import Column, Schema
from learnmart.encoders.columns import ColumnEncoder
from learnmart.search.index import SpecIndex
from learnmart.specs.specification import Specification
from learnmart.specs.specify import specify
from learnmart.specs.summary import Summary

LEARNWARES, SUBJECTS, COLUMNS, QUERIES = 10_000, 500, 20, 20
WORDS = 3_000


def partial_search(_: Path) -> str:
    """Each subject has 24 columns with names of two words. An owner has 20, and spells a few its own way."""
    random = np.random.default_rng(0)
    words = [
        "".join(random.choice(list("abcdefghijklmnoprstuvw"), random.integers(4, 9))) for _ in range(WORDS)
    ]
    index, subjects = SpecIndex(), []
    for subject in range(SUBJECTS):
        names = ["_".join(random.choice(words, 2)) for _ in range(COLUMNS + 4)]
        rows = pd.DataFrame(
            random.lognormal(
                random.uniform(0, 8, len(names)), random.uniform(0.1, 1, len(names)), (400, len(names))
            ),
            columns=names,
        )
        subjects.append(rows)
        table = as_dataset(rows)
        encoder = ColumnEncoder(table.schema)
        blocks = dict(
            zip(
                sorted(names, key=lambda name: name.replace("_", " ")),
                encoder.encode(table).reshape(400, len(names), -1).transpose(1, 0, 2),
                strict=True,
            )
        )
        for key in range(subject, LEARNWARES, SUBJECTS):
            chosen, drawn = random.permutation(names)[:COLUMNS], random.permutation(400)[:200].reshape(2, -1)
            columns = {
                Column(name=name + f"_{random.choice(words)}" * (random.random() < 0.2), type="number"): name
                for name in chosen
            }
            ordered = sorted(columns, key=lambda column: column.key)
            means = np.hstack([blocks[columns[each]][drawn].mean(axis=1) for each in ordered])
            summary = Summary.of(encoder.space, means, np.array([100, 100]), [0, 1])
            index.add(
                key, Specification(inputs=Schema(kind="table", columns=ordered), rows=200, summary=summary)
            )
    times, right = [], []
    for subject, rows in enumerate(subjects[: QUERIES + 1]):
        mine = rows.iloc[:, :COLUMNS].rename(
            columns={name: f"field{at}" for at, name in enumerate(rows.columns[:6])}
        )
        query, start = specify(as_dataset(mine)), time.process_time()
        near = index.near(query)
        middle = time.process_time()
        index.search(query)
        times.append([middle - start, time.process_time() - middle])
        right += [each.key % SUBJECTS == subject for each in near]
    (first, _), (near, plain) = times[0], np.median(times[1:], axis=0) * 1000
    totals = 1000 * np.sum(times[1:], axis=1)
    return (
        f"CPU at the median: {np.median(totals):.0f} ms, of which {near:.0f} for near matches and "
        f"{plain:.0f} for the plain search. At most {totals.max():.0f} ms, and {first:.1f} s the first time. "
        f"{sum(right)} of {10 * (QUERIES + 1)} places went to the right subject ({common.machine()})."
    )
