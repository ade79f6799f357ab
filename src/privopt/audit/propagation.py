"""The chance that each bit is 1, given noisy linear equations and inequalities in the bits.

Expectation propagation puts a Gaussian, called a site, in place of each bit's two-point prior and
of each inequality, and refits them in turn. Unlike least squares it uses the fact that a bit is 0
or 1. The noise level and the share of ones are learnt on the way.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, lapack
from scipy.special import expit, log_ndtr, logit

from privopt.numerics.arrays import Floats

ROUNDS = 150
DAMPING = 0.4
SETTLED = 5e-3
# With less variance than this, a bit that is fixed wrongly early on is never freed.
LEAST_VARIANCE = 1e-3
# Keeps the linear algebra well conditioned when the answers are exact.
LEAST_NOISE = 1e-7
# An answer further off than this many deviations is taken to have larger noise of its own.
OUTLYING = 3.0
# The median of a squared standard normal.
MEDIAN_SQUARE = 0.455
# An inequality may fail by about this share of its row's deviation.
SOFTNESS = 0.1
# An answer is weighed afresh only once its weight is out by this share.
STALE = 0.2


@dataclass(frozen=True)
class Evidence:
    """rows @ bits ≈ values, with variance `slack` on top of the noise; sides @ bits ≥ floors."""

    rows: Floats
    values: Floats
    slack: Floats
    sides: Floats
    floors: Floats


def chances(evidence: Evidence) -> Floats:
    scale = np.sqrt(np.mean(np.square(evidence.rows).sum(axis=1))) if evidence.rows.any() else 1.0
    rows, values, slack = evidence.rows / scale, evidence.values / scale, evidence.slack / scale**2
    lengths = np.linalg.norm(evidence.sides, axis=1)
    used = lengths > 0
    sides, floors = (
        evidence.sides[used] / lengths[used, None],
        evidence.floors[used] / lengths[used],
    )
    people = rows.shape[1]

    # Each site is a precision and a precision times a mean.
    bit_sites = np.array([np.full(people, 4.0), np.full(people, 2.0)])
    side_sites = np.zeros((2, len(sides)))
    chance, share = np.full(people, 0.5), 0.5
    squares = (values - rows @ chance) ** 2
    noise = max(float(np.median(squares)) if len(rows) else 0.0, 0.01)
    answers = _Answers(rows)
    for _ in range(ROUNDS):
        answers.weigh(noise / np.maximum(noise + slack, squares / OUTLYING**2))
        weights, precision = answers.trust / noise, answers.gram / noise
        precision.flat[:: people + 1] += bit_sites[0]
        if len(sides):
            precision += _gram(sides, side_sites[0])
        # The transpose is the same matrix in LAPACK's order, so nothing is copied.
        factor = cholesky(precision.T, overwrite_a=True, check_finite=False)
        root = lapack.dtrtri(factor, overwrite_c=True)[0]
        pull = rows.T @ (weights * values) + sides.T @ side_sites[1] + bit_sites[1]
        mean = root @ (root.T @ pull)

        variance = np.einsum("ij,ij->i", root, root)
        # All leverages add up to the number of bits. The answers have what the sites leave.
        leverage = people - bit_sites[0] @ variance
        cavity = _cavity(bit_sites, mean, variance)
        before, chance = chance, expit(logit(share) + cavity[1] - cavity[0] / 2)
        share = (chance.sum() + 10) / (people + 20)
        _refit(bit_sites, cavity, chance, np.maximum(chance * (1 - chance), LEAST_VARIANCE))
        if len(sides):
            variance = np.square(sides @ root).sum(axis=1)
            leverage -= side_sites[0] @ variance
            cavity = _cavity(side_sites, sides @ mean, variance)
            _refit(side_sites, cavity, *_moments_above(cavity, floors))
        earlier_noise = noise
        if len(rows):
            squares = (values - rows @ mean) ** 2
            noise = _noise(squares * weights / max(1 - leverage / len(rows), 1e-9), noise)
        if np.abs(chance - before).max() < SETTLED and abs(noise / earlier_noise - 1) < 0.05:
            break
    return chance


class _Answers:
    """Σ trust·row·rowᵀ. Most answers keep their trust from round to round, and so cost nothing."""

    def __init__(self, rows: Floats) -> None:
        self.rows, self.trust = rows, np.ones(len(rows))
        self.gram = rows.T @ rows

    def weigh(self, trust: Floats) -> None:
        stale = np.flatnonzero(np.abs(trust - self.trust) > STALE * self.trust)
        change = trust[stale] - self.trust[stale]
        self.trust[stale] = trust[stale]
        if 4 * len(stale) > len(trust):
            self.gram = _gram(self.rows, self.trust)
        elif len(stale):
            self.gram += (self.rows[stale].T * change) @ self.rows[stale]


def _gram(rows: Floats, weights: Floats) -> Floats:
    scaled = rows * np.sqrt(weights)[:, None]
    return scaled.T @ scaled


def _cavity(sites: Floats, mean: Floats, variance: Floats) -> Floats:
    """What everything else says about each quantity, once its own site is taken out."""
    precision = np.maximum(1 / variance - sites[0], 1e-9)
    return np.array([precision, mean * (precision + sites[0]) - sites[1]])


def _refit(sites: Floats, cavity: Floats, mean: Floats, variance: Floats) -> None:
    precision = np.maximum(1 / variance - cavity[0], 1e-3)
    sites += DAMPING * (np.array([precision, mean * (precision + cavity[0]) - cavity[1]]) - sites)


def _moments_above(cavity: Floats, floors: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of Gaussians that are known to lie above their floors, or nearly."""
    mean, variance = cavity[1] / cavity[0], 1 / cavity[0]
    spread = np.sqrt(variance + (SOFTNESS / 2) ** 2)
    # One inequality that is plainly false must not overrule all the others.
    margin = np.maximum((mean - floors) / spread, -OUTLYING)
    hazard = np.exp(-(margin**2) / 2 - log_ndtr(margin)) / np.sqrt(2 * np.pi)
    shrink = (variance / spread**2) * hazard * (margin + hazard)
    return mean + variance * hazard / spread, variance * (1 - shrink)


def _noise(standard: Floats, noise: float) -> float:
    """Rescale the noise so that standardised squared residuals average 1, outliers apart."""
    factor = min(standard.mean(), 1.5 * np.median(standard) / MEDIAN_SQUARE)
    return max(noise * float(np.clip(factor, 0.5, 2)), LEAST_NOISE)
