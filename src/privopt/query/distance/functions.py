"""The mean of any Lipschitz function, from a coreset in few dimensions. It costs no privacy.

Everybody in a cell is within its radius of its point, so their value is within the Lipschitz
constant times that radius of the point's. The signed counts give the sums of those bounds without
bias. For Voronoi cells the radii are estimates.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from privopt.cluster.coreset import Coreset
from privopt.cluster.pools.parts import as_pool
from privopt.cluster.summaries.boxes import Bounds
from privopt.cluster.summaries.cells import CellSummary
from privopt.data.domains import FEW_DIMENSIONS
from privopt.data.region import Region
from privopt.errors import InputError, check_number
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Estimate

# Far more than the rounding error of a distance or a value, relative to its size.
ROUNDING = 1e-6


def mean_of(
    function: Callable[[Floats], ArrayLike], coreset: Coreset, *, lipschitz: float
) -> Estimate:
    """Estimate the mean of a function of each person's place, from a coreset, at no further cost.

    The function must have a bounded slope, but need not be convex. The interval is wide, because
    it allows for everybody being at the worst place in their cell. For merged coresets and
    streams, the sizes of the cells are estimates.

    Parameters
    ----------
    function : callable
        Maps an (m, d) array of points, in the domain's coordinates, to m values.
    coreset : Coreset
        A coreset in up to three dimensions.
    lipschitz : float
        The most that the function changes over one unit of distance. For a `~privopt.Region` that
        is the region's ``unit``, by default a kilometre.

    Returns
    -------
    Estimate
        The mean over the people, with its 95% interval.

    Raises
    ------
    InputError
        If the coreset's own points show that the function is steeper than `lipschitz`.

    Examples
    --------
    >>> points = np.random.default_rng(0).random((5000, 2))
    >>> cs = po.coreset(points, domain=po.Box([0, 0], [1, 1]), epsilon=1, delta=1e-6)
    >>> round(po.query.mean_of(lambda at: at[:, 0], cs, lipschitz=1).value, 1)
    0.5
    """
    if not isinstance(coreset, Coreset) or not callable(function):
        raise InputError(
            "Give a function and then a Coreset, from privopt.coreset or privopt.load."
        )
    domain = coreset.domain
    if domain.dimension > FEW_DIMENSIONS:
        raise InputError(
            f"A coreset bounds every Lipschitz function in up to {FEW_DIMENSIONS} dimensions, and "
            f"this has {domain.dimension}. Release fewer columns, or use query.distances."
        )
    lipschitz = check_number("lipschitz", lipschitz, 0, 1e50)
    value = float(np.average(_values(function, coreset.points), weights=coreset.weights))
    summary = coreset.summary
    cells = (summary if isinstance(summary, CellSummary) else as_pool(summary)).cells
    middles, reach = cells.boxes.middles, lipschitz * cells.boxes.radii
    points = domain.nearest_inside(middles)
    if isinstance(domain, Region):  # A middle that is moved ashore may move away from people.
        gaps = np.linalg.norm(domain.embed(points) - domain.embed(middles), axis=1)
        reach = reach + lipschitz * domain.distance(gaps)
    values = _values(function, points)
    _check_slope(values, domain.embed(points), domain.distance, lipschitz)
    offsets = cells.sums.shape[1] - 1
    return cells.mean(value, Bounds.constant(values - reach, values + reach, offsets))


def _values(function: Callable[[Floats], ArrayLike], points: Floats) -> Floats:
    values = np.asarray(function(points.copy()))
    if values.shape != (len(points),) or values.dtype.kind not in "biuf":
        raise InputError(
            "The function must take an (m, d) array of points and return m numbers, such as "
            "lambda points: points[:, 0]."
        )
    if not np.isfinite(values).all():
        raise InputError("The function must be finite everywhere in the domain.")
    return values.astype(np.float64)


def _check_slope(
    values: Floats, embedded: Floats, distance: Callable[[Floats], Floats], lipschitz: float
) -> None:
    """Neighbours in the list are mostly neighbours in space, so they show most false constants."""
    rises = np.abs(np.diff(values)) - ROUNDING * np.abs(values).max()
    runs = distance(np.linalg.norm(np.diff(embedded, axis=0), axis=1))
    # A Region's distances are within 0.2% of other ways to measure the Earth.
    if (steep := rises > 1.01 * lipschitz * runs).any():
        slope = (rises[steep] / np.maximum(runs[steep], 1e-300)).max()
        raise InputError(
            f"The function changes by {slope:.3g} over a unit of distance, so the interval would "
            f"be wrong. Set lipschitz to its largest slope, which is above {lipschitz:g}."
        )
