"""`privopt cover`: choose sets from a table of who belongs to which."""

from typing import Annotated, Any, TypeAlias

from typer import Option

import privopt as po
from privopt.cli.support import options
from privopt.cli.support.destinations import check_release_output
from privopt.cli.support.output import guarantee_text, note, number, print_json, print_table, say
from privopt.cli.support.spending import spending
from privopt.errors import InputError

Result: TypeAlias = "po.cover.Cover | po.cover.Ordering | po.cover.FractionalCover"

_goal = options.panel("Goal (give one)")


def cover(
    *,
    data: options.Data,
    sets: Annotated[
        str, Option(help="A public table that lists the sets, and any costs.", metavar="FILE")
    ],
    person: Annotated[str, Option(help="The column that identifies a person.")],
    column: Annotated[str, Option(help="The column that names a set, in both files.")] = "set",
    cost: Annotated[
        str | None, Option(help="The column of costs in --sets, if it is not called cost.")
    ] = None,
    k: Annotated[
        int | None, _goal("Choose this many sets, to cover the most people.", "-k")
    ] = None,
    fraction: Annotated[
        float | None, _goal("Choose cheap sets that cover this share of people, such as 0.9.")
    ] = None,
    order: Annotated[
        bool, _goal("Order all the sets. Each person takes the first of theirs.", "--order")
    ] = False,
    fractional: Annotated[
        bool, _goal("Weight the sets, so that nearly every person's add up to 1.", "--fractional")
    ] = False,
    output: options.ReleaseOutput = None,
    identifiers: options.IdentifierOptions,
    files: options.TableFormat,
    budget: options.BudgetOptions,
    json: options.Json = False,
) -> None:
    """Spend privacy budget on choosing sets, from a table with a row for each person and set."""
    from privopt.data.public.name_lists import read_sets

    if [k is not None, fraction is not None, order, fractional].count(True) != 1:
        raise InputError("Give one of -k, --fraction, --order and --fractional.")
    table = files.table(*data)
    public = files.side_table(sets)
    if any(path.samefile(other) for path in table.paths() for other in public.paths()):
        raise InputError("--sets must be a public list that was not read off the data.")
    listed = read_sets(public, column, cost)
    if output is not None:
        check_release_output(output, [*table.paths(), *public.paths(), budget.ledger])
    if k is not None and listed.costs is not None:
        note("The costs play no part with -k. Use --fraction to cover people cheaply.")
    if k is None and listed.costs is None:
        note("The list has no column called cost, so each set costs 1. --cost names another.")
    common: dict[str, Any] = {"sets": listed.names, "column": column, "person": person}
    common |= vars(identifiers) | vars(budget)

    def make() -> Result:
        if k is not None:
            return po.cover.max_coverage(table, k, **common)
        if fraction is not None:
            return po.cover.partial_cover(table, fraction, costs=listed.costs, **common)
        call = po.cover.set_cover if order else po.cover.fractional_cover
        return call(table, costs=listed.costs, **common)

    with spending("Reading the data and choosing sets", make, output) as result:
        if json:
            print_json({"output": output and str(output), **result.to_dict()})
            return
        _show(result)
        if output is not None:
            say(f"Saved {output}.")


def _show(result: Result) -> None:
    names = list(map(str, result.labels or ()))
    if isinstance(result, po.cover.FractionalCover):
        weights = zip(names, result.x.tolist(), strict=True)
        print_table(["set", "weight"], ([name, number(x)] for name, x in weights if x))
    else:
        print_table(["rank", "set"], ([str(rank), name] for rank, name in enumerate(names, 1)))
    if isinstance(result, po.cover.Ordering):
        say("Each person takes the first of their sets. Open only the sets that are taken.")
    else:
        for word, count in (("Covered", result.covered), ("Not covered", result.uncovered)):
            value, low, high = (f"{figure:,.0f}" for figure in count)
            say(f"{word}: about {value} people (95% interval {low} to {high}).")
        # With -k, the cost is only the number of sets.
        if getattr(result, "reached", True) is not None:
            say(f"Cost: {result.cost:,.10g}.")
        if getattr(result, "reached", None) is False:
            say("Even all the sets did not clearly reach the fraction. Lower it, or add budget.")
    say(guarantee_text(result.statement))
