"""Measuring a summary: one histogram for each group and column, all in one pass and one step."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from privopt.data.schema import Dates, Label, Numeric
from privopt.data.whole_rows import OTHER, Extra
from privopt.errors import InputError
from privopt.estimation.columns.coding import Codes, codes_of, coding_of, misfits
from privopt.estimation.columns.distributions import CLEAR, Distribution
from privopt.measure.codes import GroupCounts
from privopt.measure.columns import TableSession
from privopt.measure.probe import too_few
from privopt.measure.views import View
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import people_text
from privopt.summarizing.figures import ColumnCounts

MAX_CELLS = 2**23
# A group of n people with noise σ gets (n / σ)^⅔ bins, times this part and within BINS. A bin then
# holds about as many people as a running total is out by, which narrows a quantile the most.
BINS_PART, BINS = 1.0, (4, 100)
# A mean caps values this many times as far from the median as people could be seen. Then even a
# heavy tail loses less to the cap than the noise adds.
CAP_REACH = 6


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
    meter, numeric = table.meter, [at for at in fields if isinstance(table.kinds[at], Numeric)]
    noise = meter.deviation(meter.remaining / (len(fields) + len(numeric) + 1))
    bins = np.clip(BINS_PART * (table.people / grouping.count / noise) ** (2 / 3), *BINS)
    caps = {at: _caps(table.kinds[at], None if at in uncapped else found.get(at)) for at in numeric}
    codes = {
        at: codes_of(table, at, found, bins, caps.get(at, ())).with_every_extra() for at in fields
    }
    sizes = tuple(own.size for own in codes.values())
    ends = np.array([*caps.values()], float).reshape(-1, 2)
    statistic = GroupCounts(coding_of(codes), sizes, np.array(numeric, int), ends, grouping.count)
    check_cells(*statistic.shape)
    exact = table.total(statistic, *grouping.views)
    noisy = meter.noisy("each group's size and columns", exact, share=meter.remaining)
    deviation, starts = noisy.deviation * unit, np.cumsum([*sizes, *[3] * len(numeric)], dtype=int)
    *parts, heads = (part.copy() for part in np.split(noisy.values * unit, starts, axis=1))
    splits = dict(zip(numeric, parts[len(fields) :], strict=True))
    people, spread = float(heads.sum()), deviation * math.sqrt(grouping.count)
    columns, findings = [], list[str]()
    for (at, own), counts in zip(codes.items(), parts, strict=False):
        columns.append(_column(table.names[at], own, counts, caps.get(at), splits.get(at)))
        seen = own.seen_extras(counts.sum(axis=0), spread, meter.budget.pure)
        findings += misfits(table.names[at], table.given[at], seen, people)
        findings += _beyond_caps(columns[-1], spread, meter.budget.pure)
    return {
        "by": grouping.by,
        "strays": grouping.strays,
        "names": grouping.names,
        "heads": heads.ravel(),
        "columns": tuple(columns),
        "deviation": deviation,
    }, [*findings, *too_few(people, spread)]


def _column(
    name: str, codes: Codes, counts: Floats, caps: tuple[float, float] | None, split: Floats | None
) -> ColumnCounts:
    """Labels that are all numbers have a mean and quantiles too, as ratings do."""
    labels, kind = tuple(codes.labels), codes.kind
    listed, whole = labels[: codes.listed], codes.binning is None or codes.binning.whole
    if codes.binning is not None:
        (lows, highs), cells = codes.binning.ends, list(range(codes.listed))
        below, above = (
            codes.listed + codes.extras.index(end) for end in (Extra.BELOW, Extra.ABOVE)
        )
        cells = [below, *cells, above]
        lows, highs = np.array([-np.inf, *lows, highs[-1]]), np.array([lows[0], *highs, np.inf])
    else:
        values = {at: label for at, label in enumerate(listed) if isinstance(label, int | float)}
        numbers = len(values) + (None in listed) + (OTHER in listed) == len(listed)
        cells = sorted(values, key=values.__getitem__) if numbers else []
        lows = highs = np.array([values[at] for at in cells], float)
        caps = (lows[0], lows[-1]) if cells else (0.0, 0.0)
    assert caps is not None
    return ColumnCounts(
        name,
        labels,
        counts,
        len(codes.extras),
        np.array(cells, np.int64),
        lows,
        highs,
        whole,
        isinstance(kind, Dates),
        (float(caps[0]), float(caps[1])),
        split,
        isinstance(kind, Numeric) and caps != (kind.low, kind.high),
    )


def _beyond_caps(column: ColumnCounts, deviation: float, laplace: bool) -> list[str]:
    """A finding, if the caps that were chosen turn out to bind."""
    beyond = (column.lows >= column.caps[1]) | (column.highs < column.caps[0])
    cells = column.order[1:-1][beyond[1:-1] & column.narrowed]
    people = column.counts[:, cells].sum()
    if people <= max(CLEAR[1 if laplace else 2] * deviation * math.sqrt(len(cells)), 0.5):
        return []
    return [
        f"About {people_text(people)} values of {column.name!r} lie beyond {column.caps_text}, "
        "where its means and totals cap them. To keep them whole, set cap=False."
    ]


def _caps(kind: Any, distribution: Distribution | None) -> tuple[float, float]:
    if distribution is None:
        return kind.low, kind.high
    [median] = distribution.quantiles(np.array([0.5]))
    caps = []
    for seen, bound in zip(distribution.extent, (kind.low, kind.high), strict=True):
        reach = CAP_REACH * max(abs(seen - median), np.ptp(distribution.extent) / 10)
        near, far = (median + math.copysign(part * reach, bound - median) for part in (1, 1.5))
        cap = distribution.roundest(min(near, far), max(near, far), near=near)
        caps.append(bound if cap is None or abs(far - median) >= abs(bound - median) else cap)
    return caps[0], caps[1]


def cap_rules(columns: Sequence[ColumnCounts]) -> list[str]:
    capped = [own for own in columns if own.split is not None]
    places = ", ".join(f"{own.name!r} at {own.caps_text}" for own in capped)
    return [f"Means and totals are of values that are capped: {places}."] * bool(capped)
