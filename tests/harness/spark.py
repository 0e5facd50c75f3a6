"""A Spark cluster on this machine, whose executors are processes of their own."""

import os
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pyspark
from pyspark.sql import SparkSession


@contextmanager
def cluster(folder: Path, executors: int, brief: bool = False):
    """A session that listens on loopback and keeps its files in `folder`.

    For `brief` work, Java's optimising compiler is off, since it would cost more than it saves.
    """
    home = Path(pyspark.__file__).parent
    # Workers make their folders under SPARK_HOME, so they get a home of links.
    (own := folder / "home").mkdir()
    for name in ("bin", "jars", "python"):
        (own / name).symlink_to(home / name)
    (own / "RELEASE").touch()
    variables = {
        "SPARK_HOME": str(own),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "localhost",
        "SPARK_LOCAL_DIRS": str(folder),
        "SPARK_SCALA_VERSION": next((home / "jars").glob("spark-core_*")).name.split("_")[1].split("-")[0],
        "PYSPARK_PYTHON": sys.executable,
        "JAVA_TOOL_OPTIONS": f"-Djava.io.tmpdir={folder} -XX:-UsePerfData -XX:+UseSerialGC"
        + " -XX:TieredStopAtLevel=1" * brief,
    }
    settings = {
        "spark.master": f"local-cluster[{executors},1,1024]",
        "spark.task.maxFailures": "1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.execution.arrow.pyspark.enabled": "true",
    }
    with patch.dict(os.environ, variables):
        session = SparkSession.builder.config(map=settings).getOrCreate()
        try:
            yield session
        finally:
            session.stop()
