"""Placing k centres among points, and finding their clusters' sizes, under one budget."""

from collections.abc import Collection
from typing import Any

from privopt.cluster.centers import Assignment, Centers
from privopt.cluster.methods import Builder, choose_method
from privopt.data.domains import Domain
from privopt.data.inputs import Owners
from privopt.measure.session import Session, open_session
from privopt.measure.sizes import ClusterSizes
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Noisy
from privopt.privacy.meter import Meter

# Of what the probe leaves, the part that counts the clusters. Under zCDP it adds 1.5% to the noise
# in the centres.
SIZES_PART = 0.03


def cluster_points(
    data: Any,
    domain: Domain,
    columns: Collection[str] | None,
    k: int,
    power: int,
    method: str,
    owners: Owners,
    meter: Meter,
) -> Centers:
    """Spend all that the meter has left."""
    builder = choose_method(method, domain)
    first = getattr(builder, "first_pass", None)
    with open_session(data, domain, columns, owners, meter, first=first) as session:
        if sized := getattr(builder, "sized_centers", None):
            centers, sizes = sized(session, k, power)
        else:
            centers, sizes = _place_and_count(builder, session, k, power)
    return Centers.of(Assignment(domain, session.columns, centers), sizes, session.statement())


def _place_and_count(
    builder: Builder, session: Session, k: int, power: int
) -> tuple[Floats, Noisy]:
    domain, meter = session.domain, session.meter
    with meter.portion((1 - SIZES_PART) * meter.remaining):
        centers = domain.nearest_inside(builder.centers(session, k, power))
    exact = session.total(ClusterSizes(domain, centers))
    return centers, meter.noisy("people nearest each centre", exact, share=meter.remaining)
