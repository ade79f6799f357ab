"""The private histogram behind linear queries: given as counts, or counted from a table.

Either way it is in fixed point, and adding or removing a person moves it by at most UNIT in L1,
with all cells moving the same way.
"""

import math
import os
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import accumulate
from operator import mul
from typing import Any, Self, TypeAlias

import numpy as np

from privopt.data.formats.header import Names
from privopt.data.inputs import Person, Unstated
from privopt.data.schema import Schema, as_schema
from privopt.data.sources.source import Chunk
from privopt.errors import InputError
from privopt.measure.legacy import begin
from privopt.measure.statements import describe
from privopt.measure.statistic import add_at
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.meter import UNIT, Meter
from privopt.privacy.statement import Statement
from privopt.privacy.storage import FilePath
from privopt.query.linear.workloads import MAX_CELLS, cells_text, check_cells

# Measurements hold a person as 2^28, and need one more bit for their noise.
MAX_PEOPLE = 2**34
ONE_COUNT = (
    "Adding or removing one person, who adds 1 to one cell of the histogram. "
    "The number of people is private too."
)

SchemaLike: TypeAlias = Schema | Mapping[str, Any] | FilePath


@dataclass(frozen=True)
class Layout:
    """The cells, and how people are counted in them. All of it is public."""

    shape: tuple[int, ...]
    schema: Schema | None = None
    person: Person = None

    @classmethod
    def of(
        cls, data: Any, schema: SchemaLike | None, person: Person, most: int = MAX_CELLS
    ) -> Self:
        """Look at the shape of a histogram, and at nothing in a table."""
        if schema is not None:
            schema = as_schema(schema)
            check_cells(math.prod(schema.sizes), most)
            return cls(schema.sizes, schema, person)
        if isinstance(data, str | os.PathLike | Mapping) or not isinstance(person, Unstated | None):
            raise InputError(
                "Without a schema, the data is a histogram: an array of counts in which each "
                "person is counted once. For a table of people, set schema and person."
            )
        # A frame's rows are likely to be people, and value_counts has only the cells with somebody
        # in them, in order of size. Either way the shape would be private.
        if hasattr(data, "columns") or hasattr(data, "iloc"):
            raise InputError(
                "For a frame or a series of people, set schema and person. If it holds counts, in "
                "cells whose number and order do not depend on the data, give it as a NumPy array."
            )
        shape = _numbers(data).shape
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

    def read(self, data: Any, meter: Meter) -> "Counted":
        """A table is probed first, which spends a little of the budget."""
        if self.schema is None:
            return Counted(whole_counts(data).ravel() * UNIT, self, ())
        run = begin(data, self.schema, None, self.person, meter)
        # The identifiers themselves are private, and are not kept.
        person: Person = self.person if isinstance(self.person, str | Unstated | None) else []
        layout = Layout(self.shape, self.schema, person)
        with closing(run.source) as source:
            return Counted(source.total(_Count(self.shape)), layout, run.probe.findings)

    def query(self, given: Any) -> Floats:
        """One weight for each cell, from an array or from {column: a label or a list of them}."""
        if isinstance(given, Mapping):
            return self._conjunction(given)
        weights = _array(given.toarray() if hasattr(given, "toarray") else given)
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
            for label in chosen if several else [chosen]:
                if label not in labels:
                    raise InputError(
                        f"{name!r} has no label {label!r}. Give one such as {labels[0]!r}."
                    )
                kept[labels.index(label)] = True
            np.moveaxis(matches, axis, 0)[~kept] = 0
        return matches.ravel()


@dataclass(frozen=True, repr=False)
class Counted:
    """`counts` is flat, exact and private."""

    counts: Ints
    layout: Layout
    findings: tuple[str, ...]

    def statement(self, meter: Meter) -> Statement:
        layout = self.layout
        if layout.schema is not None:
            return describe(meter, layout.schema, layout.person, self.findings)
        public = f"The histogram's {cells_text(layout.shape)}, and the queries."
        return meter.statement(protects=ONE_COUNT, public=(public,))


def whole_counts(data: Any) -> Ints:
    """Two neighbours within the limit both pass or both fail, so a refusal reveals nobody."""
    counts = _numbers(data).astype(np.float64)
    valid = (counts >= 0) & (counts < MAX_PEOPLE) & (counts == np.floor(counts))
    if not valid.all() or counts.sum() >= MAX_PEOPLE:
        raise InputError(
            f"Counts must be whole numbers from 0, adding up to less than {MAX_PEOPLE:,}. "
            "Count each person once, and do not weight or normalise the counts."
        )
    return counts.astype(np.int64)


def _alike(*shapes: tuple[int, ...]) -> bool:
    """An axis of one may be several neighbouring axes of the other, in row-major order."""
    one, other = ({1, *accumulate(sizes, mul)} for sizes in shapes)
    return max(one) == max(other) and 0 not in other and (one <= other or other <= one)


def _array(given: Any) -> Any:
    try:
        return np.atleast_1d(given)
    except ValueError:
        raise InputError("The rows of a histogram or a query must have equal lengths.") from None


def _numbers(data: Any) -> Any:
    counts = _array(data)
    if counts.dtype.kind not in "biuf" or not counts.size or np.ma.is_masked(counts):
        raise InputError(
            "A histogram is an array of counts, with one for each cell. For a table of people, "
            "set schema and person."
        )
    return counts


@dataclass(frozen=True)
class _Count:
    sizes: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return (math.prod(self.sizes),)

    def add(self, chunk: Chunk, totals: Ints) -> None:
        places = np.zeros(len(chunk.weights), np.int64)
        for codes, size in zip(chunk.columns, self.sizes, strict=True):
            places = places * size + codes.astype(np.int64)
        add_at(totals, places, chunk.weights)
