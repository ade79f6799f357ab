"""What a counter measures at each step, and how it turns that into a running total.

An encoder hands the counts to the filter of privacy/primitives/cellwise.py, which holds each step
to the budget whatever is asked of it. An encoder's `state` comes from noisy measurements alone.
Streams save that state, so what is measured is part of their format.
"""

import math
from functools import cached_property

import numpy as np

from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.primitives.cellwise import LARGEST_WEIGHT, CellFilter

KERNEL_ONE, BOOST_ONE = 2**16, 2**11
# Only the last of over 10,000 steps would be boosted by more.
LARGEST_BOOST = LARGEST_WEIGHT // KERNEL_ONE
TREE_ONE = 2**24
# Leaves room for the filter's rounding up.
SPARE = 1 + 1e-6


class SquareRoot:
    """For Gaussian noise: C, with C² the matrix of running totals, and columns of equal length.

    C is Toeplitz, with c₀ = 1 and cₖ = cₖ₋₁(1 - 1/(2k)). A late count is in fewer measurements, so
    it is boosted until it spends as much as the first.
    """

    def __init__(self, n_steps: int, rho: float) -> None:
        ratios = np.append(1, 1 - 1 / (2 * np.arange(1, n_steps)))
        self._kernel = np.rint(KERNEL_ONE * ratios.cumprod()).astype(np.int64)
        lengths = np.sqrt((self._kernel**2).cumsum())[::-1]
        boosts = np.floor(BOOST_ONE * lengths[0] / lengths).astype(np.int64)
        self._boosts = np.minimum(boosts, LARGEST_BOOST)
        self._scale = math.ceil(SPARE * BOOST_ONE * lengths[0] / math.sqrt(2 * rho))
        self._backwards = self._kernel[::-1].astype(np.float64)
        # The boosted counts, as decoded.
        self.state = np.zeros(n_steps)

    @staticmethod
    def rough_deviation(n_steps: int, rho: float) -> float:
        return max(math.log(n_steps) / math.pi + 0.85, 1) / math.sqrt(2 * rho)

    def total(self, step: int, counts: Ints, cells: CellFilter) -> float:
        boosts = self._boosts[: step + 1]
        noisy = cells.measure(self._kernel[step::-1] * boosts, counts[: step + 1], self._scale)
        self._next(self.state, step, noisy)
        return float(np.sum(self.state[: step + 1] / boosts))

    @cached_property
    def deviations(self) -> Floats:
        inverse, weights, squares = np.zeros((3, len(self._kernel)))
        for step, boost in enumerate(self._boosts):
            self._next(inverse, step, step == 0)
            so_far = weights[: step + 1]
            so_far += inverse[step::-1] / boost
            squares[step] = so_far @ so_far
        return self._scale * np.sqrt(squares)

    def _next(self, solved: Floats, step: int, measured: float) -> None:
        """One step of forward substitution."""
        earlier = self._backwards[-1 - step : -1] @ solved[:step]
        solved[step] = (measured - earlier) / KERNEL_ONE


class Tree:
    """For Laplace noise: sums over blocks of steps, and over blocks of those.

    Each block's sum is averaged with the sum of its parts. The depth has the least worst variance.
    """

    def __init__(self, n_steps: int, epsilon: float) -> None:
        depth = min(range(1, 9), key=lambda depth: _tree_variances(n_steps, depth).max())
        self._width = _width(n_steps, depth)
        self._trust = _block_variances(self._width, depth)
        self._scale = math.ceil(SPARE * TREE_ONE * depth / epsilon)
        each = self._scale / TREE_ONE / depth
        self.deviations = each * np.sqrt(2 * _tree_variances(n_steps, depth))
        # At each level, the sum of the blocks that are not yet part of a longer one.
        self.state = np.zeros(depth)

    def total(self, step: int, counts: Ints, cells: CellFilter) -> float:
        for level, trust in enumerate(self._trust):
            length = self._width**level
            if (step + 1) % length:
                break
            first, weights = step + 1 - length, np.full(length, TREE_ONE)
            noisy = cells.measure(weights, counts[first : step + 1], self._scale, first)
            block = trust * noisy / TREE_ONE
            if level:
                block += (1 - trust) * self.state[level - 1]
                self.state[level - 1] = 0
            self.state[level] += block
        return float(self.state.sum())


def _width(n_steps: int, depth: int) -> int:
    return max(math.ceil(n_steps ** (1 / depth) - 1e-9), 2)


def _block_variances(width: int, depth: int) -> Floats:
    """In units of one measurement's. Each is also the weight of the block's own measurement."""
    return 1 / np.cumsum(float(width) ** -np.arange(depth))


def _tree_variances(n_steps: int, depth: int) -> Floats:
    """Of each running total, at ε = √2."""
    width = _width(n_steps, depth)
    blocks = np.arange(1, n_steps + 1)[:, None] // width ** np.arange(depth)
    blocks[:, :-1] %= width
    return depth**2 * blocks @ _block_variances(width, depth)
