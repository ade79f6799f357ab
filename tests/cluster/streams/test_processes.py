"""Races, kills and restarts, with real noise. No assertion depends on its values."""

import os
import time
from itertools import count

import numpy as np
import pytest

import privopt as po

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")

ROWS = np.random.default_rng(0).normal(0.5, 0.05, (300, 2))


@pytest.fixture
def stream(tmp_path, square):
    """With two periods added, so that children find the loops compiled."""
    stream = po.Stream.create(tmp_path / "s", domain=square, epsilon=1, recent=1000)
    for period in range(2):
        add(stream, period)
    stream.coreset()
    return stream


def add(stream, period):
    stream.add(ROWS, period=period, person=np.arange(300) + 300 * period)


def test_of_racing_processes_one_adds_the_period(stream, forks):
    barrier = forks.Barrier(4)

    def race():
        barrier.wait()
        try:
            add(stream, 2)
        except po.InputError as error:
            os._exit(3 if "already reached" in str(error) else 1)

    racers = [forks.Process(target=race) for _ in range(4)]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join()
    assert sorted(racer.exitcode for racer in racers) == [0, 3, 3, 3]
    assert stream.status().periods == 3


def test_kills_neither_corrupt_nor_redraw(stream, forks, tmp_path):
    def work():
        for period in count(stream.status().periods):
            stream.coreset(last=1, newcomers=True).save(
                tmp_path / f"{period - 1}.{os.getpid()}.seen"
            )
            add(stream, period)

    kills = int(os.environ.get("PRIVOPT_KILLS", 15))
    for delay in np.random.default_rng(0).uniform(0.01, 0.1, kills):
        worker = forks.Process(target=work)
        worker.start()
        time.sleep(delay)
        worker.kill()
        worker.join()
        assert worker.exitcode == -9
        latest = stream.status().periods - 1
        stream.coreset(last=1, newcomers=True).save(tmp_path / f"{latest}.parent{worker.pid}.seen")
    seen = {}
    for path in tmp_path.glob("*.seen"):
        period = int(path.name.split(".")[0])
        assert period <= latest
        assert seen.setdefault(period, path.read_bytes()) == path.read_bytes()
    add(stream, latest + 1)
    assert stream.coreset().statement.private


def test_testing_noise_in_one_period_taints_the_stream(stream):
    with po.testing.seeded_noise(0):
        add(stream, 2)
    add(stream, 3)
    assert "NOT PRIVATE" in stream.coreset(last=1, newcomers=True).statement.guarantee
