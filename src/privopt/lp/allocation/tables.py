"""Agents' values from a table, with a column for each good or a row for each agent and good.

An agent's values come from their own rows alone, and rows with no identifier are nobody's.
"""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import scipy.sparse

from privopt.data.domains import MAX_DIMENSION
from privopt.data.inputs import Unstated
from privopt.data.schema import Label, Range, Schema
from privopt.data.sources.opening import as_table, read_rows, table_pieces
from privopt.data.sources.source import RawRows
from privopt.errors import InputError
from privopt.lp.allocation.agents import LARGEST_VALUE, Agents

VALUES = Range(0, LARGEST_VALUE)


def is_table(values: Any, person: object, good: str | None) -> bool:
    named = isinstance(person, str) or good is not None
    if scipy.sparse.issparse(values) or (isinstance(values, np.ndarray) and not values.dtype.names):
        if named or not isinstance(person, Unstated | None):
            raise InputError(
                "person and good name a table's columns. In an array each row is a different "
                "agent, so merge each agent's rows and leave them out."
            )
        return False
    return named or not isinstance(values, list | tuple)


@dataclass(frozen=True)
class Layout:
    """A `long` table's schema has the good and the value. Any other has each good's value."""

    schema: Schema
    person: str | None
    long: bool

    @classmethod
    def of(
        cls,
        goods: tuple[Label, ...] | None,
        n_goods: int,
        person: object,
        good: str | None,
        value: str,
    ) -> Self:
        if not isinstance(person, str) and (person is not None or good is not None):
            raise InputError(
                "Set person to the column that identifies an agent. If the table has a column for "
                "each good, and each row is a different agent, it may be None."
            )
        if good is not None:
            if len({good, value, person}) < 3:
                raise InputError("person, good and value must name three different columns.")
            return cls(Schema({good: goods or n_goods, value: VALUES}), person, long=True)
        if goods is None or n_goods > MAX_DIMENSION:
            raise InputError(
                f"For a table with a column for each good, up to {MAX_DIMENSION:,}, give "
                "capacities by column name, such as {'north': 500, 'south': 800}. For one with a "
                "row for each agent and good, set good and value to those columns' names."
            )
        return cls(Schema(dict.fromkeys(map(str, goods), VALUES)), person, long=False)

    def read(self, table: Any) -> RawRows:
        """Private. A blank or negative value is no mistake, so it becomes 0."""
        rows = read_rows(table, self.schema, None, self.person)
        cells = rows.values.astype(np.float64)
        values = cells[:, int(self.long) :]
        with np.errstate(invalid="ignore"):  # A signalling NaN would raise a warning.
            values[:] = np.where(values > 0, np.minimum(values, LARGEST_VALUE), 0)
        return replace(rows, values=cells)

    def agents(self, rows: RawRows) -> Agents:
        cells = rows.values
        people = np.arange(len(cells)) if rows.people is None else rows.people
        usable = people >= 0 if rows.has_text is None else (people >= 0) & ~rows.has_text
        if self.long:
            n_goods = len(self.schema.labels(self.schema.names[0]))
            at = np.flatnonzero(usable & np.isin(cells[:, 0], np.arange(n_goods)))
            goods, values = cells[at, 0].astype(np.int64), cells[at, 1]
        else:
            n_goods, (at, goods) = cells.shape[1], np.nonzero((cells > 0) & usable[:, None])
            values = cells[at, goods]
        pairs, places = np.unique(people[at] * n_goods + goods, return_inverse=True)
        largest = np.zeros(len(pairs))
        np.maximum.at(largest, places, values)
        shape = (len(cells) if rows.names is None else len(rows.names), n_goods)
        return Agents.of(scipy.sparse.coo_array((largest, np.divmod(pairs, n_goods)), shape=shape))

    def identifiers(self, table: Any, rows: RawRows) -> Any:
        """An Arrow array of each agent's identifier as first written, or else their row number."""
        import pyarrow as pa
        import pyarrow.compute as pc

        from privopt.data import parsing as cells

        if self.person is None:
            return pa.array(np.arange(len(rows.values)))
        with table_pieces(*as_table(table, self.schema, None, self.person)) as pieces:
            parts = [
                cells.simplified(part.columns.column(self.schema.dimension))
                for part in chain.from_iterable(pieces)
            ]
        spellings = pa.chunked_array(map(cells.identifiers, parts), pa.large_string())
        if len({part.type for part in parts}) != 1:
            parts = [part.cast(pa.large_string()) for part in parts] or [rows.names]
        return pa.concat_arrays(parts).take(pc.index_in(rows.names, spellings))
