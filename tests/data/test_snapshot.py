"""Files that spill give exactly the sums of the same rows in an array."""

import errno
import os
import stat
import tempfile
import threading
import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from visits import CITY, Grid, saved_bytes, sums, visits

import privopt as po
from privopt.data import parsing
from privopt.data.formats import columnar, delimited
from privopt.data.inputs import Owners
from privopt.data.sources import grouping, reading, rereading, snapshot, source
from privopt.data.sources.opening import open_source, read_rows
from privopt.data.sources.people import open_people
from privopt.numerics.threads import consume_in_threads
from privopt.privacy.meter import UNIT

BUDGET = {"domain": CITY, "epsilon": 1, "delta": 1e-6}


@pytest.fixture
def spills(monkeypatch):
    """Limits so low that a small table spills, on three threads. Lists the temporary files."""
    for module, name, value in [
        (snapshot, "MEMORY", 2**15),
        (snapshot, "thread_count", lambda: 3),
        (grouping, "RUN_BYTES", 2**13),
        (grouping, "BUCKETS", 4),
        (source, "CHUNK_VALUES", 2**11),
        (reading, "CHUNK_VALUES", 2**11),
        (columnar, "PIECE_BATCHES", 1),
        (delimited, "MAX_CHARACTERS", 2**14),
    ]:
        monkeypatch.setattr(module, name, value)
    files, make = [], tempfile.TemporaryFile

    def recorded(**options):
        file = make(**options)
        if options.get("prefix") == "privopt-":  # Numba makes some too.
            files.append(file)
        return file

    monkeypatch.setattr(tempfile, "TemporaryFile", recorded)
    return files


def write_parts(rows, folder, suffix, parts, seed=0):
    """The rows in another order, as Spark would leave them."""
    order = np.random.default_rng(seed).permutation(len(rows))
    for at, some in enumerate(np.array_split(order, parts)):
        path = folder / f"day={at % 2}" / f"part-{at}{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        if suffix == ".csv":
            pa.csv.write_csv(rows.take(some), path)
        else:
            pq.write_table(rows.take(some), path, row_group_size=700)
        path.with_name(f".{path.name}.crc").write_text("checksum")
    (folder / "_SUCCESS").touch()
    return folder


def as_arrays(rows, person):
    return np.column_stack([rows["lon"], rows["lat"]]), person and rows[person].to_pylist()


@pytest.mark.parametrize("person", [None, "id"])
@pytest.mark.parametrize(("suffix", "parts"), [(".parquet", 1), (".parquet", 5), (".csv", 3)])
def test_a_spilled_folder_sums_as_an_array_does(spills, tmp_path, suffix, parts, person):
    rows = visits()
    points, people = as_arrays(rows, person)
    folder = write_parts(rows, tmp_path, suffix, parts, seed=parts)
    np.testing.assert_equal(sums(folder, person), sums(points, people))
    assert spills


@pytest.mark.parametrize("least_to_reread", [0, 2**40])
def test_releases_are_byte_identical(spills, monkeypatch, tmp_path, least_to_reread):
    monkeypatch.setattr(rereading, "MIN_BYTES", least_to_reread)
    rows = visits()
    expected = saved_bytes(po.coreset, as_arrays(rows, None)[0], columns=["lon", "lat"], **BUDGET)
    folder = write_parts(rows, tmp_path, ".parquet", 3)
    for data in (folder, folder / "*" / "*.parquet", folder / "day=*", rows):
        assert saved_bytes(po.coreset, data, columns=["lon", "lat"], person=None, **BUDGET) == (
            expected
        )
    assert bool(spills) == bool(least_to_reread)


def test_files_that_are_read_again_must_not_have_changed(monkeypatch, tmp_path):
    monkeypatch.setattr(rereading, "MIN_BYTES", 0)
    folder = write_parts(visits(), tmp_path, ".parquet", 2)
    opened = open_source(folder, CITY, None, Owners(None), lambda domain: Grid())
    np.testing.assert_equal((opened.ahead[1], opened.statuses()), sums(visits(), None))
    np.testing.assert_equal(opened.total(Grid()), opened.ahead[1])
    write_parts(visits(9000), tmp_path, ".parquet", 2)
    with pytest.raises(po.InputError, match="changed while"):
        opened.total(Grid())


@pytest.mark.parametrize(
    "domain",
    [
        po.Box(0, [3] * 5),
        po.Schema({"a": 4, "b": 300, "c": [0, 1, 2], "d": po.Bins([0, 1, 2]), "e": 4}),
        po.Schema({"a": 4, "b": po.Range(0.5, 2.5), "c": 4, "d": 4, "e": 4}),
    ],
    ids=["box", "codes", "range"],
)
def test_many_columns_and_codes_are_stored_exactly(spills, tmp_path, domain):
    class Products:
        shape = (5, 5)

        def add(self, chunk, totals):
            whole = (chunk.columns * 64).astype(np.int64)
            totals += whole * chunk.weights @ whole.T

    rng = np.random.default_rng(0)
    values, people = rng.integers(4, size=(6000, 5)), rng.integers(900, size=6000)
    values[:, 1] *= 90
    rows = pa.table([*values.T, people], [*"abcde", "id"])
    found = open_source(write_parts(rows, tmp_path, ".parquet", 2), domain, None, Owners("id"))
    expected = open_source(values, domain, None, Owners(people))
    np.testing.assert_equal(found.total(Products()), expected.total(Products()))


def test_people_are_whole_in_every_chunk(spills, tmp_path):
    class Everybody:
        shape = (1,)

        def add(self, chunk, totals):
            seen.extend(zip(chunk.names.to_pylist(), np.bincount(chunk.people), strict=True))

    rows, seen = visits(), []
    raw = read_rows(rows, CITY, None, Owners("id"))
    counts = np.bincount(raw.people[(CITY.clean(raw.values)[1] == 0) & (raw.people >= 0)])
    expected = sorted((raw.names[at].as_py(), counts[at]) for at in np.flatnonzero(counts))
    on_disk = open_people(write_parts(rows, tmp_path, ".csv", 3), CITY, None, Owners("id"))
    on_disk.total(Everybody())
    assert on_disk.whole is None
    assert sorted(seen) == expected
    np.testing.assert_equal(on_disk.statuses(), sums(rows, "id")[1])
    seen.clear()
    Everybody().add(open_people(rows, CITY, None, Owners("id")).whole, None)
    assert sorted(seen) == expected


def test_check_counts_a_spilled_file_as_it_does_a_frame(spills, tmp_path):
    pq.write_table(rows := visits(3000), tmp_path / "a.parquet")
    for person in (None, "id"):
        found, expected = (po.check(data, person=person, domain=CITY) for data in (tmp_path, rows))
        assert (found.rows, found.people) == (expected.rows, expected.people)
        assert found.most_rows == expected.most_rows
    assert spills


def test_memory_does_not_grow_with_one_persons_rows(spills, monkeypatch, tmp_path):
    monkeypatch.setattr(grouping, "RUN_BYTES", 2**16)
    monkeypatch.setattr(snapshot, "thread_count", lambda: 1)
    rows = pa.table({"id": [7] * 2**18, "lon": [10.5] * 2**18, "lat": [50.5] * 2**18})
    pq.write_table(rows, tmp_path / "a.parquet")
    sums(rows[:9], "id")
    tracemalloc.start()
    total = sums(tmp_path, "id")[0].sum()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == UNIT
    assert peak < rows.nbytes / 4


def test_small_files_and_frames_stay_off_the_disk(spills, tmp_path):
    sums(write_parts(visits(100), tmp_path, ".csv", 2), "id")
    sums(visits(), None)
    assert not spills


@pytest.mark.skipif(os.name != "posix", reason="Permissions and links are POSIX's.")
def test_temporary_files_are_private_and_have_no_name(spills, tmp_path):
    opened = open_source(write_parts(visits(), tmp_path, ".parquet", 2), CITY, None, Owners("id"))
    statuses = [os.fstat(file.fileno()) for file in spills if not file.closed]
    assert {(stat.S_IMODE(status.st_mode), status.st_nlink) for status in statuses} == {(0o600, 0)}
    opened.close()
    assert all(file.closed for file in spills)
    with pytest.raises(po.InputError, match="has ended"):
        opened.total(Grid())


@pytest.mark.parametrize("person", [None, "id"])
def test_temporary_files_go_when_reading_fails(spills, tmp_path, person):
    write_parts(visits(), tmp_path, ".parquet", 2)
    (tmp_path / "z.parquet").write_text("damaged")
    with pytest.raises(po.InputError, match="damaged") as held:
        po.coreset(tmp_path, person=person, **BUDGET)
    assert held.traceback
    assert spills
    assert all(file.closed for file in spills)


def test_temporary_files_go_when_a_release_ends_or_stops(spills, tmp_path):
    write_parts(visits(), tmp_path, ".parquet", 2)
    po.coreset(tmp_path, person="id", **BUDGET)
    with pytest.raises(po.UnusableDataError) as held:
        po.coreset(tmp_path, columns=["lat", "lon"], person=None, **BUDGET)
    assert held.traceback
    assert spills
    assert all(file.closed for file in spills)


def test_temporary_files_go_when_a_pass_is_interrupted(spills, monkeypatch, tmp_path):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(snapshot, "summed", interrupt)
    write_parts(visits(), tmp_path, ".parquet", 2)
    options = BUDGET | {"domain": po.Box([10, 50], [11, 51]), "person": "id"}
    with pytest.raises(KeyboardInterrupt) as held:
        po.PCA(1, **options).fit(tmp_path)
    assert held.traceback
    assert spills
    assert all(file.closed for file in spills)


def test_a_full_disk_names_the_remedy_and_spends_nothing(spills, monkeypatch, tmp_path, ledger):
    def full(**options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    folder = write_parts(visits(), tmp_path / "visits", ".parquet", 2)
    with pytest.raises(po.InputError, match=r"No space.*TMPDIR"):
        po.coreset(folder, person=None, ledger=ledger, **BUDGET)
    assert ledger.spent == 0


@pytest.mark.parametrize("person", [None, "id"])
def test_a_change_between_passes_is_not_seen(spills, tmp_path, person):
    opened = open_source(write_parts(visits(), tmp_path, ".parquet", 2), CITY, None, Owners(person))
    before = opened.total(Grid())
    write_parts(visits(20_000), tmp_path, ".parquet", 3)
    np.testing.assert_equal(opened.total(Grid()), before)


@pytest.mark.parametrize("change", [lambda path: path.write_text("id,lon,lat\n"), os.remove])
def test_a_change_during_the_reading_is_refused(spills, monkeypatch, tmp_path, change):
    last, numbers = write_parts(visits(), tmp_path, ".csv", 2) / "day=1/part-1.csv", parsing.numbers
    once = threading.Lock()

    def meanwhile(*arguments):
        if once.acquire(blocking=False):
            change(last)
        return numbers(*arguments)

    monkeypatch.setattr(parsing, "numbers", meanwhile)
    with pytest.raises(po.InputError, match="changed while it was being read"):
        sums(tmp_path, None)
    assert all(file.closed for file in spills)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["_SUCCESS"], "no file in the folder"),
        (["a.csv", "b.csv", "a.parquet"], r"several kinds.*\*\.csv"),
        (["a.parquet", "old/_delta_log/0.json"], "versioned table"),
        (["a.parquet", "_spark_metadata/0"], "versioned table"),
    ],
)
def test_a_folder_that_may_not_be_one_table_is_refused(tmp_path, names, message):
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    with pytest.raises(po.InputError, match=message):
        sums(tmp_path, None)


def test_a_pattern_does_not_reach_into_unfinished_parts(tmp_path):
    for folder in ("day=1", "_temporary/0/day=1"):
        (tmp_path / folder).mkdir(parents=True)
        pq.write_table(visits(50), tmp_path / folder / "part-0.parquet")
    for pattern in ("*", "**/*.parquet", "_temporary", "_temporary/**/*.parquet"):
        np.testing.assert_equal(sums(tmp_path / pattern, None), sums(visits(50), None))
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(po.InputError, match="versioned table"):
        sums(tmp_path / "*", None)


def test_other_columns_of_a_parquet_file_may_be_of_any_type(tmp_path):
    rows = visits(50)
    keys = pa.ExtensionArray.from_storage(pa.uuid(), pa.array([bytes(16)] * 50, pa.binary(16)))
    more = rows.append_column("keys", pa.ListArray.from_arrays(range(51), keys))
    pq.write_table(more, tmp_path / "a.parquet")
    np.testing.assert_equal(sums(tmp_path, "id"), sums(rows, "id"))


def test_a_person_weighs_no_more_if_an_array_changes_between_passes():
    points = np.array([[10.5, 50.5], *[[np.nan, np.nan]] * 9])
    opened = open_source(points, CITY, None, Owners([7] * 10))
    points[:] = points[0]  # As a write to a memory-mapped file would.
    assert opened.total(Grid()).sum() == UNIT


@pytest.mark.parametrize("count", [0, 1])
def test_a_column_of_dates_is_refused_whether_or_not_it_has_rows(tmp_path, count):
    days = pa.array([0] * count, pa.date32())
    pq.write_table(pa.table({"lon": days, "lat": days}), tmp_path / "a.parquet")
    with pytest.raises(po.InputError, match="dates"):
        sums(tmp_path, None)


NUMBERS = st.from_regex(
    r'[ \t]?[+-]?\d{0,3}\.?\d{0,3}([eE]-?\d{1,3})? ?|nan|-?inf|NA|0x1|1_0|1d2|""|"1\.5"',
    fullmatch=True,
)


@settings(
    max_examples=30,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(st.tuples(NUMBERS, NUMBERS, st.sampled_from(["", "a"])), max_size=2))
def test_a_row_of_text_changes_no_number_in_its_block(tmp_path, rows):
    def read(*more):
        (tmp_path / "a.csv").write_text("\n".join(["lon,lat,note", *map(",".join, rows), *more]))
        return read_rows(tmp_path / "a.csv", CITY, None, Owners(None))

    alone, mixed = read(), read("text,text,text")
    np.testing.assert_equal(alone.values, mixed.values[:-1])
    np.testing.assert_equal(alone.has_text, mixed.has_text[:-1])


def test_an_error_on_one_thread_stops_the_others():
    def work(taken):
        for item in taken:
            if item == 50:
                raise KeyboardInterrupt

    items = iter(range(10**8))
    with pytest.raises(KeyboardInterrupt):
        consume_in_threads(items, work, 3)
    assert next(items, None) is not None
