"""The parts of the rings method that are called on their own."""

import numpy as np
import pytest
from replay import audit, check_sensitivity, cost_of, record, replay

import privopt as po
from privopt.privacy.accounting.budget import parse_budget

PARTS = {
    "net": lambda data, **options: po.rings.weak_net(data, 0.2, **options),
    "bicriteria": lambda data, **options: po.rings.bicriteria(data, 2, **options),
    "rings": lambda data, **options: po.rings.ring_coreset(data, 2, gamma=0.5, **options),
    "exponential": lambda data, **options: po.rings.exponential_coreset(
        data, 2, side=3, size=3, **options
    ),
}


@pytest.mark.parametrize("part", PARTS.values(), ids=PARTS)
@pytest.mark.parametrize(
    ("domain", "budget"),
    [
        (po.Box(-9, 1), {"epsilon": 30}),
        (po.Box([0, 5], [1, 5]), {"epsilon": 1e-4}),
        (po.Ball([1e6, 0, -5], 2), {"rho": 5}),
        (po.Region(west=179, south=60, east=-179, north=61), {"epsilon": 20, "delta": 1e-6}),
    ],
    ids=["line", "flat box", "ball", "region"],
)
def test_audit(part, domain, budget):
    unit = np.random.default_rng(0).normal(0, 0.2, (1000, domain.dimension)) * domain.half_widths
    rows = domain.from_unit(unit)
    odd = np.vstack([domain.from_unit(domain.half_widths[None]), rows[0] * 1e300, rows[0] * np.nan])

    def mechanism(data):
        return part(data, domain=domain, person=np.minimum(np.arange(len(data)), 1000), **budget)

    newcomers = [odd[:1], odd[1:2], np.vstack([odd, rows[::15]])]
    run = audit(mechanism, rows, *(np.vstack([rows, new]) for new in newcomers))
    assert run.observed["errors"] is None
    assert not run.observed["warnings"]
    allowed = parse_budget(**budget)
    assert sum(cost_of(step, pure=allowed.pure) for step, _ in run.tape.calls) <= allowed.amount
    nobody = record(mechanism, rows[:0])
    assert nobody.observed["errors"] is None
    check_sensitivity(nobody, replay(mechanism, rows[:1], nobody))
