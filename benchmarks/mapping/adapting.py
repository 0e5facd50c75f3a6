"""What a mapping is worth to the model that comes out."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score

from benchmarks import common
from benchmarks.mapping import disguises as d
from benchmarks.mapping.matching import subjects
from learnmart import ActiveReuse
from learnmart.models.model import run_all

LABELS, SEEDS = 10, 5


def score(outputs: np.ndarray, labels: pd.Series, classes) -> float:
    """AUC, or R² for a regression."""
    return roc_auc_score(labels == classes[1], outputs[:, 1]) if classes else r2_score(labels, outputs[:, 0])


def adapted(pool: pd.DataFrame, test: pd.DataFrame, models: list, seed: int, labels: int = LABELS) -> float:
    amounts = pool["label"].dtype.kind == "f"
    asked = {"task": "regression"} if amounts else {"classes": sorted(pool["label"].unique())}
    reuse = ActiveReuse(d.features(pool), models, seed=seed, **asked)
    for _ in range(labels):
        reuse.tell({row: pool["label"].iloc[row] for row in reuse.ask(1)})
    model = reuse.model()
    return score(run_all([model], d.features(test))[0], test["label"], model.manifest.classes)


def found(market, rows: pd.DataFrame, **options) -> list:
    return [market.load(hit.ref) for hit in market.search(d.features(rows), **{"partial": True} | options)]


def recovery(folder: Path) -> str:
    lines = []
    for population, table in itertools.product(d.POPULATIONS, d.TABLES):
        split, results = d.split(folder, table, population), []
        market = d.market_of(f"{table}-{population}", model=split.owner)
        for seed in range(SEEDS):
            disguise = d.Disguise.draw(table, seed)
            mine, test = disguise(split.pool), disguise(split.test)
            plain, plain_test, owner = (
                each.drop(columns=disguise.dropped) for each in (split.pool, split.test, split.owner)
            )
            refitted = d.market_of(f"{table}-{population}-{seed}", model=owner).load("owner/model")
            results.append(
                [
                    adapted(mine, test, [], seed),
                    adapted(mine, test, found(market, mine), seed),
                    adapted(plain, plain_test, [market.load("owner/model")], seed),
                    adapted(plain, plain_test, [refitted], seed),
                ]
            )
        scratch, ours, *others = np.mean(results, axis=0).tolist()
        lines.append([table, population, scratch, ours, *others])
        print(lines[-1], flush=True)
    header = ["Table", "Population", "From scratch", "Disguised", "Undisguised", "Refitted"]
    return d.recorded("recovery", header, lines)


def other_subjects_cost(folder: Path) -> str:
    tables, lines = subjects(folder), []
    market = d.market_of("subjects", **tables)
    for table in d.TABLES:
        split = d.split(folder, table, "same")
        others = [market.load(f"owner/{name}") for name in tables if name != table]
        # Only those of the user's task could be used at all.
        others = [
            each for each in others if (each.manifest.task == "regression") == (table == "beijing_pm25")
        ]
        runs = [
            [adapted(split.pool, split.test, models, seed) for models in ([], others)] for seed in range(3)
        ]
        lines.append([table, *np.mean(runs, axis=0).tolist()])
    return d.recorded("subjects", ["Table", "No models", "Models of the other subjects"], lines)


def defects(folder: Path) -> str:
    rows = common.load(folder, "defects")
    projects = {
        name: each.drop(columns="group").dropna(axis=1, how="all") for name, each in rows.groupby("group")
    }
    market, lines = d.market_of("defects", **projects), []
    for name, mine in projects.items():
        lines.append([name, mine.shape[1] - 1])
        for partial in (False, True):
            models = [
                each
                for each in found(market, mine, k=12, partial=partial)
                if not each.ref.startswith(f"owner/{name.lower()}@")
            ]
            lines[-1] += [len(models), adapted(mine, mine, models, 0, labels=0) if models else 0.5]
        print(lines[-1], flush=True)
    header = ["Project", "Columns", "Models that run", "AUC", "With near matches", "AUC with near matches"]
    return d.recorded("defects", header, [*lines, ["Mean", *np.mean([line[1:] for line in lines], axis=0)]])
