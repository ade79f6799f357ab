"""Which part of a program is private, and how far one person can move it."""

import math
from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from typing import Any, ClassVar, Literal

from numpy.typing import ArrayLike

from privopt.data.inputs import Identifiers, Owners, Person, Unidentified, Unstated
from privopt.docstrings import documented
from privopt.errors import InputError, check_choice
from privopt.lp.program import Pick
from privopt.privacy.primitives.real_noise import MAX_SENSITIVITY, MIN_SENSITIVITY

IMPOSSIBLE = (
    "No private method can solve a program in which one person controls {}: any accurate "
    "solution would reveal it. {}"
)
AGGREGATE = "If the {} add up many people, give the sensitivity as a number, or use Counts."
ALLOCATE = "If each person has variables of their own, po.lp.allocate tells each only their part."
SIDES = {"upper": (1,), "lower": (-1,), "both": (-1, 1)}
ENTRIES = {
    "numbers": """
        sensitivity : float, optional
            The most that one person changes the private numbers, added up over all of them (L1),
            from 1e-30 to 1e30. **It is your promise, and is not checked.** Give it or `counts`.
        per_entry : float, optional
            The most that one person changes any one number. If that is far below `sensitivity`,
            it allows less noise.
        bounds : (low, high), optional
            Public limits on the private numbers. Each is None, a number, or one for each. A true
            number outside is taken to be at the limit, and the guarantee says so.
        counts : Counts, optional
            A table to count the numbers from. privopt then enforces their sensitivity.
    """,
    "rows": """
        rows : int, str, slice, list or mask, optional
            The private rows: positions from 0, names, patterns such as ``"need_*"``, or a mask
            such as ``program.inequalities``. The default is all rows.
    """,
    "variables": """
        columns : int, str, slice, list or mask, optional
            The variables concerned: positions from 0, names, patterns such as ``"sold_*"``, or a
            mask. The default is all variables.
    """,
    "pattern": """
        pattern : array or sparse matrix, optional
            A public matrix with the shape of ``program.A``, whose non-zeros mark the private
            places. Without it, zeros are private too, and get noise.
    """,
}


@documented()
@dataclass(frozen=True, repr=False, eq=False)
class Counts:
    """How to count private numbers from a table of people.

    Give it to `release`, or as the `counts` of a private part such as `Rhs`. privopt caps what each
    person adds, so you need not promise a sensitivity. Each number is ``offset + scale * count``,
    and replaces whatever the program holds in its place.

    Parameters
    ----------
    {table}
    by : str or list of str, optional
        The column that says where each row counts. For `release` it holds the names, and may be
        several columns. For `solve` it holds the names of rows or variables, or their positions
        if the program has no names. Coefficients take two columns: the row, then the variable.
        An array needs no `by`.
    {people}
    amount : str, optional
        A column to add up. Without it, each row counts 1. A negative amount counts as 0.
    most : float, optional
        The cap on each person's total. If their total is larger, their rows are scaled down in
        proportion. The noise grows in proportion to the cap. It is required with `amount`, and
        is otherwise 1 by default.
    scale, offset : float or array-like, default 1 and 0
        Public numbers: one for all, or one for each private number in the order picked.

    Examples
    --------
    >>> orders = {"customer": np.arange(4000) // 2, "town": ["north", "south"] * 2000}
    >>> counts = po.lp.Counts(orders, by="town", person="customer", most=2)
    >>> demand = po.lp.release(counts, ["north", "south"], epsilon=1, delta=1e-6)
    >>> round(demand.value["north"], -3)
    2000.0
    """

    data: Any
    by: str | Collection[str] | None = None
    _: KW_ONLY
    person: Person = Unstated.PERSON
    identifiers: Identifiers = None
    unidentified: Unidentified = "refuse"
    amount: str | None = None
    most: float | None = None
    scale: ArrayLike = 1.0
    offset: ArrayLike = 0.0
    owners: Owners = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "owners", Owners(self.person, self.identifiers, self.unidentified))
        if self.most is not None:
            check_size("most", self.most)
        elif self.amount is not None:
            raise InputError("With amount, set most to the largest total that a person may add.")


@dataclass(frozen=True, repr=False, eq=False)
class Numbers:
    """Some of a program's numbers, which one person can move only a little. See `ENTRIES`."""

    sensitivity: float | Literal["high"] | None = None
    _: KW_ONLY
    per_entry: float | None = None
    bounds: tuple[ArrayLike | None, ArrayLike | None] = (None, None)
    counts: Counts | None = None

    WHAT: ClassVar[str]
    REFUSAL: ClassVar[str]

    def __post_init__(self) -> None:
        if isinstance(self.sensitivity, str | float) and self.sensitivity in ("high", math.inf):
            raise InputError(self.REFUSAL)
        if not isinstance(self.bounds, tuple | list) or len(self.bounds) != 2:
            raise InputError("bounds must be (low, high), with None for no limit.")
        if self.counts is None:
            check_size("sensitivity", self.sensitivity)
            if self.per_entry is not None:
                check_size("per_entry", self.per_entry)
        elif not isinstance(self.counts, Counts):
            raise InputError("counts must be a po.lp.Counts(table, by=..., person=...).")
        elif self.sensitivity is not None or self.per_entry is not None:
            raise InputError("Counts enforce their own sensitivity. Give one or the other.")


@documented(**ENTRIES)
@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Objective(Numbers):
    """Declare that costs in the objective are private.

    Parameters
    ----------
    {numbers}
    {variables}

    Examples
    --------
    >>> votes = po.lp.Program([900, 400], A_ub=[[1, 1]], b_ub=[1], maximize=True)
    >>> solution = po.lp.solve(votes, private=po.lp.Objective(sensitivity=1), epsilon=1)
    >>> int(solution.x.argmax())
    0
    """

    columns: Pick = None

    WHAT = "costs"
    REFUSAL = IMPOSSIBLE.format("a whole cost", f"{AGGREGATE.format(WHAT)} {ALLOCATE}")


@documented(**ENTRIES)
@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Rhs(Numbers):
    """Declare that right-hand sides are private.

    If a row has two sides, moving both by the same amount counts as one change.

    Parameters
    ----------
    {numbers}
    {rows}

    Examples
    --------
    >>> program = po.lp.Program([1], [[1], [1]], [500, 800], maximize=True)
    >>> first_row = po.lp.Rhs(sensitivity=1, rows=[0])
    >>> solution = po.lp.solve(program, private=first_row, epsilon=1, delta=1e-6)
    >>> bool(470 < solution.x[0] <= 500)
    True
    """

    rows: Pick = None

    WHAT = "right-hand sides"
    REFUSAL = IMPOSSIBLE.format(
        "a whole right-hand side",
        f"{AGGREGATE.format(WHAT)} If each person is a row, Constraints satisfies most of them.",
    )


@documented(**ENTRIES)
@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Bounds(Numbers):
    """Declare that bounds of variables are private.

    Only finite bounds are taken. With `counts` you must give `columns`, and an infinite bound is
    filled too.

    Parameters
    ----------
    {numbers}
    {variables}
    side : {"upper", "lower", "both"}, default "upper"
        Which bounds are private. With "both", a variable's two bounds count as one change.
        Otherwise the other bound is public, and no person's data may be able to cross it.

    Examples
    --------
    >>> sales = po.lp.Program([5, 4], bounds=[(0, 900), (0, 800)], maximize=True)
    >>> solution = po.lp.solve(sales, private=po.lp.Bounds(1), epsilon=1, delta=1e-6)
    >>> bool((solution.x <= [900, 800]).all())
    True
    """

    columns: Pick = None
    side: Literal["upper", "lower", "both"] = "upper"

    WHAT = "variable bounds"
    REFUSAL = IMPOSSIBLE.format("a whole bound", f"{AGGREGATE.format(WHAT)} {ALLOCATE}")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("side", self.side, tuple(SIDES))
        if self.counts is not None and self.columns is None:
            raise InputError(
                "With counts, set columns to the variables that are counted. Any other would get "
                "a bound of 0."
            )
        if self.side == "both" and self.counts is not None:
            raise InputError("A count cannot fill both bounds. Set side to 'upper' or 'lower'.")

    @property
    def sides(self) -> tuple[int, ...]:
        """:meta private:"""
        return SIDES[self.side]


@documented(**ENTRIES)
@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Rows(Numbers):
    """Declare that the coefficients in some rows are private.

    Use this when each coefficient sums up many people. If a whole row belongs to one person, use
    `Constraints`.

    Parameters
    ----------
    {numbers}
    {rows}
    {pattern}

    Examples
    --------
    >>> program = po.lp.Program([5, 4], A_ub=[[2, 3]], b_ub=[600], maximize=True)
    >>> hours = po.lp.Rows(sensitivity=0.001, rows=[0])
    >>> solution = po.lp.solve(program, private=hours, epsilon=1, delta=1e-6)
    >>> bool(solution.x @ [2, 3] <= 600)
    True
    """

    rows: Pick = None
    pattern: Any = None

    WHAT = "coefficients"
    REFUSAL = (
        "When one person controls a whole row, no private solution satisfies every row. "
        "Use Constraints, which satisfies most of them."
    )


@documented(**ENTRIES)
@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Columns(Numbers):
    """Declare that the coefficients of some variables, in every row, are private.

    Parameters
    ----------
    {numbers}
    {variables}
    {pattern}

    Examples
    --------
    >>> program = po.lp.Program([5, 4], [[2, 3], [4, 1]], [600, 800], maximize=True)
    >>> first_product = po.lp.Columns(sensitivity=0.001, columns=[0])
    >>> po.lp.solve(program, private=first_product, epsilon=1, delta=1e-6).status
    'solved'
    """

    columns: Pick = None
    pattern: Any = None

    WHAT = "coefficients"
    REFUSAL = IMPOSSIBLE.format("a whole column", f"{AGGREGATE.format(WHAT)} {ALLOCATE}")


@documented()
@dataclass(frozen=True, repr=False, eq=False)
class Constraints:
    """Declare constraints that each belong to one person.

    Their number and their whole content are private. No private solution can satisfy everybody,
    so `solve` satisfies most people and says how many it left out. Every variable needs a finite
    lower and upper bound.

    Parameters
    ----------
    A_ub : array or sparse matrix of shape (n_constraints, n_variables), optional
        The people's constraints ``A_ub @ x <= b_ub``, to add to a public program.
    b_ub : array-like of shape (n_constraints,), optional
        Their right-hand sides.
    rows : int, str, slice, list or mask, optional
        In place of `A_ub` and `b_ub`, the program's own rows that belong to people, picked as for
        `Rhs`. If you give neither, all its rows do.
    person : array-like of shape (n_constraints,), optional
        Each constraint's identifier, if a person may have several constraints.
    {identifiers}
    unsatisfied : int, optional
        How many people to give up for the sake of the objective. The default is about the fewest
        that the budget can tell from noise.

    Examples
    --------
    >>> limits = np.random.default_rng(0).uniform(0.5, 1, 5000)
    >>> people = po.lp.Constraints(np.ones((5000, 1)), limits)
    >>> program = po.lp.Program([1], bounds=(0, 1), maximize=True)
    >>> solution = po.lp.solve(program, private=people, epsilon=1, delta=1e-6)
    >>> bool(np.mean(solution.x[0] <= limits) > 0.8)
    True
    """

    A_ub: Any = None
    b_ub: ArrayLike | None = None
    _: KW_ONLY
    rows: Pick = None
    person: ArrayLike | None = None
    identifiers: Identifiers = None
    unidentified: Unidentified = "refuse"
    unsatisfied: int | None = None
    owners: Owners = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "owners", Owners(self.person, self.identifiers, self.unidentified))


def check_size(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        value = math.nan
    if not MIN_SENSITIVITY <= value <= MAX_SENSITIVITY:
        raise InputError(
            f"Set {name} to a public number from {MIN_SENSITIVITY:g} to {MAX_SENSITIVITY:g}."
        )
    return float(value)
