"""Exact noise draws a second, beside OpenDP's in the same run and on one thread.

python benchmarks/samplers.py
"""

import statistics
import time

import numpy as np
import opendp.prelude as dp

from privopt.privacy.meter import UNIT
from privopt.privacy.noise.source import NoiseSource
from privopt.privacy.statement import Step

# Ten people is a typical deviation. OpenDP also gets 10 unscaled, in case it prefers small scales.
SCALES = (10, 10 * UNIT)
OUR_DRAWS, THEIR_DRAWS, ROUNDS = 1_000_000, 20_000, 5


def ours(mechanism, scale):
    step, zeros = Step("zeros", mechanism, 1, scale, 1.0), np.zeros(OUR_DRAWS, np.int64)
    return lambda: NoiseSource().answer(step, zeros)


def opendp(mechanism, scale):
    vectors, zeros = dp.vector_domain(dp.atom_domain(T="i64")), np.zeros(THEIR_DRAWS, np.int64)
    if mechanism == "gaussian":
        measurement = dp.m.make_gaussian(vectors, dp.l2_distance(T="i64"), scale=float(scale))
    else:
        measurement = dp.m.make_laplace(vectors, dp.l1_distance(T="i64"), scale=float(scale))
    return lambda: measurement(zeros)


def rate(draw):
    """Per second of processor time, which includes the system's time to make random bytes."""
    start = time.process_time()
    return len(draw()) / (time.process_time() - start)


def main():
    dp.enable_features("contrib")
    print(f"{'noise':<9}{'scale':>12}{'privopt':>12}{'OpenDP':>10}{'ratio':>7}")
    for mechanism in ("gaussian", "laplace"):
        for scale in SCALES:
            pair = ours(mechanism, scale), opendp(mechanism, scale)
            # The median ignores the first round's compilation.
            rounds = [[rate(draw) for draw in pair] for _ in range(ROUNDS)]
            mine, theirs = map(statistics.median, zip(*rounds, strict=True))
            print(f"{mechanism:<9}{scale:>12,}{mine:>12,.0f}{theirs:>10,.0f}{mine / theirs:>7.0f}")


if __name__ == "__main__":
    main()
