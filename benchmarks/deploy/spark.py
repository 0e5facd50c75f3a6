"""Spark beside one process, on a Parquet file of rows drawn from adult. It reads Linux's /proc."""

import os
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import functions as sql

import learnmart
from benchmarks import common
from benchmarks.deploy import models
from learnmart.data.dataset import as_dataset
from learnmart.specs.specify import specify
from tests.harness.spark import cluster

EXECUTORS, GROUP_ROWS, WARMING_ROWS = 2, 250_000, 20_000


def family_seconds():
    """For this process and each that descends from it: whether it is Java, and its CPU time."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            start, _, rest = path.read_text().rpartition(")")
            fields = rest.split()
            found[int(path.parent.name)] = int(fields[1]), "java" in start, sum(map(int, fields[11:13]))
    family = [os.getpid()]
    for pid in family:
        family += [child for child, (parent, _, _) in found.items() if parent == pid]
    return {pid: (found[pid][1], found[pid][2] / os.sysconf("SC_CLK_TCK")) for pid in family}


def timed(work):
    """The result, the CPU seconds of Python and of Java, and the wall time."""
    before, started, used = family_seconds(), time.perf_counter(), np.zeros(2)
    result = work()
    for pid, (java, seconds) in family_seconds().items():
        used[int(java)] += seconds - before.get(pid, (java, 0))[1]
    return result, used, time.perf_counter() - started


def pieces(path):
    return (as_dataset(batch) for batch in pq.ParquetFile(path).iter_batches(2**15))


def predicting(model):
    """The mean probability of the last class: in one process from a file, and on Spark from a frame."""
    last = f"`probability_{model.classes_[-1]}`"
    return (
        lambda path: np.concatenate([model.predict_proba(piece)[:, -1] for piece in pieces(path)]).mean(),
        lambda frame: learnmart.spark.predict(model, frame).agg(sql.avg(last)).first()[0],
    )


def run(options):
    X, tables, random = models.adult(options.data)[0], models.tables(options.data), np.random.default_rng(0)
    whole, lines, most = pa.Table.from_pandas(X, preserve_index=False), [], options.spark_rows
    pa.set_cpu_count(1)
    jobs = [
        ("`predict`, converted pipeline", most, *predicting(tables["adult, converted pipeline"][0])),
        (
            "`specify`",
            most,
            lambda path: specify(pieces(path), exact=True).summary.means,
            lambda frame: learnmart.spark.specify(frame, exact=True).summary.means,
        ),
        ("`predict`, adapted from ten", most // 10, *predicting(tables["adult, adapted from ten"][0])),
    ]
    with tempfile.TemporaryDirectory() as folder, cluster(Path(folder), EXECUTORS) as spark:
        paths = {rows: Path(folder, f"{rows}.parquet") for rows in (most, most // 10, WARMING_ROWS)}
        for rows, path in paths.items():
            with pq.ParquetWriter(path, whole.schema) as writer:
                for start in range(0, rows, GROUP_ROWS):
                    writer.write_table(
                        whole.take(random.integers(len(X), size=min(GROUP_ROWS, rows - start)))
                    )
        for name, rows, alone, spread in jobs:
            spread(spark.read.parquet(str(paths[WARMING_ROWS])).repartition(EXECUTORS))
            started, expected = time.process_time(), alone(paths[rows])
            own = time.process_time() - started
            found, used, wall = timed(partial(spread, spark.read.parquet(str(paths[rows]))))
            seconds = (f"{each:.1f}" for each in (own, *used, wall))
            speed, difference = own / used.sum(), np.abs(found - expected).max()
            lines.append([name, f"{rows:,}", *seconds, f"{speed:.0%}", f"{difference:.0e}"])
            print(*lines[-1], sep=" | ", file=sys.stderr, flush=True)
    header = [
        "Work",
        "Rows",
        "One process, CPU s",
        "Spark: Python",
        "Spark: Java",
        "Spark: wall s",
        "Speed of a core",
        "Difference",
    ]
    return common.markdown_table(header, lines)
