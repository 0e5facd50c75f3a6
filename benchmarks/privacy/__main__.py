"""Measure what a specification gives away, and what its noise costs search and drift."""

import warnings
from pathlib import Path

from benchmarks import common, modes
from benchmarks.environment import use_light_encoders
from benchmarks.privacy import accuracy, drift, membership, recovery, vectors
from learnmart.errors import LearnmartWarning

PARTS = {
    "membership": membership.table,
    "patient": recovery.one_patient,
    "recovery": recovery.table,
    "vectors": vectors.table,
    "search": accuracy.table,
    "drift": drift.table,
}


def main() -> None:
    use_light_encoders()
    modes.repeat_the_noise()
    parser = common.parser(__doc__)
    parser.add_argument("--peer-python", type=Path, help="also attack the `learnware` package in this Python")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), help="the tables to make")
    parser.add_argument("--tuning", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore", LearnmartWarning)
    for name in options.only:
        modes.show(PARTS[name](options), None if options.tuning else f"privacy-{name}")


if __name__ == "__main__":
    main()
