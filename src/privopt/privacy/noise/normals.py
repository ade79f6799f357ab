"""Exact standard normal real numbers, whose digits are drawn only when they are needed.

A magnitude is (k + u) / σ, for a whole number k ≥ 0 from a discrete Gaussian of scale σ and a
uniform fraction u. It is kept with probability exp(-g), where g = u·(2k + u) / 2σ², which makes its
density proportional to exp(-(k + u)² / 2σ²). That decision reads finitely many digits of u, nearly
always none, so the rest are still uniform (Karney's method).
"""

import itertools
from collections import defaultdict

import numpy as np

from privopt.numerics.arrays import Floats
from privopt.privacy.noise.samplers import RandomBytes, discrete_gaussian

# σ is 2 to this power. The coins need k < σ², which holds for any 64-bit k.
BITS = 32
BLOCK = 2**16


class Normals:
    """A matrix of them. `rough` holds each, cut toward zero to a multiple of 2^-bits."""

    def __init__(self, shape: tuple[int, int], random_bytes: RandomBytes, bits: int = BITS) -> None:
        self.bits, self._random_bytes = bits, random_bytes
        self._fractions: dict[int, bytearray] = defaultdict(bytearray)
        size = shape[0] * shape[1]
        blocks = [self._draw(start, min(BLOCK, size - start)) for start in range(0, size, BLOCK)]
        self.rough: Floats = np.concatenate(blocks).reshape(shape)

    def finer(self, row: int, length: int) -> list[int]:
        """A row, cut toward zero to whole units of 2^-bits / 256^length."""
        numbers = []
        for place, value in enumerate(self.rough[row], row * self.rough.shape[1]):
            whole = int(abs(value) * 2**self.bits) << 8 * length
            size = whole + int.from_bytes(self._digits(place, length))
            numbers.append(-size if np.signbit(value) else size)
        return numbers

    def _draw(self, start: int, count: int) -> Floats:
        wholes, pending = np.empty(count), np.arange(count)
        while len(pending):
            wholes[pending] = drawn = discrete_gaussian(
                2**self.bits, len(pending), self._random_bytes
            )
            kept = drawn >= 0
            uniform = np.frombuffer(self._random_bytes(8 * len(drawn)), np.uint64)
            below = uniform >> np.uint64(64 - 2 * self.bits) <= drawn.astype(np.uint64)
            for at in np.flatnonzero(kept & below):
                kept[at] = self._keep(start + int(pending[at]), int(drawn[at]))
            pending = pending[~kept]
        signs = np.frombuffer(self._random_bytes(count), np.int8)
        return np.copysign(wholes / 2**self.bits, signs)

    def _keep(self, place: int, k: int) -> bool:
        """Toss coins of bias g/1, g/2, … as samplers.py does for exp(-g).

        Each is three coins, of bias (k + 1) / (σ²·toss), u and (2k + u) / (2k + 2). The very first
        of those has already come up heads.
        """
        toss = 1
        while (toss == 1 or self._below(toss << 2 * self.bits) <= k) and self._coin(place):
            whole = self._below(2 * k + 2)
            if whole > 2 * k or (whole == 2 * k and not self._coin(place)):
                break
            toss += 1
        if toss % 2 == 0:
            del self._fractions[place]
        return toss % 2 == 1

    def _coin(self, place: int) -> bool:
        """True with probability u."""
        pairs = ((self._random_bytes(1)[0], self._digits(place, n)[-1]) for n in itertools.count(1))
        return next(fresh < own for fresh, own in pairs if fresh != own)

    def _digits(self, place: int, length: int) -> bytearray:
        known = self._fractions[place]
        known += self._random_bytes(max(length - len(known), 0))
        return known[:length]

    def _below(self, limit: int) -> int:
        bits = limit.bit_length()
        while True:
            drawn = int.from_bytes(self._random_bytes(bits // 8 + 1)) % 2**bits
            if drawn < limit:
                return drawn
