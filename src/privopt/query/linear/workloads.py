"""Workloads: linear queries about a histogram, as a product of one factor for each axis.

A caller's matrix is read in one pass, and without a copy of it. Queries over ordered cells are
mostly runs of equal entries. A run is the difference of two running totals, so all ranges on 1,024
cells shrink from 537 million entries to one million.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from privopt.errors import InputError, check_count
from privopt.numerics.arrays import Floats, Ints

MAX_CELLS = 2**22
MAX_AXES = 22
# The most answers that are listed at once.
MAX_ANSWERS = 2**26
# Dense arithmetic is faster once this part of the entries is not zero.
DENSE = 0.03
BLOCK = 2**22

Array = NDArray[Any]
# This many entries stay in a core's cache between the comparisons that read them.
READ_BLOCK = 2**17
# Running totals are used if the runs are this long on average.
SHORTEST_RUNS = 4
# Fourth powers of the entries must neither overflow nor vanish.
LARGEST, SMALLEST = 1e50, 1e-50
# Larger whole entries are multiplied as floats, which do not wrap around.
MAX_WHOLE = 2**16

# Each run's row, first cell, length and entry.
Runs = tuple[Ints, Ints, Ints, NDArray[Any]]


@dataclass(frozen=True, repr=False, eq=False)
class Factor:
    """Queries along one axis. Listed ones are the rows of a CSR matrix (starts, places, entries).

    Its columns are the cells or, for every kind but "cells", the n + 1 running totals from 0.
    """

    kind: Literal["ranges", "prefixes", "totals", "cells"]
    n_cells: int
    starts: Ints | None = None
    places: Ints | None = None
    entries: Floats | None = None

    def __post_init__(self) -> None:
        check_count("The number of cells", self.n_cells, MAX_CELLS)
        if not self.named:
            # SciPy checks a matrix's indices only if it has entries, and crashes on wrong ones.
            if self.rows.nnz < 1 or not SMALLEST <= np.abs(self.rows.data).max() <= LARGEST:
                raise ValueError("The queries have no entries, or theirs are out of range.")
            self.rows.check_format()

    @property
    def n_queries(self) -> int:
        if self.kind == "ranges":
            return self.n_cells * (self.n_cells + 1) // 2
        return self.rows.shape[0]

    @property
    def named(self) -> bool:
        """Whether the kind alone gives the queries."""
        return self.kind in ("ranges", "prefixes")

    @property
    def separate(self) -> bool:
        """Whether no query involves more than one cell."""
        return self.kind == "cells" and np.diff(self.rows.indptr).max() <= 1

    @property
    def largest_whole(self) -> float:
        """The size of the largest entry, or infinity if any is not a whole number."""
        if (entries := self.entries) is None:
            return 1
        return math.inf if (entries % 1).any() else float(abs(entries).max(initial=1))

    @cached_property
    def rows(self) -> Any:
        size = self.n_cells + (self.kind != "cells")
        if self.kind == "ranges":
            ends: Array = np.column_stack(np.triu_indices(size, 1)).astype(np.int32)
        elif self.kind == "prefixes":
            ends = np.outer(np.arange(1, size), [0, 1])
        else:
            listed = self.entries, self.places, self.starts
            return sparse.csr_array(listed, shape=(np.size(self.starts) - 1, size))  # type: ignore[arg-type]
        signs = np.tile([-1.0, 1.0], len(ends))
        return sparse.csr_array((signs, ends.ravel(), np.arange(0, ends.size + 1, 2)))

    def answer(self, columns: Array) -> Array:
        """W times an (n, k) array of floats or, if the entries are whole, of 64-bit integers."""
        return self.rows.astype(columns.dtype, copy=False) @ self._as_read(columns)

    def row(self, index: int) -> Floats:
        rows = self.rows
        row, own = np.zeros(rows.shape[1]), slice(*rows.indptr[index : index + 2])
        row[rows.indices[own]] = rows.data[own]
        return row if self.kind == "cells" else _from_each_on(row)

    def gram(self) -> Floats:
        """WᵀW, or only its diagonal if the cells are separate."""
        if self.separate:
            return np.bincount(self.rows.indices, self.rows.data**2, self.n_cells).astype(float)
        if self.named:
            place = np.arange(1.0, self.n_cells + 1)
            ends = np.minimum.outer(place[::-1], place[::-1])
            return ends * np.minimum.outer(place, place) if self.kind == "ranges" else ends
        if self._dense:
            gram = reduce(np.add, (block.T @ block for block in self._blocks()))
        else:
            gram = (self.rows.T @ self.rows).toarray()
        return gram if self.kind == "cells" else _from_each_on(_from_each_on(gram).T)

    def variances(self, covariance: Floats) -> Floats:
        """Each answer's variance, from the cells' covariance, or their variances if independent."""
        if covariance.ndim == 1:
            if self.kind == "cells":
                return self.rows.power(2) @ covariance
            covariance = np.diag(covariance)
        inner = self._as_read(self._as_read(covariance).T)
        counts = np.diff(self.rows.indptr)
        if counts.max() > 2:
            blocks = self._blocks() if self._dense else self._blocks(dense=False)
            return np.concatenate([(block * (block @ inner)).sum(axis=1) for block in blocks])
        # Each query is a·e_i + b·e_j, as all ranges are.
        ends = self.rows.indptr[:-1].clip(max=self.rows.nnz - 1), self.rows.indptr[1:] - 1
        i, j = (self.rows.indices[end] for end in ends)
        a, b = (self.rows.data[end] * (counts > at) for at, end in enumerate(ends))
        return a * a * inner[i, i] + 2 * a * b * inner[i, j] + b * b * inner[j, j]

    @property
    def _dense(self) -> bool:
        return self.rows.nnz > DENSE * math.prod(self.rows.shape)

    def _blocks(self, dense: bool = True) -> Iterable[Any]:
        height = max(BLOCK // self.n_cells, 1)
        for top in range(0, self.n_queries, height):
            block = self.rows[top : top + height]
            yield block.toarray() if dense else block

    def _as_read(self, columns: Array) -> Array:
        if self.kind == "cells":
            return columns
        return np.concatenate([np.zeros_like(columns[:1]), columns.cumsum(axis=0)])


@dataclass(frozen=True, repr=False, eq=False)
class Workload:
    """A set of linear queries about a histogram. Made by `ranges`, `prefixes` and `product`.

    It has one factor for each axis, and holds every combination of one query from each factor.

    Attributes
    ----------
    shape : tuple of int
        The shape of the histogram.
    n_queries : int
        The number of queries.

    Examples
    --------
    >>> po.query.prefixes(3).answer(np.array([5, 1, 2])).tolist()
    [5, 6, 8]
    """

    factors: tuple[Factor, ...]

    def __post_init__(self) -> None:
        if not 1 <= len(self.factors) <= MAX_AXES:
            raise InputError(f"A product takes 1 to {MAX_AXES} workloads, one for each axis.")
        check_cells(math.prod(self.shape))

    @property
    def shape(self) -> tuple[int, ...]:
        """The histogram's shape."""
        return tuple(factor.n_cells for factor in self.factors)

    @property
    def n_queries(self) -> int:
        return math.prod(factor.n_queries for factor in self.factors)

    def answer(self, histogram: Array) -> Array:
        """Compute the exact answers. This adds no noise, so it is not private.

        Parameters
        ----------
        histogram : ndarray
            The count in each cell.

        Returns
        -------
        ndarray
            The answers, with an axis for each factor.
        """
        self.check_listable()
        # Axes that shrink go first, so that no array is larger than both ends.
        order = np.argsort([factor.n_queries / factor.n_cells for factor in self.factors])
        answers = np.reshape(histogram, self.shape)
        largest = math.prod(factor.largest_whole for factor in self.factors)
        whole = answers.dtype.kind in "biu" and largest <= MAX_WHOLE
        answers = answers.astype(np.int64 if whole else np.float64, copy=False)
        for axis in order.tolist():
            answers = along(axis, self.factors[axis].answer, answers)
        return answers

    def check_listable(self, most: int = MAX_ANSWERS) -> None:
        """Refuse a workload whose answers would not fit in memory.

        :meta private:
        """
        if self.n_queries > most:
            raise InputError(
                f"The workload has {self.n_queries:,} queries, and at most {most:,} can be listed. "
                "Use prefixes or fewer cells, or ask a release for one at a time with count or ask."
            )

    def __repr__(self) -> str:
        return f"<Workload of {self.n_queries:,} queries on {cells_text(self.shape)}>"


def ranges(n_cells: int) -> Workload:
    """Make the workload that counts every run of neighbouring cells.

    Parameters
    ----------
    n_cells : int
        The number of cells.

    Returns
    -------
    Workload
        The runs [i, j), ordered by i and then j, as in ``numpy.triu_indices(n_cells + 1, 1)``.

    Examples
    --------
    >>> po.query.ranges(3).answer(np.array([5, 1, 2])).tolist()
    [5, 6, 8, 1, 3, 2]
    """
    return Workload((Factor("ranges", check_count("n_cells", n_cells, MAX_CELLS)),))


def prefixes(n_cells: int) -> Workload:
    """Make the workload of cumulative counts: the first cell, the first two, and so on.

    Parameters
    ----------
    n_cells : int
        The number of cells.

    Returns
    -------
    Workload
        One query for each cell.

    Examples
    --------
    >>> po.query.prefixes(100)
    <Workload of 100 queries on 100 cells>
    """
    return Workload((Factor("prefixes", check_count("n_cells", n_cells, MAX_CELLS)),))


def product(*workloads: Any) -> Workload:
    """Make a workload for a histogram of several axes, from a workload for each axis.

    Parameters
    ----------
    *workloads : Workload, array or sparse matrix
        The queries along each axis. An identity matrix keeps an axis's cells apart, and a row of
        ones sums over them.

    Returns
    -------
    Workload
        Every combination of one query from each, which is their Kronecker product.

    Examples
    --------
    Every range of ages, for each sex:

    >>> po.query.product(po.query.ranges(100), np.eye(2))
    <Workload of 10,100 queries on 100 x 2 cells>
    """
    return Workload(tuple(factor for part in workloads for factor in as_workload(part).factors))


def as_workload(given: Any) -> Workload:
    if isinstance(given, Workload):
        return given
    matrix = _as_matrix(given)
    check_cells(matrix.shape[1])
    rows, by_totals = _compressed(matrix)
    listed = rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data
    return Workload((Factor("totals" if by_totals else "cells", matrix.shape[1], *listed),))


def check_cells(count: int, most: int = MAX_CELLS) -> None:
    if count > most:
        raise InputError(
            f"There are {count:,} cells, and the limit is {most:,}. Use fewer columns or wider "
            "bins. For many columns, use query.marginals."
        )


def cells_text(shape: tuple[int, ...]) -> str:
    return " x ".join(f"{size:,}" for size in shape) + " cells"


def along(axis: int, apply: Callable[[Array], Array], array: Array) -> Array:
    """Apply a function of (n, k) columns along one axis."""
    moved = np.moveaxis(array, axis, 0)
    result = apply(moved.reshape(len(moved), -1))
    return np.moveaxis(result.reshape(len(result), *moved.shape[1:]), 0, axis)


def _from_each_on(by_total: Floats) -> Floats:
    """Weights on running totals, as weights on cells: a cell is in every total after it."""
    return by_total[:0:-1].cumsum(axis=0)[::-1]


def _as_matrix(given: Any) -> Any:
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


def _compressed(matrix: Any) -> tuple[Any, bool]:
    """The queries as a CSR array, and whether its columns are the n + 1 running totals."""
    count, cells = matrix.shape
    blocks = _sparse_runs(matrix) if sparse.issparse(matrix) else _dense_runs(matrix)
    found: list[Runs] = []
    runs = entries = 0
    for block in blocks:
        found.append(block)
        runs, entries = runs + len(block[2]), entries + block[2].sum()
        if runs > 8 * READ_BLOCK and entries < SHORTEST_RUNS * runs:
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
    height = max(READ_BLOCK // cells, 1)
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
    for first in range(0, starts[-1], READ_BLOCK):
        end = min(first + READ_BLOCK, starts[-1])
        cells, values = matrix.indices[first:end], matrix.data[first:end]
        begins = np.ones(len(cells), np.bool_)
        np.not_equal(cells[1:] - cells[:-1], 1, out=begins[1:])
        begins[1:] |= values[1:] != values[:-1]
        begins[starts[slice(*np.searchsorted(starts, [first, end]))] - first] = True
        at = np.flatnonzero(begins)
        rows = np.searchsorted(starts, first + at, side="right") - 1
        yield rows, cells[at].astype(np.int64), np.diff(at, append=len(cells)), values[at]
