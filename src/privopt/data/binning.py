"""The bins of a numeric column: where they end, what they are called, and numbers to fill them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from privopt.data.schema import Bins, Dates, Numeric, bin_labels
from privopt.numerics.arrays import Floats

# Beyond this, floats have no fractions and cannot tell neighbouring whole numbers apart.
LARGEST_WHOLE = 2**53


@dataclass(frozen=True, eq=False)
class Binning:
    """A bin runs from its edge up to the next. One whose edges are neighbouring floats is a spike.

    The first edge is the column's low end, and the last is just above its high end.
    whole: whether the column holds only whole numbers.
    tails: whether the first bin, and the last, lie beyond where people could be seen.
    """

    edges: Floats
    whole: bool = False
    tails: tuple[bool, bool] = (False, False)

    def __post_init__(self) -> None:
        edges = self.edges
        if edges.ndim != 1 or self.size <= sum(self.tails) or not (np.diff(edges) > 0).all():
            raise ValueError("The edges must rise.")
        if not np.isfinite(edges).all() or (self.whole and not holds_whole_numbers(edges)):
            raise ValueError("Each bin must hold a number.")

    @classmethod
    def of(cls, bins: Bins, whole: bool = False) -> Self:
        edges = np.append(bins.edges[:-1], just_above(bins.high))
        return cls(edges, whole and holds_whole_numbers(edges))

    @property
    def size(self) -> int:
        return len(self.edges) - 1

    @property
    def ends(self) -> tuple[Floats, Floats]:
        """The least and the greatest number in each bin."""
        if self.whole:
            return np.ceil(self.edges[:-1]), np.ceil(self.edges[1:]) - 1
        return self.edges[:-1], np.nextafter(self.edges[1:], -np.inf)

    def labels(self, kind: Numeric) -> list[str]:
        """Listed bins are named as a schema names them."""
        if isinstance(kind, Bins):
            return bin_labels(kind)
        if self.whole:
            ends = ([value_text(value, kind) for value in side] for side in self.ends)
            return [a if a == b else f"{a} to {b}" for a, b in zip(*ends, strict=True)]
        lows, highs = self.ends
        spikes, labels = lows == highs, []
        texts = [value_text(edge, kind) for edge in (*lows, kind.high)]
        for at, low in enumerate(texts[:-1]):
            start = f"({texts[at - 1]}" if at and spikes[at - 1] else f"[{low}"
            end = texts[at + 1] + ("]" if at == self.size - 1 else ")")
            labels.append(low if spikes[at] else f"{start}, {end}")
        return labels

    def draw(self, codes: NDArray[np.integer[Any]], rng: np.random.Generator) -> Floats:
        """A number is uniform in its bin. In a tail it falls off at the scale of the next bin."""
        lows, highs = self.ends
        widths, parts = highs - lows + self.whole, rng.random(len(codes))
        values = lows[codes] + parts * widths[codes]
        for is_tail, at, inner in zip(self.tails, (0, self.size - 1), (1, -2), strict=True):
            if is_tail and widths[at] > 0:
                scale = max(widths[inner] or np.median(widths) or widths[at], widths[at] / 1e200)
                steps = -scale * np.log1p(parts[codes == at] * np.expm1(-widths[at] / scale))
                values[codes == at] = lows[at] + (steps if at else widths[at] - steps)
        if self.whole:
            return np.clip(np.floor(values), lows[codes], highs[codes])
        # Digits far finer than a bin say nothing, so they are rounded off within it.
        scales = (10.0 ** np.clip(2 - np.floor(np.log10(np.maximum(widths, 1e-30))), 0, 22))[codes]
        rounded = np.rint(values * scales) / scales
        inside = (rounded >= lows[codes]) & (rounded <= highs[codes])
        return np.where(inside, rounded, np.clip(values, lows[codes], highs[codes]))


def just_above(values: Any) -> Any:
    return np.nextafter(values, np.inf)


def holds_whole_numbers(edges: Floats) -> bool:
    """Whether every bin does."""
    return bool(np.abs(edges).max() < LARGEST_WHOLE and (np.diff(np.ceil(edges)) > 0).all())


def as_dates(days: Any) -> Any:
    return np.asarray(np.floor(days)).astype("datetime64[D]")


def value_text(value: float, kind: Numeric) -> str:
    return (
        str(as_dates(value))
        if isinstance(kind, Dates)
        else repr(float(value) + 0.0).removesuffix(".0")
    )
