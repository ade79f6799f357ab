"""Counting a program's private numbers from a table of people.

Each row adds at most its weight to one count, so one person moves the counts by at most UNIT in
every norm (data/source.py).
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from privopt.arrays import Floats, Ints
from privopt.data.opening import PERSON_RULES, Run, begin
from privopt.data.schema import Range, Schema
from privopt.data.source import Chunk
from privopt.errors import InputError
from privopt.lp.parts import Counts
from privopt.lp.program import Names
from privopt.privacy.meter import UNIT, Meter
from privopt.privacy.statement import Statement

# Floats hold fixed-point counts exactly up to here, so larger ones are cut down to it.
MAX_COUNT = 2**53 // UNIT


@dataclass(frozen=True)
class Axis:
    """The rows or the variables of a program, and where each private number is among them."""

    names: Names
    size: int
    places: Ints


@dataclass(frozen=True)
class _Tally:
    """`keys` are the sorted places, in an array of shape `sizes`, that are counted."""

    keys: Ints
    sizes: tuple[int, ...]
    most: float

    @property
    def shape(self) -> tuple[int, ...]:
        return self.keys.shape

    def add(self, chunk: Chunk, totals: Ints) -> None:
        codes, amounts = np.split(chunk.columns, [len(self.sizes)])
        keys = np.ravel_multi_index(tuple(codes.astype(np.int64)), self.sizes, mode="clip")
        at = np.searchsorted(self.keys[:-1], keys)
        parts = np.floor(UNIT * ((amounts[0] if len(amounts) else 1.0) / self.most))
        added = np.minimum(parts, chunk.weights).astype(np.int64)
        np.add.at(totals, at, np.where(self.keys[at] == keys, added, 0))


class Counter:
    """Checks the public arguments when it is made, and opens the table only in `count`."""

    def __init__(self, counts: Counts, axes: Sequence[Axis]) -> None:
        self._counts, self._axes = counts, axes
        self.most = float(counts.most or 1)
        by = [counts.by] if isinstance(counts.by, str) else list(counts.by or ())
        if counts.by is None and isinstance(counts.data, np.ndarray | list | tuple):
            by = ["place", "variable"][: len(axes)]
        if len(set(by) - {counts.amount}) != len(axes) or len(by) != len(axes):
            raise InputError(
                "Set by to the table's column that names the row or variable to count in, "
                "or for coefficients to two columns: the row, then the variable."
            )
        labels = {name: axis.names or axis.size for name, axis in zip(by, axes, strict=True)}
        amount = {} if counts.amount is None else {counts.amount: Range(0, self.most)}
        self._schema = Schema({**labels, **amount})
        self._run: Run | None = None

    def count(self, meter: Meter) -> Floats:
        """Exact counts, in units of `most`. The probe is charged first."""
        self._run = begin(self._counts.data, self._schema, None, self._counts.person, meter)
        sizes = tuple(axis.size for axis in self._axes)
        places = np.ravel_multi_index(tuple(axis.places for axis in self._axes), sizes)
        keys, order = np.unique(places, return_inverse=True)
        with closing(self._run.source) as source:
            totals = source.total(_Tally(keys, sizes, self.most))
        return np.minimum(totals[order], MAX_COUNT * UNIT) / UNIT

    def statement(self, public: tuple[str, ...]) -> Statement:
        assert self._run is not None
        statement = self._run.statement()
        limit = f"A person adds at most {self.most:g} in all: that limit is split over their rows."
        rules = (limit, *(rule for rule in statement.rules if rule != PERSON_RULES[0]))
        return replace(statement, public=(*public, *statement.public), rules=rules)
