"""Sources whose chunks hold whole people, for statistics that are no weighted sum of rows."""

from collections.abc import Collection
from typing import Any, Protocol

import numpy as np

from privopt.data.domains import Domain
from privopt.data.inputs import Owners
from privopt.data.sources.blocks import People
from privopt.data.sources.grouping import whole_people
from privopt.data.sources.opening import (
    as_table,
    gather_vocabularies,
    open_source,
    open_table,
    read_rows,
)
from privopt.data.sources.source import Headcount, MemorySource, RawRows, Source, clean, usable
from privopt.errors import InputError
from privopt.numerics.arrays import Ints

__all__ = ["People", "PeopleSource", "grouped_in_memory", "open_grouped", "open_people"]


class PeopleSource(Protocol):
    """As Source, but a statistic's `add` is given People, and must bound what each one adds."""

    @property
    def domain(self) -> Domain: ...

    @property
    def whole(self) -> People | None:
        """Everybody in one chunk, or None if they are on disk or on other machines."""

    def total(self, statistic: Any) -> Ints: ...

    def statuses(self) -> Ints: ...

    def close(self) -> None: ...


def open_people(
    data: Any, domain: Domain, columns: Collection[str] | None, owners: Owners
) -> PeopleSource:
    table, wanted = as_table(data, domain, columns, owners)
    if wanted.person is None:
        raise InputError("Give a file or a data frame, and set person to the name of a column.")
    gather_vocabularies(table, domain)
    return open_table(table, wanted, owners, whole_people)


def open_grouped(
    data: Any, domain: Domain, columns: Collection[str] | None, owners: Owners
) -> PeopleSource | Source:
    """Any input. A statistic is given People, or Chunks if each row is a different person."""
    if not owners.identified:
        return open_source(data, domain, columns, owners)
    if owners.column is not None:
        return open_people(data, domain, columns, owners)
    return grouped_in_memory(read_rows(data, domain, columns, owners), domain)


def grouped_in_memory(rows: RawRows, domain: Domain) -> PeopleSource | Source:
    """As `open_grouped`, for rows that have been read."""
    return MemorySource(rows, domain) if rows.people is None else _PeopleInMemory(rows, domain)


class _PeopleInMemory:
    """Rows that came with an array of their identifiers."""

    def __init__(self, rows: RawRows, domain: Domain) -> None:
        assert rows.people is not None
        columns, statuses = clean(domain, rows.values, rows.has_text, rows.people < 0)
        headcount, kept = Headcount(), usable(statuses)
        headcount.add(rows.people, statuses)
        self.domain, self._statuses = domain, headcount.tally(rows.people, statuses)
        self.whole = People(columns[:, kept], rows.people[kept], rows.names)

    def total(self, statistic: Any) -> Ints:
        totals = np.zeros(statistic.shape, np.int64)
        statistic.add(self.whole, totals)
        return totals

    def statuses(self) -> Ints:
        return self._statuses.copy()

    def close(self) -> None:
        """It holds nothing but memory."""
