"""Files of every released format version, made from simulated people, must keep opening."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import privopt as po
from privopt.cluster.methods import SUMMARIES

SAVED = Path(__file__).with_name("saved")
# The points, the people and the mean distance to the domain's centre, when each was saved.
RELEASES = {
    "v1-tree": (296, 418.571, 6.69598),
    "v1-histogram": (37, 372.547, 5.29311),
    "v1-pool": (574, 827.304, 10.0943),
    "v1-voronoi": (167, 354.727, 0.179048),
}


def test_every_kind_of_summary_has_a_saved_file():
    assert {name.partition("-")[2] for name in RELEASES} == set(SUMMARIES)


@pytest.mark.parametrize("name", RELEASES)
def test_a_release_opens_whole(name):
    release = po.load(SAVED / f"{name}.coreset")
    points, people, distance = RELEASES[name]
    assert len(release.points) == points
    assert release.weights.sum() == pytest.approx(people, rel=1e-5)
    assert release.cost([release.domain.center]).value == pytest.approx(distance, rel=0.01)
    assert (release.statement.epsilon, release.statement.delta) == (1, 1e-6)


def test_a_ledger_keeps_its_charges_and_takes_more(tmp_path, square):
    ledger = po.Ledger(shutil.copy(SAVED / "v1.ledger", tmp_path))
    po.coreset(np.empty((0, 2)), domain=square, ledger=ledger, share=0.5)
    assert ledger.spent == pytest.approx(0.5 + 0.131588, rel=1e-5)


@pytest.mark.usefixtures("seeded")
def test_a_stream_keeps_its_periods_and_knows_its_people(tmp_path):
    stream = po.Stream(shutil.copy(SAVED / "v1.stream", tmp_path))
    assert stream.coreset().weights.sum() == pytest.approx(378.637, rel=1e-5)
    stream.add(np.full((400, 2), [10.9, 50.9]), period=2, person=np.arange(400))
    assert stream.coreset().weights.sum() < 550
