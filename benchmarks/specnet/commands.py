"""Through the commands: train SpecNet on CIFAR-10, publish its 45 class pairs, and search for each."""

import json
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner

from benchmarks.common import load_images, markdown_table, parser
from benchmarks.environment import use_light_encoders
from learnmart.cli.main import cli

CORPUS_ROWS, POOL_ROWS, TASK_ROWS = 400, 400, 200
USERS_PER_PAIR = 2
METHODS = ("specnet", "summary", "auto")


def measure(data: Path, folder: Path, seed: int) -> dict[str, int]:
    """For each method, how many users found their own pair's model first."""

    def run(command: list[str], rows: pd.DataFrame, *options: str) -> dict:
        path = folder / "pictures.parquet"
        rows.to_parquet(path, index=False)
        arguments = [*command, str(path), *options, "--json", "--market", str(folder / "market")]
        result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
        if result.exit_code:
            raise SystemExit(result.stderr)
        return json.loads(result.stdout)

    def task(pool: pd.DataFrame, pair: tuple[str, str]) -> pd.DataFrame:
        return pool[pool.label.isin(pair)].groupby("label").sample(TASK_ROWS, random_state=random)

    random = np.random.default_rng(seed)
    training, test = (_shuffled(data, split, random).groupby("label") for split in ("train", "test"))
    corpus, owners, users = training.head(CORPUS_ROWS), training.tail(POOL_ROWS), test.head(POOL_ROWS)
    names = {pair: f"cifar/{'-'.join(pair)}" for pair in combinations(sorted(set(corpus.label)), 2)}

    run(["specnet", "train"], corpus, "--label", "label", "--seed", str(seed))
    for pair, name in names.items():
        run(["publish", name], task(owners, pair), "--label", "label", "--exact")
    found = dict.fromkeys(METHODS, 0)
    for pair, name in USERS_PER_PAIR * list(names.items()):
        pictures = task(users, pair)[["image"]]
        for method in METHODS:
            found[method] += run(["search"], pictures, "--method", method)["hits"][0]["name"] == name
    return found


def _shuffled(data: Path, split: str, random: np.random.Generator) -> pd.DataFrame:
    pictures, labels = load_images(data, "cifar10", split)
    frame = pd.DataFrame({"image": [{"bytes": raw, "path": ""} for raw in pictures], "label": labels})
    return frame.sample(frac=1, random_state=random)


def main() -> None:
    use_light_encoders()
    arguments = parser(__doc__)
    arguments.add_argument("--seed", type=int, default=0)
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        found = measure(options.data, Path(folder), options.seed)
    rows = [(f"`--method {method}`", f"{count} of {45 * USERS_PER_PAIR}") for method, count in found.items()]
    print(markdown_table(["Search", "Users who found their pair first"], rows))


if __name__ == "__main__":
    main()
