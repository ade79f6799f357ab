"""`privopt lp solve`: linear programs of which some parts are private."""

import math
from enum import StrEnum
from itertools import cycle
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit

import privopt as po
from privopt.cli.support import options
from privopt.cli.support.destinations import check_release_output
from privopt.cli.support.output import guarantee_text, note, print_json, print_table, say
from privopt.cli.support.programs import public_parts
from privopt.cli.support.spending import rescue, spending
from privopt.errors import InputError


class PrivatePart(StrEnum):
    RHS = "rhs"
    OBJECTIVE = "objective"
    BOUNDS = "bounds"
    ROWS = "rows"
    COLUMNS = "columns"
    CONSTRAINTS = "constraints"


_NUMBERS = ("sensitivity", "per-entry", "low", "high", "counts")
APPLICABLE = {
    PrivatePart.RHS: (*_NUMBERS, "rows", "inequalities"),
    PrivatePart.OBJECTIVE: (*_NUMBERS, "columns"),
    PrivatePart.BOUNDS: (*_NUMBERS, "columns", "side"),
    PrivatePart.ROWS: (*_NUMBERS, "rows", "inequalities", "public-zeros"),
    PrivatePart.COLUMNS: (*_NUMBERS, "columns", "public-zeros"),
    PrivatePart.CONSTRAINTS: ("rows", "inequalities", "unsatisfied"),
}
KEYWORDS = {"public-zeros": "pattern"}

_part, _table, _solver = options.panel("Private part"), options.in_table, options.panel("Solver")


def solve(
    *,
    file: Annotated[Path, Argument(help="An MPS or LP file.")],
    private: Annotated[
        list[PrivatePart],
        _part(
            "Which numbers are private: rhs (right-hand sides), objective (costs), bounds (of "
            "variables), rows or columns (their coefficients), or constraints (each row is one "
            "person's). May be repeated.",
            case_sensitive=False,
            metavar="PART",
        ),
    ],
    sensitivity: Annotated[
        list[str] | None,
        _part(
            "The most that one person changes a part's numbers in total. It is your promise, and "
            "is not checked. Give it once, or once for each --private.",
            metavar="NUMBER",
        ),
    ] = None,
    per_entry: Annotated[
        float | None, _part("The most that one person changes any one number.")
    ] = None,
    rows: Annotated[
        str | None, _part("The private rows, such as 'a,need_*'. By default, all.", metavar="A,B")
    ] = None,
    columns: Annotated[
        str | None,
        _part("The variables whose numbers are private. By default, all.", metavar="A,B"),
    ] = None,
    side: Annotated[
        str | None, _part("Which bounds are private: upper (the default), lower or both.")
    ] = None,
    inequalities: Annotated[
        bool, _part("Only the inequality rows are private.", "--inequalities")
    ] = False,
    public_zeros: Annotated[
        bool, _part("Treat the zero coefficients as public.", "--public-zeros")
    ] = False,
    low: Annotated[float | None, _part("A public lower limit on each private number.")] = None,
    high: Annotated[float | None, _part("A public upper limit on each private number.")] = None,
    unsatisfied: Annotated[
        int | None, _part("With --private constraints, how many people may be left out.")
    ] = None,
    public_constant: Annotated[
        bool,
        _part(
            "Include the objective's constant, which must involve nobody's data.",
            "--public-constant",
        ),
    ] = False,
    counts: Annotated[
        list[str] | None,
        _table("Count the private numbers from this table of people.", metavar="FILE"),
    ] = None,
    by: Annotated[
        str | None, _table("The table's column that names a row or variable of the program.")
    ] = None,
    amount: Annotated[str | None, _table("A column to add up, in place of counting rows.")] = None,
    most: Annotated[float | None, _table("The cap on each person's total.")] = None,
    scale: Annotated[float | None, _table("Multiply each count by this.")] = None,
    offset: Annotated[float | None, _table("Add this to each count, after --scale.")] = None,
    identity: options.Identity,
    files: options.TableFormat,
    budget: options.BudgetOptions,
    method: Annotated[str, _solver("The algorithm: auto, perturb, weights or gradient.")] = "auto",
    confidence: Annotated[
        float | None, _solver("The probability that the guarantee holds.")
    ] = None,
    tolerance: Annotated[
        float | None, _solver("The violation to accept if the constraints cannot be tightened.")
    ] = None,
    radius: Annotated[
        float | None, _solver("With --method weights, a public limit on the variables' sum.")
    ] = None,
    time_limit: Annotated[
        float | None,
        _solver("The solver's time limit in seconds. With integer variables, 600 by default."),
    ] = None,
    output: options.ReleaseOutput = None,
    json: options.Json = False,
) -> None:
    """Spend privacy budget on solving a linear program of which some numbers are private.

    Without a budget, it only lists what it would take as public. The exit code is 3 if there is
    no solution.
    """
    given: dict[str, Any] = {"sensitivity": sensitivity, "per-entry": per_entry, "counts": counts}
    given |= {"low": low, "high": high, "rows": rows, "columns": columns, "side": side}
    given |= {
        "inequalities": inequalities,
        "public-zeros": public_zeros,
        "unsatisfied": unsatisfied,
    }
    given = {name: each for name, each in given.items() if each is not None and each is not False}
    _check_options(private, given)
    if rows is not None and inequalities:
        raise InputError("Give either --rows or --inequalities, but not both.")

    counted, inputs = None, [file, budget.ledger]
    sums: dict[str, Any] = {"amount": amount, "most": most, "scale": scale, "offset": offset}
    sums = {name: value for name, value in sums.items() if value is not None}
    if counts:
        table = files.table(*counts)
        owners = identity.keywords()
        counted = po.lp.Counts(table, options.columns_of(by), **owners, **sums)
        inputs += table.paths()
    elif sums or by or identity != options.Identity():
        raise InputError("--by, --person and the other table options need a table. Set --counts.")
    if output is not None:
        check_release_output(output, inputs)

    program = po.lp.read(file)
    picks: dict[str, Any] = {
        "rows": program.inequalities if inequalities else options.columns_of(rows),
        "columns": options.columns_of(columns),
        "side": "upper" if side is None else side,
        "public-zeros": program.A if public_zeros else None,
        "unsatisfied": unsatisfied,
    }
    parts: list[Any] = []
    for kind, size in zip(private, cycle(sensitivity or [None])):
        own = {KEYWORDS.get(name, name): picks[name] for name in picks if name in APPLICABLE[kind]}
        if kind is not PrivatePart.CONSTRAINTS:
            own |= {"sensitivity": _number(size), "per_entry": per_entry}
            own |= {"bounds": (low, high), "counts": counted}
        parts.append(getattr(po.lp, kind.capitalize())(**own))
    note(public_parts(program, parts, public_constant))
    interruptions: list[BaseException] = []

    def make() -> "po.lp.Solution":
        try:
            return po.lp.solve(
                program,
                private=parts if len(parts) > 1 else parts[0],
                **vars(budget),
                method=options.unchecked(method),
                confidence=confidence,
                tolerance=tolerance,
                radius=radius,
                time_limit=time_limit,
                public_constant=public_constant,
            )
        except BaseException as error:
            if not hasattr(error, "solution"):
                raise
            # It is paid for, so it is saved and shown before the command ends.
            interruptions.append(error)
            return error.solution

    with spending("Solving", make, output) as solution:
        if json:
            facts = {"output": output and str(output), "message": solution.message}
            print_json({**facts, **solution.to_dict()})
        else:
            _show(solution)
            if output is not None:
                say(f"Saved {output}.")
    if solution.status == "stopped" and output is None and not json:
        rescue(solution.to_saved())  # Its noisy numbers are all that the budget bought.
    if interruptions:
        raise interruptions[0]
    if solution.x is None:
        raise Exit(3)


def _check_options(private: list[PrivatePart], given: dict[str, Any]) -> None:
    for name in given:
        if not any(name in APPLICABLE[kind] for kind in private):
            raise InputError(
                f"--{name} does not apply to --private {' or '.join(private)}. Leave it out."
            )
        if len(private) > 1 and name in _NUMBERS and name != "sensitivity":
            raise InputError(
                f"--{name} is for one private part. For several, use po.lp.solve in Python."
            )
    if len(private) > 1 and PrivatePart.CONSTRAINTS in private:
        raise InputError("--private constraints cannot go with other parts. Give it alone.")
    if len(given.get("sensitivity", ())) not in (0, 1, len(private)):
        raise InputError("Give --sensitivity once, or once for each --private, in the same order.")


def _number(text: str | None) -> float | str | None:
    """Other text is passed on, for the library to refuse with its reason."""
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


def _in_full(value: float) -> str:
    """Rounding could break a constraint, so only the error of floating point is taken off."""
    short = float(f"{value:.12g}")
    return repr(short if math.isclose(short, value, rel_tol=1e-14) else value)


def _show(solution: "po.lp.Solution") -> None:
    point = solution.nearest if solution.x is None else solution.x
    if solution.status != "solved":
        say(solution.message)
    if point is not None:
        values = zip(solution.column_names or (), point.tolist(), strict=True)
        header = ["variable", "nearest" if solution.x is None else "value"]
        print_table(header, ([name, _in_full(value)] for name, value in values if value))
        if not point.all():
            say("Variables that are not listed are 0.")
        gap = "" if solution.gap is None else f" Gap: {solution.gap:,.10g}."
        constant = "" if solution.includes_constant else ", without any constant"
        say(f"Objective: {solution.objective:,.10g}{constant}.{gap}\n{solution.guarantee}")
    say(guarantee_text(solution.statement))
