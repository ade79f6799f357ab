"""Telling the holder of a program's file which of its numbers a solve will not protect."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import privopt as po

NAMES_SHOWN = 6


def public_parts(program: "po.lp.Program", parts: Sequence[Any], public_constant: bool) -> str:
    """It is read off what is left once the private parts are split off, and quotes no number."""
    import numpy as np

    from privopt.lp.mechanism import split
    from privopt.lp.program import picked, without_rows

    height, width = program.A.shape
    rows = program.row_names or tuple(map(str, range(height)))
    columns = program.column_names or tuple(map(str, range(width)))
    if isinstance(parts[0], po.lp.Constraints):
        people = picked("row", parts[0].rows, program.row_names, height)
        public = without_rows(program, people)
        rows = tuple(rows[at] for at in np.setdiff1d(np.arange(height), people))
    else:
        public = split(program, parts)[0].public
    found = {
        "costs of": (columns, public.c != 0),
        "right-hand sides of": (rows, np.isfinite([public.row_lower, public.row_upper]).any(0)),
        "coefficients in": (rows, np.diff(public.A.indptr) > 0),
        "lower bounds of": (columns, np.isfinite(public.lower) & (public.lower != 0)),
        "upper bounds of": (columns, np.isfinite(public.upper)),
    }
    lines = [
        f"the {what} {_some(list(compress(names, mask)))}"
        for what, (names, mask) in found.items()
        if mask.any()
    ]
    lines += ["the objective's constant"] * public_constant
    lines.append("names and kinds, and the zeros and missing limits outside the private part")
    text = "\n  ".join(["Taken as public, so these must involve nobody's data:", *lines])
    if public_constant:
        return text
    return f"{text}\nAny constant in the objective is left out. See --public-constant."


def _some(names: Sequence[str]) -> str:
    others = len(names) - NAMES_SHOWN
    return ", ".join(names[:NAMES_SHOWN]) + (f" and {others:,} more" if others > 0 else "")
