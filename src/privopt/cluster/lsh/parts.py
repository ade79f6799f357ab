"""Each step of the method as a private call of its own, with its own budget and statement."""

import math
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from privopt.arrays import Floats, Ints
from privopt.cluster.coreset import Coreset
from privopt.cluster.lsh.candidates import find_candidates
from privopt.cluster.lsh.metrics import DistanceTable, Metric, Places
from privopt.cluster.lsh.search import nearest_counts, search_by_swaps, search_on_counts
from privopt.cluster.lsh.shells import summarise_around
from privopt.cluster.request import Request, open_run
from privopt.cluster.siting.lists import SiteList, as_sites
from privopt.cluster.siting.objective import distance_power, positive_number
from privopt.cluster.siting.plan import Plan
from privopt.cluster.siting.problem import check_site_count
from privopt.data.domains import MAX_DIMENSION, Box, Domain, public_numbers
from privopt.data.header import column_names
from privopt.data.opening import Run, check_domain
from privopt.errors import InputError, check_count
from privopt.privacy.release import Release
from privopt.privacy.statement import Statement

VARIANTS = ("exponential", "counts")
# A table of distances is read as a box with a column for each candidate.
MAX_CANDIDATES = MAX_DIMENSION
MAX_ROUNDS = 10_000
PUBLIC_LIST = "The list of sites, unless it came from a private release."


@dataclass(frozen=True, repr=False, eq=False)
class Candidates(Release):
    """(m, d) `points` in the domain's coordinates, and the noisy number of people behind each."""

    points: Floats
    weights: Floats

    KIND = "lsh-candidates"

    def __post_init__(self) -> None:
        if self.points.ndim != 2 or self.weights.shape != self.points.shape[:1]:
            raise ValueError("There must be one weight for each point.")

    def __repr__(self) -> str:
        return f"<{len(self.points):,} private candidates; {self.statement.guarantee}>"


@dataclass(frozen=True, repr=False, eq=False)
class Choice(Release):
    """The positions of the k `chosen` candidates in their list, ascending."""

    chosen: Ints

    KIND = "lsh-choice"

    def __post_init__(self) -> None:
        if self.chosen.ndim != 1 or (self.chosen < 0).any():
            raise ValueError("The choice must be a list of positions.")

    def __repr__(self) -> str:
        return f"<chosen {self.chosen.tolist()}; {self.statement.guarantee}>"


def candidates(
    data: Any, count: int, *, domain: Domain | None = None, **request: Unpack[Request]
) -> Candidates:
    """Release up to `count` candidate centres: the noisy means of heavy hash buckets.

    There are fewer when noise hides the smaller clusters. Other arguments are as for `coreset`.
    """
    domain, count = check_domain(domain), check_site_count("count", count)
    with open_run("LSH candidates", data, domain, request) as run:
        groups = find_candidates(run.source, run.meter, run.census, count, 1.0)
        points = domain.nearest_inside(domain.from_unit(groups.means))
        return Candidates(points, groups.people, statement=run.statement())


def local_search(
    data: Any,
    candidates: SiteList,
    k: int,
    *,
    domain: Domain | None = None,
    objective: str = "median",
    variant: str = "exponential",
    rounds: int | None = None,
    **request: Unpack[Request],
) -> Choice:
    """Choose k of the candidates, which must be public or privately released.

    objective: "median" for the least mean distance, or "means" for its square.
    variant: "exponential" picks each swap by the exponential mechanism, as in the paper. "counts"
        releases how many people are nearest to each candidate, and searches those counts.
    rounds: the number of swaps in the first variant. By default, k · ln(the noisy total).

    Other arguments are as for `coreset`.
    """
    domain = check_domain(domain)
    places = Places.of(domain, _sites(candidates, "candidates", domain, request))
    search = _Search.checked(places, k, objective, variant, rounds)
    with open_run(f"local search with k={search.k}", data, domain, request) as run:
        return Choice(search.choose(run), statement=_with_public_list(run.statement()))


def local_search_in_table(
    distances: Any,
    k: int,
    *,
    bound: float,
    between: ArrayLike | None = None,
    objective: str = "median",
    variant: str = "exponential",
    rounds: int | None = None,
    **request: Unpack[Request],
) -> Choice:
    """Choose k of m public candidates in any metric, such as travel time.

    distances: a private (n, m) array of each row's distance to each candidate, or a frame or file
        whose `columns` name the candidates.
    bound: a public limit. Greater distances count as this, and noise grows with it.
    between: for the variant "counts", the public (m, m) distances from each candidate to each.

    Other arguments are as for `local_search`.
    """
    bound, names = positive_number("bound", bound), column_names(request.get("columns"))
    shape: tuple[int, ...] = getattr(distances, "shape", ())
    width = len(names) if names is not None else shape[1] if len(shape) == 2 else 0
    if not 0 < width <= MAX_CANDIDATES:
        raise InputError(
            f"distances needs a column for each of 1 to {MAX_CANDIDATES} candidates. "
            "Give a 2-D array, or name the columns."
        )
    among = None if between is None else public_numbers("between", between)
    if (variant == "counts") != (among is not None):
        raise InputError("Give between with variant='counts', and with no other variant.")
    if among is not None and (among.shape != (width, width) or among.min() < 0):
        raise InputError(f"between must hold {width} × {width} distances, none of them negative.")
    search = _Search.checked(DistanceTable(width, among), k, objective, variant, rounds)
    domain = Box(np.zeros(width), bound)
    with open_run(f"local search with k={search.k}", distances, domain, request) as run:
        chosen, statement = search.choose(run), run.statement()
    limits = f"The {width} candidates, and that distances are clipped to between 0 and {bound:g}."
    return Choice(chosen, statement=replace(statement, public=(limits, *statement.public[1:])))


def coreset_around(
    data: Any, sites: SiteList, *, domain: Domain | None = None, **request: Unpack[Request]
) -> Coreset:
    """Release the coreset of a solution: its sites, weighted by the people nearest to each.

    The sites must be public or privately released. Other arguments are as for `coreset`.
    """
    domain = check_domain(domain)
    inside = domain.nearest_inside(_sites(sites, "sites", domain, request))
    with open_run("coreset around given sites", data, domain, request) as run:
        centers = Places.of(domain, inside).points
        summary = summarise_around(run.source, run.meter, run.census, centers)
        statement = _with_public_list(run.statement())
    return Coreset(summary, statement, column_names(request.get("columns")))


@dataclass(frozen=True)
class _Search:
    metric: Metric
    k: int
    power: int
    variant: str
    rounds: int | None

    @classmethod
    def checked(
        cls, metric: Metric, k: int, objective: str, variant: str, rounds: int | None
    ) -> "_Search":
        k = check_site_count("k", k)
        if k > len(metric):
            raise InputError(f"k is {k}, but there are only {len(metric)} candidates. Lower k.")
        if variant not in VARIANTS:
            raise InputError(f"variant must be one of {list(VARIANTS)}, not {variant!r}.")
        if rounds is not None and variant != "exponential":
            raise InputError("rounds belongs to variant='exponential'.")
        rounds = None if rounds is None else check_count("rounds", rounds, MAX_ROUNDS)
        return cls(metric, k, distance_power(objective), variant, rounds)

    def choose(self, run: Run) -> Ints:
        source, meter, metric, k = run.source, run.meter, self.metric, self.k
        if self.variant == "counts":
            counts = nearest_counts(source, meter, metric)
            chosen = search_on_counts(metric.between() ** self.power, counts, k, meter.public_rng)
        else:
            usual = min(math.ceil(k * math.log(max(run.census.people, 2))), MAX_ROUNDS)
            chosen = search_by_swaps(source, meter, metric, k, self.power, self.rounds or usual)
        return np.sort(chosen)


def _sites(given: SiteList, argument: str, domain: Domain, request: Request) -> Floats:
    if isinstance(getattr(given, "statement", None), Statement) and not isinstance(given, Plan):
        raise InputError(
            f"{argument} must be places, not a whole result. Give its .points, or "
            "candidates[choice.chosen] for a Choice."
        )
    points = as_sites(given, argument, domain, column_names(request.get("columns"))).points
    if len(points) > MAX_CANDIDATES:
        raise InputError(f"{argument} may list at most {MAX_CANDIDATES} places. Thin the list.")
    return points


def _with_public_list(statement: Statement) -> Statement:
    return replace(statement, public=(*statement.public, PUBLIC_LIST))
