"""Max-E3SAT by the best assignment in a short public list, which leaks only its place there.

The list holds x_i = ⟨a, i⟩ ⊕ b, for both bits b and for each seed a in a public set. Write χ_i for
(-1)^x_i and s for a literal's sign. A clause fails with indicator Π(1 + s·χ_i)/2. Averaged over b,
its terms of odd degree vanish, leaving 1/8 and three terms ±χ_i·χ_j/8. Over the seeds, χ_i·χ_j has
mean at most their bias, the largest |mean of (-1)^⟨a, t⟩| for t ≠ 0. So some assignment in the list
satisfies 7/8 − 3·bias/8 of the clauses.

All seeds together have no bias. By Hoeffding's bound about 2·ln(2n)/bias² random ones will do,
which gives log log n + 2·log(1/γ) + O(1) bits. The bias of the seeds in use is computed exactly, so
the ratio rests on no chance.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np

from privopt.docstrings import documented
from privopt.errors import InputError, check_number
from privopt.leakage.cnf import read_formula
from privopt.leakage.result import LEAKAGE, Leaky, check_bits, in_bits
from privopt.numerics.arrays import Flags, Ints
from privopt.numerics.compiling import kernel


@documented(leakage=LEAKAGE)
@dataclass(frozen=True, repr=False, eq=False)
class Assignment(Leaky):
    """A truth value for each variable of a formula. It is not differentially private.

    Attributes
    ----------
    assignment : ndarray of bool, of shape (n_variables,)
        ``assignment[i]`` is the value of variable i + 1.
    ratio : float
        At least this share of all the clauses is satisfied. It is often more than was asked.
    {leakage}

    Examples
    --------
    >>> result = po.leakage.max_e3sat([[1, -2, 3], [-1, 2, 4]], n_variables=4)
    >>> result.assignment.shape, result.ratio, result.bits
    ((4,), 0.875, 3.0)
    """

    assignment: Flags


def max_e3sat(
    formula: Any,
    *,
    n_variables: int | None = None,
    gamma: float | None = None,
    bits: int | None = None,
) -> Assignment:
    """Satisfy most clauses of a formula, while leaking few bits about it.

    With neither `gamma` nor `bits`, 7/8 of the clauses are satisfied, and ⌈log₂ n⌉ + 1 bits leak
    for n variables. This is not differential privacy.

    Parameters
    ----------
    formula : path, File or array-like of shape (n_clauses, 3)
        A DIMACS CNF file, or its literals: variables are numbered from 1, and a negative number
        is a negated variable. Each clause needs three different variables.
    n_variables : int, optional
        The number of variables, at most 2²⁴. An array needs it, and a file declares its own.
    gamma : float, optional
        Satisfy at least 7/8 − `gamma` of the clauses, with as few bits as that allows. It may be
        from 0 to 3/8.
    bits : int, optional
        The most bits that may leak. Given alone, it gets the best ratio within them.

    Returns
    -------
    Assignment
        The assignment, and what it reveals.

    Examples
    --------
    >>> result = po.leakage.max_e3sat([[1, -2, 3], [-1, 2, 200]], n_variables=250, gamma=0.2)
    >>> result.bits, round(result.ratio, 2)
    (6.0, 0.71)
    """
    slack = None if gamma is None else check_number("gamma", gamma, 0, 3 / 8)
    allowed = None if bits is None else check_bits(bits)
    if allowed == 0:
        raise InputError(
            "Unless RP = NP, no efficient algorithm is sure of a ratio for 3SAT and leaks nothing. "
            "Allow at least 1 bit, or toss a coin for each variable, which gives 7/8 on average."
        )
    clauses, count = read_formula(formula, n_variables)
    width = (count - 1).bit_length()
    seeds, loss = _shortest_list(width, slack, allowed)
    used = len(seeds).bit_length()
    if allowed is not None and used > allowed:
        raise InputError(
            f"Ratio 7/8 - {slack:g} on {count:,} variables needs {used} bits, not {allowed}. "
            "Allow them, or raise gamma."
        )
    best = int(_failures(clauses, width, seeds).argmin())
    flipped, place = divmod(best, len(seeds))
    return Assignment(
        np.bitwise_count(np.arange(count) & seeds[place]) % 2 != flipped,
        ratio=7 / 8 - loss,
        bits=float(used),
        reveals=f"It reveals which of {2**used:,} public assignments satisfies the most clauses: "
        f"at most {in_bits(used)} about the formula. One clause can change it.",
    )


@lru_cache(maxsize=1)
def _shortest_list(width: int, slack: float | None, allowed: int | None) -> tuple[Ints, float]:
    """A power of two of seeds, and the share of clauses that their bias can cost."""
    size = 1 << width
    if slack is None:
        length = size if allowed is None else 1 << min(allowed - 1, width)
    else:
        # By Parseval's identity no fewer seeds have so small a bias.
        fewest = size / (1 + (size - 1) * (8 * slack / 3) ** 2)
        length = 1 << math.ceil(math.log2(fewest))
    # NumPy keeps a bit generator's raw stream the same in every version.
    shuffled = np.argsort(np.random.PCG64(0).random_raw(size if length < size else 0))
    while length < size:
        chosen = np.zeros(size, np.int64)
        chosen[shuffled[:length]] = 1
        loss = 3 / 8 * int(np.abs(_transform(chosen)[1:]).max()) / length
        if slack is None or loss <= slack:
            return np.sort(shuffled[:length]), loss
        length *= 2
    return np.arange(size), 0.0


def _failures(clauses: Ints, width: int, seeds: Ints) -> Ints:
    """For b = 0 and 1 and each seed, eight times the number of clauses failed, less a constant."""
    indices, signs = np.abs(clauses).T - 1, np.sign(clauses).T
    terms = np.zeros((2, 1 << width), np.int64)
    for degree in (1, 2, 3):
        for places in map(list, combinations(range(3), degree)):
            product = np.bitwise_xor.reduce(indices[places])
            np.add.at(terms[degree % 2], product, signs[places].prod(axis=0))
    even, odd = (_transform(row)[seeds] for row in terms)
    return np.array([even + odd, even - odd])


@kernel
def _transform(values: Ints) -> Ints:
    """The Walsh–Hadamard transform, in place: entry a becomes Σ values[t]·(-1)^⟨a, t⟩."""
    half = 1
    while half < len(values):
        for start in range(0, len(values), 2 * half):
            for at in range(start, start + half):
                one, other = values[at], values[at + half]
                values[at], values[at + half] = one + other, one - other
        half *= 2
    return values
