"""A release that answers any number of mean-distance queries.

Each line is a histogram for the linear-query mechanism, with the strategy for distances to nodes.
The directions are drawn publicly, and their number follows from the probe's noisy count.
"""

import math
from collections.abc import Collection
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from privopt.data.domains import Ball, Box, Domain
from privopt.data.formats.header import column_names
from privopt.data.inputs import Identifiers, Owners, Person, Unidentified, Unstated
from privopt.docstrings import documented
from privopt.errors import InputError, check_choice
from privopt.measure.probe import PROBE_SHARE
from privopt.measure.session import Session, open_session
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import MAX_SCALE, open_meter
from privopt.privacy.storage import FilePath
from privopt.query.distance.answers import Distances
from privopt.query.distance.lines import FEWEST_LINES, MOST_LINES, NODES, Lines
from privopt.query.distance.mechanism import LineCounts
from privopt.query.linear.design import Designer
from privopt.query.linear.mechanism import sensitivity
from privopt.query.linear.planning import choose, measure
from privopt.query.linear.workloads import as_workload

PURPOSE = "distances"
# The number of people counts for this much in the strategy, against one node's distances.
TOTAL_WEIGHT = 2.0


@documented()
def distances(
    data: Any,
    *,
    domain: Domain | None = None,
    metric: Literal["l1", "l2"] = "l2",
    columns: Collection[str] | None = None,
    person: Person = Unstated.PERSON,
    identifiers: Identifiers = None,
    unidentified: Unidentified = "refuse",
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Distances:
    """Release the people's mean distance to every point at once, in up to 4,096 dimensions.

    Parameters
    ----------
    {table}
    domain : Box or Ball
        Where the points may lie. It is public, so never derive it from the data.
    metric : {"l2", "l1"}, default "l2"
        "l2" is Euclidean distance, and "l1" is the sum of the distances along the axes.
    {columns}
    {people}
    {budget}

    Returns
    -------
    Distances
        A release that answers for any point.

    See Also
    --------
    privopt.coreset : For places on a map, or the distance to the nearest of several sites.

    Examples
    --------
    >>> points = np.random.default_rng(0).random((5000, 2))
    >>> release = po.query.distances(points, domain=po.Box([0, 0], [1, 1]), epsilon=1)
    >>> round(release.mean([0.5, 0.5]).value, 1)
    0.4
    """
    owners = Owners(person, identifiers, unidentified)
    if not isinstance(domain, Box | Ball):
        raise InputError(
            "Set domain to a public Box(lower, upper) or Ball(center, radius). For a Region, "
            "release a coreset and use its cost method."
        )
    check_choice("metric", metric, ("l1", "l2"))
    names, by_axis = column_names(columns), metric == "l1" or domain.dimension == 1
    with open_meter(PURPOSE, epsilon, delta, rho, ledger, share) as meter:
        copies = domain.dimension if by_axis else MOST_LINES
        strategy = choose(meter, [_designer()], copies)[0].strategy
        # Refused before anything is spent. MOST_LINES are within the sampler's range at any budget.
        scale = sensitivity([strategy], meter.norm, copies) * meter.deviation(1 - 2 * PROBE_SHARE)
        if by_axis and scale > MAX_SCALE:
            raise InputError(
                f"Spread over {copies:,} axes, this budget buys only noise. Use a larger budget or "
                "fewer columns."
            )
        with open_session(data, domain, names, owners, meter) as session:
            rng = meter.public_rng
            lines = Lines.axes(domain) if by_axis else Lines.sampled(domain, _count(session), rng)
            counts = session.total(LineCounts(lines))
        cells, deviation = measure(meter, PURPOSE, counts, [strategy])
        statement = session.statement(session.probe.unjudged())
        return Distances(
            domain.to_dict(), metric, lines, cells, strategy, deviation, statement=statement
        )


@lru_cache(maxsize=1)
def _designer() -> Designer:
    """A mean's error does not depend on the part of a query that is the same for everybody."""
    nodes = np.linspace(-1, 1, NODES)
    gaps = np.abs(nodes[:, None] - nodes)
    queries = np.vstack([gaps - gaps.mean(axis=1)[:, None], np.full(NODES, TOTAL_WEIGHT)])
    return Designer(as_workload(queries).factors[0])


def _count(session: Session) -> int:
    """The directions' relative error falls as 1 / √k, or in the plane as 1 / k².

    Under zCDP the noise does not depend on k, which need only make that error the smaller. Under
    pure ε it rises as √k, and the two are balanced.
    """
    meter, dimension = session.meter, session.domain.dimension
    signal = max(session.probe.people, 1) / meter.deviation(meter.remaining) / math.sqrt(dimension)
    if not meter.budget.pure:
        count = signal**2
    else:
        count = signal**0.4 if dimension == 2 else signal / 16
    return int(np.clip(count, FEWEST_LINES, MOST_LINES))
