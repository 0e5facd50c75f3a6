"""Scores against labels on the ACMR paper's tasks, pictures, tables, rare classes and regression."""

import json
import sys
import warnings
from pathlib import Path

from benchmarks import common
from benchmarks.adapt import report, tasks
from benchmarks.adapt.trials import EVEN, METHODS, Trial
from benchmarks.environment import use_light_encoders
from learnmart.errors import LearnmartWarning
from learnmart.storage import write_whole

# Repeats of the main methods, and of the paper's other methods and the bad shortlists.
PRESETS = {"full": (10, 2), "quick": (1, 1)}
FIGURES = "## Figures\n"


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--preset", choices=PRESETS, default="full")
    parser.add_argument("--tuning", action="store_true", help="run the tasks on which settings are chosen")
    parser.add_argument("--resume", action="store_true", help="keep the runs saved by the last command")
    parser.add_argument("--report", action="store_true", help="run nothing, and report the saved runs")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", LearnmartWarning)
    use_light_encoders()
    recipes = (tasks.tuning if arguments.tuning else tasks.reported)(arguments.data)
    folder = common.scratch(f"adapt/{'tuning' if arguments.tuning else arguments.preset}")
    if not (arguments.resume or arguments.report):
        for stale in folder.glob("*.json"):
            stale.unlink()
    if not arguments.report:
        run({key: recipe() for key, recipe in recipes.items()}, folder, *PRESETS[arguments.preset])
    runs = [run for path in sorted(folder.glob("*.json")) for run in json.loads(path.read_bytes())]
    print(tables := report.tables(runs))
    published = arguments.preset == "full" and not arguments.tuning
    report.plot(runs, (common.RESULTS if published else folder) / "adapt.png")
    if published:
        page = common.RESULTS / "adapt.md"
        write_whole(page, f"{page.read_text().partition(FIGURES)[0]}{FIGURES}\n{tables}\n".encode())


def run(loaded: dict[tuple[str, str], tasks.Task], folder: Path, repeats: int, brief_repeats: int) -> None:
    # Repeats are outermost, so that an interrupted command leaves every task with about as many.
    for repeat in range(repeats):
        print(f"Repeat {repeat + 1} of {repeats}", file=sys.stderr, flush=True)
        for (family, name), task in loaded.items():
            path = folder / f"{family} {name} {repeat}.json"
            runs = json.loads(path.read_bytes()) if path.exists() else []
            missing = {
                title: method
                for title, method in METHODS.items()
                if all(run["method"] != title for run in runs)
                and (not method.brief or (repeat < brief_repeats and family in EVEN))
                and (task.classes or method.regression)
                and (task.outputs or method.shortlist == "none" or title == "auto")
            }
            if missing:
                trial, about = Trial(family, task, repeat), {"family": family, "task": name, "repeat": repeat}
                runs += [about | {"method": title} | trial.run(method) for title, method in missing.items()]
                write_whole(path, json.dumps(runs).encode())


if __name__ == "__main__":
    main()
