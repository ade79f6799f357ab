"""What a private solve publishes."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Literal, Self

from privopt.docstrings import documented
from privopt.numerics.arrays import Floats
from privopt.privacy.release import Release
from privopt.privacy.storage import SavedRelease

Status = Literal[
    "solved", "feasible", "partial", "stopped", "too tight", "infeasible", "unbounded", "failed"
]
Method = Literal["perturb", "weights", "gradient"]

# The probability with which a guarantee holds, if it cannot be certain and the caller names none.
CONFIDENCE = 0.999999
ROWS_SHOWN = 5
WITH_X = ("solved", "feasible", "partial")
# Files from 0.3.0 capped each row, and say so only in this rule of their statement.
SPLIT_RULE = "that limit is split over their rows"
SPLIT_CAP = "each of a person's t rows capped at 1/t of their limit"
TOO_WIDE = (
    "The budget ran out before the solution's scale was found, so the objective may be far from "
    "the best. Give tighter bounds, or a larger budget with a delta."
)
MESSAGES: dict[Status, str] = {
    "solved": "Solved.",
    "feasible": "The search stopped before it had proved this point the best. `gap` says how much "
    "better another could be. A longer time_limit would need a new release.",
    "partial": "This point leaves out a large share of the people. Their constraints may conflict, "
    "or they are too few for this budget. Tighter bounds, fewer variables or more budget may help.",
    "stopped": "The search stopped before it had a safe point. `intervals` holds the noisy "
    "numbers, which any solver may use at no further cost. Solving again spends again.",
    "too tight": "No point is sure to satisfy the true constraints: they are infeasible, or leave "
    "less room than the noise needs. `nearest` holds the point that needs the least loosening. To "
    "have it as x, raise tolerance. For a safe point, give the private numbers public bounds, keep "
    "rows that involve nobody's data public, or spend more.",
    "infeasible": "The program is infeasible, even allowing for the noise. Check its constraints. "
    "With counts, set rows to those that are counted: each other one would get a count of 0.",
    "unbounded": "The noisy program is unbounded. Give its variables public bounds.",
    "failed": "HiGHS could not solve the noisy program. Rescale its rows and variables.",
}


@dataclass(frozen=True)
class Guarantee:
    """How well a `Solution` does in the true program. Print it to read it as a sentence.

    Attributes
    ----------
    confidence : float
        The least probability that all the claims below hold.
    violation : float
        The most by which a private inequality is exceeded, apart from the exceptions.
    exceptions : int
        The most people who have a constraint that is exceeded by more than `violation`.
    equality_violation : float
        The most by which a private equality is missed.
    public_violation : float
        The most by which a public constraint is exceeded, beyond HiGHS's own tolerance.
    loss : float or None
        The most by which the objective is worse than the optimum, or None if that is not known.
    if_feasible : bool
        Whether the claims assume that the true program has a feasible point.
    clipping : tuple of str
        The limits, from ``most`` or ``bounds``, that were applied to the true numbers. The claims
        are about the program with those limits applied.

    Examples
    --------
    >>> program = po.lp.Program([1], [[1]], [500], maximize=True)
    >>> guarantee = po.lp.solve(program, private=po.lp.Rhs(1), epsilon=1, delta=1e-6).guarantee
    >>> guarantee.confidence == 1, guarantee.violation == 0
    (True, True)
    """

    confidence: float
    violation: float = 0.0
    exceptions: int = 0
    equality_violation: float = 0.0
    public_violation: float = 0.0
    loss: float | None = None
    if_feasible: bool = False
    clipping: tuple[str, ...] = ()

    def __str__(self) -> str:
        opening = certainty(self.confidence)
        if self.clipping:
            opening += f", for the program with {' and '.join(self.clipping)}"
        opening += ", if the true program is feasible" * self.if_feasible
        by = f" by more than {_rounded_up(self.violation)}" if self.violation else ""
        claims = [f"no private inequality is violated{by}"]
        if self.exceptions:
            claims = [f"at most {self.exceptions:,} people have a constraint violated{by}"]
        if self.equality_violation:
            claims.append(f"private equalities hold to {_rounded_up(self.equality_violation)}")
        if self.public_violation:
            claims.append(f"public constraints hold to {_rounded_up(self.public_violation)}")
        if self.loss is not None:
            worse = f"at most {_rounded_up(self.loss)}" if self.loss else "no"
            claims.append(f"the objective is {worse} worse than optimal")
        return f"{opening}: {'; '.join(claims)}."


@dataclass(frozen=True, repr=False, eq=False)
class Outcome:
    """What a solver found. `point` may come with the status "too tight" or "stopped"."""

    status: Status
    point: Floats | None = None
    objective: float | None = None
    guarantee: Guarantee | None = None
    tight_rows: tuple[int, ...] = ()
    gap: float | None = None
    intervals: Floats | None = None
    left_out: float | None = None


@documented()
@dataclass(frozen=True, repr=False, eq=False)
class Solution(Release):
    """The result of `solve`. All of it may be published, including the status.

    Attributes
    ----------
    status : str
        "solved", "feasible", "partial", "stopped", "too tight", "infeasible", "unbounded" or
        "failed". The :doc:`reference </reference/lp>` explains each.
    message : str
        What the status means, and what to do about it.
    method : {"perturb", "weights", "gradient"}
        The algorithm that was used.
    x : ndarray of shape (n_variables,) or None
        The value of each variable, if the status is "solved", "feasible" or "partial".
    nearest : ndarray of shape (n_variables,) or None
        A point that may violate some rows. With "too tight" it is the best point after the least
        loosening. With "stopped" it is the point found so far, if there is one.
    objective : float or None
        The objective at `x` or `nearest`. It is a noisy estimate if the costs are private.
    includes_constant : bool
        Whether `objective` includes the program's constant.
    guarantee : Guarantee or None
        How well `x` or `nearest` does in the true program.
    column_names : tuple of str or None
        The variables' names, in the order of `x`.
    tight_rows : tuple of str
        The rows that `nearest` may violate, by name, or by number if they have no names. A
        private bound is listed as "the bound of x".
    gap : float or None
        If the search stopped early, the most by which `objective` is worse than the optimum of
        the noisy program. It is infinite if the solver had no bound.
    intervals : ndarray of shape (n_private, 2) or None
        If the search stopped early, a low and a high end for each private number, part by part,
        in the order picked. They all hold together, with the guarantee's confidence.
    left_out : float or None
        If the status is "partial", the share of people left out, from noisy counts.
    {statement}

    Examples
    --------
    >>> program = po.lp.Program([5, 4], [[2, 3], [4, 1]], [6000, 8000], maximize=True)
    >>> solution = po.lp.solve(program, private=po.lp.Rhs(1), epsilon=1, delta=1e-6)
    >>> solution.status, solution.x.shape
    ('solved', (2,))
    """

    status: Status
    method: Method
    x: Floats | None
    nearest: Floats | None
    objective: float | None
    guarantee: Guarantee | None
    column_names: tuple[str, ...] | None
    tight_rows: tuple[str, ...]
    gap: float | None = None
    intervals: Floats | None = None
    left_out: float | None = None
    includes_constant: bool = True  # As it did in the files that lack this field.

    KIND: ClassVar[str] = "lp-solution"

    def __post_init__(self) -> None:
        if (self.x is None) == (self.status in WITH_X):
            raise ValueError("A solution has x exactly when it is solved, feasible or partial.")
        if self.x is not None and self.objective is None:
            raise ValueError("A solution with x has an objective.")
        for point in (self.x, self.nearest):
            if point is not None and point.shape != (len(self.column_names or point.ravel()),):
                raise ValueError("A solution has one value for each variable.")
        if self.intervals is not None and self.intervals.shape[1:] != (2,):
            raise ValueError("An interval has two ends.")

    @classmethod
    def from_saved(cls, saved: SavedRelease) -> Self:
        solution = super().from_saved(saved)
        if solution.guarantee and any(SPLIT_RULE in rule for rule in saved.statement.rules):
            return replace(solution, guarantee=replace(solution.guarantee, clipping=(SPLIT_CAP,)))
        return solution

    def to_dict(self) -> dict[str, Any]:
        """Return the solution as plain lists, numbers and text, for other software.

        Returns
        -------
        dict
            The fields. As for every release, "guarantee" is the privacy guarantee in words, so
            the `Guarantee` is under "accuracy".
        """
        return {**super().to_dict(), "accuracy": self.guarantee and asdict(self.guarantee)}

    @property
    def message(self) -> str:
        if self.status == "feasible" and self.method != "perturb":
            return TOO_WIDE
        if self.left_out is not None:
            return f"{MESSAGES[self.status]} About {self.left_out:.0%} are left out."
        if not self.tight_rows:
            return MESSAGES[self.status]
        shown, others = self.tight_rows[:ROWS_SHOWN], len(self.tight_rows) - ROWS_SHOWN
        more = f" and {others:,} more" if others > 0 else ""
        return f"{MESSAGES[self.status]} Rows short of room: {', '.join(shown)}{more}."

    def __repr__(self) -> str:
        if self.x is None:
            return f"Solution({self.status}. {self.message})"
        constant = "" if self.includes_constant else " without any constant"
        gap = "" if self.gap is None else f", stopped at a gap of {_rounded_up(self.gap)}"
        out = "" if self.left_out is None else f", partial: about {self.left_out:.0%} are left out"
        return (
            f"Solution({len(self.x):,} variables, objective {self.objective:.8g}{constant}{gap}"
            f"{out}. {self.guarantee})"
        )


def certainty(confidence: float) -> str:
    risk = 1 - confidence
    return f"Except with probability {risk:.3g}" if risk else "With certainty"


def _rounded_up(value: float) -> str:
    if not 1e-300 < value < 1e300:
        return f"{value:.3g}"
    unit = 10.0 ** (math.floor(math.log10(value)) - 2)
    return f"{math.ceil(value / unit - 1e-9) * unit:.3g}"
