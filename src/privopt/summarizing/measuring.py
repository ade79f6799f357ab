"""Measuring a summary: one histogram for each group and column, all in one pass and one step."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from privopt.data.domains import MAX_EXTENT
from privopt.data.schema import Dates, Label, Numeric
from privopt.data.whole_rows import OTHER, Extra
from privopt.errors import InputError
from privopt.estimation.columns.coding import Codes, codes_of, coding_of, misfits
from privopt.estimation.columns.distributions import Distribution
from privopt.measure.codes import GroupCounts
from privopt.measure.columns import TableSession
from privopt.measure.probe import too_few
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import tail_deviations
from privopt.summarizing.figures import ColumnCounts

MAX_CELLS = 2**23
# A group of n people with noise σ gets (n / σ)^⅔ bins, times this part and within BINS. A bin then
# holds about as many people as a running total is out by, which narrows a quantile the most.
BINS_PART, BINS = 1.0, (4, 100)
# Each tail gets a further edge for this many bins, since every cell adds noise to a quantile.
BINS_PER_TAIL_EDGE, MOST_TAIL_EDGES = 8, 6
# How often noise alone makes a cap seem to bind, and so widens a column's intervals.
BINDING_RISK = 0.005
# The power of a tail, and what a cap may take from it as a part of the noise in the sum. A mean's
# value supposes the first. Its interval allows for the second, as with wealth or medical bills.
USUAL_TAIL, HEAVY_TAIL = (2.0, 1.0), (1.5, 0.5)


@dataclass(frozen=True)
class Grouping:
    """`views` give each row its group, unless the table's do. See `TableSummary` for the rest."""

    by: dict[str, tuple[Label, ...]]
    views: tuple[Any, ...]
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
    noise *= math.sqrt(grouping.count)
    knots = {
        at: _knots(table.kinds[at], found.get(at), noise, at not in uncapped) for at in numeric
    }
    caps = {at: own[[0, -1]].tolist() for at, own in knots.items()}
    cuts = min(int(bins / BINS_PER_TAIL_EDGE), MOST_TAIL_EDGES)
    more = {at: [*caps[at], *found[at].tail_edges(cuts)] for at in numeric if at in found}
    codes = {
        at: codes_of(table, at, found, bins, more.get(at, ())).with_every_extra() for at in fields
    }
    sizes, places = tuple(own.size for own in codes.values()), np.array(numeric, int)
    every = np.array([*knots.values()]).reshape(-1, 4)
    statistic = GroupCounts(coding_of(codes), sizes, places, every, grouping.count)
    check_cells(*statistic.shape)
    exact = table.total(statistic, *grouping.views)
    noisy = meter.noisy("each group's size and columns", exact, share=meter.remaining)
    deviation, starts = noisy.deviation * unit, np.cumsum([*sizes, *[5] * len(numeric)], dtype=int)
    *parts, heads = (part.copy() for part in np.split(noisy.values * unit, starts, axis=1))
    splits = dict(zip(numeric, parts[len(fields) :], strict=True))
    people, spread = float(heads.sum()), deviation * math.sqrt(grouping.count)
    columns, findings = [], list[str]()
    for (at, own), counts in zip(codes.items(), parts, strict=False):
        column = _column(table.names[at], own, counts, knots.get(at), splits.get(at))
        binding = _binding(column, spread, meter.budget.pure)
        columns.append(
            replace(column, fractions=table.fractions.get(at, 0) * unit, binding=binding)
        )
        seen = own.seen_extras(counts.sum(axis=0), spread, meter.budget.pure)
        findings += misfits(table.names[at], table.given[at], seen, people)
        findings += [
            f"Some values of {column.name!r} lie far beyond the rest, and beyond its caps. The "
            "intervals of its means and totals allow for them, as far as its bounds."
        ] * any(binding)
    return {
        "by": grouping.by,
        "strays": grouping.strays,
        "names": grouping.names,
        "heads": heads.ravel(),
        "columns": tuple(columns),
        "deviation": deviation,
    }, [*findings, *too_few(people, spread)]


def _column(
    name: str, codes: Codes, counts: Floats, knots: Floats | None, split: Floats | None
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
        numbers &= all(abs(value) <= MAX_EXTENT for value in values.values())
        cells = sorted(values, key=values.__getitem__) if numbers else []
        lows = highs = np.array([values[at] for at in cells], float)
        knots = lows[[0, 0, -1, -1]] if cells else np.zeros(4)
    assert knots is not None
    if split is not None:  # A cap that is also the knot inside it gets no weight.
        split = split[:, [knots[0] < knots[1], True, True, knots[2] < knots[3], True]]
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
        knots,
        split,
        isinstance(kind, Numeric) and (knots[0], knots[-1]) != (kind.low, kind.high),
    )


def _binding(column: ColumnCounts, deviation: float, laplace: bool) -> tuple[bool, bool]:
    """Whether people can be seen beyond the low cap, and beyond the high one."""
    least = tail_deviations(BINDING_RISK, laplace) * deviation
    low, high = (
        column.counts[:, cells].sum() > max(least * math.sqrt(len(cells)), 0.5)
        for cells in column.beyond_caps
    )
    return bool(low), bool(high)


def _knots(kind: Any, distribution: Distribution | None, noise: float, capped: bool) -> Floats:
    """For a mean: the low cap, the two ends of where most people are, and the high cap.

    Let n people be seen beyond a distance x from the median, and their number fall as the distance
    to the power α. A cap at c then takes n·c·(x/c)^α / (α - 1) from the sum, whose noise is about
    `noise`·c. Each knot is where those two are in proportion, if that is within bounds.
    """
    bounds = np.array([kind.low, kind.high])
    if distribution is None or 3 * distribution.least_seen > distribution.people:
        return bounds.repeat(2)
    people = max(distribution.least_seen, 1)
    # Most of those n are too thinly spread to be in the distribution.
    part = min(people / 3 / distribution.people, 0.1)
    low, median, high = distribution.quantiles(np.array([part, 0.5, 1 - part]))

    def knot(side: int, power: float, bias: float) -> float:
        seen, end, bound = (low, high)[side], distribution.extent[side], bounds[side]
        factor = (people / ((power - 1) * bias * noise)) ** (1 / power)
        reach = max(factor * max(abs(seen - median), (high - low) / 10), abs(end - median))
        reach = max(reach, abs(median) / 1e3, np.ptp(bounds) / 1e9, 4 * distribution.whole)
        near, far = (median + (2 * side - 1) * reach * times for times in (1, 1.3))
        found = distribution.roundest(min(near, far), max(near, far), near=near)
        return found if found is not None and kind.low < far < kind.high else bound

    caps = [knot(side, *HEAVY_TAIL) for side in (0, 1)] if capped else bounds
    inner = np.clip([knot(side, *USUAL_TAIL) for side in (0, 1)], caps[0], caps[1])
    # Each knot adds noise, which is not worth it for one so near its cap.
    inner = np.where(np.abs(caps - inner) < np.ptp(inner) / 2, caps, inner)
    return np.array([caps[0], *inner, caps[1]])


def cap_rules(columns: Sequence[ColumnCounts]) -> list[str]:
    capped = [own for own in columns if own.split is not None]
    places = ", ".join(f"{own.name!r} at {own.caps_text}" for own in capped)
    return [f"Means and totals are of values that are capped: {places}."] * bool(capped)
