"""Multiplicative weights. Nothing here is private by itself: it draws no noise and spends nothing.

Weights are kept as logarithms, so no number of rounds makes them overflow or vanish.
"""

import math

import numpy as np

from privopt.numerics.arrays import Floats, Ints


class Weights:
    """A distribution over an array's cells, uniform at first, which moves to those that gain."""

    def __init__(self, shape: int | tuple[int, ...]) -> None:
        self.logs: Floats = np.zeros(shape)
        self.current = normalised(self.logs)
        self.rounds = 0
        self._sum = np.zeros(shape)

    def update(self, gains: Floats, rate: float) -> None:
        """Multiply each weight by exp(rate · gain). `gains` broadcasts to the weights' shape."""
        self._sum += self.current
        self.rounds += 1
        self.logs += rate * gains
        self.current = normalised(self.logs)

    @property
    def average(self) -> Floats:
        """The mean of the distributions that were updated. `regret` is about these."""
        return self._sum / self.rounds if self.rounds else self.current


def normalised(logs: Floats) -> Floats:
    """Weights in proportion to exp(logs) that add up to 1."""
    weights: Floats = np.exp(logs - logs.max())
    weights /= weights.sum()
    return weights


def capped(logs: Floats, total: float, counts: Ints | Floats | None = None) -> Floats:
    """The dense projection: min(1, c·exp(logs)), with c such that the weights add up to `total`.

    Entry i stands for `counts[i]` members (0 is allowed), and the result is the weight of each.
    `total` must be positive, and with no more members than that, every weight is 1. A further
    member takes a weight of at most 1, and all the others together lose as much.
    """
    sizes = np.ones(len(logs)) if counts is None else counts.astype(np.float64)
    if sizes.sum() <= total:
        return np.ones(len(logs))
    order = np.flatnonzero(sizes)
    order = order[np.argsort(-logs[order])]
    ranked, sizes = logs[order], sizes[order]
    # With the entries before j at the cap, the others share what is left of the total.
    left = total - (np.cumsum(sizes) - sizes)
    tails = np.logaddexp.accumulate((ranked + np.log(sizes))[::-1])[::-1]
    first = int(np.argmax(left * np.exp(ranked - tails) <= 1))
    # Summed again, pairwise, since the running sum above gathers a rounding error for each entry.
    mass = np.sum(sizes[first:] * np.exp(ranked[first:] - ranked[first]))
    return np.exp(np.minimum(logs - ranked[first] + math.log(left[first] / mass), 0))


def learning_rate(size: float, rounds: int, width: float = 1) -> float:
    """The rate that attains `regret`, for `size` weights whose gains in a round span `width`.

    For capped weights, `size` is the number of members over their total.
    """
    return math.sqrt(8 * math.log(max(size, 2)) / rounds) / width


def regret(size: float, rounds: int, width: float = 1) -> float:
    """How far the mean gain of a round can fall short of the best fixed distribution's.

    By Hoeffding's lemma it is at most ln(size) / (rate · rounds) + rate · width² / 8.
    """
    return width * math.sqrt(math.log(max(size, 2)) / (2 * rounds))
