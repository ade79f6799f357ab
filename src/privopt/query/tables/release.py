"""The entry points for marginals: check the request, plan, read the data and measure."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from privopt.data.inputs import Identifiers, Owners, Person, Unidentified, Unstated
from privopt.data.schema import Schema, as_schema
from privopt.errors import InputError
from privopt.measure.probe import GLANCE_SHARE
from privopt.measure.tables import Tables
from privopt.numerics.arrays import Floats
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import open_meter
from privopt.privacy.storage import FilePath
from privopt.query.tables.mechanism import Measured, add_margins, measure
from privopt.query.tables.result import Marginals
from privopt.query.tables.strategy import choose_strategy
from privopt.query.tables.workload import Sets, TableWorkload, workload_of

# In people. The samplers reach four times as far.
MAX_DEVIATION = 2**26


def marginals(
    data: Any,
    schema: Schema | Mapping[str, Any] | FilePath,
    sets: Sets | None = None,
    *,
    k: int | None = None,
    person: Person = Unstated.PERSON,
    identifiers: Identifiers = None,
    unidentified: Unidentified = "refuse",
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Marginals:
    """Release consistent, unbiased tables of counts, with error bars.

    data: a data frame, the path of a file, or an (n, d) array in the schema's order.
    schema: a public Schema, its mapping, or the path of its JSON file.
    sets: the tables, such as [("sex", "age"), ("region",)]. As a mapping, it gives each table the
        weight of its cells' squared errors, which is otherwise 1.
    k: in place of sets, every table of k columns.
    person: the column that identifies a person, or an array of each row's identifier, or None if
        each row is a different person.
    identifiers, unidentified: as for `privopt.coreset`.
    epsilon, delta, rho, ledger, share: the budget, as for `coreset`.
    """
    owners = Owners(person, identifiers, unidentified)
    schema = as_schema(schema)
    workload = workload_of(schema, sets, k)
    with open_meter("marginals", epsilon, delta, rho, ledger, share) as meter:
        strategy = choose_strategy(workload, meter)
        if strategy.scales.max() * meter.deviation(1) > MAX_DEVIATION:
            raise InputError(
                f"The noise would pass the limit of {MAX_DEVIATION:,} people. "
                "Raise the budget, ask for fewer tables, or give them more even weights."
            )
        session, measured = measure(data, schema, owners, workload, strategy, meter)
        residuals, deviations = _residuals(measured, workload, meter.budget.pure)
        parts = tuple(workload.demand)
        # The first residual, of no columns, is the number of people.
        noise = max(deviations[0], strategy.rmse * meter.deviation(1))
        statement = session.statement(session.probe.recounted(residuals[0], noise))
        return Marginals(
            workload.schema, workload.sets, parts, residuals, deviations, statement=statement
        )


def marginals_rmse(
    schema: Schema | Mapping[str, Any] | FilePath,
    sets: Sets | None = None,
    *,
    k: int | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
) -> float:
    """The error that `marginals` would have, over the cells of its tables. Needs no data."""
    workload = workload_of(as_schema(schema), sets, k)
    with open_meter("marginals", epsilon=epsilon, delta=delta, rho=rho) as meter:
        return choose_strategy(workload, meter).rmse * meter.deviation(1 - GLANCE_SHARE)


def _residuals(
    measured: Iterable[Measured], workload: TableWorkload, pure: bool
) -> tuple[Floats, Floats]:
    """The workload's residuals, end to end, and the deviation of each."""
    layout = Tables(workload.schema.sizes, list(workload.demand))
    flat = np.zeros(layout.shape)
    residuals, precisions = layout.split(flat), dict.fromkeys(workload.demand, 0.0)
    for scope, table, deviation in measured:
        margins = {scope: table}
        if pure:
            add_margins(margins, scope, residuals)
        # Weighting each residual by its precision is least squares, as the parts are orthogonal.
        for part, margin in margins.items():
            if part in residuals:
                precision = margin.size / table.size / deviation**2
                residuals[part] += precision * margin
                precisions[part] += precision
    for part, residual in residuals.items():
        residual /= precisions[part]
        for axis in range(residual.ndim):
            residual -= residual.mean(axis, keepdims=True)
    return flat, np.fromiter(precisions.values(), float) ** -0.5
