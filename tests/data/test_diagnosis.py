import numpy as np
import pytest

import privopt as po
from privopt.demo.town import TOWN, homes, visits_text

CITY = po.Region(west=10, south=50, east=11, north=51)


@pytest.fixture
def check(tmp_path):
    def run(text, domain=CITY, person="id"):
        (tmp_path / "a.csv").write_text(text, newline="")
        return po.check(tmp_path / "a.csv", person=person, domain=domain)

    return run


def test_exact_counts_with_their_lines(check):
    good = '1,10.5,50.5,"Flat 2,\nHigh Street"\n' * 5
    found = check(f"Title\nid,lon,lat,note\n{good}2,50.5,10.5,\n\n3,Mill Road,1,\n,10.5,50.5,\n")
    counts = {status: count for status, count in found.rows.items() if count}
    assert counts == {"usable": 5, "swapped": 1, "text": 1, "no_person": 1}
    assert (found.people, found.most_rows, found.ready) == (1, 5, True)
    assert found.examples["text"][0].endswith("line 15: '3,Mill Road,1,'")
    assert str(found).startswith("NOT PRIVATE")


def test_flaws_keep_their_lines_below_empty_rows_and_in_later_blocks(check, monkeypatch):
    monkeypatch.setattr("privopt.data.formats.delimited.MAX_CHARACTERS", 200)
    found = check("id,lon,lat\n" + "1,10.5,50.5\n\n,,\n \n" * 50 + "2,,50\n" * 5 + "3,x,50\n")
    lines = {
        status: [text.split(", line ")[1][:3] for text in found.examples[status]]
        for status in found.examples
    }
    assert lines == {"blank": ["202", "203", "204"], "text": ["207"]}


@pytest.mark.parametrize("later", ["x", '"a, b"'])
def test_a_stray_quote_is_found(check, later):
    found = check(f'id,lon,lat,note\n1,10.5,50.5,"tall\n2,10.5,50.5,x\n3,10.5,50.5,{later}\n')
    assert not found.ready
    assert "line 2: a quote opens" in found.quoting[0]


def test_an_unmatched_header_is_shown(check):
    with pytest.raises(po.InputError, match=r"NOT PRIVATE.*\s+'who;east;north'"):
        check("who;east;north\n1;2;3\n")


def test_the_town_is_messy_but_usable(check):
    found = check(visits_text(2000), TOWN, "patient id")
    assert 1950 < found.people <= 2000
    assert min(found.rows[status] for status in ("outside", "blank", "text")) > 0


def test_the_town_fills_any_region():
    fiji = po.Region(west=175, south=-21, east=-177, north=-12)
    assert po.check(homes(1000, fiji), domain=fiji).rows["usable"] == 1000
    assert not np.array_equal(homes(9, seed=1), homes(9, seed=2))


def test_a_labelled_table_is_checked_against_its_schema(tmp_path):
    (path := tmp_path / "a.csv").write_text("sex,age\nF,30\nfemale,40\nM,\nM,130\n")
    schema = {"sex": ["F", "M"], "age": po.Bins([0, 18, 120])}
    found = po.check(path, schema=schema, person=None)
    counts = {status: count for status, count in found.rows.items() if count}
    assert counts == {"usable": 1, "clipped": 1, "blank": 1, "text": 1}
    assert found.examples["text"][0].endswith("line 3: 'female,40'")
    assert "a label that is not listed" in str(found)
    assert "coordinate" not in str(found)
    assert po.check(path, schema=schema, columns=["sex"], person=None).people == 4
    for wrong in {}, {"schema": schema, "domain": CITY}, {"schema": schema, "columns": ["x"]}:
        with pytest.raises(po.InputError, match=r"either domain|no column 'x'"):
            po.check(path, person=None, **wrong)
