"""Run the experiments of the SpecNet paper and our own, and print their tables."""

import shutil
import time
import warnings
from pathlib import Path

import pandas as pd

from benchmarks.common import RESULTS, parser, scratch
from benchmarks.specnet.overlap import run_overlap
from benchmarks.specnet.protocol import REPEATS, STUDIES
from benchmarks.specnet.repeat import Repeat
from benchmarks.specnet.report import draw, tables
from learnmart.errors import LearnmartWarning
from learnmart.storage import write_whole


def run_study(study: str, data: Path, repeats: int, kept: Path) -> pd.DataFrame:
    """Each setting of each repeat is saved as it ends, and is not run again."""
    parts = []
    for seed in range(repeats):
        for setting in STUDIES[study]:
            path = kept / f"{study} {setting.title} {setting.shares} {seed}.csv"
            if not path.exists():
                start = time.process_time()
                run = run_overlap if study == "overlap" else Repeat.run
                results = run(Repeat(data, seed, kept), setting)
                seconds = (time.process_time() - start) / len(results)
                write_whole(path, results.assign(study=study, seconds=seconds).to_csv(index=False).encode())
            parts.append(pd.read_csv(path))
    return pd.concat(parts, ignore_index=True)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=STUDIES, default=list(STUDIES), help="studies to run")
    arguments.add_argument("--repeats", type=int, help="the paper has 10; the default is each study's own")
    arguments.add_argument("--resume", action="store_true", help="reuse generators and finished settings")
    arguments.add_argument("--plots", type=Path, default=RESULTS, help="the folder for plots and data/")
    options = arguments.parse_args()
    warnings.simplefilter("ignore", LearnmartWarning)
    (options.plots / "data").mkdir(parents=True, exist_ok=True)
    if not options.resume:
        shutil.rmtree(scratch("specnet"))
    for study in options.only:
        repeats = options.repeats or REPEATS[study]
        results = run_study(study, options.data, repeats, scratch("specnet"))
        print(f"\n# {study}: {repeats} repeats, {results.seconds.sum() / 60:.1f} CPU minutes\n")
        print(tables(study, results), flush=True)
        keys = ["setting", "shares", "users", "size", "mapping", "method"]
        means = results.groupby(keys, sort=False)[["accuracy", "best_of_hits", "top1", "top5"]].mean()
        means.to_csv(options.plots / "data" / f"specnet-{study}.csv", float_format="%.4f")
        if study == "paper":
            draw(results, options.plots)


if __name__ == "__main__":
    main()
