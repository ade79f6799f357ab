"""The entry point for summaries: check the request, learn the columns and measure the groups."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from privopt.data.inputs import Identifiers, Owners, Person, Unidentified, Unstated
from privopt.data.schema import Bins, Numeric, Range, Schema, as_schema
from privopt.data.whole_rows import known_size
from privopt.docstrings import documented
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


@documented()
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
    """Release sizes, means, totals, shares and quantiles by group, each with a 95% interval.

    See :doc:`the guide </guides/summaries>` and :doc:`the method </methods/summaries>`.

    Parameters
    ----------
    {table}
    schema : Schema, dict or path, optional
        The public :doc:`schema </reference/schema>` of the columns to summarise. Each column adds
        noise to the others. An array holds the columns in this order.
    by : str, dict, KMeans, KMedian, Clusters, Centers or Plan, optional
        The groups. More groups cost no more budget.

        - A column of the schema, or a mapping such as ``{"ward": ["east", "west"]}``, with one or
          more columns of any kind that a schema takes. `Dates` make even groups, such as months.
        - A fitted model or its saved clusters. A group is a cluster's number, from 0.
        - A plan. A group is a site's row in ``plan.all_sites``, and the summary gains the column
          "distance". The schema may give that column `Bins`.
    most_rows : int, optional
        Count rows in place of people. A person with more rows than this is scaled down to this
        many, and the noise grows in proportion to it. By default each person counts once, split
        evenly over their rows.
    cap : bool, default True
        Whether means and totals may cap a column inside loose bounds, well beyond where the noisy
        counts show anybody. With False the caps are the bounds. The value is then as good, but the
        interval reaches much further towards a loose bound.
    columns : list of str, optional
        If `by` is a plan or clusters of points, the rows' coordinate columns. By default they are
        those that `by` was made from. A row with no usable place is dropped.
    zone : str, optional
        If `by` is a plan on `Zones`, the column that names each row's zone.
    {crs}
    {people}
    {budget}

    Returns
    -------
    TableSummary
        The released figures.

    Notes
    -----
    A plan keeps its travel costs and capacities. With either, a person goes where the plan sends
    the people of their zone, or of the coreset's nearest point. With travel costs, "distance" is
    the cost from that zone or point. The statement says what the column measures.

    Examples
    --------
    >>> table = {"age": np.arange(6000) % 80, "ward": ["east", "west"] * 3000}
    >>> schema, wards = {"age": po.Range(0, 120)}, {"ward": ["east", "west"]}
    >>> summary = po.query.summarize(table, schema, by=wards, person=None, epsilon=1, delta=1e-6)
    >>> summary.groups, round(summary.mean("age", "east").value, -1)
    (['east', 'west', None], 40.0)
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
    fields = [*own, *groups.fields]
    # A histogram for each column, another for each mean, and the group's size.
    steps = len(own) + sum(isinstance(kind, Numeric) for _, kind in own) + 2 * sited + 1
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
