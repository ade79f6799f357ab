"""Small releases of each shape, and a headless browser to read their reports."""

import dataclasses
import os
import shutil
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from report_page import Page
from selenium import webdriver

import privopt as po
from privopt.demo.postcodes import AGE_BANDS, postcode_files
from privopt.demo.town import TOWN, homes, town_files

REGIONS = {
    "town": TOWN,
    "antimeridian": po.Region(west=176, south=-20, east=-176, north=-14),
    "world": po.Region(west=-180, south=-90, east=180, north=90),
}
DIMENSIONS = {"line": 1, "plane": 2, "cube": 3, "features": 20}


@cache
def _release(shape, people=3000):
    if shape in REGIONS:
        domain, rows = REGIONS[shape], homes(people, REGIONS[shape])
    else:
        rng = np.random.default_rng(0)
        domain = po.Ball(np.full(DIMENSIONS[shape], 50), 10)
        groups = rng.uniform(-5, 5, (4, domain.dimension)) / np.sqrt(domain.dimension)
        rows = 50 + rng.normal(groups[rng.integers(4, size=people)], 0.5)
    with po.testing.seeded_noise(0):
        return po.coreset(rows, domain=domain, epsilon=2, delta=1e-6)


@pytest.fixture(scope="session")
def release():
    """Gives the release of a shape, made with testing noise."""
    return _release


@pytest.fixture(scope="session")
def postcodes(tmp_path_factory):
    """The town by postcode and age, with its lists and drive times."""
    pytest.importorskip("pyogrio")
    folder = tmp_path_factory.mktemp("postcodes")
    for name, text in (town_files(10) | postcode_files(4000)).items():
        (folder / name).write_text(text, newline="")
    zones = po.Zones(folder / "postcodes.geojson", id="code")
    table = {"person": "patient", "zone": "postcode", "by": {"age band": AGE_BANDS}}
    with po.testing.seeded_noise(0):
        coreset = po.coreset(folder / "visits-by-postcode.csv", domain=zones, **table, epsilon=1)
    drive = po.Travel(folder / "drive-times.csv", unit="min")
    lists = {"candidates": folder / "plots.csv", "existing": folder / "existing.csv"}
    return SimpleNamespace(coreset=coreset, drive=drive, lists=lists | {"exact": False})


@pytest.fixture
def short_chart(monkeypatch):
    """Saves the dozen solves behind the chart."""
    monkeypatch.setattr("privopt.report.content.CHART_COUNTS", 1)


@pytest.fixture
def as_private():
    """Relabels a test release, to see the page that a real one gets."""

    def relabel(coreset, **changes):
        statement = dataclasses.replace(coreset.statement, private=True, **changes)
        return dataclasses.replace(coreset, statement=statement)

    return relabel


@pytest.fixture(scope="session")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("The browser tests need chromium and chromedriver on the PATH.")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for argument in (
        "--headless",
        "--no-sandbox",  # Containers run as root, where the sandbox cannot start.
        "--disable-dev-shm-usage",
        "--disable-gpu",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--window-size=1280,1200",
    ):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as running:
        yield running


@pytest.fixture
def page(browser, tmp_path, short_chart):
    page = Page(browser, tmp_path)
    yield page
    assert page.requests() <= {page.path.as_uri()}
    # A request that the page's security policy stopped would be logged here.
    assert browser.get_log("browser") == []
