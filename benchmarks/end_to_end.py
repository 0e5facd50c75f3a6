"""The whole job through the command line, on text and on tables."""

import json
import tempfile
from contextlib import chdir

import numpy as np
from click.testing import CliRunner
from sklearn.model_selection import train_test_split

from benchmarks.common import load, markdown_table, parser
from benchmarks.environment import use_light_encoders
from learnmart.cli.main import cli

SEEDS = range(5)
BUDGET = 30


def learnmart(*arguments):
    """Run a command on the market in the current folder, and return its JSON."""
    command = [*map(str, arguments), "--market", "market", "--json"]
    result = CliRunner().invoke(cli, command, catch_exceptions=False)
    if result.exit_code:
        raise SystemExit(result.output)
    return json.loads(result.stdout)


def adapted_accuracy(name, *options):
    learnmart("adapt", "pool.csv", "--oracle", "label", "-o", f"{name}.lw", *options)
    return learnmart("evaluate", f"{name}.lw", "held-out.csv", "--label", "label")["accuracy"]


def text(folder):
    """Publish three Amazon domains, and adapt to the fourth."""
    domains = {name: rows[["text", "label"]] for name, rows in load(folder, "amazon").groupby("domain")}
    table = []
    for target, rows in domains.items():
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            for source in sorted(domains.keys() - {target}):
                domains[source].to_csv("source.csv", index=False)
                learnmart("publish", f"amazon/{source}", "source.csv", "--label", "label")
            runs = []
            for seed in SEEDS:
                pool, held_out = train_test_split(rows, test_size=0.25, random_state=seed)
                pool.to_csv("pool.csv", index=False)
                held_out.to_csv("held-out.csv", index=False)
                settings = [(0,), (BUDGET,), (BUDGET, "--strategy", "acmr"), (BUDGET, "-k", 0)]
                runs.append(
                    [
                        adapted_accuracy(f"run-{seed}-{number}", "--seed", seed, "--budget", *setting)
                        for number, setting in enumerate(settings)
                    ]
                )
            table.append([target, *np.mean(runs, axis=0)])
    table.append(["mean", *np.mean([row[1:] for row in table], axis=0)])
    header = ["Target", "0 labels", f"{BUDGET} labels", f"{BUDGET}, ACMR", f"{BUDGET}, from scratch"]
    print(markdown_table(header, table), end="\n\n", flush=True)


def tables(folder):
    """Publish half of each group, and search with the other half."""
    table = []
    for name in ("gas_drift", "heart"):
        first, fits = [], []
        for seed in SEEDS:
            with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
                groups = [rows.drop(columns="group") for _, rows in load(folder, name, seed).groupby("group")]
                for number, rows in enumerate(groups):
                    rows[::2].to_csv("owner.csv", index=False)
                    # Some halves have a class of under ten rows, which only public data may publish.
                    public = ["--exact"] if rows[::2].label.value_counts().min() < 10 else []
                    learnmart("publish", f"group/{number}", "owner.csv", "--label", "label", *public)
                for number, rows in enumerate(groups):
                    rows[1::2].drop(columns="label").to_csv("user.csv", index=False)
                    hit = learnmart("search", "user.csv")["hits"][0]
                    first.append(hit["name"] == f"group/{number}")
                    fits.append(hit["fits"])
        table.append([name, len(first), sum(first), sum(fits)])
    print(markdown_table(["Data", "Searches", "Own model first", "First hit fits"], table), flush=True)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=["text", "tables"])
    given = arguments.parse_args()
    use_light_encoders()
    for part in (text, tables):
        if given.only in (None, part.__name__):
            part(given.data.resolve())
