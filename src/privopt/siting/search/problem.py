"""A siting request, checked once and put in the form that the solvers read."""

from collections.abc import Collection, Iterable, Mapping, Sized
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Self, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from privopt.data.domains import Domain
from privopt.data.public.sites import Sites
from privopt.errors import InputError, check_count
from privopt.numerics.arrays import Flags, Floats, Labels
from privopt.numerics.bisection import group_points
from privopt.siting.cost_query import assign
from privopt.siting.lists import SiteList, as_sites, read_list, site_limits
from privopt.siting.objective import Objective, ObjectiveName, positive_number
from privopt.siting.search.rules import Rules, check_rules

MAX_SITES = 2000
MAX_PLANS = 200
# Coreset points times candidate and existing sites: a table of 400 MB.
MAX_PAIRS = 100_000_000
# Sharing people out takes time in proportion to the square of the number of sites.
MAX_SITES_WITH_CAPACITY = 200
# The share that the sites must hold between them, allowing for rounding when the fit is exact.
EVERYONE = 1 - 1e-12
# A choice is called optimal when no other can cost less by more than this share.
PROOF_GAP = 1e-6
# A search for a few sites on a map runs on this many groups of the points.
GROUPS = 1024


class Options(TypedDict, total=False):
    """The keywords of `Coreset.solve` and `Coreset.sweep`."""

    radius: float | None
    quantile: float | None
    existing: SiteList | None
    candidates: SiteList | None
    capacity: ArrayLike | None
    existing_capacity: ArrayLike | None
    travel: ArrayLike | None
    budget: float | None
    costs: str | ArrayLike | None
    target: float | None
    close: int | None
    at_least: Mapping[str, float] | None
    exact: bool | None
    time_limit: float
    seed: int


@dataclass(frozen=True)
class Problem:
    """`points` are embedded, and `shares` are their positive weights, which sum to 1.

    Sites are in user coordinates. `travel` has a row for each candidate, then each existing site,
    and is infinite where there is no route.
    Capacities are in shares: `capacity` has one for each candidate, or one for all free sites.
    """

    domain: Domain
    points: Floats
    shares: Floats
    people: float
    objective: Objective
    existing: Floats
    existing_names: tuple[str, ...]
    candidates: Floats | None
    candidate_names: tuple[str, ...]
    travel: Floats | None
    capacity: Floats
    existing_capacity: Floats
    rules: Rules
    exact: bool | None
    time_limit: float
    seed: int

    @property
    def has_capacities(self) -> bool:
        return bool(np.isfinite(self.capacity).any() or np.isfinite(self.existing_capacity).any())

    @property
    def listed(self) -> Floats:
        """The candidates, then the existing sites."""
        return np.vstack(
            [self.existing[:0] if self.candidates is None else self.candidates, self.existing]
        )

    @property
    def limits(self) -> Floats:
        """The capacity of each listed site."""
        return np.append(self.capacity, self.existing_capacity)

    def without_capacities(self) -> Self:
        return replace(
            self, capacity=self.capacity + np.inf, existing_capacity=self.existing_capacity + np.inf
        )

    @cached_property
    def groups(self) -> tuple[Floats, Floats]:
        """The means and shares of at most GROUPS groups of nearby points."""
        groups = group_points(self.points, self.shares, GROUPS)
        shares = np.bincount(groups, self.shares).astype(np.float64)
        sums = np.column_stack([np.bincount(groups, self.shares * axis) for axis in self.points.T])
        return sums / shares[:, None], shares

    def trips(self, sites: Floats) -> tuple[Labels, Floats]:
        """Each point's nearest site (these embedded ones, then the existing) and its distance."""
        everywhere = np.vstack([self.domain.unembed(sites), self.existing])
        return assign(self.domain, self.points, everywhere)

    def check_count(self, k: int | None) -> None:
        """Refuse a number of new sites for which no plan exists."""
        rules = self.rules
        if k is None:
            if not (rules.k_is_a_limit or (rules.close and self.candidates is None)):
                raise InputError("Give k, the number of new sites, or else a budget or a target.")
            return
        if self.candidates is None and rules.close:
            raise InputError("To open sites while others close, give a list of candidates.")
        if rules.k_is_a_limit:
            return
        if self.candidates is not None and k > len(self.candidates):
            raise InputError(
                f"k is {k}, but there are only {len(self.candidates)} candidates. "
                "Lower k or add candidates."
            )
        if not self.has_capacities:
            return
        if k + len(self.existing) - rules.close > MAX_SITES_WITH_CAPACITY:
            raise InputError(
                f"Capacities work for at most {MAX_SITES_WITH_CAPACITY} sites, new and existing. "
                "Lower k or leave the capacities out."
            )
        gaps = self.travel is not None and self.travel.max() == np.inf
        if not self.objective.is_mean_distance or rules.close or gaps:
            return  # Only the search can tell whom the sites must hold.
        room = np.resize(np.sort(self.capacity)[::-1], k).sum() + self.existing_capacity.sum()
        if room < EVERYONE:
            raise InputError(
                f"With k={k} the sites hold at most {room * self.people:,.0f}, but the "
                f"coreset has about {np.ceil(self.people):,.0f}. Raise k or the capacities."
            )


def pose(
    domain: Domain,
    columns: Collection[str] | None,
    points: Floats,
    weights: Floats,
    objective: ObjectiveName,
    *,
    radius: float | None = None,
    quantile: float | None = None,
    existing: SiteList | None = None,
    candidates: SiteList | None = None,
    capacity: ArrayLike | None = None,
    existing_capacity: ArrayLike | None = None,
    travel: ArrayLike | None = None,
    budget: float | None = None,
    costs: str | ArrayLike | None = None,
    target: float | None = None,
    close: int | None = None,
    at_least: Mapping[str, float] | None = None,
    groups: Mapping[str, Floats] | None = None,
    exact: bool | None = None,
    time_limit: float = 60,
    seed: int = 0,
) -> Problem:
    only_for_floors = at_least and objective != "coverage"
    goal = Objective.parse(objective, None if only_for_floors else radius, quantile)
    if target is not None and goal.radius is None:
        raise InputError(f"target belongs to the objective 'coverage', not {objective!r}.")
    if exact not in (None, True, False):
        raise InputError(f"exact must be True, False or None, not {exact!r}.")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed must be a whole number from 0 up, not {seed!r}.")
    held = Sites(np.empty((0, domain.dimension)), ())
    if existing is not None and not (isinstance(existing, Sized) and len(existing) == 0):
        held = as_sites(existing, "existing", domain, columns)
    offered = None if candidates is None else read_list(candidates, "candidates", domain, columns)
    if offered is None and close is None and (travel is not None or exact):
        needy = "exact=True" if travel is None else "travel"
        raise InputError(f"{needy} needs a list of candidates to choose from.")
    listed = len(held) + (0 if offered is None else len(offered))
    if listed * len(points) > MAX_PAIRS:
        raise InputError(
            f"This coreset takes at most {MAX_PAIRS // len(points):,} candidate and existing "
            f"sites, not {listed:,}. Thin the list, or leave the candidates out."
        )
    limits = site_limits(capacity, existing_capacity, offered, held)
    if offered is None and close:
        limits = limits[0][:0], limits[1]
    if np.isfinite(np.concatenate(limits)).any():
        _check_capacities(goal, listed=offered is not None or bool(close), floors=bool(at_least))
    people = float(weights.sum())
    weights = weights if people else np.ones(len(weights))
    used = weights > 0
    rules = check_rules(
        offered,
        len(held),
        {label: each[used] for label, each in (groups or {}).items()},
        budget=budget,
        costs=costs,
        target=target,
        close=close,
        at_least=at_least,
        radius=radius,
    )
    return Problem(
        domain=domain,
        points=domain.embed(points[used]),
        shares=weights[used] / weights.sum(),
        people=people,
        objective=goal,
        existing=held.points,
        existing_names=held.names,
        candidates=None if offered is None else offered.points,
        candidate_names=() if offered is None else offered.names,
        travel=None if travel is None else _travel(travel, used, listed),
        capacity=limits[0] / max(people, 1.0),
        existing_capacity=limits[1] / max(people, 1.0),
        rules=rules,
        exact=exact,
        time_limit=positive_number("time_limit", time_limit),
        seed=int(seed),
    )


def check_site_count(name: str, count: object) -> int:
    return check_count(name, count, MAX_SITES)


def check_site_counts(counts: Iterable[int]) -> list[int]:
    """The distinct values of k, ascending."""
    listed = counts if isinstance(counts, Iterable) else ()
    checked = sorted({check_site_count("k", count) for count in listed})
    if not 0 < len(checked) <= MAX_PLANS:
        raise InputError(f"Give from 1 to {MAX_PLANS} values of k, such as range(4, 13).")
    return checked


def _check_capacities(goal: Objective, *, listed: bool, floors: bool) -> None:
    if goal.quantile is not None:
        problem = "Capacities need the objective 'coverage', 'median' or 'means'."
    elif floors:
        problem = "at_least does not go with capacities, which do not say whom a site turns away."
    elif goal.radius is not None and not listed:
        problem = "Coverage with capacities needs a list of candidates to choose from."
    else:
        return
    raise InputError(
        f"{problem} To set aside a list's capacities, pass its `points`, or give "
        "--ignore-capacities."
    )


def _travel(travel: ArrayLike, used: Flags, sites: int) -> Floats:
    """(sites, used points). The table may fill most of the memory, so it is seldom copied."""
    try:
        costs, points = np.asarray(travel, np.float64), len(used)
    except (TypeError, ValueError, OverflowError):
        raise InputError("travel must hold only numbers, in rows of equal length.") from None
    if costs.shape != (points, sites):
        raise InputError(
            f"travel must have shape {(points, sites)}, not {costs.shape}: a row for each of the "
            "coreset's points, and a column for each candidate, then each existing site."
        )
    if not costs.min() >= 0:
        raise InputError("travel must hold no negative cost or NaN. For no route, give inf.")
    costs = costs if used.all() else costs[used]
    if costs.min() == np.inf:
        raise InputError("travel has no route from anybody to any site. Check its names.")
    return costs.T
