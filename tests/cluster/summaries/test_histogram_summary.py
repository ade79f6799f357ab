import numpy as np
import pytest

import privopt as po
from privopt.cluster.summaries.histogram import HistogramSummary
from privopt.data.shapes import as_area
from privopt.siting.cost_query import Question, assign

SIDE = 32
DOMAINS = [po.Box([0, 0], [10, 10]), po.Region(west=0, south=30, east=60, north=70)]


def grid_summary(domain, unit, deviation, seed=0):
    edges = [np.linspace(-half, half, SIDE + 1) for half in domain.half_widths]
    counts = np.histogramdd(unit, edges)[0].ravel()
    middles = np.meshgrid(*[(edge[1:] + edge[:-1]) / 2 for edge in edges], indexing="ij")
    counts += np.random.default_rng(seed).normal(0, deviation, len(counts))
    points = np.stack(middles, -1).reshape(-1, 2)
    return HistogramSummary.from_cells(domain, points, counts, deviation, domain.unit_radius / SIDE)


def town(people=5000):
    return np.random.default_rng(1).normal(-0.4, 0.06, (people, 2))


def test_empty_cells_get_far_less_than_clamping_gives_them():
    summary = grid_summary(DOMAINS[0], town(), 10.0)
    empty = np.linalg.norm(summary.points - 3, axis=1) > 2
    assert summary.weights.min() >= 0
    assert summary.weights.sum() == pytest.approx(summary.counts.sum())
    assert summary.weights[empty].sum() < 0.1 * np.maximum(summary.counts, 0)[empty].sum()


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.parametrize("deviation", [0.0, 5.0])
@pytest.mark.parametrize("unit", [town(), np.full((5000, 2), 1e-6)], ids=["town", "corner"])
def test_intervals_cover(domain, deviation, unit):
    rng, people = np.random.default_rng(2), domain.embed(domain.from_unit(unit))
    hits = []
    for seed in range(10):
        summary = grid_summary(domain, unit, deviation, seed)
        sites, rival = domain.from_unit(rng.normal(unit[0], 0.1, (2, 3, 2)))
        rival[0] = sites[0]
        radius = np.median(Question(domain, sites).scores(people)) * 1.01
        for options in ({"power": 1}, {"power": 2}, {"radius": radius}):
            for other in (None, rival, sites[:2], sites + 0.01):
                question = Question(domain, sites, rival=other, **options)
                _, low, high = summary.estimate(question)
                hits.append(low - 1e-6 <= question.scores(people).mean() <= high + 1e-6)
    assert np.mean(hits) >= (0.95 if deviation else 1)


@pytest.mark.parametrize("domain", DOMAINS)
def test_people_loads_and_areas_are_covered(domain):
    summary, people = grid_summary(domain, town(), 1.0), domain.from_unit(town())
    sites = domain.from_unit(np.array([[-0.5, -0.4], [-0.2, -0.4]]))
    truths = np.bincount(assign(domain, domain.embed(people), sites)[0])
    low, high = summary.load_ends(sites, np.array([4000.0, 1000.0]))
    assert (0.1 * truths < low).all()
    assert ((low < truths) & (truths < high) & (high < truths + 2500)).all()
    value, fewest, most = summary.count()
    assert fewest < 5000 < most == pytest.approx(value + 2.12 * SIDE)
    corner = domain.from_unit(np.array([-0.35, 0.0]))
    _, fewest, most = summary.within(as_area((0, people[:, 1].min() - 1, *corner), domain)).count()
    assert 1000 < fewest < (people < corner).all(axis=1).sum() < most


def test_a_placement_ties_with_itself():
    sites = np.array([[3.0, 3.0], [4.0, 2.0]])
    summary = grid_summary(DOMAINS[0], town(), 5.0)
    assert summary.estimate(Question(DOMAINS[0], sites, rival=sites)) == (0, 0, 0)


def test_coincident_cells_and_a_known_total():
    counts = np.array([30.0, -10.0, 50.0])
    summary = HistogramSummary.from_cells(
        DOMAINS[0], np.zeros((3, 2)), counts, 5.0, 0.0, total=(100, 0)
    )
    assert summary.weights == pytest.approx([40, 0, 60])
    assert summary.total_deviation == 0


def test_pure_noise_still_gives_a_point():
    summary = HistogramSummary.from_cells(DOMAINS[0], np.eye(2), np.array([-3.0, -4.0]), 5.0, 1.0)
    assert summary.weighted_points()[1].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("weights", np.zeros_like),
        ("radii", np.negative),
        ("counts", lambda counts: counts * np.nan),
        ("points", np.transpose),
    ],
)
def test_damaged_arrays_are_refused(name, spoil):
    arrays = grid_summary(DOMAINS[0], town(), 5.0).to_arrays()
    HistogramSummary.from_arrays(DOMAINS[0], arrays)
    with pytest.raises(ValueError, match=r"range|shape|weight"):
        HistogramSummary.from_arrays(DOMAINS[0], arrays | {name: spoil(arrays[name])})


@pytest.mark.parametrize(
    ("domain", "longest"),
    [
        (po.Region(west=-180, south=-90, east=180, north=90), 20_040),
        (po.Box([0, 0], [3, 4]), 5),
        (po.Ball([7, 7], 2), 4),
    ],
)
def test_no_answer_is_an_impossible_distance(domain, longest):
    points = np.array([[0.0, 0.0], [-0.5, 0.4]])
    summary = HistogramSummary.from_cells(domain, points, np.ones(2), 1e4, 3.0, spreads=2.5)
    sites, rival = domain.from_unit(np.array([[[0.7, 0.4]], [[-0.6, -0.3]]]))
    for power in (1, 2):
        cost = summary.estimate(Question(domain, sites, power))
        assert 0 <= cost.low <= cost.value <= cost.high <= longest**power
        gap = summary.estimate(Question(domain, sites, power, rival=rival))
        assert -(longest**power) <= gap.low <= gap.value <= gap.high <= longest**power
    assert summary.estimate(Question(domain, sites, radius=longest)) == (1, 1, 1)


@pytest.mark.parametrize("domain", DOMAINS)
def test_travel_costs_are_covered(domain):
    summary, people = grid_summary(domain, town(), 1.0), domain.from_unit(town())
    origins = summary.origin_list()[1]
    nearest = assign(domain, domain.embed(people), origins)[0]
    costs, counted = origins[:, 0], np.ones(len(origins))
    truth = costs[nearest].mean()
    _, low, high = summary.origin_mean(summary.origin_people() @ costs / 5000, costs, counted)
    assert 0.5 * truth < low < truth < high < 1.5 * truth
    western = (costs < np.quantile(costs[nearest], 0.9)).astype(float)
    _, low, high = summary.origin_total(summary.origin_people() @ western, western)
    assert 0 < low < western[nearest].sum() < high


def test_a_cell_moved_ashore_still_reaches_the_far_shore():
    shapely = pytest.importorskip("shapely")
    land = po.Region.from_geometry(shapely.box(0, 0, 1, 1) - shapely.box(0.3, 0.3, 0.7, 0.7))
    middle, home = np.array([[-0.02, 0.0]]), np.array([[0.705, 0.5]])
    summary = HistogramSummary.from_cells(land, middle, np.array([1000.0]), 1.0, 0.45)
    assert summary.points[0, 0] < 0.3
    assert summary.estimate(Question(land, home)).low == 0
