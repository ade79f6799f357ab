"""A last private step that moves each site by what the coreset got wrong about its people.

`measure_cells` gives each site's noisy sum of clipped residuals. The same sum over the coreset is
subtracted, so the bias of clipping cancels, and the difference drives one damped Newton step.
"""

import numpy as np

from privopt.data.domains import Domain
from privopt.data.sources.source import Source
from privopt.measure.clipped_sums import measure_cells
from privopt.numerics.arrays import Floats
from privopt.numerics.nearest import as_columns, nearest
from privopt.privacy.meter import Meter

# The clipping radius for each power, in root-mean-square residuals.
RADII = {1: 0.5, 2: 1.5}
# A site with this many deviations of people takes half a step.
DAMPING = 5.0
# The counts go unused.
COUNT_PART = 0.01


def polish(
    source: Source, meter: Meter, points: Floats, weights: Floats, sites: Floats, power: int
) -> Floats:
    """Spend all that the meter has left. Points and sites are in user coordinates."""
    domain, k = source.domain, len(sites)
    points, sites = _unit(domain, points), _unit(domain, sites)
    labels = nearest(as_columns(points), sites)[0]
    residuals = points - sites[labels]
    lengths = np.linalg.norm(residuals, ord=meter.norm, axis=1)

    def by_site(values: Floats) -> Floats:
        return np.asarray(np.bincount(labels, weights * values, k), np.float64)

    people = np.maximum(by_site(np.ones(len(points))), 1e-9)
    radii = RADII[power] * np.sqrt(by_site(lengths**2) / people) + 1e-12
    clipped = np.maximum(lengths, radii[labels])
    expected = np.column_stack([by_site(axis / clipped) for axis in residuals.T])
    # How fast the sum changes as the people move. A clipped residual only turns.
    stiffness = by_site((1 - (lengths > radii[labels]) / domain.dimension) / clipped)
    measured = measure_cells(
        source,
        meter,
        sites,
        radii,
        meter.remaining,
        what="pull on each site",
        count_part=COUNT_PART,
        # One pass over few people would not repay compiling a quicker rule.
        rule=lambda chunk: nearest(chunk.columns, sites)[0],
    )
    damped = stiffness + DAMPING * measured.sum_deviation / radii
    return domain.from_unit(sites + (measured.sums - expected) / damped[:, None])


def _unit(domain: Domain, points: Floats) -> Floats:
    return np.ascontiguousarray(domain.clean(domain.nearest_inside(points))[0].T)
