"""Every builder in METHODS, through every entry point, under both kinds of noise.

A new builder is audited as soon as it is in METHODS. A new entry point is a line in ENTRY_POINTS.
"""

import os
from itertools import cycle, islice, product

import numpy as np
import pyarrow as pa
import pytest
from replay import audit, check_sensitivity, cost_of, record, replay

import privopt as po
from privopt.cluster.methods import METHODS, choose_method
from privopt.privacy.accounting.budget import parse_budget

ENTRY_POINTS = {
    "coreset": po.coreset,
    "KMeans": lambda data, **options: po.KMeans(3, **options).fit(data),
    "KMedian": lambda data, **options: po.KMedian(3, **options).fit(data),
}
BUDGETS = {"zcdp": {"epsilon": 1, "delta": 1e-6}, "pure": {"epsilon": 2}}
DOMAINS = {
    "box2": po.Box([-9, 53], [1, 54]),
    "ball3": po.Ball([1e6, 0, -5], 2),
    "region": po.Region(west=179, south=60, east=-179, north=61),
    "box6": po.Box(np.zeros(6), np.arange(1, 7)),
    "sphere5": po.Sphere(5),
    "ball40": po.Ball(np.zeros(40), 1),
}
PEOPLE = 1500


def accepts(method, domain):
    try:
        choose_method(method, domain)
    except po.InputError:
        return False
    return True


def cases(method):
    """Each entry point and each domain under each budget, or on request all their combinations."""
    domains = [name for name, domain in DOMAINS.items() if accepts(method, domain)]
    assert domains, f"Add a domain that {method} accepts."
    if os.environ.get("PRIVOPT_FULL_AUDIT"):
        return list(product([method], domains, ENTRY_POINTS, BUDGETS))
    entries = cycle(ENTRY_POINTS)
    return [
        (method, domain, next(entries), budget)
        for budget in BUDGETS
        for domain in islice(cycle(domains), max(len(domains), len(ENTRY_POINTS)))
    ]


def population(domain):
    rng = np.random.default_rng(0)
    groups = rng.uniform(-0.6, 0.6, (4, domain.dimension)).repeat(PEOPLE // 4, axis=0)
    shape = domain.half_widths * domain.unit_radius / np.linalg.norm(domain.half_widths)
    return domain.from_unit(rng.normal(groups, 0.05) * shape)


def odd_rows(domain):
    """An outlier, a corner, and a bad row."""
    corner = domain.from_unit(domain.half_widths[None])[0]
    bad = np.r_[np.nan, np.full(domain.dimension - 1, np.inf)]
    return np.array([1e300 * (-1) ** np.arange(domain.dimension), corner, bad])


def table(rows, people):
    return pa.table({"who": people, **{f"x{axis}": cells for axis, cells in enumerate(rows.T)}})


def mechanism_for(entry, method, domain, budget, *, by_person=False):
    options = {"domain": domain, "method": method, **budget}
    if by_person:
        options |= {"person": "who", "columns": [f"x{axis}" for axis in range(domain.dimension)]}
    return lambda data: ENTRY_POINTS[entry](data, **options)


def check_ordinary(run, budget):
    """The release must have worked, or the audit would be comparing two errors."""
    assert run.observed["errors"] is None
    assert not run.observed["warnings"]
    allowed = parse_budget(**budget)
    assert sum(cost_of(step, pure=allowed.pure) for step, _ in run.tape.calls) <= allowed.amount


@pytest.mark.parametrize(
    ("method", "domain", "entry", "budget"),
    [
        pytest.param(method, DOMAINS[case[1]], case[2], BUDGETS[case[3]], id="-".join(case))
        for method in METHODS
        for case in cases(method)
    ],
)
class TestNeighbours:
    def test_one_more_row(self, method, domain, entry, budget):
        mechanism, rows = mechanism_for(entry, method, domain, budget), population(domain)
        # The new row goes first, so that every other row changes its place in a chunk.
        neighbours = [np.vstack([row, rows]) for row in odd_rows(domain)]
        check_ordinary(audit(mechanism, rows, *neighbours), budget)

    def test_one_more_person_with_many_rows(self, method, domain, entry, budget):
        mechanism = mechanism_for(entry, method, domain, budget, by_person=True)
        rows, people = population(domain), np.arange(PEOPLE) // 5 * 3 + np.arange(PEOPLE) % 3
        original = record(mechanism, table(rows, people))
        check_ordinary(original, budget)
        roamer = np.vstack([rows[::15], odd_rows(domain)])
        neighbour = table(np.vstack([roamer, rows]), np.r_[np.full(len(roamer), -7), people])
        check_sensitivity(original, replay(mechanism, neighbour, original))
        # The full population's answers lead even an empty input down every branch.
        nobody = replay(mechanism, table(rows[:0], people[:0]), original)
        homebody = replay(mechanism, table(rows[[0] * 128], people[[0] * 128]), original)
        assert check_sensitivity(nobody, homebody) > 0.99

    def test_the_first_person(self, method, domain, entry, budget):
        mechanism, rows = mechanism_for(entry, method, domain, budget), population(domain)
        check_ordinary(audit(mechanism, rows[:0], rows[:1]), budget)


@pytest.mark.parametrize("budget", BUDGETS.values(), ids=BUDGETS)
@pytest.mark.parametrize(
    ("cells", "outcome"),
    [(("oak lane", "60.5"), "text"), (("", ""), "blank"), (("60.5", "179.5"), "swapped")],
)
@pytest.mark.parametrize(("bad", "stops"), [(900, False), (3000, True)])
def test_the_probe_says_nothing_but_noisy_counts(budget, cells, outcome, bad, stops):
    mechanism = mechanism_for("coreset", "auto", DOMAINS["region"], budget, by_person=True)
    rows = np.array([("179.5", "60.5")] * 1000 + [cells] * bad)
    people = np.arange(len(rows))
    newcomer = np.array([cells, ("179.5", "60.5"), ("0", "0"), ("1e999", "n/a")] * 5)
    neighbour = table(np.vstack([newcomer, rows]), np.r_[np.full(len(newcomer), -7), people])
    run = audit(mechanism, table(rows, people), neighbour)
    assert outcome in (run.observed["errors"] if stops else str(run.result.statement.findings))
    assert (len(run.tape.calls) == 1) == stops
