import re

import numpy as np
import pytest
from by_hand import coreset_of

import privopt as po
from privopt.data.public.sites import Sites
from privopt.report.content import Request, gather
from privopt.report.density import density_of
from privopt.report.profiles import profiles
from privopt.report.view import choose_view
from privopt.report.wording import plain_guarantee


@pytest.fixture
def html(tmp_path, short_chart):
    def written(coreset, **options):
        coreset.report(tmp_path / "page.html", **options)
        return (tmp_path / "page.html").read_text(encoding="utf-8")

    return written


def test_only_a_private_release_claims_privacy(html, release, as_private):
    testing, real = html(release("town")), html(as_private(release("town")))
    assert "Not private. Do not publish." in testing
    assert "<title>NOT PRIVATE" in testing
    assert "times as likely" not in testing
    assert "not private" not in real.lower()
    assert "at most 7.39 times as likely" in real


@pytest.mark.parametrize(
    ("budget", "words"),
    [
        ({"epsilon": 1, "delta": 1e-6}, "2.72 times.*1 in 1,000,000"),
        ({"epsilon": 0.1, "delta": None, "rho": None}, r"1.11 times.*left out\.$"),
        ({"epsilon": None, "delta": None, "rho": 0.0243}, "2.72 times.*1 in 1,000,000"),
        ({"per_period": True}, "data from one period.*Each further period"),
        ({"parts": ("north", "south")}, "weaker for anybody who is in more than one"),
        ({"epsilon": 1e6}, "little or no protection"),
    ],
)
def test_the_guarantee_in_plain_words(release, as_private, budget, words):
    assert re.search(words, plain_guarantee(as_private(release("town"), **budget).statement))


def test_a_page_says_whom_it_counts_and_on_what_terms(html, release, postcodes):
    town, east = release("town"), (-98.5, 38.4, -98.35, 38.6)
    assert "counts only" not in html(town)
    view = town.within(east)
    page = html(view, sites=view.solve(2, capacity=0.51 * view.people.value))
    assert "counts only those in a chosen area." in page
    assert "if nobody else uses the sites" in page
    label = postcodes.coreset.groups["age band"][0]
    view = postcodes.coreset.within(east).where({"age band": [label, None]})
    assert f"whose age band is {label} or blank or not listed, and in a chosen area." in html(view)


def test_the_base_map_is_opt_in(html, release):
    assert "openstreetmap" not in html(release("town")).lower()
    page = html(release("town"), base_map=True)
    assert 'img-src data: https://tile.openstreetmap.org">' in page
    assert "contributors" in page


@pytest.mark.parametrize("shape", ["town", "line", "cube", "features"])
def test_a_release_of_nobody_gets_a_page_that_says_so(html, release, shape):
    page = html(release(shape, 0))
    assert '<p class="finding">There are too few people' in page
    assert "noisy total" not in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 2, "sites": [[50, 50]]}, "not both"),
        ({"k": 0}, "whole number"),
        ({"sites": [[50, 50, 50]]}, "2 columns"),
        ({"k": 2, "names": ["one"]}, "each of the 2 sites"),
        ({"radius": -1}, "radius"),
        ({"base_map": True}, "longitudes"),
        ({"travel": [[1.0]]}, "travel needs sites"),
        ({"districts": "wards.gpkg"}, "must be Zones"),
    ],
)
def test_bad_options_write_nothing(release, tmp_path, options, message):
    with pytest.raises(po.InputError, match=message):
        release("plane").report(tmp_path / "page.html", **options)
    assert not list(tmp_path.iterdir())


def test_a_report_cannot_replace_a_release(release, tmp_path):
    release("town").save(tmp_path / "town.coreset")
    with pytest.raises(po.InputError, match=r"\.html"):
        release("town").report(tmp_path / "town.coreset")
    assert po.load(tmp_path / "town.coreset").domain == release("town").domain


def test_the_chart_passes_through_the_solved_sites(release):
    content = gather(release("town"), Request(k=5))
    assert list(content.curve) == list(range(1, 13))
    assert content.curve[5].value <= content.shown.cost.value
    assert content.curve[5].value == pytest.approx(content.shown.cost.value, rel=0.01)


def test_the_chart_keeps_to_the_plans_lists_table_and_objective(postcodes):
    coreset, options = postcodes.coreset, postcodes.lists | {"travel": postcodes.drive}
    for goal in {}, {"objective": "coverage", "radius": 8}:
        curve = gather(coreset, Request(sites=coreset.solve(3, **goal, **options))).curve
        for k in 1, 2:
            cost = coreset.solve(k, **goal, **options).cost.value
            assert curve[k].value == pytest.approx(1 - cost if goal else cost)


def test_a_projection_follows_the_two_widest_directions():
    widths = np.append(np.ones(38), [3, 5])
    points = np.vstack([np.diag(widths), -np.diag(widths)])
    view = choose_view(coreset_of(points, domain=po.Ball(np.zeros(40), 5)))
    assert np.abs(view.axes[-2:]) == pytest.approx(np.array([[0, 1], [1, 0]]), abs=1e-3)
    assert "35% of variance" in view.labels[0]


def test_plans_and_lists_bring_their_own_details(release, short_chart):
    coreset = release("town")
    plan = coreset.solve(2, "coverage", radius=3, existing=[coreset.domain.center])
    content = gather(coreset, Request(sites=plan))
    assert content.shown.names == ["New site 1", "New site 2", "Existing site 1"]
    assert content.coverages[content.radius] == coreset.coverage(plan.all_sites, 3)
    listed = Sites(plan.sites, ("North", "2"))
    assert gather(coreset, Request(sites=listed)).shown.names == ["North", "Site 2"]


@pytest.mark.parametrize("merged", [False, True])
def test_density_is_in_people_per_square_kilometre(seeded, merged):
    region = po.Region(west=179.5, south=59.5, east=-179.5, north=60.5)
    rows = region.from_unit(
        np.random.default_rng(0).uniform(-1, 1, (50_000, 2)) * region.half_widths
    )
    parts = [po.coreset(part, domain=region, rho=0.03) for part in np.split(rows, 1 + merged)]
    coreset = po.merge(parts) if merged else parts[0]
    boxes = density_of(coreset, choose_view(coreset))
    assert np.median(boxes.per_area) == pytest.approx(50_000 / (55.8 * 111.4), rel=0.15)
    assert (boxes.lower[:, 0].min(), boxes.upper[:, 0].max()) == pytest.approx((179.5, 180.5))


@pytest.mark.parametrize(("most", "bounds"), [(5, (0, 10)), (12, (0, 1000)), (60, (0, 100))])
def test_whole_numbers_have_their_true_counts(seeded, most, bounds):
    values = np.random.default_rng(0).binomial(most, 0.4, 30_000)
    coreset = po.coreset(values, domain=po.Box([bounds[0]], [bounds[1]]), epsilon=1, delta=1e-6)
    bars = density_of(coreset, choose_view(coreset))
    truth = [np.count_nonzero(values == middle) for middle in bars.middles[:, 0]]
    assert bars.people == pytest.approx(truth, abs=0.05 * max(truth))
    assert sum(truth) == len(values)


def test_a_smooth_column_has_its_true_counts(seeded):
    values = np.random.default_rng(0).normal(3, 0.5, 30_000)
    coreset = po.coreset(values, domain=po.Box([0], [10]), epsilon=1, delta=1e-6)
    bars = density_of(coreset, choose_view(coreset))
    truth = np.histogram(values, np.append(bars.lower[:, 0], bars.upper[-1, 0]))[0]
    assert bars.people == pytest.approx(truth, abs=0.08 * max(truth))
    assert np.count_nonzero(truth > 100) > 20


def test_profiles_rank_columns_and_omit_those_that_hardly_differ(release):
    coreset = release("features")
    sites = np.tile(np.average(coreset.points, 0, coreset.weights), (2, 1))
    sites[:, 6] += [2, -1]
    sites[:, 2] += [0.5, 0]
    sites[:, 9] += 0.001
    first, second = profiles(coreset, sites)
    assert (first.name, second.name) == ("x7", "x3")
    assert first.leans == pytest.approx([1, -0.5])


def test_a_report_replaces_only_a_report(release, tmp_path, short_chart):
    page = tmp_path / "index.html"
    page.write_text("<h1>Our practice</h1>")
    with pytest.raises(po.InputError, match="not a report"):
        release("town").report(page, k=1)
    assert page.read_text() == "<h1>Our practice</h1>"
    page.write_text("")
    for title in "First", "Second":
        release("town").report(page, k=2, title=title)
    assert "<h1>Second</h1>" in page.read_text(encoding="utf-8")


def test_a_few_dense_buildings_do_not_leave_a_country_white(seeded):
    rng = np.random.default_rng(0)
    finland = po.Region(west=19, south=59, east=32, north=71)
    rows = [rng.normal((29.7, 62.6), 1e-4, (20_000, 2)), rng.normal((25, 64), 1, (10_000, 2))]
    coreset = po.coreset(np.vstack(rows), domain=finland, epsilon=1, delta=1e-6)
    boxes = density_of(coreset, choose_view(coreset))
    countryside = boxes.per_area[np.abs(boxes.middles - (25, 64)).max(axis=1) < 0.7]
    assert np.log10(np.median(countryside)) > boxes.decades[0] + 0.5
