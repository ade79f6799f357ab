import numpy as np
import pytest
from heuristics import case_named
from saved_files import RELEASES
from scipy.spatial.distance import cdist
from scipy.stats import norm

import privopt as po
from privopt.cluster.summaries import drawing
from privopt.cluster.summaries.tail import Tail
from privopt.siting.cost_query import farthest

pytestmark = pytest.mark.usefixtures("seeded")
PEOPLE = 10_000


def release(rows, low, high, **options):
    domain = po.Box(np.full(rows.shape[1], low), high)
    return po.coreset(rows, domain=domain, **{"epsilon": 1, "delta": 1e-6} | options)


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


def covers(released, rows, sites, radius):
    return holds(released.coverage(sites, radius), (cdist(rows, sites).min(1) <= radius).mean())


@pytest.mark.parametrize("delta", [1e-6, None])
def test_a_heavy_tail_is_in_the_costs(delta):
    rows = np.random.default_rng(0).pareto(1.16, (PEOPLE, 8)).clip(0, 1000)
    released, sites = release(rows, 0, 1000, epsilon=3, delta=delta), rows[:3]
    distances = cdist(rows, sites).min(axis=1)
    assert holds(released.cost(sites), distances.mean())
    assert holds(released.cost(sites, "means"), (distances**2).mean())
    assert holds(released.cost(sites, "center"), np.quantile(distances, 0.95))


def test_those_in_the_tail_are_costed_from_the_outer_cells():
    knots, counts = np.array([0.0, 1, 2, 4, 8]), np.full(5, 100.0)
    tail = Tail.compare(knots, counts, 1, np.arange(2), np.array([0.5, 3]), np.array([99.0, 1]))
    assert tail.average(np.array([[0.0] * 4, [1.0] * 4])) == pytest.approx([0.01, 1, 1, 1])


def test_many_sites_along_thin_groups_serve_better_than_the_model_shows():
    rods = case_named("rods, 12-d")
    sites = rods.placements[-1]
    costs = [rods.coreset({"epsilon": 1}).cost(sites) for _ in range(4)]
    assert all(holds(cost, rods.distances(sites).mean()) for cost in costs)


def test_the_peoples_interval_holds_99_times_in_100():
    summary = release(np.zeros((1000, 4)), -1, 1).summary
    _, low, high = summary.count()
    deviation = summary.knot_deviation * np.sqrt(len(summary.knots))
    assert 0.99 < 2 * norm.cdf((high - low) / 2 / deviation) - 1 < 0.998


def test_more_sites_than_one_block_give_the_same_cost(monkeypatch):
    rows = np.random.default_rng(0).normal(0, 0.2, (2000, 4))
    released = release(rows, -1, 1)
    whole = released.cost(rows[:10])
    monkeypatch.setattr(drawing, "SITES_AT_ONCE", 3)
    assert released.cost(rows[:10]) == pytest.approx(whole)


def test_coverage_holds_over_a_sparse_background():
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.normal(0, 0.02, (PEOPLE, 10)), rng.uniform(-1, 1, (400, 10))])
    released = release(rows, -1, 1)
    assert all(covers(released, rows, np.zeros((1, 10)), radius) for radius in (0.1, 0.5, 1.5, 2))


def test_only_a_clear_excess_moves_a_value_and_noise_hides_nobody():
    def tail(far):
        counts = np.array([0, 1000.0 - far, 0, far])
        return Tail.compare(np.array([0.0, 1, 2, 4]), counts, 5, np.zeros(1, int), *np.ones((2, 1)))

    steps, none = np.array([1.0, 1, 2]), np.zeros(3)
    assert tail(100).likely(steps) == pytest.approx(0.3)
    assert tail(10).likely(steps) == 0
    assert tail(500).most(steps, none, 0) > 1.2 * tail(500).likely(steps)
    assert tail(10).most(steps, none, 0) > 0.03
    assert tail(-30).most(steps, none, 0) == pytest.approx(tail(0).most(steps, none, 0), rel=0.01)


def test_people_on_a_lattice_cross_a_radius_together(monkeypatch):
    rows = np.random.default_rng(0).integers(2, size=(PEOPLE, 12)).astype(float)
    released, radii = release(rows, 0, 1), np.sqrt(np.add.outer(range(2, 8), [-0.01, 0.01])).ravel()

    def always():
        return all(covers(released, rows, rows[:k], r) for k in (1, 8) for r in radii)

    assert always()
    monkeypatch.setattr(drawing, "CLUMPING", 0)
    assert not always()


@pytest.mark.parametrize(("error", "held"), [(drawing.PLACE_ERROR, True), (0, False)])
def test_a_tight_cell_may_be_one_place(error, held, monkeypatch):
    monkeypatch.setattr(drawing, "PLACE_ERROR", error)
    places = np.random.default_rng(0).uniform(-1, 1, (5, 6))
    rows = places.repeat(PEOPLE // 5, axis=0)
    assert covers(release(rows, -1, 1), rows, places, 1e-9) == held


def test_people_and_loads_count_persons_and_not_rows():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(PEOPLE), rng.geometric(0.3, PEOPLE))
    sites = np.eye(3, 5) * 0.7
    rows = rng.normal(rng.choice(sites, len(person), p=[0.6, 0.3, 0.1]), 0.05)
    released = release(rows, -1, 1, person=person)
    truth = np.bincount(cdist(rows, sites).argmin(axis=1), 1 / np.bincount(person)[person])
    people, loads = released.people, released.loads(sites)
    assert 0.95 * PEOPLE < people.low < PEOPLE < people.high < 1.05 * PEOPLE
    assert people.value == pytest.approx(released.weights.sum())
    assert ((loads.low < truth) & (truth < loads.high)).all()
    assert (loads.high - loads.low).max() < 0.15 * PEOPLE
    assert released.compare(sites, sites[::-1], "coverage", radius=0.1) == (0, 0, 0)


def test_nobody_leaves_every_answer_open():
    released = release(np.empty((0, 5)), -1, 1)
    assert released.people.low == 0
    assert released.coverage(np.zeros((1, 5)), 1)[1:] == (0, 1)


def test_a_file_without_a_measured_tail_leaves_every_answer_open():
    old = po.load(RELEASES["v1-voronoi"])
    sites = old.points[:2]
    assert old.cost(sites)[1:] == (0, farthest(old.domain, sites))
    assert old.coverage(sites, 0.1)[1:] == (0, 1)
    assert not old.loads(sites).low.any()
    assert old.people.low < old.weights.sum() < old.people.high


def test_a_file_with_a_measured_tail_keeps_its_intervals():
    saved = po.load(RELEASES["v2-voronoi"])
    sites = saved.domain.center[None]
    assert 0 < saved.cost(sites).low < saved.cost(sites).high < farthest(saved.domain, sites) / 2
