"""Sites chosen from a release score better on it than on the real people, as they fit its noise.

That optimism is the covariance of the noise with the scores of the sites that it leads to (Efron,
"The Estimation of Prediction Error: Covariance Penalties and Cross-Validation"). It is estimated by
solving again with simulated noise added to the weights, and again with it taken away.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from privopt.numerics.arrays import Floats
from privopt.siting.cost_query import Question
from privopt.siting.summary import Summary

# The weights already hold the real noise, so the simulated noise is only half of the variance that
# the second solver sees. Among options that are truly equal, it then gets 1 / √2 of the gain.
CORRECTION = math.sqrt(2)


@dataclass(frozen=True, repr=False, eq=False)
class Trial:
    """All the sites that were chosen with, and against, one release's simulated noise."""

    noise: Floats
    along: Floats
    against: Floats

    def optimism(self, summary: Summary, question: Question) -> float:
        """How far the true mean score may be above its estimate, or below it if negative."""
        noise = summary.simulated_noise
        if noise is None or not np.array_equal(noise, self.noise):  # It is another release.
            return 0.0
        points, weights = summary.weighted_points()
        embedded = summary.domain.embed(points)
        along, against = (
            replace(question, sites=sites, rival=None).scores(embedded)
            for sites in (self.along, self.against)
        )
        return CORRECTION * float(noise @ (against - along)) / 2 / float(weights.sum())


def try_again(summary: Summary, solve: Callable[[Floats], Floats]) -> Trial | None:
    """`solve` takes other positive shares for the summary's points, and returns all its sites."""
    if (noise := summary.simulated_noise) is None:
        return None
    weights = summary.weighted_points()[1]
    # As in the release itself, noise cannot make a crowd where there is next to nobody.
    changes = 0.999 * np.tanh(noise / weights)
    along, against = (
        solve(moved / moved.sum()) for moved in weights * (1 + np.outer([1, -1], changes))
    )
    return Trial(noise, along, against)
