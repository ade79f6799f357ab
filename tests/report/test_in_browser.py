"""Every figure on the page must be the library's, whatever the plan and however it is edited."""

import base64
import dataclasses
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from selenium.webdriver import Keys

import privopt as po
from privopt.demo.town import TOWN, homes
from privopt.report.profiles import PROFILED_COLUMNS

EAST, WEST = (-98.5, 38.4, -98.35, 38.6), (-98.65, 38.4, -98.5, 38.6)


def set_radius(page, text):
    page.one("#radius").send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE, text)


def scale_of(page):
    """Kilometres in a pixel."""
    number, unit = page.one("text.scale").text.replace(",", "").split()
    return float(number) / (1000 if unit == "m" else 1) / page.boxes("path.scale")[0, 2]


def test_dragging_adding_removing_undoing_and_resetting(page, release):
    coreset = release("town")
    plan = coreset.solve(5)
    page.open(coreset, k=5, radius=2)
    page.check_plan(plan, 2)
    first, before = page.check_figures(2).points, page.middle(0)
    assert page.values("#people") == [coreset.people.value]

    page.mouse().click_and_hold(page.pin(0)).move_by_offset(40, -30).move_by_offset(
        50, -30
    ).release().move_by_offset(30, 30).perform()
    dragged = page.check_figures(2).points
    assert page.middle(0) - before == pytest.approx([90, -60], abs=1)
    assert (dragged[0] > first[0]).all()
    assert (dragged[1:] == first[1:]).all()
    assert "interval" not in page.one("#cost-note").text

    page.one("#add").click()
    page.mouse().move_to_element_with_offset(page.one("#map"), -100, 80).click().perform()
    assert len(page.check_figures(2)) == 6
    assert page.middle(5) - page.middle() == pytest.approx([-100, 80], abs=2)

    page.mouse().double_click(page.all("#loads .edit")[1]).perform()
    set_radius(page, "3.5")
    assert (page.check_figures(3.5).points[:4] == dragged[[0, 2, 3, 4]]).all()
    assert page.values("#count") == [5]

    page.one("#reset").click()
    assert (page.check_figures(3.5).points == first).all()
    for count in 5, 6, 5:
        page.one("#undo").click()
        assert page.values("#count") == [count]
    assert (page.download().points == dragged).all()
    page.one("#map").send_keys(Keys.CONTROL, "z")
    set_radius(page, "3")
    page.check_plan(plan, 3)
    assert not page.one("#undo").is_enabled()


def test_a_radius_gives_its_figure_or_a_message(page, release):
    page.open(release("town"), k=3, radius=2)
    for text, radius in ("1,5", 1.5), (" .75", 0.75), ("0,125", 0.125):
        set_radius(page, text)
        page.check_figures(radius)
    for text in "", "0", "-1", "1,500", "2 km":
        set_radius(page, text)
        assert page.one("#coverage").text == "–"
        assert "Type a number" in page.one("#coverage-note").text


def test_edits_outlast_a_reload_and_going_back_but_not_a_new_report(page, release):
    page.open(release("town"), k=3, radius=2)
    page.one("#loads .edit").click()
    set_radius(page, "1.25")
    page.browser.refresh()
    assert len(page.check_figures(1.25)) == 2
    page.browser.get("data:,")
    page.browser.back()
    assert page.one("#radius").get_attribute("value") == "1.25"
    assert len(page.check_figures(1.25)) == 2
    release("town").report(page.path, k=4, radius=2)
    page.browser.refresh()
    assert len(page.check_figures(2)) == 4


def test_the_keyboard(page, release):
    coreset = release("town")
    page.open(coreset, sites=[[-98.6, 38.45]], radius=2)
    page.one("#add").click()
    page.keys(Keys.ESCAPE)
    page.one("#map").click()
    assert page.values("#count") == [1]
    page.one("#add").send_keys(Keys.ENTER)
    assert page.values("#count") == [2]
    page.keys(Keys.DELETE)
    page.keys("+++++")
    assert page.all(".pin.away")

    page.keys(Keys.TAB, Keys.DELETE, Keys.ARROW_LEFT)
    assert page.run("return scrollY") == 0
    [site] = page.check_figures(2).points
    assert np.abs(page.middle(0) - page.middle()).max() < 300
    moved = np.linalg.norm(np.diff(coreset.domain.embed(np.array([site, [-98.6, 38.45]])), axis=0))
    assert moved == pytest.approx(6 * scale_of(page), rel=0.03)
    before = page.middle(0)
    page.one("#map").send_keys(Keys.ARROW_LEFT)
    assert page.middle(0) - before == pytest.approx([60, 0], abs=0.1)


def test_each_zoom_button(page, release):
    page.open(release("town"), k=2, radius=2)
    first = page.middle(0)
    for button, factor in ("out", 1 / 1.6), ("out", 1 / 1.6**2), ("in", 1 / 1.6), ("home", 1):
        page.one(f"#zoom-{button}").click()
        assert page.middle(0) - page.middle() == pytest.approx(
            factor * (first - page.middle()), abs=0.1
        )


@pytest.mark.parametrize(("shape", "site"), [("town", [-98.5, 38.5]), ("world", [15, 55])])
def test_the_scale_bar_measures_a_drag_in_any_direction(page, release, shape, site):
    coreset = release(shape)
    page.open(coreset, sites=[site], radius=2)
    if shape == "world":
        x, y = page.middle(0).tolist()
        for _ in range(6):
            wheel = {"type": "mouseWheel", "deltaX": 0, "deltaY": -100, "modifiers": 2}
            page.cdp("Input.dispatchMouseEvent", x=x, y=y, **wheel)
        step = (page.middle() - page.middle(0)).round().tolist()
        page.mouse().move_to_element_with_offset(
            page.one("#map"), 0, -150
        ).click_and_hold().move_by_offset(*step).release().perform()
        assert page.middle(0) == pytest.approx(page.middle(), abs=2)
    at = page.download().points
    for step in [(40, 0), (0, 40)]:
        page.mouse().drag_and_drop_by_offset(page.pin(0), *step).perform()
        before, at = at, page.check_figures(2).points
        moved = np.linalg.norm(coreset.domain.embed(at) - coreset.domain.embed(before))
        assert moved == pytest.approx(40 * scale_of(page), rel=0.03)


@pytest.mark.parametrize(("shape", "radius"), [("antimeridian", 80), ("plane", 0.7), ("line", 0.4)])
def test_dragging_in_other_domains(page, release, shape, radius):
    coreset = release(shape)
    site = [179.9, -17] if shape == "antimeridian" else coreset.domain.center
    page.open(coreset, sites=[coreset.points[0], site], radius=radius)
    page.mouse().drag_and_drop_by_offset(page.pin(1), 60, -10).perform()
    moved = page.check_figures(radius).points[1]
    assert -180 < moved[0] < -179 if shape == "antimeridian" else moved[0] > site[0]


@pytest.mark.parametrize("kind", ["within", "groups", "merge", "zones", "rings"])
def test_other_releases_give_the_librarys_figures_or_cannot_be_edited(
    page, release, postcodes, seeded, kind
):
    rows = homes(3000)
    table = {"lon": rows[:, 0], "lat": rows[:, 1], "band": ["a", "b"] * 1500}
    options = {"person": None, "domain": TOWN, "epsilon": 1}
    coreset = {
        "within": lambda: release("town").within(EAST),
        "groups": lambda: po.coreset(table, by={"band": ["a", "b"]}, **options).where(band="a"),
        "merge": lambda: po.merge([release("town"), po.coreset(table, **options)]),
        "zones": lambda: postcodes.coreset.within(EAST).where({"age band": "65+"}),
        "rings": lambda: po.coreset(table, method="rings", **options),
    }[kind]()
    page.open(coreset, k=3, radius=2)
    page.check_figures(2)
    if buttons := page.all("#loads .edit"):
        buttons[0].click()
        assert len(page.check_figures(2)) == 2
    assert buttons or (kind == "rings" and "cannot be edited" in page.one(".help").text)


def test_a_plan_with_capacities_keeps_them(page, release):
    coreset = release("town")
    plan = coreset.solve(4, capacity=800)
    page.open(coreset, sites=plan, radius=2)
    page.check_plan(plan, 2)
    assert max(page.values("#loads data")) == pytest.approx(800)
    assert page.values("#cost")[0] > 1.002 * coreset.cost(plan.sites).value
    assert page.download().capacity == pytest.approx(800)
    assert not page.all("#add, #loads .edit, #chart")
    page.one('#radius option[value="3"]').click()
    page.check_plan(plan, 3)


@pytest.mark.parametrize("capacity", [500, 800])
def test_a_coverage_plan_with_full_sites_says_who_is_left_out(page, release, capacity):
    coreset = release("town")
    plan = coreset.solve(4, "coverage", radius=4, capacity=capacity, candidates=homes(8))
    page.open(coreset, sites=plan)
    text, loads = page.one("#unserved").text, page.values("#loads data")
    assert f"leaves out {plan.cost.value:.1%}" in text
    assert ("The mean is for" in text) == (capacity == 800)
    shares = [float(x[:-1]) for x in page.each("#loads .share", "e.textContent")]
    assert shares == pytest.approx(100 * plan.loads.value / coreset.weights.sum(), abs=0.5)
    sites = page.download()
    served = [*map(float, sites.columns["people"])]
    assert served == pytest.approx([*loads, 0, 0, 0, 0], abs=0.5)  # Four candidates stay closed.
    assert [share.value for share in coreset.better_off(plan, sites)] == [0, 0]
    if capacity == 500:
        with pytest.raises(po.InputError, match="give a radius"):
            page.open(coreset, sites=sites)
        page.open(coreset, sites=sites, radius=4, versus=plan)
        assert page.values("#loads data") == pytest.approx(loads)


def test_existing_sites_are_marked_and_stay_where_they_are(page, release):
    coreset = release("town")
    page.open(coreset, sites=coreset.solve(2, existing=[[-98.5, 38.5]]), radius=2)
    assert page.each("#map .pin.existing", "e.dataset.row") == ["2"]
    page.mouse().drag_and_drop_by_offset(page.pin(2), 30, 30).perform()
    sites = page.check_figures(2)
    assert sites.columns["status"] == ("new", "new", "existing")
    assert sites.points[2].tolist() == [-98.5, 38.5]
    assert page.each("#chart .shown", "e.dataset.k") == ["2"]
    page.pin(2).click()
    assert page.check_figures(2).columns["status"][2] == "closed"
    assert page.one("#count-note").text == "2 new and 0 existing, after closing 1"
    assert page.one("#closed").text == "To close: Existing site 1."


def test_a_plan_with_drive_times_is_edited_by_switching_candidates(page, postcodes):
    coreset, drive = postcodes.coreset, postcodes.drive
    plan = coreset.solve(2, "coverage", radius=9, travel=drive, **postcodes.lists)
    page.open(coreset, sites=plan)
    page.check_plan(plan, 9)
    assert page.values("#coverage") == pytest.approx([1 - plan.cost.value])
    assert page.values("#spent") == [plan.spent]
    assert page.one("#radius").find_element("xpath", "..").text.endswith("min")
    table = coreset.breakdown(plan, by="age band").texts()[1:]
    assert page.each(".breakdown tbody tr > *", "e.textContent") == [*np.ravel(table)]
    assert page.under_pins()[0] != page.under_pins()[1]

    page.pin(20).click()
    page.pin(0).click()
    page.one("#unused summary").click()
    page.all("#unused .edit")[-1].click()
    page.all("#loads .edit")[1].click()
    # A cost that equals the radius counts as within it.
    radius = float(np.sort(drive.costs[:, drive.sites.index(plan.names[1])])[30])
    set_radius(page, str(radius))
    sites = page.check_figures(radius, drive)
    assert [sites.columns["status"][at] for at in (0, 2, 20, -1)] == [
        *("candidate", "closed", "new", "new")
    ]
    assert "before your edits" in page.one("section:has(.breakdown)").text


def test_travel_costs_from_a_coresets_points(page, release):
    coreset, rng = release("town"), np.random.default_rng(0)
    plots = po.Sites(homes(6), tuple("ABCDEF"))
    costs = {name: rng.uniform(1, 20, len(coreset.points)) for name in plots.names}
    for name in "ABCDE":
        costs[name][:100] = np.nan
    drive = po.Travel({"point": coreset.origins.names, **costs}, unit="min")
    page.open(coreset, sites=coreset.solve(2, candidates=plots, travel=drive), radius=8)
    page.check_figures(8, drive)
    page.all("#loads .edit")[1].click()
    page.check_figures(8, drive)
    assert page.values("#unreachable")[0] > 0


def test_two_plans_side_by_side_by_group_and_district(page, postcodes):
    geopandas, shapely = pytest.importorskip("geopandas"), pytest.importorskip("shapely")
    shapes = [shapely.box(*EAST), shapely.box(*WEST)]
    halves = geopandas.GeoDataFrame({"name": ["East", "West"]}, geometry=shapes, crs=4326)
    coreset, options = postcodes.coreset, postcodes.lists | {"travel": postcodes.drive}
    a, b = coreset.within(EAST).solve(2, **options), coreset.solve(3, **options)
    page.open(coreset, sites=a, versus=b, radius=9, districts=po.Zones(halves, id="name"))
    assert page.one("#verdict").text == "Plan B is better"
    assert page.each("#both-spent td", "e.textContent")[:2] == [f"{x.spent:,.0f}" for x in (a, b)]

    def changes(view):
        missed = view.compare(a, b, "coverage", radius=9)
        return (
            view.compare(a, b),
            (-missed.value, -missed.high, -missed.low),
            *view.better_off(a, b),
        )

    mean, covered, *gains = changes(coreset)
    expected = [
        *(coreset.cost(a), coreset.cost(b), mean),
        *(coreset.coverage(a, 9), coreset.coverage(b, 9), covered),
        *(coreset.unreachable(a), coreset.unreachable(b), *gains),
    ]
    assert page.values("#both data") == pytest.approx(np.ravel(expected))
    districts = [changes(coreset.within(shape)) for shape in shapes]
    assert page.values(".gains data")[-24:] == pytest.approx(np.ravel(districts))
    assert page.each(".gains td:last-child", "e.textContent")[-2:] == [
        *("Plan A is better", "Plan B is better")
    ]
    assert [len(page.all(f"#map-{letter} .pin")) for letter in "ab"] == [4, 5]
    assert page.each("#map .names text", "e.textContent") == ["East", "West"]


def test_catchments_meet_halfway_between_sites(page, release):
    page.open(release("town"), sites=[[-98.55, 38.5], [-98.45, 38.5]], radius=2)
    [[left, _, width, _]] = page.boxes("#map .borders")
    assert left + width / 2 == pytest.approx((page.middle(0) + page.middle(1))[0] / 2, abs=1)
    page.one("#shade-catchments").click()
    assert len(set(page.under_pins())) == 2


def test_sites_keep_their_places_on_a_phone_and_on_paper(page, postcodes):
    coreset = postcodes.coreset
    a, b = (coreset.solve(k, travel=postcodes.drive, **postcodes.lists) for k in (5, 3))
    page.open(coreset, sites=a, versus=b)
    first = page.under_pins()
    page.mouse().move_to_element_with_offset(
        page.one("#map"), -330, 0
    ).click_and_hold().move_by_offset(20, 10).release().perform()

    def check():
        assert page.under_pins() == first
        [[left, top, width, height]], pins = page.boxes("#map"), page.boxes("#map .numbered")
        assert ((pins[:, :2] > (left, top)) & (pins[:, :2] < (left + width, top + height))).all()
        assert page.run("const e = document.documentElement; return e.scrollWidth <= e.clientWidth")

    for size in "phone", "turned", "desktop":
        page.resize(size)
        check()
    printed = page.cdp("Page.printToPDF", paperWidth=8.27, paperHeight=11.69)["data"]
    assert base64.b64decode(printed).startswith(b"%PDF")
    check()
    # Printing lays the page out on A4, less its margins.
    page.cdp("Emulation.setEmulatedMedia", media="print")
    paper = {"width": 688, "height": 1000, "deviceScaleFactor": 1, "mobile": False}
    page.cdp("Emulation.setDeviceMetricsOverride", **paper)
    check()
    boxes = page.boxes("table, svg[id], .figures")
    assert (boxes[:, 0] + boxes[:, 2]).max() <= 688.5
    assert not any(page.each(".scroll", "e.scrollHeight > e.clientHeight + 1"))


def test_one_finger_scrolls_or_drags_a_site_and_two_move_the_map(page, release):
    page.resize("phone")
    page.open(release("town"), sites=[[-98.5, 38.5]], radius=2)
    before = page.middle(0)
    page.touch([before], [30, 60])
    assert page.middle(0) - before == pytest.approx([30, 60], abs=1)
    page.check_figures(2)

    middle, steps, scale = page.middle() - 60, [[-30, 0], [30, 0]], scale_of(page)
    page.touch([middle + np.array(step) for step in steps], steps)
    assert scale_of(page) == pytest.approx(scale / 2, rel=0.25)
    assert page.run("return [scrollY, visualViewport.scale]") == [0, 1]

    offset = page.middle(0) - page.middle()
    page.touch([middle], [0, -150])
    page.wait(lambda: page.run("return scrollY") > 50)
    [pin, frame] = page.boxes("#map, #map .pin rect")[::-1]
    assert pin[:2] + pin[2:] / 2 - frame[:2] - frame[2:] / 2 == pytest.approx(offset, abs=0.1)


def test_many_sites_can_be_matched_to_their_table(page, release):
    page.open(release("town"), sites=homes(150), radius=1)
    [row, *_] = page.each("#map .pin:not(.numbered)", "+e.dataset.row")
    assert len(page.all("#map .numbered")) > 75
    page.run("document.querySelectorAll('#loads .name')[arguments[0]].click()", row)
    assert page.one("#map .marked").text.endswith(str(row + 1))
    assert f"{homes(150)[row, 1]:.5f}°N" in page.one("#loads .marked").get_attribute("textContent")


def test_villages_in_a_wide_country_can_be_seen(page, seeded):
    rng = np.random.default_rng(0)
    villages = rng.uniform((20, 60), (31, 70), (8, 2))
    rows = rng.normal(villages[rng.integers(8, size=20_000)], 0.001)
    finland = po.Region(west=19, south=59, east=32, north=71)
    page.open(po.coreset(rows, domain=finland, epsilon=1), sites=np.add(villages, [0, 0.008]))
    reds = [int(fill[4:].split(",")[0]) for fill in page.under_pins()]
    assert max(reds) < 100


def test_a_base_map_lies_under_the_sites(page, release, monkeypatch):
    class Tiles(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "image/svg+xml")
            self.end_headers()
            self.wfile.write(b'<svg xmlns="http://www.w3.org/2000/svg"/>')

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        host = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr("privopt.report.page.TILE_HOST", host)
        try:
            page.open(release("town"), sites=[[-98.5, 38.5]], base_map=True)
        finally:
            server.shutdown()
    assert all(url.startswith((host, "file:")) for url in page.requests())
    name = page.each("#map image", "e.href.baseVal")[0].removeprefix(host + "/")
    zoom, *tile = map(int, name.removesuffix(".png").split("/"))
    [left, top, side, _] = page.boxes("#map image")[0]
    north = np.arcsinh(np.tan(np.radians(38.5))) / np.pi
    expected = 2**zoom * np.array([(180 - 98.5) / 360, (1 - north) / 2])
    assert tile + (page.middle(0) - (left, top)) / side == pytest.approx(expected, abs=0.01)


def test_many_dimensions_show_fixed_centres_and_profiles(page, release):
    page.open(release("features"), k=4, radius=3)
    page.check_figures(3)
    assert not page.all("#add, #loads .edit, .movable")
    assert len(page.all("#profiles tr")) == 1 + PROFILED_COLUMNS


@pytest.mark.parametrize("shape", ["plane", "cube"])
def test_users_text_stays_text(page, release, shape):
    text = '</script><b id="x">$$\\alpha$$ & "é" {{ 1 }}</b>'
    coreset = release(shape)
    coreset = dataclasses.replace(coreset, columns=(text, "y", "z")[: coreset.domain.dimension])
    rival = po.Sites(coreset.points[:1], (text,))
    page.open(coreset, sites=coreset.points[:2], versus=rival, names=[text, "=1+1"], title=text)
    assert not page.all("#x")
    assert page.one("h1").text == page.one("#loads .name").text == text
    assert page.download().names == (text, "=1+1")
    assert '"\'=1+1"' in (page.folder / "sites.csv").read_text(encoding="utf-8")
