"""A Spark data frame as a Source: the driver's side. The executors' is in data/executors.py.

The frame is cleaned and grouped by person once, and cached. Each pass is then one job, whose tasks
return integer sums as their output. Spark keeps one output for each partition, however often a task
is retried or duplicated, so nothing counts twice. Noise is drawn by the caller, on the driver.

A person's rows are all weighed in one task, so the sensitivity holds in each pass. If an executor
is lost, Spark rebuilds its part of the cache from the frame, which may have changed. So each pass
also sums a checksum of its rows, and returns nothing unless that equals the first.
"""

import math
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession, functions, types

from privopt.arrays import Ints
from privopt.data import executors
from privopt.data.cells import NOT_NUMBERS_OR_TEXT
from privopt.data.frames import positions
from privopt.data.header import Wanted
from privopt.data.snapshot import CLOSED, Grouping
from privopt.errors import InputError, PrivoptError

# The driver, or a task that merges, takes at most this many sums, and about this many bytes.
FAN_IN = 32
FAN_IN_BYTES = 2**28
# Twice as many buckets as shuffle partitions fill them fairly evenly.
MIN_BUCKETS, MAX_BUCKETS = 64, 4096
# Without this, a cached shuffle keeps all its partitions, and each costs every pass a task.
COALESCE_CACHED = "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning"
READABLE = (
    types.NumericType,
    types.StringType,
    types.BooleanType,
    types.BinaryType,
    types.NullType,
)


class SparkSource:
    """With no `grouping`, each row is a different person."""

    whole = None

    def __init__(self, frame: DataFrame, wanted: Wanted, grouping: Grouping | None) -> None:
        self.domain = domain = wanted.domain
        cells, session = _selected(frame, wanted), frame.sparkSession
        with _running():
            if grouping is None:
                last = partial(executors.prepare, domain)
            else:
                scatter = partial(executors.scatter, domain, _bucket_count(session))
                cells = cells.mapInArrow(scatter, executors.BUCKETS).repartition("bucket")
                last = partial(executors.group, grouping)
            # Spark shares a cache between equal plans, and another release's may be out of date.
            vars(last)["release"] = uuid.uuid4()
            self._blocks = cells.mapInArrow(last, executors.BLOCKS)
            with _setting(session, COALESCE_CACHED, "true"):
                self._blocks.persist(StorageLevel.MEMORY_AND_DISK)
        self._release = weakref.finalize(self, _uncache, self._blocks)
        try:
            self._fates, self._checksum, self._partitions = _survey(self._blocks)
        except BaseException:
            self.close()
            raise

    def total(self, statistic: Any) -> Ints:
        if not self._release.alive:
            raise InputError(CLOSED)
        size = math.prod(statistic.shape) + 1
        fan_in, count = min(max(FAN_IN_BYTES // (8 * size), 2), FAN_IN), self._partitions
        with _running():
            blocks = self._blocks.select("content", "checksum")
            sums = blocks.mapInArrow(partial(executors.add_up, statistic), executors.SUMS)
            while count > fan_in:
                count = math.ceil(count / fan_in)
                # By a key, so that a task that is run again sends its sums the same way.
                keyed = sums.withColumn("task", functions.spark_partition_id())
                sums = keyed.repartition(count, "task").mapInArrow(
                    partial(executors.merge, size), executors.SUMS
                )
            totals = executors.merged(size, sums.toArrow().to_batches())
        if int(totals[-1]) % 2**64 != self._checksum:
            raise InputError(
                "The Spark frame changed during the release, or gives other rows each time that it "
                "is computed. Write it to files that nothing else changes, and release from those."
            )
        return totals[:-1].reshape(statistic.shape)

    def fates(self) -> Ints:
        return self._fates.copy()

    def close(self) -> None:
        self._release()


def collected(frame: DataFrame, wanted: Wanted) -> list[pa.ChunkedArray]:
    """The wanted columns in the driver's memory, for the calls that need every row."""
    cells = _selected(frame, wanted)
    with _running():
        return cells.toArrow().columns


def _selected(frame: DataFrame, wanted: Wanted) -> DataFrame:
    if frame.isStreaming:
        raise InputError("A streaming frame has no fixed rows. Release from what it has written.")
    chosen, fields = positions(frame.columns, wanted), frame.schema.fields
    if not all(isinstance(fields[at].dataType, READABLE) for at in chosen):
        raise InputError(NOT_NUMBERS_OR_TEXT)
    # By position, since Spark would read a dot or a backtick in a name as syntax.
    return frame.toDF(*(f"c{at}" for at in range(len(fields)))).select([f"c{at}" for at in chosen])


def _survey(blocks: DataFrame) -> tuple[Ints, int, int]:
    """Fill the cache. Return the weight by Fate, the checksum, and the number of partitions."""
    with _running():
        *fates, checksum, last = (
            blocks.selectExpr(*executors.FATES, "checksum", "spark_partition_id() as task")
            .selectExpr(
                *(f"sum({fate})" for fate in executors.FATES),
                "sum(cast(checksum as decimal(20, 0)))",
                "max(task)",
            )
            .collect()[0]
        )
    weights = np.array([weight or 0 for weight in fates], np.int64)
    return weights, int(checksum or 0) % 2**64, (last or 0) + 1


def _bucket_count(session: SparkSession) -> int:
    partitions = str(session.conf.get("spark.sql.shuffle.partitions"))
    count = 2 * int(partitions) if partitions.isdigit() else MAX_BUCKETS
    return min(max(count, MIN_BUCKETS), MAX_BUCKETS)


@contextmanager
def _setting(session: SparkSession, name: str, value: str) -> Iterator[None]:
    before = session.conf.get(name)
    session.conf.set(name, value)
    try:
        yield
    finally:
        session.conf.set(name, str(before))


@contextmanager
def _running() -> Iterator[None]:
    """Replace Spark's errors, which quote the cells that caused them."""
    try:
        yield
    except MemoryError:
        raise
    except Exception:
        raise PrivoptError(
            "A Spark job failed. Its message is in Spark's log, since it may quote the data. Check "
            "that the frame can be computed, and that every executor has this version of privopt."
        ) from None


def _uncache(blocks: DataFrame) -> None:
    with suppress(Exception):  # If the session has stopped, the cache has gone with it.
        blocks.unpersist()
