"""What a report says about its placement: coverage, tables, and the gain from more sites."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from privopt.data.public.travel import Travel
from privopt.data.zones import Zones
from privopt.errors import InputError
from privopt.numerics.estimate import Estimate
from privopt.report.proposal import Proposal
from privopt.siting import serving
from privopt.siting.breakdown import Breakdown, break_down
from privopt.siting.demand import Demand
from privopt.siting.lists import SiteList
from privopt.siting.objective import positive_number
from privopt.siting.restoring import restored
from privopt.siting.search.problem import MAX_SITES

DEFAULT_SITES = 8
# The chart shows every count up to this one, and about as many when it must go further.
CHART_COUNTS = 12
# Each point of the chart is a solve, so beyond this many sites it gets only a few.
QUICK_SITES = 64
# Coverage has an interval at these multiples of a power of ten, from a fifth of the first radius
# to four times it.
ROUND_RADII, RADII_RANGE = (1, 1.5, 2, 3, 4, 5, 6, 8), (0.2, 4)

# A table's first heading, and the name and people of each of its rows.
Parts = tuple[str, Sequence[tuple[str, Demand]]]


@dataclass(frozen=True)
class Request:
    """The arguments of `Coreset.report`, with the groups and districts that get a table."""

    k: int | None = None
    sites: SiteList | None = None
    versus: SiteList | None = None
    travel: Any = None
    parts: Sequence[Parts] = ()
    districts: Zones | None = None
    names: Collection[str] | None = None
    radius: float | None = None


@dataclass(frozen=True)
class Content:
    """`curve` has the best mean, or the best coverage for such a plan, by number of new sites."""

    shown: Proposal
    rival: Proposal | None
    radius: float
    coverages: dict[float, Estimate]
    curve: dict[int, Estimate]
    breakdowns: list[Breakdown]


def gather(coreset: Demand, request: Request) -> Content:
    radius = None if request.radius is None else positive_number("radius", request.radius)
    shown, rival = _proposals(coreset, request, radius)
    if request.names is not None:
        shown.rename(request.names)
    radius = radius or _first_radius(shown)
    coverages = {each: shown.coverage(each) for each in _radii_around(radius)}
    breakdowns = [
        break_down(coreset, shown.sites, *parts, radius, {"travel": shown.travel})
        for parts in request.parts
    ]
    return Content(shown, rival, radius, coverages, _curve(shown), breakdowns)


def _proposals(
    coreset: Demand, request: Request, radius: float | None
) -> tuple[Proposal, Proposal | None]:
    sites, versus = request.sites, request.versus
    if request.k is not None and sites is not None:
        raise InputError("Give either k, to have sites chosen, or the sites to show, but not both.")
    if sites is None:
        if request.travel is not None:
            raise InputError("travel needs sites: a plan, or a list of sites that the table names.")
        sites = coreset.solve(DEFAULT_SITES if request.k is None else request.k)
    travel = serving.as_travel(request.travel)
    sites = restored(coreset.summary, coreset.columns, sites, travel)
    if versus is None:
        return Proposal(coreset, sites, travel, radius), None
    versus = restored(coreset.summary, coreset.columns, versus, travel)
    travel = serving.common_travel(sites, versus, travel)
    shown = Proposal(coreset, sites, travel, radius)
    rival = Proposal(coreset, versus, travel, radius or _first_radius(shown), "versus")
    serving.check_same_unit(shown.placement, rival.placement)
    return shown, rival


def _first_radius(shown: Proposal) -> float:
    if shown.goal and shown.goal.radius is not None:
        return shown.goal.radius
    return (shown.cost and float(f"{1.5 * shown.cost.value:.1g}")) or 1.0


def _radii_around(radius: float) -> list[float]:
    power = math.floor(math.log10(radius))
    rounds = (float(f"{step}e{power + more}") for more in (-1, 0, 1) for step in ROUND_RADII)
    low, high = RADII_RANGE
    return sorted({radius, *(each for each in rounds if low <= each / radius <= high)})


def _curve(shown: Proposal) -> dict[int, Estimate]:
    """With the same existing sites, candidates and travel costs. Capacities would take too long."""
    coreset, listed = shown.coreset, shown.listed
    new, kept = shown.with_status("new"), shown.with_status("existing")
    offered = shown.with_status("new", "candidate")
    most = MAX_SITES if shown.anywhere else len(offered)
    if np.isfinite(listed.capacity).any() or most <= len(new):
        return {}
    options: dict[str, Any] = {"existing": listed.points[kept]}
    if not shown.anywhere:
        options |= {"candidates": listed.points[offered], "exact": False}
    if listed.travel is not None:
        table = serving.cost_table(coreset.summary, listed.take(np.append(offered, kept)))
        options["travel"] = Travel(table, no_route=math.inf)
    radius = shown.goal.radius if shown.goal else None
    objective: Any = "coverage" if radius else "median"
    plans = coreset.sweep(_counts(len(new), most), objective, radius=radius, **options)
    if radius:
        curve = {plan.k: coreset.coverage(plan, radius) for plan in plans}
    else:  # A mean that leaves out more people would only seem better.
        left_out = max(shown.unreachable.value, plans[-1].unreachable.value) + 1e-9
        curve = {plan.k: plan.cost for plan in plans if plan.unreachable.value <= left_out}
    own = shown.coverage(radius) if radius else shown.cost
    if own and len(new) in curve and (own.value > curve[len(new)].value) == bool(radius):
        curve[len(new)] = own
    return curve


def _counts(k: int, most: int) -> set[int]:
    last = min(max(CHART_COUNTS, k + k // 2), most)
    if k > QUICK_SITES:
        return {k // 4, k // 2, k, last}
    return {k, *np.linspace(1, last, CHART_COUNTS).round().astype(int).tolist()} - {0}
