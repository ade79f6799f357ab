"""The arguments that every part of a published construction takes, and the run that they open."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from typing import Any, TypedDict

from privopt.data.domains import Domain
from privopt.data.formats.header import column_names
from privopt.data.inputs import Person, Unstated
from privopt.measure.legacy import Run, begin
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import open_meter
from privopt.privacy.storage import FilePath


class Request(TypedDict, total=False):
    """Each is as for `coreset`."""

    columns: Collection[str] | None
    person: Person
    epsilon: float | None
    delta: float | None
    rho: float | None
    ledger: Ledger | FilePath | None
    share: float | None


@contextmanager
def open_run(purpose: str, data: Any, domain: Domain, request: Request) -> Iterator[Run]:
    """Check the request, open a meter for its budget, then read and probe the data."""
    if unknown := sorted(request.keys() - Request.__optional_keys__):
        raise TypeError(f"There is no argument {unknown[0]!r}.")
    budget: dict[str, Any] = dict(request)
    columns = column_names(budget.pop("columns", None))
    person = budget.pop("person", Unstated.PERSON)
    with open_meter(purpose, **budget) as meter:
        run = begin(data, domain, columns, person, meter)
        with closing(run.source):
            yield run
