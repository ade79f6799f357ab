"""Time releases from a Spark frame beside a grouped count, and measure the driver's memory.

Usage: python benchmarks/spark.py [FOLDER [ROWS]]

It writes simulated files of ROWS rows (20 million) below FOLDER, by default the temporary folder,
and removes them. The cluster has two executor processes of one core and 1 GB each. It needs Linux.
"""

import os
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from scale import peak_megabytes, release, write_visits

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from local_cluster import local_cluster

RUNS = 3


def processor_seconds():
    """By process, since idle workers exit: this one, the JVMs and their Python workers."""
    parents, ticks = {}, {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            process, fields = int(path.parent.name), path.read_text().rpartition(")")[2].split()
            parents[process], ticks[process] = int(fields[1]), sum(map(int, fields[11:13]))

    def descends(process):
        return process == os.getpid() or (process in parents and descends(parents[process]))

    return {at: ticks[at] / os.sysconf("SC_CLK_TCK") for at in ticks if descends(at)}


def compare(name, ours, theirs, runs):
    """The best times of each, taken in turns so that both find the JVMs equally warm."""
    best = {ours: (1e9, 1e9), theirs: (1e9, 1e9)}
    for task in [theirs, ours] * runs:
        wall, before = time.perf_counter(), processor_seconds()
        task()
        spent = (now - before.get(process, 0) for process, now in processor_seconds().items())
        taken = time.perf_counter() - wall, sum(spent)
        best[task] = tuple(map(min, best[task], taken))
    (wall, processor), (their_wall, their_processor) = best[ours], best[theirs]
    print(
        f"{name}: {wall:.1f} s, {wall / their_wall:.2f} times the count's "
        f"({processor:.1f} s and {processor / their_processor:.2f} times in processor time)",
        flush=True,
    )


def driver_memory(spark):
    """Python's peak since the last call, and what the JVM's heap holds after a collection."""
    python = peak_megabytes()
    Path("/proc/self/clear_refs").write_text("5")  # Starts a new peak.
    runtime = spark.sparkContext._jvm.Runtime.getRuntime()
    runtime.gc()
    heap = runtime.totalMemory() - runtime.freeMemory()
    return f"{python:.0f} MB in Python, {heap / 1e6:.0f} MB in the JVM"


def main(parent=None, rows="20_000_000"):
    with tempfile.TemporaryDirectory(dir=parent) as scratch, local_cluster({}) as spark:
        folder = write_visits(Path(scratch, "visits"), int(rows))
        tenth, frame = (spark.read.parquet(str(path)) for path in (folder / "0.parquet", folder))
        for count, data in ((int(rows) // 10, tenth), (int(rows), frame)):
            driver_memory(spark)
            release(data)
            print(f"The driver, at {count:,} rows: {driver_memory(spark)}", flush=True)

        def count_by_cell():
            cells = frame.selectExpr("floor(lon * 100) x", "floor(lat * 100) y")
            cells.groupBy("x", "y").count().collect()

        def count_by_person():
            frame.groupBy("patient").count().selectExpr("max(count)").collect()

        compare("Beside a count by grid cell", partial(release, frame), count_by_cell, RUNS)
        by_person = partial(release, frame, "patient")
        compare("With people, beside a count by person", by_person, count_by_person, 2)


if __name__ == "__main__":
    main(*sys.argv[1:])
