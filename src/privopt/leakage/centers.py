"""Gonzalez's k-center, and what each form of its answer gives away."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from privopt.data.domains import MAX_EXTENT, Box
from privopt.data.formats.header import column_names
from privopt.data.inputs import Owners, kind_of
from privopt.data.sources.opening import as_table, table_rows
from privopt.docstrings import documented
from privopt.errors import InputError, check_choice, check_count, check_number
from privopt.leakage.result import LEAKAGE, Leaky, check_bits, in_bits
from privopt.numerics.arrays import Floats, Ints

# Section 3.2 of Beimel, Hallak and Nissim: the bits that must leak, for each point.
LEAST_BITS = 0.015
METRIC = """
    metric : {"euclidean", "cityblock", "chebyshev", "precomputed"}, default "euclidean"
        "precomputed" says that `points` is a matrix of distances. They must obey the triangle
        inequality, which is not checked.
"""

Metric = Literal["euclidean", "cityblock", "chebyshev", "precomputed"]
Output = Literal["indices", "coordinates"]


@documented(leakage=LEAKAGE)
@dataclass(frozen=True, repr=False, eq=False)
class Centers(Leaky):
    """The centres that `k_center` chose. They are not differentially private.

    Attributes
    ----------
    centers : ndarray
        Indices of shape (k,), or coordinates of shape (k, n_columns). They are sorted, because
        the order of choice would leak more.
    ratio : float
        The largest distance to a centre is at most this many times the least possible.
    {leakage}

    Examples
    --------
    >>> result = po.leakage.k_center([[0], [1], [9]], 2)
    >>> result.centers.tolist(), result.ratio, result.bits
    ([0, 2], 2.0, 1.0)
    """

    centers: NDArray[Any]


@documented(metric=METRIC)
def k_center(
    points: Any,
    k: int,
    *,
    output: Output = "indices",
    metric: Metric = "euclidean",
    bits: int | None = None,
    eta: float = 2.0,
    columns: Collection[str] | None = None,
) -> Centers:
    """Choose k of the points so that the largest distance to them is within twice the least.

    This is not differential privacy. The centres are real points, and tend to be outliers.

    Parameters
    ----------
    points : array-like of shape (n_points, n_columns), data frame or path
        The points, or the square matrix of their distances.
    k : int
        The number of centres.
    output : {"indices", "coordinates"}, default "indices"
        "indices" counts the points from 0, and skips a file's empty rows. "coordinates" gives
        real points exactly, so it protects nobody, and its `bits` is infinite. It gives fewer
        than k if there are fewer distinct points.
    {metric}
    bits : int, optional
        Refuse the call if the indices could leak more bits than this.
    eta : float, default 2
        Allows the result to reveal every solution that is within this factor of the optimum.
        A value below 2 is refused, and a larger one changes nothing.
    columns : list of str, optional
        The coordinate columns of a frame or file.

    Returns
    -------
    Centers
        The centres, and what they reveal.

    Notes
    -----
    The indices always include 0, so they are one of C(n − 1, k − 1) sets. The coordinates depend
    only on the set of points. The `eta`-approximate solutions already reveal that set if `eta` is
    at least 2, because the greedy rule reaches ratio 2 from any first point.

    Examples
    --------
    >>> points = [[0, 0], [1, 0], [10, 0], [10, 1], [0, 12]]
    >>> po.leakage.k_center(points, 3).centers.tolist()
    [0, 3, 4]
    """
    check_forms(metric, output)
    if check_number("eta", eta, 1) < 2:
        raise InputError(
            "Unless RP = NP, no efficient algorithm reveals only the eta-approximate solutions "
            "for eta below 2. Use eta=2, which protects nobody, or privopt.coreset."
        )
    if bits is not None and output == "coordinates":
        raise InputError(
            "No number of bits bounds what coordinates leak, and unless RP = NP any efficient "
            "algorithm leaks Ω(n). Leave bits out, or use output='indices'."
        )
    allowed = math.inf if bits is None else check_bits(bits)
    points = read_points(points, metric, columns)
    k = check_count("k", k, len(points))
    if output == "coordinates":
        distinct = np.unique(points + 0.0, axis=0)  # Adding 0 turns -0 into 0.
        return Centers(
            distinct[_farthest_first(distinct, min(k, len(distinct)), metric)],
            ratio=2.0,
            bits=math.inf,
            reveals="It protects nobody: the centres are the exact coordinates of real points, "
            "and tend to be outliers. It hides only the order of the points and their repeats.",
        )
    leaked = _log_choose(len(points) - 1, k - 1)
    if leaked > allowed:
        raise InputError(
            f"These indices can leak {in_bits(math.ceil(leaked))}, over the {allowed:,} allowed. "
            f"Unless RP = NP, every efficient algorithm, whatever its ratio, leaks over "
            f"{LEAST_BITS}·n bits for some k when n is large. Allow more bits, or lower k."
        )
    return Centers(
        _farthest_first(points, k, metric),
        ratio=2.0,
        bits=leaked,
        reveals=f"It reveals which {k:,} of the {len(points):,} points are centres: at most "
        f"{in_bits(math.ceil(leaked))}. Those after the first tend to be outliers, and "
        "one point can change them all.",
    )


def _log_choose(count: int, k: int) -> float:
    steps = np.arange(min(k, count - k))
    # Rounded, so that a power of two does not come out a hair over a whole number.
    return round(float(np.log2((count - steps) / (steps + 1)).sum()), 9)


def _farthest_first(points: NDArray[Any], k: int, metric: Metric) -> Ints:
    """The k + 1 points that it would choose are a radius apart, and two share an optimal centre."""
    nearest = np.full(len(points), np.inf)
    for _ in range(k):
        farthest = int(nearest.argmax())
        np.minimum(nearest, _distances_from(points, farthest, metric), out=nearest)
        nearest[farthest] = -np.inf
    return np.flatnonzero(nearest == -np.inf)


def check_forms(metric: Metric, output: Output) -> None:
    check_choice("metric", metric, get_args(Metric))
    check_choice("output", output, get_args(Output))
    if (metric, output) == ("precomputed", "coordinates"):
        raise InputError("A matrix of distances has no coordinates. Use output='indices'.")


def read_points(data: Any, metric: Metric, columns: Collection[str] | None = None) -> Floats:
    """(n, d) coordinates, or (n, n) distances if they are precomputed."""
    names = column_names(columns)
    points = _array(data) if names is None else _table(data, names)
    if not (np.abs(points) < MAX_EXTENT).all():
        raise InputError(
            "A point lacks a number below 1e100. Remove or mend rows with blanks or text, or set "
            "decimal to say what 1,234 means."
        )
    if metric == "precomputed" and not (
        points.shape[0] == points.shape[1]
        and (points >= 0).all()
        and np.allclose(points, points.T, atol=0)
        and not points.diagonal().any()
    ):
        raise InputError("Distances must be a symmetric matrix, at least 0, with a zero diagonal.")
    return points


def _distances_from(points: Floats, index: int, metric: Metric) -> Floats:
    if metric == "precomputed":
        return points[index]
    return cdist(points[index : index + 1], points, metric)[0]


def _array(data: Any) -> Floats:
    try:
        if np.iscomplexobj(data):
            raise TypeError
        points = np.asarray(data, np.float64)
    except (TypeError, ValueError, OverflowError):
        points = np.empty(0)
    if points.ndim not in (1, 2) or not points.size:
        raise InputError(
            "points must be an array of real numbers with a row for each point. For a file or a "
            "table, name the coordinates with columns."
        )
    if np.ma.is_masked(data):
        points = np.where(data.mask, np.nan, points)
    return np.ascontiguousarray(points.reshape(len(points), -1))


def _table(data: Any, names: tuple[str, ...]) -> Floats:
    anywhere = Box([-MAX_EXTENT / 10] * len(names), [MAX_EXTENT / 10] * len(names))
    table, wanted = as_table(data, anywhere, names, Owners(None))
    rows = table_rows(table, wanted, Owners(None))
    values = rows.values.astype(np.float64)
    if kind_of(table) == "file":
        # An empty row of a file is no point. In a frame it keeps its index, so it is an error.
        filled = ~np.isnan(values).all(axis=1)
        values = values[filled if rows.has_text is None else filled | rows.has_text]
    if not len(values):
        raise InputError("There are no points. Give a table with at least one row.")
    return values
