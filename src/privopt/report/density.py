"""Where a release's people are, as pieces that can be drawn: boxes, polygons, dots or bars."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from privopt.data.geo.layers import library, polygons_of
from privopt.data.region import Region
from privopt.data.zones import Zones
from privopt.numerics.arrays import Floats
from privopt.report.view import View, bulk
from privopt.siting.demand import Demand
from privopt.siting.export.layers import areas_of

# The colour scale spans this many powers of ten, at least and at most.
DECADES = 2, 5
# It suits squares of a grid this fine across the first view. Beside a few very dense buildings, the
# rest of a country would be white.
SEEN_STEPS = 100
RAMP = ("#f4f8fb", "#d3e6f1", "#9ccbe1", "#529fc9", "#225ea8", "#0b1f5c")
# A box is halved until it holds no more than this many of the coreset's points.
POINTS_IN_A_BOX, MOST_HALVINGS = 6, 60
# A histogram has no more bars than this across the bulk of the people.
BARS, WHOLE_BARS = 60, 150
# A column holds whole numbers if this share of the people are within a quarter of one. Half of any
# smooth spread is.
WHOLE = 0.8


@dataclass(frozen=True)
class Density:
    """n pieces, placed as `View.draw` has it.

    middles: (n, d) a place in each, in user coordinates.
    lower, upper: (n, 2) the corners of boxes and bars. Dots and polygons have their middles here.
    per_area: (n,) the people in a square unit, for boxes and polygons.
    rings: the outlines of each polygon.
    decades: the logarithms of `per_area` at the ends of the colour scale.
    """

    kind: Literal["boxes", "polygons", "dots", "bars"]
    middles: Floats
    people: Floats
    lower: Floats
    upper: Floats
    per_area: Floats | None = None
    rings: list[list[Floats]] = field(default_factory=list)
    decades: tuple[float, float] | None = None


def density_of(coreset: Demand, view: View) -> Density:
    domain, summary = coreset.domain, coreset.summary
    if isinstance(domain, Zones):
        rows = np.flatnonzero(~np.isnan(summary.origin_counts()))
        return _zones(domain, view, rows, summary.origin_people()[rows])
    if view.kind == "projection":
        drawn = view.draw(coreset.points)
        return Density("dots", coreset.points, coreset.weights, drawn, drawn)
    tiling = getattr(summary, "rectangles", None)
    lower, upper, people = tiling() if tiling else _boxes_around(coreset, view)
    if view.kind == "line":
        return _bars(coreset, view, lower[:, 0], upper[:, 0], people)
    lower, upper, people = lower[people > 0], upper[people > 0], people[people > 0]
    per_area = people / _areas(coreset, lower, upper)
    middles, seen = (lower + upper) / 2, per_area
    if (step := np.ptp(bulk(coreset, view.draw(coreset.points)), axis=0) / SEEN_STEPS).all():
        squares = np.unique(np.floor(middles / step) @ [1, 1j], return_inverse=True)[1]
        areas = _areas(coreset, middles - step / 2, middles + step / 2)
        seen = np.minimum(per_area, np.bincount(squares, people)[squares] / areas)
    return Density("boxes", middles, people, lower, upper, per_area, [], _decades(seen, people))


def rings_of(shape: Any, view: View) -> list[Floats]:
    shapely = library("shapely")
    rings = shapely.get_rings(polygons_of(shape))
    return [view.draw(shapely.get_coordinates(ring)) for ring in rings]


def _zones(zones: Zones, view: View, rows: Any, people: Floats) -> Density:
    points = zones.points[rows]
    drawn = view.draw(points)
    if zones.shapes is None:
        return Density("dots", points, people, drawn, drawn)
    areas = areas_of(zones.shapes[rows], zones)
    per_area = np.divide(people, areas, out=np.zeros(len(areas)), where=areas > 0)
    rings = [rings_of(shape, view) for shape in zones.shapes[rows]]
    return Density(
        "polygons", points, people, drawn, drawn, per_area, rings, _decades(per_area, people)
    )


def _decades(per_area: Floats, people: Floats) -> tuple[float, float] | None:
    if not (held := per_area > 0).any():
        return None
    logs = np.log10(per_area[held])
    low, high = np.quantile(logs, [0.01, 0.99], weights=people[held], method="inverted_cdf")
    high = max(high + 0.1, low + 1)  # An even spread takes the middle of the scale.
    return float(high - np.clip(high - low + 0.3, *DECADES)), float(high)


def _boxes_around(coreset: Demand, view: View) -> tuple[Floats, Floats, Floats]:
    """A k-d tree over the points, for a release whose own cells overlap."""
    domain = coreset.domain
    points, weights = view.draw(coreset.points)[:, : domain.dimension], coreset.weights
    lower = np.tile(domain.center - domain.half_widths / domain.scale, (len(points), 1))
    upper, boxes = 2 * domain.center - lower, np.zeros(len(points), np.int64)
    for _ in range(MOST_HALVINGS):
        if not len(rows := np.flatnonzero(np.bincount(boxes)[boxes] > POINTS_IN_A_BOX)):
            break
        at = rows, ((upper[rows] - lower[rows]) * domain.scale).argmax(axis=1)
        middles, above = (lower[at] + upper[at]) / 2, np.zeros(len(points), np.bool_)
        above[rows] = points[at] >= middles
        lower[at] = np.where(above[rows], middles, lower[at])
        upper[at] = np.where(above[rows], upper[at], middles)
        boxes = np.unique(2 * boxes + above, return_inverse=True)[1]
    firsts = np.unique(boxes, return_index=True)[1]
    return lower[firsts], upper[firsts], np.bincount(boxes, weights).astype(np.float64)


def _areas(coreset: Demand, lower: Floats, upper: Floats) -> Floats:
    """An axis with no width is left out."""
    if isinstance(coreset.domain, Region):
        bands = np.sin(np.radians(upper[:, 1])) - np.sin(np.radians(lower[:, 1]))
        return coreset.domain.earth_radius**2 * np.radians(upper[:, 0] - lower[:, 0]) * bands
    return np.where(upper > lower, upper - lower, 1.0).prod(axis=1)


def _bars(coreset: Demand, view: View, lower: Floats, upper: Floats, people: Floats) -> Density:
    """Each bar's height is its people. No bar is narrower than a column's whole numbers."""
    values, weights = coreset.points[:, 0], coreset.weights
    first, last = bulk(coreset, coreset.points)[:, 0]
    span = last - first or float(np.ptp([lower.min(), upper.max()])) or 1.0
    near = weights @ (np.abs(values - values.round()) <= 0.25) / weights.sum()
    whole = near >= WHOLE and round(last) > round(first)
    typical = np.quantile(upper - lower, 0.5, weights=people, method="inverted_cdf")
    width = max(round_up(span / WHOLE_BARS), 1) if whole else round_up(max(span / BARS, typical))
    # Whole numbers never fall on an edge, and the tails reach one span further.
    ends = max(lower.min(), first - span), min(upper.max(), last + span)
    shift = 0.5 if width >= 1 and whole else width / 2
    steps = np.arange(math.floor((ends[0] + shift) / width), (ends[1] + shift) / width + 1)
    edges = steps * width - shift
    if whole:  # The points, unlike the boxes, know where in a box its people are.
        counts = np.histogram(values, edges, weights=weights)[0]
    else:
        order = np.argsort(lower)
        knots = np.c_[lower[order], upper[order]].ravel()
        totals = np.append(0, people[order].cumsum().repeat(2)[:-1])
        counts = np.diff(np.interp(edges, knots, totals))
    middles = (edges[:-1] + edges[1:])[:, None] / 2
    return Density("bars", middles, counts, view.draw(edges[:-1, None]), np.c_[edges[1:], counts])


def round_up(number: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = math.floor(math.log10(number))
    return next(x for step in (1, 2, 5, 10) if (x := float(f"{step}e{power}")) >= number)
