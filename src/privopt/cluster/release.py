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
from privopt.measure.groups import open_groups
from privopt.measure.session import open_session
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import open_meter
from privopt.privacy.storage import FilePath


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
    """Release a private coreset, which answers any number of questions at no further cost.

    data: an (n, d) array, a data frame, or the path of a file.
    columns: the coordinate columns of a frame or file, in the domain's order.
    person: the column that identifies a person, or an array of each row's identifier, or None if
        each row is a different person.
    identifiers: whether spellings such as k7Q and K7q are two people ("exact") or one ("folded").
        By default, an input that has both is refused.
    unidentified: "drop" accepts any number of rows with no usable identifier, and leaves them out.
        By default, more than about 1% of them are refused.
    domain: a public Region, Zones, Box or Ball. Never derive it from the data.
    crs: the coordinate system of data that declares none and is not in degrees: "EPSG:2263".
    zone: with Zones, the column that names each row's zone. Without it, a row is in the zone that
        holds its coordinates, or else the nearest. Distances are from each zone's point.
    by: the public labels of one or more columns, as in {"age_band": ["under 65", "65+"]}. The
        groups cost nothing more, and `where` and `breakdown` ask about them.
    weight: a column of amounts to count in place of people, or 1 to count rows.
    most: with `weight`, the cap on each person's total. The noise is in proportion to it.
    epsilon, delta, rho: the budget. Give epsilon with delta, epsilon alone for pure DP, or rho.
    ledger: a Ledger, or its path, to charge. A release that it cannot afford is refused.
    share: the part of the ledger's total to spend, in place of epsilon or rho.
    method: the builder. "auto" chooses by the number of dimensions.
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
