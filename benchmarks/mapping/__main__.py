"""Mapping columns and finding drift. Prints each table, and writes it to docs/results/data."""

import warnings
from pathlib import Path

from benchmarks import common
from benchmarks.mapping import adapting, drift, matching, speed, tickets
from learnmart import LearnmartWarning

PARTS = {
    "guesses": matching.guesses,
    "subjects": matching.other_subjects,
    "recovery": adapting.recovery,
    "subjects-cost": adapting.other_subjects_cost,
    "defects": adapting.defects,
    "tickets": tickets.free_text,
    "speed": speed.partial_search,
    "drift": drift.tables,
    "drift-contents": drift.contents,
    "drift-cost": drift.cost,
}


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument(
        "--valentine", type=Path, help="a Python that has valentine and pyarrow, to compare with"
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", LearnmartWarning)
    for name in arguments.only:
        more = [arguments.valentine] if name == "guesses" else []
        print(f"## {name}\n\n{PARTS[name](arguments.data, *more)}\n", flush=True)


main()
