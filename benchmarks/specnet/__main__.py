"""Run the experiments of the SpecNet paper, and print their tables."""

import time
from pathlib import Path

import pandas as pd

from benchmarks import common
from benchmarks.common import RESULTS, parser, scratch
from benchmarks.specnet.protocol import CIFAR, PRESETS, TINY, load_image_set
from benchmarks.specnet.repeat import run_repeat
from benchmarks.specnet.report import draw, tables
from learnmart.storage import write_whole


def main() -> None:
    common.use_light_encoders()
    arguments = parser(__doc__)
    arguments.add_argument("--preset", choices=PRESETS, default="quick")
    arguments.add_argument("--seeds", type=int, nargs="+", default=range(10), help="one repeat for each")
    arguments.add_argument("--resume", action="store_true", help="reuse the repeats that are finished")
    arguments.add_argument("--plots", type=Path, default=RESULTS, help="the folder for the plots")
    options = arguments.parse_args()

    images = {name: load_image_set(options.data, name) for name in (TINY, CIFAR)}
    paths = {seed: scratch("specnet") / f"{options.preset}-{seed}.csv" for seed in options.seeds}
    for seed, path in paths.items():
        if not (options.resume and path.exists()):
            start = time.process_time()
            results = run_repeat(images, PRESETS[options.preset], seed)
            write_whole(
                path, results.assign(seconds=time.process_time() - start).to_csv(index=False).encode()
            )
    results = pd.concat(map(pd.read_csv, paths.values()), ignore_index=True)
    minutes = results.groupby("seed").seconds.first().sum() / 60
    print(f"Preset {options.preset}, {len(paths)} repeats, {minutes:.0f} CPU minutes.\n\n{tables(results)}")
    draw(results, options.plots)


if __name__ == "__main__":
    main()
