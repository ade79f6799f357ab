import gzip
import re
import traceback

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import privopt as po
from privopt.data.formats import delimited
from privopt.data.formats.header import Header
from privopt.data.inputs import Owners
from privopt.data.parsing import SHIFTED
from privopt.data.sources.opening import read_rows

CITY = po.Region(west=10, south=50, east=11, north=51)
CLEAN = "id,note,lon,lat\n7,é,10.125,50.5\n8,b,10.25,50.75\n7,c,10.5,50.25\n"
POINTS = [[10.125, 50.5], [10.25, 50.75], [10.5, 50.25]]
SECRET = "12 Canary Lane"

SAVED = {
    "semicolons.csv": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "tabs.tsv": CLEAN.replace(",", "\t").encode(),
    "bars.txt": CLEAN.replace(",", "|").encode(),
    "mark.csv": CLEAN.encode("utf-8-sig"),
    "windows.csv": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "mac.csv": CLEAN.replace("\n", "\r").encode("mac-roman"),
    "titled.csv": f'Visits, "2027\nsep=,\n\n{CLEAN}'.encode(),
    "gaps.csv": CLEAN.replace("\n", "\n\n,,,\n \n").encode(),
    "spaced.csv": CLEAN.replace("id,note,lon", " ID ,Note,LON").replace(",", ", ").encode(),
    "wrapped.csv": CLEAN.replace("note", '"long\nnote"').encode(),
    "trailing.csv": CLEAN.replace("5\n", "5,\n").encode(),
    "unended.csv": CLEAN.strip().encode(),
    "it's [odd].csv": CLEAN.encode(),
    "packed.CSV.GZ": gzip.compress(CLEAN.encode(), mtime=0),
}


def read(data, person="id", domain=CITY):
    return read_rows(data, domain, ["lon", "lat"], Owners(person))


def assert_clean(rows):
    assert rows.values.tolist() == POINTS
    assert rows.people.tolist() == [0, 1, 0]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="visits.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.mark.parametrize("name", SAVED)
def test_text_as_people_save_it(saved, name):
    assert_clean(read(saved(SAVED[name], name)))


def test_utf16_needs_its_name_only_without_its_mark(saved):
    assert_clean(read(saved(CLEAN.encode("utf-16"))))
    path = saved(CLEAN.encode("utf-16-le"))
    with pytest.raises(po.InputError, match="set encoding"):
        read(path)
    assert_clean(read(po.File(path, encoding="utf-16-le")))


def test_workbook(tmp_path):
    path = tmp_path / "visits.xlsx"
    with xlsxwriter.Workbook(path) as workbook:
        workbook.add_worksheet("Cover").write("A1", "Nothing here")
        sheet = workbook.add_worksheet("Visits")
        rows = [["Title"], [], ["ID", "Lon", "Lat"], [7, *POINTS[0]], [], [8, "10,25", 50.75]]
        for number, row in enumerate([*rows, ["007", *POINTS[2]]]):
            sheet.write_row(number, 1, row)
    assert_clean(read(po.File(path, sheet="visits")))
    assert_clean(read(po.File(path, sheet="Visits", decimal=","), domain=po.Box(0, [1e4, 1e4])))
    assert_clean(read(path))
    with pytest.raises(po.InputError, match="set sheet"):
        read(po.File(path, sheet="Cover"))


def test_a_person_counts_once_across_files_and_a_file_once(saved, tmp_path):
    first = saved("lat;id;lon\n50,5;007;10,125\n50,75;8;10,25\n", "a.csv")
    table = pa.table({"id": [7.0], "lon": [10.5], "lat": [50.25], "other": [[1]]})
    pyarrow.parquet.write_table(table, tmp_path / "b.parquet")
    assert_clean(read(po.File(tmp_path / "*", first)))
    assert_clean(read(sorted(tmp_path.iterdir())))


@pytest.mark.parametrize(
    "row",
    [
        b"9\n",
        b"9,x,10.5,50.5,extra,cells\n",
        b"9,\x81\xfc\xc3,,\n",
        b'9,5" tall,text,"1,2"\n',
        b'9,"a\n8,x\n""b""",,\n',
        b"9," + b"x" * 5000 + b",,\n",
        b'9,"' + b"8,x\n" * 500 + b'",,\n',
        b"9" + b",x" * 3000 + b"\n",
        b"\x009,\0,\0,\0\n",
    ],
    ids=lambda row: repr(row[:14]),
)
@pytest.mark.parametrize("line", [1, 2, 4])
def test_no_row_changes_another_or_raises(saved, monkeypatch, capfd, row, line):
    monkeypatch.setattr(delimited, "MAX_CHARACTERS", 2**5)
    lines = CLEAN.encode().splitlines(keepends=True)
    rows = read(saved(b"".join([*lines[:line], row, *lines[line:]])))
    usable = np.isfinite(rows.values).all(axis=1)
    assert rows.values[usable].tolist() == POINTS
    first, second, third = rows.people[usable]
    assert first == third != second
    assert len(rows.values) == 4
    assert capfd.readouterr() == ("", "")


# Quoted cells, and unquoted ones in which a quote is an ordinary character.
CELL = st.from_regex(r'"([a ,\0]|"")*"a?|([a \ufeff][a "\0]*)?', fullmatch=True)


@settings(
    max_examples=60,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(st.tuples(CELL, CELL, CELL).map(",".join), min_size=1, max_size=4))
def test_a_short_row_leaves_the_other_cells_and_their_order(saved, lines):
    def cells(*more):
        path = saved("\n".join(["a,b,c", *lines, *more]))
        header = Header(["a", "b", "c"], 1, ",", [0, 1, 2])
        blocks = delimited.read_blocks(po.File(path), path, header, [0, 1, 2])
        table = pa.concat_tables(table for block in blocks for table in block)
        return [[cell or "" for cell in row.values()] for row in table.to_pylist()]

    assert cells("short") == [*cells(), [SHIFTED] * 3]


@pytest.mark.parametrize("short_row", [0, 333, 999])
def test_no_row_is_lost_or_repeated_when_the_slow_reader_takes_over(saved, monkeypatch, short_row):
    monkeypatch.setattr(delimited, "MAX_CHARACTERS", 2**8)
    lines = [f"{at},1,{at}" + ("" if at == short_row else ',"a\n\nb"\n') for at in range(1000)]
    rows = read(saved("\n".join(["id,lat,lon,note", *lines])))
    kept = np.delete(np.arange(1000), short_row)
    assert rows.values[kept, 0].tolist() == kept.tolist()
    assert rows.people[kept].tolist() == list(range(999))


def test_a_blank_location_is_somebody_but_an_empty_row_is_not(saved):
    assert len(read(saved("age,lon,lat\n,,\n40,,\n"), person=None).values) == 1


def test_a_header_alone_is_an_empty_table(saved):
    assert read(saved("id,lon,lat")).values.shape == (0, 2)


@pytest.mark.parametrize(
    ("decimal", "upper", "expected"),
    [
        (None, 1e5, [np.nan, 1.5]),
        (",", 1e5, [52000, 1.5]),
        (".", 1e5, [52, 1500]),
        (None, 99, [np.nan, 1.5]),
    ],
)
def test_thousands_are_settled_by_public_facts(saved, decimal, upper, expected):
    file = po.File(saved("lon;lat\n52.000;1,500\n"), decimal=decimal)
    np.testing.assert_equal(read(file, None, po.Box(0, [upper, upper])).values[0], expected)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", f"{SECRET},10.5,50.5\n", "no header"),
        ("a.csv", "", "is empty"),
        ("a.csv", f"id,lon,lat,Lat ,lat\n{SECRET}\n", "More than one"),
        ("a.csv", f'{CLEAN}9,"{SECRET},1,1\n8,b,10.25,50.75\n', "quote may have swallowed"),
        ("a.parquet", SECRET, "damaged"),
        ("a.xlsx", SECRET, "damaged"),
        ("a.csv.gz", SECRET, "damaged"),
        ("a.csv.gz", gzip.compress((CLEAN + SECRET * 99).encode(), mtime=0)[:-12], "damaged"),
    ],
    ids=range(8),
)
def test_errors_quote_nothing_from_the_file(saved, capfd, caplog, name, content, message):
    with pytest.raises(po.InputError, match=message) as caught:
        read(saved(content, name))
    shown = "".join([*traceback.format_exception(caught.value), *capfd.readouterr(), caplog.text])
    assert "Canary" not in shown


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.xlsx"])
def test_only_the_missing_column_is_named(tmp_path, name):
    frame = pd.DataFrame({"lon": [10.5], "lat": [50.5], "id": [SECRET]})
    frame.to_csv(tmp_path / "a.csv", sep=";", index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx", engine="xlsxwriter", index=False)
    with pytest.raises(po.InputError, match="the column 'card'") as error:
        read(tmp_path / name, person="card")
    assert not re.search("longitude|ZIP|encoding|Canary", str(error.value))


@pytest.mark.parametrize("top", ["a,b,c\n", "Visits\n\na,b,c\n", "\nlon,b,c\n"])
def test_no_row_changes_which_columns_are_said_to_be_missing(tmp_path, top):
    messages = set()
    for row in ("", "lon,lat,1\n", "id,\0é,1\n"):
        (tmp_path / "a.csv").write_text(top + row)
        with pytest.raises(po.InputError, match="no header") as error:
            read(tmp_path / "a.csv")
        messages.add(str(error.value))
    assert len(messages) == 1


def test_a_first_row_in_place_of_a_header_does_not_change_the_message(tmp_path):
    messages = set()
    for row in ("10.5,50.5,Ann\n", "10.5,50.5,José\n"):
        (tmp_path / "a.csv").write_text(row, encoding="utf-8")
        with pytest.raises(po.InputError, match="no header") as error:
            read(tmp_path / "a.csv")
        messages.add(str(error.value))
    assert len(messages) == 1
