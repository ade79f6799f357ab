"""HiGHS on a program that holds only public or noisy numbers. No other kind may reach it."""

import highspy
import numpy as np

from privopt.arrays import Floats, Ints
from privopt.highs import quiet_highs
from privopt.lp.program import Program, changed
from privopt.lp.solution import Status

# HiGHS would otherwise refuse or drop a coefficient because of its size.
ANY_SIZE = {"large_matrix_value": np.inf, "infinite_cost": np.inf, "small_matrix_value": 1e-12}
FINEST_TOLERANCE = 1e-10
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
        self.highs = quiet_highs(infinite_bound=np.inf, **ANY_SIZE)
        matrix = program.A
        self.highs.passModel(
            len(program.c),
            len(program.row_lower),
            matrix.nnz,
            highspy.MatrixFormat.kRowwise.value,
            -1 if program.maximize else 1,
            0.0,
            program.c,
            program.lower,
            program.upper,
            program.row_lower,
            program.row_upper,
            matrix.indptr.astype(np.int32),
            matrix.indices.astype(np.int32),
            matrix.data,
            program.integer.astype(np.int32),
        )

    def solve(self) -> tuple[Status, Floats | None]:
        """The point, if any, is exactly within its bounds, and exactly whole where it must be."""
        program = self.program
        self.highs.run()
        if self.highs.getModelStatus() in STUCK and not self.highs.getHessianNumNz():
            # Coefficients of very different sizes can stall the simplex method.
            self.highs.clearSolver()
            self.highs.setOptionValue("presolve", "off")
            self.highs.setOptionValue("solver", "choose" if program.integer.any() else "ipm")
            self.highs.run()
        found = self.highs.getModelStatus()
        if found == highspy.HighsModelStatus.kUnboundedOrInfeasible and program.c.any():
            status, _ = Solver(changed(program, c=np.zeros(len(program.c)))).solve()
            return "unbounded" if status == "solved" else status, None
        if found != highspy.HighsModelStatus.kOptimal:
            return STATUSES.get(found, "failed"), None
        point = np.clip(self.highs.getSolution().col_value, program.lower, program.upper)
        if not np.isfinite(point).all():
            return "failed", None
        return "solved", np.where(program.integer, np.rint(point), point) + 0.0

    def duals(self) -> Floats | None:
        return None if self.program.integer.any() else np.array(self.highs.getSolution().row_dual)

    def set_costs(self, costs: Floats) -> None:
        self.program = changed(self.program, c=costs)
        self.highs.changeColsCost(len(costs), np.arange(len(costs), dtype=np.int32), costs)

    def set_rows(self, rows: Ints, lower: Floats, upper: Floats) -> None:
        sides = self.program.row_lower.copy(), self.program.row_upper.copy()
        sides[0][rows], sides[1][rows] = lower, upper
        self.program = changed(self.program, row_lower=sides[0], row_upper=sides[1])
        self.highs.changeRowsBounds(len(rows), rows.astype(np.int32), lower, upper)  # type: ignore[attr-defined]

    def sharpen(self) -> None:
        for option in ("primal_feasibility_tolerance", "mip_feasibility_tolerance"):
            self.highs.setOptionValue(option, FINEST_TOLERANCE)
