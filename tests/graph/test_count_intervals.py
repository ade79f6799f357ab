import math
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import privopt as po

pytestmark = pytest.mark.usefixtures("seeded")
SAVED = Path(__file__).parents[1] / "saved"
GRAPHS = {
    "star": nx.star_graph(1000),
    "hubs": nx.complete_bipartite_graph(4, 300),
    "power law": nx.barabasi_albert_graph(500, 3, 0),
    "regular": nx.random_regular_graph(6, 300, 0),
    "empty": nx.empty_graph(50),
    "complete": nx.complete_graph(40),
}


def counts(name, runs, **options):
    edges, count = np.array(GRAPHS[name].edges), len(GRAPHS[name])
    return [po.graph.edge_count(edges, n_vertices=count, **options) for _ in range(runs)]


@pytest.mark.parametrize(
    "options",
    [{"epsilon": 1}, {"epsilon": 25}, {"rho": 50}, {"epsilon": 15, "max_degree": 6}],
    ids=str,
)
@pytest.mark.parametrize("name", GRAPHS)
def test_the_interval_covers_the_number_of_edges(name, options):
    value, low, high = np.array([each.estimate for each in counts(name, 40, **options)]).T
    true = len(GRAPHS[name].edges)
    assert ((low >= 0) & (low <= value) & (value <= high)).all()
    assert ((low <= true) & (true <= high)).sum() >= 33


@pytest.mark.parametrize("budget", [{"epsilon": 1e4}, {"epsilon": 1e12}, {"rho": 1e12}], ids=str)
@pytest.mark.parametrize("name", GRAPHS)
def test_a_large_budget_counts_every_hub_and_closes_the_interval(name, budget):
    found = np.median([each.estimate for each in counts(name, 5, **budget)], axis=0)
    assert found == pytest.approx([len(GRAPHS[name].edges)] * 3, abs=2)


@pytest.mark.parametrize("kind", ["epsilon", "rho"])
def test_testing_the_cap_never_makes_a_larger_budget_noisier(kind):
    steps = [
        counts("regular", 1, max_degree=6, **{kind: amount})[0].statement.steps
        for amount in np.geomspace(1, 300, 40)
    ]
    # Noise alone sometimes calls for a second look at the missing vertices.
    scales = [each[-1].scale for each in steps if each[0].what != each[1].what]
    assert np.diff(scales).max() <= 1


def test_a_saved_count_claims_an_upper_end_only_if_it_was_tested():
    untested = po.load(SAVED / "v1-graph-edge-count.release")
    assert untested.capped == pytest.approx((21, 21, 21), abs=0.1)
    assert untested.estimate == (*untested.capped[:2], math.inf)
    assert untested.to_dict()["estimate"][2] == math.inf
    assert "21 or more" in repr(untested)
    tested = po.load(SAVED / "v1-graph-edge-count-complete.release")
    assert tested.estimate == pytest.approx((21, 21, 21), abs=0.1)


@pytest.mark.parametrize(("listed", "spent"), [(2200, "5%"), (3700, "30%")])
def test_a_count_stops_as_soon_as_the_missing_vertices_stand_out(listed, spent):
    edges = np.arange(4000).reshape(-1, 2)
    with pytest.raises(po.UnusableDataError, match=f"after spending {spent} "):
        po.graph.edge_count(edges, n_vertices=listed, epsilon=1)
