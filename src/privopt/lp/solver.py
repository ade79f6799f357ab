"""HiGHS on a program that holds only public or noisy numbers. No other kind may reach it."""

import math
import time

import highspy
import numpy as np
from highspy.highs import HighsCallbackEvent
from scipy import sparse

from privopt.lp.program import Matrix, Program, changed, row_sizes, scale_rows
from privopt.lp.solution import WITH_X, Status
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.highs import quiet_highs, run

# HiGHS would otherwise refuse or drop a coefficient because of its size.
ANY_SIZE = {"large_matrix_value": np.inf, "infinite_cost": np.inf, "small_matrix_value": 1e-12}
FINEST_TOLERANCE = 1e-10
# HiGHS's own scaling and absolute tolerances cope with rows and costs of these sizes.
SMALL, LARGE = 2.0**-14, 2.0**30
# A row that still has such a coefficient after scaling is beyond any solver.
HUGE = 1e30
PRIMAL_SIMPLEX = 4
STATUSES: dict[highspy.HighsModelStatus, Status] = {
    highspy.HighsModelStatus.kOptimal: "solved",
    highspy.HighsModelStatus.kInfeasible: "infeasible",
    highspy.HighsModelStatus.kUnbounded: "unbounded",
    highspy.HighsModelStatus.kTimeLimit: "stopped",
    highspy.HighsModelStatus.kInterrupt: "stopped",
}
STUCK = (
    highspy.HighsModelStatus.kNotset,
    highspy.HighsModelStatus.kUnknown,
    highspy.HighsModelStatus.kSolveError,
)
# For integer programs, whose search may otherwise never end. The budget is spent by then, so it is
# long enough that few searches end with no point at all.
DEFAULT_SECONDS = 600.0


class TimedSearch:
    """The clock starts at the first solve, so that reading the private data takes none of it.

    stopped: whether a solve ended before it had proved its answer.
    interruption: what a signal handler raised. It is raised again once the result is made.
    """

    def __init__(self, seconds: float) -> None:
        self.stopped = False
        self.interruption: BaseException | None = None
        self._seconds = seconds
        self._deadline = math.nan

    def seconds_left(self) -> float:
        if math.isnan(self._deadline):
            self._deadline = time.monotonic() + self._seconds
        return max(self._deadline - time.monotonic(), 0)


class Solver:
    """Each solve starts from the one before, so a small change costs little.

    search: limits the time, and holds back an interruption so that the best point is not lost.
    known: a point that nearly satisfies the program, for when the search has already stopped.
    """

    def __init__(
        self, program: Program, search: TimedSearch | None = None, known: Floats | None = None
    ) -> None:
        self.program, self._search, self._known = program, search, known
        # No point's objective is better than this, as far as the integer solver has proved.
        self.bound = np.inf if program.maximize else -np.inf
        # Its integer solver crashes on numbers beyond its own limits, so there they stay.
        whole = program.integer.any()
        self.highs = quiet_highs() if whole else quiet_highs(infinite_bound=np.inf, **ANY_SIZE)
        self._row_units = _units(program.A)
        self._cost_unit = _units(sparse.csr_array(program.c[None]))
        matrix = scale_rows(program.A, 1 / self._row_units)
        sides = [
            _in_units(side, self._row_units) for side in (program.row_lower, program.row_upper)
        ]
        limits = np.concatenate([*sides, program.lower, program.upper])
        limits = limits[None, np.isfinite(limits) & ~whole]
        self._unit = _units(sparse.csr_array(limits))
        loaded = self.highs.passModel(
            len(program.c),
            len(program.row_lower),
            matrix.nnz,
            highspy.MatrixFormat.kRowwise.value,
            -1 if program.maximize else 1,
            0.0,
            program.c / self._cost_unit,
            _in_units(program.lower, self._unit),
            _in_units(program.upper, self._unit),
            _in_units(sides[0], self._unit),
            _in_units(sides[1], self._unit),
            matrix.indptr.astype(np.int32),
            matrix.indices.astype(np.int32),
            matrix.data,
            program.integer.astype(np.int32),
        )
        self._usable = loaded != highspy.HighsStatus.kError and (abs(matrix.data) < HUGE).all()

    @property
    def _stopped(self) -> bool:
        """Then HiGHS is left alone, since it may still be running."""
        return self._search is not None and self._search.stopped

    def solve(self) -> tuple[Status, Floats | None]:
        """The point, if any, is exactly within its bounds, and exactly whole where it must be."""
        program, search = self.program, self._search
        if not self._usable:
            return "failed", None
        if search is not None and search.stopped:
            return self._complete(search)
        found, values = self._run()
        if found in STUCK and not self.highs.getHessianNumNz():
            # Coefficients of very different sizes can stall presolve and the dual simplex method.
            self.highs.clearSolver()
            self.highs.setOptionValue("presolve", "off")
            self.highs.setOptionValue("simplex_strategy", PRIMAL_SIMPLEX)
            found, values = self._run()
        if found == highspy.HighsModelStatus.kUnboundedOrInfeasible and program.c.any():
            status, point = Solver(changed(program, c=np.zeros(len(program.c))), search).solve()
            return status if point is None else "unbounded", None
        status = STATUSES.get(found, "failed")
        if status == "stopped" and search is not None:
            search.stopped = True
            if values is None:
                return self._complete(search)
            status = "feasible"
        if values is None or status not in WITH_X:
            return status, None
        point = (values * self._unit).clip(program.lower, program.upper)
        if not np.isfinite(point).all():
            return "failed", None
        self._known = np.where(program.integer, np.rint(point), point) + 0.0
        return status, self._known.copy()

    def _run(self) -> tuple[highspy.HighsModelStatus, Floats | None]:
        highs, search, whole = self.highs, self._search, bool(self.program.integer.any())
        # HiGHS cannot be asked after an interruption, so its best point is noted as it goes.
        best: list[tuple[Floats | None, float]] = [(None, np.nan)]

        def note(event: HighsCallbackEvent) -> None:
            best[0] = np.array(event.data_out.mip_solution), event.data_out.mip_dual_bound

        highs.cbMipImprovingSolution.subscribe(note)
        try:
            run(highs, np.inf if search is None else search.seconds_left(), whole=whole)
        except BaseException as interruption:
            if search is None:
                raise
            search.interruption = interruption
            found, (values, bound) = highspy.HighsModelStatus.kInterrupt, best[0]
        else:
            highs.cbMipImprovingSolution.unsubscribe(note)
            found, info = highs.getModelStatus(), highs.getInfo()
            feasible = info.primal_solution_status == highspy.kSolutionStatusFeasible
            usable = feasible or found == highspy.HighsModelStatus.kOptimal
            values = np.array(highs.getSolution().col_value) if usable else None
            bound = info.mip_dual_bound
        if whole and values is not None and np.isfinite(bound):
            self.bound = bound * self._cost_unit.item()
        return found, values

    def _complete(self, search: TimedSearch) -> tuple[Status, Floats | None]:
        """With no time to search, keep the known point's whole numbers and solve for the rest."""
        program, known = self.program, self._known
        if known is None or not program.integer.any() or search.interruption is not None:
            return "stopped", None
        lower, upper = np.where(program.integer, known, [program.lower, program.upper])
        fixed = changed(program, lower=lower, upper=upper, integer=np.zeros_like(program.integer))
        solver = Solver(fixed, unlimited := TimedSearch(np.inf))
        solver.sharpen()
        _, point = solver.solve()
        search.interruption = unlimited.interruption
        return ("stopped", None) if point is None else ("feasible", point)

    def gap(self, point: Floats) -> float:
        """The most by which this point is worse than the best."""
        worse = float(self.program.c @ point - self.bound)
        return max(-worse if self.program.maximize else worse, 0.0)

    def duals(self) -> Floats | None:
        if self.program.integer.any() or self._stopped:
            return None
        return np.array(self.highs.getSolution().row_dual) * self._cost_unit / self._row_units

    def set_costs(self, costs: Floats) -> None:
        self.program = changed(self.program, c=costs)
        self.bound = np.inf if self.program.maximize else -np.inf
        self.highs.changeColsCost(
            len(costs), np.arange(len(costs), dtype=np.int32), costs / self._cost_unit
        )

    def set_rows(self, rows: Ints, lower: Floats, upper: Floats) -> None:
        sides = self.program.row_lower.copy(), self.program.row_upper.copy()
        sides[0][rows], sides[1][rows] = lower, upper
        self.program = changed(self.program, row_lower=sides[0], row_upper=sides[1])
        if self._stopped:
            return
        units = self._row_units[rows] * self._unit
        lower, upper = _in_units(lower, units), _in_units(upper, units)
        status = self.highs.changeRowsBounds(len(rows), rows.astype(np.int32), lower, upper)  # type: ignore[attr-defined]
        # HiGHS keeps the old sides if it refuses the new, and would solve another program.
        self._usable &= status != highspy.HighsStatus.kError

    def sharpen(self) -> None:
        if self._stopped:
            return
        for option in ("primal_feasibility_tolerance", "mip_feasibility_tolerance"):
            self.highs.setOptionValue(option, FINEST_TOLERANCE)


def _units(matrix: Matrix) -> Floats:
    """1 for an ordinary row, and a power of two for one that is all tiny or all huge."""
    smallest, largest = row_sizes(matrix, np.minimum), row_sizes(matrix, np.maximum)
    sizes = np.select([largest < SMALL, smallest > LARGE], [largest, smallest])
    return np.ldexp(1.0, np.frexp(sizes)[1].clip(-1000, 1000))


def _in_units(sides: Floats, units: Floats) -> Floats:
    """A side too large for its tiny row becomes infinite."""
    with np.errstate(over="ignore"):
        return sides / units
