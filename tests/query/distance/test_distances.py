import numpy as np
import pytest
from scipy.spatial.distance import cdist

import privopt as po

pytestmark = pytest.mark.usefixtures("seeded")
q = po.query
METRICS = {"l1": "cityblock", "l2": "euclidean"}


def crowd(domain, count):
    rng = np.random.default_rng(0)
    units = rng.normal(
        rng.uniform(-0.5, 0.5, (4, domain.dimension)).repeat(count // 4, axis=0), 0.1
    )
    return domain.nearest_inside(domain.from_unit(units * domain.half_widths))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    "domain",
    [po.Box([5], [9]), po.Box([0, 0], [8, 1]), po.Box([0, 3, 0], [1, 3, 2]), po.Ball([7] * 30, 2)],
)
def test_without_noise_distances_are_close_and_covered(domain, metric):
    points = crowd(domain, 400)
    asked = np.vstack([points[::40], domain.center + 1e3, domain.center - 3])
    release = q.distances(points, domain=domain, metric=metric, rho=1e8)
    value, low, high = release.means(asked).T
    truth = cdist(asked, points, METRICS[metric]).mean(axis=1)
    assert value == pytest.approx(truth, rel=0.025 if release.lines.error > 1e-3 else 1e-3)
    assert np.mean((low <= truth) & (truth <= high)) > 0.8
    assert release.mean(asked[0]) == pytest.approx((value[0], low[0], high[0]))


@pytest.mark.parametrize("budget", [{"rho": 0.02}, {"epsilon": 1}])
@pytest.mark.parametrize("metric", METRICS)
def test_intervals_cover_and_are_not_much_too_wide(metric, budget, square):
    points, asked = crowd(square, 1000), np.random.default_rng(1).random((20, 2))
    truth = cdist(asked, points, METRICS[metric]).mean(axis=1)
    runs = [q.distances(points, domain=square, metric=metric, **budget) for _ in range(30)]
    value, low, high = np.transpose([run.means(asked) for run in runs], (2, 0, 1))
    assert np.mean((low <= truth) & (truth <= high)) > 0.92
    assert np.mean(high - low) < 6 * np.std(value - truth) < 0.08


def test_with_nobody_the_interval_is_every_possible_distance(square):
    release = q.distances(np.empty((0, 2)), domain=square, metric="l1", rho=0.01)
    assert release.mean([2, 0.5])[1:] == pytest.approx((1, 2.5))


def test_it_is_saved_whole(tmp_path, square, blobs):
    release = q.distances(blobs, domain=square, rho=1)
    release.save(tmp_path / "d.release")
    assert po.load(tmp_path / "d.release").mean([0, 0]) == release.mean([0, 0])


def test_bad_arguments_are_refused_before_the_data_is_read(unreadable, square):
    city = po.Region(west=0, south=50, east=1, north=51)
    for options in {"domain": city}, {}, {"domain": square, "metric": "cosine"}:
        with pytest.raises(po.InputError):
            q.distances(unreadable, rho=1, **options)


@pytest.mark.parametrize("method", ["auto", "rings", "merged"])
def test_a_lipschitz_mean_is_covered_even_when_it_is_aimed_at_the_coreset(method, blobs, square):
    if method == "merged":
        release = po.merge([po.coreset(blobs[at::2], domain=square, rho=0.1) for at in (0, 1)])
    else:
        release = po.coreset(blobs, domain=square, rho=0.1, method=method)
    for function in (
        lambda points: np.sin(points[:, 0]),
        lambda points: cdist(points, release.points).min(axis=1),
    ):
        _, low, high = q.mean_of(function, release, lipschitz=1)
        assert low <= function(blobs).mean() <= high < low + 0.12


def test_a_region_has_its_slope_in_kilometres(blobs):
    points = np.add(blobs, [179.5, 60])
    release = po.coreset(
        points, domain=po.Region(west=179.5, south=60, east=-179.5, north=61), rho=1
    )
    _, low, high = q.mean_of(lambda at: at[:, 1], release, lipschitz=1 / 111)
    assert low <= points[:, 1].mean() <= high < low + 0.05


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda points: 3 * points[:, 0], "changes by 3"),
        (lambda point: point[0], "return m numbers"),
        (lambda points: np.full(len(points), np.nan), "finite"),
    ],
)
def test_a_function_that_breaks_its_promise_is_refused(function, message, blobs, square):
    with pytest.raises(po.InputError, match=message):
        q.mean_of(function, po.coreset(blobs, domain=square, rho=1), lipschitz=1)


@pytest.mark.parametrize("metric", METRICS)
def test_the_least_budget_on_the_most_axes_is_refused_before_any_charge_or_works(metric, tmp_path):
    ledger = po.Ledger.create(tmp_path / "ledger", epsilon=1)
    options = {"domain": po.Box(0, np.ones(4096)), "epsilon": 1e-4, "ledger": ledger}
    if metric == "l2":
        assert np.isfinite(q.distances(np.zeros((3, 4096)), **options).mean(np.ones(4096))).all()
        return
    with pytest.raises(po.InputError, match="larger budget or fewer columns"):
        q.distances(np.zeros((3, 4096)), metric=metric, **options)
    assert ledger.spent == 0
