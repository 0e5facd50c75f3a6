"""Whether intervals, thresholds and abstention keep their promises. Prints Markdown tables."""

import time
import warnings

from benchmarks import common
from benchmarks.evaluation import pairs, promises, scores, sessions
from learnmart import LearnmartWarning

PARTS = {"sessions": sessions.run, "scores": scores.run, "pairs": pairs.run, "promises": promises.run}

arguments = common.parser(__doc__)
arguments.add_argument("part", choices=PARTS)
arguments.add_argument("--repeats", type=int, help="default: 3 sessions, or 300 samples")
arguments.add_argument("--tuning", action="store_true", help="use the tasks that the priors were chosen on")
options = arguments.parse_args()

warnings.simplefilter("ignore", LearnmartWarning)
PARTS[options.part](options)
print(f"\n{time.process_time():.0f} CPU seconds; {common.machine()}")
