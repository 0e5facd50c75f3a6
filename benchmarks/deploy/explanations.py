"""Whether removing what an explanation names changes a prediction more than removing as much at random."""

import time

import numpy as np
import pandas as pd

from benchmarks import common
from benchmarks.deploy import models
from learnmart.data.schema import label_key
from learnmart.encoders import cache
from learnmart.evaluation.explanation.words import without_words, words_of

DRAWS = 10
ROWS = {"table": 500, "text": 100}


def run(options):
    lines, random = [], np.random.default_rng(0)
    for name, (model, X) in (models.tables(options.data) | models.texts(options.data)).items():
        kind = model.manifest.inputs.kind
        X = X[: ROWS[kind]].reset_index(drop=True)
        started, reasons = time.process_time(), model.explain(X)
        seconds, outputs = time.process_time() - started, model.outputs(X)
        groups = reasons.groupby("row")["column" if kind == "table" else "word"].agg(list)
        named = [groups.get(row, []) for row in range(len(X))]
        present = [
            list(X) if kind == "table" else sorted(set(map(label_key, words_of(X[row])))) for row in X.index
        ]
        drawn = [
            [random.choice(every, len(own), replace=False) for every, own in zip(present, named, strict=True)]
            for _ in range(DRAWS)
        ]
        shares = []
        for others in (
            (None, X.sample(frac=1, random_state=0).set_axis(X.index)) if kind == "table" else (None,)
        ):
            with cache.unused():
                own, *chance = (change(model, X, outputs, each, others) for each in (named, *drawn))
            shares.append(f"{(own > np.mean(chance, axis=0)).mean():.1%}")
            shares += [f"{(own > np.array(chance)).mean():.1%}"] if others is None else []
        lines.append([name, len(X), *[*shares, "-"][:3], f"{1e3 * seconds / len(X):.1f}"])
    header = [
        "Model",
        "Rows",
        "Beats the mean draw",
        "Beats one draw",
        "With another row's values",
        "CPU ms a row",
    ]
    return common.markdown_table(header, lines)


def change(model, X, outputs, removed, others):
    """How far each row's prediction moves. Columns become gaps, or take the values of `others`."""
    if isinstance(X, pd.DataFrame):
        gone = pd.DataFrame([{name: name in own for name in X} for own in removed])
        X = X.mask(gone) if others is None else X.mask(gone, others)
    else:
        X = [without_words(text, own) for text, own in zip(X, removed, strict=True)]
    return np.abs(outputs - model.outputs(X))[np.arange(len(X)), outputs.argmax(axis=1)]
