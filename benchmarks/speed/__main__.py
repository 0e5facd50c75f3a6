"""Time learnmart and the `learnware` package side by side, on the same data, each job in a fresh process."""

import argparse
import compileall
import sys
import tempfile
from pathlib import Path

import learnmart
from benchmarks.environment import use_light_encoders
from benchmarks.speed.processes import Bench
from benchmarks.speed.rows import HEADER, ROWS


def main() -> None:
    use_light_encoders()
    # benchmarks.common loads pandas, and a child's peak memory starts from its parent's, so it comes last.
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the benchmark data")
    parser.add_argument("--peer-python", type=Path, help="the Python of an environment with `learnware`")
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS), help="the rows to measure")
    parser.add_argument("--usual-size", action="store_true", help="leave out the runs at ten times the size")
    options = parser.parse_args()
    if options.peer_python is None and (needing := {"cold", "warm", "table", "rkme"} & set(options.only)):
        parser.error(f"--peer-python is needed for: {', '.join(sorted(needing))}")

    # pip compiles what it installs, as it did the other side, but not a checkout.
    compileall.compile_dir(Path(learnmart.__file__).parent, quiet=1)
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.data, Path(folder), options.peer_python, tenfold=not options.usual_size)
        for name in options.only:
            for line in ROWS[name](bench):
                print(*line, sep=" | ", file=sys.stderr, flush=True)
                lines.append(line)

    import pandas as pd

    from benchmarks import common, modes

    modes.show(pd.DataFrame(lines, columns=HEADER), "speed")
    print(common.machine())


if __name__ == "__main__":
    main()
