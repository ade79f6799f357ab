"""Programs from MPS and LP files. Their numbers may be private, so no message quotes a line.

HiGHS parses them. Where it would silently read another program, the file is mended or refused.
"""

import gzip
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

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
LINES = re.MULTILINE | re.IGNORECASE

RANGES = re.compile(
    rb"\n[ \t]*RANGES\s*\n(.*?)\n[ \t]*(?:BOUNDS|ENDATA)\s", re.DOTALL | re.IGNORECASE
)
# The word that follows one of these, on its line or the next. OBJSENCE is a common misspelling.
SETTING = r"^[ \t]*{}\s+(?:^\*.*\s+)*(\S+)[ \t\r]*$"
OBJSENSE = re.compile(SETTING.format("OBJSEN[SC]E"), LINES)
OBJNAME = re.compile(SETTING.format("OBJNAME"), LINES)
PULP_SENSE = re.compile(r"^\*SENSE:[ \t]*(\S+)", LINES)
# How GLPK begins an MPS file, in which it never writes the sense.
GLPK_HEADER = re.compile(r"^\* Problem:.*\n\* Class: +(LP|MIP)\s", re.MULTILINE)
# A line with one word opens a section. HiGHS skips some others, or reads them as rows.
OTHER_SECTION = re.compile(
    r"^[ \t]*(?!\*|(NAME|ROWS|COLUMNS|RHS|RANGES|BOUNDS|ENDATA)\b)\S+[ \t\r]*$", LINES
)

# HiGHS takes every bracket for a quadratic term, so what follows the x of x[1,a-b] goes past it
# in characters from Unicode's private use area.
SUBSCRIPT = re.compile(r"\[(?<=[\w\])]\[)[^\s\]^*]*\]")
HIDDEN = {code: 0xF0000 + code for code in range(128)}
SHOWN = {hidden: code for code, hidden in HIDDEN.items()}
# The format takes a/2, the "(a" of 2 (a + b), and "a;" for names.
ARITHMETIC = re.compile(r"^[(\[]|/[\d.]+$|;$|\s")

# To say why a file was refused: a line that shows it, and what it is.
UNSUPPORTED = {
    r"SOS\s*$": "special ordered sets (SOS). Model them with binary variables",
    r"(QUADOBJ|QMATRIX|QCMATRIX|QSECTION)\b|[^\\*\n].*\^ ?2": "quadratic terms. Make them linear",
    r"(LAZYCONS|USERCUTS|Lazy Constraints|User Cuts)\s*$": (
        "lazy constraints or user cuts. Write them as ordinary constraints"
    ),
    r"(INDICATORS|GENCONS|PWLOBJ|General Constraints)\s*$|[^\\*\n].* -> ": (
        "indicator, general or piecewise terms. Model them with binary variables"
    ),
    r"\w+ multi-objectives|N +\S+( +[-+.\de]+){4}\s*$": "several objectives. Combine them into one",
    r"\S+:[^<>\n]*[<>][^<>\n]*[<>]": "a constraint with two sides. Write it as two constraints",
}


def read(path: FilePath) -> Program:
    r"""Read a program from an MPS file, fixed or free, or from a CPLEX LP file.

    A bound or right-hand side of 1e20 or more means no limit. An LP file's variables are sorted by
    name, with x2 before x10, because their order of first use would show which coefficients are
    zero. The :doc:`reference </reference/lp>` lists what a file may hold.

    Parameters
    ----------
    path : str or path
        A file whose name ends in .mps or .lp, or in either and then .gz.

    Returns
    -------
    Program
        The program, with the file's names. It holds the exact numbers, and is not private.

    Raises
    ------
    InputError
        If the file is not a linear program that can be read. The message quotes no line.

    Examples
    --------
    >>> from pathlib import Path
    >>> text = ["Maximize", "4 b + 5 a", "Subject To", "north: 2 a + 3 b <= 600", "End"]
    >>> _ = Path("plan.lp").write_text("\n".join(text))
    >>> po.lp.read("plan.lp").column_names
    ('a', 'b')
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
    content = _content(path)
    text = content.decode("utf-8-sig", "replace")
    if is_lp:
        maximize, mended = False, SUBSCRIPT.sub(lambda found: found[0].translate(HIDDEN), text)
    else:
        maximize, mended = _maximizes(path, text), _objective_first(path, text)
        if OTHER_SECTION.search(OBJSENSE.sub("", mended)):
            raise _not_valid(path, text, is_lp)
    highs = quiet_highs(output_flag=True, log_to_console=False, **ANY_SIZE)
    log: list[str] = []
    highs.cbLogging.subscribe(lambda event: log.append(event.message))
    try:
        with _as_file(mended.encode(), path, content) as source:
            failed = highs.readModel(str(source)) == highspy.HighsStatus.kError
        model = highs.getLp()
        row_names = [name.translate(SHOWN) for name in model.row_names_]
        column_names = [name.translate(SHOWN) for name in model.col_names_]
    except UnicodeError:
        raise InputError(f"{path} is not plain text. Save it as UTF-8.") from None
    if failed or not model.num_col_:
        raise _not_valid(path, text, is_lp)
    if highs.getHessianNumNz():
        raise InputError(f"{path} has a quadratic objective. Only linear ones can be solved.")
    if fault := _fault(model, log, row_names, column_names, is_lp):
        raise InputError(f"{path} has {fault}.")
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
        maximize=maximize or model.sense_ == highspy.ObjSense.kMaximize,
        constant=model.offset_,
        row_names=row_names or None,
        column_names=[column_names[at] for at in order] if column_names else None,
    )
    inequalities = program.row_lower != program.row_upper
    if row_names and not is_lp:
        inequalities |= _given_a_range(content, row_names)
    return changed(program, inequalities=inequalities, _resolution=RESOLUTION)


def _maximizes(path: Path, text: str) -> bool:
    """HiGHS minimises for OBJSENSE MAXIMIZE on one line, and for the comment that PuLP writes."""
    senses = {word[:3].upper() for word in OBJSENSE.findall(text) + PULP_SENSE.findall(text)}
    if len(senses) > 1 or senses - {"MAX", "MIN"}:
        raise InputError(
            f"{path} is unclear on whether to maximise. Give one OBJSENSE, of MAX or MIN, and "
            "remove any *SENSE comment."
        )
    if not senses and GLPK_HEADER.search(text):
        raise InputError(
            f"{path} was written by GLPK, which leaves out whether to maximise. Add the line "
            "OBJSENSE MAX or OBJSENSE MIN below NAME, or have GLPK write an LP file (--wlp)."
        )
    return senses == {"MAX"}


def _objective_first(path: Path, text: str) -> str:
    """HiGHS takes the first row of type N, so the one that OBJNAME names is moved there."""
    if (named := OBJNAME.search(text)) is None:
        return text
    row = re.search(rf"^[ \t]*N[ \t]+{re.escape(named[1])}[ \t\r]*\n", text, re.MULTILINE)
    if row is None:
        raise InputError(f"{path} has an OBJNAME that is no row of type N. Check its spelling.")
    text = OBJNAME.sub("", text[: row.start()] + text[row.end() :])
    return re.sub(r"^[ \t]*ROWS[ \t\r]*\n", lambda rows: rows[0] + row[0], text, flags=LINES)


@contextmanager
def _as_file(mended: bytes, path: Path, content: bytes) -> Iterator[Path]:
    """HiGHS reads only files. Its numbers may be private, so one is copied only if it changed."""
    if mended == content:
        yield path
        return
    with TemporaryDirectory() as folder:
        copy = Path(folder, path.name.lower().removesuffix(".gz"))
        copy.write_bytes(mended)
        yield copy


def _not_valid(path: Path, text: str, is_lp: bool) -> InputError:
    for line, what in UNSUPPORTED.items():
        if re.search(rf"^[ \t]*+(?:{line})", text, LINES):
            return InputError(f"{path} has {what}.")
    return InputError(
        f"{path} is not a valid {'LP' if is_lp else 'MPS'} file. Check that it is whole, and "
        "plain UTF-8 with no title. Open it in HiGHS to see where it fails."
    )


def _fault(
    model: highspy.HighsLp, log: list[str], rows: list[str], columns: list[str], is_lp: bool
) -> str | None:
    """What HiGHS accepted, though it would then solve another program than the one meant."""
    if any("constant on the left" in line for line in log):
        return "a constant on the left of a constraint. Move it to the right-hand side"
    # Harmless are a tiny coefficient, and the 1e21 with which Pyomo leaves an integer unbounded.
    if any("ignored" in line and not re.search(r"\|value\||ignored 0 dup", line) for line in log):
        return (
            "an entry that is repeated, or names a row or column that is not defined. "
            "Open it in HiGHS to see which"
        )
    if not is_lp and len(rows + columns) < model.num_row_ + model.num_col_:
        return "two rows or columns of one name. Rename one, or put a column's lines together"
    if any("\ufffd" in name for name in rows + columns):
        return "a name with a letter that could not be read. Save the file as UTF-8"
    if is_lp and any(map(ARITHMETIC.search, columns)):
        return (
            "a term that would be read as a variable's name. Write each as a number, a plain "
            "space and a name, with no parentheses, division or semicolon"
        )
    if np.greater(model.col_lower_, model.col_upper_).any():
        return (
            "an upper bound below its lower bound, which is 0 unless stated. State the lower "
            "bound, or that there is none"
        )
    return None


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
