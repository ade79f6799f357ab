"""Every call that takes a budget is replayed on a neighbour, so a new one cannot go unaudited.

The files beside this one add neighbours that reach each mechanism's sensitivity.
"""

import tempfile
from contextlib import chdir

import numpy as np
import pytest
from private_calls import CALLS, COUNTS, NEED_DELTA, POINTS, make
from replay import Leak, audit

import privopt as po

BUDGETS = {"pure": {"epsilon": 2}, "delta": {"epsilon": 2, "delta": 1e-6}}
# Where a neighbour is not the same rows without the last.
NEIGHBOURS = {
    "lp.solve": po.lp.Program([3, 2], np.eye(2), [9001, 5000], maximize=True),
    "query.counter": 6,
    "query.evaluate": [3, 5],
    "query.low_rank": POINTS[:9] + np.outer(np.arange(9) == 0, [0.5, 0]),
    "query.pufferfish": 2,
    **{name: COUNTS + np.array([1, 0, 0]) for name, call in CALLS.items() if call.data is COUNTS},
}
# These hold private data, and only their answers are published. A threshold test draws noise long
# after its step, so replaying one takes the tape in test_linear_queries.py.
QUESTIONS = {
    "query.counter": lambda counter: counter.add(3),
    "query.multiplicative_weights": lambda guesser: guesser.histogram,
    "query.session": lambda session: session.ask([1, 0, 1], rmse=50),
    "query.sparse_vector": lambda tests: tests.deviation,
}


def audit_call(name, budget, publish):
    def mechanism(data):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            return publish(make(name, budget, data), data)

    data = CALLS[name].data
    return audit(mechanism, data, NEIGHBOURS[name] if name in NEIGHBOURS else data[:-1])


@pytest.mark.parametrize("kind", BUDGETS)
@pytest.mark.parametrize("name", CALLS)
def test_a_neighbour_changes_only_the_statistics(name, kind):
    def publish(result, _):
        return (QUESTIONS[name](result), result.statement) if name in QUESTIONS else result

    kind = "pure" if name == "query.pufferfish" else "delta" if name in NEED_DELTA else kind
    run = audit_call(name, BUDGETS[kind], publish)
    assert run.observed["errors"] is None
    assert run.tape.calls


def test_an_exact_count_beside_a_result_is_caught():
    with pytest.raises(Leak, match="results"):
        audit_call("coreset", BUDGETS["pure"], lambda result, data: (result, len(data)))
