"""The vertex ordering of Gupta, Ligett, McSherry, Roth and Talwar, for vertex cover.

With r of the n vertices left, the next is drawn in proportion to its number of edges to the others
that are left, plus w_r ≥ (4/ε)·√(n/r). Neighbours differ in one edge.

The edge matters only until one of its ends is drawn. It raises the numerator of that one draw by a
factor of at most 1 + 1/w ≤ exp(ε/4), and lowers no other. It raises each normaliser, which is at
least r·w_r, by 2, and all of them together by at most exp(Σ 2/(r·w_r)) ≤ exp((ε/2)·Σ 1/√(n·r))
≤ exp(ε). So an ordering's probability changes by a factor between exp(-ε) and exp(ε/4).
"""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from privopt.numerics.arrays import Flags, Ints
from privopt.numerics.compiling import kernel
from privopt.privacy.meter import Meter
from privopt.privacy.noise.samplers import RandomBytes

# Weights are in fixed point, and this is one edge.
EDGE = 2**10
WORDS_AT_ONCE = 2**18
LARGEST_WORD = 2**63 - 1


def draw_vertex_order(meter: Meter, count: int, low: Ints, high: Ints, *, share: float) -> Ints:
    """An ordering of `count` vertices, given distinct edges that are no loops."""

    def sample(epsilon: Fraction, _: Fraction, random_bytes: RandomBytes) -> Ints:
        bonuses, order = base_weights(count, epsilon), np.arange(count)
        edges, slots, drawn = np.column_stack([low, high]), order.copy(), np.zeros(count, np.bool_)
        done, live = 0, len(edges)
        while done < count:
            wanted = min(count - done + live, WORDS_AT_ONCE)
            words = np.frombuffer(random_bytes(8 * wanted), np.int64) & LARGEST_WORD
            done, live = _advance(words, edges, live, order, slots, drawn, done, bonuses)
        return order

    return meter._primitive("the order of the vertices", "vertex-order", sample, share=share)


def base_weights(count: int, epsilon: Fraction) -> Ints:
    """w at each step, rounded up by far more than the error of these few operations."""
    exact = EDGE * 4 / float(epsilon) * np.sqrt(count / np.arange(count, 0, -1))
    return np.ceil(exact * (1 + 1e-12)).astype(np.int64)


@kernel
def _advance(
    words: Ints,
    edges: NDArray[np.int64],
    live: int,
    order: Ints,
    slots: Ints,
    drawn: Flags,
    done: int,
    bonuses: Ints,
) -> tuple[int, int]:
    """Each word proposes a vertex that is left, or an end of one of the first `live` edges.

    An edge that is already covered is discarded and the draw made again. That is rejection
    sampling, so the result is exact, and it takes one word for each vertex and each edge.
    `order[done:]` holds the vertices that are left, and `slots` says where each one is.
    """
    for word in words:
        if done == order.size:
            break
        for_edges = 2 * EDGE * live
        total = for_edges + (order.size - done) * bonuses[done]
        ticket = word % total
        if word - ticket > LARGEST_WORD - total:  # The last run of tickets may be incomplete.
            continue
        if ticket < for_edges:
            edge, end = divmod(ticket // EDGE, 2)
            vertex = edges[edge, end]
            covered = drawn[vertex] or drawn[edges[edge, 1 - end]]
            live -= 1
            edges[edge, 0], edges[edge, 1] = edges[live, 0], edges[live, 1]
            if covered:
                continue
        else:
            vertex = order[done + (ticket - for_edges) // bonuses[done]]
        displaced = order[done]
        order[slots[vertex]], slots[displaced] = displaced, slots[vertex]
        order[done], drawn[vertex] = vertex, True
        done += 1
    return done, live
