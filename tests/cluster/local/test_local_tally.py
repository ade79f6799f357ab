"""The server's sums, and the noise that it claims for them."""

from fractions import Fraction

import numpy as np
import pytest

from privopt.cluster.local.client import respond
from privopt.cluster.local.messages import CellQuery, Question
from privopt.cluster.local.tally import ReportCounts
from privopt.cluster.partition.keys import Layout


@pytest.mark.parametrize("epsilon", [1, 2, 12])
def test_shares_are_unbiased_and_vary_as_stated(seeded, square, epsilon):
    query = CellQuery(Layout(square.half_widths), np.array([1, 2, 3, 4, 5, 5]))
    question = Question("name", square, Fraction(epsilon), query)
    rows = np.repeat([[0.1, 0.9], [0.6, 0.1], [1, 1], [np.nan, 0]], [1000, 600, 200, 200], axis=0)
    truth, rng, errors = [0.5, 0.3, 0, 0, 0, 0.1, 0.1], np.random.default_rng(0), []
    for _ in range(400):
        tally = ReportCounts(question)
        tally.add(respond(question, rng.permutation(rows)[:700]))
        shares, deviations = tally.shares(len(rows))
        errors.append((shares - truth) / deviations)
    assert np.abs(np.mean(errors, axis=0)).max() < 0.2
    assert np.std(errors, axis=0)[[0, 1, 5, 6]] == pytest.approx(1, abs=0.12)
    assert np.std(errors, axis=0).max() < 1.12
