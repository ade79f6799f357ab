"""The parts of Kaplan and Stemmer's private k-means and k-median, each with its own budget."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from privopt.cluster.builders.lsh.candidates import find_candidates
from privopt.cluster.builders.lsh.mechanism import Regrets
from privopt.cluster.builders.lsh.parts import Candidates, Choice
from privopt.cluster.builders.lsh.search import (
    affordable_swaps,
    nearest_counts,
    search_by_swaps,
    search_on_counts,
)
from privopt.cluster.builders.lsh.shells import summarise_around
from privopt.cluster.coreset import Coreset
from privopt.data.domains import MAX_DIMENSION, Domain
from privopt.data.formats.header import column_names, frame_names
from privopt.data.inputs import Identifiers, Owners, Person, Unidentified, Unstated, kind_of
from privopt.data.region import Region
from privopt.data.schema import check_domain
from privopt.docstrings import documented
from privopt.errors import InputError, check_count
from privopt.measure.metrics import DistanceBox, DistanceTable, EarthPlaces, FlatPlaces, SiteMetric
from privopt.measure.session import Session, open_session
from privopt.measure.statements import LAYOUT, person_rules, protects
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import open_meter
from privopt.privacy.statement import Statement
from privopt.privacy.storage import FilePath
from privopt.siting.lists import SiteList, as_sites
from privopt.siting.objective import distance_power, positive_number
from privopt.siting.plan import Plan
from privopt.siting.search.problem import check_site_count

__all__ = [
    "Candidates",
    "Choice",
    "candidates",
    "coreset_around",
    "local_search",
    "local_search_in_table",
]

Variant = Literal["auto", "counts", "exponential"]
VARIANTS = get_args(Variant)
# A table of distances is read as a box with a column for each candidate.
MAX_CANDIDATES = MAX_DIMENSION
MAX_ROUNDS = 10_000
PUBLIC_LIST = "The list of sites, unless it came from a private release."
TABLE_RULE = "An infinite distance counts as the bound. A row with a blank or text is dropped."
ENTRIES = {
    "domain": """
        domain : Region, Box, Ball or Sphere
            Where the points may lie. It is public, so never derive it from the data.
    """,
    "search": """
        objective : {"median", "means"}, default "median"
            Whether to minimise the mean distance, or the mean squared distance.
        variant : {"auto", "counts", "exponential"}, default "auto"
            "counts" releases how many people are nearest to each candidate, and searches those
            counts. "exponential" picks each site and each swap by the exponential mechanism, as
            Kaplan and Stemmer do. "auto" is "counts", unless `rounds` is given.
        rounds : int, optional
            The number of swaps for "exponential", at most 10,000. By default there are as many as
            the noise allows, from none to k.
    """,
}


@documented(**ENTRIES)
def candidates(
    data: Any,
    count: int,
    *,
    columns: Collection[str] | None = None,
    person: Person = Unstated.PERSON,
    identifiers: Identifiers = None,
    unidentified: Unidentified = "refuse",
    domain: Domain | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Candidates:
    """Release candidate centres, found by locality-sensitive hashing.

    Each candidate is the noisy mean of a hash bucket that holds many people. See
    :doc:`/methods/lsh`.

    Parameters
    ----------
    {table}
    count : int
        The most candidates to release. There are fewer when noise hides the smaller clusters.
    {columns}
    {people}
    {domain}
    {budget}

    Returns
    -------
    Candidates
        The points, and the noisy number of people that each stands for.

    Examples
    --------
    >>> homes = np.random.default_rng(0).normal(0.5, 0.1, (5000, 2))
    >>> found = po.lsh.candidates(homes, 20, domain=po.Box([0, 0], [1, 1]), epsilon=1)
    >>> len(found.points) <= 20
    True
    """
    owners = Owners(person, identifiers, unidentified)
    domain, count = check_domain(domain), check_site_count("count", count)
    names = column_names(columns)
    with (
        open_meter("LSH candidates", epsilon, delta, rho, ledger, share) as meter,
        open_session(data, domain, names, owners, meter) as session,
    ):
        groups = find_candidates(session, count, 1.0)
        points = domain.nearest_inside(domain.from_unit(groups.means))
        return Candidates(points, groups.people, statement=session.statement())


@documented(**ENTRIES)
def local_search(
    data: Any,
    candidates: SiteList,
    k: int,
    *,
    columns: Collection[str] | None = None,
    person: Person = Unstated.PERSON,
    identifiers: Identifiers = None,
    unidentified: Unidentified = "refuse",
    domain: Domain | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
    objective: Literal["median", "means"] = "median",
    variant: Variant = "auto",
    rounds: int | None = None,
) -> Choice:
    """Choose k of the candidates by private local search.

    Parameters
    ----------
    {table}
    candidates : array-like, data frame, Sites or path
        Up to 4,096 places. They must be public, or come from a private release.
    k : int
        The number of candidates to choose.
    {columns}
    {people}
    {domain}
    {budget}
    {search}

    Returns
    -------
    Choice
        The positions of the chosen candidates in their list.

    Examples
    --------
    >>> homes = np.random.default_rng(0).normal(0.5, 0.1, (5000, 2))
    >>> plots, square = [[0, 0], [0.5, 0.5], [1, 1]], po.Box([0, 0], [1, 1])
    >>> po.lsh.local_search(homes, plots, 1, domain=square, epsilon=1).chosen.tolist()
    [1]
    """
    owners = Owners(person, identifiers, unidentified)
    domain, names = check_domain(domain), column_names(columns)
    sites = _sites(candidates, "candidates", domain, names)
    places = (
        EarthPlaces.of(domain, sites)
        if isinstance(domain, Region)
        else FlatPlaces.of(domain, sites)
    )
    search = _Search(places, k, objective, variant, rounds, countable=True)
    purpose = f"local search with k={search.k}"
    with (
        open_meter(purpose, epsilon, delta, rho, ledger, share) as meter,
        open_session(data, domain, names, owners, meter) as session,
    ):
        return Choice(search.choose(session), statement=_with_public_list(session.statement()))


@documented(**ENTRIES)
def local_search_in_table(
    distances: Any,
    k: int,
    *,
    bound: float,
    between: ArrayLike | None = None,
    objective: Literal["median", "means"] = "median",
    variant: Variant = "auto",
    rounds: int | None = None,
    columns: Collection[str] | None = None,
    person: Person = Unstated.PERSON,
    identifiers: Identifiers = None,
    unidentified: Unidentified = "refuse",
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Choice:
    """Choose k candidates from a private table of distances, such as travel times.

    Parameters
    ----------
    distances : array of shape (n_rows, n_candidates), data frame, path or File
        The private distance from each row to each of up to 4,096 public candidates. A row is a
        person or a visit. A row with a blank is dropped.
    k : int
        The number of candidates to choose.
    bound : float
        A public limit. Distances are clipped to between 0 and `bound`. An infinite distance, for
        no route, counts as `bound`.
    between : array-like or data frame of shape (n_candidates, n_candidates), optional
        The public distances between the candidates, in the same unit. A frame is read by its
        labels, and an array by position. Give them if you have them: the variant "counts" needs
        them, so without them "auto" is "exponential".
    {search}
    columns : list of str, optional
        The columns of a frame or file that hold the distances, one for each candidate.
    {people}
    {budget}

    Returns
    -------
    Choice
        The positions of the chosen candidates among the columns.

    Examples
    --------
    >>> minutes = np.random.default_rng(0).uniform(0, 10, (5000, 3)) + [40, 5, 30]
    >>> po.lsh.local_search_in_table(minutes, 1, bound=60, epsilon=1).chosen.tolist()
    [1]
    """
    owners = Owners(person, identifiers, unidentified)
    bound, names = positive_number("bound", bound), column_names(columns)
    shape: tuple[int, ...] = getattr(distances, "shape", ())
    width = len(names) if names is not None else shape[1] if len(shape) == 2 else 0
    if not 0 < width <= MAX_CANDIDATES:
        raise InputError(
            f"distances needs a column for each of 1 to {MAX_CANDIDATES} candidates. "
            "Give a 2-D array, or name the columns."
        )
    header = frame_names(distances) if kind_of(distances) == "frame" else None
    among = (
        None if between is None else _between(between, names or column_names(header), width, bound)
    )
    table = DistanceTable(width, among)
    search = _Search(table, k, objective, variant, rounds, countable=between is not None)
    if (search.variant == "counts") != (between is not None):
        raise InputError("Give between with variant='counts', and with no other variant or rounds.")
    domain = DistanceBox(np.zeros(width), bound)
    limits = f"The {width} candidates, and that distances are clipped to between 0 and {bound:g}."
    purpose = f"local search with k={search.k}"
    with (
        open_meter(purpose, epsilon, delta, rho, ledger, share) as meter,
        open_session(distances, domain, names, owners, meter) as session,
    ):
        chosen = search.choose(session)
        statement = meter.statement(
            protects=protects(owners),
            public=(limits, LAYOUT),
            rules=(*person_rules(owners), TABLE_RULE, domain.outside_rule),
            findings=session.probe.findings,
        )
    return Choice(chosen, statement=statement)


@documented(**ENTRIES)
def coreset_around(
    data: Any,
    sites: SiteList,
    *,
    columns: Collection[str] | None = None,
    person: Person = Unstated.PERSON,
    identifiers: Identifiers = None,
    unidentified: Unidentified = "refuse",
    domain: Domain | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Coreset:
    """Release a coreset of given sites, each weighted by the people nearest to it.

    Parameters
    ----------
    {table}
    sites : array-like, data frame, Sites, Plan or path
        Up to 4,096 places. They must be public, or come from a private release.
    {columns}
    {people}
    {domain}
    {budget}

    Returns
    -------
    privopt.Coreset
        The sites and their noisy weights.

    Examples
    --------
    >>> homes = np.random.default_rng(0).normal(0.5, 0.1, (5000, 2))
    >>> sites, square = [[0.4, 0.5], [0.6, 0.5]], po.Box([0, 0], [1, 1])
    >>> po.lsh.coreset_around(homes, sites, domain=square, epsilon=1).points.shape
    (2, 2)
    """
    owners = Owners(person, identifiers, unidentified)
    domain, names = check_domain(domain), column_names(columns)
    inside = domain.nearest_inside(_sites(sites, "sites", domain, names))
    purpose = "coreset around given sites"
    with (
        open_meter(purpose, epsilon, delta, rho, ledger, share) as meter,
        open_session(data, domain, names, owners, meter) as session,
    ):
        centers = FlatPlaces.of(domain, inside).points
        summary = summarise_around(session, centers)
        return Coreset(summary, _with_public_list(session.statement()), names)


class _Search:
    """A request for local search, checked before any data is read."""

    def __init__(
        self,
        metric: SiteMetric,
        k: int,
        objective: str,
        variant: str,
        rounds: int | None,
        countable: bool,
    ) -> None:
        k = check_site_count("k", k)
        if k > len(metric):
            raise InputError(f"k is {k}, but there are only {len(metric)} candidates. Lower k.")
        if variant not in VARIANTS:
            raise InputError(f"variant must be one of {list(VARIANTS)}, not {variant!r}.")
        if variant == "auto":
            variant = "counts" if countable and rounds is None else "exponential"
        if rounds is not None and variant != "exponential":
            raise InputError("rounds belongs to variant='exponential'.")
        self.rounds = None if rounds is None else check_count("rounds", rounds, MAX_ROUNDS)
        self.metric, self.k, self.variant = metric, k, variant
        self.power = distance_power(objective)

    def choose(self, session: Session) -> Ints:
        meter, metric, k = session.meter, self.metric, self.k
        if self.variant == "counts":
            counts = nearest_counts(session, metric)
            chosen = search_on_counts(metric.between() ** self.power, counts, k, meter.public_rng)
        else:
            rounds = self.rounds or affordable_swaps(meter, session.probe.people, k)
            chosen = search_by_swaps(session, Regrets(metric, self.power), k, rounds)
        return np.sort(chosen)


def _between(given: Any, names: tuple[str, ...] | None, width: int, bound: float) -> Floats:
    if names is not None and hasattr(given, "iloc"):
        axes = [[str(label) for label in axis] for axis in given.axes]
        if any(sorted(axis) != sorted(names) for axis in axes):
            raise InputError(
                "between must have the candidates' names as its index and as its columns. "
                "To go by position, give it as an array."
            )
        given = given.iloc[tuple([axis.index(name) for name in names] for axis in axes)]
    try:
        among = np.minimum(np.array(given, dtype=np.float64), bound)
    except (TypeError, ValueError, OverflowError):
        among = np.empty(0)
    if among.shape != (width, width) or not among.min() >= 0:
        raise InputError(f"between must hold {width} × {width} distances, none blank or negative.")
    return among


def _sites(given: SiteList, argument: str, domain: Domain, names: tuple[str, ...] | None) -> Floats:
    if isinstance(getattr(given, "statement", None), Statement) and not isinstance(given, Plan):
        raise InputError(
            f"{argument} must be places, not a whole result. Give its .points, or "
            "candidates[choice.chosen] for a Choice."
        )
    points = as_sites(given, argument, domain, names).points
    if len(points) > MAX_CANDIDATES:
        raise InputError(f"{argument} may list at most {MAX_CANDIDATES} places. Thin the list.")
    return points


def _with_public_list(statement: Statement) -> Statement:
    return replace(statement, public=(*statement.public, PUBLIC_LIST))
