"""Measure what each kind of specification gives away, and what differential privacy costs search."""

import warnings
from pathlib import Path

from benchmarks import common
from benchmarks.environment import use_light_encoders
from benchmarks.privacy import accuracy, membership, recovery
from learnmart.errors import LearnmartWarning

PARTS = {"recovery": recovery, "membership": membership, "accuracy": accuracy}


def main() -> None:
    use_light_encoders()
    parser = common.parser(__doc__)
    parser.add_argument("--peer-python", type=Path, help="also attack the `learnware` package in this Python")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), help="the tables to make")
    options = parser.parse_args()
    warnings.simplefilter("ignore", LearnmartWarning)
    for name in options.only:
        title = PARTS[name].__doc__.splitlines()[0].rstrip(".")
        print(f"\n## {title}\n\n{PARTS[name].report(options)}", flush=True)


if __name__ == "__main__":
    main()
