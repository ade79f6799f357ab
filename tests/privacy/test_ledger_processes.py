"""Racing and killed processes. Each one logs a line for every draw of noise that it begins."""

import contextlib
import time

import numpy as np
import pytest

import privopt as po
from privopt.privacy.exact import Exact
from privopt.privacy.meter import open_meter
from privopt.privacy.noise.source import NoiseSource
from privopt.testing import noise_from


class LoggedNoise(NoiseSource):
    def __init__(self, log, share):
        self.log, self.share = log, share

    def answer(self, step, exact):
        with self.log.open("a") as file:
            file.write(f"{step.share * self.share}\n")
        return exact


def release(ledger, log, share):
    with noise_from(LoggedNoise(log, share)), open_meter("", ledger=ledger, share=share) as meter:
        for part in (1 / 64, 31 / 64, 1 / 2):
            meter.noisy("count", Exact.proved(np.zeros(1, np.int64), l1=1), share=part)


def drawn(log):
    return sum(map(float, log.read_text().split()))


@pytest.mark.parametrize("share", [1, 1 / 4, 1 / 64])
def test_sixteen_racing_processes_spend_exactly_the_total(ledger, tmp_path, forks, share):
    log, start = tmp_path / "log", forks.Barrier(16)

    def race():
        start.wait()
        with contextlib.suppress(po.BudgetExceededError):
            for _ in range(100):
                release(ledger.path, log, share)

    racers = [forks.Process(target=race) for _ in range(16)]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join()
    assert [racer.exitcode for racer in racers] == [0] * 16
    assert drawn(log) == ledger.spent == 1
    assert len(ledger.balance().charges) == 1 / share


def test_kills_at_random_moments_lose_no_charge(ledger, tmp_path, forks):
    log, charged = tmp_path / "log", 0

    def keep_releasing(started):
        release(ledger, log, 1e-4)
        started.send(True)
        while True:
            release(ledger, log, 1e-4)

    for delay in np.random.default_rng(0).uniform(0, 0.01, 20):
        listener, started = forks.Pipe()
        workers = [forks.Process(target=keep_releasing, args=[started]) for _ in range(2)]
        for worker in workers:
            worker.start()
        began = listener.poll(60)
        time.sleep(delay)
        for worker in workers:
            worker.kill()
            worker.join()
        assert began
        earlier = charged
        charged = ledger.spent
        assert earlier < charged
        assert drawn(log) <= charged + 1e-12
    release(ledger, log, ledger.remaining)
    assert drawn(log) <= 1 + 1e-12
    assert 0 <= ledger.remaining < 1e-9
