"""Reading the points of a clustering instance, or the distances between them."""

from collections.abc import Collection
from typing import Any, Literal, get_args

import numpy as np
from scipy.spatial.distance import cdist

from privopt.data.domains import MAX_EXTENT, Box
from privopt.data.formats.header import Wanted, column_names
from privopt.data.sources.opening import named_files, read_rows
from privopt.errors import InputError, check_choice
from privopt.numerics.arrays import Floats

Metric = Literal["euclidean", "cityblock", "chebyshev", "precomputed"]
Output = Literal["indices", "coordinates"]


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


def distances_from(points: Floats, index: int, metric: Metric) -> Floats:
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
    rows = read_rows(data, anywhere, names, None)
    values = rows.values.astype(np.float64)
    if named_files(data, Wanted(anywhere, names)):
        # An empty row of a file is no point. In a frame it keeps its index, so it is an error.
        filled = ~np.isnan(values).all(axis=1)
        values = values[filled if rows.has_text is None else filled | rows.has_text]
    if not len(values):
        raise InputError("There are no points. Give a table with at least one row.")
    return values
