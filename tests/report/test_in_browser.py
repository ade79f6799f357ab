"""The page, used with a real mouse and keyboard, must agree with Python."""

import dataclasses
import json

import numpy as np
import pytest
from bokeh.plotting import figure
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from privopt.data.public.sites import read_sites
from privopt.report.content import PROFILED_COLUMNS


class Page:
    def __init__(self, browser, folder):
        self.browser, self.folder = browser, folder
        self.path = folder / "report.html"

    def open(self, coreset, **options):
        self.coreset = coreset
        coreset.report(self.path, **options)
        behaviour = {"behavior": "allow", "downloadPath": str(self.folder)}
        self.browser.execute_cdp_cmd("Browser.setDownloadBehavior", behaviour)
        self.browser.get_log("performance")
        self.browser.get(self.path.as_uri())
        ready = "return document.body.dataset.ready && Bokeh.documents[0].is_idle"
        self.wait(lambda: self.browser.execute_script(ready))

    def wait(self, condition):
        WebDriverWait(self.browser, 60, poll_frequency=0.02).until(lambda _: condition())

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def values(self, selector):
        return [float(found.get_attribute("value")) for found in self.all(selector)]

    def mouse(self):
        return ActionChains(self.browser, duration=0)

    def download(self):
        saved = self.folder / "sites.csv"
        saved.unlink(missing_ok=True)
        self.one("#download").click()
        self.wait(lambda: saved.exists() and saved.stat().st_size)
        return read_sites(saved, self.coreset.domain, self.coreset.columns)

    def check_figures(self, radius):
        """Compare the page with Python's answers for the downloaded sites, and return those."""
        sites, coreset = self.download().points, self.coreset
        cost, coverage = coreset.cost(sites).value, coreset.coverage(sites, radius).value
        assert self.values("#count") == [len(sites)] == [len(self.all("#pins .badge"))]
        assert self.values("#cost") == pytest.approx([cost], rel=1e-5)
        assert float(self.one("#cost").text.replace(",", "")) == pytest.approx(cost, rel=5e-3)
        assert self.values("#coverage") == pytest.approx([coverage], abs=1e-3)
        assert self.values("#loads data") == pytest.approx(coreset.loads(sites), abs=3)
        return sites

    def requests(self):
        events = (
            json.loads(line["message"])["message"] for line in self.browser.get_log("performance")
        )
        sent = (
            event["params"] for event in events if event["method"] == "Network.requestWillBeSent"
        )
        urls = {request["request"]["url"] for request in sent}
        return {url for url in urls if not url.startswith(("data:", "blob:"))}


@pytest.fixture
def page(browser, tmp_path, short_chart):
    page = Page(browser, tmp_path)
    yield page
    assert page.requests() == {page.path.as_uri()}
    # A request that the page's security policy stopped would be logged here.
    assert browser.get_log("browser") == []


def middle(element):
    box = element.rect
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def test_dragging_adding_removing_and_resetting(page, release):
    coreset = release("town")
    page.open(coreset, k=5, radius=2)
    first = page.check_figures(2)
    assert np.allclose(first, coreset.solve(5).sites)
    assert "95% interval" in page.one("#cost-note").text

    pin = page.one("#pins .badge")
    before = middle(pin)
    page.mouse().click_and_hold(pin).move_by_offset(40, -30).move_by_offset(50, -30).perform()
    assert page.values("#cost")[0] > 1.05 * coreset.cost(first).value
    page.mouse().release().move_by_offset(30, 30).perform()
    dragged = page.check_figures(2)
    assert middle(pin) - before == pytest.approx([90, -60], abs=1)
    assert (dragged[0] > first[0]).all()
    assert (dragged[1:] == first[1:]).all()
    assert "interval" not in page.one("#cost-note").text

    page.one("#add").click()
    page.mouse().move_to_element_with_offset(page.one("#overlay"), -100, 80).click().perform()
    assert len(page.check_figures(2)) == 6
    offset = middle(page.all("#pins .badge")[-1]) - middle(page.one("#overlay"))
    assert offset == pytest.approx([-100, 80], abs=2)

    page.all("#loads .remove")[1].click()
    page.one("#radius").send_keys(Keys.CONTROL, "a", Keys.NULL, "3.5")
    assert (page.check_figures(3.5)[:4] == dragged[[0, 2, 3, 4]]).all()

    page.one("#reset").click()
    assert (page.check_figures(3.5) == first).all()


@pytest.mark.parametrize("base_map", [False, True])
def test_the_scale_bar_measures_a_drag_in_any_direction(page, release, base_map, monkeypatch):
    monkeypatch.setattr(figure, "add_tile", lambda *_, **__: None)
    coreset = release("town")
    page.open(coreset, sites=[coreset.domain.center], radius=2, base_map=base_map)
    scale = page.one("#scale")
    km_per_pixel = float(scale.text.removesuffix(" km")) / scale.rect["width"]
    at = page.check_figures(2)
    for step in [(100, 0), (0, 100)]:
        page.mouse().drag_and_drop_by_offset(page.one("#pins .badge"), *step).perform()
        before, at = at, page.check_figures(2)
        moved = np.linalg.norm(coreset.domain.embed(at) - coreset.domain.embed(before))
        assert moved == pytest.approx(100 * km_per_pixel, rel=0.03)


@pytest.mark.parametrize(
    ("shape", "radius"), [("antimeridian", 80), ("world", 3000), ("plane", 0.7), ("line", 0.4)]
)
def test_dragging_in_other_domains(page, release, shape, radius):
    coreset = release(shape)
    site = [179.9, -17] if shape == "antimeridian" else coreset.domain.center
    page.open(coreset, sites=[coreset.points[0], site], radius=radius)
    page.mouse().drag_and_drop_by_offset(page.all("#pins .badge")[1], 60, 10).perform()
    moved = page.check_figures(radius)[1]
    assert -180 < moved[0] < -179 if shape == "antimeridian" else moved[0] > site[0]


def test_the_keyboard_edits_sites_but_keeps_the_last(page, release):
    coreset = release("town")
    page.open(coreset, sites=[coreset.domain.center], radius=2)
    page.one("#add").send_keys(Keys.ENTER)
    page.browser.switch_to.active_element.send_keys(Keys.DELETE)
    page.one("#pins .badge").send_keys(Keys.DELETE, Keys.ARROW_LEFT)
    (site,) = page.check_figures(2)
    assert site[0] < coreset.domain.center[0]


def test_sites_follow_the_map_when_it_is_panned(page, release):
    page.open(release("town"), k=2, radius=2)
    pin, first = page.one("#pins .badge"), page.check_figures(2)
    before = middle(pin)
    page.mouse().move_to_element_with_offset(
        page.one("#overlay"), -200, -200
    ).click_and_hold().move_by_offset(20, 10).move_by_offset(30, 10).release().perform()
    page.wait(lambda: np.allclose(middle(pin) - before, [50, 20], atol=2))
    assert (page.check_figures(2) == first).all()


def test_many_dimensions_show_fixed_centres_and_profiles(page, release):
    page.open(release("features"), k=4, radius=3)
    page.check_figures(3)
    assert not page.all("#add, #loads .remove, #pins button")
    assert len(page.all("#profiles tr")) == 1 + PROFILED_COLUMNS


@pytest.mark.parametrize("shape", ["plane", "cube"])
def test_users_text_stays_text(page, release, shape):
    text = '</script><b id="x">$$\\alpha$$ & "é" {{ 1 }}</b>'
    coreset = release(shape)
    coreset = dataclasses.replace(coreset, columns=(text, "y", "z")[: coreset.domain.dimension])
    page.open(coreset, sites=coreset.points[:2], names=[text, "=1+1"], title=text)
    assert not page.all("#x")
    assert page.one("h1").text == page.one("#loads .name").text == text
    assert page.download().names == (text, "=1+1")
    assert '"\'=1+1"' in (page.folder / "sites.csv").read_text(encoding="utf-8")
