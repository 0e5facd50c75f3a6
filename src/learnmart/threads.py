"""How many threads learnmart computes on."""

import os
from functools import cache
from numbers import Integral

from learnmart.errors import UsageError

# The last three are read by the numerical libraries as they load, here and in child processes.
THREAD_VARIABLES = ("LEARNMART_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def set_threads(count: int) -> None:
    """From now on, run networks and linear algebra on `count` threads, in this whole process."""
    from threadpoolctl import threadpool_limits

    if not isinstance(count, Integral) or count < 1:
        raise UsageError(f"Cannot compute on {count!r} threads. Give a whole number from 1 up.")
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(int(count))))
    threadpool_limits(int(count))


@cache
def usable_cores() -> int:
    """The cores that this process may use, which affinity or a container can make fewer than all."""
    from joblib import cpu_count

    return cpu_count()
