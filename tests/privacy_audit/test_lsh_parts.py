"""The parts of the LSH method that are called on their own."""

import numpy as np
import pytest
from replay import audit, check_sensitivity, cost_of, record, replay

import privopt as po
from privopt.privacy.accounting.budget import parse_budget

RNG = np.random.default_rng(0)
BOX = po.Box(np.zeros(5), 1)
REGION = po.Region(west=-1, south=-1, east=4, north=4)
SITES = np.vstack([RNG.random((6, 5)), np.full(5, 3)])
ROWS = RNG.normal(SITES[:3].repeat(500, axis=0), 0.05)
ODD_ROWS = np.array(
    [
        np.zeros(5),
        np.ones(5),
        [1e300, -1e300, 0, 1, 0],
        [np.nan, np.inf, 0, 0, 0],
        [np.inf, 0, np.inf, 1, 0],
        np.full(5, np.inf),
    ]
)
PARTS = {
    "candidates": lambda rows, **usual: po.lsh.candidates(rows, 12, domain=BOX, **usual),
    "swaps": lambda rows, **usual: po.lsh.local_search(
        rows, SITES, 2, domain=BOX, variant="exponential", **usual
    ),
    "counts": lambda rows, **usual: po.lsh.local_search(
        rows, SITES, 2, domain=BOX, variant="counts", **usual
    ),
    "region swaps": lambda rows, **usual: po.lsh.local_search(
        rows[:, :2], SITES[:, :2], 2, domain=REGION, rounds=2, **usual
    ),
    "region counts": lambda rows, **usual: po.lsh.local_search(
        rows[:, :2], SITES[:, :2], 2, domain=REGION, **usual
    ),
    "table": lambda rows, **usual: po.lsh.local_search_in_table(
        rows, 2, bound=1, objective="means", **usual
    ),
    "table counts": lambda rows, **usual: po.lsh.local_search_in_table(
        rows, 2, bound=1, variant="counts", between=1 - np.eye(5), **usual
    ),
    "coreset": lambda rows, **usual: po.lsh.coreset_around(rows, SITES, domain=BOX, **usual),
}


@pytest.mark.parametrize("budget", [{"epsilon": 1, "delta": 1e-6}, {"epsilon": 2}])
@pytest.mark.parametrize("part", PARTS.values(), ids=PARTS)
class TestNeighbours:
    def test_one_more_row(self, part, budget):
        neighbours = [np.vstack([row, ROWS]) for row in ODD_ROWS]
        run = audit(lambda rows: part(rows, **budget), ROWS, *neighbours)
        assert run.observed["errors"] is None
        allowed = parse_budget(**budget)
        assert sum(cost_of(step, pure=allowed.pure) for step, _ in run.tape.calls) <= allowed.amount

    def test_one_more_person_with_many_rows(self, part, budget):
        def mechanism(data):
            return part(data[:, 1:], person=data[:, 0].astype(int), **budget)

        everyone = np.column_stack([np.arange(len(ROWS)), ROWS])
        roamer = np.insert(np.vstack([ROWS[::40], ODD_ROWS]), 0, -7, axis=1)
        original = record(mechanism, everyone)
        assert original.observed["errors"] is None
        check_sensitivity(original, replay(mechanism, np.vstack([roamer, everyone]), original))
        replay(mechanism, everyone[:0], original)
