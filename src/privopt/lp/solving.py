"""The private entry point: check the request, choose a method from public facts, and run it."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from privopt.docstrings import documented
from privopt.errors import InputError, check_choice, check_count, check_number
from privopt.lp.iterative.dense import Oracle, reweigh
from privopt.lp.iterative.descent import checked, descend
from privopt.lp.iterative.mechanism import MAX_TOTAL, PrivateConstraints
from privopt.lp.iterative.primal import plan, simplex_for, solve_primal
from privopt.lp.iterative.scaling import find_frame
from privopt.lp.mechanism import Entries, Simplex, describe, split
from privopt.lp.parts import Bounds, Columns, Constraints, Numbers, Objective, Rhs, Rows, check_size
from privopt.lp.perturbation.noise import NoiseChoice, choose_noise
from privopt.lp.perturbation.perturbing import perturb
from privopt.lp.perturbation.tightening import TOLERANCE
from privopt.lp.program import Program, changed
from privopt.lp.reading import read
from privopt.lp.solution import CONFIDENCE, WITH_X, Method, Outcome, Solution
from privopt.lp.solver import DEFAULT_SECONDS, TimedSearch
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import Meter, open_meter
from privopt.privacy.statement import Statement
from privopt.privacy.storage import FilePath

# Weights cannot win unless one person moves at least this many numbers.
MANY_ENTRIES = 100
CONSTANT_RULE = "The objective's constant, if it has one, is left out of the result."


@documented()
def solve(
    program: Program | FilePath,
    *,
    private: Numbers | Sequence[Numbers] | Constraints,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
    method: Literal["auto", "perturb", "weights", "gradient"] = "auto",
    confidence: float | None = None,
    tolerance: float | None = None,
    radius: float | None = None,
    oracle: Oracle | None = None,
    time_limit: float | None = None,
    public_constant: bool = False,
) -> Solution:
    """Solve a linear program of which some parts are private, and say how good the answer is.

    Everything outside `private` is treated as public, except the objective's constant. If the
    private numbers can be counted from a table, `release` is the safer way.

    Parameters
    ----------
    program : Program or path
        The program, or a file for `read`.
    private : Objective, Rhs, Bounds, Rows, Columns, a list of those, or Constraints
        Which numbers are private, and how far one person can move them.
    {budget}
    method : {"auto", "perturb", "weights", "gradient"}, default "auto"
        The :doc:`algorithm </methods/lp>`. "perturb" adds noise once and calls HiGHS. "weights"
        suits programs in which one person moves thousands of rows. `Constraints` takes
        "gradient", which is its default, or "weights".
    confidence : float, optional
        The probability, from 0.5 to 1, with which the guarantee holds. A lower one tightens the
        constraints less. The default is 1 where truncated noise is used, and otherwise 0.999999.
        To insist on 1 you need a `delta`.
    tolerance : float, optional
        For "perturb", the violation to accept if the constraints leave no room to tighten them.
        For `Constraints`, the violation beyond which a person counts as left out. The default is
        1e-7, or 1e-4 if some equalities are private.
    radius : float, optional
        For "weights", a public limit on the sum of the variables above their lower bounds.
    oracle : callable, optional
        For "weights" with `Constraints`, your own function from a `Round` to a point.
    time_limit : float, optional
        For "perturb", the seconds that HiGHS may take. The default is 600 with integer variables,
        and otherwise no limit. ``np.inf`` lifts the limit.
    public_constant : bool, default False
        Whether the objective's constant involves nobody's data. Unless this is True, the
        reported objective leaves the constant out. The point found is the same either way.

    Returns
    -------
    Solution
        The point, its status and its guarantee. The budget is spent whatever the status.

    Raises
    ------
    KeyboardInterrupt
        On Ctrl-C. If HiGHS was running and the noise had been drawn, the exception's attribute
        ``solution`` holds the result so far.

    Examples
    --------
    >>> program = po.lp.Program([5, 4], [[2, 3], [4, 1]], [6000, 8000], maximize=True)
    >>> solution = po.lp.solve(program, private=po.lp.Rhs(1), epsilon=1, delta=1e-6)
    >>> solution.x.round(-2).tolist()
    [1800.0, 800.0]
    """
    _check(program, private, method, confidence, tolerance)
    parts = [] if isinstance(private, Constraints) else _listed(private)
    if len(parts) > 1 or any(isinstance(part, Bounds) for part in parts):
        check_choice("With Bounds or several private parts, method", method, ("auto", "perturb"))
        method = "perturb"
    if not isinstance(public_constant, bool):
        raise InputError("public_constant must be True or False. The program holds the constant.")
    dense = isinstance(private, Constraints) and method != "gradient"
    if oracle is not None and not (dense and callable(oracle)):
        raise InputError("oracle must be a function, and is for Constraints with method='weights'.")
    if radius is not None and (isinstance(private, Constraints) or method == "perturb"):
        raise InputError("radius is for method='weights' with Rhs, Rows or Columns. Leave it out.")
    radius = None if radius is None else check_size("radius", radius)
    if time_limit is not None and (isinstance(private, Constraints) or method == "weights"):
        raise InputError(
            "time_limit is for method='perturb'. The others run a fixed number of rounds."
        )
    if time_limit is not None and time_limit != math.inf:
        check_number("time_limit", time_limit, 0)
    with open_meter("linear program", epsilon, delta, rho, ledger, share) as meter:
        program = program if isinstance(program, Program) else read(program)
        if not public_constant:
            # Modelling tools fold private totals into it. A refusal would show that it is not 0.
            program = changed(program, constant=0.0)
        if isinstance(private, Constraints):
            people = PrivateConstraints(program, private, meter.norm)
            likely = _below_one(confidence)
            # An oracle chooses its own points, anywhere in the box.
            frame, cut_short = (
                (people.box, False) if oracle else find_frame(meter, people, private.unsatisfied)
            )
            if method == "weights" or oracle is not None:
                used: Method = "weights"
                point = reweigh(meter, people, frame, private.unsatisfied, oracle)
            else:
                used, point = "gradient", descend(meter, people, frame, private.unsatisfied)
            allowed = TOLERANCE if tolerance is None else float(tolerance)
            outcome = checked(meter, people, point, allowed, likely, private.unsatisfied)
            if cut_short and outcome.status == "solved":
                outcome = replace(outcome, status="feasible", gap=math.inf)
            return _published(
                people.public, outcome, used, people.statement(meter), public_constant
            )
        sets = split(program, parts)
        entries, public = sets[0], sets[0].public
        if method == "weights":
            simplex: Simplex | None = simplex_for(entries, radius)
        else:
            choice = choose_noise(meter, sets, confidence)
            wanted = method == "auto" and confidence != 1
            simplex = _better_simplex(meter, entries, choice, radius) if wanted else None
        if time_limit is None:
            time_limit = DEFAULT_SECONDS if public.integer.any() else math.inf
        search = TimedSearch(float(time_limit))
        if simplex is None:
            used, outcome = "perturb", perturb(meter, sets, choice, search, tolerance)
        else:
            used, outcome = "weights", solve_primal(meter, entries, simplex, _below_one(confidence))
        statement = describe(meter, sets, _taken_as_public(sets))
        clipping = tuple(dict.fromkeys(limit for each in sets for limit in each.clipping))
        solution = _published(public, outcome, used, statement, public_constant, clipping)
        if (interruption := search.interruption) is not None:
            vars(interruption)["solution"] = solution
            interruption.add_note("The result so far is this exception's attribute `solution`.")
            raise interruption
        return solution


def _better_simplex(
    meter: Meter, entries: Entries, choice: NoiseChoice, radius: float | None
) -> Simplex | None:
    """Weights are a default only where they keep the public constraints, and are clearly better.

    The tightening does occur, whereas the weights' error is a fraction of its bound.
    """
    if entries.total < MANY_ENTRIES * entries.each:
        return None
    try:
        simplex = simplex_for(entries, radius)
    except InputError:
        return None
    error = plan(meter, entries, simplex, min(choice.confidence, CONFIDENCE)).error
    tightening = 2 * choice.reach * simplex.leverage
    return simplex if simplex.exact and error < tightening else None


def _check(
    program: object, private: object, method: str, confidence: object, tolerance: object
) -> None:
    if not isinstance(program, Program | str | os.PathLike):
        raise InputError("program must be a po.lp.Program(c, ...), or an MPS or LP file's path.")
    own = "gradient" if isinstance(private, Constraints) else "perturb"
    check_choice("For this private part, method", method, ("auto", own, "weights"))
    if confidence is not None:
        check_number("confidence", confidence, 0.5, 1)
    if tolerance is not None and tolerance != math.inf:
        check_number("tolerance", tolerance, 0)
    if isinstance(private, Constraints) and private.unsatisfied is not None:
        check_count("unsatisfied", private.unsatisfied, MAX_TOTAL)


def _listed(private: Numbers | Sequence[Numbers]) -> list[Numbers]:
    parts = list(private) if isinstance(private, Sequence) else [private]
    if any(isinstance(part, Constraints) for part in parts):
        raise InputError("Constraints cannot be in a list of parts. Give it alone as private.")
    if not parts or not all(
        isinstance(p, Objective | Rhs | Bounds | Rows | Columns) for p in parts
    ):
        raise InputError(
            "private must be one of Objective, Rhs, Bounds, Rows, Columns and Constraints from "
            "po.lp, such as po.lp.Rhs(sensitivity=1), or a list of the first five."
        )
    return parts


def _taken_as_public(sets: Sequence[Entries]) -> tuple[str, ...]:
    hidden = " and ".join(f"{each.count:,} of its {each.what}" for each in sets)
    return (
        f"All of the program but {hidden}, and where those are.",
        "Its rows and variables, with their names, order and kinds.",
    )


def _row_name(public: Program, row: int) -> str:
    """Private bounds are numbered after the rows."""
    if (column := row - len(public.row_lower)) >= 0:
        return f"the bound of {public.column_names[column] if public.column_names else column}"
    return public.row_names[row] if public.row_names else str(row)


def _below_one(confidence: float | None) -> float:
    if confidence == 1:
        raise InputError("Only method='perturb' can be certain. Set a confidence below 1.")
    return float(confidence or CONFIDENCE)


def _published(
    public: Program,
    outcome: Outcome,
    method: Method,
    statement: Statement,
    public_constant: bool,
    clipping: tuple[str, ...] = (),
) -> Solution:
    solved = outcome.status in WITH_X
    if public_constant:
        statement = replace(statement, public=(*statement.public, "The objective's constant."))
    else:
        statement = replace(statement, rules=(*statement.rules, CONSTANT_RULE))
    return Solution(
        status=outcome.status,
        method=method,
        x=outcome.point if solved else None,
        nearest=None if solved else outcome.point,
        objective=outcome.objective,
        guarantee=outcome.guarantee and replace(outcome.guarantee, clipping=clipping),
        column_names=public.column_names,
        tight_rows=tuple(_row_name(public, row) for row in outcome.tight_rows),
        left_out=outcome.left_out,
        gap=outcome.gap,
        intervals=outcome.intervals,
        includes_constant=public_constant,
        statement=statement,
    )
