"""Sample and aggregate: a private median of what a function gives on secret blocks of people.

Each person draws a block, independently and from one distribution. Couple two neighbouring inputs
so that everybody else draws alike: then just one block differs, and so one vote. Each score below
is minus a count of votes, or the least of two such, and moves by at most 1. Choosing with
probability proportional to exp(ε · score / 2) is therefore ε-DP for each draw of the blocks, and so
on average. The draw must be secret, because a person's place in the input shifts with others.
"""

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from privopt.numerics.arrays import Ints
from privopt.privacy.meter import UNIT, Meter
from privopt.privacy.noise.samplers import RandomBytes, exponential_choice


def block_median(
    meter: Meter, vote: Callable[[Ints], Ints], people: int, blocks: int, size: int
) -> int:
    """Spend the whole budget on an index below `size`, or `size` itself if many blocks failed.

    vote: takes each person's block, and returns each block's index, or `size` for a failure. A
        block's vote must depend on its own people alone.
    """

    def sample(epsilon: Fraction, _delta: Fraction, random_bytes: RandomBytes) -> Ints:
        draws = np.frombuffer(random_bytes(8 * people), np.uint64) % np.uint64(blocks)
        scores = median_scores(vote(draws.astype(np.int64)), size)
        return exponential_choice(scores * UNIT, math.ceil(2 * UNIT / epsilon), 1, random_bytes)

    return int(meter._primitive("the median of the blocks", "block-median", sample, share=1)[0])


def median_scores(votes: Ints, size: int) -> Ints:
    """Against an index are the failures and its fuller side's votes; against failure, all votes."""
    counts = np.bincount(votes, minlength=size + 1)
    cast, failed = counts[:size], counts[size]
    below, above = np.cumsum(cast) - cast, cast.sum() - np.cumsum(cast)
    return -np.append(np.maximum(below, above) + failed, cast.sum())
