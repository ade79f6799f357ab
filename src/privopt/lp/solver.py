"""HiGHS on a program that holds only public or noisy numbers. No other kind may reach it."""

import highspy
import numpy as np
from scipy import sparse

from privopt.arrays import Floats, Ints
from privopt.highs import quiet_highs
from privopt.lp.editing import changed, row_sizes, scale_rows
from privopt.lp.program import Matrix, Program
from privopt.lp.solution import Status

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
}
STUCK = (
    highspy.HighsModelStatus.kNotset,
    highspy.HighsModelStatus.kUnknown,
    highspy.HighsModelStatus.kSolveError,
)


class Solver:
    """Each solve starts from the one before, so a small change costs little."""

    def __init__(self, program: Program) -> None:
        self.program = program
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

    def solve(self) -> tuple[Status, Floats | None]:
        """The point, if any, is exactly within its bounds, and exactly whole where it must be."""
        program = self.program
        if not self._usable:
            return "failed", None
        self.highs.run()
        if self.highs.getModelStatus() in STUCK and not self.highs.getHessianNumNz():
            # Coefficients of very different sizes can stall presolve and the dual simplex method.
            self.highs.clearSolver()
            self.highs.setOptionValue("presolve", "off")
            self.highs.setOptionValue("simplex_strategy", PRIMAL_SIMPLEX)
            self.highs.run()
        found = self.highs.getModelStatus()
        if found == highspy.HighsModelStatus.kUnboundedOrInfeasible and program.c.any():
            status, _ = Solver(changed(program, c=np.zeros(len(program.c)))).solve()
            return "unbounded" if status == "solved" else status, None
        if found != highspy.HighsModelStatus.kOptimal:
            return STATUSES.get(found, "failed"), None
        point = (self.highs.getSolution().col_value * self._unit).clip(program.lower, program.upper)
        if not np.isfinite(point).all():
            return "failed", None
        return "solved", np.where(program.integer, np.rint(point), point) + 0.0

    def duals(self) -> Floats | None:
        if self.program.integer.any():
            return None
        return np.array(self.highs.getSolution().row_dual) * self._cost_unit / self._row_units

    def set_costs(self, costs: Floats) -> None:
        self.program = changed(self.program, c=costs)
        self.highs.changeColsCost(
            len(costs), np.arange(len(costs), dtype=np.int32), costs / self._cost_unit
        )

    def set_rows(self, rows: Ints, lower: Floats, upper: Floats) -> None:
        sides = self.program.row_lower.copy(), self.program.row_upper.copy()
        sides[0][rows], sides[1][rows] = lower, upper
        self.program = changed(self.program, row_lower=sides[0], row_upper=sides[1])
        units = self._row_units[rows] * self._unit
        lower, upper = _in_units(lower, units), _in_units(upper, units)
        status = self.highs.changeRowsBounds(len(rows), rows.astype(np.int32), lower, upper)  # type: ignore[attr-defined]
        # HiGHS keeps the old sides if it refuses the new, and would solve another program.
        self._usable &= status != highspy.HighsStatus.kError

    def sharpen(self) -> None:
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
