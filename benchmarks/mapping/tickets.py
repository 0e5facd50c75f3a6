"""A table with free text in it: posts as tickets, with a subject, a body and a few fields."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import common
from benchmarks.mapping.disguises import recorded
from learnmart import ActiveReuse

GROUPS = ("comp.graphics", "misc.forsale", "rec.autos", "sci.med", "sci.space")
POOL, TEST, CHARACTERS, SEEDS, BUDGETS = 600, 400, 300, 3, (10, 30, 100)


def tickets(texts: pd.Series, labels: pd.Series) -> pd.DataFrame:
    """The fields are made up. `product` gives the class away in two rows of five, and the rest are noise."""
    random, parts, rows = np.random.default_rng(0), texts.str.partition("\n"), len(texts)
    codes = pd.factorize(labels)[0]
    product = np.where(random.random(rows) < 0.4, codes, random.integers(codes.max() + 1, size=rows))
    return pd.DataFrame(
        {
            "subject": parts[0].to_numpy(),
            "body": parts[2].str.strip().str[:CHARACTERS].to_numpy(),
            "product": [f"P{code}" for code in product],
            "channel": random.choice(["mail", "phone", "chat"], rows),
            "priority": random.integers(1, 5, rows),
            "opened": pd.Timestamp("2024") + pd.to_timedelta(random.integers(0, 8760, rows), "h"),
        }
    )


def accuracies(X, labels: list[str], encoder: str | None, seed: int) -> list[float]:
    reuse, found = ActiveReuse(X[:POOL], classes=sorted(set(labels)), encoder=encoder, seed=seed), []
    for budget in BUDGETS:
        while reuse.labels_used < budget:
            reuse.tell({row: labels[row] for row in reuse.ask(5)})
        found.append(reuse.model().score(X[POOL:], labels[POOL:]))
    return found


def compare(table: pd.DataFrame, classes: pd.Series) -> str:
    # Classes are numbered, so that their names help no method.
    labels = [f"c{code}" for code in pd.factorize(classes)[0]]
    ways = {
        "The fields alone": (table.drop(columns=["subject", "body"]), None),
        "The body alone, as text": (table["body"].tolist(), "english"),
        "Subject and body joined by hand, as text": (
            (table["subject"] + ". " + table["body"]).tolist(),
            "english",
        ),
        "The whole table, with `--encoder words`": (table, "words"),
        "The whole table": (table, "english"),
    }
    lines = [
        [name, *np.mean([accuracies(X, labels, encoder, seed) for seed in range(SEEDS)], axis=0).tolist()]
        for name, (X, encoder) in ways.items()
    ]
    return recorded("tickets", ["Accuracy", *(f"{budget} labels" for budget in BUDGETS)], lines)


def free_text(folder: Path) -> str:
    posts = common.load(folder, "newsgroups")
    posts = posts[posts["label"].isin(GROUPS)][: POOL + TEST]
    return compare(tickets(posts["text"], posts["label"]), posts["label"])
