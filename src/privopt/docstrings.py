"""The parameters that many public calls share, described once."""

import re
from collections.abc import Callable
from textwrap import dedent, indent
from typing import TypeVar

Documented = TypeVar("Documented")

SHARED = {
    "table": """
        data : path, File, data frame or array
            The private rows: a file, a pandas, Polars, Arrow or Spark frame, a dict of columns,
            or an array of shape (n_rows, n_columns).
    """,
    "columns": """
        columns : list of str, optional
            The coordinate columns of a frame or file, in the domain's order.
    """,
    "crs": """
        crs : str, optional
            The coordinate system of data that is not in degrees and declares none, such as
            "EPSG:2263". It needs the extra ``privopt[geo]``.
    """,
    "person": """
        person : str, array-like or None
            The column that identifies a person, or each row's identifier. None says that each
            row is a different person. A frame or file has no default; in a bare array each row
            is a person.
    """,
    "identifiers": """
        identifiers : {"exact", "folded"}, optional
            Whether spellings such as k7Q and K7q are two people ("exact") or one ("folded"). By
            default, an input that has both is refused.
        unidentified : {"refuse", "drop"}, default "refuse"
            A few rows with no usable identifier are always left out. "refuse" stops the call if
            they are more than about 1% of the rows, and "drop" accepts any number.
    """,
    "privacy": """
        epsilon : float, optional
            The budget as ε. Without `delta` the guarantee is pure differential privacy.
        delta : float, optional
            The δ that goes with `epsilon`. Choose it well below one over the number of people.
        rho : float, optional
            The budget as the ρ of zero-concentrated differential privacy, in place of `epsilon`
            and `delta`. There is no default budget.
    """,
    "ledger": """
        ledger : Ledger or path, optional
            The ledger to charge. A release that it cannot afford is refused.
        share : float, optional
            The fraction of the ledger's total to spend, in place of `epsilon` or `rho`.
    """,
    "statement": """
        statement : Statement
            What the release protects, and how its budget was spent.
    """,
}
SHARED["people"] = SHARED["person"].rstrip() + SHARED["identifiers"]
SHARED["budget"] = SHARED["privacy"].rstrip() + SHARED["ledger"]


def documented(**own: str) -> Callable[[Documented], Documented]:
    """Replace each docstring line such as `{budget}` by that entry of `own` or of `SHARED`."""

    def entry(line: re.Match[str]) -> str:
        margin, name = line.groups()
        return indent(dedent((SHARED | own)[name]).strip(), margin)

    def fill(target: Documented) -> Documented:
        if target.__doc__:  # `python -OO` leaves none.
            target.__doc__ = re.sub(r"^( *)\{(\w+)\}$", entry, target.__doc__, flags=re.MULTILINE)
        return target

    return fill
