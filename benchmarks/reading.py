"""Time reading a CSV file of visits, as a ratio to DuckDB's time for the same columns.

Usage: python benchmarks/reading.py [ROWS]

DuckDB is timed twice: fetching the columns, and also numbering the people, as privopt must.
"""

import sys
import tempfile
import time
from pathlib import Path

import duckdb

from privopt.data.inputs import read_rows
from privopt.data.town import TOWN
from privopt.threads import thread_count

RUNS = 3
VISITS = """
    select 'P' || hash(i) % ($rows // 3) as patient, date '2027-01-01' + (i % 365)::int as day,
        case when i % 50 > 0 then round(-98.65 + 0.3 * random(), 6) end as lon,
        round(38.4 + 0.2 * random(), 6) as lat
    from range($rows) as numbers(i)
"""


def seconds(task, runs=RUNS):
    """The best wall-clock and processor times."""
    times = []
    for _ in range(runs):
        wall, processor = time.perf_counter(), time.process_time()
        task()
        times.append((time.perf_counter() - wall, time.process_time() - processor))
    return [min(clock) for clock in zip(*times, strict=True)]


def main(rows=10_000_000):
    database = duckdb.connect(config={"threads": thread_count()})
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "visits.csv"))
        database.sql(VISITS, params={"rows": rows}).write_csv(path)

        def fetch(columns):
            return database.read_csv(path).select(columns).to_arrow_table()

        contests = {
            "coordinates": (None, "lon, lat"),
            "with identifiers, DuckDB only fetching": ("patient", "lon, lat, patient"),
            "with identifiers, both numbering": (
                "patient",
                "lon, lat, dense_rank() over (order by patient)",
            ),
        }
        for name, (person, columns) in contests.items():
            ours = seconds(lambda person=person: read_rows(path, TOWN, None, person))
            theirs = seconds(lambda columns=columns: fetch(columns))
            print(
                f"{name}: {ours[0]:.2f} s, {ours[0] / theirs[0]:.2f} times DuckDB's "
                f"({ours[1]:.2f} s and {ours[1] / theirs[1]:.2f} times in processor time)"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
