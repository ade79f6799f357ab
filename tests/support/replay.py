"""The replay audit.

A mechanism is run once, and the meter's answers are recorded. It is then run on other inputs with
those same answers and the same public randomness. If it sees the data only through the meter,
nothing that can be observed changes. And between neighbours, each exact statistic moves by no more
than its declared sensitivity.
"""

import contextlib
import io
import logging
import pickle
import tempfile
import threading
import traceback
import warnings
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np

from privopt.testing import SeededNoise, noise_from


class Leak(AssertionError):
    pass


class Tape(SeededNoise):
    """Notes each call, and answers it afresh or, given an earlier tape, as that one did."""

    def __init__(self, seed, earlier=None):
        super().__init__(seed)
        self.seed, self.earlier = seed, earlier
        self.calls, self.statistics, self.answers = [], [], []

    def answer(self, step, exact):
        return self._note(step, exact, lambda: SeededNoise.answer(self, step, exact))

    def run(self, step, primitive):
        """A primitive reads the data itself, and is tested on its own."""
        return self._note(step, np.zeros(0, np.int64), lambda: primitive(self.random_bytes))

    def _note(self, step, exact, draw):
        at, call = len(self.calls), (step, exact.shape)
        if self.earlier is None:
            answer = draw()
        elif self.earlier.calls[at : at + 1] == [call]:
            answer = self.earlier.answers[at]
        else:
            raise Leak(f"The calls differ at number {at}: {call}")
        self.calls.append(call)
        self.statistics.append(exact.copy())
        self.answers.append(answer)
        return answer.copy()


@dataclass(frozen=True)
class Run:
    tape: Tape
    observed: dict
    result: object


def record(mechanism, data, seed=0):
    return _run(mechanism, data, Tape(seed))


def replay(mechanism, data, original):
    """Run on any other input, and raise Leak unless all that can be observed stays the same."""
    run = _run(mechanism, data, Tape(original.tape.seed, original.tape))
    for channel, seen in original.observed.items():
        if run.observed[channel] != seen:
            raise Leak(f"The {channel} differ: {seen!r:.300} and {run.observed[channel]!r:.300}")
    return run


def check_sensitivity(one, other):
    """Return the largest part of its bound that a statistic used. Python's integers are exact."""
    largest = 0
    for (step, _), before, after in zip(
        one.tape.calls, one.tape.statistics, other.tape.statistics, strict=True
    ):
        moved = before != after
        changes = (after[moved].astype(object) - before[moved].astype(object)).tolist()
        changes += [] if moved.size and moved.all() else [0]
        size, bound = {
            "laplace": (sum(map(abs, changes)), step.sensitivity),
            "gaussian": (sum(change**2 for change in changes), step.sensitivity**2),
            "exponential": (max(changes) - min(changes), step.sensitivity),
        }.get(step.mechanism, (0, 1))
        if size > bound:
            raise Leak(f"The sensitivity of {step} is exceeded: {size} > {bound}")
        largest = max(largest, size / bound)
    return largest


def audit(mechanism, data, *neighbours, seed=0):
    """Raise Leak if a neighbour breaks a rule. Return the run on `data`."""
    original = record(mechanism, data, seed)
    for neighbour in neighbours:
        check_sensitivity(original, replay(mechanism, neighbour, original))
    return original


def cost_of(step, *, pure):
    """A step's ε or ρ, worked out from its noise alone."""
    ratio = Fraction(step.sensitivity, step.scale)
    if pure:
        assert step.mechanism != "gaussian"
        return ratio
    return ratio**2 / (8 if step.mechanism == "exponential" else 2)


def _run(mechanism, data, tape):
    result = error = None
    with _messages() as (messages, warned), noise_from(tape):
        try:
            result = mechanism(data)
        except Leak:
            raise
        except Exception as raised:
            error = "".join(traceback.format_exception(raised))
    observed = {
        "errors": error,
        "calls": tape.calls,
        "messages": messages.getvalue(),
        "warnings": [str(warning) for warning in warned],
        "results": (repr(result), pickle.dumps(result)),
        "saved bytes": _saved(result) if hasattr(result, "save") else None,
    }
    return Run(tape, observed, result)


@contextlib.contextmanager
def _messages():
    """Gather whatever is printed, warned, or logged at any level."""
    stream, root = io.StringIO(), logging.getLogger()
    handler, level = logging.StreamHandler(stream), root.level
    # Numba logs its compilation, which happens once and has nothing to do with the data.
    handler.addFilter(lambda entry: not entry.name.startswith("numba"))
    # Py4J's own thread logs its freeing of objects that earlier tests of Spark left behind.
    handler.addFilter(lambda _: type(threading.current_thread()).__name__ != "FinalizerWorker")
    root.addHandler(handler)
    root.setLevel(logging.DEBUG)
    try:
        with (
            contextlib.redirect_stdout(stream),
            contextlib.redirect_stderr(stream),
            warnings.catch_warnings(record=True, action="always") as warned,
        ):
            yield stream, warned
    finally:
        root.removeHandler(handler)
        root.setLevel(level)


def _saved(release):
    with tempfile.TemporaryDirectory() as folder:
        release.save(Path(folder, "release"))
        return Path(folder, "release").read_bytes()
