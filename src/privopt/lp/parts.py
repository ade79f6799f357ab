"""Which part of a program is private, and how far one person can move it."""

import math
from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from typing import Any, ClassVar, Literal

from numpy.typing import ArrayLike

from privopt.data.inputs import Identifiers, Owners, Person, Unidentified, Unstated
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


@dataclass(frozen=True, repr=False, eq=False)
class Counts:
    """Private numbers that are counted from a table of people, so that nothing is promised.

    Each private number becomes offset + scale · count, whatever the program holds in its place.

    data: an array, a data frame, or the path of a file.
    by: the column that names a row or variable of the program, or numbers it from 0 if the program
        has no names. For coefficients, two columns: the row, then the variable. For `release`,
        the column or columns that hold its names.
    person: the column that identifies a person, each row's identifier, or None for one row each.
    identifiers, unidentified: as for `privopt.coreset`.
    amount: a column of non-negative numbers to add up. Without it, each row counts 1.
    most: what one person can add in all. If their total is more, their rows are scaled down to it.
    scale, offset: public. One number, or one for each private number in the order picked.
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
    """Some of a program's numbers, which one person can move only a little.

    sensitivity: the most that one person changes them, summed over all of them (L1).
    per_entry: the most that one person changes any one. Worth giving when that is far smaller.
    bounds: a public (low, high) that they lie within, each None, a number, or one for each.
        A number outside is taken to be at the limit, and the guarantee says so.
    counts: a table to count them from, in place of a sensitivity.
    """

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


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Objective(Numbers):
    """The costs of these `columns`, or of all."""

    columns: Pick = None

    WHAT = "costs"
    REFUSAL = IMPOSSIBLE.format("a whole cost", f"{AGGREGATE.format(WHAT)} {ALLOCATE}")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Rhs(Numbers):
    """The right-hand sides of these `rows`, or of all. A row's two sides count as one change."""

    rows: Pick = None

    WHAT = "right-hand sides"
    REFUSAL = IMPOSSIBLE.format(
        "a whole right-hand side",
        f"{AGGREGATE.format(WHAT)} If each person is a row, Constraints satisfies most of them.",
    )


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Bounds(Numbers):
    """The finite bounds of these `columns`, or of all. Counts need `columns`, and fill any bound.

    side: which of a variable's bounds are private. With "both", the two count as one change.
        The other side is public, and no person's data may be able to take a bound past it.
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
        return SIDES[self.side]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Rows(Numbers):
    """The coefficients in these `rows`, or in all, zeros included.

    pattern: a public matrix of the program's shape. Only its non-zero places are then private.
    """

    rows: Pick = None
    pattern: Any = None

    WHAT = "coefficients"
    REFUSAL = (
        "When one person controls a whole row, no private solution satisfies every row. "
        "Use Constraints, which satisfies most of them."
    )


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Columns(Numbers):
    """The coefficients in these `columns`, or in all, zeros included. `pattern` is as for Rows."""

    columns: Pick = None
    pattern: Any = None

    WHAT = "coefficients"
    REFUSAL = IMPOSSIBLE.format("a whole column", f"{AGGREGATE.format(WHAT)} {ALLOCATE}")


@dataclass(frozen=True, repr=False, eq=False)
class Constraints:
    """Constraints that each belong to one person. Their number and whole content are private.

    Give them as A_ub x ≤ b_ub, to be added to a public program, or pick `rows` of the program.
    With neither, all its rows are private.

    person: each constraint's identifier, if a person may have several.
    identifiers, unidentified: as for `privopt.coreset`.
    unsatisfied: how many people may be left out for the sake of the objective. The default is the
        fewest that the budget can tell from noise.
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
