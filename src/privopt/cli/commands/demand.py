"""`privopt lp release`: counted demand with bounds, for any model."""

from itertools import product
from pathlib import Path
from typing import Annotated, Any

import privopt as po
from privopt.cli.support import options
from privopt.cli.support.destinations import check_release_output, check_table_output
from privopt.cli.support.output import guarantee_text, print_json, print_table, say
from privopt.cli.support.spending import is_csv, spending
from privopt.errors import InputError

_count = options.panel("What to count")


def release(
    *,
    data: options.Data,
    by: Annotated[
        list[str],
        _count(
            "A column to count by, and its public labels. Repeat it to count combinations.",
            metavar="COLUMN[=A,B]",
        ),
    ],
    names: Annotated[
        Path | None,
        _count(
            "A public table of the labels to count, with the columns that --by names.",
            metavar="FILE",
        ),
    ] = None,
    amount: Annotated[str | None, _count("A column to add up, in place of counting rows.")] = None,
    most: Annotated[float | None, _count("The cap on each person's total.")] = None,
    scale: Annotated[float, _count("Multiply each count by this.")] = 1.0,
    offset: Annotated[float, _count("Add this to each count, after --scale.")] = 0.0,
    confidence: Annotated[float | None, _count("The probability that all the bounds hold.")] = None,
    identity: options.Identity,
    files: options.TableFormat,
    budget: options.BudgetOptions,
    output: Annotated[
        list[Path] | None,
        options.output_option("A .csv table or a .release to save. May be repeated."),
    ] = None,
    json: options.Json = False,
) -> None:
    """Spend privacy budget on counts of demand, with lower and upper bounds for any model."""
    from privopt.lp.demand.result import FIGURES

    table, outputs = files.table(*data), output or []
    columns, listed = _listed(by, names, table)
    counts = po.lp.Counts(
        table, columns, **identity.keywords(), amount=amount, most=most, scale=scale, offset=offset
    )
    inputs = [*table.paths(), names, budget.ledger]
    for path in outputs:
        if is_csv(path):
            check_table_output(path, inputs, FIGURES)
        else:
            check_release_output(path, inputs)

    def make() -> "po.lp.Demand":
        return po.lp.release(counts, listed, **vars(budget), confidence=confidence)

    with spending("Counting", make, *outputs) as demand:
        for path in filter(is_csv, outputs):
            demand.to_csv(path)
        if json:
            facts = {"outputs": [*map(str, outputs)], "message": demand.message}
            print_json(facts | demand.to_dict())
            return
        # In full, since rounding could spoil a bound.
        print_table([*columns, *FIGURES], ([*map(str, row)] for row in demand.rows()))
        say(f"{demand.message}\n{guarantee_text(demand.statement)}")
        if outputs:
            say(f"Saved {' and '.join(map(str, outputs))}.")


def _listed(by: list[str], path: Path | None, table: "po.File") -> tuple[list[str], list[Any]]:
    """The columns, and a name for each row of the list or each combination of labels."""
    from privopt.data.public.name_lists import read_labels

    if path is None:
        labels = options.labels_of("Without --names, --by", by)
        by, rows = list(labels), list(product(*labels.values()))
    elif any("=" in text for text in by):
        raise InputError("With --names, give --by only the name of a column.")
    else:
        rows = read_labels(po.File(path, encoding=table.encoding), by, table.paths())
    return by, [row if len(row) > 1 else row[0] for row in rows]
