"""The sizes of clusters of points, and the release that holds them."""

import numpy as np
import pandas as pd
import pytest
from messages import TOPICS, messages

import privopt as po
from privopt.cluster.methods import METHODS

pytestmark = pytest.mark.usefixtures("seeded")
BUDGETS = [{"epsilon": 2, "delta": 1e-6}, {"epsilon": 4}]
# Far enough north that nearness in degrees is not nearness on the Earth.
NORTH = po.Region(west=-60, south=55, east=60, north=85)


def scattered(domain, count=6000):
    unit = np.random.default_rng(0).uniform(-1, 1, (count, domain.dimension))
    return domain.from_unit(unit * domain.half_widths)


@pytest.mark.parametrize("budget", BUDGETS)
@pytest.mark.parametrize(
    ("method", "domain"),
    [*((name, po.Box([0, 0], 1)) for name in METHODS), ("auto", po.Sphere(30))],
)
def test_intervals_hold_the_people_nearest_each_centre(method, domain, budget):
    rows, held = scattered(domain), []
    for _ in range(3):
        model = po.KMeans(10, domain=domain, method=method, **budget).fit(rows)
        true, sizes = np.bincount(model.predict(rows), minlength=10), model.sizes_
        held += [*((sizes.low <= true) & (true <= sizes.high))]
        assert np.mean(sizes.high - sizes.low) < (900 if method == "tree" else 150)
        assert sum(step.share for step in model.statement_.steps) == pytest.approx(1)
    assert np.mean(held) > 0.85


@pytest.mark.parametrize(("method", "domain"), [("rings", NORTH), ("voronoi", po.Sphere(64))])
def test_with_next_to_no_noise_a_count_agrees_with_predict(method, domain):
    rows = scattered(domain)
    model = po.KMedian(12, domain=domain, method=method, rho=1e4)
    sizes = model.fit(rows, person=np.arange(len(rows)) // 2).sizes_
    assert sizes.value == pytest.approx(np.bincount(model.predict(rows)) / 2, abs=0.25)


@pytest.mark.parametrize("domain", [NORTH, po.Sphere(4)])
def test_saved_centres_predict_describe_and_make_groups(domain, tmp_path):
    names = ["lon", "lat", "c", "d"][: domain.dimension]
    table = pd.DataFrame(scattered(domain), columns=names).assign(who=range(6000))
    model = po.KMeans(3, domain=domain, person="who", **BUDGETS[0]).fit(table)
    model.save(tmp_path / "found.release")
    found, turned = po.load(tmp_path / "found.release", kind=po.Centers), table.iloc[:, ::-1]
    assert (found.domain, found.statement) == (domain, model.statement_)
    assert np.array_equal(found.centers, model.cluster_centers_)
    assert np.array_equal(found.transform(turned), model.transform(table))
    assert found.size(1) == (model.sizes_[1], model.sizes_.low[1], model.sizes_.high[1])
    assert found.size().low <= 6000 <= found.size().high
    assert repr(found).splitlines()[1].split()[0] == str(found.sizes.value.argmax())
    again = po.query.summarize(turned, by=found, person="who", epsilon=50)
    assert again.sizes.value == pytest.approx(np.bincount(found.predict(turned)), abs=2)


def test_saved_centres_read_rows_in_the_system_that_they_were_fitted_in(tmp_path):
    pytest.importorskip("pyproj")
    region, rows = po.Region(west=0, south=0, east=2, north=2), scattered(po.Box([0, 0], 2e5))
    model = po.KMeans(4, domain=region, crs="EPSG:3857", epsilon=5).fit(rows)
    model.save(tmp_path / "found.release")
    assert np.array_equal(po.load(tmp_path / "found.release").predict(rows), model.predict(rows))


def test_a_new_fit_replaces_the_other_kind_of_release(square, blobs):
    model = po.KMeans(2, domain=square, **BUDGETS[0])
    assert not hasattr(model, "sizes_")
    schema = {"a": po.Range(0, 1), "b": po.Range(0, 1)}
    for domain, kind in (square, po.Centers), (schema, po.Clusters), (square, po.Centers):
        assert isinstance(model.set_params(domain=domain).fit(blobs).describe(), kind)


def test_keywords_follow_directions_and_leave_the_sizes_as_they_were():
    # Unscaled, every short row would be nearest the same centre.
    chats = messages()
    chats["embedding"] = list(np.pad(chats["embedding"], [(0, 0), (0, 2)]) * 1e-6)
    model = po.KMeans(3, domain=po.Sphere(5), columns="embedding", person="user", epsilon=9)
    found = model.fit(chats).describe()
    words = po.query.keywords(chats, "message", by=found, person="user", epsilon=3, delta=1e-6)
    named = found.with_keywords(words)
    assert sorted(map(sorted, named.keywords)) == sorted(TOPICS.values())
    assert (named.statement.epsilon, named.statement.delta) == (12, 1e-6)
    assert named.size(0) == found.size(0)
    with pytest.raises(po.InputError, match="for these clusters"):
        model.fit(chats).describe().with_keywords(words)


def test_people_at_one_place_are_counted_where_they_are_predicted():
    rows = np.random.default_rng(0).normal(size=(5, 2)).repeat(4000, axis=0)
    for _ in range(8):
        model = po.KMeans(12, domain=po.Sphere(2), epsilon=10, delta=1e-6).fit(rows)
        true = np.bincount(model.predict(rows), minlength=12)
        assert (model.sizes_.low <= true).all()
        assert (true <= model.sizes_.high).all()
