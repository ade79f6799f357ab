"""Synthetic tables: measure each column, choose tables that join them, and fit a model.

They follow MST and AIM (McKenna and others). However many rounds there are, the data is read twice
here: for the columns, and for all candidates. A wide table takes a third pass, for triples.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any, Literal

import numpy as np

from privopt.data.inputs import Identifiers, Owners, Person, Unidentified, Unstated
from privopt.data.schema import Dates, Range, Schema, as_schema
from privopt.data.whole_rows import known_size
from privopt.docstrings import documented
from privopt.errors import InputError, check_choice
from privopt.estimation.columns.coding import (
    Codes,
    codes_of,
    coding_of,
    learn_columns,
    misfits,
)
from privopt.measure.columns import TableSession, choose_noise, open_table
from privopt.measure.probe import too_few
from privopt.measure.session import Session
from privopt.measure.tables import Scope
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import Meter, open_meter
from privopt.privacy.storage import FilePath
from privopt.query.synthesis.junction import MarkovGraph
from privopt.query.synthesis.mechanism import ExactTables
from privopt.query.synthesis.model import GraphicalModel, Measurement
from privopt.query.synthesis.result import Synthetic
from privopt.query.synthesis.search import MAX_CANDIDATES, TableSearch, triples_near
from privopt.query.synthesis.variables import Variable, variables_of

# The cells that a model may gain.
MODEL_CELLS = 2**18
# The power by which a candidate's score is marked down for the room that it would take.
SIZE_PENALTY = 0.4
# The model is fitted once for each column, within these bounds, if there are as many rounds.
FITS = (16, 24)
ROUND_SWEEPS, FINAL_SWEEPS = 4, 40
# By the noise's norm: the signal that earns one round for each column, and the power by which
# rounds grow with it. Laplace noise rises faster with the rounds, so it earns fewer.
ROUNDS = {1: (2500, 0.2), 2: (70, 0.4)}
MAX_COLUMNS = {"adaptive": 100, "tree": 300}
MAX_CODES = 2**18
# A release takes about this many steps for each column, when it has few.
STEPS_PER_COLUMN = 3
# A Range has this many bins for each root of a step's signal-to-noise ratio, within these bounds.
BINS_PER_ROOT, BINS = 1.5, (6, 128)


def learn(
    table: TableSession, schema: Schema, *, tree: bool
) -> tuple[list[Codes], GraphicalModel, list[str]]:
    """Spend the budget. Give each column's codes, their model, and any findings."""
    steps = STEPS_PER_COLUMN * len(schema.names)
    found = learn_columns(table, steps, spikes=True)
    signal = table.people / table.meter.deviation(table.meter.remaining / steps)
    bins = np.clip(BINS_PER_ROOT * math.sqrt(signal), *BINS)
    listed = [codes_of(table, at, found, bins) for at in range(len(schema.names))]
    columns, model, findings = _measure_columns(table, schema, listed)
    varying = [at for at, own in enumerate(columns) if own.size > 1]
    if len(varying) >= 2 and table.meter.remaining:
        # Cells of a kind that is too rare to be seen join their column's commonest code.
        commonest = [int(each.potentials.argmax()) for each in model.measurements.values()]
        session = table.session(schema, coding_of(dict(enumerate(columns)), commonest))
        (_grow_tree if tree else _adapt)(session, model, varying)
        model.fit(FINAL_SWEEPS)
    return columns, model, findings


def _measure_columns(
    table: TableSession, schema: Schema, listed: list[Codes]
) -> tuple[list[Codes], GraphicalModel, list[str]]:
    """Every extra is counted, at no cost, and those that stand out become codes of the model."""
    meter, people, sizes = table.meter, table.people, [own.size for own in listed]
    every = [own.with_every_extra() for own in listed]
    session = table.session(schema, coding_of(dict(enumerate(every))))
    exact = ExactTables(session, _plain(every), [(at,) for at in range(len(every))])
    # This split has the least summed L1 error.
    shares = np.array(sizes, float) ** (meter.norm / (meter.norm + 1))
    shares *= meter.remaining / shares.sum()
    if sum(size > 1 for size in sizes) >= 2:
        # The noisier the columns would be with the whole budget, the more of it they need.
        error = np.dot(sizes, [*map(meter.deviation, shares)]) / len(sizes) / max(people, 1)
        shares *= np.clip(np.cbrt(error), 0.05, 0.7)
    columns, measured, findings = [], [], list[str]()
    for at, (name, own) in enumerate(zip(schema.names, every, strict=True)):
        share = meter.remaining if shares[at] > meter.remaining - 1e-9 else shares[at]
        noisy = meter.noisy("counts in each column", exact.table(at), share=share)
        counts = noisy.values[: own.listed]
        kept = own.seen_extras(noisy.values, noisy.deviation, meter.budget.pure)
        columns.append(replace(own, extras=tuple(kept)))
        findings += misfits(name, table.given[at], kept, people)
        # Bins that were found have uneven widths, so their neighbours say little of them.
        found = isinstance(own.kind, Range | Dates)
        counts = counts if found else _smoothed(counts, noisy.deviation)
        measured.append(Measurement(np.append(counts, [*kept.values()]), noisy.deviation))
    model = GraphicalModel(_plain(columns))
    for at, each in enumerate(measured):
        model.add((at,), each)
    model.fit(FINAL_SWEEPS)

    variables: list[Variable] = []
    measurements: dict[Scope, Measurement] = {}
    for at, each in enumerate(measured):
        measurements[(len(variables),)] = each
        variables += variables_of(at, np.exp(each.potentials - each.potentials.max()))
    model = GraphicalModel(variables)
    for scope, each in measurements.items():
        model.add(scope, each)
    return columns, model, findings


def _plain(columns: list[Codes]) -> list[Variable]:
    return [Variable(at, np.arange(own.size)) for at, own in enumerate(columns)]


def _smoothed(counts: Floats, deviation: float, step: int = 1) -> Floats:
    """Shrink the differences between neighbours that noise could explain, and keep the others.

    These are Haar wavelets at every shift, under the non-negative garrote.
    """
    if 4 * step > len(counts):
        return counts
    beside, deviation = np.roll(counts, -step), deviation / math.sqrt(2)
    gaps, variance = (counts - beside) / 2, deviation**2
    gaps *= 1 - variance / np.maximum(gaps**2, variance)
    means = _smoothed((counts + beside) / 2, deviation, 2 * step)
    return (means + gaps + np.roll(means - gaps, step)) / 2


def _grow_tree(session: Session, model: GraphicalModel, columns: list[int]) -> None:
    """Kruskal's algorithm, with each pair scored once against independent columns."""
    search = TableSearch(session, model, list(combinations(columns, 2)), len(columns) - 1)
    search.compare(np.arange(len(search.scopes)), 1)
    component = np.arange(columns[-1] + 1)
    for _ in columns[1:]:
        ends = component[search.columns]
        chosen = search.choose(ends[:, 0] != ends[:, 1])
        search.measure(chosen)
        component[component == ends[chosen, 0]] = ends[chosen, 1]


def _adapt(session: Session, model: GraphicalModel, columns: list[int]) -> None:
    rounds = _rounds(len(columns), model.people, session.meter)
    sets = [*combinations(columns, 1), *combinations(columns, 2)]
    if math.comb(len(columns), 3) <= MAX_CANDIDATES:
        sets += combinations(columns, 3)
        _refine(TableSearch(session, model, sets, rounds), model, range(rounds), rounds)
        return
    first = min(len(columns), rounds // 2)
    _refine(TableSearch(session, model, sets, rounds), model, range(first), rounds)
    joined = [tuple(model.variables[at].column for at in scope) for scope in model.measurements]
    sets += triples_near(columns, (pair for pair in joined if len(pair) == 2))
    _refine(TableSearch(session, model, sets, rounds - first), model, range(first, rounds), rounds)


def _rounds(columns: int, people: float, meter: Meter) -> int:
    """More tables can be told from the noise as the people or the budget grow."""
    signal = people / meter.deviation(meter.remaining / columns)
    unit, power = ROUNDS[meter.norm]
    earned = round(min((signal / unit) ** power, 5) * columns)
    # There are enough to join all the columns, as the tree does. A few have few tables to choose.
    return min(max(earned, columns - 1), 2 * math.comb(columns + 1, 3))


def _refine(search: TableSearch, model: GraphicalModel, rounds: range, total: int) -> None:
    """Choose a few tables, fit the model again, and repeat."""
    graph, least = (
        MarkovGraph(model.variables, model.measurements),
        MarkovGraph(model.variables).cells(),
    )
    fits = min(np.clip(model.variables[-1].column + 1, *FITS), total)
    for batch in np.array_split(rounds, math.ceil(fits * len(rounds) / total)):
        progress = (batch[-1] + 1) / total
        # Room is handed out gradually, so that early choices do not shut out later ones.
        limit = max(graph.cells(), least + MODEL_CELLS * progress)
        weights = _weights(graph, search, search.shortlist(), limit, total)
        search.compare(np.flatnonzero(weights), progress)
        for _ in batch:
            chosen = search.choose(weights)
            if graph.cells(search.scopes[chosen]) > limit:
                # It fitted alone, but not with those chosen since.
                weights = _weights(graph, search, np.flatnonzero(weights), limit, total)
                chosen = search.choose(weights)
            search.measure(chosen)
            graph.join(search.scopes[chosen])
            # Until the next fit, the scores of tables that overlap this one are out of date.
            shared = np.isin(search.columns, search.columns[chosen]) & (search.columns >= 0)
            weights[shared.sum(axis=1) >= 2] = 0
        model.fit(ROUND_SWEEPS)


def _weights(
    graph: MarkovGraph, search: TableSearch, options: Ints, limit: float, rounds: int
) -> Floats:
    """1 for an option within a round's room, less for a larger one, and 0 if it does not fit."""
    cells = graph.cells_with_each(search.axes[options])
    growth = (cells - graph.cells()) / (MODEL_CELLS / rounds)
    weights = np.zeros(len(search.scopes))
    weights[options] = (cells <= limit) * np.maximum(growth, 1) ** -SIZE_PENALTY
    return weights


@documented()
def synthesize(
    data: Any,
    schema: Schema | Mapping[str, Any] | FilePath,
    *,
    method: Literal["auto", "adaptive", "tree"] = "auto",
    person: Person = Unstated.PERSON,
    identifiers: Identifiers = None,
    unidentified: Unidentified = "refuse",
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Synthetic:
    """Release a model of a table, from which any number of synthetic rows can be drawn.

    The :doc:`guide </guides/tables>` has a full example, and the :doc:`method </methods/marginals>`
    says which relations between columns are kept.

    Parameters
    ----------
    {table}
    schema : Schema, dict or path
        What each column may hold. It is public. An array has the schema's columns, in order.
        List ordered labels in their order, because neighbouring labels may be grouped.
    method : {"auto", "adaptive", "tree"}, default "auto"
        "tree" joins the columns by pairs, and is quick. "adaptive" keeps measuring the pairs and
        triples of columns that the model gets most wrong, and is usually more accurate. "auto" is
        "adaptive" for up to 100 columns, and "tree" for up to the limit of 300.
    {people}
    {budget}

    Returns
    -------
    Synthetic
        The released model.

    See Also
    --------
    marginals : Counts with error bars, when the questions are known.

    Examples
    --------
    >>> survey = {"sex": ["F", "M"] * 500, "smokes": ["no", "no", "no", "yes"] * 250}
    >>> schema = {"sex": ["F", "M"], "smokes": ["no", "yes"]}
    >>> model = po.query.synthesize(survey, schema, person=None, epsilon=1)
    >>> model.to_pandas(100).shape
    (100, 2)
    """
    owners = Owners(person, identifiers, unidentified)
    schema = as_schema(schema)
    chosen = _check_method(method, schema)
    with open_meter("synthetic table", epsilon, delta, rho, ledger, share) as meter:
        choose_noise(meter, schema.columns.items(), STEPS_PER_COLUMN * len(schema.names))
        with open_table(data, [*schema.columns.items()], owners, meter) as table:
            columns, model, findings = learn(table, schema, tree=chosen == "tree")
        noise = max(each.deviation for each in model.measurements.values())
        return Synthetic(
            Schema(dict(zip(schema.names, table.kinds, strict=True))),
            chosen,
            model.people,
            tuple(each.column for each in model.variables),
            tuple(each.groups for each in model.variables),
            tuple(model.measurements),
            model.potentials,
            tuple(own.binning for own in columns),
            tuple(own.extras for own in columns),
            statement=table.statement([*findings, *too_few(model.people, noise)]),
        )


def _check_method(method: str, schema: Schema) -> str:
    check_choice("method", method, ("auto", *MAX_COLUMNS))
    columns = len(schema.names)
    if method == "auto":
        method = "adaptive" if columns <= MAX_COLUMNS["adaptive"] else "tree"
    if columns > MAX_COLUMNS[method]:
        remedy = "Name fewer" if method == "tree" else "Use method='tree', or name fewer"
        raise InputError(
            f"The {method} method has a limit of {MAX_COLUMNS[method]} columns. "
            f"{remedy} in the schema."
        )
    if sum(map(known_size, schema.columns.values())) > MAX_CODES:
        raise InputError(
            f"The columns have over {MAX_CODES:,} labels and bins in all, which is the limit. "
            "Group the labels, or leave out columns such as identifiers."
        )
    return method
