"""A Spark data frame as a Source: the driver's side. The executors' is in executors.py.

The frame is cleaned and grouped by person once, and cached. Each pass is then one job, whose tasks
return integer sums as their output. Spark keeps one output for each partition, however often a task
is retried or duplicated, so nothing counts twice. Noise is drawn by the caller, on the driver.

A person's rows are all weighed in one task, so the sensitivity holds in each pass. If an executor
is lost, Spark rebuilds its part of the cache from the frame, which may have changed. So each pass
over the cache also sums a checksum of its rows, and returns nothing unless that equals the first.

A pass over the frame itself is not compared with them. Two computations of an ordinary frame, such
as each person's mean place, can differ in their last bits, and whether they do depends on the data.
"""

import logging
import math
import threading
import uuid
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import StorageLevel
from pyspark.logger import PySparkLogger
from pyspark.sql import DataFrame, SparkSession, functions, types

from privopt.data.coordinates import NOT_POINTS
from privopt.data.domains import RowStatus
from privopt.data.formats.header import Wanted
from privopt.data.parsing import NOT_NUMBERS_OR_TEXT
from privopt.data.schema import Schema
from privopt.data.sources import executors
from privopt.data.sources.census import Census
from privopt.data.sources.reading import batch_rows
from privopt.data.sources.records import Records
from privopt.data.sources.snapshot import CLOSED, Grouping
from privopt.data.sources.source import RowSum
from privopt.errors import InputError, PrivoptError
from privopt.numerics.arrays import Ints

# The driver, or a task that merges, takes at most this many sums, and about this many bytes.
MIN_FAN_IN, FAN_IN = 2, 32
FAN_IN_BYTES = 40 * 2**20
# The tasks that merge the sums of an unknown number of partitions.
BLIND_MERGERS = 4
# Twice as many buckets as shuffle partitions fill them fairly evenly.
MIN_BUCKETS, MAX_BUCKETS = 64, 4096
# Without this, a cached shuffle keeps all its partitions, and each costs every pass a task.
COALESCE_CACHED = {"spark.sql.optimizer.canChangeCachedPlanOutputPartitioning": "true"}
# PySpark writes an error to these before it raises it.
ERROR_LOGGERS = ("DataFrameQueryContextLogger", "SQLQueryContextLogger")
READABLE = (
    types.NumericType,
    types.StringType,
    types.BooleanType,
    types.BinaryType,
    types.NullType,
)
DATES = (types.DateType, types.TimestampType, types.TimestampNTZType)
POINTS = (types.ArrayType, types.StructType, types.StringType, types.BinaryType, types.NullType)


class SparkSource:
    """With no `grouping`, each row is a different person.

    Then a `first` pass may be given. It reads the frame itself, and only a second fills the cache.
    """

    whole = None
    ahead: tuple[RowSum, Ints] | None = None

    def __init__(
        self,
        frame: DataFrame,
        wanted: Wanted,
        census: Census,
        grouping: Grouping | None,
        first: RowSum | None = None,
    ) -> None:
        self.domain = domain = wanted.domain
        cells, session = _selected(frame, wanted), frame.sparkSession
        with _running():
            if grouping is None:
                last = partial(executors.prepare, domain)
            else:
                scatter = partial(executors.scatter, domain, census.owners, _bucket_count(session))
                cells = cells.mapInArrow(scatter, executors.BUCKETS).repartition("bucket")
                last = partial(executors.group, grouping, census.owners)
            # Spark shares a cache between equal plans, and another release's may be out of date.
            vars(last)["release"] = uuid.uuid4()
            self._blocks = cells.mapInArrow(last, executors.BLOCKS)
            with _settings(session, COALESCE_CACHED):
                self._blocks.persist(StorageLevel.MEMORY_AND_DISK)
        self._release = weakref.finalize(self, _uncache, self._blocks)
        self._partitions: int | None = None
        self._checksum: int | None = None
        try:
            if first is None:
                tallies, self._checksum, self._partitions = _fill_cache(self._blocks)
                self._statuses, counts = np.split(tallies, [len(RowStatus)])
                census.parts.append(counts)
                census.judge()
            else:
                size, add = math.prod(first.shape), partial(executors.add_up_cells, domain, first)
                with _settings(session, _long_batches(domain.dimension)):
                    sums, _ = self._run(cells, add, size + len(RowStatus))
                self.ahead, self._statuses = (first, sums[:size].reshape(first.shape)), sums[size:]
        except BaseException:
            self.close()
            raise

    def total(self, statistic: Any) -> Ints:
        if not self._release.alive:
            raise InputError(CLOSED)
        totals, checksum = self._run(
            self._blocks.select("content", "checksum"),
            partial(executors.add_up, statistic),
            math.prod(statistic.shape),
        )
        if self._checksum is None:
            self._checksum = checksum
        elif checksum != self._checksum:
            raise InputError(
                "The Spark frame changed during the release, or gives other rows each time that it "
                "is computed. Write it to files that nothing else changes, and release from those."
            )
        return totals.reshape(statistic.shape)

    def statuses(self) -> Ints:
        return self._statuses.copy()

    def close(self) -> None:
        self._release()

    def _run(self, frame: DataFrame, add: Callable[..., Any], size: int) -> tuple[Ints, int]:
        """One job: this many totals, merged in a tree, and the checksum."""
        fan_in = min(max(FAN_IN_BYTES // (8 * max(size, 1)), MIN_FAN_IN), FAN_IN)
        # Asking how many partitions a frame has may compute it. Unasked, the tree gets two levels.
        count = self._partitions or fan_in * min(fan_in, BLIND_MERGERS)
        with _running():
            sums = frame.mapInArrow(add, executors.SUMS)
            while count > fan_in:
                count = math.ceil(count / fan_in)
                # By a key, so that a task that is run again sends its sums the same way.
                keyed = sums.withColumn("task", functions.spark_partition_id())
                merge = partial(executors.merge, size + 1)
                sums = keyed.repartition(count, "task").mapInArrow(merge, executors.SUMS)
            totals = executors.merged(size + 1, sums.toArrow().to_batches())
        return totals[:-1], int(totals[-1]) % 2**64


def collected(frame: DataFrame, wanted: Wanted) -> list[pa.ChunkedArray]:
    """The wanted columns in the driver's memory, for the calls that need every row."""
    cells = _selected(frame, wanted)
    with _running():
        return cells.toArrow().columns


def distinct(frame: DataFrame, wanted: Wanted) -> pa.ChunkedArray:
    """The different cells of one wanted column."""
    cells = _selected(frame, wanted)
    # Under a collation, one person's spelling could stand for everybody else's.
    if isinstance(cells.schema.fields[0].dataType, types.StringType):
        cells = cells.select(cells[0].cast("binary"))
    with _running():
        return cells.distinct().toArrow().column(0)


def _selected(frame: DataFrame, wanted: Wanted) -> DataFrame:
    if frame.isStreaming:
        raise InputError("A streaming frame has no fixed rows. Release from what it has written.")
    chosen, fields = wanted.require(frame.columns), frame.schema.fields
    width, kinds = wanted.value_columns(chosen, 0), [fields[at].dataType for at in chosen]
    domain = wanted.domain
    axes, labelled = domain.dimension, domain.text_axes if isinstance(domain, Schema) else []
    if isinstance(domain, Records):
        axes = domain.axes
        labelled = [width + domain.names.index(name) for name in domain.text_names]
    for axis, kind in enumerate(kinds):
        if axis < width < axes:
            if not isinstance(kind, POINTS):
                raise InputError(NOT_POINTS)
        elif not isinstance(kind, READABLE + DATES if axis in labelled else READABLE):
            raise InputError(NOT_NUMBERS_OR_TEXT)
    # By position, since Spark would read a dot or a backtick in a name as syntax. A timestamp
    # goes as text, to be in the session's time zone and not in UTC.
    return frame.toDF(*(f"c{at}" for at in range(len(fields)))).selectExpr(
        *(
            f"string(c{at}) as c{at}" if isinstance(kind, types.TimestampType) else f"c{at}"
            for at, kind in zip(chosen, kinds, strict=True)
        )
    )


def _fill_cache(blocks: DataFrame) -> tuple[Ints, int, int]:
    """The weight by status and the gate's counts; the checksum; the number of partitions."""
    with _running():
        *tallies, checksum, last = (
            blocks.selectExpr(*executors.TALLIES, "checksum", "spark_partition_id() as task")
            .selectExpr(
                *(f"sum({tally})" for tally in executors.TALLIES),
                "sum(cast(checksum as decimal(20, 0)))",
                "max(task)",
            )
            .collect()[0]
        )
    sums = np.array([tally or 0 for tally in tallies], np.int64)
    return sums, int(checksum or 0) % 2**64, (last or 0) + 1


def _long_batches(dimension: int) -> dict[str, str]:
    """Limit batches by their rows alone. With a limit on bytes, Spark measures after every row."""
    return {
        "spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1),
        "spark.sql.execution.arrow.maxRecordsPerBatch": str(batch_rows(dimension)),
    }


def _bucket_count(session: SparkSession) -> int:
    partitions = str(session.conf.get("spark.sql.shuffle.partitions"))
    count = 2 * int(partitions) if partitions.isdigit() else MAX_BUCKETS
    return min(max(count, MIN_BUCKETS), MAX_BUCKETS)


@contextmanager
def _settings(session: SparkSession, settings: dict[str, str]) -> Iterator[None]:
    before = {name: str(session.conf.get(name)) for name in settings}
    try:
        for name, value in settings.items():
            session.conf.set(name, value)
        yield
    finally:
        for name, value in before.items():
            session.conf.set(name, value)


@contextmanager
def _running() -> Iterator[None]:
    """Replace Spark's errors, which quote the cells that caused them, and mute Python's log."""
    loggers, thread = [*map(PySparkLogger.getLogger, ERROR_LOGGERS)], threading.get_ident()

    def from_elsewhere(record: logging.LogRecord) -> bool:
        return threading.get_ident() != thread

    for logger in loggers:
        logger.addFilter(from_elsewhere)
    try:
        yield
    except (MemoryError, ImportError):
        raise
    except Exception:
        raise PrivoptError(
            "A Spark job failed. Its message is in Spark's log, since it may quote the data. Check "
            "that the frame can be computed, and that every executor has this version of privopt."
        ) from None
    finally:
        for logger in loggers:
            logger.removeFilter(from_elsewhere)


def _uncache(blocks: DataFrame) -> None:
    with suppress(Exception):  # If the session has stopped, the cache has gone with it.
        blocks.unpersist()
