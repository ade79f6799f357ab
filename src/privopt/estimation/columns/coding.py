"""From a schema's columns to codes: the bins and labels that a release uses, and its findings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from privopt.data.binning import Binning
from privopt.data.causes import remedy
from privopt.data.schema import Bins, Column, Dates, Label, Labels, Numeric, Range
from privopt.data.whole_rows import OTHER, Extra, extra_labels, listed_size
from privopt.estimation.columns.distributions import Distribution, find_distributions
from privopt.measure.codes import Coding, Layout, Slots, checked_extras
from privopt.measure.columns import TableSession
from privopt.measure.probe import STANDS_OUT, percent
from privopt.numerics.arrays import Floats, Ints

# The most of a budget that finding bins may take, if every column needs them.
BINS_SHARE = 0.3
# In people. However low the noise, less than this is only rounding.
LEAST_SEEN = 0.01


@dataclass(frozen=True)
class Codes:
    """One column's codes: its labels or bins, and then these `extras`."""

    kind: Column
    binning: Binning | None = None
    extras: tuple[Extra, ...] = ()

    @classmethod
    def of(cls, kind: Column, whole: bool = False) -> "Codes":
        """For a column whose labels or bins are listed."""
        return cls(kind, Binning.of(kind, whole) if isinstance(kind, Bins) else None)

    @property
    def listed(self) -> int:
        return listed_size(self.kind) if self.binning is None else self.binning.size

    @property
    def size(self) -> int:
        return self.listed + len(self.extras)

    @property
    def labels(self) -> Sequence[Label]:
        kind, names = self.kind, extra_labels(self.kind)
        if self.binning is not None and isinstance(kind, Numeric):
            own: Sequence[Label] = self.binning.labels(kind)
        else:
            own = kind if isinstance(kind, tuple) else range(self.listed)
        return (*own, *(names[extra] for extra in self.extras)) if self.extras else own

    def slots(self, axis: int) -> Slots:
        return Slots.of(axis, self.kind, None if self.binning is None else self.binning.edges)

    def seen_extras(self, counts: Floats, deviation: float, laplace: bool) -> dict[Extra, float]:
        """Those that stand out, given the noisy count of each code."""
        least = max(STANDS_OUT[1 if laplace else 2] * deviation, LEAST_SEEN)
        pairs = zip(self.extras, counts[self.listed :].tolist(), strict=True)
        return {extra: count for extra, count in pairs if count > least}

    def with_every_extra(self) -> "Codes":
        return Codes(self.kind, self.binning, tuple(extra_labels(self.kind)))

    def codes_of_extras(self, otherwise: int = 0) -> Ints:
        """By Extra. An unclear number is text like any other."""
        codes = np.full(len(Extra), otherwise)
        codes[list(self.extras)] = range(self.listed, self.size)
        codes[Extra.UNCLEAR] = codes[Extra.OTHER]
        return codes


def learn_columns(
    table: TableSession,
    steps: int,
    fields: Iterable[int] | None = None,
    binned: Any = Range | Dates,
    spikes: bool = False,
    most: float = BINS_SHARE,
) -> dict[int, Distribution]:
    """Probe the columns, and find the labels and bins that were not listed.

    steps: about how many counts a person will move in what follows.
    fields, binned: only these fields get bins, and only if they are of these kinds.
    spikes, most: as for `find_distributions`.
    """
    table.count_people()
    table.probe()
    unlisted = sum(isinstance(kind, Labels) for kind in table.kinds)
    table.find_labels(table.meter.remaining * unlisted / (unlisted + max(steps, unlisted)))
    wanted = list(range(len(table.kinds)) if fields is None else fields)
    numeric = [at for at in wanted if isinstance(table.kinds[at], binned)]
    part = (len(numeric) / max(len(wanted), 1)) ** 0.5
    return find_distributions(table, numeric, most * part * table.meter.remaining, spikes)


def codes_of(
    table: TableSession,
    at: int,
    found: Mapping[int, Distribution],
    bins: float = 0,
    more: Sequence[float] = (),
) -> Codes:
    """With about this many bins and any `more` edges, if the field's were found."""
    kind = table.kinds[at]
    if isinstance(kind, Range | Dates):
        return Codes(
            kind,
            found[at].binning(round(bins), [edge for edge in more if kind.low < edge < kind.high]),
        )
    return Codes.of(kind, table.whole[at])


def coding_of(columns: Mapping[int, Codes], otherwise: Sequence[int] | None = None) -> Coding:
    """`otherwise` has each column's code for the extras that it does not keep."""
    slots = [own.slots(at) for at, own in columns.items()]
    stand_ins = [0] * len(columns) if otherwise is None else otherwise
    extras = np.array([*map(Codes.codes_of_extras, columns.values(), stand_ins)], np.int64)
    extras = extras.reshape(-1, len(Extra))
    return Coding(Layout(slots), checked_extras(extras, [own.size for own in columns.values()]))


def misfits(
    name: str, kind: Column, counts: Mapping[Extra, float], people: float
) -> tuple[str, ...]:
    """Findings on the extras that stand out, each of which may be a slip in the schema."""
    labels = extra_labels(kind)
    text = (
        "text or an unclear number" if isinstance(kind, Numeric) else "a label that is not listed"
    )
    text = "text that is no clear date" if isinstance(kind, Dates) else text
    return tuple(
        f"About {percent(count / max(people, count))} of {name!r} is "
        + (
            f"{text}, and counts as {OTHER!r}."
            + f" {remedy(kind, extra)}" * isinstance(kind, Dates)
            if extra == Extra.OTHER
            else f"{str(labels[extra]).strip('()')}, outside its bounds."
        )
        for extra, count in counts.items()
        if extra != Extra.BLANK and not isinstance(kind, Labels)
    )
