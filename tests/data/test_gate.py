"""Every row has one owner, or the input is refused."""

import re
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import privopt as po
from privopt.data import gate
from privopt.data.formats import delimited
from privopt.data.inputs import Owners
from privopt.data.sources import grouping
from privopt.data.sources.opening import open_source, read_rows
from privopt.privacy.meter import UNIT

BOX = po.Box(0, [100, 100])
XY = ["x", "y"]


class Places:
    shape = (101, 101)

    def add(self, chunk, totals):
        np.add.at(totals, tuple(np.rint(50 + 50 * chunk.columns).astype(int)), chunk.weights)


@pytest.fixture
def saved(tmp_path):
    def save(lines, name="visits.csv", encoding="utf-8", **options):
        (tmp_path / name).write_bytes("".join(f"{line}\n" for line in lines).encode(encoding))
        return po.File(tmp_path / name, **options)

    return save


def admitted(data, person="id", columns=XY, domain=BOX, **options):
    """The release's source, or its refusal, which `check` must share."""
    found = po.check(data, columns=columns, person=person, domain=domain, **options)
    try:
        source = open_source(data, domain, columns, Owners(person, **options))
    except po.RefusedInputError as error:
        assert str(error) == f"{found.refusal} {gate.SECRET}"  # noqa: PT017
        assert not found.ready
        return found
    assert found.refusal is None
    return source


def people(data, **options):
    source = admitted(data, **options)
    assert not isinstance(source, po.Diagnosis), source.refusal
    return round(source.statuses()[:2].sum() / UNIT, 2)


def refused(problem, data, **options):
    found = admitted(data, **options)
    assert problem in found.refusal
    return found


def crowd(form, count=300):
    return [form.format(id=f"p{at // 2}", x=at % 90, y=at % 7, at=at) for at in range(count)]


ORDINARY = [
    ["id,x,y", *crowd("{id},{x},{y}", 40)],
    ["id,note,x,y", *crowd('{id},"ok, fine",{x},{y}', 40)],
    ["id,note,x,y", *crowd('{id},5ft 6",{x},{y}', 40)],
    ["id,x,y,note", *crowd('{id},{x},{y},6"', 40)],
    ["note,id,x,y", *crowd('6",{id},{x},{y}', 40)],
    ["id,note,x,y", *crowd('{id},"Flat 2, High St\nTown",{x},{y}', 40)],
    ['"id","x","y","note"', *crowd('"{id}","{x}","{y}",""', 40)],
    ["x,y,visit,id,note", *crowd("{x},{y},{at},{id},,", 40)],
    ["Visits\n\nx;y;id;", *crowd("{x},5;{y};{id};", 40), "Source: the clinic"],
]
PIECES = [
    "new",
    "p3",
    "P3",
    "5",
    "50",
    ",",
    ",",
    ",",
    ";",
    '"',
    '"',
    '""',
    " ",
    "\\",
    "\0",
    "Total",
]
LINE = st.lists(st.sampled_from(PIECES), max_size=9).map("".join) | st.text(
    st.characters(codec="utf-8", exclude_characters="\r\n"), max_size=12
)


@settings(
    max_examples=120,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.sampled_from(ORDINARY), LINE, st.integers(1, 41), st.sampled_from(["id", None]))
@example(ORDINARY[2], 'new,"', 5, "id")
@example(ORDINARY[3], 'new,5,5,"', 5, None)
@example(ORDINARY[4], '"', 5, "id")
@example(ORDINARY[6], '"new', 5, "id")
@example(ORDINARY[7], "5,5,5,new,", 1, "id")
def test_one_more_line_is_refused_or_moves_one_person_at_most(saved, lines, line, at, person):
    before = open_source(saved(lines), BOX, XY, Owners(person))
    after = admitted(saved([*lines[:at], line, *lines[at:]]), person)
    assert before.statuses()[0] == (20 if person else 40) * UNIT
    if not isinstance(after, po.Diagnosis):
        assert np.abs(after.total(Places()) - before.total(Places())).sum() <= UNIT
        assert np.abs(after.statuses() - before.statuses()).sum() <= UNIT


@pytest.mark.parametrize("later", ["ok", '5ft 6"', ' 5ft 6"', '"Big Jo', '"a, b"'])
@pytest.mark.parametrize("gap", [0, 1, 200])
def test_a_stray_quote_is_refused_and_its_line_shown(saved, monkeypatch, later, gap):
    monkeypatch.setattr(delimited, "MAX_CHARACTERS", 2**9)
    rows = crowd("{id},ok,{x},{y}")
    lines = ["id,note,x,y", *rows[:99], 'a,"Big Al,1,1', *rows[:gap], f"b,{later},2,2", *rows]
    assert "line 101: a quote opens" in refused(gate.STRAY_QUOTE, saved(lines)).quoting[0]
    assert people(saved(lines, quoting="none")) == 152 - ("," in later)


def test_a_stray_quote_in_the_header_is_refused(saved):
    refused(gate.STRAY_QUOTE, saved(['id,x,y,"note', "a,1,1,ok", 'b,1,1,6"', "c,1,1,ok"]))


def test_a_stated_dialect_is_read(saved):
    pasted = ["id,x,y,note", *crowd('{id},{x},{y},"From the log:\na,1,2,b\nend"')]
    refused(gate.STRAY_QUOTE, saved(pasted))
    assert people(saved(pasted, quoting="standard")) == 150
    refused(gate.STRAY_QUOTE, saved([*pasted, 'a,1,1,"Al', 'b,1,1,"Jo"'], quoting="standard"))
    escaped = ["id,note,x,y", *crowd(r'{id},"said \"yes, later\" \\",{x},{y}')]
    refused('quoting="backslash"', saved(escaped))
    assert people(saved(escaped, quoting="backslash")) == 150


@pytest.mark.parametrize("person", ["id", None])
@pytest.mark.parametrize(
    "row",
    ["1,1,Flat 2, Low Rd,{at},alice,", "1,1,Flat 2\n2,2,Low Rd,alice,{at}", "1,1,{at},alice,"],
)
def test_shifted_cells_have_no_owner(saved, row, person):
    lines = ["x,y,address,visit,id,remarks", *crowd("{x},{y},High St,{at},{id},")]
    everyone = 150 if person else 300
    assert people(saved([*lines, *crowd(row, 4)]), person=person) == everyone
    many = saved([*lines, *crowd(row, 50)])
    assert "line 302" in refused(gate.SHIFTED, many, person=person).examples["no_person"][0]
    source = admitted(many, person, unidentified="drop")
    assert source.statuses()[:-1].sum() == everyone * UNIT


def test_rows_that_are_all_longer_than_the_header_cannot_be_dropped(saved):
    table = saved(["id,x,y", *crowd('"{at}",{id},{x},{y}')])
    assert gate.DROP not in refused(gate.SHIFTED, table, unidentified="drop").refusal


@pytest.mark.parametrize(
    ("header", "end"), [(",", ","), ("", ","), (",", ""), ("", ",,"), ("", ", ")]
)
def test_a_separator_at_the_end_of_every_line_passes(saved, header, end):
    assert people(saved([f"x,id,y{header}", *crowd("{x},{id},{y}" + end), "A footnote"])) == 150


@pytest.mark.parametrize(
    ("rows", "blank", "passes"),
    [(2000, 20, True), (2000, 21, False), (100, 8, True), (100, 9, False), (4, 2, False)],
)
def test_a_few_rows_may_lack_an_identifier(saved, rows, blank, passes):
    ids = [None] * blank + [f"p{at}" for at in range(rows - blank)]
    points = np.ones((rows, 2))
    frame = pd.DataFrame({"id": ids, "x": 1, "y": 1})
    inputs = [
        (saved(["id,x,y", *(f"{who or ''},1,1" for who in ids)]), {}),
        (frame, {}),
        (frame, {"person": ids}),
        (points, {"person": ids, "columns": None}),
    ]
    for data, options in inputs:
        if not passes:
            refused(gate.UNIDENTIFIED + gate.DROP, data, **options)
            options["unidentified"] = "drop"
        assert people(data, **options) == rows - blank


def table_of(ids):
    return pa.table({"id": ids, "x": np.ones(len(ids)), "y": np.ones(len(ids))})


@pytest.mark.parametrize(
    "same",
    [
        ["7", "007", "7.0", "7,00", " 7 ", '="007"', "'007", "7.000000e+00", "7.0E0"],
        ["100000", "1e+05", "1.0E5"],
        ["12345670", "1.234567E7"],
        ["0", "000", "0.0"],
        ["josé", unicodedata.normalize("NFD", "josé"), "josé\u00a0"],
    ],
)
@pytest.mark.parametrize("mode", [None, "exact", "folded"])
def test_spellings_that_are_certainly_the_same_are_one_person(same, mode):
    assert people(table_of(same), identifiers=mode) == 1


@pytest.mark.parametrize(
    "pair", [("k7Q", "K7q"), ("0A7", "A7"), ("1", "1,000"), ("ａ7", "a7"), ("é", "É")]
)
def test_spellings_that_may_be_the_same_need_a_choice(pair, monkeypatch):
    monkeypatch.setattr(grouping, "RUN_BYTES", 1)  # So that the rows go to buckets.
    table = table_of([pair[0], *(f"p{at}" for at in range(50)), pair[1]])
    shown = refused(gate.TWO_SPELLINGS, table).examples["refused"][0]
    assert all(repr(name) in shown for name in pair)
    assert people(table, identifiers="exact") == 52
    assert people(table, identifiers="folded") == 51


def test_hexadecimal_identifiers_are_not_numbers():
    assert people(table_of(["12e4", "120000", "1e99", "123456e7"])) == 4


@pytest.mark.parametrize(
    "ids",
    [
        ["1.23457E+15", "1.23458E+15"],
        ["1.2E+11", "1.3E+11"],
        ["1.23457e+06", "1.23458e+06"],
        ["1.2345678901234568e+18", "1.2345678901234578E18"],
        ["9500000000000000.0", "9500000000000002.0"],
        np.array([2.0**53, 2.0**60]),
        np.array([2**24, 2**25], np.float32),
    ],
)
def test_rounded_identifiers_are_refused(ids):
    refused(gate.ROUNDED, table_of(ids), identifiers="exact", unidentified="drop")


def test_floats_among_python_values_are_rounded_too(saved):
    ids = [2.0**60, 2.0**61]
    refused(gate.ROUNDED, np.ones((2, 2)), person=ids, columns=None)
    refused(gate.ROUNDED, saved([f'{{"id": {who}, "x": 1, "y": 1}}' for who in ids], "a.jsonl"))
    assert people(table_of(["9000000000000001.0", "9000000000000001", str(2**60)])) == 2


def test_a_guarded_blank_is_no_identifier():
    refused(gate.UNIDENTIFIED, table_of(['="007"', '=""', '=""']))


def test_one_row_cannot_void_a_file_among_many(saved, tmp_path):
    saved(["id,x,y", *crowd("{id},{x},{y},", 3000)], "a.csv")
    small = ["id,x,y", *crowd("b{id},{x},{y},", 20)]
    saved(small, "b.csv")
    assert people(tmp_path / "*.csv") == 1510
    saved([*small, "new,1,1"], "b.csv")
    refused(gate.SHIFTED, tmp_path / "*.csv")


def test_a_row_with_spaces_may_not_be_swallowed_either(saved):
    header, *rows = ["id, note, x, y", *crowd('{id}, 5ft 6", {x}, {y}')]
    assert people(saved([header, *rows])) == 150
    refused(gate.STRAY_QUOTE, saved([header, 'new,"', *rows]))


def test_check_passes_what_a_release_does_not_read(saved, tmp_path):
    lines = ['{"id": 1, "a": 1, "b": 1}', '{"id": 2, "a": 1, "b": 1, "note": ""}']
    assert people(saved(lines, "a.jsonl"), columns=None) == 2
    never = pa.array([2**62], pa.timestamp("us"))
    pq.write_table(pa.table({"id": [1], "x": [1], "y": [None], "left": never}), tmp_path / "b")
    assert people(tmp_path / "b") == 0


def test_identifiers_cut_to_fifteen_digits_are_refused():
    whole = 4_000_000_000_000_000 + 7 * np.arange(100)
    assert people(table_of(whole)) == 100
    refused(gate.CUT_SHORT, table_of(whole // 10 * 10))
    assert people(table_of(whole * 10), identifiers="exact") == 100


def test_bytes_that_are_not_text_are_refused_only_where_they_are_used(saved, tmp_path):
    assert people(saved(["id,note,x,y", "a,é,1,1"], "c.txt", "cp1252")) == 1
    lines = ["id,x,y", "bob,1,1", "josé,1,1"]
    saved(lines, "a.csv"), saved(lines, "b.csv", "cp1252")
    found = refused(gate.NOT_TEXT, tmp_path / "*.csv")
    assert "b.csv, line 3" in found.examples["refused"][0]
    assert people(po.File(tmp_path / "b.csv", encoding="cp1252")) == 2
    refused(gate.IS_UTF8, po.File(tmp_path / "*.csv", encoding="cp1252"))
    towns = {"person": None, "columns": None, "domain": po.Schema({"v": ["Bern", "Zürich"]})}
    refused(gate.NOT_TEXT, saved(["v", "Bern", "Zürich"], encoding="cp1252"), **towns)


def test_a_row_of_totals_is_nobody(saved):
    lines = ["id,x,y", *crowd("{id},{x},{y}")]
    assert people(saved([*lines, "Total,90,90", "Average:,3,3"])) == 150
    refused(gate.TOTALS, saved([*lines, "Total,90,90", ",,", "A footnote"]), person=None)
    refused(gate.TOTALS, saved([*lines, "Total,90,90", "A footnote,,"]), person=None)
    rated = ["rating,id,x,y", *crowd("Good,{id},{x},{y}")]
    refused(gate.TOTALS, saved([*rated, "Total,300,90,90"]))
    assert people(saved([*rated, "Total,,90,90"])) == 150
    assert people(saved([rated[0], "Average,a,1,1", *rated[1:], "Average,b,1,1"])) == 152


@pytest.mark.parametrize("name", ["Total", "All", "Total (all)"])
def test_totals_are_refused_at_either_end(saved, name):
    header, rows, total = "id,x,y", crowd("{id},{x},{y}"), f"{name},90,90"
    for lines in ([total, *rows], [*rows, total], [*rows, total, "Source: A,B,and C"]):
        refused(gate.TOTALS, saved([header, *lines]), person=None)
    assert people(saved([header, rows[0], total, *rows[1:]]), person=None) == 301


def test_the_total_row_of_a_workbook_table_is_left_out(tmp_path):
    frame = pl.DataFrame({"x": [5] * 9, "y": [6] * 9})
    frame.write_excel(tmp_path / "a.xlsx", column_totals=True, position="B2")
    assert people(tmp_path / "a.xlsx", person=None) == 9


@pytest.mark.parametrize(
    ("header", "row", "columns"),
    [("lon;lat", "5;6", ["lon", "lat"]), ("kind,geometry", "Point,POINT (5 6)", "geometry")],
)
def test_a_title_does_not_pass_for_a_header_of_whole_points(saved, header, row, columns):
    options = {"person": None, "domain": po.Region(west=0, south=0, east=9, north=9)}
    assert people(saved([header, row, row]), columns=None, **options) == 2
    titled = saved(["Location,Kansas", header, row, row])
    refused(gate.TWO_HEADERS, titled, columns=None, **options)
    assert people(titled, columns=columns, **options) == 2


def test_a_second_header_must_keep_the_order(saved):
    lines = ["id,visit,x,y", *crowd("{id},{at},{x},{y}")]
    assert people(saved(lines * 2)) == 150
    found = refused(gate.SECOND_HEADER, saved([*lines, "visit,id,x,y", "1,a,1,1"]))
    assert "line 302" in found.examples["refused"][0]


def test_blank_answers_count_if_the_schema_lists_none(saved):
    schema = po.Schema({"v": ["yes", None]})

    def answers(*lines):
        return read_rows(saved(lines), schema, None, Owners(None)).values[:, 0].tolist()

    assert answers("v", "yes", '""', "", "yes") == [0, 1, 1, 0]
    assert answers("v,a,b", "yes,,", ",,7") == [0, 1]
    refused(gate.EMPTY_ROWS, saved(["v,a", "yes,", ","]), person=None, columns=None, domain=schema)
    assert people(saved(["id,v", "a,", ","]), columns=None, domain=schema) == 1


def test_only_the_gate_raises_its_error_and_no_message_has_a_count():
    raising = [
        path.name
        for path in Path(po.__file__).parent.rglob("*.py")
        if re.search(r"(?<!class )RefusedInputError\(", path.read_text(encoding="utf-8"))
    ]
    assert raising == ["gate.py"]
    messages = {
        str(po.check(table_of([None] * n), person="id", domain=BOX).refusal) for n in (1, 50)
    }
    assert len(messages) == 1
