"""A vertex ordering: greedy on a secret sample of the edges, with noise that only adds.

Keep each edge with probability p ≤ 1 - e^-ε, and let η ≤ ln(1 + e^ε). In each stage, every vertex
that is left gets fresh noise z ≥ 0, with P(z) proportional to exp(-η·z / UNIT). Its score is z plus
a weight for each kept edge: a while the other end is left, and UNIT - a ≤ a for good once that end
is taken. The stage takes the top score, the lower vertex on a tie, until none reaches its floor.
Each stage's a and floor are public.

Neighbours differ in one edge. Fix the other coins, and an outcome: the order, and each vertex's
stage. Say that u is the edge's first end in it, taken under the weight a, and v the second. Given
noise that yields the outcome with the edge kept, add a to u's noise and UNIT - a to v's, each in
the stage that takes it, and remove the edge. Now u and v have the same scores as before when they
are taken, and none higher at any earlier time. No other score changes, and so neither does the
outcome. This map is one to one, and multiplies the noise's probability by e^-η. So if the outcome
has probability P without the edge, it has at most e^η·P with the edge kept. In all it has between
(1 - p)·P and (1 - p + p·e^η)·P, which is within [e^-ε·P, e^ε·P].
"""

import heapq
import math
from fractions import Fraction

import numpy as np
from scipy import sparse

from privopt.numerics.arrays import Ints
from privopt.numerics.compiling import kernel
from privopt.privacy.meter import UNIT, Meter
from privopt.privacy.noise.samplers import RandomBytes, geometric
from privopt.privacy.primitives.greedy import calibrate

# The first stage's floor, in scales of the noise. Few vertices reach it by noise alone.
HUBS = 5.5
TILT = 3


def draw_greedy_order(meter: Meter, count: int, low: Ints, high: Ints, *, share: float) -> Ints:
    """An ordering of `count` vertices, given distinct edges that are no loops."""

    def sample(epsilon: Fraction, _: Fraction, random_bytes: RandomBytes) -> Ints:
        threshold, scale = calibrate(epsilon)
        kept = np.frombuffer(random_bytes(4 * len(low)), np.uint32) < threshold >> 32
        noise = geometric(scale, 2 * count, random_bytes).reshape(2, count)
        plan = stages(epsilon, scale)
        return greedy_order(low[kept], high[kept], noise, plan)

    return meter._primitive("the order of the vertices", "noisy-greedy", sample, share=share)


def stages(epsilon: Fraction, scale: int) -> list[tuple[int, int]]:
    """Each stage's weight a, from UNIT / 2 to UNIT, and its floor. Any such values are private.

    A covered edge hints at others that the sample missed, so its weight over a's is near the share
    that is missed. Hubs stand out under a small a, which leaves more for their neighbours.
    """
    missed = math.exp(-float(epsilon))
    ratios = [tilt * missed / (tilt * missed + 1 - missed) for tilt in (TILT, 1 / TILT)]
    first, second = (math.ceil(UNIT / (1 + ratio)) for ratio in ratios)
    return [(first, round(HUBS * scale)), (second, 0)]


def greedy_order(low: Ints, high: Ints, noise: Ints, plan: list[tuple[int, int]]) -> Ints:
    """The order for these edges, and a row of noise for each stage. The last floor must be 0."""
    count = noise.shape[1]
    upper = sparse.csr_array((np.ones(len(low), np.bool_), (low, high)), shape=(count, count))
    graph = upper + upper.T
    starts, ends = graph.indptr.astype(np.int64), graph.indices.astype(np.int64)
    live, covered = np.diff(starts), np.zeros(count, np.int64)
    left, parts = np.arange(count), []
    for fresh, (weight, floor) in zip(noise, plan, strict=True):
        scores = fresh + covered + weight * live
        taken, left = _take(starts, ends, scores, left, 2 * weight - UNIT, floor)
        parts.append(taken)
        if len(left):
            lost = np.bincount(graph[taken].indices, minlength=count)
            live, covered = live - lost, covered + (UNIT - weight) * lost
    return np.concatenate(parts)


@kernel
def _take(
    starts: Ints, ends: Ints, scores: Ints, left: Ints, fall: int, floor: int
) -> tuple[Ints, Ints]:
    """The vertices that a stage takes, in order, and those that it leaves.

    Scores only fall, so the heap holds upper bounds, and each is corrected at the top. It holds
    one band of scores at a time, which keeps it small and has no effect on the order.
    """
    taken, done = np.empty(len(left), np.int64), 0
    waiting = np.ones(len(scores), np.bool_)
    while len(left):
        top = scores[left].max()
        if top < floor:
            break
        bar = max(top - top // 8 - UNIT // 8, floor)
        heap = [(-scores[vertex], vertex) for vertex in left[scores[left] >= bar]]
        heapq.heapify(heap)
        while heap:
            listed, vertex = heapq.heappop(heap)
            if scores[vertex] == -listed:
                taken[done], waiting[vertex], done = vertex, False, done + 1
                for at in range(starts[vertex], starts[vertex + 1]):
                    scores[ends[at]] -= fall
            elif scores[vertex] >= bar:
                heapq.heappush(heap, (-scores[vertex], vertex))
        left = left[waiting[left]]
    return taken[:done], left
