"""The entry points for marginals: check the request, plan, read the data and measure."""

import os
from collections.abc import Mapping
from contextlib import closing
from typing import Any

import numpy as np

from privopt.data.inputs import Person, Unstated
from privopt.data.schema import Schema, as_schema
from privopt.data.sources.opening import as_matrix, open_source
from privopt.errors import InputError
from privopt.measure.legacy import begin_cheaply
from privopt.measure.probe import GLANCE_SHARE
from privopt.measure.tables import Tables
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import open_meter
from privopt.privacy.storage import FilePath
from privopt.query.tables.mechanism import measure
from privopt.query.tables.result import Marginals
from privopt.query.tables.strategy import choose_strategy
from privopt.query.tables.workload import Sets, workload_of

# In people. The samplers reach four times as far.
MAX_DEVIATION = 2**26


def marginals(
    data: Any,
    schema: Schema | Mapping[str, Any] | FilePath,
    sets: Sets | None = None,
    *,
    k: int | None = None,
    person: Person = Unstated.PERSON,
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
    epsilon, delta, rho, ledger, share: the budget, as for `coreset`.
    """
    schema = as_schema(schema)
    workload = workload_of(schema, sets, k)
    used = workload.schema
    with open_meter(
        "marginals", epsilon=epsilon, delta=delta, rho=rho, ledger=ledger, share=share
    ) as meter:
        strategy = choose_strategy(workload, meter)
        if strategy.scales.max() * meter.deviation(1) > MAX_DEVIATION:
            raise InputError(
                f"The noise would pass the limit of {MAX_DEVIATION:,} people. "
                "Raise the budget, ask for fewer tables, or give them more even weights."
            )
        tables = Tables(used.sizes, strategy.counted)
        if used != schema and _is_positional(data):
            data = _only(data, [*map(schema.names.index, used.names)], len(schema.names))
        # Data that is slow to read is counted as it is probed, and so read only once.
        with closing(open_source(data, used, None, person, lambda _: tables)) as source:
            run = begin_cheaply(source, meter, person)
            exact = source.ahead[1] if source.ahead else source.total(tables)
        residuals, deviations = measure(tables.split(exact), workload, strategy, meter)
        parts = tuple(workload.demand)
        # The first residual, of no columns, is the number of people.
        noise = max(deviations[0], strategy.rmse * meter.deviation(1))
        statement = run.statement(run.probe.recounted(residuals[0], noise))
        return Marginals(used, workload.sets, parts, residuals, deviations, statement=statement)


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


def _is_positional(data: Any) -> bool:
    """Whether the columns are known by position, and not by name."""
    if isinstance(data, list | tuple):
        return not (data and isinstance(data[0], str | os.PathLike))
    return isinstance(data, np.ndarray) and data.dtype.names is None


def _only(data: Any, kept: list[int], width: int) -> Any:
    """These columns, so that a flaw in another drops no row. A row of another width is spoilt."""
    if isinstance(data, np.ndarray):
        return as_matrix(data, width)[:, kept]
    from privopt.data.formats.frames import cells_of

    return [[cells[at] for at in kept] for cells in (cells_of(row, width) for row in data)]
