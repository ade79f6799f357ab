import dataclasses
import tracemalloc

import networkx as nx
import numpy as np
import pytest

import privopt as po
from privopt.graph.cut_methods.release import METHODS

pytestmark = pytest.mark.usefixtures("seeded")
N = 120
GRAPH = nx.planted_partition_graph(3, N // 3, 0.7, 0.02, seed=0)
EDGES = np.array(GRAPH.edges)
HEAVY = np.column_stack([EDGES, np.random.default_rng(0).lognormal(5, 1.5, len(EDGES))])
SIDES = [range(40), range(20, 90), [7]]


def true_cut(edges, side, other=None):
    first = np.isin(edges[:, :2], side)
    second = ~first if other is None else np.isin(edges[:, :2], other)
    times = (first & second[:, ::-1]).sum(axis=1)
    return times @ (edges[:, 2] if edges.shape[1] == 3 else np.ones(len(edges)))


def synthetic_cut(release, side, **options):
    return true_cut(np.column_stack(release.synthetic(**options)), side)


def release_by(method, **options):
    edges = HEAVY if method == "filter" else EDGES
    sides = SIDES if method == "weights" else None
    options = {"n_vertices": N, "epsilon": 1, "delta": 1e-6, **options}
    weighted = method == "filter"
    return edges, po.graph.cuts(edges, weighted=weighted, sides=sides, method=method, **options)


@pytest.mark.parametrize("method", METHODS)
def test_intervals_cover(method):
    questions = [(side,) for side in SIDES]
    questions += [] if method == "projection" else [(range(50), range(30, 70))]
    hits = []
    for _ in range(8 if method == "weights" else 30):
        edges, release = release_by(method)
        for question in questions:
            _, low, high = release.cut(*question)
            hits.append(low <= true_cut(edges, *question) <= high)
    assert np.mean(hits) >= 0.87


@pytest.mark.parametrize("method", METHODS)
def test_with_little_noise_cuts_are_right_and_saving_keeps_them(method, tmp_path):
    edges, release = release_by(method, epsilon=200)
    release.save(tmp_path / "cuts.release")
    loaded = po.load(tmp_path / "cuts.release")
    assert loaded.method == method
    for side in SIDES:
        truth = pytest.approx(true_cut(edges, side), rel=0.3 if method == "projection" else 0.1)
        assert loaded.cut(side) == release.cut(np.isin(range(N), side))
        assert loaded.cut(side).value == truth
        assert method == "projection" or synthetic_cut(loaded, side) == truth
    with pytest.raises(ValueError, match="do not match"):
        dataclasses.replace(release, n_vertices=3)


@pytest.mark.parametrize("method", ["pairs", "flips"])
def test_all_pairs_are_unbiased_and_the_signed_graph_gives_the_same_cuts(method):
    releases = [release_by(method)[1] for _ in range(100)]
    values = [release.cut(SIDES[1]).value for release in releases]
    deviation = np.sqrt(70 * 50 * (2 if method == "pairs" else 0.92))
    assert np.mean(values) == pytest.approx(true_cut(EDGES, SIDES[1]), abs=deviation * 0.35)
    assert np.std(values) == pytest.approx(deviation, rel=0.2)
    assert synthetic_cut(releases[0], SIDES[1], signed=True) == pytest.approx(values[0])


@pytest.mark.parametrize("method", ["blocks", "flips"])
def test_synthetic_graphs_are_simple_and_keep_communities(method):
    edges = np.array(nx.planted_partition_graph(4, 150, 0.6, 0.005, seed=1).edges)
    edges = np.random.default_rng(0).permutation(600)[edges]
    community = np.random.default_rng(0).permutation(600)[:300]
    release = po.graph.cuts(edges, n_vertices=600, method=method, epsilon=2)
    drawn, weights = release.synthetic()
    assert len(np.unique(drawn, axis=0)) == len(drawn) == pytest.approx(len(edges), rel=0.1)
    assert (drawn[:, 0] < drawn[:, 1]).all()
    assert (weights == 1).all()
    # Degrees alone would put half of the edges in this cut.
    assert true_cut(drawn, community) < 0.15 * len(edges)
    assert np.array_equal(release.synthetic().edges, drawn)
    if method == "blocks":
        fewer = release.synthetic(omit=0.2).edges
        assert len(fewer) == pytest.approx(0.8 * len(edges), rel=0.1)
        assert true_cut(fewer, community) < true_cut(drawn, community)


def test_a_long_list_of_cuts_is_fitted_by_rounds():
    rng = np.random.default_rng(0)
    sides = (rng.random((1000, 6)) < 0.5).repeat(20, axis=1)
    release = po.graph.cuts(EDGES, n_vertices=N, sides=sides, method="weights", epsilon=3)
    assert any(step.mechanism == "exponential" for step in release.statement.steps)
    errors = [
        abs(release.cut(~side).value - true_cut(EDGES, *side.nonzero())) for side in sides[:99]
    ]
    assert max(errors) <= release.margin < 400


def test_the_method_follows_from_public_and_noisy_facts():
    def chosen(edges, count=N, **options):
        return po.graph.cuts(edges, n_vertices=count, **{"epsilon": 1, **options}).method

    light = np.column_stack([EDGES, np.full(len(EDGES), 3)])
    assert chosen(EDGES) == chosen(EDGES, rho=0.5, epsilon=None) == "flips"
    assert chosen(EDGES, 3000) == chosen(HEAVY, 20_000, weighted=True) == "blocks"
    assert chosen(HEAVY, 3000, weighted=True, delta=1e-6) == "filter"
    assert chosen(HEAVY, weighted=True) == chosen(light, weighted=True, delta=1e-6) == "pairs"
    assert chosen(EDGES, sides=SIDES) == "weights"
    assert chosen(EDGES, sides=[[vertex] for vertex in range(N)]) == "flips"


def test_a_large_sparse_graph_needs_no_table_of_pairs():
    edges = np.random.default_rng(0).integers(100_000, size=(200_000, 2))
    tracemalloc.start()
    drawn = po.graph.cuts(edges, n_vertices=100_000, epsilon=1).synthetic().edges
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(drawn) == pytest.approx(200_000, rel=0.02)
    assert peak < 10**8


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("count", "epsilon"), [(1, 1), (2, 1e12), (30, 1e-4)])
def test_an_empty_graph_gives_an_ordinary_release(method, count, epsilon):
    options = {"weighted": method == "filter", "sides": [[0]] if method == "weights" else None}
    release = po.graph.cuts(
        [], n_vertices=count, method=method, epsilon=epsilon, delta=1e-6, **options
    )
    value, low, high = release.cut([0])
    assert low <= value <= high
    assert method == "projection" or release.synthetic(omit=0.1).edges.shape[1] == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "best"}, "method must be 'auto'"),
        ({"method": "pairs", "n_vertices": 10_001}, "at most 10,000"),
        ({"method": "flips", "weighted": True}, "no weights"),
        ({"method": "filter"}, "erases"),
        ({"method": "filter", "weighted": True, "delta": None}, "needs epsilon with a delta"),
        ({"method": "weights"}, "Give sides"),
        ({"method": "blocks", "sides": SIDES}, "Leave out sides"),
        ({"sides": [[N]]}, "not one of the vertices"),
        ({"sides": [1, 2]}, "list of vertices"),
        ({"sides": [[True, False]]}, "one flag for each"),
    ],
)
def test_bad_requests_are_refused_before_any_charge(options, message, ledger, unreadable):
    options = {"n_vertices": N, "epsilon": 1, "delta": 1e-6, "ledger": ledger, **options}
    with pytest.raises(po.InputError, match=message):
        po.graph.cuts(unreadable, **options)
    assert ledger.spent == 0


def test_a_projection_refuses_what_it_cannot_answer():
    release = release_by("projection")[1]
    for ask in (release.synthetic, lambda: release.cut([1], [2])):
        with pytest.raises(po.InputError, match="projection"):
            ask()


@pytest.mark.parametrize("method", METHODS)
def test_every_figure_is_possible(method):
    for _ in range(5):
        release = release_by(method, epsilon=0.001)[1]
        for side in SIDES:
            value, low, high = release.cut(side)
            most = np.inf if release.weighted else len(side) * (N - len(side))
            assert 0 <= low <= value <= high <= most


@pytest.mark.parametrize(("epsilon", "error"), [(1, 1200), (1e6, 30)])
def test_a_projection_has_the_rows_that_suit_its_noise(epsilon, error):
    """With 128 rows, the errors would be about 3,000 and 47."""
    releases = [release_by("projection", epsilon=epsilon)[1] for _ in range(40)]
    truth = true_cut(EDGES, SIDES[1])
    assert np.mean([abs(each.cut(SIDES[1]).value - truth) for each in releases]) < error


@pytest.mark.parametrize("weighted", [False, True])
def test_a_projection_covers_a_cut_of_a_few_edges(weighted, monkeypatch):
    monkeypatch.setattr("privopt.graph.cut_methods.projection.MOST_ROWS", 128)
    edges = [(0, leaf, 100)[: 2 + weighted] for leaf in range(1, 8)]
    options = {"n_vertices": 8, "weighted": weighted, "method": "projection", "rho": 1e9}
    found = [po.graph.cuts(edges, **options).cut([0]) for _ in range(200)]
    assert sum(low <= (700 if weighted else 7) <= high for _, low, high in found) >= 190


@pytest.mark.parametrize(
    "edges",
    [[(0, 1, 1e11)], [(one, other, 6e10) for one in range(N) for other in range(one)]],
    ids=["pair", "total"],
)
def test_weights_that_would_be_capped_or_overflow_stop_the_release(edges):
    with pytest.raises(po.UnusableDataError, match=r"larger unit.* after spending 1% "):
        po.graph.cuts(edges, n_vertices=N, weighted=True, epsilon=1)
    release = po.graph.cuts([(0, 1, 6e10)], n_vertices=2, weighted=True, epsilon=1)
    assert release.cut([0]).value == pytest.approx(6e10)


def test_false_reports_do_not_fill_a_communitys_cut():
    edges = np.array(nx.planted_partition_graph(8, 100, 0.3, 0, seed=0).edges)
    release = po.graph.cuts(edges, n_vertices=800, method="flips", epsilon=3)
    # It is 130 to 350 by the seed. About 7,600 false reports cross this cut.
    assert synthetic_cut(release, range(400)) < 500


def test_a_long_list_that_is_measured_whole_is_answered_by_the_fit():
    sides = (np.random.default_rng(0).random((200, 12)) < 0.5).repeat(10, axis=1)
    release = po.graph.cuts(EDGES, n_vertices=N, sides=sides, method="weights", epsilon=3)
    truth = np.array([true_cut(EDGES, *side.nonzero()) for side in sides])
    found = np.array([release.cut(side).value for side in sides])
    assert abs(found - truth).mean() < 0.75 * abs(release.answers - truth).mean()
