"""The entry point for summaries: check the request, learn the columns and measure the groups."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from privopt.data.inputs import Identifiers, Owners, Person, Unidentified, Unstated
from privopt.data.schema import Bins, Numeric, Range, Schema, as_schema
from privopt.data.whole_rows import known_size
from privopt.errors import InputError, check_count
from privopt.estimation.columns.coding import learn_columns
from privopt.measure.columns import WHOLE_ROWS_RULE, choose_noise, open_table
from privopt.measure.views import CountingRows
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import UNIT, open_meter
from privopt.privacy.storage import FilePath
from privopt.query.summaries.groups import DISTANCE, LabelGroups, SiteGroups, groups_of
from privopt.summarizing.measuring import cap_rules, check_cells, measure_summary
from privopt.summarizing.summary import TableSummary

MAX_ROWS = 2**16


def summarize(
    data: Any,
    schema: Schema | Mapping[str, Any] | FilePath | None = None,
    *,
    by: Any = None,
    most_rows: int | None = None,
    cap: bool = True,
    columns: Collection[str] | None = None,
    zone: str | None = None,
    crs: Any = None,
    person: Person = Unstated.PERSON,
    identifiers: Identifiers = None,
    unidentified: Unidentified = "refuse",
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> TableSummary:
    """Release sizes, means, totals, shares and quantiles by group, each with its interval.

    data: a data frame, the path of a file, or an (n, d) array in the schema's order.
    schema: a public Schema, its mapping, or the path of its JSON file.
    by: the groups. A column of the schema, or a mapping as in {"ward": ["east", "west"]}; a fitted
        KMeans or KMedian, or its saved release; or a plan, which adds the column "distance". A
        cluster or a site is known by its number from 0.
    most_rows: count rows in place of people, up to this many for each person. The noise is in
        proportion to it. By default a person counts once, split evenly over their rows.
    cap: whether means and totals may cap a column inside loose bounds, well beyond where anybody
        can be seen. With False they cap it only at its bounds, and the noise is in proportion.
    columns, zone, crs: where the rows are, as for `coreset`, if `by` is a plan or clusters of
        points. By default the columns are those that it was made from.
    person: the column that identifies a person, or an array of each row's identifier, or None if
        each row is a different person.
    identifiers, unidentified: as for `privopt.coreset`.
    epsilon, delta, rho, ledger, share: the budget, as for `coreset`.
    """
    owners = Owners(person, identifiers, unidentified)
    given = dict(as_schema(schema or {}).columns) if schema or by is None else {}
    if isinstance(by, str) and by in given:
        by = {by: given.pop(by)}
    groups = groups_of(by, columns, zone, crs)
    sited = isinstance(groups, SiteGroups) and groups.reach is not None
    own_distance = given.pop(DISTANCE, None) if sited else None
    if not isinstance(own_distance, Bins | Range | None):
        raise InputError(f"A plan adds the column {DISTANCE!r}. Give it Bins, or leave it out.")
    own = [*given.items()]
    weight = UNIT if most_rows is None else UNIT // check_count("most_rows", most_rows, MAX_ROWS)
    labelled = groups.fields if isinstance(groups, LabelGroups) else []
    sizes = (known_size(kind) + 1 for _, kind in labelled)
    check_cells(math.prod(sizes), 1 + sum(known_size(kind) for _, kind in own))
    fields, steps = (
        [*own, *groups.fields],
        len(own) + sum(isinstance(kind, Numeric) for _, kind in own) + 2 * sited + 1,
    )
    with open_meter("summary", epsilon, delta, rho, ledger, share) as meter:
        choose_noise(meter, fields, steps)
        with open_table(data, fields, owners, meter, place=groups.place) as table:
            table.measure_rounding()
            if most_rows is not None:
                table.derive(CountingRows(weight))
            if isinstance(groups, SiteGroups):
                groups.add_distance(table, own_distance)
            distance = [len(fields)] * sited
            learnt = [*range(len(own) + len(labelled)), *distance]
            found = learn_columns(table, steps, learnt)
            summarised = [*range(len(own)), *distance]
            measured, findings = measure_summary(
                table,
                summarised,
                found,
                groups.grouping(table, len(own), found),
                uncapped=distance if cap else summarised,
                unit=UNIT / weight,
            )
        rules = [WHOLE_ROWS_RULE, *cap_rules(measured["columns"])]
        if isinstance(groups, SiteGroups) and sited:
            rules.append(f"The column {DISTANCE!r} is each row's {groups.measure}.")
        statement = table.statement(findings, rules, most_rows=most_rows)
        unit = "people" if most_rows is None else "rows"
        return TableSummary(**measured, unit=unit, statement=statement)
