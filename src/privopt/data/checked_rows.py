"""Whole rows as `check` reads them: with exact counts of each column's strays. Not private."""

from typing import Any

import numpy as np

from privopt.data.causes import UNCLEAR, remedy
from privopt.data.domains import RowStatus
from privopt.data.public.display import label_text
from privopt.data.schema import Column, Labels, Numeric
from privopt.data.whole_rows import (
    BLANK_MARK,
    FAR,
    OTHER_MARK,
    UNCLEAR_MARK,
    Extra,
    WholeRows,
    extra_labels,
    listed_size,
)
from privopt.numerics.arrays import Bytes, Floats, Ints

UNCLEAR_CELLS = "unclear, like 1,234"
# A row has the last of its cells' statuses. Here none of them means that it is dropped.
STATUSES = {
    Extra.ABOVE: RowStatus.CLIPPED,
    Extra.BELOW: RowStatus.CLIPPED,
    Extra.BLANK: RowStatus.BLANK,
    Extra.OTHER: RowStatus.TEXT,
    Extra.UNCLEAR: RowStatus.TEXT,
}


class CheckedRows(WholeRows):
    """It counts every cell that it cleans."""

    def __init__(self, columns: Any) -> None:
        super().__init__(columns)
        self._tally = np.zeros((len(self.names), len(Extra) + 1), np.int64)

    def mark(self, columns: Floats) -> Bytes:
        statuses = super().mark(columns)
        by_extra = np.array([*map(STATUSES.__getitem__, Extra), RowStatus.USABLE], np.uint8)
        for tally, kind, cells in zip(self._tally, self.columns.values(), columns, strict=True):
            extras = _extras(kind, cells)
            tally += np.bincount(extras, minlength=len(tally))
            np.maximum(statuses, by_extra[extras], out=statuses)
        return statuses

    def strays(self) -> dict[str, dict[str, int]]:
        """Each column's cells so far that are blank, not listed or out of bounds."""
        found = {}
        for (name, kind), tally in zip(self.columns.items(), self._tally.tolist(), strict=True):
            names = {extra: label_text(label) for extra, label in extra_labels(kind).items()}
            names[Extra.UNCLEAR] = UNCLEAR_CELLS
            if counts := {text: tally[extra] for extra, text in names.items() if tally[extra]}:
                found[name] = counts
        return found

    def faults(self, least: int = 1) -> list[str]:
        """What would stop a release, or leave it with nothing to say of a column.

        least: the fewest cells that do not fit for that to be so.
        """
        found = []
        for (name, kind), tally in zip(self.columns.items(), self._tally, strict=True):
            misfit = max(Extra.OTHER, Extra.ABOVE, Extra.BELOW, key=tally.__getitem__)
            if tally[Extra.UNCLEAR]:
                found.append(f"{name!r} has numbers that could mean two things. {UNCLEAR}")
            elif tally[misfit] >= least and not tally[-1]:
                found.append(f"No cell of {name!r} fits. {remedy(kind, misfit)}")
        return found


def _extras(kind: Column, cells: Floats) -> Ints:
    """Each cleaned cell's Extra, or one more than the last if it fits."""
    if isinstance(kind, Labels):
        return np.where(cells == 0, Extra.BLANK, len(Extra))
    if not isinstance(kind, Numeric):
        past = cells.astype(np.int64) - listed_size(kind)
        return np.where(past < 0, len(Extra), past)
    cases = {
        Extra.BELOW: cells < kind.low,
        Extra.ABOVE: (cells > kind.high) & (cells <= FAR),
        Extra.BLANK: cells == BLANK_MARK,
        Extra.OTHER: cells == OTHER_MARK,
        Extra.UNCLEAR: cells == UNCLEAR_MARK,
    }
    return np.select([*cases.values()], [*cases], len(Extra))
