import os
import shutil
from importlib.util import find_spec

import pytest
from local_cluster import local_cluster

# These jobs are over before the optimising compiler would pay.
QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@pytest.fixture(scope="module")
def spark():
    missing = pytest.fail if os.environ.get("CI") else pytest.skip
    if find_spec("pyspark") is None:
        missing("PySpark is not installed: pip install 'privopt[spark]'.")
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        missing("Spark needs Java 17, which is not installed.")
    settings = {
        "spark.driver.extraJavaOptions": QUICK_START,
        "spark.executor.extraJavaOptions": QUICK_START,
        "spark.sql.shuffle.partitions": 3,
        "spark.sql.adaptive.coalescePartitions.minPartitionSize": "1kb",
        "spark.sql.execution.arrow.maxRecordsPerBatch": 900,
        "spark.locality.wait": 0,
    }
    with local_cluster(settings) as session:
        yield session
