"""The cells that linear queries are about, and the histogram of people in them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from operator import mul
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from privopt.data.formats.header import Names
from privopt.data.inputs import Owners
from privopt.data.schema import Schema, as_label, as_schema
from privopt.errors import InputError
from privopt.measure.session import open_session
from privopt.measure.statements import describe
from privopt.measure.tables import Tables
from privopt.numerics.arrays import Floats
from privopt.privacy.exact import Exact
from privopt.privacy.meter import Meter
from privopt.privacy.statement import Statement
from privopt.privacy.storage import FilePath
from privopt.query.linear.mechanism import as_array, histogram_shape, whole_counts
from privopt.query.linear.workloads import MAX_CELLS, cells_text, check_cells

ONE_COUNT = (
    "Adding or removing one person, who adds 1 to one cell of the histogram. "
    "The number of people is private too."
)

SchemaLike: TypeAlias = Schema | Mapping[str, Any] | FilePath

# For the docstrings of the calls that take a histogram or a query.
ENTRIES = {
    "histogram": """
        data : array, path, File or data frame
            A histogram: an array of whole counts, in which each person is counted once. Its shape
            is published, so the cells must not depend on the data. Give ``numpy.bincount`` a
            ``minlength``; a series such as ``value_counts()`` is refused. With `schema`, `data`
            is instead a table of people, and each person's rows weigh 1 in all.
        schema : Schema, dict or path, optional
            The table's public columns, which become the histogram's axes in order. Each is a list
            of labels, a number of codes or `~privopt.Bins`.
    """,
    "query": """
        query : array-like or dict
            A weight for each cell. With a schema, it may be a label or a list of labels for each
            of some columns, such as ``{"sex": "F", "age": range(65, 100)}``. The columns' names
            match whatever their case or spacing.
    """,
    "spans": """
        *spans : int or slice
            A cell's index or a slice of cells, for each axis in turn. Later axes are taken whole.
    """,
}


@dataclass(frozen=True)
class CellGrid:
    """The cells, which are public."""

    shape: tuple[int, ...]
    schema: Schema | None = None

    @classmethod
    def of(
        cls, data: Any, schema: SchemaLike | None, owners: Owners, most: int = MAX_CELLS
    ) -> Self:
        """Look at the shape of a histogram, and at nothing in a table."""
        if schema is not None:
            schema = as_schema(schema)
            check_cells(math.prod(schema.sizes), most)
            return cls(schema.sizes, schema)
        shape = histogram_shape(data, owners)
        check_cells(math.prod(shape), most)
        return cls(shape)

    def check_fits(self, shape: tuple[int, ...]) -> None:
        if not _alike(self.shape, shape):
            # A table's row count would be private, so a histogram's shape stays out.
            found = "" if self.schema is None else f", but the schema has {cells_text(self.shape)}"
            raise InputError(
                f"The queries are about {cells_text(shape)}{found}. Give a histogram of that "
                "shape, or a table with a schema whose columns have those sizes, in that order."
            )

    def read(self, data: Any, owners: Owners, meter: Meter) -> "Counted":
        """A table is probed first, which spends a little of the budget."""
        if self.schema is None:
            public = f"The histogram's {cells_text(self.shape)}, and the queries."
            statement = partial(meter.statement, protects=ONE_COUNT, public=(public,))
            return Counted(self, whole_counts(data), statement)
        with open_session(data, self.schema, None, owners, meter) as session:
            counts = session.total(Tables(self.shape, [tuple(range(len(self.shape)))]))
            rounding = session.measure_rounding()
        # Not the session's own method, which would keep the rows in memory.
        statement = partial(describe, meter, self.schema, owners, session.probe.findings, rounding)
        return Counted(self, counts, statement)

    def query(self, given: Any) -> Floats:
        """One weight for each cell, from an array or from {column: a label or a list of them}."""
        if isinstance(given, Mapping):
            return self._conjunction(given)
        weights = as_array(given.toarray() if hasattr(given, "toarray") else given)
        if weights.dtype.kind not in "biuf" or not (np.abs(weights, dtype=float) < 1e50).all():
            raise InputError("A query must hold a finite number for each cell.")
        if not _alike(self.shape, weights.shape):
            raise InputError(
                f"Give one query, with a weight for each of the {cells_text(self.shape)}."
            )
        return weights.astype(np.float64).ravel()

    def _conjunction(self, wanted: Mapping[str, Any]) -> Floats:
        if self.schema is None:
            raise InputError("A histogram has no named columns. Give one weight for each cell.")
        matches, names = np.ones(self.shape), Names(self.schema.names)
        for name, chosen in wanted.items():
            if (axis := names.find(str(name))) is None:
                raise InputError(f"There is no column {name!r}. Choose from {self.schema.names}.")
            labels = self.schema.labels(self.schema.names[axis])
            kept = np.zeros(len(labels), np.bool_)
            several = isinstance(chosen, list | tuple | set | range | np.ndarray)
            for label in map(as_label, chosen if several else [chosen]):
                if label not in labels:
                    raise InputError(
                        f"{name!r} has no label {label!r}. Give one such as {labels[0]!r}."
                    )
                kept[labels.index(label)] = True
            np.moveaxis(matches, axis, 0)[~kept] = 0
        return matches.ravel()


class Counted(NamedTuple):
    """A flat histogram, and what describes its release once the budget is spent."""

    grid: CellGrid
    counts: Exact
    statement: Callable[[], Statement]


def _alike(*shapes: tuple[int, ...]) -> bool:
    """An axis of one may be several neighbouring axes of the other, in row-major order."""
    one, other = ({1, *accumulate(sizes, mul)} for sizes in shapes)
    return max(one) == max(other) and 0 not in other and (one <= other or other <= one)
