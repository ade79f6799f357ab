"""Reading the table of a `Counts`.

Neighbours differ by one person with all their rows. That moves n capped sums by at most
1 + n / UNIT of the cap in L1, as measure/capping.py proves. The probe and the count of people over
the cap are charged here, and the sums go only to the noise in lp/mechanism.py.
"""

from collections.abc import Sequence, Set
from contextlib import AbstractContextManager, closing
from typing import Any, TypeAlias

import numpy as np

from privopt.data.schema import Schema
from privopt.data.sources.people import PeopleSource, open_grouped
from privopt.data.sources.source import Source
from privopt.errors import InputError
from privopt.lp.parts import Counts
from privopt.measure import capping
from privopt.measure.probe import PROBE_SHARE, run_probe
from privopt.measure.statements import LAYOUT, identifier_rules, protects, row_rules
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.meter import UNIT, Meter
from privopt.privacy.unsealing import unsealed

OpenTable: TypeAlias = PeopleSource | Source
# The labels of one column, or how many codes it has.
Axis: TypeAlias = Sequence[Any] | int


class CountedTable:
    """Making one checks the public arguments. The table is opened once the budget is settled.

    axes: one for each column of `by`. positions: where each sum lies along each of them.
    remedy: what to say if `by` does not name that many columns.
    """

    def __init__(
        self, counts: Counts, axes: Sequence[Axis], positions: Sequence[Ints], remedy: str
    ) -> None:
        by = ["place", "variable"][: len(axes)]
        if counts.by is not None or not isinstance(counts.data, np.ndarray | list | tuple):
            given = () if counts.by is None else counts.by
            by = [given] if isinstance(given, str) else list(given)
            if len(by) > 1 and isinstance(given, Set):
                raise InputError("A set has no order. Give the columns of by as a list.")
        if len(set(by) - {counts.amount}) != len(axes) or len(by) != len(axes):
            raise InputError(remedy)
        self._counts, self.by, self.most = counts, tuple(by), float(counts.most or 1)
        self.scale, self.offset = counts.scale, counts.offset
        amount = {} if counts.amount is None else {counts.amount: capping.amount_range(self.most)}
        self._schema = Schema({**dict(zip(by, axes, strict=True)), **amount})
        sizes = tuple(axis if isinstance(axis, int) else len(axis) for axis in axes)
        cells, self._order = np.unique(np.ravel_multi_index(positions, sizes), return_inverse=True)
        self._capped = capping.CappedSums(cells, sizes, self.most)
        self._cap_binds = counts.owners.identified or counts.amount is not None or self.most < 1
        cap = [f"each person's total capped at {self.most:g}"] * self._cap_binds
        self.clipping = (*cap, "only usable rows with a known label counted")
        self.protects, self.public = protects(counts.owners), (repr(self._schema), LAYOUT)
        people = identifier_rules(counts.owners)
        self.rules = capping.cap_rule(self.most), *people, *row_rules(self._schema)
        self.findings: tuple[str, ...] = ()

    def opened(self) -> AbstractContextManager[OpenTable]:
        """The gate runs here, so a refusal costs nothing."""
        return closing(open_grouped(self._counts.data, self._schema, None, self._counts.owners))

    def sums(self, source: OpenTable, meter: Meter, share: float) -> Floats:
        """Exact, in units of `most`. The findings take their usual part of `share`, now."""
        probe = run_probe(source, meter, PROBE_SHARE * share)
        # The sums are far more precise than the probe, so say how many bad rows it could miss.
        self.findings = probe.recounted(probe.people, 0).findings
        sums, over = self._capped.seal(source.total(self._capped))
        if self._cap_binds:
            capped = self._capped.findings(over, meter, capping.FINDING_SHARE * share)
            self.findings = (*capped, *self.findings)
        return unsealed(sums)[self._order] / UNIT
