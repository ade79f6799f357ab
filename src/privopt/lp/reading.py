"""Programs from MPS and LP files. HiGHS's messages can quote values, so none is passed on."""

from pathlib import Path

import highspy
import numpy as np
from scipy import sparse

from privopt.errors import InputError
from privopt.highs import quiet_highs
from privopt.lp.program import Program
from privopt.lp.solver import ANY_SIZE
from privopt.privacy.storage import FilePath


def read(path: FilePath) -> Program:
    """Read an MPS file, fixed or free, or a CPLEX LP file. Either may be compressed as .gz.

    As is usual in these formats, a bound or right-hand side of 1e20 or more means no limit.
    """
    path = Path(path)
    if not path.name.lower().removesuffix(".gz").endswith((".mps", ".lp")):
        raise InputError(f"{path} must be named .mps or .lp, to say which format it is in.")
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the name and the folder.")
    highs = quiet_highs(output_flag=True, log_to_console=False, **ANY_SIZE)
    log: list[str] = []
    highs.cbLogging.subscribe(lambda event: log.append(event.message))
    try:
        failed = highs.readModel(str(path)) == highspy.HighsStatus.kError
        model = highs.getLp()
        row_names, column_names = model.row_names_, model.col_names_
    except UnicodeError:
        raise InputError(f"{path} is not plain text. Save it as UTF-8.") from None
    if failed or not model.num_col_:
        raise InputError(
            f"{path} is not a valid {'LP' if '.lp' in path.name.lower() else 'MPS'} file. "
            "Check that it is whole, and plain UTF-8 with no byte-order mark or title."
        )
    # HiGHS skips an entry whose row is unknown or given twice, and would solve another program.
    if any("ignored" in line and "|value|" not in line for line in log):
        raise InputError(
            f"{path} has an entry that is repeated, or names a row or column that is not defined. "
            "Open it in HiGHS to see which."
        )
    if highs.getHessianNumNz():
        raise InputError(f"{path} has a quadratic objective. Only linear ones can be solved.")
    stored = model.a_matrix_
    matrix = sparse.csc_array(
        (stored.value_, stored.index_, stored.start_), (model.num_row_, model.num_col_)
    )
    return Program(
        model.col_cost_,
        ranges=(matrix, model.row_lower_, model.row_upper_),
        bounds=np.column_stack([model.col_lower_, model.col_upper_]),
        integrality=[kind.value for kind in model.integrality_] or None,
        maximize=model.sense_ == highspy.ObjSense.kMaximize,
        constant=model.offset_,
        row_names=row_names or None,
        column_names=column_names or None,
    )
