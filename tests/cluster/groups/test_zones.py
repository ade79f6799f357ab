"""Zones are read from any list, and their counts give exact intervals."""

import numpy as np
import pandas as pd
import pytest
from districts import BANDS, centres, distances, residents, squares
from visits import saved_bytes

import privopt as po
from privopt.cluster.groups import zones as summaries
from privopt.data.inputs import Counting
from privopt.data.sources import snapshot

pytestmark = pytest.mark.usefixtures("seeded")

ZONES, ROWS, SITES = po.Zones(centres(), id="code"), residents(), [[10.2, 50.3], [10.4, 50.8]]
NAMED = {"domain": ZONES, "zone": "code", "person": "id"}


def test_every_kind_of_list_gives_the_same_zones(tmp_path):
    centres().to_csv(tmp_path / "zones.csv", index=False)
    centres().to_parquet(tmp_path / "zones.parquet")
    squares().to_crs(25832).to_file(tmp_path / "zones.gpkg")
    spots = squares().set_geometry(squares().representative_point())
    metres = spots.to_crs(25832)
    lists = [(tmp_path / f"zones.{kind}", None) for kind in ("csv", "parquet", "gpkg")]
    lists += [(spots, None), ({"code": spots.code, **metres.get_coordinates()}, 25832)]
    for source, crs in lists:
        zones = po.Zones(source, id="code", crs=crs)
        assert zones.ids == ZONES.ids
        np.testing.assert_allclose(zones.points, ZONES.points, atol=1e-3)
        assert (zones.shapes is not None) == str(source).endswith("gpkg")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"code": "a"}, "Several zones"),
        ({"code": None}, "has no id"),
        ({"lon": np.nan}, "has no place"),
        ({"lon": 5e5}, "Set crs"),
    ],
)
def test_a_bad_list_is_refused(change, message):
    with pytest.raises(po.InputError, match=message):
        po.Zones(centres().assign(**change), id="code")


def test_zones_may_cross_the_antimeridian():
    table = {"code": ["a", "b"], "lon": [179.9, -179.9], "lat": [-17, -17]}
    zones = po.Zones(table, id="code")
    release = po.coreset([[-179.95, -17]] * 50, domain=zones, epsilon=1000)
    assert zones.west > zones.east
    assert release.summary.counts[0] == pytest.approx([0, 50], abs=0.1)


def test_names_points_and_polygons_count_alike_from_any_source(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot, "MEMORY", 2**12)
    rows = ROWS.assign(code=ROWS.code.astype(int), lon=ROWS.lon + 0.07, id=ROWS.id // 2)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    rows.to_parquet(tmp_path / "rows.parquet")
    options = {"by": BANDS, "weight": "need", "most": 5, "epsilon": 1}
    sources = rows, tmp_path / "rows.csv", tmp_path / "rows.parquet"
    assert len({saved_bytes(po.coreset, data, **NAMED, **options) for data in sources}) == 1

    expected = np.bincount(rows.code, minlength=36)
    polygons = po.Zones(squares(), id="code")
    for where in {"domain": ZONES, "zone": "code"}, {"domain": ZONES}, {"domain": polygons}:
        release = po.coreset(sources[1], person=None, epsilon=1000, **where)
        np.testing.assert_allclose(release.summary.counts[0], expected, atol=0.1)


def test_a_row_in_no_polygon_goes_to_the_nearest_and_is_reported():
    points = [[10.1, 50.1]] * 80 + [[11.05, 50.95]] * 15 + [[20, 20]] * 5
    release = po.coreset(points, domain=po.Zones(squares(), id="code"), epsilon=1e5)
    assert release.summary.counts[0, [0, -1]] == pytest.approx([80, 15], abs=0.1)
    assert "15% of the data has a point that is in no zone" in release.statement.findings[0]


def test_an_unknown_zone_is_a_bad_row_for_the_probe_and_for_check():
    rows = ROWS.assign(code=ROWS.code.where(ROWS.id >= 600, "nowhere"))
    release = po.coreset(rows, **NAMED, epsilon=100)
    assert release.people.value == pytest.approx(2400, abs=1)
    assert "20% of the data has a zone that is not listed" in release.statement.findings[0]
    assert "600 would be dropped, for a zone that is not listed" in repr(po.check(rows, **NAMED))


def test_zones_take_the_quieter_noise_and_nearly_all_of_the_budget():
    last = po.coreset(ROWS, **NAMED, epsilon=1, delta=1e-6).statement.steps[-1]
    assert last.mechanism == "laplace"
    assert last.share > 0.97


def noisy(zones, counts, rng):
    counts = counts + rng.laplace(0, 1, (1, len(counts)))
    summary = summaries.ZoneSummary.of_counts(zones, Counting.parse(), counts, 2**0.5, True)
    return po.Coreset(summary, None, None)


def test_empty_zones_bias_no_value_and_intervals_are_exact():
    zones, rng = po.Zones(centres(40), id="code"), np.random.default_rng(0)
    rows = residents(side=40).query("lon < 10.1")
    counts, truth = (
        np.bincount(rows.code.astype(int), minlength=1600) * 4,
        distances(zones, rows, SITES).mean(),
    )
    value, low, high = np.transpose([noisy(zones, counts, rng).cost(SITES) for _ in range(200)])
    assert abs(value.mean() - truth) < 3 * value.std() / 200**0.5
    assert 0.91 < np.mean((low <= truth) & (truth <= high)) < 0.99
    assert np.mean(high - low) / 2 < 2.2 * value.std()


def test_loads_have_exact_intervals():
    counts, rng = np.full(len(ZONES.ids), 50), np.random.default_rng(0)
    lengths = [distances(ZONES, centres(), [site]) for site in SITES]
    truth = np.bincount(np.argmin(lengths, axis=0), counts)
    found = [noisy(ZONES, counts, rng).loads(SITES) for _ in range(200)]
    assert 0.91 < np.mean([(each.low <= truth) & (truth <= each.high) for each in found]) < 0.99
    assert np.mean([each.high - each.low for each in found]) / 2 < 2.5 * np.std(found, 0).mean()


def test_a_sum_of_many_draws_gets_a_narrower_interval_than_one_draw():
    release = noisy(ZONES, np.full(36, 1e4), np.random.default_rng(0))
    scores, (value, _, high) = distances(ZONES, centres(), SITES), release.cost(SITES)
    deviation = 2**0.5 * np.linalg.norm(scores - value) / 36e4
    assert 1.965 < (high - value) / deviation < 2


def test_a_view_keeps_the_zones_origins_and_cannot_be_saved(tmp_path):
    release = po.coreset(ROWS, **NAMED, by=BANDS, epsilon=100)
    view = release.within((10, 50, 11, 50.5)).where(age="old")
    names, points = view.summary.origin_list()
    assert names == ZONES.ids
    np.testing.assert_array_equal(points[view.summary.origin_rows()], view.points)
    assert view.people.value == pytest.approx(len(ROWS.query("lat < 50.5 & age == 'old'")), abs=1)
    with pytest.raises(po.InputError, match="cannot be saved"):
        view.save(tmp_path / "view.coreset")
    with pytest.raises(po.InputError, match="nobody"):
        release.within((0, 0, 1, 1)).cost(SITES)


def test_polygons_are_saved_with_the_release(tmp_path):
    zones = po.Zones(squares(), id="code")
    po.coreset(ROWS, domain=zones, person="id", epsilon=1).save(tmp_path / "zones.coreset")
    loaded = po.load(tmp_path / "zones.coreset").domain
    assert loaded == zones != ZONES
    assert loaded.shapes[3].equals(zones.shapes[3])


def test_releases_on_the_same_zones_merge():
    parts = [po.coreset(ROWS[at::2], **NAMED, by=BANDS, epsilon=1) for at in (0, 1)]
    merged = po.merge(parts, disjoint=True).where(age="old").people
    first, second = (part.where(age="old").people for part in parts)
    assert merged.value == pytest.approx(first.value + second.value)
    assert merged.high - merged.low == pytest.approx(2**0.5 * (first.high - first.low), rel=0.03)
    with pytest.raises(po.InputError, match="count twice"):
        po.merge([parts[0], parts[0]])
    with pytest.raises(po.InputError, match="same by"):
        po.merge([parts[0], po.coreset(ROWS, **NAMED, epsilon=1)])


def test_a_breakdown_by_district_has_the_true_figures():
    release = po.coreset(ROWS, **NAMED, epsilon=1000)
    table = release.breakdown(SITES, by=po.Zones(squares(2), id="code"), radius=15)
    frame, own = table.to_pandas(), ROWS.query("lon < 10.5 & lat > 50.5")
    trips = distances(ZONES, own, SITES)
    expected = [len(own), trips.mean(), np.mean(trips <= 15)]
    assert [*frame.loc["000001", ["people", "cost", "coverage"]]] == pytest.approx(expected, 1e-3)
    assert pd.isna(frame.cost["000003"])
    assert "too few" in repr(table)
    assert "from each zone's point" in repr(table)


def test_a_plan_for_few_people_in_many_zones_allows_for_all_of_its_optimism():
    table, plots = centres(14), centres(7)[["lon", "lat"]].to_numpy()
    rows, zones = table.assign(id=range(len(table))), po.Zones(table, id="code")
    gaps, allowances = [], []
    for seed in range(12):
        with po.testing.seeded_noise(seed):
            release = po.coreset(rows, person="id", domain=zones, zone="code", epsilon=0.5)
        plan = release.solve(6, "coverage", radius=15, candidates=plots, exact=False)
        bare = po.Coreset(release.summary, release.statement, None)
        allowances.append(plan.cost.high - bare.cost(plan.sites, "coverage", radius=15).high)
        gaps.append((distances(zones, rows, plan.sites) > 15).mean() - plan.cost.value)
    assert 0.8 < np.mean(allowances) / np.mean(gaps) < 1.6


def test_who_is_better_off_allows_for_the_optimism_of_either_side():
    table, plots = centres(14), centres(7)[["lon", "lat"]].to_numpy()
    zones, rng = po.Zones(table, id="code"), np.random.default_rng(0)
    release = noisy(zones, np.full(len(table), 2), rng)
    plan = release.solve(3, candidates=plots, exact=False)
    bare = po.Coreset(release.summary, release.statement, None).better_off(SITES, plan.sites)
    fixed, solved = release.better_off(SITES, plan)
    assert fixed.high > bare[0].high
    assert solved.low < bare[1].low


def test_a_point_far_from_its_polygon_is_refused():
    shapes, named = squares().join(centres()[["lon", "lat"]]), {"columns": ["lon", "lat"]}
    assert po.Zones(shapes.to_crs(25832), id="code", **named).points == pytest.approx(ZONES.points)
    for source, options in (
        (shapes, {"columns": ["lat", "lon"]}),
        (shapes.to_crs(25832), {"crs": 25832, **named}),
        (shapes.assign(lon=[0, *shapes.lon[1:]], lat=[0, *shapes.lat[1:]]), named),
    ):
        with pytest.raises(po.InputError, match="'000000' is far from its polygon"):
            po.Zones(source, id="code", **options)


def test_displays_do_not_call_rows_people():
    release = po.coreset(ROWS, **NAMED, weight=1, most=3, epsilon=1)
    plan = release.solve(1)
    assert repr(plan).endswith(" rows")
    for shown in (plan, release):
        assert "<th>Rows</th>" in shown._repr_html_()
        assert "<th>People</th>" not in shown._repr_html_()


@pytest.mark.parametrize(
    "call",
    [
        lambda path, **given: po.Stream.create(path, person=None, **given),
        lambda _, **given: po.KMeans(2, **given).fit(np.zeros((9, 2))),
        lambda _, **given: po.local.simulate(np.zeros((9, 2)), **given),
    ],
    ids=["stream", "estimator", "survey"],
)
def test_a_call_that_cannot_count_by_zone_refuses_zones(call, tmp_path):
    zones = po.Zones({"id": ["a", "b"], "lon": [10.1, 10.2], "lat": [50.3, 50.1]}, id="id")
    with pytest.raises(po.InputError, match=r"zones\.rectangle"):
        call(tmp_path / "visits.stream", domain=zones, epsilon=1)
    assert not list(tmp_path.iterdir())
