"""Planning linear queries, which needs no data, and releasing their answers."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from privopt.data.inputs import Identifiers, Owners, Person, Unidentified, Unstated
from privopt.docstrings import documented
from privopt.errors import InputError
from privopt.numerics.arrays import Floats
from privopt.privacy.exact import Exact
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import Meter, open_meter
from privopt.privacy.storage import FilePath
from privopt.query.linear.answers import Answers
from privopt.query.linear.design import AxisDesign, Designer, designer_for, together
from privopt.query.linear.histograms import ENTRIES, CellGrid, SchemaLike
from privopt.query.linear.mechanism import FINE, measurements, sensitivity
from privopt.query.linear.strategy import Strategy
from privopt.query.linear.workloads import Workload, along, as_workload

PURPOSE = "linear queries"
# Strategies for Laplace noise have more rows than cells, which multiplies up over many axes.
MAX_MEASUREMENTS = 2**25


class Plan:
    """What to measure for a workload and a budget. Made by `plan`, and free until `release`.

    Attributes
    ----------
    workload : Workload
        The queries.
    rmse : float
        The root mean square error that the answers will have, whatever the histogram.
    lower_bound : float
        No strategy has a smaller `rmse` with this kind of noise. The bound is tight for Gaussian
        noise, and loose for Laplace noise.
    noise : {"gaussian", "laplace"}
        The kind of noise. Given ε and δ, both kinds are planned and the more accurate is used.

    Examples
    --------
    >>> plan = po.query.plan(po.query.prefixes(4), rho=0.5)
    >>> plan.release([100, 300, 500, 100]).answers.round(-2).tolist()
    [100.0, 400.0, 900.0, 1000.0]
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

    @documented(**ENTRIES)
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
        """Answer the queries on the data. Every call spends the plan's budget again.

        The release's ``rmse`` can be above the plan's in two cases. For a table, 2% of the budget
        goes on a noisy count of the usable rows. On a ledger, ε with δ pays for less accurate
        Laplace noise; give the ledger to `plan` to see that figure beforehand.

        Parameters
        ----------
        {histogram}
        ledger : Ledger or path, optional
            The ledger to charge, if the plan names none.
        {people}

        Returns
        -------
        Answers
            The released answers.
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


@documented()
def plan(
    workload: Any,
    *,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Plan:
    """Find how to answer a set of linear queries with the least squared error.

    A linear query is a weighted sum of a histogram's cells. Planning reads no data and spends
    nothing: the budget is what each `Plan.release` will spend. See the
    :doc:`guide </guides/queries>`, and the :doc:`method and limits </methods/queries>`.

    Parameters
    ----------
    workload : Workload, array or sparse matrix
        The queries: `ranges`, `prefixes`, a `product`, or a matrix of shape (n_queries, n_cells).
        Scale up a row to make that query more accurate. The workload is public, and is saved in
        the release.
    {budget}

    Returns
    -------
    Plan
        The strategy and its predicted error.

    Examples
    --------
    >>> plan = po.query.plan(po.query.ranges(256), rho=0.5)
    >>> round(plan.rmse, 1), plan.noise
    (2.9, 'gaussian')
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
