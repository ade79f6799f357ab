"""Counted demand, released once for any model and any solver.

Neighbours differ by one person with all their rows, who moves the capped sums by `most` in L1
(counting/mechanism.py). They get noise once, for all that the table's findings leave of the budget
(primitives/real_noise.py). Truncated noise never exceeds its reach, so the noisy number less and
plus that reach are certain bounds. They and every later use are post-processing.
"""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from privopt.docstrings import documented
from privopt.errors import InputError, check_number
from privopt.lp.counting.mechanism import CountedTable
from privopt.lp.demand.result import Demand, Name, labels_in
from privopt.lp.mechanism import PrivateNumbers, check_how_many, describe
from privopt.lp.parts import Counts
from privopt.lp.perturbation.noise import choose_noise, measure
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import open_meter
from privopt.privacy.storage import FilePath

NAMES = (
    "names must be a public list of text or whole numbers, such as ['north', 'south'], or of "
    "tuples with one of those for each column of by."
)
BY = "Set by to the table's column that holds the names, or to one for each label in a tuple."


@documented()
def release(
    counts: Counts,
    names: Iterable[Any],
    *,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
    confidence: float | None = None,
) -> Demand:
    """Release counts by name, with a lower and an upper bound on each true number.

    The figures are plain floats that may be published. Put them in any model, and solve it with
    any solver, at no further cost.

    Parameters
    ----------
    counts : Counts
        The table, and how to count it.
    names : list of str, int or tuple
        The public labels to count. Never take them from the table. If ``counts.by`` has several
        columns, each name is a tuple such as ``("north", 12)``. A row with any other label counts
        nowhere.
    {budget}
    confidence : float, optional
        The probability, from 0.5 to 1, that all the bounds hold. A lower one gives closer bounds.
        The default is 1 if there is a δ to spend, and otherwise 0.999999.

    Returns
    -------
    Demand
        A noisy value and two bounds for each name.

    Raises
    ------
    UnusableDataError
        If most rows have another label or an unreadable amount. To count a subset, filter the
        table first.

    Examples
    --------
    >>> orders = {"customer": range(3000), "town": ["north", "north", "south"] * 1000}
    >>> counts = po.lp.Counts(orders, by="town", person="customer")
    >>> demand = po.lp.release(counts, ["north", "south"], epsilon=1, delta=1e-6)
    >>> demand.low["south"] <= 1000 <= demand.high["south"]
    True
    """
    if not isinstance(counts, Counts):
        raise InputError("counts must be a po.lp.Counts(table, by=..., person=...).")
    if confidence is not None:
        check_number("confidence", confidence, 0.5, 1)
    keys = _checked(names)
    columns = list(zip(*map(labels_in, keys), strict=True))
    codes = [{label: at for at, label in enumerate(dict.fromkeys(each))} for each in columns]
    positions = [
        np.array([code[label] for label in column])
        for code, column in zip(codes, columns, strict=True)
    ]
    table = CountedTable(counts, [list(code) for code in codes], positions, BY)
    numbers = PrivateNumbers("counts", np.arange(len(keys)), len(keys))
    numbers.count_from(table)
    with open_meter("demand", epsilon, delta, rho, ledger, share) as meter:
        if confidence is None and meter.as_epsilon().delta:
            confidence = 1
        choice = choose_noise(meter, [numbers], confidence)
        [noisy] = measure(meter, [numbers], choice)
        return Demand(
            by=table.by,
            names=keys,
            figures=np.column_stack([noisy.value, noisy.low, noisy.high]),
            confidence=choice.confidence,
            clipping=numbers.clipping,
            statement=describe(meter, [numbers], ("The names that are counted.",)),
        )


def _checked(names: Iterable[Any]) -> tuple[Name, ...]:
    if isinstance(names, str | bytes) or not isinstance(names, Iterable):
        raise InputError(NAMES)
    keys = tuple(
        tuple(map(_label, name)) if isinstance(name, tuple | list) else _label(name)
        for name in names
    )
    widths = {len(labels_in(key)) for key in keys}
    if len(widths) != 1 or 0 in widths:
        raise InputError(NAMES)
    if len(set(map(labels_in, keys))) < len(keys):
        raise InputError("names has a repeat. List each name once, from a public source.")
    check_how_many(len(keys))
    return keys


def _label(label: object) -> str | int:
    """As Python's own type, so that a saved release has the same keys."""
    if isinstance(label, str):
        return str(label)
    if isinstance(label, Integral) and not isinstance(label, bool):
        return int(label)
    raise InputError(NAMES)
