import bz2
import datetime
import gzip
import io
import json
import lzma
import pickle
import tarfile
import traceback
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import privopt as po
from privopt.data.formats import columnar, json_lines, sheet_xml, workbooks
from privopt.data.formats.header import NamedColumns
from privopt.data.inputs import Owners, Unstated
from privopt.data.parsing import SHIFTED
from privopt.data.sources.opening import read_rows
from privopt.data.sources.spellings import written_identifiers
from privopt.errors import RefusedInputError

CITY = po.Region(west=10, south=50, east=11, north=51)
BOX = po.Box([0, 0], 99)
POINTS = [[10.125, 50.5], [10.25, 50.75], [10.5, 50.25]]
FRAME = pd.DataFrame(POINTS, columns=["lon", "lat"]).assign(id=[7, 8, 7])
HEADER, ROWS = ["id", "lon", "lat"], FRAME[["id", "lon", "lat"]].to_numpy().tolist()
CSV = FRAME.to_csv(index=False).encode()
JSONL = FRAME.to_json(orient="records", lines=True).encode()


def read(data, person="id", domain=CITY, columns=None):
    return read_rows(data, domain, columns, Owners(person))


def assert_clean(rows):
    assert rows.values.tolist() == POINTS
    assert rows.people.tolist() == [0, 1, 0]


def written(write):
    write(content := io.BytesIO())
    return content.getvalue()


def zipped(members):
    def write(content):
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, member in members.items():
                archive.writestr(name, member)

    return written(write)


def workbook(sheets, change=lambda book: None):
    def write(content):
        with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(number, 0, row)
            change(book)

    return written(write)


def one_sheet(change, rows=ROWS):
    return workbook({"a": [HEADER, *rows]}, lambda book: change(book.worksheets()[0], book))


def tarred(content):
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))


@pytest.fixture
def saved(tmp_path):
    def save(content, name="visits.xlsx"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return save


PARQUET, XLSX = FRAME.to_parquet(), workbook({"a": [HEADER, *ROWS]})
ZSTD = pa.compress(CSV, "zstd", asbytes=True)
READ = {
    "a.jsonl": JSONL,
    "part-0.json": JSONL,
    "utf16.ndjson": JSONL.decode().encode("utf-16"),
    "a.jsonl.bz2": bz2.compress(JSONL),
    "a.feather": written(FRAME.to_feather),
    "stream.arrow": written(pl.from_pandas(FRAME).write_ipc_stream),
    "a.csv.zst": ZSTD,
    "frames.csv.zst": b"".join(pa.compress(part, "zstd", True) for part in (CSV[:20], CSV[20:])),
    "a.csv.xz": lzma.compress(CSV),
    "mac.zip": zipped({"a/": "", "a/a.csv": CSV, "__MACOSX/a/._a.csv": "", ".DS_Store": ""}),
    "parquet.zip": zipped({"a.parquet": PARQUET}),
    "workbook.zip": zipped({"a.xlsx": XLSX}),
    "a.feather.gz": gzip.compress(written(FRAME.to_feather)),
    "big-endian.txt": f"\ufeff{CSV.decode()}".encode("utf-16-be"),
    "utf32.txt": CSV.decode().encode("utf-32"),
    "text.xls": CSV,
    "workbook.xls": XLSX,
    "workbook.csv": XLSX,
    "packed.csv": gzip.compress(CSV),
    "plain.parquet.gzip": PARQUET,
    "no suffix": PARQUET,
}


@pytest.mark.parametrize("name", READ)
def test_a_file_is_read_by_its_bytes(saved, name):
    path = saved(READ[name], name)
    assert_clean(read(path))
    assert po.check(path, person="id", domain=CITY).people == 2
    if not name.endswith(".json"):
        assert po.read_sites(path, CITY).points.tolist() == POINTS


@pytest.mark.parametrize("word", ["ORCID", "PAR1", "PARENT", "BZh9", "[a]", "<DATE>", "Obj", "X"])
def test_no_header_passes_for_a_signature(saved, word):
    text = FRAME.rename_axis(word).to_csv()
    assert_clean(read(saved(text.encode(), "a.csv")))


NAMED = {
    "stata.csv": (written(FRAME.to_stata), "Stata.*data frame"),
    "new-stata.csv": (written(lambda to: FRAME.to_stata(to, version=118)), "Stata"),
    "pickle.csv": (pickle.dumps(FRAME), "pickle"),
    "r.csv": (gzip.compress(b"X\n\0\0\0\3"), "R data"),
    "a.sas7bdat": (b"\0", "SAS"),
    "a.sav.gz": (gzip.compress(b"\0"), "SPSS"),
    "a.db": (b"SQLite format 3\0", "SQLite"),
    "array.txt": (FRAME.to_json(orient="records").encode(), "JSON document"),
    "columns.txt": (FRAME.to_json().encode(), "JSON document"),
    "indented.jsonl": (FRAME.to_json(indent=2).encode(), "JSON document"),
    "page.xls": (b"\n<table>\n<tr><td>id", "HTML or XML"),
    "xml.xls": ('<?xml version="1.0"?>'.encode("utf-16"), "HTML or XML"),
    "locked.xlsx": (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "password"),
    "a.tgz": (written(tarred), "tar archive. Unpack"),
    "two.zip": (zipped({"a.csv": CSV, "copy.csv": CSV}), "exactly one file"),
    "map.zip": (zipped({"a.shp": "", "a.dbf": ""}), "shapefile"),
    "twice.zip": (zipped({"a.csv.gz": gzip.compress(CSV)}), "packed twice"),
    "text.parquet": (CSV, "misnamed"),
    "cut.csv.zst": (ZSTD[:-3], "damaged"),
    "cut.zip": (zipped({"a.csv": CSV})[:-9], "damaged"),
    "cut.feather": (READ["a.feather"][:-9], "damaged"),
    "objects.npy": (written(lambda to: np.save(to, np.array(POINTS, object))), "Python objects"),
}


@pytest.mark.parametrize("name", NAMED)
def test_other_files_are_named_and_a_public_one_is_no_secret(saved, name):
    content, cause = NAMED[name]
    with pytest.raises(RefusedInputError, match=cause):
        read(saved(content, name), None)
    with pytest.raises(po.InputError, match=cause) as caught:
        po.read_sites(saved(content, name), CITY)
    assert not isinstance(caught.value, RefusedInputError)
    assert "secret" not in str(caught.value).replace(str(saved(content, name)), "")


def test_a_mark_outranks_the_stated_encoding_and_a_bad_byte_is_replaced(saved):
    for content, stated, text in [
        ("é".encode("utf-8-sig"), "cp1252", "é"),
        (b"\xe9", "cp1252", "é"),
        (b"\xe9", "utf-8", "\ufffd"),
    ]:
        path = saved(content, "a.txt")
        with po.File(path, encoding=stated).open_text(path) as opened:
            assert opened.read() == text


@pytest.mark.parametrize(
    ("line", "identified"),
    [
        (b'{"id": "x", "lon": "text", "lat": true}', True),
        (b'{"lat": {"a": 1}, "lon": [1], "id": 9.5, "more": NaN}', True),
        (b'{"id": 123456789012345678901234567890, "note": "\xff\\ud800"}', True),
        (b"{}", False),
        (b'{"id": 9, "lon": 10.5, "lat": 50', False),
        (b"[9, 10.5, 50.5]", False),
        (b'{"id": ' + b"[" * 10**5, False),
    ],
    ids=range(7),
)
@pytest.mark.parametrize("at", [0, 3])
def test_no_json_line_changes_another(saved, line, identified, at):
    lines = JSONL.splitlines()
    lines.insert(at, line + b"\n")
    table = pa.concat_tables(
        json_lines.read_runs(
            po.File(path := saved(b"\n".join(lines), "a.jsonl")),
            path,
            NamedColumns(2, ("lon", "lat"), "id"),
        )
    )
    rows = [list(row.values()) for row in table.to_pylist()]
    assert (rows.pop(at)[2] not in (None, SHIFTED)) == identified
    assert rows == [["10.125", "50.5", "7"], ["10.25", "50.75", "8"], ["10.5", "50.25", "7"]]


def test_a_line_that_is_no_object_is_no_blank_answer(saved):
    path = saved(b'{"a": "x"}\n{"a": null}\n{}\nbroken\n', "a.jsonl")
    assert po.check(path, schema={"a": ["x", None]}, person=None).people == 3


@pytest.mark.parametrize(
    ("row", "domain"),
    [
        ({"longitude": 1, "lat": 1, "id": 9}, CITY),
        ({"Lon": 1}, CITY),
        ({"lat": 1, "lon": 1, "id": 9}, BOX),
    ],
)
def test_a_json_row_that_would_choose_other_keys_is_refused_wherever_it_is(saved, row, domain):
    line = json.dumps(row).encode() + b"\n"
    for content in (line + JSONL, JSONL + line):
        with pytest.raises(RefusedInputError, match="spelling or order"):
            read(saved(content, "a.jsonl"), domain=domain)


def test_json_lines_in_the_wrong_encoding(saved):
    path = saved(JSONL.replace(b":7", b':"\xe9"'), "a.jsonl")
    with pytest.raises(RefusedInputError, match="encoding"):
        read(path)
    assert_clean(read(po.File(path, encoding="cp1252")))


def test_spark_writes_empty_json_parts(saved, tmp_path):
    saved(b"", "part-0.json"), saved(JSONL, "part-1.json")
    assert_clean(read(tmp_path))


def test_a_public_key_may_be_missing_from_the_first_row(saved):
    path = saved(JSONL + b'{"lon": 10.5, "lat": 50.5, "capacity": 4}', "a.jsonl")
    assert po.read_sites(path, CITY).capacity.tolist() == [np.inf] * 3 + [4]


def test_npy(saved):
    content = written(lambda to: np.save(to, np.array(POINTS, np.float32)))
    path = saved(content, "a.npy")
    assert_clean(read(path, [7, 8, 7], BOX))
    values = read(po.File(path), Unstated.PERSON, BOX).values
    assert values.tolist() == po.read_sites(path, BOX).points.tolist() == POINTS
    assert not values.flags.writeable  # It is the mapped file, and no copy.
    with pytest.raises(po.InputError, match="only on its own"):
        read(po.File(path, saved(content, "b.npy")), None, BOX)


def test_parquet_checksums(saved):
    options = {"write_page_checksum": True, "compression": None, "write_statistics": False}
    content = FRAME.to_parquet(**options)
    assert_clean(read(saved(content, "a.parquet")))
    damaged = content.replace(np.float64(10.125).tobytes(), np.float64(10.75).tobytes())
    with pytest.raises(RefusedInputError, match="damaged"):
        read(saved(damaged, "a.parquet"))


def as_feather(frame):
    table = pa.table(frame)

    def write(content):
        with pa.ipc.new_file(content, table.schema) as writer:
            writer.write_table(table, 2)

    return written(write)


@pytest.fixture(params=["frame", "parquet", "feather"])
def stored(request, saved):
    return {
        "frame": lambda frame: frame,
        "parquet": lambda frame: saved(frame.to_parquet(row_group_size=2), "a.parquet"),
        "feather": lambda frame: saved(as_feather(frame), "a.feather"),
    }[request.param]


def test_an_index_is_read_by_name_and_never_counted(stored, monkeypatch):
    monkeypatch.setattr(columnar, "PIECE_BATCHES", 0)
    indexed = FRAME.set_index("id")
    assert_clean(read(stored(indexed), domain=BOX))
    assert_clean(read(stored(FRAME.set_axis([5, 1, 2])), domain=BOX))
    assert_clean(read(stored(FRAME.set_index("id", drop=False)), domain=BOX))
    assert_clean(read(stored(FRAME.assign(day=1).set_index(["day", "id"])), domain=BOX))
    assert_clean(read(stored(FRAME.set_index(["lat", "lon"]))))
    assert read(stored(indexed), None, BOX).values.tolist() == POINTS
    with pytest.raises(po.InputError, match="exactly 2 coordinates"):
        read(stored(indexed[["lon"]]), None, BOX)
    ranged = indexed.set_axis(pd.RangeIndex(5, 11, 2, name="id"))
    assert read(stored(ranged), domain=BOX).names.to_pylist() == ["5", "7", "9"]


def test_a_range_index_that_outlived_its_rows_is_refused(saved):
    table = pa.table(FRAME[["lon", "lat"]].rename_axis("id"))
    path = saved(written(lambda to: pq.write_table(pa.concat_tables([table] * 2), to)), "a.pq")
    with pytest.raises(RefusedInputError, match="does not fit"):
        read(path)
    assert len(read(path, None).values) == 6


def test_a_hidden_sheet_is_read_only_if_named(saved):
    def hide(book):
        book.worksheets()[1].activate()
        book.worksheets()[0].hide()

    path = saved(workbook({"old": [HEADER, ROWS[0]], "new": [HEADER, *ROWS]}, hide))
    assert_clean(read(path))
    assert_clean(read(po.File(path, sheet="*")))
    assert read(po.File(path, sheet="old")).values.tolist() == POINTS[:1]


def test_a_sheet_for_each_month(saved):
    later = [["May"], ["Lat", "note", "Lon", "ID"], [50.25, "x", 10.5, 7]]
    months = {"April": [HEADER, *ROWS[:2]], "May": later, "Empty": []}
    path = saved(workbook(months))
    with pytest.raises(RefusedInputError, match="Several sheets"):
        read(path)
    for sheet in ("*", ["*"], ["April", "May", "may"]):
        assert_clean(read(po.File(path, sheet=sheet)))
    assert po.read_sites(po.File(path, sheet="*"), CITY).points.tolist() == POINTS
    with pytest.raises(po.InputError, match="no header"):
        read(po.File(saved(workbook({**months, "June": [["id", "lng.", "lat"]]})), sheet="*"))
    with pytest.raises(RefusedInputError, match="different names"):
        read(po.File(saved(workbook({**months, "June": [["id", "x", "y"]]})), sheet="*"))


def test_each_sheet_is_checked_for_totals(saved):
    path = saved(workbook({"a": [HEADER, *ROWS, ["Total", 10.5, 50.5]], "b": [HEADER, *ROWS]}))
    with pytest.raises(RefusedInputError, match="a total"):
        read(po.File(path, sheet="*"), person=None)


def test_a_sheets_last_answer_cannot_bring_in_the_blanks_above_it(saved):
    path = saved(workbook({"a": [["v"], ["yes"], [], [], ["yes"]]}))
    with pytest.raises(RefusedInputError, match="empty row"):
        read(path, person=None, domain=po.Schema({"v": ["yes", None]}))


def test_identifiers_are_found_as_written_beside_whole_points():
    frame = pd.DataFrame({"id": ["007"], "geometry": ["POINT (10.5 50.5)"]})
    written, _ = written_identifiers(frame, CITY, None, Owners("id"), read(frame).names)
    assert written.to_pylist() == ["007"]


@pytest.mark.filterwarnings("error")
def test_a_signalling_nan_in_a_vector_gives_no_warning():
    odd = np.array([0x7FA00000, 0], np.uint32).view(np.float32)
    rows = read(pd.DataFrame({"id": [1, 2], "v": [odd, np.ones(2)]}), domain=BOX, columns="v")
    assert np.isnan(rows.values[0, 0])


def test_a_merged_identifier_holds_for_each_row(saved):
    rows = [ROWS[1], ROWS[0], [None, *POINTS[2]]]
    found = read(saved(one_sheet(lambda sheet, _: sheet.merge_range("A3:A5", 7), rows)))
    assert found.people.tolist() == [0, 1, 1]


def test_a_row_that_is_merged_to_twice_its_height_counts_once(saved):
    def merge(sheet, _):
        for column, value in enumerate(ROWS[2]):
            sheet.merge_range(3, column, 4, column, value)
        sheet.write_row(5, 0, ROWS[0])

    assert len(read(saved(one_sheet(merge)), None).values) == 4


def test_hidden_rows_are_refused_only_within_the_table(saved, monkeypatch):
    monkeypatch.setattr(sheet_xml, "BLOCK_BYTES", 7)

    def hiding(number):
        def hide(book):
            book.worksheets()[0].set_row(number, None, None, {"hidden": True})

        return saved(workbook({"a": [["Title"], HEADER, ROWS[0], [], *ROWS[1:]]}, hide))

    for number in (0, 3, 9):
        assert_clean(read(hiding(number)))
    with pytest.raises(RefusedInputError, match="hidden or filtered"):
        read(hiding(2))


def rewritten(content, old, new):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return zipped({name: archive.read(name).replace(old, new) for name in archive.namelist()})


def test_a_far_cell_is_refused_unread_unless_it_is_empty(saved):
    def with_cell(cell):
        return saved(rewritten(XLSX, b"</sheetData>", b"<row>%s</row></sheetData>" % cell))

    for far in (b"XFD1048576", b"Z1048576"):
        with pytest.raises(RefusedInputError, match="stray cell"):
            read(with_cell(b'<c r="%s"><v>1</v></c>' % far))
    assert_clean(read(with_cell(b'<c r="XFD1048576" s="0"/>')))


def test_a_table_may_have_blanks_in_proportion_to_its_size(saved, monkeypatch):
    monkeypatch.setattr(workbooks, "SPARE_CELLS", 0)
    assert_clean(read(saved(one_sheet(lambda sheet, _: sheet.write("J1", "note")))))


def test_merged_and_hidden_rows_are_found_in_a_table_that_starts_anywhere(saved):
    def write(book, hidden=False):
        sheet = book.worksheets()[0]
        for number, row in enumerate([HEADER, ROWS[1], ROWS[0], ROWS[2]], 3):
            sheet.write_row(number, 2, row)
        sheet.merge_range("D6:D7", 10.125)
        sheet.set_row(4, None, None, {"hidden": hidden})

    assert read(saved(workbook({"a": []}, write))).values[:, 0].tolist() == [10.25, 10.125, 10.125]
    with pytest.raises(RefusedInputError, match="hidden"):
        read(saved(workbook({"a": []}, lambda book: write(book, hidden=True))))


def test_an_error_cell_is_nobody_and_no_public_number(saved):
    def with_error(place):
        content = one_sheet(lambda sheet, _: sheet.write_formula(place, "=X9", None, "#REF!"))
        return saved(rewritten(content, b"#REF!", b"#SPILL!"))

    assert_clean(read(with_error("D2")))
    assert read(with_error("A3")).people.tolist() == [0, -1, 0]
    with pytest.raises(po.InputError, match="#SPILL!"):
        po.read_sites(with_error("B2"), CITY)


@pytest.mark.parametrize("style", ["yyyy-mm-dd", "[h]:mm"])
@pytest.mark.parametrize("number", [-1e20, -1, 3e6, 1e13, 1e300])
def test_a_wild_date_is_read_or_refused_at_the_gate(saved, style, number):
    def write(sheet, book):
        sheet.write("D2", number, book.add_format({"num_format": style}))

    try:
        assert_clean(read(saved(one_sheet(write))))
    except RefusedInputError:
        assert abs(number) > 1e9


def test_a_workbooks_cells_are_as_it_shows_them(saved):
    def write(sheet, book):
        sheet.write("A2", datetime.date(2026, 3, 1), book.add_format({"num_format": "d mmm"}))

    path = saved(one_sheet(write, [[0, 0.1 + 0.2, 1.5e-12]]))
    assert read(path, domain=BOX).values.tolist() == [[0.3, 1.5e-12]]
    assert po.check(path, schema={"id": ["2026-03-01"]}, person=None).people == 1


def test_a_lazy_frame_computes_only_the_wanted_columns_and_quotes_no_cell():
    lazy = pl.from_pandas(FRAME.assign(note=["1", "2", "Canary"])).lazy()
    failing = pl.col("note").cast(pl.Int64)
    assert_clean(read(lazy.with_columns(failing)))
    with pytest.raises(RefusedInputError, match="could not be computed") as caught:
        read(lazy.with_columns(id=failing))
    assert caught.value.__context__ is None
    assert "Canary" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.astype({"lon": pd.SparseDtype(float), "lat": np.longdouble}),
        lambda frame: frame.set_axis(["to_arrow", "tolist", "x"]).astype({"id": object}),
        lambda frame: frame.assign(odd=[object(), [1], 1j]),
        lambda frame: pl.from_pandas(frame).cast({"id": pl.Int128}),
    ],
)
def test_odd_columns(change):
    assert_clean(read(change(FRAME)))
