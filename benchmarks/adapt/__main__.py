"""Scores against labels: from a market's `models`, from class `names`, and on `tables` from nothing."""

import importlib
import sys
import warnings

import pandas as pd

from benchmarks import common
from learnmart import LearnmartWarning

OURS = "learnmart"


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("part", choices=["models", "names", "tables"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", nargs="+", default=[""], help="the tasks whose names begin so")
    parser.add_argument("--sides", nargs="*", default=["ours", "rivals"], choices=["ours", "rivals"])
    parser.add_argument("--resume", action="store_true", help="keep the runs that are saved")
    options = parser.parse_args()
    warnings.simplefilter("ignore", LearnmartWarning)
    part, folder = importlib.import_module(f"benchmarks.adapt.{options.part}"), common.scratch(options.part)
    for seed in range(options.seeds):
        for task in (each for each in part.TASKS if each.startswith(tuple(options.only))):
            for side in options.sides:
                path = folder / f"{task} {seed} {side}.csv"
                if not (options.resume and path.exists()):
                    print(path.stem, file=sys.stderr, flush=True)
                    runs = getattr(part, side)(options.data, task, seed)
                    scores = pd.DataFrame(runs, columns=["method", "labels", "score"])
                    scores.assign(task=task, seed=seed).to_csv(path, index=False)
    runs = pd.concat(map(pd.read_csv, sorted(folder.glob("*.csv"))))
    means = runs.groupby(["task", "labels", "method"])["score"].agg(score="mean", seeds="size").reset_index()
    means.round(4).to_csv(common.RESULTS / "data" / f"adapt-{options.part}.csv", index=False)
    print(_beside_the_best(means, getattr(part, "NUMBERS", ())))


def _beside_the_best(means: pd.DataFrame, errors: tuple[str, ...]) -> str:
    """Ours, then the best rival for that family and budget. The tasks in `errors` are better when lower."""

    def cell(scores: pd.DataFrame) -> str:
        own, others = (scores["score"][(scores["method"] == OURS) == side] for side in (True, False))
        return f"{own.mean():.4g}, {others.min() if scores.name[0] in errors else others.max():.4g}"

    families = means.assign(task=means["task"].str.split(":").str[0])
    means = families.groupby(["task", "labels", "method"])["score"].mean().reset_index()
    table = means.groupby(["task", "labels"]).apply(cell).unstack(fill_value="")
    return common.markdown_table(["Task", *table], table.itertuples())


if __name__ == "__main__":
    main()
