"""How a domain's coordinates are laid out on a flat figure."""

from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

import numpy as np

from privopt.data.public.export import axis_names
from privopt.data.region import EQUATORIAL_KM, Region
from privopt.numerics.arrays import Floats
from privopt.siting.demand import Demand
from privopt.siting.search.geometry import main_axes

# Web Mercator, which base maps use, is in metres and stops short of the poles.
MERCATOR_RADIUS = EQUATORIAL_KM * 1000
MERCATOR_LIMIT = 85.05112878
# The two directions that are drawn settle sooner when they are sought among more.
SEARCHED_AXES = 16


@runtime_checkable
class Tiling(Protocol):
    """A summary whose cells are boxes: their lower and upper corners, and the people in each."""

    def rectangles(self) -> tuple[Floats, Floats, Floats]: ...


@dataclass(frozen=True)
class View:
    """`kind` is "degrees" or "mercator" for a Region, and "line" or "plane" in one or two
    dimensions. Above that it is a "projection" onto the (d, 2) `axes`.
    """

    kind: Literal["degrees", "mercator", "line", "plane", "projection"]
    labels: tuple[str, str]
    origin: Floats
    axes: Floats | None = None

    @property
    def geographic(self) -> bool:
        return self.kind in ("degrees", "mercator")

    def draw(self, points: Floats) -> Floats:
        """The (n, 2) positions of points in user coordinates."""
        if self.geographic:
            # Longitudes run on past 180, so that a region across the antimeridian is one piece.
            turns = np.round((points[:, 0] - self.origin[0]) / 360)
            points = points - np.outer(turns, [360, 0])
        return self.draw_unwrapped(points)

    def draw_unwrapped(self, points: Floats) -> Floats:
        if self.axes is not None:
            return (points - self.origin) @ self.axes
        if self.kind == "line":
            return np.column_stack([points, np.zeros(len(points))])
        if self.kind == "mercator":
            latitudes = np.radians(np.clip(points[:, 1], -MERCATOR_LIMIT, MERCATOR_LIMIT))
            return MERCATOR_RADIUS * np.column_stack(
                [np.radians(points[:, 0]), np.arcsinh(np.tan(latitudes))]
            )
        return points


def choose_view(coreset: Demand, base_map: bool = False) -> View:
    domain, names = coreset.domain, column_names(coreset)
    if isinstance(domain, Region):
        return View("mercator" if base_map else "degrees", ("", ""), domain.center)
    if domain.dimension == 1:
        return View("line", (names[0], "People per unit"), domain.center)
    if domain.dimension == 2:
        return View("plane", (names[0], names[1]), domain.center)
    return _principal_view(coreset)


def has_cells(coreset: Demand) -> bool:
    """Whether the release is a flat map of rectangles, on which sites can be moved about."""
    summary = coreset.summary  # A zone's cell is a point.
    return (
        not summary.counts_origins and isinstance(summary, Tiling) and summary.domain.dimension <= 2
    )


def noun(coreset: Demand) -> str:
    return "site" if has_cells(coreset) or coreset.summary.counts_origins else "centre"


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
