"""What the page's script is given: the map's pieces, the sites, and the trips to them."""

import base64
import math
from typing import Any, NamedTuple

import numpy as np

from privopt.data.region import SQUASH, Region
from privopt.data.zones import Zones
from privopt.numerics.arrays import Floats, Ints
from privopt.report.content import Content
from privopt.report.density import RAMP, Density, rings_of
from privopt.report.proposal import Proposal
from privopt.report.view import View, bulk, column_names, noun, to_scale
from privopt.siting import serving
from privopt.siting.cost_query import assign
from privopt.siting.demand import Demand

# A larger table of travel costs would make a page of over 20 MB.
MOST_PAIRS = 4_000_000
# An outline keeps one corner in each square of a grid this fine across the first view.
OUTLINE_STEPS = 8000
SHADES = 32


class Origins(NamedTuple):
    """Where trips start. `counts` weigh a mean, and `people` add up to loads."""

    rows: Ints
    points: Floats
    people: Floats
    counts: Floats


def origins_for(content: Content) -> Origins:
    coreset = content.shown.coreset
    summary, proposals = coreset.summary, filter(None, (content.shown, content.rival))
    if not (summary.counts_origins or any(each.trips for each in proposals)):
        return Origins(summary.origin_rows(), coreset.points, coreset.weights, coreset.weights)
    counts = summary.origin_counts()
    rows = np.flatnonzero(~np.isnan(counts))
    return Origins(rows, coreset.origins.points[rows], summary.origin_people()[rows], counts[rows])


def why_fixed(shown: Proposal, origins: Origins) -> str | None:
    """Why the page could not work out the library's own figures after an edit, if it could not."""
    coreset, listed = shown.coreset, shown.listed
    if np.isfinite(listed.capacity).any():
        return "they have capacities, and only the solver can share people out among them"
    if listed.travel is not None and len(origins.rows) * len(listed.points) > MOST_PAIRS:
        return "their table of travel costs is too large for a page"
    if coreset.domain.dimension <= 2 and shown.cost:
        if shown.trips or coreset.summary.counts_origins:
            return None
        costs = shown.trips_from(origins.rows, origins.points)[1]
        if math.isclose(np.average(costs, weights=origins.counts), shown.cost.value):
            return None
    return "this release's figures need more than the page holds"


def script_data(
    content: Content, view: View, density: Density, origins: Origins, districts: Zones | None
) -> dict[str, Any]:
    shown, rival = content.shown, content.rival
    coreset, domain = shown.coreset, shown.coreset.domain
    proposals = [each for each in (shown, rival) if each]
    frame = _frame(coreset, view, density, proposals)
    pen = _Pen(frame)
    data: dict[str, Any] = {
        "kind": view.kind,
        "labels": view.labels,
        "frame": frame.tolist(),
        "toScale": to_scale(view, frame[1] - frame[0]),
        "offset": pen.offset.tolist(),
        "ramp": RAMP,
        "pieces": _pieces(density, pen),
        "outline": [pen.outline(ring) for ring in _outline(coreset, view)],
        "districts": _districts(districts, view, pen),
        "columns": column_names(coreset),
        "loadHeading": coreset.summary.load_heading,
        "decimals": max(0, math.ceil(4 - math.log10(np.ptp(frame[:, 0])))),
        "noun": noun(coreset),
        "unit": shown.unit,
        "anywhere": shown.anywhere,
        "straight": shown.placement.travel is None,
        "nearest": shown.trips is None and not coreset.summary.counts_origins,
        "gaps": _has_gaps(shown),
        "sites": _sites(shown, view),
        "rival": rival and _sites(rival, view)[: rival.k],
        "figures": _figures(content),
    }
    if isinstance(domain, Region):
        radius, unit, middle = domain.earth_radius, domain.length_unit, float(domain.center[0])
        data["earth"] = {"radius": radius, "unit": unit, "squash": SQUASH, "middle": middle}
    # Each piece of the map takes its colour from the nearest origin.
    starts = np.arange(len(origins.points))
    if not np.array_equal(density.middles, origins.points):
        starts = assign(domain, domain.embed(density.middles), origins.points)[0].astype(np.int64)
    trips = [each.trips_from(origins.rows, origins.points) for each in proposals]
    data["pieces"]["starts"], data["owners"] = _packed(starts, "<i4"), _packed(trips[0][0], "<i4")
    if rival:
        own, other = trips[0][1], trips[1][1]
        gains = np.where(np.isclose(own, other, 1e-9, 0), 0, np.where(own < other, 1, -1))
        data["gains"] = _packed(gains, "<i4")
    if why_fixed(shown, origins) is None:
        data["origins"] = _origins(shown, origins)
    return data


def _has_gaps(shown: Proposal) -> bool:
    """Whether these sites, or some that an edit could leave, are out of anybody's reach."""
    if shown.listed.travel is None:
        return shown.unreachable.value > 0
    return bool(np.isinf(serving.cost_table(shown.coreset.summary, shown.listed)).any())


def _packed(array: Any, kind: str) -> dict[str, str]:
    return {kind: base64.b64encode(np.ascontiguousarray(array, kind).tobytes()).decode()}


class _Pen:
    """Packs positions in single precision, as offsets from the middle of the first view."""

    def __init__(self, frame: Floats) -> None:
        self.offset, self._step = frame.mean(axis=0), np.ptp(frame, axis=0) / OUTLINE_STEPS

    def points(self, drawn: Floats) -> dict[str, str]:
        return _packed(drawn - self.offset, "<f4")

    def outline(self, ring: Floats) -> dict[str, str]:
        moves = np.diff(np.floor(ring / self._step), axis=0, prepend=np.inf).any(axis=1)
        return self.points(ring[moves])


def _frame(coreset: Demand, view: View, density: Density, proposals: list[Proposal]) -> Floats:
    """The lower and upper corners of the first view, which has most people and every open site."""
    shown = [bulk(coreset, view.draw(coreset.points))]
    shown += [view.draw(each.placement.points) for each in proposals]
    if density.kind == "polygons":
        low, high = shown[0]
        inside = ((low <= density.lower) & (density.lower <= high)).all(axis=1)
        shown += [ring for at in np.flatnonzero(inside) for ring in density.rings[at]]
    if density.kind == "bars":
        half = (density.upper[0, 0] - density.lower[0, 0]) / 2
        shown.append(shown[0] + [[-half, 0], [half, density.people.max()]])
    low, high = np.vstack(shown).min(axis=0), np.vstack(shown).max(axis=0)
    sides = high - low
    least = sides.max() / 100 or coreset.domain.unit_radius / coreset.domain.scale.max()
    margins = np.where(sides > 0, 0.06 * sides, least)
    return np.array([low - margins, high + margins])


def _pieces(density: Density, pen: _Pen) -> dict[str, Any]:
    shades = np.full(len(density.people), SHADES * 5 // 8)
    if density.decades is not None and density.per_area is not None:
        low, high = density.decades
        logs = np.log10(np.maximum(density.per_area, 10**low))
        shades = np.minimum(SHADES * (logs - low) / (high - low), SHADES - 1).astype(np.int64)
    pieces: dict[str, Any] = {"kind": density.kind, "shades": _packed(shades, "<i4")}
    if density.kind == "polygons":
        return pieces | {"rings": [list(map(pen.outline, rings)) for rings in density.rings]}
    if density.kind == "dots":
        shares = density.people / (density.people.sum() or 1)
        return pieces | {"lower": pen.points(density.lower), "shares": _packed(shares, "<f4")}
    return pieces | {"lower": pen.points(density.lower), "upper": pen.points(density.upper)}


def _outline(coreset: Demand, view: View) -> list[Floats]:
    """Nobody is outside these rings."""
    domain = coreset.domain
    if isinstance(domain, Region) and domain.boundary is not None:
        return domain.boundary.rings
    if view.kind in ("line", "projection") or isinstance(domain, Zones):
        return []
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    return [domain.center + corners * domain.half_widths / domain.scale]


def _districts(districts: Zones | None, view: View, pen: _Pen) -> list[dict[str, Any]]:
    if districts is None:
        return []
    return [
        {"name": name, "drawn": at, "rings": list(map(pen.outline, rings_of(shape, view)))}
        for name, at, shape in zip(
            districts.ids, view.draw(districts.points).tolist(), districts.shapes, strict=True
        )
    ]


def _finite(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None


def _sites(proposal: Proposal, view: View) -> list[dict[str, Any]]:
    listed = proposal.listed
    return [
        {
            "name": name,
            # A table of travel costs finds a site by the name that its list gave it.
            "label": name if listed.travel is None else proposal.labels[row],
            "at": listed.points[row].tolist(),
            "drawn": drawn,
            "existing": proposal.statuses[row] in ("existing", "closed"),
            "open": row < proposal.k,
            "capacity": _finite(listed.capacity[row]),
            "cost": _finite(proposal.opening_costs[row]),
        }
        for row, (name, drawn) in enumerate(
            zip(proposal.names, view.draw(listed.points).tolist(), strict=True)
        )
    ]


def _figures(content: Content) -> dict[str, Any]:
    """Each is a value and the ends of its interval, which are None where there is none."""

    def ends(estimate: Any) -> list[float | None] | None:
        return estimate and list(map(_finite, estimate))

    shown = content.shown
    loads = shown.coreset.loads(shown.sites, travel=shown.travel)
    return {
        "cost": ends(shown.cost),
        "unreachable": ends(shown.unreachable),
        "loads": list(map(ends, zip(loads.value, loads.low, loads.high, strict=True))),
        "people": float(shown.coreset.weights.sum()),
        "radius": content.radius,
        "coverages": [[radius, ends(each)] for radius, each in content.coverages.items()],
        "curve": [[k, ends(each)] for k, each in content.curve.items()],
        "curveRadius": shown.goal and shown.goal.radius,
    }


def _origins(shown: Proposal, origins: Origins) -> dict[str, Any]:
    plain = {name: _packed(getattr(origins, name), "<f8") for name in ("people", "counts")}
    if shown.listed.travel is None:
        return plain | {"points": _packed(origins.points, "<f8")}
    table = serving.cost_table(shown.coreset.summary, shown.listed, origins.rows)
    return plain | {"table": _packed(table.T, "<f4")}
