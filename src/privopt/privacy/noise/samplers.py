"""Exact samplers in integer arithmetic: discrete Laplace, discrete Gaussian and selection.

They follow Canonne, Kamath and Steinke, "The Discrete Gaussian for Differential Privacy", with
whole-number scales so that nothing outgrows 64 bits.

Each kernel reads a pool of random bytes and returns its position in it. A position past the end
means that the pool ran dry. That draw is then repeated on the same bytes with more appended;
throwing it away instead would favour the values that need few bytes.
"""

from collections.abc import Callable

import numpy as np

from privopt.numerics.arrays import Bytes, Ints
from privopt.numerics.compiling import lean_kernel

RandomBytes = Callable[[int], bytes]

# A draw overflows only beyond 1024 scales, which has probability below exp(-1024).
MAX_SCALE = 2**52
BYTES_PER_DRAW = 32
MAX_POOL = 2**18


def discrete_laplace(scale: int, count: int, random_bytes: RandomBytes) -> Ints:
    """Independent integers with P(x) proportional to exp(-|x| / scale)."""
    return _draw(lambda pool, out: _fill(pool, out, scale, False), scale, count, random_bytes)


def geometric(scale: int, count: int, random_bytes: RandomBytes) -> Ints:
    """Independent integers k ≥ 0 with P(k) proportional to exp(-k / scale).

    Folding a Laplace draw of -1 - k onto k multiplies each probability by the same factor.
    """
    draws = discrete_laplace(scale, count, random_bytes)
    return np.maximum(draws, -1 - draws)


def discrete_gaussian(scale: int, count: int, random_bytes: RandomBytes) -> Ints:
    """Independent integers with P(x) proportional to exp(-x² / (2 scale²))."""
    return _draw(lambda pool, out: _fill(pool, out, scale, True), scale, count, random_bytes)


def exponential_choice(scores: Ints, scale: int, count: int, random_bytes: RandomBytes) -> Ints:
    """Independent indices with P(i) proportional to exp(scores[i] / scale). |scores| < 2^62."""
    gaps = scores.max() - scores
    return _draw(lambda pool, out: _choose(pool, out, gaps, scale), scale, count, random_bytes)


def _draw(
    fill: Callable[[Bytes, Ints], tuple[int, int]],
    scale: int,
    count: int,
    random_bytes: RandomBytes,
) -> Ints:
    if not 1 <= scale <= MAX_SCALE:
        raise OverflowError("The noise scale is out of range. Give this step a larger budget.")
    draws = np.empty(count, np.int64)
    done, unread = 0, b""
    while done < count:
        wanted = min(BYTES_PER_DRAW * (count - done + 4), MAX_POOL)
        pool = unread + random_bytes(wanted + len(unread))
        filled, used = fill(np.frombuffer(pool, np.uint8), draws[done:])
        done, unread = done + filled, pool[used:]
    return draws


@lean_kernel
def _fill(pool: Bytes, out: Ints, scale: int, gaussian: bool) -> tuple[int, int]:
    """Return how many draws were finished, and how many bytes they used.

    Laplace: a uniform remainder r kept with probability exp(-r / scale), plus a geometric number
    of whole scales, with a random sign. Minus zero is rejected, or zero would count twice.
    Gaussian: keep a Laplace draw x with probability exp(-(|x| - scale)² / (2 scale²)). The product
    of the two is exp(-x² / (2 scale²) - 1/2).
    """
    done = used = at = 0
    while done < out.size and at <= pool.size:
        signed, at = _uniform(pool, at, 2 * scale)
        negative, size = signed & 1, signed >> 1
        keep, at = _exp_coin(pool, at, size, scale, False)
        more = keep
        while more:
            more, at = _exp_coin(pool, at, 1, 1, False)
            size += scale * more
        keep = keep and not (negative and size == 0)
        if keep and gaussian:
            keep, at = _gaussian_coin(pool, at, abs(size - scale), scale)
        if keep and at <= pool.size:
            out[done] = -size if negative else size
            done, used = done + 1, at
    return done, used


@lean_kernel
def _choose(pool: Bytes, out: Ints, gaps: Ints, scale: int) -> tuple[int, int]:
    """Propose an index uniformly, and keep it with probability exp(-gap / scale)."""
    done = used = at = 0
    while done < out.size and at <= pool.size:
        index, at = _uniform(pool, at, gaps.size)
        wholes, rest = divmod(gaps[index], scale)
        keep, at = _exp_coin(pool, at, rest, scale, False)
        while keep and wholes > 0:
            keep, at = _exp_coin(pool, at, 1, 1, False)
            wholes -= 1
        if keep and at <= pool.size:
            out[done] = index
            done, used = done + 1, at
    return done, used


@lean_kernel
def _gaussian_coin(pool: Bytes, at: int, distance: int, scale: int) -> tuple[bool, int]:
    """True with probability exp(-(q + f)² / 2), where q + f = distance / scale and 0 <= f < 1.

    That is exp(-f²/2) · exp(-f)^q · exp(-1/2)^(q²): one coin for each factor.
    """
    wholes, rest = divmod(distance, scale)
    keep, at = _exp_coin(pool, at, rest, scale, True)
    tossed = 0
    while keep and tossed < wholes * (wholes + 1):
        top, bottom = (rest, scale) if tossed < wholes else (1, 2)
        keep, at = _exp_coin(pool, at, top, bottom, False)
        tossed += 1
    return keep, at


@lean_kernel
def _exp_coin(pool: Bytes, at: int, top: int, bottom: int, half_square: bool) -> tuple[bool, int]:
    """True with probability exp(-g), where g is f = top / bottom <= 1, or f²/2 if `half_square`.

    Toss coins of bias g/1, g/2, g/3, ... until one fails. The first k succeed with probability
    g^k / k!, so the number of successes is even with probability Σ (-g)^k / k! = exp(-g).
    """
    toss = 1
    while True:
        heads, at = _coin(pool, at, 1, 2 * toss if half_square else toss)
        if heads:
            heads, at = _coin(pool, at, top, bottom)
        if heads and half_square:
            heads, at = _coin(pool, at, top, bottom)
        if not heads:
            return toss & 1 == 1 and at <= pool.size, at
        toss += 1


@lean_kernel
def _coin(pool: Bytes, at: int, top: int, bottom: int) -> tuple[bool, int]:
    """True with probability top / bottom: compare it with a uniform number, digit by digit."""
    while 0 < top < bottom:
        if at >= pool.size:
            return False, pool.size + 1
        top = 256 * top - np.int64(pool[at]) * bottom  # type: ignore[assignment]
        at += 1
    return top > 0, at


@lean_kernel
def _uniform(pool: Bytes, at: int, limit: int) -> tuple[int, int]:
    """A uniform integer below `limit`: draw just enough bits, and reject what is too large."""
    mask = limit - 1
    for shift in (1, 2, 4, 8, 16, 32):
        mask |= mask >> shift
    while True:
        value, unfilled = 0, mask
        while unfilled:
            if at >= pool.size:
                return 0, pool.size + 1
            value = value << 8 | np.int64(pool[at])  # type: ignore[assignment]
            at, unfilled = at + 1, unfilled >> 8
        if value & mask < limit:
            return value & mask, at
