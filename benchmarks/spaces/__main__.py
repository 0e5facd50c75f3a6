"""Measure the pretrained encoders' spaces. `--tuning` runs `fits` on the tasks that set its tolerances."""

import warnings

from benchmarks import common, modes
from benchmarks.spaces import languages, verdicts
from learnmart.errors import LearnmartWarning

PARTS = {"languages": languages, "verdicts": verdicts}


def main() -> None:
    modes.repeat_the_noise()
    parser = common.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), help="the tables to make")
    parser.add_argument("--tuning", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore", LearnmartWarning)
    for name in options.only:
        title = PARTS[name].__doc__.splitlines()[0].rstrip(".")
        print(f"\n## {title}\n\n{PARTS[name].report(options)}", flush=True)


if __name__ == "__main__":
    main()
