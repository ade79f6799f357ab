"""One person's row, however odd, must not change how the others are read, or what is said."""

import decimal

import numpy as np
import pandas as pd
import pytest
from replay import audit, record

import privopt as po

REGION = po.Region(west=0, south=50, east=2, north=52)
LINES = [
    b'new,"1,5","51,5"',
    b"new;1,5;51,5",
    b"new,1",
    b"new,1,51,4,5",
    b"n\xe9w,\xff,51",
    b"n\x00w,1\x00,51",
    b'"two\nlines",1,51',
    b"who,lon,lat",
    b"new,1e999,nan",
    b"9" * 400 + b",1,51",
]
CELLS = [None, "1,5", b"\xff", 10**400, 1j, [1, 2], decimal.Decimal("sNaN"), pd.NaT, "\ud800"]


@pytest.fixture(params=[0, 600], ids=["nobody", "many"])
def rows(request):
    points = np.random.default_rng(0).uniform([0, 50], [2, 52], (request.param, 2))
    return [[row // 2, *point] for row, point in enumerate(points.tolist())]


def release(data):
    return po.coreset(data, person="who", domain=REGION, epsilon=1, delta=1e-6)


def past_the_gate(mechanism, inputs):
    return [
        data for data in inputs if "RefusedInputError" not in str(record(mechanism, data).observed)
    ]


def test_an_odd_line_in_a_file(rows, tmp_path):
    def from_lines(lines):
        (tmp_path / "visits.csv").write_bytes(b"\n".join([b"who,lon,lat", *lines]))
        return release(tmp_path / "visits.csv")

    lines = [b"%d,%f,%f" % tuple(row) for row in rows]
    passing = past_the_gate(from_lines, ([line, *lines] for line in LINES))
    assert len(passing) == (8 if rows else 6)
    assert audit(from_lines, lines, *passing).result


def test_an_odd_cell_in_a_frame(rows):
    def from_rows(cells):
        return release(pd.DataFrame(cells, columns=["who", "lon", "lat"], dtype=object))

    newcomers = [row for cell in CELLS for row in ([-1, cell, 51], [cell, 1, 51])]
    passing = past_the_gate(from_rows, ([row, *rows] for row in newcomers))
    assert len(passing) >= len(newcomers) - 3 * (not rows)  # Nobody at all has an identifier.
    assert audit(from_rows, rows, *passing).result
