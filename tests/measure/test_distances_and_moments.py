import numpy as np
import pytest

import privopt as po
from privopt.data.sources.source import MemorySource, RawRows
from privopt.measure.distances import DistanceCounts, bin_edges
from privopt.measure.moments import MULTIPLE, SecondMoments
from privopt.privacy.meter import UNIT


def totals(rows, statistic):
    return MemorySource(RawRows(rows), po.Box(-np.ones(rows.shape[1]), 1)).total(statistic)


def test_each_distance_falls_in_its_bin():
    edges = bin_edges(1.0)
    rows = np.zeros((len(edges), 5))
    rows[:-1, 0] = np.sqrt(edges[1:] * edges[:-1])
    expected = np.append(np.ones(len(edges) - 2), 2)
    assert np.array_equal(totals(rows, DistanceCounts(np.zeros(5), 1.0)) / UNIT, expected)


@pytest.mark.parametrize("norm", [1, 2])
def test_second_moments_agree_with_numpy(norm):
    rows = np.random.default_rng(0).uniform(-1, 1, (500, 6)) * np.linspace(0.2, 1, 6)
    clipped = (rows - 0.1) / np.maximum(np.linalg.norm(rows - 0.1, ord=norm, axis=1), 0.9)[:, None]
    found = totals(rows, SecondMoments(np.full(6, 0.1), 0.9, norm)) * MULTIPLE / UNIT
    assert found == pytest.approx(clipped.T @ clipped, rel=0.02, abs=0.1)


@pytest.mark.parametrize(("count", "dimension"), [(40, 200), (900, 5)])
def test_second_moments_are_the_exact_sum_of_each_rows_own(count, dimension):
    """The first case stays within single precision, and the second outgrows it."""
    rows = np.random.default_rng(0).uniform(-1, 1, (count, dimension))
    statistic = SecondMoments(np.zeros(dimension), 0.5, 2)
    assert np.array_equal(
        totals(rows, statistic), sum(totals(row[None], statistic) for row in rows)
    )
