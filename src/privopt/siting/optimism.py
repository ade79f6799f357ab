"""Sites chosen from a release score better on it than on the real people, as they fit its noise.

That optimism is the covariance of the noise with the scores of the sites that it leads to (Efron,
"The Estimation of Prediction Error: Covariance Penalties and Cross-Validation"). It is estimated by
solving again with simulated noise added to the weights, and again with it taken away.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Estimates
from privopt.siting.summary import Summary, wholes

# The weights already hold the real noise, so the simulated noise is only half of the variance that
# the second solver sees. Among options that are truly equal, it then gets 1 / √2 of the gain.
CORRECTION = math.sqrt(2)
# That holds for Gaussian noise. Whatever the noise, it gets at least half, and intervals from
# counted origins have no slack to make up the difference.
SAFE_CORRECTION = 2


@dataclass(frozen=True, repr=False, eq=False)
class Trial:
    """All the sites that were chosen with, and then against, each draw of simulated noise.

    `noise` is the whole release's, and tells that release from others.
    """

    noise: Floats | None
    sites: tuple[Floats, ...]

    def optimism(self, summary: Summary, scores: Iterable[Floats]) -> float:
        """How far the true mean score may be above its estimate, or below it if negative.

        `scores` are those of the summary's weighted points, under each list of `sites`.
        """
        noise = wholes(summary)[-1].simulated_noise
        if noise is None or self.noise is None or not np.array_equal(noise, self.noise):
            return 0.0
        runs = iter(scores)
        gains = [
            draw @ (against - along)
            for draw, along, against in zip(summary.simulated_draws, runs, runs, strict=False)
        ]
        correction = SAFE_CORRECTION if summary.counts_origins else CORRECTION
        return correction * float(np.mean(gains)) / 2 / float(summary.weighted_points()[1].sum())

    def lowered(self, summary: Summary, loads: Estimates, runs: Iterable[Ints]) -> Estimates:
        """Loads whose lower ends allow for a solver's favouring the places with the most noise.

        `runs` give each weighted point's site, or -1, under each list of `sites`. The loads'
        excesses are averaged by inverse variance, which goes as a site's number of points.
        """

        def scores(sites: Ints) -> Floats:
            sizes = np.bincount(sites + 1)
            precisions = np.append(0, (sizes[1:] > 0) / np.maximum(sizes[1:], 1))
            return precisions[sites + 1] / (precisions.sum() or 1)

        excess = -self.optimism(summary, map(scores, runs)) * summary.weighted_points()[1].sum()
        return Estimates(loads, np.maximum(loads.low - max(excess, 0), 0), loads.high)


def perturbed_solves(summary: Summary, solve: Callable[[Floats], Floats]) -> Trial | None:
    """Solve again under simulated noise.

    `solve` takes other positive shares for the summary's points, and returns all its sites.
    """
    if not summary.simulated_draws:
        return None
    sites = tuple(solve(moved / moved.sum()) for moved in summary.simulated_weights)
    return Trial(wholes(summary)[-1].simulated_noise, sites)
