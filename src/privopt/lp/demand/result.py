"""What `lp.release` publishes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, TypeAlias

import numpy as np

from privopt.data.public.export import csv_text
from privopt.lp.solution import certainty
from privopt.numerics.arrays import Floats
from privopt.privacy.release import Release
from privopt.privacy.storage import FilePath, write_atomically

# A label, or one for each column of `by`.
Name: TypeAlias = str | int | tuple[str | int, ...]
FIGURES = ("value", "low", "high")


@dataclass(frozen=True, repr=False, eq=False)
class Demand(Release):
    """Noisy counts, with bounds on the true ones. Any use of them costs no further privacy.

    value, low, high: dictionaries of floats, by name.
    by: the columns that the names come from.
    figures: shape (names, 3), the same numbers in the order value, low, high.
    confidence: the probability that every true number is within its bounds.
    clipping: how the true numbers were limited. The bounds are for the numbers that result.
    """

    by: tuple[str, ...]
    names: tuple[Name, ...]
    figures: Floats
    confidence: float
    clipping: tuple[str, ...]

    KIND: ClassVar[str] = "lp-demand"

    def __post_init__(self) -> None:
        if self.figures.shape != (len(set(self.names)), 3) or len(self.figures) != len(self.names):
            raise ValueError("Each name has one value, and two bounds.")
        if any(len(labels_in(name)) != len(self.by) for name in self.names):
            raise ValueError("A name has one label for each column.")
        value, low, high = self.figures.T
        if not (np.all((low <= value) & (value <= high)) and 0 < self.confidence <= 1):
            raise ValueError("A value lies within its bounds, which hold with some probability.")

    @cached_property
    def value(self) -> dict[Name, float]:
        return self._by_name(0)

    @cached_property
    def low(self) -> dict[Name, float]:
        return self._by_name(1)

    @cached_property
    def high(self) -> dict[Name, float]:
        return self._by_name(2)

    def _by_name(self, column: int) -> dict[Name, float]:
        return dict(zip(self.names, self.figures[:, column].tolist(), strict=True))

    @property
    def message(self) -> str:
        """What the bounds promise."""
        counted = f"with {' and '.join(self.clipping)}"
        return f"{certainty(self.confidence)}, {counted}: each true number is from low to high."

    def rows(self) -> Iterator[tuple[str | int | float, ...]]:
        """Each name's labels, and then its value, low and high."""
        for name, figures in zip(self.names, self.figures.tolist(), strict=True):
            yield *labels_in(name), *figures

    def to_csv(self, path: FilePath) -> None:
        """Write `rows` under a header, in full, since rounding could spoil a bound."""
        text = csv_text([(*self.by, *FIGURES), *self.rows()])
        write_atomically(path, text.encode(errors="replace"))

    def __repr__(self) -> str:
        return f"Demand({len(self.names):,} names. {self.message})"


def labels_in(name: Name) -> tuple[str | int, ...]:
    return name if isinstance(name, tuple) else (name,)
