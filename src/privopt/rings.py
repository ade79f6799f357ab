"""The parts of Feldman, Fiat, Kaplan and Nissim's private coresets, and two baselines.

Each part is a release of its own, and its request is checked before any data is read. The data, the
domain and the other keywords are as for `privopt.coreset`.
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
    """A weak ε-net for ε = `fraction`: about (2 / fraction)^d points.

    It meets every box that holds that part of the people, when half of them dwarf the noise.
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
    """More than k centres, whose cost is within a constant of the best k, plus an additive error.

    The same centres serve k-median and k-means.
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
    """A coreset of rings around a bicriteria approximation for k, for k-median and k-means.

    gamma: the width of a cell over its distance from its centre, from 0.01 to 1. By default each
        ring gets the finest that its people can fill, as with `coreset(method="rings")`.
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
    """A coreset for k sites, chosen by the exponential mechanism from all those on a tiny grid.

    objective: "median" or "means".
    side: the grid's points along each axis.
    size: the number of equally weighted points, which may coincide.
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
