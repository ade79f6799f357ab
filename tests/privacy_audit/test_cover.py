"""Covering and allocation: replays, the promises made to the primitive, and a bound on ε."""

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse
from covering import names_of, table_of, towns
from replay import audit, check_sensitivity, cost_of, record, replay

import privopt as po
from privopt.cover.fractional import _paced
from privopt.cover.mechanism import Stage, _InMemory, _LazyGreedy
from privopt.data.sources.incidence import Incidence
from privopt.privacy.meter import UNIT
from privopt.privacy.primitives.sample import Sample

MATRIX = towns(900, 12)
COSTS = np.linspace(1, 3, 12)
BUDGETS = [{"epsilon": 2}, {"rho": 0.5}, {"epsilon": 1, "delta": 1e-6}]
CERTAIN = {"epsilon": 1, "delta": 1e-6, "confidence": 1}
GOALS = {
    "few": (po.cover.max_coverage, {"k": 3}),
    "many": (po.cover.max_coverage, {"k": 12}),
    "order": (po.cover.set_cover, {"costs": COSTS}),
    "partial": (po.cover.partial_cover, {"fraction": 0.6}),
    "fractional": (po.cover.fractional_cover, {"costs": COSTS}),
    "dense": (po.cover.fractional_cover, {"method": "dense"}),
}


def joined(row):
    return scipy.sparse.vstack([np.array([row], float), MATRIX], format="csr")


def check_cost(statement):
    pure = statement.rho is None
    spent = sum(cost_of(step, pure=pure) for step in statement.steps)
    assert 0.99 < spent / (statement.epsilon if pure else statement.rho) <= 1 + 1e-12


@pytest.mark.parametrize("budget", BUDGETS)
@pytest.mark.parametrize("goal", GOALS)
def test_covering_a_matrix(goal, budget):
    function, options = GOALS[goal]
    rows = [np.ones(12), np.zeros(12), 1e9 * np.eye(12)[4], np.resize([np.nan, np.inf, -1], 12)]
    run = audit(lambda data: function(data, **options, **budget), MATRIX, *map(joined, rows))
    check_cost(run.result.statement)


@pytest.mark.parametrize("budget", BUDGETS[:2])
@pytest.mark.parametrize("goal", GOALS)
def test_covering_a_table(goal, budget):
    function, options = GOALS[goal]
    table, names = table_of(MATRIX), names_of(MATRIX)
    neighbours = [
        pa.concat_tables([pa.table([[-5] * len(sets), sets], schema=table.schema), table])
        for sets in (names * 3, names[:1] * 50, ["unlisted", None])
    ]

    def mechanism(data):
        return function(data, sets=names, person="person", **options, **budget)

    check_cost(audit(mechanism, table, *neighbours).result.statement)


def test_one_person_reaches_the_sensitivity_of_selections_and_counts():
    def mechanism(data):
        return po.cover.max_coverage(data, 3, epsilon=1)

    first = record(mechanism, MATRIX)
    assert check_sensitivity(first, replay(mechanism, joined(np.eye(12)[4]), first)) == 1


@pytest.mark.parametrize("fraction", [0.1, 0.5, 0.93])
def test_the_margins_of_a_partial_cover_keep_their_sensitivity(fraction, monkeypatch):
    calls = []
    monkeypatch.setattr("privopt.cover.greedy._order", lambda *_: np.arange(12))
    monkeypatch.setattr(
        "privopt.cover.mechanism.above_threshold",
        lambda _, __, margins, **options: calls.append((margins, options["sensitivity"])),
    )
    for data in (MATRIX, joined(np.eye(12)[4])):
        po.cover.partial_cover(data, fraction, epsilon=1)
    for (before, sensitivity), (after, _) in zip(calls[:2], calls[2:], strict=True):
        assert np.ptp([0, *(after - before)]) == sensitivity


@pytest.mark.parametrize("stages", [[Stage()], list(_paced(COSTS, 4))[-45:]])
@pytest.mark.parametrize("row", [np.ones(12), np.eye(12)[4], np.resize([1, 0, 0], 12)])
@pytest.mark.parametrize("recounts", [0, 10**6])
def test_lazy_greedy_keeps_its_promises_on_any_run(stages, row, recounts, monkeypatch):
    """Bounds hold, a person's terms are never negative, and those taken add up to one person."""
    monkeypatch.setattr("privopt.cover.mechanism.RECOUNTS", recounts)
    rng, everybody, largest = np.random.default_rng(0), Sample(bytes(16), 2**64 - 1), 0
    depth = len(stages[0].care)
    for moving_on in (0.3, 0.8, 0.95, 0.95):
        without, within = (
            _LazyGreedy(_InMemory(Incidence.of(data), everybody, depth), UNIT, stages, COSTS, None)
            for data in (MATRIX, joined(row))
        )
        total = 0
        while (bounds := without.offer()) is not None:
            assert len(within.offer()) == len(bounds)
            scores = np.array([without.score(option) for option in range(len(bounds))])
            terms = np.array([within.score(option) for option in range(len(bounds))]) - scores
            assert (scores <= bounds).all()
            assert (terms >= 0).all()
            option = len(bounds) - 1 if rng.random() < moving_on else rng.integers(len(bounds))
            total += terms[option]
            assert without.take(option) == within.take(option)
        assert within.offer() is None
        largest = max(largest, total)
    assert UNIT / 2 <= largest <= UNIT


def test_an_ordering_shows_no_more_than_its_epsilon(seeded):
    """The person's only set rarely comes first without them, which is the worst case."""
    others = scipy.sparse.csc_array(np.tile([True, False, False], (2, 1)))
    joining = scipy.sparse.vstack([others, np.array([[False, False, True]])], format="csc")
    firsts = [
        [int(po.cover.set_cover(data, epsilon=1.5).sets[0]) for _ in range(700)]
        for data in (others, joining)
    ]
    assert 0.4 < po.audit.epsilon_from_outputs(*firsts).epsilon <= 1.5


@pytest.mark.parametrize("budget", [*BUDGETS, CERTAIN])
def test_allocation(budget):
    values = np.random.default_rng(0).random((400, 4))
    rows = [[1e300, 0, 0, 0], [5, 5, 5, 5], [np.nan, np.inf, -np.inf, np.inf], [0, 0, 0, 0]]

    def mechanism(data):
        return po.lp.allocate(data, [50, 80, 0, 120], **budget)

    neighbours = [np.vstack([row, values]) for row in rows]
    run = audit(mechanism, values, *neighbours)
    check_cost(run.result.statement)
    assert check_sensitivity(run, replay(mechanism, neighbours[0], run)) == 1
    audit(mechanism, values[:0], values[:1])
    audit(mechanism, [], values[:1].tolist())


@pytest.mark.parametrize("budget", BUDGETS[:2])
@pytest.mark.parametrize("good", [None, "good"])
def test_allocation_from_a_table(good, budget):
    rng = np.random.default_rng(0)
    table = {"who": list(range(1, 301)) * 2, "good": ["a"] * 300 + ["b"] * 300}
    table |= {name: rng.random(600).tolist() for name in ("a", "b", "value")}
    newcomers = [
        [(0.5, "a", 9, 9, 9), (0.5, "b", 9, 9, 9)] * 20,
        [("x", "c", "text", None, 1), ("x", "a", np.inf, -1, np.inf), (None, "a", 9, 9, 9)],
    ]
    neighbours = [
        {name: [row[at] for row in rows] + table[name] for at, name in enumerate(table)}
        for rows in newcomers
    ]

    def mechanism(data):
        return po.lp.allocate(data, {"a": 50, "b": 80}, person="who", good=good, **budget)

    check_cost(audit(mechanism, table, *neighbours).result.statement)


def test_the_demand_under_truncated_noise_keeps_its_sensitivity(monkeypatch):
    """A replay does not see what a primitive is given."""
    calls, values = [], np.random.default_rng(0).random((400, 2))

    def add_noise(meter, what, exact, kind, *, sensitivity, share, risk):
        calls.append((exact, sensitivity))
        return np.zeros(2), 1.0

    monkeypatch.setattr("privopt.lp.allocation.mechanism.add_noise", add_noise)
    audit(lambda data: po.lp.allocate(data, [50, 80], **CERTAIN), values, np.r_[values, [[9, 9]]])
    (before, sensitivity), (after, _) = calls
    assert 0.999 < np.abs(after - before).sum() <= sensitivity
