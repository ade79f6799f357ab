"""Time releases from large Parquet and CSV files beside DuckDB, and measure their memory.

Usage: python benchmarks/scale.py [FOLDER [ROWS]]

It writes simulated files of ROWS rows (100 million) and a tenth of that below FOLDER, by default
the temporary folder, and removes them. Each contest runs in a process of its own. NUMBA_NUM_THREADS
limits the threads of both sides.
"""

import multiprocessing
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import privopt as po
from privopt.demo.town import TOWN, homes
from privopt.numerics.threads import thread_count

FILES = 10


def write_visits(folder, rows):
    """Parquet files. Each has one row for every person, so grouping must look across them all."""
    folder.mkdir()
    rng, people = np.random.default_rng(0), rows // FILES
    points = np.resize(homes(min(people, 10**6)), (people, 2)) + rng.normal(0, 1e-4, (people, 2))
    table = pa.table([rng.permutation(people), *points.round(6).T], ["patient", "lon", "lat"])
    pa.parquet.write_table(table, folder / "0.parquet")
    for part in range(1, FILES):
        shutil.copy(folder / "0.parquet", folder / f"{part}.parquet")
    return folder


def release(data, person=None):
    return po.coreset(data, person=person, domain=TOWN, epsilon=1, delta=1e-6)


def seconds(task, runs):
    """The best wall-clock and processor times."""
    times = []
    for _ in range(runs):
        wall, processor = time.perf_counter(), time.process_time()
        task()
        times.append((time.perf_counter() - wall, time.process_time() - processor))
    return [min(clock) for clock in zip(*times, strict=True)]


def peak_megabytes():
    """The most resident memory that this process has had (on Linux)."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def contest(data, person, query, runs):
    first = min(data.iterdir())
    release(first, person)  # So that imports and compilation are not timed.
    ours = seconds(lambda: release(data, person), runs)
    memory = peak_megabytes()

    def yardstick():
        with duckdb.connect(config={"threads": thread_count()}) as database:
            database.execute("set enable_progress_bar = false")
            database.sql(query.format(f"'{data}/*{first.suffix}'")).to_arrow_table()

    theirs = seconds(yardstick, runs)
    return (
        f"{ours[0]:.2f} s, {ours[0] / theirs[0]:.2f} times DuckDB's ({ours[1]:.2f} s and "
        f"{ours[1] / theirs[1]:.2f} times in processor time); {memory:,.0f} MB"
    )


def report(name, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        print(f"{name}: {process.submit(contest, *arguments).result()}", flush=True)


def main(parent=None, most="100_000_000"):
    sums = "select sum(lon), sum(lat) from {}"
    grouped = "select sum(x), sum(y) from (select avg(lon) x, avg(lat) y from {} group by patient)"
    with tempfile.TemporaryDirectory(dir=parent) as scratch:
        for rows in (int(most) // 10, int(most)):
            folder = write_visits(Path(scratch, str(rows)), rows)
            report(f"{rows:,} rows of Parquet, beside a sum", folder, None, sums, 3)
            people = f"{rows // FILES:,} people"
            report(f"  with {people}, beside a group-by", folder, "patient", grouped, 1)
            if rows < int(most):
                (text := Path(scratch, "text")).mkdir()
                table = pa.parquet.read_table(folder)
                pa.csv.write_csv(table[:1000], text / "0.csv")  # A short one, to warm up on.
                pa.csv.write_csv(table[1000:], text / "1.csv")
                report("  as CSV, beside a read", text, None, "select lon, lat from {}", 3)


if __name__ == "__main__":
    main(*sys.argv[1:])
