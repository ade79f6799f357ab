"""Counting a program's private numbers from a table of people.

They are sums with a cap on each person's total, whose sensitivity is proved in
measure/capping.py.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from privopt.data.inputs import Unstated
from privopt.data.schema import Schema
from privopt.data.sources.people import open_grouped
from privopt.errors import InputError
from privopt.lp.parts import Counts
from privopt.lp.program import Names
from privopt.measure.capping import CappedSums, amount_range, cap_rule
from privopt.measure.probe import run_probe
from privopt.measure.statements import PERSON_RULES, describe
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.meter import UNIT, Meter
from privopt.privacy.statement import Statement


@dataclass(frozen=True)
class Axis:
    """The rows or the variables of a program, and where each private number is among them."""

    names: Names
    size: int
    places: Ints


@dataclass(frozen=True)
class _Locator:
    """`keys` are the sorted places, in an array of shape `sizes`, that are counted."""

    keys: Ints
    sizes: tuple[int, ...]

    def __call__(self, columns: Floats) -> tuple[Ints, Floats]:
        codes, amounts = np.split(columns, [len(self.sizes)])
        keys = np.ravel_multi_index(tuple(codes.astype(np.int64)), self.sizes, mode="clip")
        at = np.searchsorted(self.keys[:-1], keys)
        cells = np.where(self.keys[at] == keys, at, -1)
        return cells, amounts[0] if len(amounts) else np.ones(len(keys))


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
        amount = {} if counts.amount is None else {counts.amount: amount_range(self.most)}
        self._schema = Schema({**labels, **amount})
        self._findings: tuple[str, ...] = ()
        single = isinstance(counts.person, Unstated | None) and counts.amount is None
        self.can_bind = not single or self.most < 1

    def count(self, meter: Meter) -> Floats:
        """Exact counts, in units of `most`. The findings are charged first."""
        counts, sizes = self._counts, tuple(axis.size for axis in self._axes)
        places = np.ravel_multi_index(tuple(axis.places for axis in self._axes), sizes)
        keys, order = np.unique(places, return_inverse=True)
        capped = CappedSums(len(keys), self.most, _Locator(keys, sizes))
        with closing(open_grouped(counts.data, self._schema, None, counts.person)) as source:
            self._findings = run_probe(source, meter).findings
            totals = source.total(capped)
        if self.can_bind:
            self._findings = (*capped.findings(totals, meter), *self._findings)
        return capped.sums(totals)[order] / UNIT

    def statement(self, meter: Meter, public: tuple[str, ...]) -> Statement:
        statement = describe(meter, self._schema, self._counts.person, self._findings)
        others = (rule for rule in statement.rules if rule != PERSON_RULES[0])
        rules = (cap_rule(self.most), *others)
        return replace(statement, public=(*public, *statement.public), rules=rules)
