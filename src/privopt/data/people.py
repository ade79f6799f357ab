"""Sources whose chunks hold whole people, for statistics that are no weighted sum of rows."""

from collections.abc import Sequence
from typing import Any, Protocol

from privopt.arrays import Ints
from privopt.data.blocks import People
from privopt.data.domains import Domain
from privopt.data.grouping import whole_people
from privopt.data.inputs import as_table, open_table
from privopt.errors import InputError

__all__ = ["People", "PeopleSource", "open_people"]


class PeopleSource(Protocol):
    """As Source, but a statistic's `add` is given People, and must bound what each one adds."""

    @property
    def domain(self) -> Domain: ...

    @property
    def whole(self) -> People | None:
        """Everybody in one chunk, or None if they are on disk or on other machines."""

    def total(self, statistic: Any) -> Ints: ...

    def fates(self) -> Ints: ...

    def close(self) -> None: ...


def open_people(
    data: Any, domain: Domain, columns: Sequence[str] | None, person: str
) -> PeopleSource:
    table, wanted = as_table(data, domain, columns, person)
    if table is None or wanted.person is None:
        raise InputError("Give a file or a data frame, and set person to the name of a column.")
    return open_table(table, wanted, whole_people)
