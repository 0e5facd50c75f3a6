"""Spark beside one process, on Parquet files of rows drawn from adult and amazon. It reads Linux's /proc."""

import os
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import functions as sql
from threadpoolctl import threadpool_limits

import learnmart
from benchmarks import common
from benchmarks.deploy import models
from learnmart.data.dataset import as_dataset
from learnmart.encoders import cache
from learnmart.specs.specify import specify
from tests.harness.spark import cluster

EXECUTORS, GROUP_ROWS = 2, 250_000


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
    # Spark takes the largest file first, and a sample depends on the order.
    files = map(pq.ParquetFile, sorted(path.iterdir(), key=lambda file: -file.stat().st_size))
    return (as_dataset(batch) for file in files for batch in file.iter_batches(2**15))


def predicting(model):
    """The mean probability of the last class: in one process from a file, and on Spark from a frame."""
    last = f"`probability_{model.classes_[-1]}`"
    return (
        lambda path: np.concatenate([model.predict_proba(piece)[:, -1] for piece in pieces(path)]).mean(),
        lambda frame: learnmart.spark.predict(model, frame).agg(sql.avg(last)).first()[0],
    )


def written(source, rows, parent):
    """A folder with a Parquet file for each executor, of rows drawn from `source`."""
    whole, random = pa.Table.from_pandas(source, preserve_index=False), np.random.default_rng(0)
    folder, share = Path(tempfile.mkdtemp(dir=parent)), rows // EXECUTORS
    for part in range(EXECUTORS):
        with pq.ParquetWriter(folder / f"{part}.parquet", whole.schema) as writer:
            for start in range(0, share, GROUP_ROWS):
                writer.write_table(
                    whole.take(random.integers(len(whole), size=min(GROUP_ROWS, share - start)))
                )
    return folder


def run(options):
    tables, texts, most = models.tables(options.data), models.texts(options.data), options.spark_rows
    adult, lines = models.adult(options.data)[0], []
    reviews = common.load(options.data, "amazon")[["text"]]
    pa.set_cpu_count(1)
    jobs = [
        ("`predict`, converted pipeline", adult, most, *predicting(tables["adult, converted pipeline"][0])),
        (
            "`specify`",
            adult,
            most,
            lambda path: specify(pieces(path), exact=True).summary.means,
            lambda frame: learnmart.spark.specify(frame, exact=True).summary.means,
        ),
        ("`predict`, adapted from ten", adult, most // 10, *predicting(tables["adult, adapted from ten"][0])),
        (
            "`predict`, reviews by `english`",
            reviews,
            most // 8_000,
            *predicting(texts["clinc, adapted on `english`"][0]),
        ),
    ]
    # Like Spark's tasks, the one process keeps to a core and keeps no vectors.
    with (
        tempfile.TemporaryDirectory() as folder,
        cluster(Path(folder), EXECUTORS) as spark,
        patch.dict(os.environ, LEARNMART_THREADS="1"),
        threadpool_limits(1),
        cache.unused(),
    ):
        for name, source, rows, alone, spread in jobs:
            warming, path = (written(source, count, Path(folder)) for count in (rows // 20, rows))
            alone(warming)
            started, expected = time.process_time(), alone(path)
            own = time.process_time() - started
            spread(spark.read.parquet(str(warming)))  # last, since Spark ends workers that stay idle
            found, used, wall = timed(partial(spread, spark.read.parquet(str(path))))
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
    return common.kept_table("deploy-spark", header, lines)
