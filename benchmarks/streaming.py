"""Peak memory of `spec` and `predict` on some rows and on ten times as many."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

import learnmart
from benchmarks.common import kept_table, load, machine, parser
from benchmarks.environment import use_light_encoders

TARGET = 1.5

# A child's peak starts at its parent's size, so a small process stands between this one and the command.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), usage.ru_utime + usage.ru_stime)
"""
COMMAND = "from learnmart.cli.main import cli; cli()"
WHOLE_READ = "import sys; from learnmart.data.reading import read_file; read_file(sys.argv[1])"


def measure(*arguments: object) -> tuple[float, float]:
    """The peak megabytes and CPU seconds of `python -c ARGUMENTS`."""
    command = [sys.executable, "-c", LAUNCHER, sys.executable, "-c", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(result.stderr)
    peak, seconds = map(float, result.stdout.split())
    return peak / 1e6, seconds


def write(rows: pd.DataFrame, count: int, path: Path) -> Path:
    drawn = rows.sample(count, replace=True, random_state=0)
    if path.suffix == ".csv":
        drawn.to_csv(path, index=False)
    elif path.suffix == ".parquet":
        drawn.to_parquet(path, index=False, row_group_size=count)
    elif path.suffix == ".jsonl":
        drawn.to_json(path, orient="records", lines=True)
    else:
        with path.open("w", encoding="utf-8") as stream:
            stream.writelines(" ".join(text.split()) + "\n" for text in drawn["text"])
    return path


def main() -> None:
    use_light_encoders()
    arguments = parser(__doc__)
    arguments.add_argument("--rows", type=int, default=50_000, help="of the smaller table; texts get a fifth")
    options = arguments.parse_args()
    census, reviews = load(options.data, "adult"), load(options.data, "amazon")
    table, texts = census.drop(columns=["label", "group"]), reviews[["text"]]
    cases = [
        ("CSV", ".csv", table, "bench/census", options.rows),
        ("Parquet", ".parquet", table, "bench/census", options.rows),
        ("JSON Lines", ".jsonl", table, "bench/census", options.rows),
        ("Text", ".txt", texts, "bench/reviews", options.rows // 5),
    ]
    lines = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with learnmart.Market(folder / "market") as market:
            market.publish("bench/census", table[:2000], census["label"][:2000])
            market.publish("bench/reviews", texts[:2000], reviews["label"][:2000])
        place = ("--market", folder / "market")
        for title, suffix, rows, model, count in cases:
            paths = [write(rows, size, folder / f"{size}{suffix}") for size in (count, 10 * count)]
            jobs = {
                "`spec`": [(COMMAND, "spec", path, "-o", folder / "spec.json", *place) for path in paths],
                "`predict`": [
                    (COMMAND, "predict", model, path, "-o", folder / "out.csv", *place) for path in paths
                ],
                "read whole": [(WHOLE_READ, path) for path in paths],
            }
            for job, runs in jobs.items():
                (small, _), (large, seconds) = (measure(*run) for run in runs)
                figures = [f"{small:.0f}", f"{large:.0f}", f"{large / small:.2f}", f"{seconds:.1f}"]
                lines.append([title, f"{count:,}", job, *figures])
                print(*lines[-1], file=sys.stderr)
    print(
        kept_table(
            "streaming", ["File", "Rows", "Job", "MB", "MB at 10×", "Ratio", "CPU seconds at 10×"], lines
        )
    )
    print(f"\nTarget: a ratio under {TARGET} for both commands. {machine()}.")


if __name__ == "__main__":
    main()
