"""HiGHS, for everything that solves a linear or integer program.

Start it only through `run`. SciPy's `milp` and `linprog` are HiGHS too, but cannot be stopped.
"""

import atexit
from concurrent.futures import Future, wait
from threading import Thread

import highspy
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from privopt.numerics.arrays import Floats

# A signal that goes to another thread, or arrives on Windows, does not end a wait by itself.
WAKE_SECONDS = 0.1
# An interrupted run stops when HiGHS next looks, which it does not during presolve and some
# heuristics. Python aborts if that happens while it shuts down, so it first waits up to this long.
EXIT_SECONDS = 5.0


def quiet_highs(**options: float | bool | str) -> highspy.Highs:
    """A solver that prints nothing."""
    highs = highspy.Highs()  # type: ignore[no-untyped-call]
    for name, value in {"output_flag": False, **options}.items():
        highs.setOptionValue(name, value)
    return highs


def run(highs: highspy.Highs, seconds: float = np.inf, *, whole: bool = False) -> None:
    """Solve for at most about this long. If it raises, as on Ctrl-C, never use `highs` again.

    whole: whether the model has integer variables.

    Each run has a thread of its own, which leaves the caller's free to handle signals. HiGHS keeps
    a pool of workers for each thread that calls it, and a forked child would wait for ever on a
    pool that it inherited. This thread's pool ends with the run, and no other run shares it.
    """
    # The integer solver counts its limit from this run, and the others from the model's first.
    highs.setOptionValue("time_limit", seconds + (0 if whole else highs.getRunTime()))
    ended: Future[None] = Future()

    def solve() -> None:
        try:
            try:
                highs.run()
            finally:
                highs.resetThreadScheduler(True)
        except BaseException as error:
            ended.set_exception(error)
        else:
            ended.set_result(None)

    thread = Thread(target=solve, name="HiGHS", daemon=True)
    try:
        thread.start()
        while not ended.done():
            wait([ended], WAKE_SECONDS)
    except BaseException:
        # Subscribed only now, since a callback takes Python's lock at every pivot.
        for callback in (highs.cbSimplexInterrupt, highs.cbIpmInterrupt, highs.cbMipInterrupt):
            callback.subscribe(lambda event: event.interrupt())
        atexit.register(wait, [ended], EXIT_SECONDS)
        raise
    thread.join()
    ended.result()


def minimize(
    costs: Floats,
    matrix: ArrayLike | sparse.sparray,
    sides: tuple[Floats, Floats],
    upper: Floats,
    *,
    whole: bool = False,
    seconds: float = np.inf,
    **options: float | bool | str,
) -> Floats | None:
    """The best x from 0 to `upper` with matrix · x between `sides`, or None if none is proved."""
    rows, width = sparse.csr_array(matrix), len(costs)
    highs, columns = quiet_highs(**options), np.arange(width, dtype=np.int32)
    highs.addVars(width, np.zeros(width), upper)
    highs.changeColsCost(width, columns, costs)
    highs.changeColsIntegrality(width, columns, np.full(width, whole, np.uint8))
    starts, indices = rows.indptr.astype(np.int32), rows.indices.astype(np.int32)
    added = highs.addRows(rows.shape[0], *sides, rows.nnz, starts, indices, rows.data)
    if added == highspy.HighsStatus.kError:
        return None
    run(highs, seconds, whole=whole)
    if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        return None
    return np.array(highs.getSolution().col_value)
