import numpy as np
import pytest
from scipy import integrate, stats

import privopt as po
from privopt.data.domains import RowStatus
from privopt.data.inputs import Owners
from privopt.data.sources.opening import open_source
from privopt.measure.metrics import DistanceBox
from privopt.measure.probe import PROBE_SHARE, STANDS_OUT, STOPS, run_probe
from privopt.privacy.accounting.budget import parse_budget
from privopt.privacy.meter import Meter

pytestmark = pytest.mark.usefixtures("seeded")
CITY = po.Region(west=10, south=50, east=11, north=51)
GOOD = [10.5, 50.5]


def probe(rows, domain=CITY, person=None, delta=1e-6):
    meter = Meter(parse_budget(epsilon=1, delta=delta, rho=None))
    found = run_probe(open_source(rows, domain, None, Owners(person, None, "drop")), meter)
    assert meter.remaining == pytest.approx(1 - PROBE_SHARE)
    return found


@pytest.mark.parametrize("delta", [1e-6, None])
def test_clean_data_has_no_findings(delta):
    found = probe(np.tile(GOOD, (5000, 1)), delta=delta)
    assert found.findings == ()
    assert 0 < abs(found.people - 5000) < 5 * found.deviation


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ([50.5, 10.5], "swapped"),
        ([0, 0], "outside the region"),
        ([np.nan, np.inf], "blank"),
        (["High Street", 1], "text"),
    ],
)
def test_mostly_unusable_data_stops_with_its_cause(bad, cause):
    with pytest.raises(po.UnusableDataError, match=cause):
        probe([GOOD] * 100 + [bad] * 2000)


def test_rows_with_no_identifier_are_not_counted():
    (finding,) = probe([GOOD] * 2000, person=[None] * 2000).findings
    assert finding.startswith("Too few people")


def test_a_smaller_loss_is_a_noisy_share():
    (finding,) = probe(np.repeat([GOOD, [0, 0]], [40_000, 10_000], axis=0)).findings
    assert finding.startswith("About 20% of the data has a point outside the region")


@pytest.mark.parametrize(
    ("domain", "row"),
    [
        (po.Box([0, 0], [7e5, 13e5]), [-1.5, 52]),
        (po.Box([-1] * 4, 1), [0, 0, 0, 2.1]),
        (po.Ball([0, 0], 1), [0, 2.1]),
    ],
)
def test_mostly_outside_a_box_or_ball_stops(domain, row):
    inside = [domain.center.tolist()]
    with pytest.raises(po.UnusableDataError, match=r"outside the domain.*units.* 2% "):
        probe(inside * 1000 + [row] * 3000, domain)
    assert not po.check(inside + [row] * 3, domain=domain).ready
    assert "moved inside" in probe(inside * 3000 + [row] * 1000, domain).findings[0]


@pytest.mark.parametrize(
    ("domain", "row"),
    [
        (po.Box([-1] * 4, 1), [0, 0, 0, 1.9]),
        (po.Ball([0, 0], 1), [0, 1.9]),
        (DistanceBox([0] * 4, 1), [0, 1.2, 1.2, 1.2]),
        (DistanceBox([0] * 2, 1), [0, 99]),
        (po.Schema({"pay": po.Bins([0, 1, 2])}), [99]),
    ],
)
def test_points_that_are_clipped_on_purpose_are_reported_but_used(domain, row):
    found = probe([row] * 3000, domain)
    assert "moved inside" in found.findings[0]
    assert found.people > 2700
    assert po.check([row], domain=domain).ready


@pytest.mark.parametrize("rows", [[], np.empty((0, 2)), [[np.nan, 1]] * 20, [GOOD] * 3])
def test_next_to_nothing_gives_an_ordinary_release(rows):
    coreset = po.coreset(rows, domain=CITY, epsilon=1, delta=1e-6)
    assert coreset.statement.findings[-1].startswith("Too few people")
    assert np.isfinite(coreset.points).all()


def test_the_probe_does_not_judge_a_release_that_may_be_more_precise_than_it():
    (finding,) = probe(np.zeros((300, 1)), po.Schema({"a": 2}), delta=None).findings
    assert "up to about 637 people would not show" in finding
    points = probe([GOOD] * 300, delta=None)
    assert points.findings[0].startswith("Too few people")
    assert "Too few" not in str([points.unjudged().findings, points.recounted(300, 2).findings])
    assert "noisy total is 12, give or take 4" in points.recounted(12, 2).findings[0]


@pytest.mark.parametrize("cells", [2, len(RowStatus) - 2])
def test_noise_alone_all_but_never_stops_a_release(cells):
    """At worst there are no rows. A sum of Laplace draws is a difference of two gamma draws."""
    gamma, limit = stats.gamma(cells), STOPS[1] * np.sqrt(2 * cells)
    tail, _ = integrate.quad(lambda x: gamma.pdf(x) * gamma.sf(limit + x), 0, 60, epsabs=0)
    # A graph's two counts are raised to zero first, which leaves the tail of one draw.
    chance = stats.laplace.sf(limit) if cells == 2 else tail
    assert max(chance, stats.norm.sf(STOPS[2])) < 1e-8
    assert max(stats.laplace.sf(STANDS_OUT[1] * np.sqrt(2)), stats.norm.sf(STANDS_OUT[2])) < 2e-6


def test_laplace_noise_invents_no_losses():
    source = open_source(np.tile(GOOD, (3, 1)), CITY, None, Owners(None))
    meters = (Meter(parse_budget(epsilon=1, delta=None, rho=None)) for _ in range(1500))
    assert not any(run_probe(source, meter).losses for meter in meters)


@pytest.mark.usefixtures("seeded")
@pytest.mark.parametrize("budget", [{"epsilon": 1}, {"epsilon": 1, "delta": 1e-6}])
@pytest.mark.parametrize(("method", "width"), [("auto", 2), ("rings", 2), ("lsh", 2), ("auto", 5)])
def test_a_person_with_a_dropped_row_still_counts_in_full(method, width, budget):
    homes = np.random.default_rng(0).normal(0.5, 0.05, (10_000, width))
    rows, people = np.vstack([homes, np.full((8000, width), np.nan)]), np.r_[:10_000, :8000]
    box = po.Box(np.zeros(width), 1)
    coreset = po.coreset(rows, person=people, domain=box, method=method, **budget)
    assert coreset.weights.sum() == pytest.approx(10_000, rel=0.03)
