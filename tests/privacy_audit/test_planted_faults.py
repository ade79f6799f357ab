"""The audit must be able to fail: each fault here is one that it has to catch."""

import logging
import sys
import warnings
from dataclasses import replace

import numpy as np
import pytest
from replay import Leak, audit

import privopt as po
from privopt.cluster.methods import METHODS
from privopt.data.sources import source as rules
from privopt.measure.session import Session
from privopt.privacy.exact import Exact
from privopt.privacy.meter import UNIT, Meter, open_meter
from privopt.privacy.unsealing import unsealed

VALUES = np.linspace(0, 1, 50)
NEIGHBOUR = np.r_[VALUES, 3.0]


def clipped_sum(meter, values, *, limit=1, sensitivity=UNIT, share=0.5):
    exact = (np.minimum(values, limit) * UNIT).astype(np.int64).sum(keepdims=True)
    return meter.noisy("sum", Exact.proved(exact, l1=sensitivity), share=share).values


def counts(meter, exact):
    return meter.noisy("counts", Exact.proved(np.array(exact), l1=1), share=0.5).values


def wrongly_monotone(meter, values):
    scores = Exact.proved(np.r_[len(values), -len(values)], linf=1, monotone=True)
    return meter.select("", scores, share=1)


def warn_of_outliers(meter, values):
    if values.max() > 1:
        warnings.warn("A value was clipped.", stacklevel=1)


def chained_error(meter, values):
    try:
        float(f"cell {values[-1]}")
    except ValueError as error:
        raise po.InputError("Bad cell.") from error


class SavesCount:
    """Hides the count from everything but its file."""

    def __init__(self, count):
        self.save = lambda path: path.write_text(str(count))

    def __reduce__(self):
        return str, ()

    def __repr__(self):
        return "release"


FAULTS = {
    "bound too small": ("sensitivity", lambda m, x: clipped_sum(m, x, sensitivity=UNIT - 1)),
    "unclipped row": ("sensitivity", lambda m, x: clipped_sum(m, x, limit=np.inf)),
    "one person in two cells": ("sensitivity", lambda m, x: counts(m, [len(x), len(x)])),
    "overflow": ("sensitivity", lambda m, x: counts(m, [-(2**63) if len(x) % 2 else 2**63 - 1])),
    "scores wrongly called monotone": ("sensitivity", wrongly_monotone),
    "mean over the exact count": ("results", lambda m, x: clipped_sum(m, x) / len(x)),
    "exact count in a file": ("saved bytes", lambda m, x: SavesCount(len(x))),
    "exact count printed": ("messages", lambda m, x: print(len(x), file=sys.stderr)),
    "exact count logged": ("messages", lambda m, x: logging.getLogger("privopt").debug(len(x))),
    "warning on an outlier": ("warnings", warn_of_outliers),
    "cell in a chained error": ("errors", chained_error),
    "extra step on an outlier": ("calls", lambda m, x: x.max() > 1 and clipped_sum(m, x)),
    "skipped step on an outlier": ("calls", lambda m, x: x.max() <= 1 and clipped_sum(m, x)),
    "share from the exact count": ("calls", lambda m, x: clipped_sum(m, x, share=1 / len(x))),
    "only occupied cells": ("calls", lambda m, x: counts(m, np.unique_counts(x // 0.5).counts)),
    "noise from elsewhere": ("results", lambda m, x: np.random.default_rng().normal()),
}


def metered(body, budget):
    def mechanism(values):
        with open_meter("test", **budget) as meter:
            return body(meter, values)

    return mechanism


@pytest.mark.parametrize("budget", [{"epsilon": 1}, {"rho": 1}], ids=["pure", "zcdp"])
class TestSmallMechanisms:
    def test_a_sound_one_passes(self, budget):
        assert audit(metered(clipped_sum, budget), VALUES, NEIGHBOUR).result is not None

    @pytest.mark.parametrize(("finding", "body"), FAULTS.values(), ids=FAULTS)
    def test_a_faulty_one_is_caught(self, finding, body, budget):
        with pytest.raises(Leak, match=f"The {finding}"):
            audit(metered(body, budget), VALUES, NEIGHBOUR)


@pytest.mark.parametrize("method", METHODS)
class TestFaultsInRealBuilders:
    @pytest.fixture
    def run_audit(self, method, blobs, square):
        def mechanism(rows):
            people = np.minimum(np.arange(len(rows)), 1000)
            return po.coreset(rows, person=people, domain=square, epsilon=1, method=method)

        return lambda: audit(mechanism, blobs[::6], np.vstack([blobs[::6], blobs[:2]]))

    def test_an_understated_sensitivity_after_the_probe(self, run_audit, monkeypatch):
        honest = Meter.noisy

        def understated(meter, what, exact, *, share):
            if meter.remaining < 1:
                exact = Exact.proved(unsealed(exact), l1=exact.l1 * 9 // 10)
            return honest(meter, what, exact, share=share)

        monkeypatch.setattr(Meter, "noisy", understated)
        with pytest.raises(Leak, match="The sensitivity"):
            run_audit()

    def test_a_weight_for_each_row_instead_of_each_person(self, run_audit, monkeypatch):
        monkeypatch.setattr(
            rules, "_split_evenly", lambda _, statuses, __: rules.whole_weights(statuses)
        )
        with pytest.raises(Leak, match="The sensitivity"):
            run_audit()

    def test_steering_by_the_exact_count(self, run_audit, monkeypatch):
        honest = Session.__init__

        def with_exact_probe(session, rows, meter, probe, *others):
            exact = replace(probe, people=float(rows.statuses()[0] / UNIT))
            honest(session, rows, meter, exact, *others)

        monkeypatch.setattr(Session, "__init__", with_exact_probe)
        with pytest.raises(Leak, match=r"The (calls|results)"):
            run_audit()
