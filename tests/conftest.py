"""Fixtures that many test files share."""

import multiprocessing
import os
import shutil
from importlib.util import find_spec

import numpy as np
import pytest
from local_cluster import local_cluster

import privopt as po

# Spark's jobs here are over before the optimising compiler would pay.
QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def pytest_configure():
    # For the workers, which start after this. Waiting BLAS threads spin, and starve each other.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")


@pytest.fixture
def seeded():
    """Repeatable noise for the whole test."""
    with po.testing.seeded_noise(0):
        yield


@pytest.fixture
def square():
    return po.Box([0, 0], [1, 1])


@pytest.fixture
def blob_centers():
    return np.array([[0.2, 0.2], [0.5, 0.8], [0.8, 0.3]])


@pytest.fixture
def blobs(blob_centers):
    """6,000 people in three tight groups inside the unit square."""
    return np.random.default_rng(0).normal(blob_centers.repeat(2000, axis=0), 0.03)


@pytest.fixture
def ledger(tmp_path):
    return po.Ledger.create(tmp_path / "year.ledger", epsilon=3, delta=1e-6)


@pytest.fixture
def unreadable():
    """Data that fails the test if anything looks at it."""

    class Unreadable:
        def __getattr__(self, name):
            pytest.fail(f"The data was read, through {name}.")

    return Unreadable()


@pytest.fixture
def forks():
    """A multiprocessing context whose children start as copies of this process."""
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("This system cannot fork.")
    return multiprocessing.get_context("fork")


@pytest.fixture(scope="session")
def spark():
    """One for each process: its JVM outlives a cluster, and would use the first one's folder."""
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
