"""Programs from MPS and LP files. HiGHS's messages can quote values, so none is passed on."""

import gzip
import re
from pathlib import Path

import highspy
import numpy as np
from scipy import sparse

from privopt.data.formats.files import ShortLines
from privopt.errors import InputError, within_memory
from privopt.lp.program import Program, changed
from privopt.lp.solver import ANY_SIZE
from privopt.numerics.arrays import Flags
from privopt.numerics.highs import quiet_highs
from privopt.privacy.storage import BADLY_PACKED, FilePath, as_path

# Just above the size up to which HiGHS drops a coefficient. A power of two subtracts exactly.
RESOLUTION = 2.0**-39
RANGES = re.compile(
    rb"\n[ \t]*RANGES\s*\n(.*?)\n[ \t]*(?:BOUNDS|ENDATA)\s", re.DOTALL | re.IGNORECASE
)


def read(path: FilePath) -> Program:
    """Read an MPS file, fixed or free, or a CPLEX LP file. Either may be compressed as .gz.

    As is usual in these formats, a bound or right-hand side of 1e20 or more means no limit.
    An LP file's variables are sorted by name, with x2 before x10, because the order in which they
    first appear shows which coefficients were left out for being zero.
    """
    path = as_path(path)
    if not path.name.lower().removesuffix(".gz").endswith((".mps", ".lp")):
        raise InputError(f"{path} must be named .mps or .lp, to say which format it is in.")
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the name and the folder.")
    with within_memory(path):
        return _parse(path)


def _parse(path: Path) -> Program:
    is_lp = path.name.lower().removesuffix(".gz").endswith(".lp")
    text = _content(path)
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
            f"{path} is not a valid {'LP' if is_lp else 'MPS'} file. "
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
    order = np.arange(model.num_col_)
    if is_lp:
        order = np.array(sorted(order.tolist(), key=lambda at: _sort_key(column_names[at])))
    kinds = np.array([kind.value for kind in model.integrality_])
    program = Program(
        np.array(model.col_cost_)[order],
        ranges=(matrix[:, order], model.row_lower_, model.row_upper_),
        bounds=np.column_stack([model.col_lower_, model.col_upper_])[order],
        integrality=kinds[order] if len(kinds) else None,
        maximize=model.sense_ == highspy.ObjSense.kMaximize,
        constant=model.offset_,
        row_names=row_names or None,
        column_names=[column_names[at] for at in order] if column_names else None,
    )
    inequalities = program.row_lower != program.row_upper
    if row_names and not is_lp:
        inequalities |= _given_a_range(text, row_names)
    return changed(program, inequalities=inequalities, _resolution=RESOLUTION)


def _sort_key(name: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name


def _content(path: Path) -> bytes:
    """Unpacked as HiGHS would, which has no limit on a line's length."""
    with path.open("rb") as file:
        packed = file.peek(2).startswith(b"\x1f\x8b")
        try:
            return ShortLines(gzip.open(file) if packed else file, path).readall()
        except BADLY_PACKED:
            raise InputError(
                f"{path} is damaged or cut short. Compress or copy it again."
            ) from None


def _given_a_range(text: bytes, row_names: list[str]) -> Flags:
    """HiGHS makes an equality of a row whose range is 0, and that number may be private."""
    section = RANGES.search(text)
    names: set[bytes] = set()
    for line in section[1].splitlines() if section else ():
        if not line.startswith(b"*"):
            # Each name comes before a value. Only fixed columns can hold one with a space.
            fixed = line[14:22].strip(), line[39:47].strip()
            names |= {*line.split()[-2::-2], *(name for name in fixed if b" " in name)}
    return np.array([name.encode() in names for name in row_names], np.bool_)
