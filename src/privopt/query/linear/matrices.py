"""Reading a caller's matrix of queries, in one pass and without a copy of it.

Queries over ordered cells are mostly runs of equal entries. A run is the difference of two running
totals, so all ranges on 1,024 cells shrink from 537 million entries to one million.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from privopt.errors import InputError
from privopt.numerics.arrays import Floats, Ints

# This many entries stay in a core's cache between the comparisons that read them.
BLOCK = 2**17
# Running totals are used if the runs are this long on average.
SHORTEST_RUNS = 4
# Fourth powers of the entries must neither overflow nor vanish.
LARGEST, SMALLEST = 1e50, 1e-50

# Each run's row, first cell, length and entry.
Runs = tuple[Ints, Ints, Ints, NDArray[Any]]


def as_matrix(given: Any) -> Any:
    """A two-dimensional array or CSR matrix of real numbers. One query may be given flat."""
    try:
        matrix: Any = given if sparse.issparse(given) else np.asarray(given)
    except ValueError:
        raise InputError("The workload's rows must all have one entry for each cell.") from None
    if matrix.ndim == 1:
        matrix = matrix.reshape((1, matrix.shape[0]))
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or 0 in matrix.shape:
        raise InputError(
            "A workload is a dense or sparse matrix of real numbers, with a row for each query "
            "and a column for each cell, or one of ranges(n), prefixes(n) and product(...)."
        )
    return matrix.tocsr() if sparse.issparse(matrix) else matrix


def compressed(matrix: Any) -> tuple[Any, bool]:
    """The queries as a CSR array, and whether its columns are the n + 1 running totals."""
    count, cells = matrix.shape
    blocks = _sparse_runs(matrix) if sparse.issparse(matrix) else _dense_runs(matrix)
    found: list[Runs] = []
    runs = entries = 0
    for block in blocks:
        found.append(block)
        runs, entries = runs + len(block[2]), entries + block[2].sum()
        if runs > 8 * BLOCK and entries < SHORTEST_RUNS * runs:
            break
    if entries < SHORTEST_RUNS * runs or not runs:
        return _checked(_as_rows(matrix)), False
    rows, firsts, lengths, values = (np.concatenate(part) for part in zip(*found, strict=True))
    signed: Floats = np.outer(values.astype(np.float64), [-1, 1]).ravel()
    ends = np.column_stack([firsts, firsts + lengths]).ravel()
    starts = 2 * np.searchsorted(rows, np.arange(count + 1))
    return _checked(sparse.csr_array((signed, ends, starts), shape=(count, cells + 1))), True


def _as_rows(matrix: Any) -> Any:
    if sparse.issparse(matrix):
        return sparse.csr_array(matrix, dtype=np.float64, copy=True)
    # SciPy's own conversion goes by way of coordinates, which takes several times as long.
    kept = matrix != 0
    at, starts = np.flatnonzero(kept), np.append(0, kept.sum(axis=1).cumsum())
    entries = matrix.ravel()[at].astype(np.float64)
    return sparse.csr_array((entries, at % matrix.shape[1], starts), shape=matrix.shape)


def _checked(rows: Any) -> Any:
    rows.sum_duplicates()
    rows.eliminate_zeros()
    if not SMALLEST <= np.abs(rows.data).max(initial=0) <= LARGEST:
        raise InputError(
            f"The workload's entries must be finite, and the largest from {SMALLEST:g} to "
            f"{LARGEST:g} in size. They cannot all be 0."
        )
    return rows


def _dense_runs(matrix: NDArray[Any]) -> Iterator[Runs]:
    count, cells = matrix.shape
    height = max(BLOCK // cells, 1)
    for top in range(0, count, height):
        flat = matrix[top : top + height].ravel()
        begins = np.empty(len(flat), np.bool_)
        np.not_equal(flat[1:], flat[:-1], out=begins[1:])
        begins[::cells] = True
        at = np.flatnonzero(begins)
        lengths, values = np.diff(at, append=len(flat)), flat[at]
        kept = values != 0
        rows, firsts = np.divmod(at[kept], cells)
        yield top + rows, firsts, lengths[kept], values[kept]


def _sparse_runs(matrix: Any) -> Iterator[Runs]:
    starts = matrix.indptr.astype(np.int64)
    for first in range(0, starts[-1], BLOCK):
        end = min(first + BLOCK, starts[-1])
        cells, values = matrix.indices[first:end], matrix.data[first:end]
        begins = np.ones(len(cells), np.bool_)
        np.not_equal(cells[1:] - cells[:-1], 1, out=begins[1:])
        begins[1:] |= values[1:] != values[:-1]
        begins[starts[slice(*np.searchsorted(starts, [first, end]))] - first] = True
        at = np.flatnonzero(begins)
        rows = np.searchsorted(starts, first + at, side="right") - 1
        yield rows, cells[at].astype(np.int64), np.diff(at, append=len(cells)), values[at]
