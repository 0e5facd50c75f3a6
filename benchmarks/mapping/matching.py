"""Are the guesses right?"""

import itertools
import json
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn import datasets
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from benchmarks import common
from benchmarks.mapping import disguises as d
from learnmart import propose_mapping
from learnmart.data.schema import label_key

SEEDS = 10
VALENTINE_ROWS = 300


def trials(folder: Path, population: str):
    """Each disguise, with two more columns that only the user has."""
    for table, seed in itertools.product(d.TABLES, range(SEEDS)):
        split, disguise, random = (
            d.split(folder, table, population),
            d.Disguise.draw(table, seed),
            np.random.default_rng(seed),
        )
        plain = d.features(split.pool)
        extra = {
            "visits": random.poisson(4, len(plain)),
            "newsletter": random.choice(["yes", "no"], len(plain), p=[0.3, 0.7]),
        }
        yield table, seed, disguise, plain, disguise(plain).assign(**extra)


def restores(rule, plain: pd.Series, mine: pd.DataFrame, source: str | None) -> bool:
    """Whether a rule reads the right column, and gives 95% of the rows their value back."""
    if rule.source != source or source is None:
        return rule.source == source
    known = plain.notna()
    given = mine[source][known].map(rule.value_of)
    if plain.dtype.kind in "if":
        return bool(
            (abs(given - plain[known]) <= 0.05 * plain.std() + 0.03 * abs(plain[known])).mean() >= 0.95
        )
    return bool((given.map(label_key) == plain[known].map(label_key)).mean() >= 0.95)


def guesses(folder: Path, valentine: Path | None) -> str:
    lines, rivals = [], {}
    for population in d.POPULATIONS:
        right, count, pairs = Counter(), Counter(), []
        for table, seed, disguise, plain, mine in trials(folder, population):
            proposal = propose_mapping(d.owners_model(folder, table, population), mine)
            sure = {guess.rule.column for guess in proposal.guesses if guess.sure}
            for name in plain:
                rule = proposal.mapping.rule(name)
                source = None if name in disguise.dropped else disguise.names.get(name, name)
                whole = restores(rule, plain[name], mine, source)
                offered = [each.rule(name) for each in proposal.candidates()]
                found = any(each.source == source for each in offered)
                scaled = any(restores(each, plain[name], mine, source) for each in offered)
                kinds = {
                    "Sure guesses": (name in sure, whole),
                    "Sure: the column alone": (name in sure and rule.source != name, rule.source == source),
                    "Renamed columns found": (name in disguise.names, found),
                    "Units offered to the labels": (name in disguise.units, scaled),
                    "Categories restored": (name in d.CODES and source is not None, whole),
                    "Dropped columns called absent": (source is None, whole),
                    "Untouched columns left alone": (
                        source == name and name not in d.CODES | disguise.units,
                        whole,
                    ),
                }
                for kind, (applies, correct) in kinds.items():
                    count[kind] += applies
                    right[kind] += applies and correct
            rules = (rule for each in proposal.candidates() for rule in each.rules)
            ours = [
                (rule.column, rule.source, 1.0) for rule in rules if rule.source not in (None, rule.column)
            ]
            pairs.append((f"{population}-{table}-{seed}", disguise.names, ours))
            if valentine:
                _save_pair(pairs[-1][0], d.features(d.split(folder, table, population).owner), mine)
        lines.append({kind: f"{right[kind] / count[kind]:.1%} of {count[kind]}" for kind in count})
        rivals[population] = _rivals(pairs, valentine)
    rows = [[kind, *(each[kind] for each in lines)] for kind in lines[0]]
    rows += [
        [f"F1 on renamed columns: {name}", *(each.get(name) for each in rivals.values())]
        for name in rivals["same"]
    ]
    return d.recorded("guesses", ["Measure", "Same population", "Shifted population"], rows)


def _save_pair(stem: str, owner: pd.DataFrame, mine: pd.DataFrame) -> None:
    # Columns of one name need no matcher.
    shared = [name for name in owner if name in mine]
    for side, rows in (("owner", owner), ("user", mine)):
        rows.drop(columns=shared)[:VALENTINE_ROWS].to_parquet(
            common.scratch("valentine") / f"{stem}.{side}.parquet"
        )


def _rivals(pairs: list, valentine: Path | None) -> dict[str, float]:
    found = {"learnmart": [(truth, ours) for _, truth, ours in pairs]}
    if valentine:
        folder = common.scratch("valentine")
        (stop_words := folder / "corpora" / "stopwords").mkdir(parents=True, exist_ok=True)
        (stop_words / "english").write_text("\n".join(sorted(ENGLISH_STOP_WORDS)))
        subprocess.run([valentine, Path(__file__).with_name("valentine_matchers.py"), folder], check=True)
        for stem, truth, _ in pairs:
            for name, scores in json.loads((folder / f"{stem}.json").read_text()).items():
                found.setdefault(name, []).append((truth, scores))
    return {name: _best_f1(trials) for name, trials in found.items()}


def _best_f1(trials: list) -> float:
    """With one-to-one assignment, and the threshold that is best in hindsight."""
    matches = []
    for truth, scores in filter(lambda trial: trial[1], trials):
        table = pd.DataFrame(scores).pivot_table(index=0, columns=1, values=2, fill_value=0)
        for row, column in zip(*linear_sum_assignment(-table.to_numpy()), strict=True):
            matches.append((table.iat[row, column], truth.get(table.index[row]) == table.columns[column]))
    wanted = sum(len(truth) for truth, _ in trials)
    kept = (
        [right for score, right in matches if score >= bar]
        for bar in {score for score, _ in matches if score > 0}
    )
    return max((2 * sum(each) / (len(each) + wanted) for each in kept), default=0.0)


def subjects(folder: Path) -> dict[str, pd.DataFrame]:
    tables = {table: d.split(folder, table, "same").owner for table in d.TABLES}
    defects, gas = (common.load(folder, name) for name in ("defects", "gas_drift"))
    tables["defects"] = defects[defects["group"] == "PC4"].drop(columns="group").dropna(axis=1, how="all")
    tables["gas"] = gas.drop(columns="group")[:1000]
    for name, X, y in (
        ("wine", *datasets.load_wine(return_X_y=True, as_frame=True)),
        ("tumours", *datasets.load_breast_cancer(return_X_y=True, as_frame=True)),
        ("diabetes", *datasets.load_diabetes(return_X_y=True, as_frame=True, scaled=False)),
    ):
        tables[name] = X.assign(label=y)
    return tables


def other_subjects(folder: Path) -> str:
    tables = subjects(folder)
    market, related, sure, hits = d.market_of("subjects", **tables), [], 0, []
    for owner, user in itertools.permutations(tables, 2):
        proposal = propose_mapping(market.load(f"owner/{owner}"), d.features(tables[user]))
        related += [f"{owner} for {user}"] * proposal.related
        sure += sum(guess.sure for guess in proposal.guesses)
    for user, rows in tables.items():
        hits += [
            f"{hit.name} for {user}"
            for hit in market.search(d.features(rows), partial=True)
            if hit.name != f"owner/{user}"
        ]
    pairs = len(tables) * (len(tables) - 1)
    return f"Of {pairs} pairs: {sure} sure guesses; taken as related: {related}; partial hits: {hits}."
