"""Public domains. A domain says where points may lie, and how far apart they are.

Points have three forms:

- *user* coordinates, as given: shape (n, d).
- *unit* coordinates, which mechanisms see: the domain's centre is 0, and axis j runs over
  ±half_widths[j], the longest being ±1.
- *embedded* coordinates, which solvers see: a Euclidean space in the domain's unit of length,
  where the nearest point is also the nearest by the domain's own distance.
"""

from abc import ABC, abstractmethod
from enum import IntEnum
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from privopt.errors import InputError, check_count
from privopt.numerics.arrays import Bytes, Flags, Floats
from privopt.numerics.compiling import inlined, kernel

# Squared distances within these limits neither overflow nor vanish.
MAX_EXTENT = 1e100
MIN_EXTENT = 1e-100
# The second-moment matrix of the high-dimensional builder grows as the square of this.
MAX_DIMENSION = 4096
# Rows that were scaled to the boundary in single precision are not reported as clipped.
EDGE_TOLERANCE = 1 + 1e-6
# Loops vectorise across rows in few dimensions and along a row in many, so storage follows suit.
FEW_DIMENSIONS = 3
# Clipping vectors is ordinary use: most may be a little longer than a Ball's radius, or in many
# dimensions have some coordinate beyond a Box. So up to this many times as far from the centre as
# the boundary, a row is JUST_OUTSIDE, and no number of such rows stops a release.
MARGIN = 2.0
# A sum of squares above this has lost nothing that matters to underflow.
LEAST_SQUARES = 1e-250


class RowStatus(IntEnum):
    """What the fixed rules made of one row. Rows up to CLIPPED are used, and the rest dropped."""

    USABLE = 0
    JUST_OUTSIDE = 1
    CLIPPED = 2
    OUTSIDE = 3
    SWAPPED = 4
    BLANK = 5
    TEXT = 6
    NO_PERSON = 7


class Domain(ABC):
    """The base class of public domains, which say where points may lie.

    The noise of a release is scaled to its domain, and the release publishes the domain. So take it
    from a map, a specification or common knowledge, and never from the private data. Use one of the
    subclasses.

    Attributes
    ----------
    dimension : int
        The number of coordinates in a point.
    length_unit : str
        The unit of distances: "km" or "mi" on the Earth, and otherwise "data units".

    See Also
    --------
    Region : Longitude and latitude.
    Zones : A list of areas, such as postcodes.
    Box : Bounds for each column.
    Ball : A bound on the distance from a centre.
    Sphere : Embeddings, and other vectors of which only the direction matters.
    Schema : A table of labels, numbers and dates.

    Examples
    --------
    >>> domain = po.Box([0, 0], [100, 50])
    >>> isinstance(domain, po.Domain), domain.dimension
    (True, 2)
    """

    # Unit coordinates are (user - center) * scale.
    center: Floats
    scale: Floats
    half_widths: Floats
    length_unit: str = "data units"
    outside_rule: str = "A point outside the domain is moved to the nearest point inside."
    # True where the bounds are a cap, so that most rows may rightly lie far beyond them.
    clips_on_purpose: ClassVar[bool] = False

    @property
    def dimension(self) -> int:
        return len(self.center)

    @property
    def margin(self) -> float:
        """MARGIN, or 1 if no row is JUST_OUTSIDE.

        :meta private:
        """
        return 1.0

    @property
    def unit_radius(self) -> float:
        """No point in unit coordinates is farther than this from 0.

        :meta private:
        """
        return float(np.linalg.norm(self.half_widths))

    @abstractmethod
    def clean(self, rows: NDArray[Any]) -> tuple[Floats, Bytes]:
        """Unit coordinates of raw (n, d) rows as (d, n) columns, and each row's RowStatus.

        Every column returned is finite and inside the domain, even for a dropped row, and depends
        on its own row alone.

        :meta private:
        """

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The constructor's arguments, as JSON values.

        :meta private:
        """

    def to_plain(self) -> dict[str, Any]:
        """The form in which a release saves its domain.

        :meta private:
        """
        return {"type": type(self).__name__, **self.to_dict()}

    def normalised(self, rows: Floats) -> Floats:
        """The user coordinates that raw (n, d) rows stand for, wherever they lie.

        :meta private:
        """
        return rows

    def to_unit(self, points: Floats) -> Floats:
        """Unit coordinates, inside the domain, of (n, d) points that are no rows, such as means.

        :meta private:
        """
        return self.clean(points)[0].T

    def from_unit(self, unit: Floats) -> Floats:
        """:meta private:"""
        return unit / self.scale + self.center

    def embed(self, points: Floats) -> Floats:
        """:meta private:"""
        return points - self.center

    def unembed(self, embedded: Floats) -> Floats:
        """:meta private:"""
        return embedded + self.center

    def distance(self, straight: Floats) -> Floats:
        """The domain's distance between points whose embeddings are `straight` apart.

        :meta private:
        """
        return straight

    def nearest_inside(self, points: Floats) -> Floats:
        """:meta private:"""
        return self.from_unit(self.to_unit(points))

    def meets(self, lower: Floats, upper: Floats) -> Flags:
        """False for the boxes, by (m, d) corners in unit coordinates, that can hold no row.

        :meta private:
        """
        return np.ones(len(lower), np.bool_)

    def check_points(self, points: ArrayLike, name: str) -> Floats:
        """Validate public points, such as sites, as an (n, d) array. They may lie outside.

        :meta private:
        """
        checked = np.atleast_2d(public_numbers(name, points))
        if checked.ndim != 2 or checked.shape[1] != self.dimension or not len(checked):
            raise InputError(
                f"{name} must have one row for each point and {self.dimension} columns, "
                f"but has shape {np.shape(points)}."
            )
        return checked

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value}" for name, value in self.to_dict().items())
        return f"{type(self).__name__}({arguments})"


class Box(Domain):
    """A domain in which each coordinate lies between two public bounds.

    A row outside the box is moved to the nearest point inside, and still counts. Distances are
    Euclidean, in the data's own units, so the columns should have comparable units. To cluster
    columns of different kinds, use a `Schema`.

    Parameters
    ----------
    lower, upper : float or array-like of shape (dimension,)
        The bounds of each column, for up to 4,096 columns. If one of the two is a single number, it
        applies to every column.

    Attributes
    ----------
    dimension : int
        The number of columns.

    Examples
    --------
    >>> po.Box([0, -5], [100, 5])
    Box(lower=[0.0, -5.0], upper=[100.0, 5.0])
    >>> po.Box(0, [255] * 64).dimension
    64
    """

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        low, high = _vector("lower", lower), _vector("upper", upper)
        if len(low) != len(high) and np.ndim(lower) and np.ndim(upper):
            raise InputError("lower and upper must have the same length: one value per column.")
        self.lower, self.upper = (bound.copy() for bound in np.broadcast_arrays(low, high))
        halves = (self.upper - self.lower) / 2
        if halves.min() < 0 or halves.max() < MIN_EXTENT:
            raise InputError("Each upper bound must be above its lower bound. Are they swapped?")
        self.center = self.lower + halves
        self.scale = np.full(len(halves), 1 / halves.max())
        self.half_widths = halves / halves.max()

    @property
    def margin(self) -> float:
        return 1.0 if self.dimension <= FEW_DIMENSIONS or self.clips_on_purpose else MARGIN

    def clean(self, rows: NDArray[Any]) -> tuple[Floats, Bytes]:
        if self.dimension <= FEW_DIMENSIONS:
            return _box_columns(rows, self.center, self.scale, self.half_widths)
        units, statuses = _box_rows(rows, self.center, self.scale, self.half_widths, self.margin)
        return units.T, statuses

    def nearest_inside(self, points: Floats) -> Floats:
        return np.clip(points, self.lower, self.upper)

    def to_dict(self) -> dict[str, Any]:
        return {"lower": self.lower.tolist(), "upper": self.upper.tolist()}


class Ball(Domain):
    """A domain of the points within a public distance of a centre.

    A row outside the ball is moved to the nearest point inside, and still counts.

    Parameters
    ----------
    center : array-like of shape (dimension,)
        The centre, with one number for each of up to 4,096 columns.
    radius : float
        The greatest Euclidean distance from the centre, in the data's own units.

    Attributes
    ----------
    dimension : int
        The number of columns.

    Examples
    --------
    >>> po.Ball(np.zeros(50), radius=10).dimension
    50
    """

    def __init__(self, center: ArrayLike, radius: float) -> None:
        self.center = _vector("center", center)
        size = public_numbers("radius", radius)
        if size.ndim or size < MIN_EXTENT:
            raise InputError("radius must be one positive number.")
        self.radius = float(size)
        self.scale = np.full(self.dimension, 1 / self.radius)
        self.half_widths = np.ones(self.dimension)

    @property
    def unit_radius(self) -> float:
        return 1.0

    @property
    def margin(self) -> float:
        return MARGIN

    def clean(self, rows: NDArray[Any]) -> tuple[Floats, Bytes]:
        # The wide box only keeps squared lengths finite.
        wide = self.half_widths * MAX_EXTENT
        units, statuses = _box_rows(rows, self.center, self.scale, wide, 1.0)
        _clip_to_unit_ball(units, statuses)
        return _as_columns(units), statuses

    def meets(self, lower: Floats, upper: Floats) -> Flags:
        return np.asarray(np.linalg.norm(np.clip(0, lower, upper), axis=1) <= 1 + 1e-9)

    def to_dict(self) -> dict[str, Any]:
        return {"center": self.center.tolist(), "radius": self.radius}


class Sphere(Ball):
    """A domain of directions, for embeddings that are compared by cosine similarity.

    Each row is scaled to length 1, so no bounds are needed. A row of zeros has no direction, and is
    dropped. Cluster centres are not scaled: they may lie anywhere within the unit ball.

    Parameters
    ----------
    dimension : int
        The length of each vector, up to 4,096.

    Examples
    --------
    >>> po.Sphere(384)
    Sphere(dimension=384)
    """

    outside_rule = "Each row is scaled to length 1. A row of zeros is dropped."

    def __init__(self, dimension: int) -> None:
        super().__init__(np.zeros(check_count("dimension", dimension, MAX_DIMENSION)), 1)

    @property
    def margin(self) -> float:
        return 1.0

    def clean(self, rows: NDArray[Any]) -> tuple[Floats, Bytes]:
        units, statuses = _directions(rows)
        return _as_columns(units), statuses

    def normalised(self, rows: Floats) -> Floats:
        units, statuses = _directions(rows)
        units[statuses != RowStatus.USABLE] = np.nan
        return units

    def to_unit(self, points: Floats) -> Floats:
        return super().clean(points)[0].T

    def to_dict(self) -> dict[str, Any]:
        return {"dimension": self.dimension}


def _as_columns(rows: Floats) -> Floats:
    return np.ascontiguousarray(rows.T) if rows.shape[1] <= FEW_DIMENSIONS else rows.T


def public_numbers(name: str, values: ArrayLike) -> Floats:
    try:
        numbers = np.array(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must hold only numbers, in rows of equal length.") from None
    if not (np.abs(numbers) <= MAX_EXTENT).all():
        raise InputError(f"{name} must be finite, and at most {MAX_EXTENT:g} in size.")
    return numbers


def _vector(name: str, values: ArrayLike) -> Floats:
    vector = np.atleast_1d(public_numbers(name, values))
    if vector.ndim != 1 or not 1 <= len(vector) <= MAX_DIMENSION:
        raise InputError(f"{name} must list one number per column, for 1 to {MAX_DIMENSION}.")
    return vector


@kernel
def _unit(value: float, middle: float, factor: float, limit: float) -> tuple[float, np.uint8]:
    """One unit coordinate within ±limit, and its status. A value that is not finite becomes 0."""
    finite = abs(value) < np.inf
    unit = (value - middle) * factor if finite else 0.0
    status = (
        RowStatus.CLIPPED.value if abs(unit) > limit * EDGE_TOLERANCE else RowStatus.USABLE.value
    )
    inside = limit if unit > limit else -limit if unit < -limit else unit
    return inside, np.uint8(status if finite else RowStatus.BLANK.value)


@kernel
def _box_columns(
    rows: NDArray[Any], center: Floats, scale: Floats, limits: Floats
) -> tuple[Floats, Bytes]:
    count, dimension = rows.shape
    columns, statuses = np.empty((dimension, count)), np.zeros(count, np.uint8)
    for axis in range(dimension):
        column, middle, factor, limit = columns[axis], center[axis], scale[axis], limits[axis]
        for row in range(count):
            column[row] = rows[row, axis]
        for row in range(count):
            column[row], status = _unit(column[row], middle, factor, limit)
            statuses[row] = max(statuses[row], status)
    return columns, statuses


@kernel
def _box_rows(
    rows: NDArray[Any], center: Floats, scale: Floats, limits: Floats, margin: float
) -> tuple[Floats, Bytes]:
    units, statuses = np.empty(rows.shape), np.empty(len(rows), np.uint8)
    for row in range(len(rows)):
        inside = True
        for axis in range(rows.shape[1]):
            unit, limit = (np.float64(rows[row, axis]) - center[axis]) * scale[axis], limits[axis]
            inside &= abs(unit) <= limit * EDGE_TOLERANCE
            units[row, axis] = limit if unit > limit else -limit if unit < -limit else unit
        # Most rows are inside. The others go round again, to learn their status.
        worst = np.int64(0)
        for axis in range(0 if inside else rows.shape[1]):
            value = np.float64(rows[row, axis])
            units[row, axis], status = _unit(value, center[axis], scale[axis], limits[axis])
            near = abs(value - center[axis]) * scale[axis] <= margin * limits[axis]
            if near and status == RowStatus.CLIPPED.value:
                status = np.uint8(RowStatus.JUST_OUTSIDE.value)
            worst = max(worst, np.int64(status))
        statuses[row] = worst
    return units, statuses


@inlined
def _squares(rows: Floats, row: int) -> float:
    """A row's squared length, by four running sums so that no addition waits for another."""
    dimension = rows.shape[1]
    a = b = c = d = 0.0
    for group in range(dimension // 4):
        a += rows[row, 4 * group] ** 2
        b += rows[row, 4 * group + 1] ** 2
        c += rows[row, 4 * group + 2] ** 2
        d += rows[row, 4 * group + 3] ** 2
    for axis in range(dimension // 4 * 4, dimension):
        a += rows[row, axis] ** 2
    return (a + b) + (c + d)


@kernel
def _clip_to_unit_ball(units: Floats, statuses: Bytes) -> None:
    count, dimension = units.shape
    for row in range(count):
        length = np.sqrt(_squares(units, row))
        if length > EDGE_TOLERANCE and statuses[row] == RowStatus.USABLE.value:
            far = length > MARGIN
            statuses[row] = RowStatus.CLIPPED.value if far else RowStatus.JUST_OUTSIDE.value
        factor = 1 / length
        for axis in range(dimension if length > 1 else 0):
            units[row, axis] *= factor


@kernel
def _directions(rows: NDArray[Any]) -> tuple[Floats, Bytes]:
    """Each row over its length. One that is all zeros or not finite becomes zeros, and BLANK."""
    count, dimension = rows.shape
    units, statuses = np.empty(rows.shape), np.zeros(count, np.uint8)
    for row in range(count):
        for axis in range(dimension):
            units[row, axis] = rows[row, axis]
        squares = _squares(units, row)
        if not LEAST_SQUARES < squares < np.inf:
            # Squares overflow or vanish long before the row does, so shrink or grow it first.
            largest = 0.0
            for axis in range(dimension):
                size = abs(units[row, axis])
                largest = max(largest, size if size < np.inf else np.inf)
            usable = 0 < largest < np.inf
            for axis in range(dimension):
                units[row, axis] = units[row, axis] / largest if usable else 0.0
            statuses[row] = RowStatus.USABLE.value if usable else RowStatus.BLANK.value
            squares = _squares(units, row) if usable else 1.0
        factor = 1 / np.sqrt(squares)
        for axis in range(dimension):
            units[row, axis] *= factor
    return units, statuses
