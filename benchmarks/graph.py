"""Accuracy and speed of privopt.graph: python benchmarks/graph.py FOLDER [RUNS]

FOLDER, or its graphs/, holds SNAP's ca-GrQc.txt, facebook_combined.txt and email-Eu-core.txt, and
USairport500.txt. Errors are means over the runs of the largest absolute error in each family.
"""

import heapq
import sys
import tempfile
import tracemalloc
from pathlib import Path

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.csv
from scipy import sparse
from timing import seconds

import privopt as po

FOLDER = Path(sys.argv[1]) / "graphs" if Path(sys.argv[1], "graphs").is_dir() else Path(sys.argv[1])
RUNS = int(sys.argv[2]) if len(sys.argv) > 2 else 10
RNG = np.random.default_rng(0)


def load(name, weighted=False):
    data = [("weight", float)] if weighted else False
    return tidy(nx.read_edgelist(FOLDER / f"{name}.txt", nodetype=int, data=data))


def tidy(graph):
    graph = nx.convert_node_labels_to_integers(nx.Graph(graph), ordering="sorted")
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    return graph


def greedy_cover_size(graph):
    degrees, size = dict(graph.degree), 0
    heap = sorted((-degree, vertex) for vertex, degree in degrees.items())
    while heap:
        listed, vertex = heapq.heappop(heap)
        if degrees[vertex] > 0 and -listed != degrees[vertex]:
            heapq.heappush(heap, (-degrees[vertex], vertex))
        elif degrees[vertex] > 0:
            size, degrees[vertex] = size + 1, 0
            for other in graph[vertex]:
                degrees[other] -= 1
    return size


def covers(graphs):
    print("Induced cover over non-private greedy's, at epsilon=1: greedy, degree, gupta")
    for name, graph in graphs.items():
        edges, greedy = np.array(graph.edges), greedy_cover_size(graph)
        ratios, runs = [], 2 * RUNS * max(200_000 // len(edges), 1)
        for method in ("greedy", "degree", "gupta"):
            options = {"n_vertices": len(graph), "method": method, "epsilon": 1}
            orders = [po.graph.vertex_cover(edges, **options) for _ in range(runs)]
            ratios.append(np.mean([len(order.induced_cover(edges)) for order in orders]) / greedy)
        print(f"  {name:16}" + "".join(f"{ratio:8.4f}" for ratio in ratios))


class Judge:
    """Single vertices; 100 random cuts; Louvain communities and 50 unions; and a local search."""

    def __init__(self, name, graph):
        self.name, self.count = name, len(graph)
        self.weighted = nx.is_weighted(graph)
        self.rows = np.array(list(graph.edges(data="weight", default=1)))[:, : 2 + self.weighted]
        self.truth = nx.to_scipy_sparse_array(graph, range(len(graph)), dtype=float)
        found = nx.community.louvain_communities(graph, seed=0)
        flags = np.array([np.isin(range(len(graph)), [*each]) for each in found if len(each) >= 10])
        self.communities = np.vstack([flags, (RNG.random((50, len(flags))) < 0.5) @ flags])
        self.random = RNG.random((100, len(graph))) < 0.5

    def errors(self, synthetic):
        drawn = sparse.csr_array((synthetic.weights, synthetic.edges.T), shape=self.truth.shape)
        error = drawn + drawn.T - self.truth

        def on(sides):
            return np.abs((error @ sides.T.astype(float) * ~sides.T).sum(axis=0))

        families = [(sides, on(sides)) for sides in (self.random, self.communities)]
        starts = np.vstack([sides[np.argsort(-errors)[:3]] for sides, errors in families] * 2)
        spins, signs = starts.T * 2.0 - 1, np.repeat([1, -1], 6)
        for _ in range(60):
            gains = spins * (error @ spins) * signs
            spins[(gains > 0) & (RNG.random(spins.shape) < 0.4)] *= -1
        largest = [errors.max() for _, errors in families]
        return [abs(error.sum(axis=1)).max(), *largest, max(on(spins.T > 0).max(), *largest)]

    def release(self, **options):
        return po.graph.cuts(self.rows, n_vertices=self.count, weighted=self.weighted, **options)

    def report(self, omits=(0,), runs=RUNS, **options):
        releases = [self.release(**options) for _ in range(runs)]
        for omit in omits:
            errors = np.mean([self.errors(each.synthetic(omit=omit)) for each in releases], axis=0)
            given = {key: value for key, value in options.items() if key != "sides"}
            terms = ", ".join(f"{key}={value}" for key, value in {**given, "omit": omit}.items())
            figures = "".join(f"{error:9,.0f}" for error in errors)
            print(f"  {self.name:16}{releases[0].method:8}{figures}  {terms}")

    def intervals(self, **options):
        sides = self.communities[self.communities.any(axis=1)]
        truth = (self.truth @ sides.T.astype(float) * ~sides.T).sum(axis=0)[:, None]
        releases = [self.release(epsilon=1, **options) for _ in range(5)]
        value, low, high = np.array([list(map(each.cut, sides)) for each in releases]).T
        print(
            f"  {self.name:16}{releases[0].method:11}{abs(value - truth).max(axis=0).mean():9,.0f}"
            f"{np.median(high - low):9,.0f}{((low <= truth) & (truth <= high)).mean():7.0%}"
        )


def cuts(graphs):
    facebook, email, *others = (Judge(*named) for named in graphs.items())
    airports = Judge("USairport500", load("USairport500", weighted=True))
    print("Synthetic graphs: error on single vertices, random cuts, communities, the worst found")
    facebook.report(epsilon=1, omits=(0, 0.1), runs=2 * RUNS)
    for epsilon in (2, 2.5, 4):
        facebook.report(epsilon=epsilon, runs=3)
    facebook.report(epsilon=1, sides=facebook.communities, runs=1)
    for judge in (email, *others):
        judge.report(epsilon=1, runs=3)
    airports.report(epsilon=1, delta=1e-6)
    airports.report(epsilon=1)
    print("Community cuts at epsilon=1: largest error, median interval width, coverage")
    for judge in (facebook, email):
        for method in ("flips", "blocks", "projection"):
            judge.intervals(method=method)
        judge.intervals(sides=judge.communities, delta=1e-6)


def counts(graphs):
    print("Node-private edge count at epsilon=1: median relative error, lower end, coverage")
    for name, graph in graphs.items():
        edges = np.array(graph.edges)
        given = {"n_vertices": len(graph), "epsilon": 1}
        found = [po.graph.edge_count(edges, **given) for _ in range(20 * RUNS)]
        value, low, high = np.array([each.estimate for each in found]).T / len(edges)
        covered = ((low <= 1) & (high >= 1)).mean()
        print(f"  {name:16}{np.median(abs(value - 1)):8.1%}{np.median(low):8.1%}{covered:8.0%}")


def speed():
    count = 10**6
    edges = (RNG.random((10**7, 2)) ** 2 * count).astype(np.int64)
    given = {"n_vertices": count, "epsilon": 1}
    base = seconds(lambda: np.argsort(edges[:, 0] * count + edges[:, 1]))
    print(
        f"10M edges on 1M vertices: processor seconds, and over an argsort of them ({base:.2f} s)"
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "edges.csv")
        pyarrow.csv.write_csv(pa.table({"source": edges[:, 0], "target": edges[:, 1]}), path)
        jobs = {
            "vertex cover": lambda: po.graph.vertex_cover(edges, **given),
            "  from a CSV file": lambda: po.graph.vertex_cover(path, **given),
            "  by degree": lambda: po.graph.vertex_cover(edges, method="degree", **given),
            "  by Gupta et al.": lambda: po.graph.vertex_cover(edges, method="gupta", **given),
            "edge count": lambda: po.graph.edge_count(edges, **given),
        }
        for name, job in jobs.items():
            spent = seconds(job)
            print(f"  {name:20}{spent:8.2f}{spent / base:8.1f}")
    tracemalloc.start()
    spent = seconds(lambda: po.graph.cuts(edges, **given).synthetic())
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    print(f"  {'synthetic graph':20}{spent:8.2f}{spent / base:8.1f}, peak {peak:,.0f} MiB")


if __name__ == "__main__":
    sizes = [600, 500, 400, 300, 300, 200, 200, 100]
    chances = 0.002 + np.diag(60 / np.array(sizes))
    GRAPHS = {
        "ego-Facebook": load("facebook_combined"),
        "email-Eu-core": load("email-Eu-core"),
        "ca-GrQc": load("ca-GrQc"),
        "planted blocks": tidy(nx.stochastic_block_model(sizes, chances, seed=0)),
        "geometric": tidy(nx.random_geometric_graph(3000, 0.065, seed=0)),
        "power law": tidy(nx.powerlaw_cluster_graph(3000, 12, 0.4, seed=0)),
    }
    for part in (covers, cuts, counts):
        part(GRAPHS)
    speed()
