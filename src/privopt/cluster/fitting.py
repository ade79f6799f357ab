"""Placing k centres among points or rows, and finding their clusters' sizes, under one budget."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from privopt.cluster.centers import Assignment, Centers
from privopt.cluster.methods import choose_method
from privopt.data.domains import Domain
from privopt.data.formats.header import column_names
from privopt.data.inputs import Owners, kind_of
from privopt.data.region import reading_in
from privopt.data.schema import Schema, as_schema, check_domain
from privopt.errors import InputError
from privopt.measure.session import Session, open_session
from privopt.measure.sizes import ClusterSizes
from privopt.measure.views import read_points
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Noisy
from privopt.numerics.nearest import snapped
from privopt.privacy.meter import Meter, open_meter
from privopt.siting.search.problem import check_site_count

if TYPE_CHECKING:
    from privopt.cluster.tables.clusters import Clusters

# Of what the probe leaves, the part that counts the clusters. Under zCDP it adds 1.5% to the noise
# in the centres.
SIZES_PART = 0.03
# Each round assigns every example, so a longer list is thinned evenly.
MOST_EXAMPLES = 50_000
NO_EXAMPLES = (
    "public examples help only the default method, in a Box, Ball or Sphere of more than three "
    "dimensions. Leave public out."
)


def release_clusters(
    data: Any,
    k: int,
    power: int,
    domain: Domain,
    columns: Collection[str] | None,
    owners: Owners,
    public: Any,
    **budget: Any,
) -> "Centers | Clusters":
    """What an estimator's `describe` gives, without the time that importing scikit-learn takes."""
    purpose = f"{'KMeans' if power == 2 else 'KMedian'} with k={check_site_count('k', k)}"
    with open_meter(purpose, **budget) as meter:
        return find_clusters(data, domain, columns, None, k, power, "auto", owners, meter, public)


def find_clusters(
    data: Any,
    domain: Any,
    columns: Collection[str] | None,
    crs: Any,
    k: int,
    power: int,
    method: str,
    owners: Owners,
    meter: Meter,
    public: Any,
) -> "Centers | Clusters":
    """Spend all that the meter has left, on points or on a table with a schema."""
    if not isinstance(domain, Schema | Mapping):
        domain = reading_in(check_domain(domain), crs)
        return _cluster_points(data, domain, columns, k, power, method, owners, meter, public)
    from privopt.cluster.tables.release import cluster_table

    schema = as_schema(domain)
    if public is not None:
        raise InputError(NO_EXAMPLES)
    names = column_names(columns) or schema.names
    schema = reading_in(schema, crs).select(names)  # type: ignore[attr-defined]
    return cluster_table(data, schema, k, power, method, owners, meter)


def _cluster_points(
    data: Any,
    domain: Domain,
    columns: Collection[str] | None,
    k: int,
    power: int,
    method: str,
    owners: Owners,
    meter: Meter,
    public: Any,
) -> Centers:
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
