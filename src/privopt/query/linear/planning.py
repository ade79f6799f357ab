"""Planning linear queries, which needs no data, and releasing their answers."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from privopt.data.inputs import Identifiers, Owners, Person, Unidentified, Unstated
from privopt.errors import InputError
from privopt.numerics.arrays import Floats
from privopt.privacy.exact import Exact
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import Meter, open_meter
from privopt.privacy.storage import FilePath
from privopt.query.linear.answers import Answers
from privopt.query.linear.design import AxisDesign, Designer, designer_for, together
from privopt.query.linear.histograms import CellGrid, SchemaLike
from privopt.query.linear.mechanism import FINE, measurements, sensitivity
from privopt.query.linear.strategy import Strategy
from privopt.query.linear.workloads import Workload, along, as_workload

PURPOSE = "linear queries"
# Strategies for Laplace noise have more rows than cells, which multiplies up over many axes.
MAX_MEASUREMENTS = 2**25


class Plan:
    """A strategy for a workload and a budget. Made by `plan`, and free until `release`.

    rmse: the root mean square error that the answers will have, whatever the histogram.
    lower_bound: no strategy can do better with this kind of noise.
    noise: "gaussian" or "laplace".
    """

    def __init__(self, workload: Workload, budget: dict[str, Any]) -> None:
        self.workload, self._budget = workload, budget
        self._designers = [designer_for(factor) for factor in workload.factors]
        with open_meter(PURPOSE, **budget) as meter:
            designs = choose(meter, self._designers)
            deviation = meter.deviation(1) / math.sqrt(workload.n_queries)
            self.noise = "laplace" if meter.budget.pure else "gaussian"
            reach = sensitivity([design.strategy for design in designs], meter.norm) / FINE
        self.rmse = deviation * reach * math.prod(math.sqrt(design.error) for design in designs)
        self.lower_bound = deviation * math.prod(math.sqrt(design.bound) for design in designs)

    def release(
        self,
        data: Any,
        ledger: Ledger | FilePath | None = None,
        *,
        schema: SchemaLike | None = None,
        person: Person = Unstated.PERSON,
        identifiers: Identifiers = None,
        unidentified: Unidentified = "refuse",
    ) -> Answers:
        """Spend the plan's budget, once more at each call.

        data: a histogram of whole counts, in which each person is counted once. With `schema`, a
            table of people: an array, a frame or a file.
        ledger: a Ledger, or its path, to charge.
        schema, person: the table's public columns, in the order of the axes, and its identifier.
        identifiers, unidentified: as for `privopt.coreset`.
        """
        owners = Owners(person, identifiers, unidentified)
        grid = CellGrid.of(data, schema, owners)
        grid.check_fits(self.workload.shape)
        if ledger is not None and self._budget["ledger"] not in (None, ledger):
            raise InputError("The plan already names a ledger to charge. Leave out ledger here.")
        budget = self._budget if ledger is None else self._budget | {"ledger": ledger}
        with open_meter(PURPOSE, **budget) as meter:
            designs = choose(meter, self._designers)
            strategies = tuple(design.strategy for design in designs)
            counted = grid.read(data, owners, meter)
            (cells,), deviation = measure(meter, PURPOSE, [counted.counts], strategies)
            error = math.prod(math.sqrt(design.error) for design in designs)
            return Answers(
                workload=self.workload,
                histogram=cells,
                schema=grid.schema,
                rmse=deviation * error / math.sqrt(self.workload.n_queries),
                strategies=strategies,
                noise_deviation=deviation,
                statement=counted.statement(),
            )

    def __repr__(self) -> str:
        return (
            f"<Plan for {self.workload.n_queries:,} queries: RMSE {self.rmse:.4g} with "
            f"{self.noise.title()} noise, against a lower bound of {self.lower_bound:.4g}>"
        )


def plan(
    workload: Any,
    *,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Plan:
    """Find the strategy that answers the queries with the least squared error. Spends nothing.

    workload: a dense or sparse matrix with a row for each query and a column for each cell, or
        `ranges(n)`, `prefixes(n)`, or a `product` of any of these.
    epsilon, delta, rho, ledger, share: the budget that each `release` will spend.
    """
    budget = {"epsilon": epsilon, "delta": delta, "rho": rho, "ledger": ledger, "share": share}
    return Plan(as_workload(workload), budget)


def measure(
    meter: Meter, what: str, histograms: Sequence[Exact], strategies: Sequence[Strategy]
) -> tuple[Floats, float]:
    """Spend what is left. Return each one's unbiased cells, and the measurements' deviation."""
    exact = measurements(histograms, strategies, meter.norm)
    noisy = meter.noisy(what, exact, share=meter.remaining, unit=FINE)
    cells = noisy.values
    for axis, strategy in enumerate(strategies, 1):
        cells = along(axis, strategy.solve, cells)
    return np.ascontiguousarray(cells), noisy.deviation


def choose(meter: Meter, designers: Sequence[Designer], copies: int = 1) -> list[AxisDesign]:
    """The designs for the meter's noise, having switched it to pure ε if that is more accurate."""
    if meter.budget.pure:
        return _for_laplace(designers)
    gaussian = together(designers, 2)
    penalty = copies * (math.sqrt(2) / float(meter.as_epsilon().amount) / meter.deviation(1)) ** 2
    if penalty < 1:
        pairs = zip(laplace := _for_laplace(designers), gaussian, strict=True)
        if penalty * math.prod(one.error / other.error for one, other in pairs) < 1:
            meter.spend_as_epsilon()
            return laplace
    return gaussian


def _for_laplace(designers: Sequence[Designer]) -> list[AxisDesign]:
    designs = together(designers, 1)
    if (rows := math.prod(design.strategy.n_rows for design in designs)) > MAX_MEASUREMENTS:
        raise InputError(
            f"Laplace noise would need {rows:,} measurements, and the limit is "
            f"{MAX_MEASUREMENTS:,}. Use fewer cells, or give the budget as rho."
        )
    return designs
