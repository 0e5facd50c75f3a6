"""The whole job through the command line: publish three Amazon domains, and adapt to the fourth."""

import json
import tempfile
from contextlib import chdir

import numpy as np
import pandas as pd
from click.testing import CliRunner
from sklearn.model_selection import train_test_split

from benchmarks import modes
from benchmarks.common import load, parser
from benchmarks.environment import use_light_encoders
from learnmart.cli.main import cli

BUDGET = 30


def learnmart(*arguments):
    """Run a command on the market in the current folder, and return its JSON."""
    command = [*map(str, arguments), "--market", "market", "--json"]
    result = CliRunner().invoke(cli, command, catch_exceptions=False)
    if result.exit_code:
        raise SystemExit(result.output)
    return json.loads(result.stdout)


def adapted_accuracy(name, *options):
    learnmart("adapt", "pool.parquet", "--oracle", "label", "-o", f"{name}.lw", *options)
    return learnmart("evaluate", f"{name}.lw", "held-out.parquet", "--label", "label")["accuracy"]


def run(folder, seeds):
    domains = {name: rows[["text", "label"]] for name, rows in load(folder, "amazon").groupby("domain")}
    table = []
    for target, rows in domains.items():
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            for source in sorted(domains.keys() - {target}):
                domains[source].to_parquet("source.parquet", index=False)
                learnmart("publish", f"amazon/{source}", "source.parquet", "--label", "label")
            runs = []
            for seed in range(seeds):
                pool, held_out = train_test_split(rows, test_size=0.25, random_state=seed)
                pool.to_parquet("pool.parquet", index=False)
                held_out.to_parquet("held-out.parquet", index=False)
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
    modes.show(pd.DataFrame(table, columns=header), "end-to-end")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", type=int, default=3)
    given = arguments.parse_args()
    use_light_encoders()
    modes.repeat_the_noise()
    run(given.data.resolve(), given.seeds)
