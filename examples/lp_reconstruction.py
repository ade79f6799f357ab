"""Why three kinds of private linear program are refused.

Each of n people holds a secret sign t, and controls one cost, one right-hand side or one column of
a program over x in [-1, 1]ⁿ. Any x within 1 of the optimum in every coordinate gives away every
sign. No (ε, δ)-private method can guess more than (e^ε + δ) / (1 + e^ε) of them on average, so none
is accurate. Declaring the true sensitivity, 2, is allowed, and gives an answer that poor.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

import privopt as po

PEOPLE, EPSILON, DELTA = 2000, 1, 1e-6

signs = np.random.default_rng(0).choice([-1.0, 1.0], PEOPLE)
nothing, identity = np.zeros(PEOPLE), sparse.eye_array(PEOPLE)
cases = {
    # Maximise the sum of t·x.
    "objective": (po.lp.Objective, {}, {"c": -signs}),
    # x = t.
    "right-hand side": (po.lp.Rhs, {}, {"c": nothing, "A_eq": identity, "b_eq": signs}),
    # t·x >= 1.
    "column": (
        po.lp.Columns,
        {"pattern": identity},
        {"c": nothing, "A_ub": sparse.diags_array(-signs), "b_ub": -np.ones(PEOPLE)},
    ),
}


def revealed(x):
    """The share of signs that are guessed right, with half marks where x gives no hint."""
    return np.mean(1 + np.sign(x) * signs) / 2


limit = (np.exp(EPSILON) + DELTA) / (1 + np.exp(EPSILON))
print(f"No private method reveals more than {limit:.1%}")
for name, (part, more, arrays) in cases.items():
    program = po.lp.Program(**arrays, bounds=(-1, 1))
    budget = {"epsilon": EPSILON, "delta": DELTA}
    try:
        po.lp.solve(program, private=part("high", **more), **budget)
    except po.InputError as refusal:
        print(f"\n{name}: {refusal}")
    print(f"  An exact solution reveals {revealed(linprog(**arrays, bounds=(-1, 1)).x):.1%}")
    private = po.lp.solve(program, private=part(2, **more), tolerance=np.inf, **budget)
    print(f"  A private one reveals {revealed(private.x):.1%}")
