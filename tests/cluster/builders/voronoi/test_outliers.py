"""Two heuristics whose gain is too slight to test through a whole release."""

from types import SimpleNamespace

import numpy as np
import pytest

from privopt.cluster.builders.voronoi import outliers
from privopt.measure.clipped_sums import Cells

FRAME = SimpleNamespace(
    origin=np.zeros(4),
    axes=np.eye(4),
    variances=np.ones(4),
    stretch=1.0,
    distances=SimpleNamespace(holding=lambda share: 0.25),
)
NOISE = 10.0


def measured(people, counted):
    """People who are all at one place, 0.8 radii out, with noise on their count alone."""
    sums, slacks = 0.8 * people * np.eye(1, 4), np.array([0.6 * people])
    return Cells(np.array([counted]), sums, slacks, NOISE, NOISE, norm=2)


def test_a_group_that_no_one_round_shows_is_found_over_several():
    cell, rng = outliers.OutlierCell(FRAME, 2.0), np.random.default_rng(0)
    first, *later = (cell.group(measured(20, 20), rng) for _ in range(4))
    assert first is None
    assert any(group is not None for group in later)


@pytest.mark.parametrize(("discount", "tight"), [(outliers.COUNT_DISCOUNT, True), (0, False)])
def test_a_count_that_is_too_high_leaves_a_tight_group_tight(discount, tight, monkeypatch):
    monkeypatch.setattr(outliers, "COUNT_DISCOUNT", discount)
    group = outliers.OutlierCell(FRAME, 2.0).group(measured(100, 115), np.random.default_rng(0))
    assert (group.variances[0] < 0.15) == tight
