"""Adding one person to a table moves the probe's counts by at most one, and changes no message."""

import numpy as np
import pytest
import xlsxwriter

import privopt as po
from privopt.data.inputs import Owners
from privopt.data.sources.opening import open_source
from privopt.privacy.meter import UNIT

BOX = po.Box(0, [100, 100])
REGION = po.Region(west=0, south=0, east=50, north=50)


@pytest.fixture(params=["csv", "xlsx"])
def saved(request, tmp_path):
    path = tmp_path / f"visits.{request.param}"

    def save(lines):
        if request.param == "csv":
            path.write_text("\n".join(lines))
        else:
            with xlsxwriter.Workbook(path) as workbook:
                sheet = workbook.add_worksheet()
                for number, line in enumerate(lines):
                    sheet.write_row(number, 0, line.split(","))
        return path

    return save


def statuses(data, columns=None, person=None, domain=BOX):
    return open_source(data, domain, columns, Owners(person)).statuses() / UNIT


@pytest.mark.parametrize(
    ("lines", "person", "domain"),
    [
        (["age,x,y", "30,1,2", "41,,7"], None, BOX),
        (["Title", "patient,role,x,y", "a,nurse,1,2", "b,patient,,7"], "patient", BOX),
        (["a,b,c,d", "1,2,,", "1,2,X,X"], None, REGION),
    ],
)
def test_a_row_is_not_taken_for_a_header_that_does_not_match(saved, lines, person, domain):
    for rows in (lines[:-1], lines):
        with pytest.raises(po.InputError, match="has no header"):
            statuses(saved(rows), None, person, domain)


@pytest.mark.parametrize(
    ("lines", "person"), [([",,", "a,b,", "1,2,"], None), (["Title", "a,id,b", "1,p,2"], "id")]
)
def test_unnamed_coordinates_are_found_below_other_lines(saved, lines, person):
    assert statuses(saved(lines), None, person)[0] == 1


def test_a_note_in_the_margin_leaves_other_rows_counted(saved):
    lines = [",name,x,y", *[",a,1,2", ",b,,"] * 20]
    before = statuses(saved(lines), ["x", "y"])
    after = statuses(saved([*lines, "note,c,1,2"]), ["x", "y"])
    assert np.abs(after - before).sum() == 1
    assert before.sum() == 40


@pytest.mark.filterwarnings("error")
def test_a_signalling_nan_raises_no_warning():
    column = np.array([0x7F800001, 0], np.uint32).view(np.float32)
    assert statuses(np.column_stack([column, column]).astype(">f4")).sum() == 2
    identifiers = np.array([0x7FF0000000000001, 0, 0], np.uint64).view(np.float64)
    assert statuses(np.ones((3, 2)), person=identifiers).sum() == 1


def test_a_date_that_breaks_the_workbook_reader_is_an_ordinary_refusal(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "visits.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["x", "y"])
        sheet.write_number(1, 0, -1e20, workbook.add_format({"num_format": "yyyy-mm-dd"}))
    with pytest.raises(po.InputError, match="Save it again"):
        statuses(tmp_path / "visits.xlsx")
