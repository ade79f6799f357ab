"""Files of every released format version, made from simulated people, must keep opening."""

import os
import pickle
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from saved_files import QUESTIONS, RELEASES, SAVED, contents

import privopt as po
from privopt.cluster.coreset import SUMMARIES
from privopt.cluster.streams.store import VERSION as STREAM_VERSION
from privopt.loading import KINDS
from privopt.privacy.ledger import VERSION as LEDGER_VERSION

# The points, the people and the mean distance to the domain's centre, when each was saved.
CORESETS = {
    "v1-tree": (296, 418.571, 6.69598),
    "v1-histogram": (37, 372.547, 5.29311),
    "v1-pool": (574, 827.304, 10.0943),
    "v1-voronoi": (167, 354.727, 0.179048),
    "v2-tree": (258, 295.666, 0.146486),
    "v2-voronoi": (155, 2990.641, 0.629071),
    "v2.sphere-voronoi": (186, 380.404, 0.981621),
    "v2.boundary-tree": (255, 332.864, 3.64993),
    "v2.boxes-pool": (510, 630.876, 0.162349),
    "v2.balls-pool": (64, 647.965, 0.218042),
    "v1-zones": (20, 984.286, 34.1606),
    "v1-groups": (533, 427.019, 33.5913),
}
# The graphs are complete on a to h, without the edges at h, and were released at ε=1000.
CUT = (lambda cuts: cuts.cut(["a", "b"]).value, pytest.approx(10, rel=0.3))
FITTED = (lambda fitted: fitted.answers[2, 0], pytest.approx(300, abs=15))
BLANKS = 40
# For each of the other files, a question and its answer.
ANSWERS = {
    "v1-centers": (lambda found: sorted(found.sizes), pytest.approx([200, 400], abs=15)),
    "v1-centers-tree": (lambda found: found.sizes.low.max(), pytest.approx(400, abs=30)),
    "v1-clusters": (lambda found: found.sizes.sum(), pytest.approx(600, abs=5)),
    "v1-cover-fractional": (lambda cover: cover.cost, 2),
    "v1-cover-ordering": (lambda ordering: ordering.labels, ("b", "a", "c")),
    "v1-cover-sets": (lambda cover: cover.labels, ("b",)),
    "v1-graph-blocks": CUT,
    "v1-graph-edge-count": (lambda count: count.estimate.value, pytest.approx(21, abs=0.5)),
    "v1-graph-edge-count-complete": (lambda count: count.estimate.high, pytest.approx(21, abs=0.5)),
    "v1-graph-filter": CUT,
    "v1-graph-flips": CUT,
    "v1-graph-order": (lambda order: order.order[-1], "h"),
    "v1-graph-pairs": CUT,
    "v1-graph-projection": CUT,
    "v1-graph-weights": CUT,
    "v1-lp-demand": (
        lambda demand: (demand.confidence, demand.value["north", 1], demand.low["south", 2]),
        (1, pytest.approx(300, abs=15), 0),
    ),
    "v1-lp-market": (
        lambda market: market.bundle([0.9, 0.1]),
        pytest.approx([0.983025, 0], abs=1e-6),
    ),
    "v1-lp-solution": (
        lambda solution: (solution.column_names, solution.guarantee.confidence, solution.x[1]),
        (("a", "b"), 1, pytest.approx(485, abs=15)),
    ),
    "v1-lp-solution-parts": (
        lambda solution: (solution.includes_constant, solution.guarantee.loss, solution.x[0]),
        (False, None, pytest.approx(885, abs=20)),
    ),
    "v1-lp-solution-split": (lambda solution: len(solution.guarantee.clipping), 1),
    "v1-lp-solution-stopped": (
        lambda solution: (solution.status, solution.gap > 0, solution.intervals.shape),
        ("feasible", True, (30, 2)),
    ),
    "v1-lsh-candidates": (lambda found: found.weights, pytest.approx([300, 300], abs=5)),
    "v1-lsh-choice": (lambda choice: choice.chosen.tolist(), [0, 1]),
    "v1-query-answers": FITTED,
    "v1-query-block-median": (lambda median: (median.blocks, median.rank_error), (72, 29)),
    "v1-query-distances": (
        lambda distances: distances.mean([0]).value,
        pytest.approx(0.25, abs=0.01),
    ),
    "v1-query-histogram": FITTED,
    "v1-query-keywords": (lambda words: sorted(words.top(1)), ["late", "refund"]),
    "v1-query-low-rank": (
        lambda factors: np.linalg.norm(factors.toarray()),
        pytest.approx(136.8207),
    ),
    "v1-query-marginals": (
        lambda marginals: marginals.count({"b": "x", "a": "[1, 2)"}).value,
        pytest.approx(40, abs=5),
    ),
    "v1-query-marginals-selected": (
        lambda marginals: marginals.count({"sex": None}).value,
        pytest.approx(BLANKS, abs=5),
    ),
    "v1-query-summary": (
        lambda summary: summary.share("sex", None).value,
        pytest.approx(BLANKS / 600, abs=0.01),
    ),
    "v1-query-synthetic-binned": (
        lambda model: np.mean(model.sample()["bill"] == 0),
        pytest.approx(0.17, abs=0.03),
    ),
    "v1-query-synthetic": (
        lambda model: (((rows := model.sample())["b"] == "x") & (rows["a"] == 1)).sum(),
        pytest.approx(40, abs=8),
    ),
    "v1-query-value": (lambda value: value.estimate().value, pytest.approx(39.86114)),
    "v1-rings-points": (lambda net: net.points[0], pytest.approx([0.1809254, 0.1788807])),
}


def test_every_kind_of_release_and_of_summary_has_a_saved_file():
    assert {name.partition("-")[2] for name in CORESETS} == SUMMARIES.keys()
    assert {po.load(path).KIND for path in RELEASES.values()} == KINDS.keys() == QUESTIONS.keys()


# Those two are converted as they are opened.
@pytest.mark.parametrize("name", sorted(RELEASES.keys() - {"v1-tree", "v1-pool"}))
def test_saving_a_file_again_loses_nothing(name, tmp_path):
    po.load(RELEASES[name]).save(tmp_path / "again")
    (header, arrays), (saved, saved_arrays) = contents(tmp_path / "again"), contents(RELEASES[name])
    assert (_only(header, saved), arrays) == (saved, saved_arrays)


def _only(new, old):
    """Without the fields that were added after `old` was saved."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: _only(value, old[name]) for name, value in new.items() if name in old}
    return new


@pytest.mark.parametrize("name", [name for name in RELEASES if name not in CORESETS])
def test_a_release_gives_the_answer_that_it_gave(name):
    question, answer = ANSWERS[name]
    assert question(po.load(RELEASES[name])) == answer


@pytest.mark.parametrize("name", CORESETS)
def test_a_coreset_gives_the_answers_that_it_gave(name):
    release = po.load(RELEASES[name])
    points, people, distance = CORESETS[name]
    assert len(release.points) == points
    assert release.weights.sum() == pytest.approx(people, rel=1e-5)
    assert release.cost([release.domain.center]).value == pytest.approx(distance, rel=0.01)
    delta = None if name == "v1-zones" else 1e-6
    assert (release.statement.epsilon, release.statement.delta) == (1, delta)


def _copy_of_version(version, suffix, folder):
    path = shutil.copy(SAVED / f"v{version}.{suffix}", folder)
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (version,)
    return path


@pytest.mark.parametrize("version", range(1, LEDGER_VERSION + 1))
def test_every_version_of_a_ledger_has_a_file_that_opens(version, tmp_path):
    assert 0 < po.Ledger(_copy_of_version(version, "ledger", tmp_path)).spent < 1


@pytest.mark.parametrize("version", range(1, STREAM_VERSION + 1))
def test_every_version_of_a_stream_has_a_file_that_opens(version, tmp_path):
    stream = po.Stream(_copy_of_version(version, "stream", tmp_path))
    assert stream.status().periods
    assert stream.coreset().people.value > 100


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


@pytest.mark.usefixtures("seeded")
def test_a_stream_goes_on_with_its_running_counts(tmp_path):
    stream = po.Stream(shutil.copy(SAVED / "v2.stream", tmp_path))
    stream.add(np.full((100, 1), 0.5), period=3)
    totals = [total.value for total in stream.running_counts().values()]
    assert totals == pytest.approx([100, 200, 300], abs=15)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.skipif(os.name != "posix", reason="It holds a ledger's POSIX path.")
def test_pickled_estimators_open_and_answer_as_they_did():
    models = pickle.loads((SAVED / "estimators-0.3.0.pickle").read_bytes())
    rows = [[0.2, 0.2], [0.7, 0.8]]
    assert models["KMeans"].predict({"lat": [0.2, 0.8], "lon": [0.2, 0.7]}).tolist() == [0, 1]
    assert models["KMedian"].predict(rows).tolist() == [1, 0]
    with pytest.raises(AttributeError, match="measured no sizes"):
        models["KMeans"].describe()
    assert models["PCA"].transform(rows).ravel() == pytest.approx([-0.39, 0.39], abs=0.01)
    assert models["KMeans"].statement_.ledger.name == models["KMeans"].ledger.path.name
    assert all(repr(model) and str(model.statement_) for model in models.values())
