"""Placing k centres among points, and finding their clusters' sizes, under one budget."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any

from privopt.cluster.centers import Assignment, Centers
from privopt.cluster.methods import choose_method
from privopt.data.domains import Domain
from privopt.data.formats.header import column_names
from privopt.data.inputs import Owners, kind_of
from privopt.errors import InputError
from privopt.measure.session import Session, open_session
from privopt.measure.sizes import ClusterSizes
from privopt.measure.views import read_points
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Noisy
from privopt.numerics.nearest import snapped
from privopt.privacy.meter import Meter

# Of what the probe leaves, the part that counts the clusters. Under zCDP it adds 1.5% to the noise
# in the centres.
SIZES_PART = 0.03
# Each round assigns every example, so a longer list is thinned evenly.
MOST_EXAMPLES = 50_000
NO_EXAMPLES = (
    "public examples help only the default method, in a Box, Ball or Sphere of more than three "
    "dimensions. Leave public out."
)


def cluster_points(
    data: Any,
    domain: Domain,
    columns: Collection[str] | None,
    k: int,
    power: int,
    method: str,
    owners: Owners,
    meter: Meter,
    public: Any = None,
) -> Centers:
    """Spend all that the meter has left."""
    builder = choose_method(method, domain)
    given: dict[str, Any] = {}
    if public is not None:
        if not getattr(builder, "TAKES_EXAMPLES", False):
            raise InputError(NO_EXAMPLES)
        given["examples"] = _examples(public, domain, column_names(columns))
    first = getattr(builder, "first_pass", None)
    with open_session(data, domain, columns, owners, meter, first=first) as session:
        if sized := getattr(builder, "sized_centers", None):
            centers, sizes = sized(session, k, power)
        else:
            centers, sizes = _place_and_count(partial(builder.centers, **given), session, k, power)
    statement = session.statement()
    if given:
        examples = f"The {len(given['examples']):,} examples that guided the centres."
        statement = replace(statement, public=(*statement.public, examples))
    return Centers.of(Assignment(domain, session.columns, centers), sizes, statement)


def _examples(public: Any, domain: Domain, columns: tuple[str, ...] | None) -> Floats:
    """Public rows in unit coordinates, by the same rules as the people's."""
    try:
        rows, usable = read_points(public, domain, None if kind_of(public) == "array" else columns)
    except InputError as error:
        raise InputError(f"public must be laid out like the data. {error}") from None
    if 2 * usable.sum() <= len(rows):
        raise InputError("public is empty, or mostly not numbers. Lay it out like the data.")
    return domain.to_unit(rows[usable][:: -(-usable.sum() // MOST_EXAMPLES)])


def _place_and_count(
    place: Callable[[Session, int, int], Floats], session: Session, k: int, power: int
) -> tuple[Floats, Noisy]:
    domain, meter = session.domain, session.meter
    with meter.portion((1 - SIZES_PART) * meter.remaining):
        centers = snapped(domain.nearest_inside(place(session, k, power)))
    exact = session.total(ClusterSizes(domain, centers))
    return centers, meter.noisy("people nearest each centre", exact, share=meter.remaining)
