"""The bounds hold for everybody in a box, and are as close as they claim."""

import numpy as np
import pytest

import privopt as po
from privopt.cluster.summaries.boxes import Boxes
from privopt.siting.cost_query import Question, assign

DOMAINS = [
    po.Box([0], [10]),
    po.Box([0, 0], [3, 1]),
    po.Box([0, 5], [3, 5]),
    po.Ball([1, 2, 3], 2),
    po.Region(west=10, south=50, east=11, north=51),
    po.Region(west=170, south=-60, east=-150, north=10),
    po.Region(west=-180, south=-90, east=180, north=90),
]


def scattered(domain, rng, count=400):
    """Boxes of every size, and offsets of which half are at corners or on sides."""
    shape, limits = (count, domain.dimension), domain.half_widths
    halves = limits * 0.5 ** rng.integers(9, size=(count, 1)) * rng.choice([0.5, 1], shape)
    middles = rng.uniform(-1, 1, shape) * (limits - halves)
    offsets = rng.uniform(-2, 2, (30, *shape)).clip(-1, 1)
    places = domain.from_unit((middles + offsets * halves).reshape(-1, domain.dimension))
    return Boxes(domain, middles - halves, middles + halves), offsets, domain.embed(places)


def some_sites(domain, rng, k):
    return domain.from_unit(rng.uniform(-1, 1, (k, domain.dimension)) * domain.half_widths)


@pytest.mark.parametrize("domain", DOMAINS, ids=repr)
@pytest.mark.parametrize("k", [1, 12])
def test_everybody_scores_within_the_bounds(domain, k):
    rng = np.random.default_rng(k)
    (boxes, offsets, places), sites = scattered(domain, rng), some_sites(domain, rng, k)
    typical = float(np.median(assign(domain, places, sites)[1]))
    nudged = sites + 0.001 * (some_sites(domain, rng, k) - sites) * (rng.random((k, 1)) < 0.5)
    for rival in None, some_sites(domain, rng, 3), nudged, np.vstack([sites, nudged[:1]]):
        for score in {}, {"power": 2}, {"radius": typical}:
            question = Question(domain, sites, rival=rival, **score)
            scores = question.scores(places).reshape(len(offsets), -1)
            bounds, slack = boxes.bounds(question), 1e-6 * np.abs(scores).max()
            below, above = (end[:, 0] + (end[:, 1:] * offsets).sum(-1) for end in bounds[:2])
            assert (np.maximum(below, bounds.least) <= scores + slack).all()
            assert (np.minimum(above, bounds.most) >= scores - slack).all()


@pytest.mark.parametrize("domain", DOMAINS, ids=repr)
def test_every_nearest_site_is_listed_and_everybody_is_within_the_radius(domain):
    rng = np.random.default_rng(0)
    (boxes, offsets, places), sites = scattered(domain, rng), some_sites(domain, rng, 12)
    reach, own = boxes.reach(sites), np.tile(np.arange(len(boxes.lower)), len(offsets))
    found = set(zip(own, assign(domain, places, sites)[0], strict=True))
    assert found <= set(zip(reach.boxes, reach.sites, strict=True))
    assert len(reach.boxes) < 1.7 * len(found)
    gaps = np.linalg.norm(places - domain.embed(boxes.middles)[own], axis=1)
    assert (domain.distance(gaps) <= boxes.radii[own]).all()


@pytest.mark.parametrize("domain", [DOMAINS[1], DOMAINS[4]], ids=repr)
def test_the_bounds_close_in_as_the_square_of_a_box(domain):
    halves = np.array([[0.1], [0.01]]) * domain.half_widths
    boxes = Boxes(domain, -halves, halves)
    bounds = boxes.bounds(Question(domain, domain.from_unit(domain.half_widths[None] * [1, -1])))
    large, small = bounds.above[:, 0] - bounds.below[:, 0]
    assert small < large / 70


def test_the_same_sites_differ_by_nothing():
    rng, domain = np.random.default_rng(0), DOMAINS[4]
    boxes, sites = scattered(domain, rng)[0], some_sites(domain, rng, 5)
    for score in {}, {"power": 2}, {"radius": 10}:
        bounds = boxes.bounds(Question(domain, sites, rival=sites[::-1], **score))
        assert not any(end.any() for end in bounds)
