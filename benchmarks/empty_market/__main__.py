"""Accuracy and CPU time against labels, from an empty market, beside scripts and SetFit."""

import itertools
import sys
import warnings
from pathlib import Path

from benchmarks import common
from benchmarks.empty_market import report, runs
from benchmarks.empty_market.methods import METHODS
from benchmarks.empty_market.tasks import TASKS
from learnmart.threads import set_threads

# These methods run only when the option of the same name says where they are.
INSTALLED_ELSEWHERE = ("released", "setfit")


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--methods", nargs="*", choices=METHODS, help="with none, only report the saved runs")
    parser.add_argument("--seeds", type=int, help="instead of 5, and 10 for pictures")
    parser.add_argument("--again", action="store_true", help="drop these tasks' runs of these methods first")
    parser.add_argument("--released", type=Path, help="a checkout of commit fa7b072")
    parser.add_argument("--setfit", type=Path, help="a Python interpreter that has setfit")
    parser.add_argument("--write", action="store_true", help="update the results page and its plot")
    options = parser.parse_args()
    set_threads(1)
    warnings.filterwarnings("ignore", "The number of unique classes")  # few labels for many classes
    absent = {name for name in INSTALLED_ELSEWHERE if getattr(options, name) is None}
    methods = [name for name in METHODS if name not in absent] if options.methods is None else options.methods
    for name in absent.intersection(methods):
        parser.error(f"The method {name} needs --{name}.")

    pairs = itertools.product((TASKS[name] for name in options.tasks), methods)
    wanted = [(task, method) for task, method in pairs if METHODS[method].budgets(task)]
    for task, method in wanted if options.again else ():
        runs.drop(task, method)
    # Seeds are outermost, so that an interrupted command leaves every task with about as many.
    jobs = [(seed, task, method) for task, method in wanted for seed in range(options.seeds or task.seeds)]
    for seed, task, method in sorted(jobs, key=lambda job: job[0]):
        if not runs.path_of(task, method, seed).exists():
            print(f"{task.name}, {method}, seed {seed}", file=sys.stderr, flush=True)
            runs.run(task, method, seed, options)

    results = runs.saved(options.data)
    if results.empty:
        parser.error("No runs are saved yet. Name some methods to run.")
    tables = report.tables(results)
    print(tables)
    if options.write:
        report.write_page(tables, common.RESULTS / "empty-market.md")
        report.plot(results, common.RESULTS / "empty-market.png")


if __name__ == "__main__":
    main()
