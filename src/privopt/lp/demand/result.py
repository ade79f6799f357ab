"""What `lp.release` publishes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, TypeAlias

import numpy as np

from privopt.data.public.export import csv_text
from privopt.docstrings import documented
from privopt.lp.solution import certainty
from privopt.numerics.arrays import Floats
from privopt.privacy.release import Release
from privopt.privacy.storage import FilePath, write_atomically

# A label, or one for each column of `by`.
Name: TypeAlias = str | int | tuple[str | int, ...]
FIGURES = ("value", "low", "high")


@documented()
@dataclass(frozen=True, repr=False, eq=False)
class Demand(Release):
    """Noisy counts with bounds on the true ones, from `release`. Using them spends no budget.

    Attributes
    ----------
    value : dict
        The noisy number for each name, as a float. The count behind it is never negative.
    low, high : dict
        Bounds on the true number for each name, after each person's total is capped.
    confidence : float
        The probability that every true number is within its bounds.
    clipping : tuple of str
        The limits that were applied to the true numbers. The bounds are for what results.
    message : str
        What the bounds promise, in words.
    by : tuple of str
        The columns that were counted by.
    names : tuple
        The names, in the order given.
    figures : ndarray of shape (n_names, 3)
        Each name's value, low and high.
    {statement}

    Examples
    --------
    >>> orders = {"customer": range(3000), "town": ["north", "north", "south"] * 1000}
    >>> counts = po.lp.Counts(orders, by="town", person="customer")
    >>> demand = po.lp.release(counts, ["north", "south"], epsilon=1, delta=1e-6)
    >>> [(town, round(value, -3)) for town, value, low, high in demand.rows()]
    [('north', 2000.0), ('south', 1000.0)]
    >>> demand.to_csv("demand.csv")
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
        """Go through the release as the rows of a table.

        Yields
        ------
        tuple
            A name's labels, and then its value, low and high.
        """
        for name, figures in zip(self.names, self.figures.tolist(), strict=True):
            yield *labels_in(name), *figures

    def to_csv(self, path: FilePath) -> None:
        """Write `rows` under a header. No number is rounded, since that could spoil a bound.

        Parameters
        ----------
        path : str or path
            The file to write.
        """
        text = csv_text([(*self.by, *FIGURES), *self.rows()])
        write_atomically(path, text.encode(errors="replace"))

    def __repr__(self) -> str:
        return f"Demand({len(self.names):,} names. {self.message})"


def labels_in(name: Name) -> tuple[str | int, ...]:
    return name if isinstance(name, tuple) else (name,)
