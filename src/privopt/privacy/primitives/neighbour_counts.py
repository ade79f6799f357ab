"""Noisy counts of each vertex's earlier neighbours by group, while the groups are being chosen.

Vertices come in public batches. Each vertex gets, for every group, the number of its neighbours
from earlier batches that are in that group, plus discrete Laplace noise. Its own group is then
chosen from noisy counts alone. An edge within a batch counts at its later end, under the group
that the earlier end had before.

Neighbours differ in one edge, or by at most 1 in its weight. Given the answers so far, every group
is public, so the edge moves one count of one batch, that of its later end, by at most 1. All other
batches have the same distribution on both graphs. Noise of scale 1/ε thus makes the whole run ε-DP.
"""

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.meter import Meter
from privopt.privacy.noise import samplers

# Takes the first vertex of a batch and the batch's noisy counts, and returns its groups.
Chooser = Callable[[int, Floats], Ints]


def earlier_neighbour_counts(
    meter: Meter,
    ends: tuple[Ints, Ints],
    amounts: Ints,
    *,
    unit: int,
    groups: Ints,
    n_groups: int,
    batches: Ints,
    choose: Chooser,
    share: float,
) -> tuple[Floats, Ints]:
    """The (n, n_groups) noisy counts and the final groups. Vertices are numbered in their order.

    Each pair is in `ends` at most once, with a weight of `amounts` / `unit`. `batches` holds the
    batches' bounds, from 0 to n. `groups` are those at the start, and they and `choose` are public.
    """
    count = len(groups)

    def sample(epsilon: Fraction, _: Fraction, random_bytes: samplers.RandomBytes) -> Ints:
        order = np.argsort(np.maximum(*ends))
        earlier, later, sizes = np.minimum(*ends)[order], np.maximum(*ends)[order], amounts[order]
        spans, scale = np.searchsorted(later, batches), math.ceil(unit / epsilon)
        answer = np.empty((count, n_groups + 1), np.int64)
        chosen = groups.copy()
        for at in range(len(batches) - 1):
            first, end, span = int(batches[at]), int(batches[at + 1]), slice(*spans[at : at + 2])
            noisy = samplers.discrete_laplace(scale, (end - first) * n_groups, random_bytes)
            np.add.at(noisy, (later[span] - first) * n_groups + chosen[earlier[span]], sizes[span])
            answer[first:end, :-1] = noisy = noisy.reshape(-1, n_groups)
            chosen[first:end] = choose(first, noisy / unit)
            if not ((chosen[first:end] >= 0) & (chosen[first:end] < n_groups)).all():
                raise ValueError("A chosen group is out of range.")
        answer[:, -1] = chosen
        return answer

    answer = meter._primitive("each vertex's block", "neighbour-counts", sample, share=share)
    return answer[:, :-1] / unit, answer[:, -1].copy()
