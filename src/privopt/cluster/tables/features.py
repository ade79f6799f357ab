"""Choosing a table's features from noisy counts: numbers unskewed and scaled, and labels."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from privopt.data.schema import Numeric
from privopt.estimation.columns.distributions import CLEAR, Distribution
from privopt.measure.codes import Layout, SlotCounts
from privopt.measure.columns import TableSession
from privopt.measure.views import Encoding
from privopt.numerics.arrays import Floats

# A column is described by this many of its quantiles.
POINTS = 1000
# A column is logged if it is this skewed to the right. So is an amount that spans this ratio, as
# money does, unless it leans to the left: 1,000 and 2,000 differ more than 20,000 and 21,000.
SKEWED, MAGNITUDES = 1.5, 1000
# This part of the median is added first, so that the few who are near 0 do not outweigh the rest.
OFFSET = 0.02
# No number is farther than this from its column's mean, in standard deviations.
REACH = 6.0
# A column that is mostly blank is scaled as if this part of it were filled.
FEWEST_FILLED = 0.5
MOST_LABELS = 20
# What counting the labels takes, if every column has them.
LABELS_SHARE = 0.08


class Feature(NamedTuple):
    """See `Encoding`."""

    field: int
    code: int
    low: float
    high: float
    offset: float
    center: float
    scale: float


def choose_encoding(table: TableSession, found: Mapping[int, Distribution]) -> Encoding:
    """Each numeric column has the variance 1. Two people of different labels differ as much."""
    features = [_number(at, distribution, table.people) for at, distribution in found.items()]
    if labelled := [at for at, kind in enumerate(table.kinds) if not isinstance(kind, Numeric)]:
        layout, meter = Layout([*map(table.slots, labelled)]), table.meter
        share = LABELS_SHARE * len(labelled) / len(table.kinds)
        noisy = meter.noisy("each column's labels", table.total(SlotCounts(layout)), share=share)
        for at, counts in zip(labelled, layout.split(noisy.values), strict=True):
            common = np.argsort(-counts)[:MOST_LABELS]
            seen = max(np.count_nonzero(counts[common] > CLEAR[meter.norm] * noisy.deviation), 1)
            shares = (counts / table.people).clip(0, 1)
            features += [Feature(at, code, 0, 1, 0, shares[code], 1) for code in common[:seen]]
    fields, codes, *figures = zip(*sorted(features), strict=True)
    return Encoding(np.array(fields), np.array(codes), *np.array(figures, float))


def _number(at: int, distribution: Distribution, people: float) -> Feature:
    values = distribution.quantiles((np.arange(POINTS) + 0.5) / POINTS)
    low, high = np.clip(distribution.extent, distribution.kind.low, distribution.kind.high)
    offset = _offset(values, low, distribution.whole)
    values = np.log1p((values - low) / offset) if offset else values
    center, scale = values.mean(), values.std()
    if scale <= 1e-12 * abs(center):  # Everybody has one value.
        return Feature(at, -1, low, low, 0, low, 1)
    ends = center + REACH * scale * np.array([-1, 1])
    # Blanks sit at the mean, and so add no variance.
    scale *= np.sqrt(np.clip(distribution.people / people, FEWEST_FILLED, 1))
    if offset:
        return Feature(
            at, -1, low, min(high, low + offset * np.expm1(ends[1])), offset, center, scale
        )
    return Feature(at, -1, max(low, ends[0]), min(high, ends[1]), 0, center, scale)


def _offset(values: Floats, low: float, whole: bool) -> float:
    """What to add to the values, less `low`, before taking logarithms. 0 takes none."""
    above = values[values > low + 1e-9 * np.ptp(values)] - low
    if not len(above) or values.std() <= 1e-9 * abs(values.mean()):
        return 0.0
    lower, upper = np.diff(np.quantile(values, [0.25, 0.5, 0.75]))
    amount = low >= 0 and values.max() >= MAGNITUDES * (1 + low) and lower <= 2 * upper
    logged = amount or _skewness(values) > SKEWED
    return max(OFFSET * float(np.median(above)), whole) if logged else 0.0


def _skewness(values: Floats) -> float:
    """Importing SciPy's would take a third of a command's time."""
    deviation = values.std()
    return float((((values - values.mean()) / deviation) ** 3).mean()) if deviation else 0.0
