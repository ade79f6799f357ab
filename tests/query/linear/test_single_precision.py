import numpy as np
import pytest

import privopt as po
from privopt.query.linear import projection


def test_single_precision_moves_no_answer_by_a_thousandth_of_its_error(monkeypatch):
    workload = po.query.product(po.query.ranges(40), np.eye(3), po.query.prefixes(30))
    cells = np.random.default_rng(0).normal(0.5, 1, workload.shape)
    cells[7, 1, 9] = 1e9
    total, rmse = float(cells.sum()), 10.0
    monkeypatch.setattr(projection, "WORK", 1)
    single = projection.nearest_valid(workload, cells, total, rmse)
    turner = projection._turner
    monkeypatch.setattr(projection, "_turner", lambda bases, _: turner(bases, np.float64))
    double = projection.nearest_valid(workload, cells, total, rmse)
    assert single.min() >= 0
    assert single.sum() == pytest.approx(total, abs=1e-3)
    assert 0 < np.abs(workload.answer(single - double)).max() < 1e-3 * rmse
