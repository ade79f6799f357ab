"""What a report says about a placement. Every figure is a free question to the coreset."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from privopt.errors import InputError
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Estimate
from privopt.report.view import column_names, noun, shares
from privopt.siting.demand import Demand
from privopt.siting.lists import SiteList, as_sites
from privopt.siting.plan import Plan
from privopt.siting.search.problem import MAX_SITES, check_site_count

DEFAULT_SITES = 8
# The chart shows every count up to this one, and about as many when it must go further.
CHART_COUNTS = 12
# Each point of the chart is a solve, so beyond this many sites it gets only a few.
QUICK_SITES = 64
PROFILED_COLUMNS = 12
PROFILED_SITES = 40
# Noise is the same size in every column, so one that varies this little beside the first would
# show mostly noise.
NEGLIGIBLE = 0.02


@dataclass(frozen=True)
class Content:
    """`costs` holds the least mean distance found for each number of sites."""

    sites: Floats
    names: list[str]
    solved: bool
    cost: Estimate
    radius: float
    coverage: Estimate
    loads: Floats
    costs: dict[int, Estimate]


def gather(
    coreset: Demand,
    k: int | None,
    sites: SiteList | None,
    names: Collection[str] | None,
    radius: float | None,
) -> Content:
    if k is not None and sites is not None:
        raise InputError("Give either k, to have sites chosen, or the sites to show, but not both.")
    given = coreset.solve(DEFAULT_SITES if k is None else k).sites if sites is None else sites
    listed = as_sites(given, "sites", coreset.domain, coreset.columns)
    shown = listed.points
    check_site_count("The number of sites", len(shown))
    labels = _names(names, listed.names, noun(coreset))
    # The page sends everybody straight to the nearest site, as only some plans do.
    asked = sites if isinstance(sites, Plan) and sites.trips is None else shown
    cost = coreset.cost(asked)
    if radius is None and isinstance(sites, Plan) and sites.travel is None:
        radius = sites.radius
    if radius is None:
        radius = float(f"{1.5 * cost.value:.1g}") or 1.0
    coverage = coreset.coverage(asked, radius)

    counts = _chart_counts(len(shown)) - ({len(shown)} if sites is None else set())
    costs = {plan.k: plan.cost for plan in coreset.sweep(sorted(counts))}
    if sites is None:
        costs = dict(sorted({**costs, len(shown): cost}.items()))
    loads = coreset.loads(asked)
    return Content(shown, labels, sites is None, cost, float(radius), coverage, loads, costs)


def _names(names: Collection[str] | None, own: Sequence[str], word: str) -> list[str]:
    if names is None:
        return [_spelt_out(name, word) for name in own]
    if isinstance(names, str) or len(names) != len(own):
        raise InputError(f"names must list one name for each of the {len(own)} sites.")
    return [str(name) for name in names]


def _spelt_out(name: str, word: str) -> str:
    """Names that privopt made up, such as "3" and "new 3", become "Site 3" and "New site 3"."""
    made_up = re.fullmatch(r"(|new |existing )(\d+)", name)
    return f"{made_up[1]}{word} {made_up[2]}".capitalize() if made_up else name


def _chart_counts(k: int) -> set[int]:
    most = min(max(CHART_COUNTS, k + k // 2), MAX_SITES)
    if k > QUICK_SITES:
        return {k // 4, k // 2, k, most}
    return {k, *np.linspace(1, most, CHART_COUNTS).round().astype(int).tolist()}


@dataclass(frozen=True)
class Profile:
    """One column. `leans` run from -1 to 1: how far each site is below or above the mean."""

    name: str
    mean: float
    values: Floats
    leans: Floats
    decimals: int

    def text(self, value: float) -> str:
        return f"{value:z,.{self.decimals}f}"


def profiles(coreset: Demand, sites: Floats) -> list[Profile]:
    """The columns that most separate the first sites, most telling first, for a shaded table."""
    sites, names = sites[:PROFILED_SITES], column_names(coreset)
    means = shares(coreset) @ coreset.points
    gaps = sites - means
    sizes = np.linalg.norm(gaps, axis=0)
    widest = float(np.abs(gaps).max()) or 1.0
    decimals = max(2 - int(np.ceil(np.log10(widest / 3))), 0)
    return [
        Profile(names[at], means[at], sites[:, at], gaps[:, at] / widest, decimals)
        for at in np.argsort(-sizes, kind="stable")[:PROFILED_COLUMNS]
        if sizes[at] >= NEGLIGIBLE * sizes.max()
    ]
