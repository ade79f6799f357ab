import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import arrays

import privopt as po
from privopt.data.domains import RowStatus

DOMAINS = [
    po.Box([-9, 53], [1, 54]),
    po.Box([0, 5], [1, 5]),
    po.Ball([1e8, 0], 1e-8),
    po.Region(west=170, south=-50, east=-170, north=-30),
]


def clean(domain, rows):
    rows = np.array(rows, float)
    rows.flags.writeable = False
    return domain.clean(rows)


@pytest.mark.parametrize("domain", DOMAINS, ids=repr)
@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(rows=arrays(float, (4, 2)))
def test_any_row_ends_inside_and_depends_on_itself_alone(domain, rows):
    columns, statuses = clean(domain, rows)
    assert (np.abs(columns.T) <= domain.half_widths + 1e-15).all()
    assert np.linalg.norm(columns, axis=0).max() <= domain.unit_radius * (1 + 1e-15)
    alone, status = clean(domain, rows[2:3])
    assert alone[:, 0].tolist() == columns[:, 2].tolist()
    assert status[0] == statuses[2]


def test_box_clips_points_and_drops_blanks():
    box = po.Box([0, 0], [10, 2])
    columns, statuses = clean(box, [[1, 1], [10, 2], [12, -1], [np.nan, 1], [1, np.inf]])
    assert statuses.tolist() == [
        RowStatus.USABLE,
        RowStatus.USABLE,
        RowStatus.CLIPPED,
        RowStatus.BLANK,
        RowStatus.BLANK,
    ]
    np.testing.assert_allclose(box.from_unit(columns.T[:3]), [[1, 1], [10, 2], [10, 0]])


def test_ball_clips_towards_its_centre():
    ball = po.Ball([1, 1], 5)
    columns, statuses = clean(ball, [[4, 5], [5.5, 7], [10, 13]])
    assert statuses.tolist() == [RowStatus.USABLE, RowStatus.JUST_OUTSIDE, RowStatus.CLIPPED]
    np.testing.assert_allclose(ball.from_unit(columns.T), [[4, 5]] * 3)


def test_one_bound_may_stand_for_all():
    assert po.Box(0, [1, 2]) == po.Box([0, 0], [1, 2]) != po.Box(0, [1, 3])


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        (po.Box, ([1, 1], [0, 2]), "swapped"),
        (po.Box, ([0, 0], [1, 1, 1]), "same length"),
        (po.Box, ([0], [np.inf]), "finite"),
        (po.Box, (["a"], [1]), "numbers"),
        (po.Box, (0, np.ones(5000)), "4096"),
        (po.Ball, ([0], 0), "positive"),
        (po.Ball, ([np.nan], 1), "finite"),
    ],
)
def test_bad_bounds_are_refused(kind, arguments, message):
    with pytest.raises(po.InputError, match=message):
        kind(*arguments)
