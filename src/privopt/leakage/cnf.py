"""Formulas with exactly three variables to a clause, from arrays and DIMACS CNF files."""

import re
from typing import Any

import numpy as np

from privopt.data.formats.files import File, as_file
from privopt.data.inputs import kind_of
from privopt.errors import InputError, check_count, within_memory
from privopt.numerics.arrays import Ints

MAX_VARIABLES = 2**24
HEADER = re.compile(r"^[ \t]*p[ \t]+cnf[ \t]+(\d{1,18})[ \t]+(\d{1,18})[ \t]*$", re.M | re.I)
COMMENT = re.compile(r"^[ \t]*c.*", re.M | re.I)
# SATLIB's files close with a line "%" and a stray 0.
END = re.compile(r"^[ \t]*%", re.M)


def read_formula(formula: Any, n_variables: int | None) -> tuple[Ints, int]:
    """(m, 3) literals, numbered from 1 and negative if negated, and the number of variables."""
    if n_variables is not None:
        n_variables = check_count("n_variables", n_variables, MAX_VARIABLES)
    if kind_of(formula) == "file":
        with within_memory(formula):
            clauses, declared = _read_file(as_file(formula))
        n_variables = n_variables or check_count("The number of variables", declared, MAX_VARIABLES)
    elif n_variables is None:
        raise InputError("Give n_variables. Reading it off the clauses would reveal more of them.")
    else:
        clauses = _array(formula)
    variables = np.abs(clauses)
    _refuse(
        ((variables < 1) | (variables > n_variables)),
        f"has a variable outside 1 to {n_variables:,}. Number them from 1, as in DIMACS.",
    )
    _refuse(
        (variables == np.roll(variables, 1, axis=1)),
        "repeats a variable. The ratio 7/8 needs three different ones in every clause.",
    )
    return clauses, n_variables


def _refuse(wrong: Any, fault: str) -> None:
    if wrong.any():
        raise InputError(f"A clause {fault}")


def _array(formula: Any) -> Ints:
    try:
        clauses = np.asarray(formula)
    except ValueError:
        clauses = np.empty(())
    if clauses.shape in ((0,), (0, 3)):
        return np.empty((0, 3), np.int64)
    if clauses.ndim != 2 or clauses.shape[1] != 3 or clauses.dtype.kind not in "iu":
        raise InputError(
            "A formula must be a DIMACS CNF file, or three integers for each clause, such as "
            "[[1, -2, 3]]."
        )
    return clauses.astype(np.int64)


def _read_file(file: File) -> tuple[Ints, int]:
    path, *others = file.paths()
    if others:
        raise InputError("A formula must be in one file. Name just one.")
    try:
        with file.open_text(path) as stream:
            text = stream.read()
    except (InputError, PermissionError, MemoryError):
        raise
    except Exception:  # Each unpacker has errors of its own.
        raise InputError(f"{path} is damaged, or not in the encoding given.") from None
    if (header := HEADER.search(text)) is None:
        raise InputError(
            f"{path} has no line 'p cnf VARIABLES CLAUSES'. Add one, or check its encoding."
        )
    body = COMMENT.sub("", END.split(text[header.end() :], maxsplit=1)[0]).strip()
    try:
        literals = np.array(body.split(), np.int64)
    except (ValueError, OverflowError):
        raise InputError(
            f"{path} has something other than whole numbers among its clauses. Separate literals "
            "with spaces, and start a comment's line with 'c'."
        ) from None
    if len(literals) and literals[-1]:
        literals = np.append(literals, 0)
    lengths = np.diff(np.flatnonzero(literals == 0), prepend=-1) - 1
    _refuse(lengths != 3, f"of {path} does not have exactly three literals, followed by 0.")
    if len(lengths) != int(header[2]):
        raise InputError(
            f"{path} holds another number of clauses than its 'p cnf' line says, so it may be cut "
            "short. Correct one or the other."
        )
    return literals.reshape(-1, 4)[:, :3], int(header[1])
