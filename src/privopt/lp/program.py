"""A linear program, in the one form that every solver here takes, and changed copies of it."""

import copy
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from privopt.errors import InputError
from privopt.numerics.arrays import Flags, Floats, Ints

Matrix: TypeAlias = Any  # A scipy.sparse.csr_array of floats.
Names: TypeAlias = tuple[str, ...] | None
# Positions from 0, names, patterns such as "demand_*", a slice or a mask. None picks all.
Pick: TypeAlias = int | str | slice | Iterable[int | str] | Flags | None
BY_ROW = ("A", "row_lower", "row_upper", "inequalities")


class Program:
    """A linear program: a linear objective to minimise or maximise under linear constraints.

    The first six arguments are those of ``scipy.optimize.linprog``. Rows are numbered through
    `A_ub`, then `A_eq`, then `ranges`. A program holds exact private values, so it is never part
    of a result. `solve` begins by splitting those values off, and its methods see only the rest.

    Parameters
    ----------
    c : array-like of shape (n_variables,)
        The cost of each variable in the objective ``c @ x + constant``.
    A_ub, b_ub : matrix and array-like, optional
        The inequalities ``A_ub @ x <= b_ub``. Any matrix here may be dense or sparse.
    A_eq, b_eq : matrix and array-like, optional
        The equalities ``A_eq @ x == b_eq``.
    bounds : (low, high) or a list of such pairs, default (0, None)
        The bounds of all variables, or of each. None means no limit.
    ranges : (A, low, high), optional
        The rows ``low <= A @ x <= high``. Such a row has two sides even if they are equal, since
        their being equal may be private. Give a true equality in `A_eq`.
    integrality : array-like of shape (n_variables,), optional
        1 for each variable that must be a whole number, and 0 for the others.
    maximize : bool, default False
        Whether to maximise the objective.
    constant : float, default 0
        The objective's constant. A result includes it only with ``public_constant=True``.
    row_names, column_names : list of str, optional
        A distinct, public name for each row and for each variable.

    Attributes
    ----------
    A : sparse array of shape (n_rows, n_variables)
        The coefficients of all rows.
    row_lower, row_upper : ndarray of shape (n_rows,)
        Each row's two sides. A missing side is infinite.
    inequalities : ndarray of bool, shape (n_rows,)
        Which rows were not given as equalities.
    lower, upper : ndarray of shape (n_variables,)
        Each variable's bounds.
    integer : ndarray of bool, shape (n_variables,)
        Which variables must be whole numbers.

    Examples
    --------
    >>> program = po.lp.Program([5, 4], [[2, 3]], [600], A_eq=[[1, -1]], b_eq=[0], maximize=True)
    >>> program.A.shape, program.inequalities.tolist()
    ((2, 2), [True, False])
    """

    def __init__(
        self,
        c: ArrayLike,
        A_ub: Any = None,
        b_ub: ArrayLike | None = None,
        A_eq: Any = None,
        b_eq: ArrayLike | None = None,
        bounds: Any = (0, None),
        *,
        ranges: tuple[Any, ArrayLike, ArrayLike] | None = None,
        integrality: ArrayLike | None = None,
        maximize: bool = False,
        constant: float = 0.0,
        row_names: Collection[str] | None = None,
        column_names: Collection[str] | None = None,
    ) -> None:
        self.c = np.atleast_1d(numbers("c", c).squeeze())
        if self.c.ndim != 1 or not len(self.c):
            raise InputError("c must list one cost for each variable, and there must be some.")
        width = len(self.c)
        if ranges is not None and not (isinstance(ranges, tuple | list) and len(ranges) == 3):
            raise InputError("ranges must be (A, low, high), for low <= A x <= high.")
        A_ranged, low, high = ranges or (None, None, None)
        blocks = [
            row_block("A_ub", "b_ub", A_ub, None if b_ub is None else -np.inf, b_ub, width),
            row_block("A_eq", "b_eq", A_eq, b_eq, b_eq, width),
            row_block("The matrix of ranges", "each side of ranges", A_ranged, low, high, width),
        ]
        matrices, lows, highs = zip(*blocks, strict=True)
        self.A: Matrix = sparse.vstack(matrices, format="csr")
        self.row_lower: Floats = np.concatenate(lows)
        self.row_upper: Floats = np.concatenate(highs)
        # Which rows were not given as equalities. Unlike the values of their sides, this is public.
        self.inequalities: Flags = np.repeat([True, False, True], [len(low) for low in lows])
        # The size up to which a coefficient may have been read as zero.
        self._resolution = 0.0
        self.lower, self.upper = _bounds(bounds, width)
        kinds = spread("integrality", 0 if integrality is None else integrality, width)
        if not np.isin(kinds, (0, 1)).all():
            raise InputError(
                "Variables must be continuous (0) or integer (1). "
                "Model a semi-continuous one with an extra binary variable."
            )
        self.integer: Flags = kinds == 1
        self.maximize = bool(maximize)
        self.constant = float(spread("constant", constant, 1)[0])
        self.row_names = _names("row_names", row_names, len(self.row_lower))
        self.column_names = _names("column_names", column_names, width)
        self._check_numbers()

    def __repr__(self) -> str:
        # The number of rows is private when each is a person.
        return f"Program({'maximize' if self.maximize else 'minimize'}, {len(self.c)} variables)"

    def _check_numbers(self) -> None:
        """A value with a finite sensitivity is finite in both neighbours or in neither."""
        costs = np.append(self.c, self.constant)
        for name, values in (("objective", costs), ("matrix", self.A.data)):
            if not np.isfinite(values).all():
                raise InputError(f"The {name} must hold only finite numbers. Replace NaN and inf.")
        if not ((self.row_lower < np.inf) & (self.row_upper > -np.inf)).all():
            raise InputError(
                "A right-hand side is NaN, or an infinity that nothing can satisfy. "
                "Give a number, or inf for no upper limit."
            )


def picked(kind: str, pick: Pick, names: Names, count: int) -> Ints:
    """The positions of the chosen rows or columns, in the order given and without repeats."""
    if pick is None or isinstance(pick, slice):
        return np.arange(count)[pick or slice(None)]
    if isinstance(pick, np.ndarray) and pick.dtype == np.bool_ and pick.shape == (count,):
        return np.flatnonzero(pick)
    items = list(pick) if isinstance(pick, Iterable) and not isinstance(pick, str) else [pick]
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != count:
            raise InputError(f"A mask of {kind}s must have one entry for each {kind}.")
        return np.flatnonzero(items)
    places = {name: at for at, name in enumerate(names or ())}
    found: list[int] = []
    for item in items:
        if isinstance(item, str):
            pattern = item.replace("[", "[[]")  # Brackets belong to names such as beds[12].
            matches = [item] if item in places else [n for n in places if fnmatchcase(n, pattern)]
            if not matches:
                remedy = "Check its spelling and case." if names else f"Set {kind}_names."
                raise InputError(f"The program has no {kind} named {item!r}. {remedy}")
            found += [places[name] for name in matches]
        elif isinstance(item, int | np.integer) and 0 <= item < count:
            found.append(int(item))
        else:
            raise InputError(f"The program has no {kind} {item!r}. Give a name, or count from 0.")
    return np.array(list(dict.fromkeys(found)), np.int64)


def numbers(name: str, values: Any) -> Floats:
    try:
        # Complex numbers must fail, and Python's own numbers and None must pass.
        given = np.array(values)
        return given.astype(np.float64, casting="same_kind" if np.iscomplexobj(given) else "unsafe")
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must hold only real numbers, in rows of equal length.") from None


def spread(name: str, values: Any, count: int) -> Floats:
    """One number for each of `count` places, from that many or from one for all."""
    given = numbers(name, values).squeeze()
    if given.shape not in ((), (count,)):
        raise InputError(f"{name} has the wrong length. Give one number for each, or one for all.")
    return np.broadcast_to(given, count).copy()


def as_matrix(name: str, given: Any, width: int) -> Matrix:
    """A copy with sorted entries, no repeats and no stored zeros."""
    values = given if sparse.issparse(given) else numbers(name, given)
    if values.shape == (0,):
        values = values.reshape(0, width)
    if values.ndim != 2 or values.shape[1] != width or np.iscomplexobj(values):
        raise InputError(f"{name} must be a real matrix with {width} columns, one for each cost.")
    matrix = sparse.csr_array(values, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def row_block(
    name: str, sides: str, given: Any, low: Any, high: Any, width: int
) -> tuple[Matrix, Floats, Floats]:
    if len({given is None, low is None, high is None}) > 1:
        raise InputError(f"{name} and {sides} go together. Give all of them, or none.")
    if given is None:
        return sparse.csr_array((0, width)), np.empty(0), np.empty(0)
    matrix = as_matrix(name, given, width)
    return matrix, spread(sides, low, matrix.shape[0]), spread(sides, high, matrix.shape[0])


def _bounds(bounds: Any, width: int) -> tuple[Floats, Floats]:
    if hasattr(bounds, "lb"):
        bounds = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub))
    pairs = numbers("bounds", (0, None) if bounds is None else bounds)
    if pairs.shape not in ((2,), (1, 2), (width, 2)):
        raise InputError("bounds must be one (low, high) pair, or one pair for each variable.")
    pairs = np.where(np.isnan(pairs), [-np.inf, np.inf], pairs)
    lower, upper = np.broadcast_to(pairs, (width, 2)).T.copy()
    if ((lower > upper) | (lower == np.inf) | (upper == -np.inf)).any():
        raise InputError("The bounds leave a variable no value. Put the low bound first.")
    return lower, upper


def _names(what: str, given: Collection[str] | None, count: int) -> Names:
    if given is None:
        return None
    names = tuple(map(str, given))
    if len(names) != count or len(set(names)) != count:
        raise InputError(f"{what} must give each one a name of its own.")
    return names


def sides_of(program: Program, rows: Ints, *, private: bool = False) -> tuple[Ints, Ints, Floats]:
    """The row, side and value of each finite right-hand side. An equality has one, of side 0.

    Private sides must not be compared, so they make an equality only if they were given as one.
    """
    equal = (~program.inequalities if private else program.row_lower == program.row_upper)[rows]
    limits = np.column_stack([program.row_lower[rows], program.row_upper[rows]])
    limits[equal, 0] = -np.inf
    at, upper = np.nonzero(np.isfinite(limits))
    return rows[at], np.where(equal[at], 0, 2 * upper - 1), limits[at, upper]


def changed(program: Program, **attributes: Any) -> Program:
    """A copy with some attributes replaced."""
    result = copy.copy(program)
    vars(result).update(attributes)
    return result


def without_rows(program: Program, rows: Ints) -> Program:
    others = ~np.isin(np.arange(len(program.row_lower)), rows)
    kept = {name: getattr(program, name)[others] for name in BY_ROW}
    return changed(program, **kept, row_names=None)


def scale_rows(matrix: Matrix, factors: Ints | Floats) -> Matrix:
    """Each row times its factor. What is stored stays in its place."""
    data = matrix.data * np.repeat(factors, np.diff(matrix.indptr))
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def with_rows(program: Program, matrix: Matrix, lower: Floats, upper: Floats) -> Program:
    return changed(
        program,
        A=sparse.vstack([program.A, matrix], format="csr"),
        row_lower=np.append(program.row_lower, lower),
        row_upper=np.append(program.row_upper, upper),
        inequalities=np.append(program.inequalities, lower != upper),
    )


def with_columns(program: Program, matrix: Matrix, costs: Floats, upper: Floats) -> Program:
    """Further continuous variables, from 0 to `upper`."""
    return changed(
        program,
        A=sparse.hstack([program.A, matrix], format="csr"),
        c=np.append(program.c, costs),
        lower=np.append(program.lower, np.zeros(len(costs))),
        upper=np.append(program.upper, upper),
        integer=np.append(program.integer, np.zeros(len(costs), np.bool_)),
    )


def row_sizes(matrix: Matrix, extreme: np.ufunc) -> Floats:
    """The minimum or maximum of each row's stored coefficients in absolute value, or 0."""
    sizes, filled = np.zeros(matrix.shape[0]), np.diff(matrix.indptr) > 0
    sizes[filled] = extreme.reduceat(np.abs(matrix.data), matrix.indptr[:-1][filled])
    return sizes
