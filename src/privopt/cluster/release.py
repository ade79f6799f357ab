"""The private coreset: check the request, read the data once, and run a builder."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from privopt.cluster.coreset import Coreset
from privopt.cluster.methods import MethodName, choose_method
from privopt.data.domains import Domain
from privopt.data.formats.header import column_names
from privopt.data.inputs import Counting, Identifiers, Owners, Person, Unidentified, Unstated
from privopt.data.region import reading_in
from privopt.data.schema import check_domain
from privopt.data.zones import Zones
from privopt.docstrings import documented
from privopt.measure.groups import open_groups
from privopt.measure.session import open_session
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import open_meter
from privopt.privacy.storage import FilePath


@documented()
def coreset(
    data: Any,
    *,
    columns: Collection[str] | None = None,
    person: Person = Unstated.PERSON,
    identifiers: Identifiers = None,
    unidentified: Unidentified = "refuse",
    domain: Domain | None = None,
    crs: Any = None,
    zone: str | None = None,
    by: Mapping[str, Iterable[Any]] | None = None,
    weight: str | int | None = None,
    most: float | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
    method: MethodName = "auto",
) -> Coreset:
    """Release a private coreset: weighted points that stand in for the people.

    This is the only step that spends budget. The coreset can be published, and it answers any
    number of questions about sites at no further cost.

    Parameters
    ----------
    {table}
    {columns}
    {people}
    domain : Region, Zones, Box, Ball or Sphere
        Where the points may lie. It is public, so never derive it from the data.
    {crs}
    zone : str, optional
        With `Zones`, the column that names each row's zone. Without it, a row is in the zone that
        holds its coordinates, or else the nearest. Distances are from each zone's point.
    by : dict, optional
        The public labels of one or more columns, such as ``{"age_band": ["under 65", "65+"]}``.
        The groups cost nothing more. `Coreset.where` and `Coreset.breakdown` ask about them.
    weight : str or 1, optional
        A column of amounts to count in place of people, or 1 to count rows.
    most : float, optional
        With `weight`, the cap on each person's total. The noise grows in proportion to it.
    {budget}
    method : {"auto", "tree", "voronoi", "rings", "lsh"}, default "auto"
        The algorithm. "auto" takes the :doc:`tree </methods/tree>` up to three dimensions, and
        :doc:`Voronoi cells </methods/voronoi>` above.

    Returns
    -------
    Coreset
        The released points and weights.

    See Also
    --------
    KMeans : More accurate when you need one clustering, and know k.

    Examples
    --------
    >>> homes = np.random.default_rng(0).normal(0.5, 0.1, (5000, 2))
    >>> cs = po.coreset(homes, domain=po.Box([0, 0], [1, 1]), epsilon=1, delta=1e-6)
    >>> cs.solve(3).sites.shape
    (3, 2)
    """
    owners = Owners(person, identifiers, unidentified)
    domain = reading_in(domain if isinstance(domain, Zones) else check_domain(domain), crs)
    builder, names = choose_method(method, domain), column_names(columns)
    counting = Counting.parse(by, weight, most)
    if isinstance(domain, Zones) or zone is not None or counting != Counting.parse():
        from privopt.cluster.groups.build import check_request, summarise

        check_request(domain, counting, method)
        with (
            open_meter("coreset", epsilon, delta, rho, ledger, share) as meter,
            open_groups(data, domain, names, zone, counting, owners, meter) as groups,
        ):
            return Coreset(summarise(groups), groups.statement(), names)
    first = getattr(builder, "first_pass", None)
    with (
        open_meter("coreset", epsilon, delta, rho, ledger, share) as meter,
        open_session(data, domain, names, owners, meter, first=first) as session,
    ):
        return Coreset(builder.summarise(session), session.statement(), session.columns)
