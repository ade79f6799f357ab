"""The parts of Feldman, Fiat, Kaplan and Nissim's private coresets, and two baselines.

Each part is a release of its own, and its request is checked before any data is read.
"""

from collections.abc import Collection
from typing import Any, Literal

from privopt.cluster.builders.rings.bicriteria import (
    FINEST,
    bicriteria_centers,
    net_axes,
    quantiles_for,
)
from privopt.cluster.builders.rings.build import RingDesign, summarise
from privopt.cluster.builders.rings.exponential import check_tiny, choose_coreset
from privopt.cluster.builders.rings.geometry import check_gamma
from privopt.cluster.builders.rings.grid import Grid, assumed_people, axis_spreads, product
from privopt.cluster.builders.rings.nonprivate import (
    NonPrivateCoreset,
    NonPrivateFlats,
    nonprivate_bicriteria,
    nonprivate_coreset,
)
from privopt.cluster.builders.rings.parts import PrivatePoints
from privopt.cluster.coreset import Coreset
from privopt.cluster.methods import choose_method
from privopt.data.domains import Domain
from privopt.data.formats.header import column_names
from privopt.data.inputs import Identifiers, Owners, Person, Unidentified, Unstated
from privopt.data.schema import check_domain
from privopt.docstrings import documented
from privopt.errors import InputError
from privopt.measure.session import Session, open_session
from privopt.numerics.arrays import Floats
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import open_meter
from privopt.privacy.storage import FilePath
from privopt.siting.objective import distance_power, positive_number
from privopt.siting.search.problem import check_site_count

__all__ = [
    "NonPrivateCoreset",
    "NonPrivateFlats",
    "PrivatePoints",
    "bicriteria",
    "exponential_coreset",
    "nonprivate_bicriteria",
    "nonprivate_coreset",
    "ring_coreset",
    "weak_net",
]

MOST_NET_POINTS = 2**20
MOST_ROUND_POINTS = 2**16
DOMAIN = """
    domain : Region, Box or Ball
        Where the points may lie, in up to three dimensions. It is public, so never derive it from
        the data.
"""


@documented(domain=DOMAIN)
def weak_net(
    data: Any,
    fraction: float,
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
) -> PrivatePoints:
    """Release a weak net: a set of points that meets every box that holds many people.

    The guarantee holds when half of `fraction` of the people is much more than the noise on a
    count. See :doc:`/methods/rings`.

    Parameters
    ----------
    {table}
    fraction : float
        Every axis-parallel box that holds this share of the people holds a point of the net. In d
        dimensions the net has up to ⌈2/fraction⌉^d points, which may be at most 2²⁰.
    {columns}
    {people}
    {domain}
    {budget}

    Returns
    -------
    PrivatePoints
        The net.

    Examples
    --------
    >>> homes = np.random.default_rng(0).normal(0.5, 0.1, (5000, 2))
    >>> net = po.rings.weak_net(homes, 0.5, domain=po.Box([0, 0], [1, 1]), epsilon=1)
    >>> len(net.points) <= 16
    True
    """
    owners = Owners(person, identifiers, unidentified)
    domain, fraction = _few_dimensions(domain), positive_number("fraction", fraction)
    least = 2 / int(MOST_NET_POINTS ** (1 / domain.dimension))
    if not least <= fraction <= 1:
        raise InputError(
            f"fraction must be from {least:.3g} to 1 here, which keeps the net within "
            f"{MOST_NET_POINTS:,} points."
        )
    quantiles = quantiles_for(fraction)
    names = column_names(columns)
    with (
        open_meter("weak net", epsilon, delta, rho, ledger, share) as meter,
        open_session(data, domain, names, owners, meter) as session,
    ):
        people = assumed_people(session.probe)
        spreads = axis_spreads(session, meter.remaining, people, FINEST / quantiles)
        return _points(session, product(net_axes(spreads, domain.half_widths, quantiles)).T)


@documented(domain=DOMAIN)
def bicriteria(
    data: Any,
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
) -> PrivatePoints:
    """Release many centres, whose cost is within a constant factor of the best k centres' cost.

    Expect far more than k: in the plane, k = 8 can give thousands. For exactly k centres, use
    `privopt.KMedian`. The same centres serve k-median and k-means.

    The sum of distances is at most 4 times the best on a line, and 2(1 + √d) times in d
    dimensions, plus an additive error. The search stops when too few people are left to stand out
    from the noise, so it may spend less than its budget.

    Parameters
    ----------
    {table}
    k : int
        The number of centres to compete with. Each round adds up to (16k)^d points.
    {columns}
    {people}
    {domain}
    {budget}

    Returns
    -------
    PrivatePoints
        The centres.

    Examples
    --------
    >>> homes = np.random.default_rng(0).normal(0.5, 0.1, (5000, 2))
    >>> centres = po.rings.bicriteria(homes, 2, domain=po.Box([0, 0], [1, 1]), epsilon=1)
    >>> len(centres.points) > 2
    True
    """
    owners = Owners(person, identifiers, unidentified)
    domain, k = _few_dimensions(domain), check_site_count("k", k)
    names = column_names(columns)
    with (
        open_meter("bicriteria centres", epsilon, delta, rho, ledger, share) as meter,
        open_session(data, domain, names, owners, meter) as session,
    ):
        grid = Grid(session)
        found = bicriteria_centers(grid, k, meter.remaining, most_points=MOST_ROUND_POINTS)
        return _points(session, found)


@documented(domain=DOMAIN)
def ring_coreset(
    data: Any,
    k: int,
    *,
    gamma: float | None = None,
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
    """Release a coreset whose cells lie in rings around bicriteria centres.

    It serves k-median and k-means. For decisions, `privopt.coreset` is more accurate and has
    narrower intervals. See :doc:`/methods/rings`.

    Parameters
    ----------
    {table}
    k : int
        The number of sites that the coreset is designed for.
    gamma : float, optional
        A cell's width divided by its distance from its centre, from 0.01 to 1. Any sum of
        distances is then wrong by at most about 2 × `gamma` times the centres' cost, plus an
        additive error. By default, each ring is cut as finely as its number of people allows.
    {columns}
    {people}
    {domain}
    {budget}

    Returns
    -------
    privopt.Coreset
        A point and a noisy weight for each cell.

    Examples
    --------
    >>> homes = np.random.default_rng(0).normal(0.5, 0.1, (5000, 2))
    >>> cs = po.rings.ring_coreset(homes, 3, domain=po.Box([0, 0], [1, 1]), epsilon=1)
    >>> cs.solve(3).sites.shape
    (3, 2)
    """
    owners = Owners(person, identifiers, unidentified)
    domain = _few_dimensions(domain)
    design = RingDesign(
        check_site_count("k", k), gamma=None if gamma is None else check_gamma(gamma)
    )
    names = column_names(columns)
    with (
        open_meter("coreset", epsilon, delta, rho, ledger, share) as meter,
        open_session(data, domain, names, owners, meter) as session,
    ):
        return Coreset(summarise(session, design), session.statement(), names)


@documented()
def exponential_coreset(
    data: Any,
    k: int,
    objective: Literal["median", "means"] = "median",
    *,
    side: int,
    size: int,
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
    """Release a coreset that the exponential mechanism picks from all those on a tiny grid.

    Its worst error, over all placements of k sites on the grid, is close to the least possible.
    Every coreset is tried on every placement, so only toy sizes work: at most 200,000 coresets,
    20,000 placements, and 10⁸ pairs of the two.

    Parameters
    ----------
    {table}
    k : int
        The number of sites in a placement.
    objective : {"median", "means"}, default "median"
        Whether the cost is the sum of distances, or of squared distances.
    side : int
        The number of grid points along each axis, at least 2. The grid may have 256 in all.
    size : int
        The number of equally weighted points in the coreset, at most 32. They may coincide.
    {columns}
    {people}
    domain : Region, Box, Ball or Sphere
        Where the points may lie. It is public, so never derive it from the data.
    {budget}

    Returns
    -------
    privopt.Coreset
        The chosen points and their weights.

    Examples
    --------
    >>> homes = np.random.default_rng(0).normal(0.5, 0.1, (5000, 2))
    >>> square = po.Box([0, 0], [1, 1])
    >>> cs = po.rings.exponential_coreset(homes, 2, side=3, size=4, domain=square, epsilon=1)
    >>> len(cs.points) <= 4
    True
    """
    owners = Owners(person, identifiers, unidentified)
    domain, k = check_domain(domain), check_site_count("k", k)
    side, size = check_site_count("side", side), check_site_count("size", size)
    power = distance_power(objective)
    check_tiny(domain, side, size, k)
    names = column_names(columns)
    with (
        open_meter("coreset", epsilon, delta, rho, ledger, share) as meter,
        open_session(data, domain, names, owners, meter) as session,
    ):
        summary = choose_coreset(session, side, size, k, power)
        return Coreset(summary, session.statement(), names)


def _few_dimensions(domain: Domain | None) -> Domain:
    domain = check_domain(domain)
    choose_method("rings", domain)
    return domain


def _points(session: Session, unit: Floats) -> PrivatePoints:
    points = session.domain.nearest_inside(session.domain.from_unit(unit))
    return PrivatePoints(points, statement=session.statement())
