"""Turning whatever a caller holds into an undirected graph on public vertices.

Each row is read by a fixed rule, from that row and the header alone. The rows together decide only
whether the gate refuses. So one edge, however often and in whichever direction it is listed,
changes one pair of the result and no other.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from privopt.data import gate
from privopt.data.edges.rows import (
    AS_SPARSE,
    MALFORMED,
    NO_PAIRS,
    EdgeRows,
    Status,
    check_structure,
    rows_of,
)
from privopt.data.edges.vertices import (
    MAX_VERTICES,
    MAX_WEIGHT,
    UNKNOWN,
    WEIGHT_STEPS,
    Columns,
    Vertices,
    check_columns,
)
from privopt.data.formats.files import as_file
from privopt.data.inputs import kind_of
from privopt.errors import InputError
from privopt.numerics.arrays import Floats, Ints

Listed = list[Any] | None


@dataclass(frozen=True, repr=False)
class Edges:
    """Private. Distinct pairs of vertex positions, with low < high, sorted by (low, high).

    `weights` are positive, or None if unweighted. `stray_ends` has the rows that were dropped for
    naming an unknown vertex, or for their weight. `malformed` counts those that were no edge.
    """

    n_vertices: int
    low: Ints
    high: Ints
    weights: Floats | None = None
    stray_ends: Ints = field(default_factory=NO_PAIRS.copy)
    malformed: int = 0

    @property
    def strays(self) -> int:
        """How many distinct pairs were dropped. Even if two collide, one adds at most one."""
        low, high = np.sort(self.stray_ends, axis=0)
        return len(_distinct((low * (MAX_VERTICES + 1) + high) & (2**63 - 1)))

    def degrees(self) -> Ints:
        """The number of edges at each vertex, whatever their weights."""
        ends = (np.bincount(end, minlength=self.n_vertices) for end in (self.low, self.high))
        return np.add(*ends, dtype=np.int64)


def read_edges(
    edges: Any,
    vertices: Vertices,
    *,
    columns: Columns = None,
    weighted: bool = False,
    directed: bool = False,
    watch: Callable[[EdgeRows], None] = lambda rows: None,
) -> Edges:
    """Read an (m, 2) array, a list of pairs, a frame, a sparse matrix, a NetworkX graph or files.

    If `weighted`, a third column holds the weights. Those listed in one direction add up. A pair
    then takes the larger of its two directions, or their sum if `directed`. `watch` is shown each
    run of rows, for `check`.
    """
    listed = check_columns(columns, weighted)
    count = vertices.count
    keys, weights, strays = [np.empty(0, np.int64)], [np.empty(0)], [NO_PAIRS]
    counts = np.zeros(len(Status), np.int64)
    for rows in _rows(edges, vertices, listed, weighted):
        low, high = np.minimum(rows.first, rows.second), np.maximum(rows.first, rows.second)
        kept = rows.status == Status.USABLE
        key = low * count + high
        if rows.weights is not None:
            with np.errstate(all="ignore"):
                steps = np.floor(np.minimum(rows.weights, MAX_WEIGHT) * WEIGHT_STEPS + 0.5)
                positive = (steps > 0) & np.isfinite(rows.weights)
                unread = kept & ~positive & (rows.weights != 0)  # A weight of 0 says "no edge".
            rows.status[unread] = Status.WEIGHT
            strays.append(np.array([low[unread], high[unread]]))
            kept &= positive
            key = 2 * key + (rows.first > rows.second)
            weights.append(steps[kept] / WEIGHT_STEPS)
        keys.append(key[kept])
        strays.append(rows.strays)
        counts += np.bincount(rows.status, minlength=len(Status))
        watch(rows)
    check_structure(counts)
    key, merged = np.concatenate(keys), None
    if weighted:
        key, merged = _merged(key, np.concatenate(weights), np.add)
        key, merged = _merged(key // 2, merged, np.add if directed else np.maximum)
    else:
        key = _distinct(key)
    low, high = np.divmod(key, count)
    return Edges(count, low, high, merged, np.hstack(strays), int(counts[list(MALFORMED)].sum()))


def _distinct(keys: Ints) -> Ints:
    """As np.unique for keys from 0, which it sorts in place, and several times faster."""
    keys.sort()
    return keys[np.diff(keys, prepend=-1) != 0]


def _merged(keys: Ints, weights: Floats, combine: np.ufunc) -> tuple[Ints, Floats]:
    order = np.argsort(keys)
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    return keys[order[starts]], np.minimum(combine.reduceat(weights[order], starts), MAX_WEIGHT)


def _rows(edges: Any, vertices: Vertices, columns: Listed, weighted: bool) -> Iterator[EdgeRows]:
    kind = kind_of(edges)
    if hasattr(edges, "tocoo"):
        yield _matrix_rows(edges, vertices, weighted)
    elif type(edges) in (np.ndarray, np.matrix) and edges.dtype.kind in "iuf":
        yield _array_rows(np.asarray(edges), vertices, columns, weighted)
    else:
        from privopt.data.edges import tables
        from privopt.data.edges.header import EdgeColumns

        if kind == "file":
            yield from tables.file_rows(as_file(edges), EdgeColumns(columns, weighted, vertices))
        elif hasattr(edges, "is_multigraph") or (isinstance(edges, Mapping) and callable(edges)):
            # A NetworkX graph or its edge view, in which a multigraph's third cell is no weight.
            listed = getattr(edges, "edges", edges)(data="weight", default=1)
            yield tables.object_rows(listed, vertices, [0, 1, 2][: 2 + weighted], bare=False)
        elif kind in ("frame", "spark"):
            yield tables.frame_rows(edges, EdgeColumns(columns, weighted, vertices))
        elif isinstance(edges, Iterable) and not isinstance(edges, bytes):
            places = _places(columns, weighted)
            yield tables.object_rows(edges, vertices, places, bare=not columns)
        else:
            raise InputError(
                "edges must be an (m, 2) array, a list of pairs, a data frame, a sparse matrix, "
                "a NetworkX graph or a path."
            )


def _places(columns: Listed, weighted: bool) -> list[int]:
    if columns is not None and isinstance(columns[0], str):
        raise InputError("An array or a list has no named columns. Give their positions from 0.")
    return [0, 1, 2][: 2 + weighted] if columns is None else list(map(int, columns))


def _array_rows(array: Any, vertices: Vertices, columns: Listed, weighted: bool) -> EdgeRows:
    places = _places(columns, weighted)
    if array.shape == (0,):
        array = array.reshape(0, max(places) + 1)
    spare = array.ndim == 2 and not columns and array.shape[1] > len(places)
    if array.ndim != 2 or array.shape[1] <= max(places) or spare:
        gate.refuse(
            "An array of edges must have a row for each edge: its two ends, and then its weight "
            f"if weighted. If it has other columns, set columns, as in columns=[0, 1]. {AS_SPARSE}"
        )
    weights = array[:, places[2]].astype(np.float64) if weighted else None
    return rows_of(array[:, places[0]], array[:, places[1]], weights, vertices)


def _matrix_rows(matrix: Any, vertices: Vertices, weighted: bool) -> EdgeRows:
    """Rows and columns stand for the vertices in their listed order."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError("A sparse matrix must have two dimensions and hold real numbers.")
    if matrix.shape[0] != matrix.shape[1]:
        gate.refuse(
            "An adjacency matrix must be square, with a row and a column for each vertex. Build it "
            "with shape=(n, n), or list the edges of an incidence or bipartite matrix."
        )
    entries = matrix.tocoo()
    if not getattr(matrix, "has_canonical_format", True):
        # An entry is the sum of its repeats, which may cancel. The caller's matrix stays as it is.
        entries = type(entries)((entries.data.astype(np.float64), entries.coords), matrix.shape)
        with np.errstate(all="ignore"):
            entries.sum_duplicates()
    with np.errstate(invalid="ignore"):
        present = entries.data != 0 if weighted else entries.data > 0
    weights = entries.data[present].astype(np.float64) if weighted else None
    rows = rows_of(entries.row[present], entries.col[present], weights, Vertices(vertices.count))
    if vertices.rows is None:
        return rows
    positions = np.append(vertices.rows, UNKNOWN)
    return replace(rows, first=positions[rows.first], second=positions[rows.second])
