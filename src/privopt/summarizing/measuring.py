"""Measuring a summary: one histogram for each group and column, all in one pass and one step."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from privopt.data.binning import just_above
from privopt.data.schema import Bins, Dates, Label, Numeric
from privopt.data.whole_rows import Extra
from privopt.errors import InputError
from privopt.estimation.columns.coding import Codes, codes_of, misfits
from privopt.estimation.columns.distributions import Distribution
from privopt.measure.codes import Coding, GroupCounts, Layout, Slots
from privopt.measure.columns import TableSession
from privopt.measure.probe import too_few
from privopt.measure.views import View
from privopt.numerics.arrays import Floats
from privopt.summarizing.figures import ColumnCounts

MAX_CELLS = 2**23
# A group of n people with noise σ gets (n / σ)^⅔ bins, less this part and within BINS. A bin then
# holds about as many people as a running total is out by, which narrows a quantile the most.
BINS_PART, BINS = 0.75, (4, 64)
# A mean caps values this many times as far from the median as people could be seen. Then even a
# heavy tail loses less to the cap than the noise adds.
CAP_REACH = 3


@dataclass(frozen=True)
class Grouping:
    """`views` end by adding each row's group as a last column. See `TableSummary` for the rest."""

    by: dict[str, tuple[Label, ...]]
    views: tuple[View, ...]
    strays: bool = False
    names: tuple[str, ...] = ()

    @property
    def count(self) -> int:
        return math.prod(map(len, self.by.values()))


def check_cells(groups: int, cells: int) -> None:
    if groups * cells > MAX_CELLS:
        raise InputError(
            f"The groups and columns would have over {MAX_CELLS:,} cells, which is the limit. "
            "Ask for fewer groups, or for columns with fewer labels."
        )


def measure_summary(
    table: TableSession,
    fields: Sequence[int],
    found: Mapping[int, Distribution],
    grouping: Grouping,
    *,
    uncapped: Sequence[int] = (),
    unit: float = 1.0,
) -> tuple[dict[str, Any], list[str]]:
    """Spend what is left. Give the fields of a `TableSummary` that were measured, and findings.

    unit: what one person's whole weight stands for.
    """
    meter = table.meter
    signal = table.people / grouping.count / meter.deviation(meter.remaining / (len(fields) + 1))
    bins = np.clip(BINS_PART * signal ** (2 / 3), *BINS)
    codes = [codes_of(table, at, found, bins).with_every_extra() for at in fields]
    blank = [
        _cells(table.names[at], own, None if at in uncapped else found.get(at))
        for at, own in zip(fields, codes, strict=True)
    ]
    layout = Layout([*map(_slots, fields, codes, blank)])
    sizes = tuple(len(own.labels) for own in blank)
    check_cells(grouping.count, sum(sizes) + 1)
    # A numeric column's extras follow its knots, and not its bins.
    extras = [
        own.codes_of_extras() + size - own.size for own, size in zip(codes, sizes, strict=True)
    ]
    coding = Coding(layout, np.array(extras, np.int64).reshape(-1, len(Extra)))
    exact = table.total(GroupCounts(coding, sizes, grouping.count), *grouping.views)
    noisy = meter.noisy("each group's size and columns", exact, share=meter.remaining)
    counts, deviation = noisy.values * unit, noisy.deviation * unit
    *parts, heads = np.split(counts, np.cumsum(sizes, dtype=int), 1)
    columns = [replace(own, counts=part.copy()) for own, part in zip(blank, parts, strict=True)]
    findings, spread = list[str](), deviation * math.sqrt(grouping.count)
    for at, own, column in zip(fields, codes, columns, strict=True):
        sums = column.counts.sum(axis=0)[-own.size :]
        seen = own.seen_extras(sums, spread, meter.budget.pure)
        findings += misfits(column.name, table.given[at], seen, float(heads.sum()))
    return {
        "by": grouping.by,
        "strays": grouping.strays,
        "names": grouping.names,
        "heads": heads[:, 0].copy(),
        "columns": tuple(columns),
        "deviation": deviation,
    }, [*findings, *too_few(float(heads.sum()), spread)]


def _cells(name: str, codes: Codes, distribution: Distribution | None) -> ColumnCounts:
    """A numeric column has a cell for each end of each bin, and for each cap."""
    kind, binning, labels = codes.kind, codes.binning, list(codes.labels)
    extras = labels[codes.listed :]
    outside = [{Extra.ABOVE: np.inf, Extra.BELOW: -np.inf}.get(own, 0.0) for own in codes.extras]
    if binning is None or not isinstance(kind, Numeric):
        listed = labels[: codes.listed]
        numbers = all(isinstance(label, Real | None) for label in listed)
        values = np.array([label or 0 for label in listed] if numbers else [0] * len(listed), float)
        numeric = np.array([numbers and label is not None for label in listed])
        step, caps = 0, (values[numeric].min(initial=np.inf), values[numeric].max(initial=-np.inf))
        caps = caps if numeric.any() else (0.0, 0.0)
    else:
        # A listed bin keeps all its own numbers, even where nearly every number is whole.
        binning = replace(binning, whole=False) if isinstance(kind, Bins) else binning
        caps = (kind.low, kind.high) if distribution is None else _caps(distribution)
        values = np.unique(np.concatenate([*binning.ends, caps, [kind.low, kind.high]]))
        listed = [labels[at] for at in np.searchsorted(binning.edges, values, side="right") - 1]
        step, numeric = 1 if binning.whole else -1, np.ones(len(values), np.bool_)
    return ColumnCounts(
        name,
        (*listed, *extras),
        np.append(values, outside),
        np.append(numeric, np.isinf(outside)).astype(np.bool_),
        np.empty((0, len(listed) + len(extras))),
        step,
        (float(caps[0]), float(caps[1])),
        len(extras),
        isinstance(kind, Dates),
    )


def _caps(distribution: Distribution) -> tuple[float, float]:
    kind, [median] = distribution.kind, distribution.quantiles(np.array([0.5]))
    caps = []
    for seen, bound in zip(distribution.extent, (kind.low, kind.high), strict=True):
        reach = CAP_REACH * max(abs(seen - median), np.ptp(distribution.extent) / 10)
        near, far = (median + math.copysign(part * reach, bound - median) for part in (1, 1.5))
        cap = distribution.roundest(min(near, far), max(near, far), near=near)
        caps.append(bound if cap is None or abs(far - median) >= abs(bound - median) else cap)
    return caps[0], caps[1]


def _slots(at: int, codes: Codes, column: ColumnCounts) -> Slots:
    knots: Floats = column.values[: len(column.values) - column.extras]
    return Slots.of(
        at, codes.kind, np.append(knots, just_above(knots[-1])) if column.step else None
    )


def cap_rules(columns: Sequence[ColumnCounts]) -> list[str]:
    capped = [own for own in columns if own.step]
    places = ", ".join(f"{own.name!r} at {own.caps_text}" for own in capped)
    return [f"Means and totals are of values that are capped: {places}."] * bool(capped)
