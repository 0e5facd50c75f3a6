"""What the graphs of one process share: parts, sessions and threads."""

import copy
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from learnmart.errors import UsageError
from learnmart.graphs.parts import Part
from learnmart.graphs.runtime import session_of
from learnmart.graphs.writer import GraphWriter
from learnmart.storage import digest
from learnmart.threads import set_threads


def printed(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_equal_graphs_share_one_session_for_as_long_as_they_are_used():
    graph = GraphWriter()
    model = graph.finish({"x": [7]}, graph.add("Neg", "x"), 7)
    name = digest(model.SerializeToString())
    first, second = (Part.verified(name, model.SerializeToString()) for _ in range(2))
    assert session_of(first) is session_of(second) is session_of(copy.deepcopy(first))
    assert Part.held(name) is first
    del first, second
    assert Part.held(name) is None


def test_threads_that_ask_at_once_read_a_part_once():
    part, calls = Part(b"weights"), []

    def slowly(content):
        calls.append(content)
        time.sleep(0.05)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(part.read, [slowly] * 4))
    assert calls == [b"weights"]


@pytest.mark.slow
def test_the_number_of_threads_reaches_graphs_and_linear_algebra():
    script = """
import contextlib, io, numpy, threadpoolctl
from learnmart import set_threads
from learnmart.cli.main import cli
from learnmart.graphs.runtime import thread_count
for change in lambda: set_threads(2), lambda: cli(["--threads", "1", "list"], standalone_mode=False):
    with contextlib.redirect_stdout(io.StringIO()):
        change()
    print(thread_count(), *{pool["num_threads"] for pool in threadpoolctl.threadpool_info()})
"""
    assert printed(script) == ["2", "2", "1", "1"]


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no affinity")
def test_only_the_cores_that_the_process_may_use_are_counted():
    script = """
import os
os.environ.pop("LEARNMART_THREADS", None)
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from learnmart.graphs.runtime import thread_count
print(thread_count())
"""
    assert printed(script) == ["1"]


@pytest.mark.parametrize("count", [0, -1, 1.5, "2", None])
def test_a_number_of_threads_is_a_positive_whole_number(count):
    with pytest.raises(UsageError, match="whole number"):
        set_threads(count)
