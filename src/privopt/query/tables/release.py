"""The entry points for marginals: check the request, plan, read the data and measure."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from privopt.data.inputs import Identifiers, Owners, Person, Unidentified, Unstated
from privopt.data.schema import Dates, Labels, Range, Schema, as_schema
from privopt.data.whole_rows import OTHER
from privopt.docstrings import documented
from privopt.errors import InputError, UnusableDataError
from privopt.estimation.columns.coding import Codes, codes_of, coding_of, learn_columns, misfits
from privopt.measure.codes import Layout
from privopt.measure.columns import (
    WHOLE_ROWS_RULE,
    TableSession,
    choose_noise,
    common_labels,
    open_table,
)
from privopt.measure.probe import stopped, too_few
from privopt.measure.tables import Tables
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import multiplier
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import Meter, open_meter
from privopt.privacy.storage import FilePath
from privopt.query.tables.mechanism import (
    CompleteRows,
    Measured,
    add_margins,
    measure,
    measure_if_complete,
    only_columns,
)
from privopt.query.tables.result import Marginals, Selected
from privopt.query.tables.strategy import TableStrategy, choose_strategy, strategy_for
from privopt.query.tables.workload import Sets, TableWorkload, workload_of

# In people. The samplers reach four times as far.
MAX_DEVIATION = 2**26
# A Range gets as many bins, within BINS, as leave a cell this many deviations of people.
CELL_SIGNAL, BINS = 20, (3, 16)
# What a lone column of Labels() spends on its labels. The rest counts its blanks and rare labels.
LONE_SHARE = 0.96

COMPLETE_RULE = (
    "A noisy count saw no row with a blank, unlisted or out-of-bounds cell. Any such rows are in "
    "no table, and the intervals allow for them."
)
SELECTED_RULE = f"{WHOLE_ROWS_RULE} A spelling too rare to be found is among those not listed."


@documented()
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
    """Release tables of counts that are unbiased, agree with each other and have error bars.

    A marginal counts the people with each combination of labels in a few columns. The
    :doc:`guide </guides/tables>` has a full example, and the :doc:`method </methods/marginals>`
    gives the limits.

    Parameters
    ----------
    {table}
    schema : Schema, dict or path
        What each column may hold. It is public. An array has the schema's columns, in order.
    sets : list or dict, optional
        The tables to release, such as ``[("sex", "age"), "region"]``. The noise is shared out to
        minimise the mean squared error over all cells, which favours large tables. To favour
        others, give each table's cells a weight: ``{("sex", "age"): 10, "region": 1}``.
    k : int, optional
        Release every table of `k` columns, in place of `sets`.
    {people}
    {budget}

    Returns
    -------
    Marginals
        The released tables.

    See Also
    --------
    marginals_rmse : The error to expect, before any data is read.
    synthesize : Made-up rows, for software that needs a table.

    Examples
    --------
    >>> survey = {"sex": ["F", "M"] * 500, "smokes": ["no", "no", "no", "yes"] * 250}
    >>> schema = {"sex": ["F", "M"], "smokes": ["no", "yes"]}
    >>> release = po.query.marginals(survey, schema, k=2, person=None, epsilon=1)
    >>> round(release.count({"sex": "F", "smokes": "no"}).value, -2)
    500.0
    """
    owners = Owners(person, identifiers, unidentified)
    schema = as_schema(schema)
    workload = workload_of(schema, sets, k)
    used = schema.select(workload.schema.names)
    if used != schema:
        data = only_columns(data, [*map(schema.names.index, used.names)], len(schema.names))
    with open_meter("marginals", epsilon, delta, rho, ledger, share) as meter:
        strategy = choose_strategy(workload, meter, delta=bool(used.names_of(Labels)))
        choose_noise(meter, used.columns.items(), None)
        _check_noise(strategy, meter)
        # Data that is slow to read is counted as it is first read, if its labels are all known.
        listed = [*map(Codes.of, used.columns.values())]
        rows = None if used.names_of(Range | Dates | Labels) else _complete_rows(listed, strategy)
        with open_table(data, [*used.columns.items()], owners, meter, first=rows) as table:
            table.measure_rounding()
            if rows is not None:
                return _counted(table, listed, rows, workload, strategy)
            if [*used.columns.values()] == [Labels()]:
                return _selected(table, workload)
            return _counted_once_learnt(table, workload, strategy)


def _check_noise(strategy: TableStrategy, meter: Meter) -> None:
    if strategy.scales.max() * meter.deviation(meter.remaining) > MAX_DEVIATION:
        raise InputError(
            f"The noise would pass the limit of {MAX_DEVIATION:,} people. "
            "Raise the budget, ask for fewer tables, or give them more even weights."
        )


def _complete_rows(columns: Sequence[Codes], strategy: TableStrategy) -> CompleteRows:
    slots = [own.slots(at) for at, own in enumerate(columns)]
    return CompleteRows(Layout(slots), Tables([own.size for own in columns], strategy.counted))


def _planned(
    table: TableSession, columns: Sequence[Codes], workload: TableWorkload
) -> tuple[TableWorkload, TableStrategy]:
    """For these codes. A column that has only its own labels keeps its kind."""
    kinds = (
        own.kind if not own.extras and not isinstance(own.kind, Range | Dates) else own.labels
        for own in columns
    )
    try:
        workload = workload.on(Schema(dict(zip(table.names, kinds, strict=True))))
        _check_noise(strategy := strategy_for(workload, table.meter), table.meter)
    except InputError as error:
        cause = "With the labels that were found, and those for blanks and invalid values:"
        raise UnusableDataError(f"{cause} {error} {stopped(table.meter)}") from None
    return workload, strategy


def _counted_once_learnt(
    table: TableSession, workload: TableWorkload, strategy: TableStrategy
) -> Marginals:
    found = learn_columns(table, len(workload.sets))
    signal = table.people / (strategy.rmse * table.meter.deviation(table.meter.remaining))
    bins = np.clip((signal / CELL_SIGNAL) ** (1 / max(map(len, workload.sets))), *BINS)
    columns = [codes_of(table, at, found, bins) for at in range(len(table.names))]
    workload, strategy = _planned(table, columns, workload)
    return _counted(table, columns, _complete_rows(columns, strategy), workload, strategy)


def _counted(
    table: TableSession,
    columns: Sequence[Codes],
    rows: CompleteRows,
    workload: TableWorkload,
    strategy: TableStrategy,
) -> Marginals:
    more: dict[str, Any]
    if complete := measure_if_complete(table, rows, workload, strategy):
        measured, others = complete
        more, rule = {"left_out": (float(others.values[0]), others.deviation)}, COMPLETE_RULE
    else:
        if not table.people:
            table.count_people()
            table.probe()
        columns = [own.with_every_extra() for own in columns]
        workload, strategy = _planned(table, columns, workload)
        measured = measure(table, coding_of(dict(enumerate(columns))), workload, strategy)
        more, rule = {"extras": tuple(len(own.extras) for own in columns)}, WHOLE_ROWS_RULE
    return _release(table, columns, workload, measured, rule, more)


def _selected(table: TableSession, workload: TableWorkload) -> Marginals:
    """A lone column of `Labels()` takes its counts from the selection, so both get the budget."""
    meter = table.meter
    [selection] = table.find_labels(LONE_SHARE * meter.remaining, exactly=True).values()
    column = Codes(table.kinds[0]).with_every_extra()
    exact = table.total(Tables([column.size], [(0,)]), coding_of({0: column}))
    labels, reach = column.labels, multiplier(meter.budget.pure) * selection.deviation
    places = {label: code for code, label in enumerate(labels)}
    codes = np.array([places[label] for label in common_labels(selection)], np.int64)
    near = selection.counts * (selection.counts < selection.threshold + reach)
    # Cells that are spelled as the label for all the rest are counted again, with the rest.
    counts, spellings, doubtful = (
        np.bincount(codes, weights * (codes != places[OTHER]), column.size).astype(float)
        for weights in (selection.counts, 1, near)
    )
    deviations, rest = np.sqrt(spellings) * selection.deviation, spellings == 0
    noisy = meter.noisy("the people with no common label", exact[rest], share=meter.remaining)
    counts[rest], deviations[rest] = noisy.values, noisy.deviation
    workload = workload.on(Schema({table.names[0]: labels}))
    measured = [((0,), counts, selection.deviation)]
    more = {"extras": (len(column.extras),), "selected": Selected(deviations, doubtful)}
    return _release(table, [column], workload, measured, SELECTED_RULE, more, plain=True)


def _release(
    table: TableSession,
    columns: Sequence[Codes],
    workload: TableWorkload,
    measured: Iterable[Measured],
    rule: str,
    more: dict[str, Any],
    plain: bool = False,
) -> Marginals:
    """plain: whether plain tables were measured, as they always are under pure ε."""
    pure = table.meter.budget.pure
    residuals, deviations = _residuals(measured, workload, pure or plain)
    fields = workload.schema, workload.sets, tuple(workload.demand), residuals, deviations
    draft, findings = Marginals(*fields, **more, statement=table.statement()), list[str]()
    people = draft.total.value
    for name, own, given in zip(table.names, columns, table.given, strict=True):
        if own.extras:
            one = draft.table(name)
            seen = own.seen_extras(one.counts, one.deviation, pure)
            findings += misfits(name, given, seen, people)
    # The first residual, of no columns, is the number of people.
    findings += too_few(residuals[0], max(deviations[0], draft.rmse))
    return replace(draft, statement=table.statement(findings, [rule]))


@documented()
def marginals_rmse(
    schema: Schema | Mapping[str, Any] | FilePath,
    sets: Sets | None = None,
    *,
    k: int | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
) -> float:
    """Predict the error of a cell in `marginals`. This reads no data and spends nothing.

    The figure is for data in which every value fits the schema. Blank or unlisted values add
    labels to the columns, and more labels mean more noise.

    Parameters
    ----------
    schema : Schema, dict or path
        The columns, as listed labels, codes or `~privopt.Bins`.
    sets : list or dict, optional
        The tables, as for `marginals`.
    k : int, optional
        Every table of `k` columns, in place of `sets`.
    {privacy}

    Returns
    -------
    float
        The root mean square error over all the cells, in people.

    Examples
    --------
    >>> round(po.query.marginals_rmse({"sex": 2, "age": 10, "region": 5}, k=2, rho=0.5), 1)
    1.4
    """
    schema = as_schema(schema)
    workload = workload_of(schema, sets, k)
    if unknown := schema.select(workload.schema.names).names_of(Range | Dates | Labels):
        raise InputError(
            f"The error depends on the bins or labels that are found for {unknown[0]!r}. "
            "To know it beforehand, give that column Bins or a list of labels."
        )
    with open_meter("marginals", epsilon=epsilon, delta=delta, rho=rho) as meter:
        return choose_strategy(workload, meter).rmse * meter.deviation(1)


def _residuals(
    measured: Iterable[Measured], workload: TableWorkload, plain: bool
) -> tuple[Floats, Floats]:
    """The workload's residuals, end to end, and the deviation of each.

    plain: whether whole tables were measured, and not their residuals.
    """
    layout = Tables(workload.schema.sizes, list(workload.demand))
    flat = np.zeros(layout.shape)
    residuals, precisions = layout.split(flat), dict.fromkeys(workload.demand, 0.0)
    for scope, table, deviation in measured:
        margins = {scope: table}
        if plain:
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
