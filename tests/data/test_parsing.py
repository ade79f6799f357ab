import math
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from privopt.data import identifiers, parsing
from privopt.data.parsing import FRACTIONS, Marks

UNREAD = "text"
repeatable = settings(max_examples=200, deadline=None, derandomize=True, database=None)
number_like = st.text("0123456789" * 2 + "+-.,eE _xdfn'\0\u2212", max_size=7) | st.text(max_size=3)


def read(texts, marks=Marks()):  # noqa: B008
    values, has_text = parsing.numbers(parsing.from_objects(texts), marks)
    return [
        UNREAD if text else None if math.isnan(value) else value
        for value, text in zip(values.tolist(), has_text, strict=True)
    ]


def people(column):
    return identifiers.number_people([identifiers.folded(parsing.simplified(column))])[0].tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" -73,95 ", -73.95),
        ("\u221273.95", -73.95),
        ("+1,5E3", 1500),
        ("0,125", 0.125),
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1,234,567", 1234567),
        ("1\u00a0234,5", 1234.5),
        ("1'234", 1234),
        ("1e-999", 0),
        ("9" * 5000, math.inf),
        ("", None),
        ("n/a", None),
        ("-Infinity", None),
        ("1,2,3", UNREAD),
        ("12 34", UNREAD),
        ("1_000", UNREAD),
        ("12 High Street", UNREAD),
    ],
    ids=lambda value: str(value)[:12],
)
def test_spellings_of_numbers(text, expected):
    assert read([text]) == [expected]


@pytest.mark.parametrize(
    ("marks", "expected"),
    [
        (Marks(), [UNREAD, 1.234]),
        (FRACTIONS, [1.234, 1.234]),
        (Marks("thousands"), [1234, 1.234]),
        (Marks("fraction", "thousands"), [1.234, 1234]),
        (Marks("fraction", "unknown"), [1.234, UNREAD]),
    ],
)
def test_a_lone_mark_is_never_guessed(marks, expected):
    assert read(["1,234", "1.234"], marks) == expected


@repeatable
@given(st.lists(number_like, max_size=4))
@example(["1e999", "nan(1)", "0x10", "1d5"])
@example(["1.", ".5", "+1", "1e+2"])
def test_no_cell_changes_how_another_is_read(texts):
    crowd = [*texts, "1,5 . \u2212'\u00a0"]
    assert read(crowd)[:-1] == [read([text])[0] for text in texts]
    together = identifiers.folded(parsing.from_objects(crowd)).to_pylist()[:-1]
    assert together == [identifiers.folded(parsing.from_objects([x]))[0].as_py() for x in texts]


def test_spellings_of_one_identifier():
    same = [7, "07", 7.0, "7.0", " 7 ", "7,00", b"7", np.float32(7), Decimal("7.00")]
    distinct = ["70", "7.5", "0", "p7", 2**63 + 1, 2**63 + 2]
    missing = [None, "", "NULL", math.nan]
    found = people(parsing.from_objects([*same, *distinct, "P7", *missing]))
    assert found == [0] * len(same) + [1, 2, 3, 4, 5, 6, 4] + [-1] * len(missing)


@pytest.mark.parametrize("other", [8.0, 0.5, 1e300, math.inf])
def test_a_float_identifier_is_spelled_the_same_whatever_else_is_there(other):
    spelled = identifiers.folded(pa.array([7.0, 1e15, None, math.nan, other])).to_pylist()
    assert spelled[:4] == ["7", "1000000000000000", None, None]


def test_columns_of_bytes_and_uuids():
    assert people(pa.array([b"a", b"\xff", b"\xfe", b"A", None])) == [0, 1, 2, 0, -1]
    keys = [uuid.UUID(int=number).bytes for number in (2**127, 2**127 + 1, 2**127)]
    assert people(pa.array(keys, pa.uuid())) == [0, 1, 0]


def test_no_python_value_raises():
    class Hostile:
        def __str__(self):
            raise RuntimeError

    assert read([Hostile(), 10**5000, "\ud800", [1], 1j, True]) == [UNREAD] * 5 + [1]


def test_a_currency_sign_is_passed_over():
    prices = ["$14,641.00", "-$5", "$-5", "R$ 2,50", "1.234,5\u00a0€", "£7"]
    assert read(prices) == [14641, -5, -5, 2.5, 1234.5, 7]
    assert read(["$1,234", "1.234 €", "50¢", "$", "$5k", "$5$", "-$-5"]) == [UNREAD] * 7
    assert read(["$1,234", "$3.499"], Marks("thousands")) == [1234, 3.499]
