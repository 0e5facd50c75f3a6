"""Measure exports, single rows, hosting, Spark and explanations."""

import importlib
import os
import sys
import warnings

from benchmarks import common

PARTS = ("agreement", "rows", "hosting", "overload", "texts", "spark", "explanations")

arguments = common.parser(__doc__)
arguments.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
arguments.add_argument("--spark-rows", type=int, default=10_000_000)
arguments.add_argument(
    "--rival-python", default=sys.executable, help="for `texts`: one with sentence-transformers and FastAPI"
)
options = arguments.parse_args()
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
warnings.simplefilter("ignore")
for part in options.only:
    table = importlib.import_module(f"benchmarks.deploy.{part}").run(options)
    print(f"## {part}\n\n{table}\n\n{common.machine()}\n", flush=True)
