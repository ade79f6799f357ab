"""A Spark cluster on this machine, with two executor processes, that listens on loopback alone."""

import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

LOOPBACK = "127.0.0.1"


@contextmanager
def local_cluster(settings):
    import pyspark
    from pyspark.sql import SparkSession

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        # Workers write below SPARK_HOME, which should not be the installed package.
        for name in ("bin", "jars", "python"):
            Path(home, name).symlink_to(Path(pyspark.__file__).parent / name)
        environment = {
            "SPARK_HOME": home,
            "SPARK_LOCAL_IP": LOOPBACK,
            "SPARK_LOCAL_HOSTNAME": LOOPBACK,
            "SPARK_SCALA_VERSION": "2.13",
            "PYSPARK_PYTHON": sys.executable,
        }
        common = {
            "spark.master": "local-cluster[2,1,1024]",
            "spark.driver.host": LOOPBACK,
            "spark.driver.bindAddress": LOOPBACK,
            "spark.ui.enabled": False,
            "spark.ui.showConsoleProgress": False,
            "spark.log.level": "OFF",
            "spark.local.dir": home,
            "spark.sql.warehouse.dir": home,
            "spark.scheduler.minRegisteredResourcesRatio": 1.0,
            "spark.executorEnv.PYTHONPATH": str(Path(__file__).parent),
        }
        with mock.patch.dict(os.environ, environment):
            session = SparkSession.builder.config(map=common | settings).getOrCreate()
        try:
            yield session
        finally:
            session.stop()
