"""The private coreset: check the request, read the data once, and run a builder."""

from collections.abc import Collection
from typing import Any

from privopt.cluster.coreset import Coreset
from privopt.cluster.methods import MethodName, choose_method
from privopt.data.domains import Domain
from privopt.data.formats.header import column_names
from privopt.data.inputs import Identifiers, Owners, Person, Unidentified, Unstated
from privopt.data.region import reading_in
from privopt.data.schema import check_domain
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
    domain: a public Region, Box or Ball. Never derive it from the data.
    crs: for a Region, the coordinate system of data that declares none, such as "EPSG:2263".
    epsilon, delta, rho: the budget. Give epsilon with delta, epsilon alone for pure DP, or rho.
    ledger: a Ledger, or its path, to charge. A release that it cannot afford is refused.
    share: the part of the ledger's total to spend, in place of epsilon or rho.
    method: the builder. "auto" chooses by the number of dimensions.
    """
    owners = Owners(person, identifiers, unidentified)
    domain = reading_in(check_domain(domain), crs)
    builder, names = choose_method(method, domain), column_names(columns)
    first = getattr(builder, "first_pass", None)
    with (
        open_meter("coreset", epsilon, delta, rho, ledger, share) as meter,
        open_session(data, domain, names, owners, meter, first=first) as session,
    ):
        return Coreset(builder.summarise(session), session.statement(), names)
