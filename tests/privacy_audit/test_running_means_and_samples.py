"""Lloyd's rounds on running means, and rounds on a secret sample of the people."""

import numpy as np
import pytest
from heuristics import embeddings
from replay import check_sensitivity, record, replay

import privopt as po
from privopt.data.inputs import Owners
from privopt.data.sources.source import MemorySource, RawRows
from privopt.measure.session import open_session
from privopt.measure.statistic import TotalWeight
from privopt.privacy.meter import UNIT, open_meter

pytestmark = pytest.mark.usefixtures("seeded")


def test_one_person_moves_each_round_by_no_more_than_its_sensitivity():
    case = embeddings(64, 12, 1500)

    def release(added):
        who = np.r_[np.full(len(added), len(case.rows)), np.arange(len(case.rows))]
        model = po.KMeans(12, domain=case.domain, epsilon=1, delta=1e-6, public=case.rows[:20])
        return model.fit(np.vstack([added, case.rows]), person=who).describe()

    original = record(release, case.rows[:0])
    steps = [step.what for step in original.result.statement.steps]
    assert steps.count("distances from the cells' centres") > 10
    roamer = np.random.default_rng(0).normal(size=(301, 64))
    for added in np.full((1, 64), -1e300), case.rows[:1], roamer:
        check_sensitivity(original, replay(release, added, original))


def test_a_sample_takes_each_person_whole_and_by_their_own_coin_alone():
    people, domain = np.array([0, 1, 2, 1, -1, 2, 2]), po.Box([0], 1)
    source = MemorySource(RawRows(np.ones((7, 1)), people), domain)
    for coins in [0, 0, 0], [1, 0, 0], [0, 1, 1], [1, 1, 1]:
        sample = source.sample(lambda _, coins=coins: np.array(coins, np.bool_))
        assert sample.total(TotalWeight())[0] / UNIT == pytest.approx(sum(coins), abs=1e-6)


def test_samples_are_drawn_afresh_and_stand_for_everybody_at_full_cost():
    rows, domain = np.ones((100_000, 1)), po.Box([0], 1)
    with (
        open_meter("", rho=100) as meter,
        open_session(rows, domain, None, Owners(None, None, "refuse"), meter) as session,
    ):

        def count():
            return meter.noisy("people", session.total(TotalWeight()), share=0.1)

        sampled = []
        for _ in range(2):
            with session.sampling(0.25):
                sampled.append(count())
        whole = count()
        first, _, last = session.statement().steps[-3:]
    assert whole.values[0] == pytest.approx(len(rows), abs=2)
    assert sampled[0].values[0] == pytest.approx(len(rows), rel=0.03)
    assert abs(sampled[0].values[0] - sampled[1].values[0]) > 10
    assert sampled[0].deviation == 4 * whole.deviation
    assert first == last
