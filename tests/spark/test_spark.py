"""Spark gives exactly what the same rows give on one machine."""

import os
import signal
import traceback
from contextlib import closing
from pathlib import Path

import lakeside
import messages
import numpy as np
import patients
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from covering import names_of, table_of, towns
from districts import centres, residents
from visits import CITY, Grid, saved_bytes, sums, visits

import privopt as po
from privopt.data.inputs import Owners
from privopt.data.sources.opening import open_source
from privopt.privacy.meter import UNIT

pytestmark = pytest.mark.slow

BUDGET = {"epsilon": 1, "delta": 1e-6}
PLACES = {"columns": ["lon", "lat"], "domain": CITY, **BUDGET}


@pytest.fixture
def frame(spark, tmp_path_factory):
    """Makes a frame of a table's rows, in another order and so many partitions."""

    def make(rows, partitions=2):
        folder = tmp_path_factory.mktemp("frame")
        order = np.random.default_rng(partitions).permutation(len(rows))
        for at, some in enumerate(np.array_split(order, partitions)):
            pq.write_table(rows.take(some), folder / f"{at}.parquet")
        spark.conf.set("spark.sql.files.minPartitionNum", partitions)
        schema = spark.createDataFrame(rows[:0]).schema
        return spark.read.schema(schema).parquet(str(folder))

    return make


def cached(spark):
    return len(spark.sparkContext._jsc.getPersistentRDDs())


def test_an_array_a_file_and_spark_release_the_same_bytes(spark, frame, tmp_path):
    rows = visits()
    pq.write_table(rows, tmp_path / "visits.parquet", row_group_size=700)
    expected = saved_bytes(po.coreset, np.column_stack([rows["lon"], rows["lat"]]), **PLACES)
    for data in (tmp_path, frame(rows, 3)):
        assert saved_bytes(po.coreset, data, person=None, **PLACES) == expected
    assert not cached(spark)


@pytest.mark.parametrize("named", [True, False])
def test_zones_groups_and_weights_release_the_same_bytes(frame, named):
    rows = pa.Table.from_pandas(residents().assign(id=lambda table: table.id // 3))
    place = (
        {"domain": po.Zones(centres(), id="code"), "zone": "code"} if named else {"domain": CITY}
    )
    options = {
        "person": "id",
        "by": {"age": ["old"]},
        "weight": "need",
        "most": 6,
        **place,
        **BUDGET,
    }
    assert saved_bytes(po.coreset, frame(rows), **options) == saved_bytes(
        po.coreset, rows, **options
    )


@pytest.mark.parametrize("person", ["id", None])
def test_a_boundary_and_a_coordinate_system_release_the_same_bytes(frame, person):
    import pyproj

    to_feet = pyproj.Transformer.from_crs(4326, lakeside.FEET, always_xy=True)
    x, y = to_feet.transform(*lakeside.residents(3000).T)
    rows = pa.table({"x": x, "y": y, "id": np.arange(3000) // 2})
    county = po.Region.from_geometry(lakeside.LAND)
    options = {"domain": county, "crs": lakeside.FEET, "person": person, **BUDGET}
    expected = saved_bytes(po.coreset, rows, **options)
    assert saved_bytes(po.coreset, frame(rows), **options) == expected


def test_sums_merge_in_a_tree(frame, monkeypatch):
    from privopt.data.sources import executors, spark

    def merged(size, batches):
        received.append(np.bincount(pa.Table.from_batches(batches)["piece"]).max())
        return honest(size, batches)

    honest, received, rows = executors.merged, [], visits()
    monkeypatch.setattr(spark, "FAN_IN", 2)
    monkeypatch.setattr(executors, "merged", merged)
    np.testing.assert_equal(sums(frame(rows, 5), None), sums(rows, None))
    assert max(received) <= 2


def test_estimators_and_cells_of_other_types(frame):
    rows = visits(3000)
    text = pa.array([str(lon).replace(".", ",") for lon in rows["lon"].to_pylist()])
    rows = pa.table({"Lon": text, "a.b`c": rows["lat"].cast(pa.float32()), "other": [[1]] * 3000})
    model = po.KMeans(3, person=None, **PLACES | {"columns": ["lon", "a.b`c"]})

    def fitted(data):
        with po.testing.seeded_noise(0):
            return model.fit(data).cluster_centers_.tobytes(), np.sort(model.predict(data))

    np.testing.assert_equal(fitted(frame(rows)), fitted(rows))


def test_marginals(frame):
    rng = np.random.default_rng(0)
    rows = pa.table(
        {
            "id": rng.integers(2000, size=5000),
            "sex": rng.choice(["F", "m", "other"], 5000, p=[0.45, 0.45, 0.1]),
            "age": rng.uniform(0, 130, 5000),
        }
    )
    schema = {"sex": ["F", "M"], "age": po.Bins([0, 18, 65, 120])}
    found, expected = (
        saved_bytes(po.query.marginals, data, schema, k=2, person="id", **BUDGET)
        for data in (frame(rows), rows)
    )
    assert found == expected


def test_coverage(frame):
    matrix = towns(2000, 12)
    options = {"sets": names_of(matrix), "column": "set", "person": "person", "epsilon": 1}
    found, expected = (
        saved_bytes(po.cover.max_coverage, data, 9, **options)
        for data in (frame(table_of(matrix)), table_of(matrix))
    )
    assert found == expected


@pytest.mark.parametrize("person", ["id", None])
def test_capped_counts(frame, person):
    at = np.arange(3000)
    rows = pa.table(
        {"id": at // 3, "row": at % 2, "kg": np.random.default_rng(0).lognormal(size=3000)}
    )
    program = po.lp.Program([1, 1], np.eye(2), [0, 0], maximize=True)

    def solve(data):
        counts = po.lp.Counts(data, "row", person=person, amount="kg", most=4.1)
        return po.lp.solve(program, private=po.lp.Rhs(counts=counts), **BUDGET)

    assert saved_bytes(solve, frame(rows, 3)) == saved_bytes(solve, rows)


def test_no_rows_are_an_ordinary_source(frame):
    np.testing.assert_equal(sums(frame(visits(9)).limit(0), "id"), sums(visits()[:0], "id"))


def test_a_partition_with_no_identifier_is_no_error(spark):
    ids = spark.range(1, numPartitions=1).union(spark.range(1, 201, numPartitions=1))
    rows = ids.selectExpr("nullif(id, 0) id", "10.5 lon", "50.5 lat")
    others = {"id": list(range(1, 201)), "lon": [10.5] * 200, "lat": [50.5] * 200}
    np.testing.assert_equal(sums(rows, "id"), sums(others, "id"))


@pytest.mark.parametrize("first", [None, lambda domain: Grid()], ids=["cached", "read ahead"])
def test_only_a_cache_that_is_rebuilt_with_other_rows_is_refused(spark, tmp_path, first):
    path = tmp_path / "latitude"
    path.write_text("50.5")

    def located(batches):
        for _ in batches:
            yield pa.record_batch({"lon": [10.5], "lat": [float(path.read_text())]})

    changing = spark.range(1, numPartitions=1).mapInArrow(located, "lon double, lat double")
    source = open_source(changing, CITY, None, Owners(None), first)
    for latitude in ("50.50000001", "50.50000002"):  # As a mean does, summed in another order.
        path.write_text(latitude)
        assert source.total(Grid()).any()
    spark.catalog.clearCache()  # As the loss of every executor would.
    with pytest.raises(po.InputError, match="changed during the release"):
        source.total(Grid())


def test_a_task_that_is_retried_counts_once(frame):
    class Flaky(Grid):
        def add(self, chunk, totals):
            from pyspark import TaskContext

            super().add(chunk, totals)
            if TaskContext.get().attemptNumber() == 0:
                raise RuntimeError

    rows = visits(2000)
    source = open_source(frame(rows), CITY, None, Owners(None), lambda domain: Flaky())
    np.testing.assert_equal((source.ahead[1], source.statuses()), sums(rows, None))


def test_bytes_that_are_no_text_are_no_error(spark):
    rows = spark.range(3, numPartitions=1).selectExpr(
        "string(unhex('ff')) id", "if(id = 0, string(unhex('fe')), '10.5') lon", "50.5 lat"
    )
    same = {"id": [b"\xff"] * 3, "lon": [b"\xfe", "10.5", "10.5"], "lat": [50.5] * 3}
    np.testing.assert_equal(sums(rows, "id"), sums(same, "id"))


def test_errors_quote_no_cell_and_leave_no_cache(spark, capfd, caplog):
    secret = "concat('Can', 'ary', id)"
    broken = spark.range(1, numPartitions=1).selectExpr(f"double({secret}) lon", "id lat")
    with pytest.raises(po.PrivoptError, match="Spark's log") as caught:
        po.coreset(broken, person=None, **PLACES)
    shown = [*traceback.format_exception(caught.value), *capfd.readouterr(), caplog.text]
    assert "Canary" not in "".join(shown)
    assert not cached(spark)


def test_mistakes_are_refused_before_any_job(spark):
    rows = spark.range(1).selectExpr("id lon", "id lat", "current_date() day")
    for options, message in [
        ({}, "Set person"),
        ({"person": [1]}, "name of a column"),
        ({"person": "patient"}, "does not have"),
        ({"person": "day"}, "dates"),
    ]:
        with pytest.raises(po.InputError, match=message):
            po.coreset(rows, **options, **PLACES)


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="It finds the executor through /proc.")
def test_people_count_once_when_an_executor_is_killed(spark, frame, monkeypatch, tmp_path):
    from privopt.data.sources.spark import SparkSource

    killed = tmp_path / "killed"

    class Fatal:
        """Adds a chunk and then, just once, kills the executor that it runs on."""

        def __init__(self, statistic):
            self.statistic, self.shape = statistic, statistic.shape

        def add(self, chunk, totals):
            self.statistic.add(chunk, totals)
            try:
                killed.touch(exist_ok=False)
            except FileExistsError:
                return
            # A worker's parent is PySpark's daemon, and the daemon's is the executor.
            daemon = Path(f"/proc/{os.getppid()}/stat").read_text()
            executor = int(daemon.rpartition(")")[2].split()[1])
            assert b"CoarseGrainedExecutorBackend" in Path(f"/proc/{executor}/cmdline").read_bytes()
            os.kill(executor, signal.SIGKILL)
            killed.write_text("done")

    total = SparkSource.total
    monkeypatch.setattr(SparkSource, "total", lambda self, statistic: total(self, Fatal(statistic)))
    rows = visits()
    found = saved_bytes(po.coreset, frame(rows, 3), person="id", **PLACES)
    assert killed.read_text() == "done"
    assert found == saved_bytes(po.coreset, rows, person="id", **PLACES)
    assert not cached(spark)


def test_whole_points_and_dates(spark):
    rows = spark.range(4).selectExpr(
        "id",
        "slice(array(1f, 2f, 3f), 1, if(id = 0, 2, 3)) v",
        "'POINT (10.5 50.5)' geometry",
        "date'2026-03-01' day",
        "timestamp'2026-03-02 01:00:00Z' seen",
    )
    days = po.Schema({"day": ["2026-03-01"], "seen": ["2026-03-01"]})
    zone = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", "America/New_York")
    try:
        for domain, columns, usable in [
            (po.Ball([0] * 3, 9), "v", 3),
            (CITY, None, 4),
            (days, None, 4),
        ]:
            with closing(open_source(rows, domain, columns, Owners("id"))) as source:
                assert source.statuses()[0] == usable * UNIT
    finally:
        spark.conf.set("spark.sql.session.timeZone", zone)
    with pytest.raises(po.InputError, match="dates"):
        open_source(rows, CITY, ["v", "day"], Owners(None))


@pytest.mark.parametrize("person", ["id", None])
def test_a_real_table_releases_the_same_bytes(frame, person):
    rows = pa.Table.from_pandas(patients.patients(3000).assign(id=lambda table: table.id // 2))
    rows = rows.set_column(4, "admitted", rows["admitted"].cast(pa.date32()))
    asked = {"schema": patients.SCHEMA, "by": patients.WARDS, "person": person, **BUDGET}
    expected = saved_bytes(po.query.summarize, rows, **asked)
    assert saved_bytes(po.query.summarize, frame(rows), **asked) == expected


def test_a_collation_lets_no_spelling_stand_for_another(spark):
    frame = spark.range(1001).selectExpr("collate(if(id = 0, 'FLU', 'flu'), 'UTF8_LCASE') as x")
    release = po.query.marginals(frame, {"x": po.Labels()}, k=1, person=None, **BUDGET)
    assert release.count({"x": "flu"}).value == pytest.approx(1000, abs=30)


@pytest.mark.parametrize("person", ["user", None])
def test_keywords_release_the_same_bytes(frame, person):
    rows = pa.table(messages.messages())
    request = {"text": "message", "by": messages.fitted(rows), "person": person, **BUDGET}
    expected = saved_bytes(po.query.keywords, rows, **request)
    assert saved_bytes(po.query.keywords, frame(rows), **request) == expected
