"""The outline of an area, and where points and boxes lie against it.

Only making one needs Shapely, so a release opens without it, and Spark's executors need none. Each
answer depends on its own point alone.
"""

import base64
import hashlib
import zlib
from functools import cached_property
from typing import Any, Self

import numpy as np

from privopt.data.geo.layers import library, polygons_of
from privopt.errors import InputError
from privopt.numerics.arrays import Bytes, Flags, Floats
from privopt.numerics.compiling import kernel, lean_kernel

# Corners are rounded to this many steps in a degree. A step is about a centimetre.
STEPS = 10**7
# So a point this many degrees outside may have been on the border.
ROUNDING = 2 / STEPS
# A site keeps a metre from the border, and so is still inside when printed to five decimals.
CLEARANCE = 1e-5
# The cells along each side of the grid that answers for the points that are far from any edge.
GRID = 256
# A saved outline is not unpacked beyond this, which is some four million corners.
MAX_BYTES = 2**26
OUTSIDE, INSIDE, NEAR = 0, 1, 2


class Boundary:
    """Closed rings of longitude and latitude. A point within an odd number of them is inside.

    text: the saved form. It is Base64 of zlib of 64-bit integers: the number of rings, the number
        of corners in each, and each corner's steps east and north of the one before.
    reach: how far outside a row may lie and still be kept, in degrees of latitude.
    """

    def __init__(self, text: str, reach: float = 0.0) -> None:
        try:
            unpacker = zlib.decompressobj()
            numbers = np.frombuffer(unpacker.decompress(base64.b64decode(text), MAX_BYTES), "<i8")
            sizes, steps = np.split(numbers[1:], [numbers[0]])
            corners, ends = steps.reshape(-1, 2).cumsum(axis=0) / STEPS, sizes.cumsum()
            sound = unpacker.eof and 4 <= sizes.min() <= sizes.max() <= ends[-1] == len(corners)
            if not sound or (corners[ends - sizes] != corners[ends - 1]).any():
                raise ValueError
        except (zlib.error, ValueError, TypeError, IndexError):
            raise InputError(
                "The boundary is damaged, or has millions of corners. Make it with "
                "Region.from_file or Region.from_geometry, from a simpler shape if need be."
            ) from None
        self.text, self.reach = text, max(reach, ROUNDING)
        self._corners, self._ends = corners, ends
        self.lower, self.upper = corners.min(axis=0), corners.max(axis=0)
        self._middle = (self.lower + self.upper) / 2
        # Distances are measured on a map that is true at the middle latitude.
        self._stretch = np.array([np.cos(np.radians(self._middle[1])), 1.0])

    @classmethod
    def around(cls, shapes: Any) -> Self:
        """The union of the polygons among Shapely geometries in degrees."""
        shapely, parts = library("shapely"), polygons_of(shapes)
        if len(parts):
            # An area on both sides of the antimeridian is narrower with longitudes up to 360.
            bounds = shapely.bounds(parts)[:, ::2]
            turns = 360 * (bounds[:, 1] <= 0)
            if np.ptp(bounds + turns[:, None]) < np.ptp(bounds) - 1:
                parts[turns > 0] = shapely.transform(
                    parts[turns > 0], lambda at: np.add(at, (360, 0))
                )
            parts = polygons_of(shapely.set_precision(shapely.union_all(parts), 1 / STEPS))
        if not len(parts):
            raise InputError("A boundary needs polygons, but this has none with any area.")
        rings = shapely.get_rings(shapely.normalize(shapely.multipolygons(parts)).geoms)
        corners = np.rint(shapely.get_coordinates(rings) * STEPS)
        steps = np.diff(corners, axis=0, prepend=0).ravel()
        numbers = np.concatenate([[len(rings)], shapely.get_num_points(rings), steps])
        return cls(base64.b64encode(zlib.compress(numbers.astype("<i8").tobytes())).decode())

    @property
    def rings(self) -> list[Floats]:
        return np.split(self._corners, self._ends[:-1])

    @cached_property
    def shape(self) -> Any:
        """As a Shapely geometry."""
        shapely = library("shapely")
        rings = [shapely.LinearRing(ring) for ring in self.rings]
        polygons: list[list[Any]] = []
        for ring in rings:  # A clockwise shell is followed by its holes.
            polygons += [] if ring.is_ccw else [[]]
            polygons[-1].append(ring)
        return shapely.MultiPolygon([(shell, holes) for shell, *holes in polygons])

    def admit(self, rows: Any) -> tuple[Floats, Bytes]:
        """The (n, 2) rows, with those that are NEAR moved onto the border, and where each lay."""
        with np.errstate(invalid="ignore"):  # A signalling NaN would raise a warning.
            points = np.array(rows, np.float64, order="C")
        return points, _admit(points, self._frame, self._tree, self._grid, self.reach)

    def nearest_inside(self, points: Floats) -> Floats:
        moved = np.array(points, np.float64, order="C")
        _move_inside(moved.reshape(-1, 2), self._frame, self._tree, self._grid)
        return moved

    def meets(self, lower: Floats, upper: Floats) -> Flags:
        """False for the boxes, given by (m, 2) corners, that are certainly all outside."""
        middles, halves = (lower + upper) / 2 - self._middle, (upper - lower) / 2
        return _sides(middles * self._stretch, halves * self._stretch + ROUNDING, self._tree) > 0

    @cached_property
    def _frame(self) -> Floats:
        """The map's middle, its stretch, and half the width and height of the grid."""
        halves = (self.upper - self._middle) * self._stretch + self.reach + CLEARANCE
        return np.array([*self._middle, self._stretch[0], *halves])

    @cached_property
    def _tree(self) -> Floats:
        """Rows 2i and 2i + 1 lie in the box in row i. The second half are the edges' two ends."""
        places = (self._corners - self._middle) * self._stretch
        edges = np.delete(np.hstack([places[:-1], places[1:]]), self._ends[:-1] - 1, axis=0)
        # The last edge's end fills the level up, as edges of no length.
        spare = (1 << (len(edges) - 1).bit_length()) - len(edges)
        levels = [np.vstack([edges, np.tile(edges[-1, 2:], (spare, 2))])]
        while len(levels[0]) > 1:
            pairs = levels[0].reshape(-1, 4, 2)
            levels.insert(0, np.hstack([pairs.min(axis=1), pairs.max(axis=1)]))
        return np.vstack([levels[0], *levels])

    @cached_property
    def _grid(self) -> Bytes:
        halves = self._frame[3:] / GRID
        middles = (2 * np.indices((GRID, GRID)).reshape(2, -1).T + 1 - GRID) * halves
        widened = np.tile(halves + self.reach + CLEARANCE, (len(middles), 1))
        return _sides(np.ascontiguousarray(middles), widened, self._tree).reshape(GRID, GRID)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.text, self.reach)

    def __repr__(self) -> str:
        digest = hashlib.sha256(self._corners.astype("<f8").tobytes()).hexdigest()
        return f"<{len(self._corners) - len(self._ends):,} corners, {digest[:12]}>"


@lean_kernel
def _past(node: int) -> int:
    """The next node of the tree that is not below this one, or 0 at the end."""
    while node & 1:
        node >>= 1
    return node + 1 if node else 0


@lean_kernel
def _is_inside(x: float, y: float, tree: Floats) -> bool:
    """Whether a ray to the east crosses an odd number of edges."""
    node, inside = 1, False
    while node:
        x0, y0, x1, y1 = tree[node, 0], tree[node, 1], tree[node, 2], tree[node, 3]
        spans = (y0 > y) != (y1 > y)
        if 2 * node >= len(tree):
            inside ^= spans and x < x0 + (y - y0) / (y1 - y0) * (x1 - x0)
        elif spans and x <= x1:
            node *= 2
            continue
        node = _past(node)
    return inside


@lean_kernel
def _on_border(x: float, y: float, tree: Floats, reach: float) -> tuple[bool, float, float]:
    """Whether the border comes within reach, and if so its nearest point."""
    node, least = 1, reach * reach
    best_x, best_y = x, y
    while node:
        x0, y0, x1, y1 = tree[node, 0], tree[node, 1], tree[node, 2], tree[node, 3]
        if 2 * node >= len(tree):
            dx, dy = x1 - x0, y1 - y0
            along = ((x - x0) * dx + (y - y0) * dy) / max(dx * dx + dy * dy, 1e-300)
            along = min(max(along, 0.0), 1.0)
            east, north = x0 + along * dx, y0 + along * dy
            square = (east - x) ** 2 + (north - y) ** 2
            if square < least:
                least, best_x, best_y = square, east, north
        elif max(x0 - x, x - x1, 0.0) ** 2 + max(y0 - y, y - y1, 0.0) ** 2 < least:
            node *= 2
            continue
        node = _past(node)
    return least < reach * reach, best_x, best_y


@lean_kernel
def _side(x: float, y: float, wide: float, high: float, tree: Floats) -> int:
    """Where a box with this middle and these half-sides lies. It is NEAR if an edge meets it."""
    node = 1
    while node:
        x0, y0, x1, y1 = tree[node, 0] - x, tree[node, 1] - y, tree[node, 2] - x, tree[node, 3] - y
        if max(min(x0, x1), -max(x0, x1)) <= wide and max(min(y0, y1), -max(y0, y1)) <= high:
            if 2 * node < len(tree):
                node *= 2
                continue
            if abs(x0 * (y1 - y0) - y0 * (x1 - x0)) <= wide * abs(y1 - y0) + high * abs(x1 - x0):
                return NEAR
        node = _past(node)
    return INSIDE if _is_inside(x, y, tree) else OUTSIDE


@kernel
def _sides(middles: Floats, halves: Floats, tree: Floats) -> Bytes:
    sides = np.empty(len(middles), np.uint8)
    for at in range(len(middles)):
        sides[at] = _side(middles[at, 0], middles[at, 1], halves[at, 0], halves[at, 1], tree)
    return sides


@lean_kernel
def _locate(points: Floats, at: int, frame: Floats, grid: Bytes) -> tuple[float, float, int]:
    """A point's place on the map, and where its cell of the grid lies."""
    east = points[at, 0] - frame[0]
    x, y = (east - 360 * np.rint(east / 360)) * frame[2], points[at, 1] - frame[1]
    column, row = (x / frame[3] + 1) * (GRID / 2), (y / frame[4] + 1) * (GRID / 2)
    if 0 <= column < GRID and 0 <= row < GRID and -180 <= points[at, 0] <= 360:  # NaN fails.
        return x, y, int(grid[int(column), int(row)])
    return x, y, OUTSIDE


@kernel
def _admit(points: Floats, frame: Floats, tree: Floats, grid: Bytes, reach: float) -> Bytes:
    sides = np.empty(len(points), np.uint8)
    for at in range(len(points)):
        x, y, side = _locate(points, at, frame, grid)
        if side == NEAR and _is_inside(x, y, tree):
            side = INSIDE
        elif side == NEAR:
            found, east, north = _on_border(x, y, tree, reach)
            if found:
                points[at, 0], points[at, 1] = frame[0] + east / frame[2], frame[1] + north
            on_it = np.hypot(east - x, north - y) <= ROUNDING
            side = OUTSIDE if not found else INSIDE if on_it else NEAR
        sides[at] = side
    return sides


@kernel
def _move_inside(points: Floats, frame: Floats, tree: Floats, grid: Bytes) -> None:
    for at in range(len(points)):
        x, y, side = _locate(points, at, frame, grid)
        if side == INSIDE or (side == NEAR and _side(x, y, CLEARANCE, CLEARANCE, tree) == INSIDE):
            continue
        # A short reach prunes the search, so it starts short.
        found, reach = False, CLEARANCE
        while not found and reach < 1e4:
            reach *= 4
            found, x, y = _on_border(x, y, tree, reach)
        # Spiral out by the golden angle, which finds room behind a sharp corner too.
        for turn in range(400):
            radius, angle = 1.5 * CLEARANCE * 1.04**turn, 2.39996 * turn
            east, north = x + radius * np.cos(angle), y + radius * np.sin(angle)
            if _side(east, north, CLEARANCE, CLEARANCE, tree) == INSIDE:
                x, y = east, north
                break
        points[at, 0], points[at, 1] = frame[0] + x / frame[2], frame[1] + y
