"""False alarms, changes that are named, and the cost to `predict`."""

import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import common
from benchmarks.mapping import disguises as d
from learnmart import Market, check_drift

SIZES, OWNERS, REPEATS = (200, 2_000, 100_000), 5, 20

# Times the check inside a real command, since two runs of it differ by more than the check costs.
_TIMED = """
import sys, time
from learnmart.cli.main import cli
from learnmart.drift.check import DriftCheck
spent = 0.0
def timed(method):
    def run(*arguments):
        global spent
        start = time.process_time()
        result = method(*arguments)
        spent += time.process_time() - start
        return result
    return run
DriftCheck.add, DriftCheck.result = timed(DriftCheck.add), timed(DriftCheck.result)
cli(sys.argv[1:], standalone_mode=False)
print(spent / (time.process_time() - spent))
"""


def tables(folder: Path) -> str:
    """Owners and users draw with replacement from one table, so their rows are independent samples of it."""
    lines = []
    for table in d.TABLES:
        rows, random = common.load(folder, table).drop(columns="group"), np.random.default_rng(0)
        sizes = itertools.islice(itertools.cycle((400, 4000)), OWNERS)
        owners = {f"m{at}": rows.sample(size, replace=True, random_state=at) for at, size in enumerate(sizes)}
        market = d.market_of(f"drift-{table}", **owners)
        models, X = [market.load(f"owner/{name}") for name in owners], d.features(rows)
        for size in SIZES:
            alarms, named = [], []
            for model, seed in itertools.product(models, range(REPEATS)):
                fresh = X.iloc[random.integers(len(X), size=size)]
                alarms.append(check_drift(model, fresh).drifted)
                if seed < 4 and size < SIZES[-1]:
                    disguise = d.Disguise.draw(table, int(random.integers(1000)))
                    changed = disguise.units.keys() | (d.CODES.keys() & set(X))
                    found = check_drift(model, disguise.values(fresh)).columns
                    named += [each.drifted for each in found if each.name in changed]
            share = f"{np.mean(named):.1%} of {len(named)}" if named else ""
            lines.append([table, f"{size:,}", f"{sum(alarms)} of {len(alarms)}", share])
    return d.recorded("drift", ["Table", "Rows", "False alarms", "Changed columns named"], lines)


def contents(folder: Path) -> str:
    amazon, clinc, pacs = (
        common.load(folder, "amazon"),
        common.load(folder, "clinc"),
        pd.read_parquet(folder / "pacs.parquet"),
    )
    clinc = clinc[clinc["domain"].isin(["banking", "credit_cards", "travel", "work"])]
    pacs = pacs.sample(frac=1, random_state=0).assign(
        text=lambda rows: [each["bytes"] for each in rows["image"]]
    )
    lines = []
    for name, rows, encoder in (
        ("amazon", amazon, "words"),
        ("clinc", clinc, "words"),
        ("clinc", clinc, "english"),
        ("pacs", pacs, "resnet18"),
    ):
        domains = {key: each[:1000] for key, each in rows.groupby("domain")}
        halves = {key: (each[: len(each) // 2], each[len(each) // 2 :]) for key, each in domains.items()}
        market, random = (
            Market(common.scratch("mapping") / f"drift-{name}-{encoder}"),
            np.random.default_rng(0),
        )
        alarms = {0: [], 1 / 3: [], 1: []}
        for key, (owner, own) in halves.items():
            model = market.load(
                market.publish(f"owner/{key}", owner["text"].tolist(), owner["label"], encoder=encoder).ref
            )
            size = min(200, len(own) - 20)
            for (other, (_, foreign)), share, _ in itertools.product(halves.items(), alarms, range(3)):
                if other != key:
                    count = round(share * size)
                    mixed = pd.concat(
                        [
                            own.sample(size - count, random_state=random),
                            foreign.sample(min(count, len(foreign)), random_state=random),
                        ]
                    )
                    alarms[share].append(check_drift(model, mixed["text"].tolist()).drifted)
        lines.append([f"{name}, `{encoder}`", *(f"{sum(each)} of {len(each)}" for each in alarms.values())])
        print(lines[-1], flush=True)
    return d.recorded(
        "drift-contents", ["Alarms", "A fresh sample", "A third from another domain", "Another domain"], lines
    )


def cost(folder: Path) -> str:
    scratch, lines = common.scratch("mapping"), []
    adult, clinc = (
        d.features(common.load(folder, "adult").drop(columns="group")),
        common.load(folder, "clinc"),
    )
    banking = clinc[clinc["domain"] == "banking"][["text"]]
    d.owners_model(folder, "adult", "same")
    for name, rows, market, ref, sizes in (
        ("adult", adult, "adult-same", "owner/model", SIZES),
        ("clinc, `words`", banking, "drift-clinc-words", "owner/banking", SIZES[:2]),
        ("clinc, `english`", banking, "drift-clinc-english", "owner/banking", SIZES[:2]),
    ):
        for size in sizes:
            rows.sample(size, replace=True, random_state=0).to_csv(scratch / "rows.csv", index=False)
            words = [
                "predict",
                ref,
                scratch / "rows.csv",
                "-o",
                scratch / "out.csv",
                "--market",
                scratch / market,
            ]
            run = subprocess.run(
                [sys.executable, "-c", _TIMED, *words], capture_output=True, text=True, check=True
            )
            lines.append([name, f"{size:,}", f"{float(run.stdout.split()[-1]):.1%}"])
    return d.recorded("drift-cost", ["Data", "Rows", "CPU time added to `predict`"], lines)
