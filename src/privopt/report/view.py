"""How a domain's coordinates are laid out on a flat figure."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from privopt.data.public.export import axis_names
from privopt.data.region import Region
from privopt.numerics.arrays import Floats
from privopt.siting.demand import Demand
from privopt.siting.search.geometry import main_axes

# The two directions that are drawn settle sooner when they are sought among more.
SEARCHED_AXES = 16
# The first view leaves out this share of the people on each side, so outliers do not shrink it.
OUTLIERS = 0.005
# A plane longer than this for its width would be a sliver if drawn to scale.
MAX_ASPECT = 8


@dataclass(frozen=True)
class View:
    """`kind` is "earth" for a Region, and "line" or "plane" in one or two dimensions.

    Above that it is a "projection" onto the (d, 2) `axes`.
    """

    kind: Literal["earth", "line", "plane", "projection"]
    labels: tuple[str, str]
    origin: Floats
    axes: Floats | None = None

    def draw(self, points: Floats) -> Floats:
        """The (n, 2) positions of points in user coordinates."""
        if self.kind == "earth":
            # Longitudes run on past 180, so that a region across the antimeridian is one piece.
            return points - np.outer(np.round((points[:, 0] - self.origin[0]) / 360), [360, 0])
        if self.axes is not None:
            return (points - self.origin) @ self.axes
        return np.c_[points, np.zeros(len(points))] if self.kind == "line" else points


def choose_view(coreset: Demand) -> View:
    domain, names = coreset.domain, column_names(coreset)
    if isinstance(domain, Region):
        return View("earth", ("", ""), domain.center)
    if domain.dimension == 1:
        return View("line", (names[0], counted(coreset)), domain.center)
    if domain.dimension == 2:
        return View("plane", (names[0], names[1]), domain.center)
    return _principal_view(coreset)


def bulk(coreset: Demand, drawn: Floats) -> Floats:
    """The lower and upper corners of a box around most of the coreset's `drawn` points."""
    ends = [OUTLIERS, 1 - OUTLIERS]
    return np.quantile(drawn, ends, 0, weights=shares(coreset), method="inverted_cdf")


def to_scale(view: View, sides: Floats) -> bool:
    """Whether both axes have one scale, in a first view of this width and height."""
    if view.kind in ("earth", "line"):
        return view.kind == "earth"
    return bool(sides.max() <= MAX_ASPECT * sides.min())


def area_unit(coreset: Demand) -> str:
    domain = coreset.domain
    return f"{domain.length_unit}²" if isinstance(domain, Region) else "square unit"


def noun(coreset: Demand) -> str:
    return "site" if coreset.domain.dimension <= 2 else "centre"


def counted(coreset: Demand) -> str:
    """What the weights count, to begin a heading."""
    return coreset.counted[:1].upper() + coreset.counted[1:]


def column_names(coreset: Demand) -> list[str]:
    return [str(name) for name in axis_names(coreset.domain, coreset.columns)]


def shares(coreset: Demand) -> Floats:
    """Each point's share of the people. With nobody in the release, all count alike."""
    weights = coreset.weights if coreset.weights.any() else np.ones(len(coreset.weights))
    return weights / weights.sum()


def _principal_view(coreset: Demand) -> View:
    weights = shares(coreset)
    mean = weights @ coreset.points
    spread = (coreset.points - mean) * np.sqrt(weights)[:, None]
    axes = main_axes(spread, SEARCHED_AXES, np.random.default_rng(0))
    along = spread @ axes
    _, variances, turns = np.linalg.svd(along.T @ along)
    explained = variances / (float((spread**2).sum()) or 1.0)
    first, second = (f"Direction {axis + 1} ({explained[axis]:.0%} of variance)" for axis in (0, 1))
    return View("projection", (first, second), mean, axes @ turns[:2].T)
