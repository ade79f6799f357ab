"""A siting request, checked once and put in the form that the solvers read."""

from collections.abc import Collection, Iterable, Sized
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike

from privopt.data.domains import Domain, public_numbers
from privopt.data.public.sites import Sites
from privopt.errors import InputError, check_count
from privopt.numerics.arrays import Floats, Labels
from privopt.numerics.bisection import group_points
from privopt.siting.cost_query import assign
from privopt.siting.lists import SiteList, as_sites, site_limits
from privopt.siting.objective import Objective, ObjectiveName, positive_number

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
    exact: bool | None
    time_limit: float
    seed: int


@dataclass(frozen=True)
class Problem:
    """`points` are embedded, and `shares` are their positive weights, which sum to 1.

    Sites are in user coordinates. `travel` has a row for each candidate, then each existing site.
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
    exact: bool | None
    time_limit: float
    seed: int

    @property
    def has_capacities(self) -> bool:
        return bool(np.isfinite(self.capacity).any() or np.isfinite(self.existing_capacity).any())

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

    def check_count(self, k: int) -> None:
        """Refuse a number of new sites for which no plan exists."""
        if self.candidates is not None and k > len(self.candidates):
            raise InputError(
                f"k is {k}, but there are only {len(self.candidates)} candidates. "
                "Lower k or add candidates."
            )
        if not self.has_capacities:
            return
        if k + len(self.existing) > MAX_SITES_WITH_CAPACITY:
            raise InputError(
                f"Capacities work for at most {MAX_SITES_WITH_CAPACITY} sites, new and existing. "
                "Lower k or leave the capacities out."
            )
        room = np.resize(np.sort(self.capacity)[::-1], k).sum() + self.existing_capacity.sum()
        if room < EVERYONE:
            raise InputError(
                f"With k={k} the sites hold at most {room * self.people:,.0f} people, but the "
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
    exact: bool | None = None,
    time_limit: float = 60,
    seed: int = 0,
) -> Problem:
    goal = Objective.parse(objective, radius, quantile)
    if exact not in (None, True, False):
        raise InputError(f"exact must be True, False or None, not {exact!r}.")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed must be a whole number from 0 up, not {seed!r}.")
    held = Sites(np.empty((0, domain.dimension)), ())
    if existing is not None and not (isinstance(existing, Sized) and len(existing) == 0):
        held = as_sites(existing, "existing", domain, columns)
    offered = None if candidates is None else as_sites(candidates, "candidates", domain, columns)
    if offered is None and (travel is not None or exact):
        needy = "exact=True" if travel is None else "travel"
        raise InputError(f"{needy} needs a list of candidates to choose from.")
    listed = len(held) + (0 if offered is None else len(offered))
    if listed * len(points) > MAX_PAIRS:
        raise InputError(
            f"This coreset takes at most {MAX_PAIRS // len(points):,} candidate and existing "
            f"sites, not {listed:,}. Thin the list, or leave the candidates out."
        )
    limits = site_limits(capacity, existing_capacity, offered, held)
    if not goal.is_mean_distance and np.isfinite(np.concatenate(limits)).any():
        raise InputError(
            f"Capacities need the objective 'median' or 'means'. {objective!r} leaves some "
            "people unserved, so it does not say whom a site must hold. To set aside a list's "
            "capacities, pass its `points`, or give --ignore-capacities."
        )
    people = float(weights.sum())
    weights = weights if people else np.ones(len(weights))
    used = weights > 0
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
        travel=None if travel is None else _travel(travel, len(points), listed)[used].T,
        capacity=limits[0] / max(people, 1.0),
        existing_capacity=limits[1] / max(people, 1.0),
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


def _travel(travel: ArrayLike, points: int, sites: int) -> Floats:
    costs = public_numbers("travel (give a large cost where there is no route)", travel)
    if costs.shape != (points, sites):
        raise InputError(
            f"travel must have shape {(points, sites)}, not {costs.shape}: a row for each of the "
            "coreset's points, and a column for each candidate, then each existing site."
        )
    if costs.min() < 0:
        raise InputError("travel must hold no negative cost.")
    return costs
