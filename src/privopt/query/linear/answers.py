"""Released answers to linear queries. Nothing here touches raw data, so every question is free."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from numbers import Real
from operator import index
from typing import Any

import numpy as np

from privopt.data.schema import Schema
from privopt.docstrings import documented
from privopt.errors import InputError
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Estimate
from privopt.privacy.limits import LARGEST_FIGURE, Deviation
from privopt.privacy.release import Release
from privopt.query.intervals import estimate_of
from privopt.query.linear.histograms import ENTRIES, CellGrid
from privopt.query.linear.mechanism import MAX_PEOPLE
from privopt.query.linear.projection import nearest_valid
from privopt.query.linear.strategy import Strategy
from privopt.query.linear.workloads import Workload, along, cells_text

# The noisy total is used if it is at most this much worse than a sum of noisy cells would be.
USABLE_TOTAL = 2


@dataclass(frozen=True, repr=False, eq=False)
class _Fitted(Release):
    """Estimated cells, from which all answers follow, so that they agree with each other."""

    workload: Workload
    histogram: Floats
    schema: Schema | None

    def __post_init__(self) -> None:
        bounded = (np.abs(self.histogram) <= LARGEST_FIGURE).all()
        if self.histogram.shape != self.workload.shape or not bounded:
            raise ValueError("The histogram does not match the workload.")
        self._grid.check_fits(self.workload.shape)

    @cached_property
    def answers(self) -> Floats:
        """One for each query, with an axis for each factor of a product."""
        return self.workload.answer(self.histogram)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.answers, dtype=dtype, copy=copy)

    @property
    def _grid(self) -> CellGrid:
        return CellGrid(self.schema.sizes if self.schema else self.workload.shape, self.schema)

    def _sides(self, spans: tuple[int | slice, ...]) -> list[Floats]:
        """A box of cells, as 0 or 1 for each place on each axis."""
        shape = self._grid.shape
        sides = [np.zeros(size) for size in shape]
        try:
            whole = [slice(None)] * (len(shape) - len(spans))
            for side, span in zip(sides, (*spans, *whole), strict=True):
                side[span if isinstance(span, slice) else index(span)] = 1
        except (IndexError, TypeError, ValueError):
            raise InputError(
                f"Give a cell's index or a slice for each axis of the {cells_text(shape)}, "
                "such as count(slice(10, 20))."
            ) from None
        return sides

    def _within(self, sides: list[Floats]) -> float:
        cells = self.histogram
        for side in sides:
            cells = side @ cells.reshape(len(side), -1)
        return float(cells[0])


@documented()
@dataclass(frozen=True, repr=False, eq=False)
class Histogram(_Fitted):
    """Non-negative counts fitted to noisy answers. Made by `Answers.project` and `mwem`.

    The counts are biased, so they have no error bars.

    Attributes
    ----------
    histogram : ndarray
        The estimated number of people in each cell.
    answers : ndarray
        The answer to each query of the workload, with an axis for each factor of a `product`.
    workload : Workload
        The queries.
    schema : Schema or None
        The columns, if the data was a table.
    {statement}

    Examples
    --------
    >>> release = po.query.plan(po.query.ranges(4), epsilon=1).release([0, 300, 500, 0])
    >>> fitted = release.project()
    >>> round(fitted.count(slice(0, 2)), -2), round(fitted.ask([0, 1, 2, 3]), -2)
    (300.0, 1300.0)
    """

    KIND = "query-histogram"

    @documented(**ENTRIES)
    def ask(self, query: Any) -> float:
        """Answer any linear query from the fitted counts.

        Parameters
        ----------
        {query}

        Returns
        -------
        float
            The weighted sum of the cells.
        """
        return float(self._grid.query(query) @ self.histogram.ravel())

    @documented(**ENTRIES)
    def count(self, *spans: int | slice) -> float:
        """Count the people in a box of cells.

        Parameters
        ----------
        {spans}

        Returns
        -------
        float
            The number of people.
        """
        return self._within(self._sides(spans))

    def __repr__(self) -> str:
        return (
            f"<Histogram of about {self.histogram.sum():,.0f} people in "
            f"{cells_text(self.workload.shape)}; {self.statement.guarantee}>"
        )


@documented()
@dataclass(frozen=True, repr=False, eq=False)
class Answers(_Fitted):
    """Unbiased answers to linear queries, with error bars. Made by `Plan.release`.

    `count` and `ask` keep an estimate within what is possible: at least 0 if no weight is negative,
    and at most 0 if none is positive. That biases small counts upward. So ask for a sum as one
    query, or add up the arrays `answers` and `histogram`, which are never clipped.

    Attributes
    ----------
    answers : ndarray
        The answer to each query of the workload, with an axis for each factor of a `product`.
    deviations : ndarray
        The standard deviation of each of the `answers`.
    rmse : float
        The root mean square of `deviations`.
    histogram : ndarray
        The estimated cells, which may be negative. Every answer is computed from them, so the
        answers agree with each other.
    workload : Workload
        The queries.
    schema : Schema or None
        The columns, if the data was a table.
    {statement}

    Notes
    -----
    The fields ``strategies`` and ``noise_deviation`` save what was measured along each axis, and
    with how much noise.

    Examples
    --------
    >>> release = po.query.plan(po.query.ranges(4), epsilon=1).release([0, 300, 500, 0])
    >>> round(release.count(slice(1, 3)).value, -2)
    800.0
    >>> value, low, high = release.ask([0, 1, 2, 3])
    >>> bool(release.project().histogram.min() >= 0)
    True
    """

    rmse: Deviation
    strategies: tuple[Strategy, ...]
    noise_deviation: Deviation

    KIND = "query-answers"

    def __post_init__(self) -> None:
        super().__post_init__()
        if tuple(strategy.n_cells for strategy in self.strategies) != self.workload.shape:
            raise ValueError("The strategies do not match the workload.")
        if not (0 < self.noise_deviation < math.inf and self.rmse >= 1 / LARGEST_FIGURE):
            raise ValueError("The noise is out of range.")

    @cached_property
    def deviations(self) -> Floats:
        """The standard deviation of each of the `answers`."""
        self.workload.check_listable()
        pairs = zip(self.workload.factors, self.strategies, strict=True)
        variances = (factor.variances(strategy.covariance) for factor, strategy in pairs)
        return self.noise_deviation * np.sqrt(np.maximum(reduce(np.multiply.outer, variances), 0))

    @documented(**ENTRIES)
    def ask(self, query: Any) -> Estimate:
        """Answer any linear query, at no further cost.

        If the query is not a combination of the workload's queries, the error can be very large.
        The interval shows this.

        Parameters
        ----------
        {query}

        Returns
        -------
        Estimate
            The weighted sum of the cells, with its 95% interval.
        """
        weights = self._grid.query(query).reshape(self.workload.shape)
        value = float(np.vdot(weights, self.histogram))
        return estimate_of(value, self._deviation(weights), self.statement, weights)

    @documented(**ENTRIES)
    def count(self, *spans: int | slice) -> Estimate:
        """Count the people in a box of cells, at no further cost.

        Parameters
        ----------
        {spans}

        Returns
        -------
        Estimate
            The number of people, with its 95% interval.
        """
        sides = self._sides(spans)
        if self._grid.shape != self.workload.shape:
            return self.ask(reduce(np.multiply.outer, sides))
        return estimate_of(self._within(sides), self._box_deviation(sides), self.statement)

    def project(self, total: float | None = None) -> Histogram:
        """Find the non-negative histogram whose answers are nearest to these, by least squares.

        This costs nothing. It lowers the error most where many cells are empty.

        Parameters
        ----------
        total : float, optional
            The number of people. It must be public or already noisy, never the true count. The
            default is this release's own estimate. If that estimate is much noisier than a sum of
            noisy cells would be, the total is left free.

        Returns
        -------
        Histogram
            The fitted counts, which are biased and have no error bars.
        """
        if total is None:
            summed = self.noise_deviation * math.sqrt(self.histogram.size)
            if self._box_deviation(map(np.ones, self.workload.shape)) <= USABLE_TOTAL * summed:
                total = max(float(self.histogram.sum()), 0)
        elif not isinstance(total, Real) or not 0 <= total <= MAX_PEOPLE:
            raise InputError(f"total must be a number of people, from 0 to {MAX_PEOPLE:,}.")
        cells = nearest_valid(self.workload, self.histogram, total, self.rmse)
        return Histogram(self.workload, cells, self.schema, statement=self.statement)

    def _box_deviation(self, sides: Iterable[Floats]) -> float:
        """A box is a product, as the strategy is, so each axis gives a factor of its variance."""
        pairs = zip(sides, self.strategies, strict=True)
        variances = (np.vdot(side, strategy.spread(side[:, None])) for side, strategy in pairs)
        return self.noise_deviation * math.sqrt(max(math.prod(variances), 0))

    def _deviation(self, weights: Floats) -> float:
        spread = weights
        for axis, strategy in enumerate(self.strategies):
            spread = along(axis, strategy.spread, spread)
        return self.noise_deviation * math.sqrt(max(float(np.vdot(weights, spread)), 0))

    def __repr__(self) -> str:
        return (
            f"<Answers to {self.workload.n_queries:,} queries, with RMSE {self.rmse:.4g}; "
            f"{self.statement.guarantee}>"
        )
