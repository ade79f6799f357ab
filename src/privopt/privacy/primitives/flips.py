"""Randomised response on a row of bits, of which neighbours differ in one.

Each bit is flipped on its own with probability p, where 1/(1 + exp(ε)) ≤ p ≤ 1/2. The one bit that
differs changes an answer's probability by a factor of at most (1 - p)/p ≤ exp(ε).
"""

import math
from fractions import Fraction

import numpy as np

from privopt.numerics.arrays import Flags, Ints
from privopt.privacy.meter import Meter
from privopt.privacy.noise.samplers import RandomBytes

TICKETS = 2**32
BITS_AT_ONCE = 2**20


def flip_bits(meter: Meter, count: int, ones: Ints, *, share: float) -> tuple[Flags, float]:
    """`count` bits after flipping, and p. Before it, those at the positions `ones` are set."""

    def sample(epsilon: Fraction, _: Fraction, random_bytes: RandomBytes) -> Ints:
        tickets = flipping_tickets(epsilon)
        bits = np.zeros(-(-count // 64) * 64, np.bool_)
        bits[ones] = True
        for start in range(0, count, BITS_AT_ONCE):
            size = min(BITS_AT_ONCE, count - start)
            bits[start : start + size] ^= np.frombuffer(random_bytes(4 * size), np.uint32) < tickets
        return np.append(np.packbits(bits).view(np.int64), tickets)

    answer = meter._primitive("every pair of vertices", "flips", sample, share=share)
    bits = np.unpackbits(answer[:-1].view(np.uint8), count=count)
    return bits.view(np.bool_), int(answer[-1]) / TICKETS


def flipping_tickets(epsilon: Fraction) -> int:
    """p · TICKETS, rounded up by far more than the error of these few operations."""
    chance = 1 / (1 + math.exp(min(float(epsilon), 100)))
    return min(math.ceil(TICKETS * chance * (1 + 1e-12)), TICKETS // 2)
