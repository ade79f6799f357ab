"""The linear-query mechanism: noise on a product of integer strategies times a histogram.

Neighbours: one person added or removed, who moves the histogram by at most UNIT in L1. It is in
fixed point, whether it is given as counts or counted from a table.

Sensitivity: a column of a Kronecker product has the product of its factors' norms, so by the
triangle inequality the measurements move by at most FINE times the product of the strategies'
largest columns. They are computed exactly, and rounded once, which moves each by less than 1 more.

Cost: one step of the meter. Everything after it is computed from the noisy measurements.
"""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from privopt.data.inputs import Owners, kind_of
from privopt.errors import InputError
from privopt.numerics.arrays import Ints
from privopt.privacy.exact import Exact, ceiling_root
from privopt.privacy.meter import UNIT
from privopt.privacy.unsealing import unsealed
from privopt.query.linear.strategy import BITS, ONE, Norm, Strategy
from privopt.query.linear.workloads import along

# One person, in the measurements. Finer than UNIT, so that the rounding adds next to no noise.
FINE = 2**28
# Measurements hold a person as 2^28, and need one more bit for their noise.
MAX_PEOPLE = 2**34


def histogram_shape(data: Any, owners: Owners) -> tuple[int, ...]:
    """Refuse anything but an array of counts, whose shape is public."""
    if kind_of(data) == "file" or isinstance(data, Mapping) or owners.identified:
        raise InputError(
            "Without a schema, the data is a histogram: an array of counts in which each "
            "person is counted once. For a table of people, set schema and person."
        )
    # A frame's rows are likely to be people, and value_counts has only the cells with somebody
    # in them, in order of size. Either way the shape would be private.
    if kind_of(data) in ("frame", "spark") or hasattr(data, "iloc"):
        raise InputError(
            "For a frame or a series of people, set schema and person. If it holds counts, in "
            "cells whose number and order do not depend on the data, give it as a NumPy array."
        )
    return _numbers(data).shape


def whole_counts(data: Any) -> Exact:
    """Two neighbours within the limit both pass or both fail, so a refusal reveals nobody."""
    counts = _numbers(data).astype(np.float64)
    valid = (counts >= 0) & (counts < MAX_PEOPLE) & (counts == np.floor(counts))
    if not valid.all() or counts.sum() >= MAX_PEOPLE:
        raise InputError(
            f"Counts must be whole numbers from 0, adding up to less than {MAX_PEOPLE:,}. "
            "Count each person once, and do not weight or normalise the counts."
        )
    return Exact.proved(counts.astype(np.int64).ravel() * UNIT, l1=UNIT, monotone=True)


def as_array(given: Any) -> Any:
    try:
        return np.atleast_1d(given)
    except ValueError:
        raise InputError("The rows of a histogram or a query must have equal lengths.") from None


def _numbers(data: Any) -> Any:
    counts = as_array(data)
    if counts.dtype.kind not in "biuf" or not counts.size or np.ma.is_masked(counts):
        raise InputError(
            "A histogram is an array of counts, with one for each cell. For a table of people, "
            "set schema and person."
        )
    return counts


def measurements(histograms: Sequence[Exact], strategies: Sequence[Strategy], norm: Norm) -> Exact:
    """The product for each histogram, along a first axis. A person may be in all of them."""
    if any(histogram.l1 != UNIT for histogram in histograms):
        raise TypeError("A person must move each histogram by at most UNIT in L1.")
    copies, shape = len(histograms), [strategy.n_cells for strategy in strategies]
    counts = np.stack([*map(unsealed, histograms)]).reshape(copies, *shape)
    counts *= FINE // UNIT
    product = exact_product(counts, [Strategy(copies, None), *strategies])
    bound = sensitivity(strategies, norm, copies)
    return Exact.proved(product, l1=bound if norm == 1 else None, l2=bound)


def sensitivity(strategies: Sequence[Strategy], norm: Norm, copies: int = 1) -> int:
    matrices = [strategy.matrix for strategy in strategies if strategy.matrix is not None]
    columns = (Fraction(_largest_column(matrix, norm), ONE**norm) for matrix in matrices)
    exact = math.ceil(copies * FINE**norm * math.prod(columns))
    rounding = copies * math.prod(strategy.n_rows for strategy in strategies) if matrices else 0
    if norm == 1:
        return exact + rounding
    return sum(ceiling_root(square) for square in (exact, rounding) if square)


def _largest_column(matrix: NDArray[np.int32], norm: Norm) -> int:
    """The largest sum of |entry|^norm in a column, exactly."""
    if norm == 1:
        return int(np.abs(matrix).sum(axis=0, dtype=np.int64).max())
    return int(np.einsum("ij,ij->j", matrix, matrix, dtype=np.int64).max())


def exact_product(counts: Ints, strategies: Sequence[Strategy]) -> Ints:
    """Apply each `matrix / ONE` along its axis, with an error that lies in a range of width < 1.

    Numbers are held as digits in base ONE, from -ONE/2 to ONE/2. A row of MAX_AXIS entries times
    such digits sums to at most 2^51, so floating-point BLAS is exact in any order. No entry of
    `matrix / ONE` is above 1, so the result fits wherever the sum of the counts does.
    """
    digits, places = _carried([counts]), 0
    for axis, strategy in enumerate(strategies):
        if strategy.matrix is not None:
            digits = _carried([along(axis, partial(_times, strategy), digit) for digit in digits])
            places += 1
    result = np.zeros(digits[0].shape, np.int64)
    for digit in reversed(digits[places:]):
        result = result * ONE + digit
    return result


def _times(strategy: Strategy, digits: Ints) -> Ints:
    # Whole people leave the lowest digits empty.
    if not digits.any():
        return np.zeros((strategy.n_rows, digits.shape[1]), np.int64)
    matrix, columns = strategy.floats, digits.astype(np.float64)
    product = linalg.blas.dtrmm(1.0, matrix, columns) if strategy.triangular else matrix @ columns
    return product.astype(np.int64)


def _carried(sums: list[Ints]) -> list[Ints]:
    """The digits of Σ sums[i] · ONE^i, lowest first."""
    digits: list[Ints] = []
    carry = np.zeros_like(sums[0])
    while len(digits) < len(sums) or carry.any():
        value = carry + (sums[len(digits)] if len(digits) < len(sums) else 0)
        carry = (value + ONE // 2) >> BITS
        digits.append(value - (carry << BITS))
    return digits
