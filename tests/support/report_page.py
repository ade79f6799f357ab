"""A report, open in a browser, and what the library says about the sites on it."""

import json

import numpy as np
import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

import privopt as po

SIZES = {"desktop": (1280, 1100), "phone": (390, 800), "turned": (800, 390)}
BOXES = """return [...document.querySelectorAll(arguments[0])].map((each) => {
    const { x, y, width, height } = each.getBoundingClientRect();
    return [x, y, width, height];
})"""
# The fill of the topmost piece of the map that lies under each open site.
UNDER_PINS = """return [...document.querySelectorAll("#map .pin:not(.unused)")].map((pin) => {
    const { e, f } = pin.getScreenCTM();
    return [...document.querySelectorAll("#map .people path")].findLast((path) =>
        path.isPointInFill(new DOMPoint(e, f).matrixTransform(path.getScreenCTM().inverse())),
    )?.getAttribute("fill");
})"""


class Page:
    def __init__(self, browser, folder):
        self.browser, self.folder = browser, folder
        self.path = folder / "report.html"
        self.resize("desktop")
        self.cdp("Emulation.setEmulatedMedia", media="")
        self.cdp("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(folder))
        browser.get("data:,")
        browser.get_log("performance")

    def open(self, coreset, **options):
        self.coreset = coreset
        coreset.report(self.path, **options)
        self.browser.get(self.path.as_uri())
        assert self.run("return document.body.dataset.ready"), self.browser.get_log("browser")

    def cdp(self, command, **options):
        return self.browser.execute_cdp_cmd(command, options)

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def settle(self):
        self.browser.execute_async_script(
            "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))"
        )

    def resize(self, size):
        (width, height), mobile = SIZES[size], size != "desktop"
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": mobile}
        self.cdp("Emulation.setDeviceMetricsOverride", **metrics)
        self.cdp("Emulation.setTouchEmulationEnabled", enabled=mobile)
        self.settle()

    def wait(self, condition):
        WebDriverWait(self.browser, 60, poll_frequency=0.02).until(lambda _: condition())

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def pin(self, row):
        return self.one(f'#map .pin[data-row="{row}"]')

    def each(self, selector, expression):
        script = f"return [...document.querySelectorAll(arguments[0])].map((e) => {expression})"
        return self.run(script, selector)

    def values(self, selector):
        return [float(x) for text in self.each(selector, "e.value") for x in text.split()]

    def boxes(self, selector):
        return np.array(self.run(BOXES, selector))

    def middle(self, row=None):
        """Of a site's pin, or of the map, in the window."""
        selector = "#map" if row is None else f'#map .pin[data-row="{row}"] rect'
        [box] = self.boxes(selector)
        return box[:2] + box[2:] / 2

    def under_pins(self):
        return self.run(UNDER_PINS)

    def mouse(self):
        return ActionChains(self.browser, duration=0)

    def keys(self, *keys):
        self.mouse().send_keys(*keys).perform()

    def touch(self, starts, step):
        """Fingers land on points of the window, and each moves by its step."""
        for part, kind in enumerate(["touchStart", *["touchMove"] * 6]):
            places = np.array(starts) + np.array(step) * part / 6
            points = [{"x": x, "y": y, "id": at} for at, (x, y) in enumerate(places.tolist())]
            self.cdp("Input.dispatchTouchEvent", type=kind, touchPoints=points)
        self.cdp("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
        self.settle()

    def download(self):
        saved = self.folder / "sites.csv"
        saved.unlink(missing_ok=True)
        self.run("document.getElementById('download').click()")
        self.wait(lambda: saved.exists() and saved.stat().st_size)
        return po.read_sites(saved, self.coreset.domain, self.coreset.columns)

    def check_figures(self, radius, travel=None):
        """Compare the page with the library's answers for the downloaded sites, and return them."""
        sites, coreset = self.download(), self.coreset
        loads = coreset.loads(sites, travel=travel)
        assert self.values("#count") == [len(loads)] == [len(self.all("#map .pin:not(.unused)"))]
        cost = coreset.cost(sites, travel=travel).value
        assert self.values("#cost") == pytest.approx([cost], rel=1e-6)
        assert float(self.one("#cost").text.replace(",", "")) == pytest.approx(cost, rel=5e-3)
        coverage = coreset.coverage(sites, radius, travel=travel).value
        assert self.values("#coverage") == pytest.approx([coverage], abs=1e-9)
        assert self.values("#loads data") == pytest.approx(loads, abs=1e-3)
        unreachable = coreset.unreachable(sites, travel=travel).value
        assert sum(self.values("#unreachable")) == pytest.approx(unreachable, abs=1e-9)
        return sites

    def check_plan(self, plan, radius):
        """The same for a plan that is not edited, whose intervals are shown too."""
        cost, coverage = self.coreset.cost(plan), self.coreset.coverage(plan, radius)
        assert self.values("#cost, #coverage") == pytest.approx([cost.value, coverage.value])
        shown = self.one("#cost-note").text.removeprefix("95% interval: ").split(" to ")
        assert [*map(float, shown)] == pytest.approx(cost[1:], abs=(cost.high - cost.low) / 2)
        assert [*map(float, shown)] == pytest.approx(cost[1:], rel=5e-3)
        assert self.one("#coverage-note").text.endswith(
            f"{coverage.low:.1%} to {coverage.high:.1%}"
        )
        loads = self.coreset.loads(plan)
        assert self.values("#loads data") == pytest.approx(loads)
        ends = [
            f"{low:,.0f} to {high:,.0f}" for low, high in zip(loads.low, loads.high, strict=True)
        ]
        assert self.each("#loads .number small", "e.textContent") == ends

    def requests(self):
        events = (
            json.loads(line["message"])["message"] for line in self.browser.get_log("performance")
        )
        sent = (
            event["params"] for event in events if event["method"] == "Network.requestWillBeSent"
        )
        urls = {request["request"]["url"] for request in sent}
        return {url for url in urls if not url.startswith(("data:", "blob:"))}
