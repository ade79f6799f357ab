from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from privopt.data.formats.frames import as_column
from privopt.data.labels import Labeller, vertex_lookup
from privopt.data.parsing import Marks, simplified


@pytest.mark.parametrize(
    ("labels", "cells", "codes"),
    [
        ([1, 2.5, 250], ["2.50", " 2,50", "1.0", "250", "25"], [1, 1, 0, 2, np.nan]),
        (["1.1", "1.10"], ["1.10", "1.1", "1.100"], [1, 0, np.nan]),
        (["Caf\u00e9", "Cafe", "n\u0303"], ["Cafe\u0301", " CAFE\u0301", "\u00d1"], [0, 0, 2]),
        (["\u00e9", "e\u0301"], ["e\u0301", "\u00e9", "\u00c9"], [1, 0, np.nan]),
        (["a b", "c\u202fd"], ["a\u00a0b", "C D", "ab"], [0, 1, np.nan]),
        (["a b", "a\u00a0b"], [" a\u00a0b", "A B", "a\u202fb"], [1, 0, np.nan]),
        (["=x", "-1"], ["'=x", "'-1"], [0, 1]),
    ],
)
def test_a_cell_takes_the_only_label_that_it_resembles(labels, cells, codes):
    np.testing.assert_equal(Labeller(labels).codes(pa.array(cells), Marks())[0], codes)


@pytest.mark.parametrize(
    "column",
    [pa.array([None, b"None"]), pa.array([None, b"None", b"\xff"]), [None, "None"]],
    ids=["valid", "beside a bad byte", "objects"],
)
def test_a_null_is_blank_and_not_the_word_none(column):
    codes, _ = Labeller(["None", "Private", None]).codes(simplified(as_column(column)), Marks())
    assert codes[:2].tolist() == [2, 0]


def test_a_decimal_zero_of_any_scale_is_zero():
    column = pa.array(map(Decimal, ["0", "1", "2.5"]), pa.decimal128(38, 10))
    assert Labeller([0, 1, 2.5]).codes(simplified(column), Marks())[0].tolist() == [0, 1, 2]


def test_labels_and_vertices_differ_only_over_values():
    names = ["1.5", "1", "F", "a b"]
    alike, values = ["\uff26", " f", "A\u00a0B", "01"], ["1,5", "1.50", "true"]
    cells = pa.array(alike + values)
    assert Labeller(names).codes(cells, Marks())[0].tolist() == [2, 2, 3, 1, 0, 0, 1]
    assert vertex_lookup(names).positions(cells).tolist() == [2, 2, 3, 1, -1, -1, -1]


@pytest.mark.parametrize(
    ("marks", "codes"),
    [
        (Marks(), [np.nan, 0]),
        (Marks("thousands"), [1, 0]),
        (Marks("fraction", "thousands"), [0, 1]),
    ],
)
def test_a_thousand_is_not_the_label_one(marks, codes):
    labeller = Labeller([1, 1000])
    np.testing.assert_equal(labeller.codes(pa.array(["1,000", "1.000"]), marks)[0], codes)


def test_the_order_of_day_and_month_is_never_guessed():
    cells = pa.array(["01/03/2026", "25/03/2026", "26-03-01"])
    assert Labeller(["2026-03-01", "2026-01-03", "2026-03-25"]).codes(cells, Marks())[1].all()


def test_labels_with_a_time_take_only_that_time():
    cells = pa.array(["2026-03-01 00:00:00.000", "2026-03-01T10:00:00", "2026-03-01 01:00"])
    codes, _ = Labeller(["2026-03-01", "2026-03-01 10:00"]).codes(cells, Marks())
    np.testing.assert_equal(codes, [0, 1, np.nan])


def test_the_shortcut_for_short_labels_changes_no_match():
    words = ["", "a", "A", "a\0", "é", "abcdefgh", "abcdefghi", "x" * 16, "x" * 17, "7", "07", "NA"]
    rng = np.random.default_rng(0)
    for kind in pa.string(), pa.large_string(), pa.string_view():
        labeller = Labeller([words[at] for at in rng.permutation(len(words))[:8]])
        cells = pa.array([[*words, None][at] for at in rng.integers(13, size=500)], kind)[3:]
        found = labeller.read(pa.chunked_array([cells]), Marks())
        np.testing.assert_equal(found, labeller.codes(cells.cast(pa.string()), Marks()))
