"""Time each public function and command, small and large, beside a non-private equivalent.

Run it alone. It prints the Markdown table of docs/benchmarks/speed.md.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from functools import cache, partial
from itertools import combinations
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import shapely
from everything_inputs import BANDS, BUDGET, COLUMNS, PATIENTS, SQUARE, Inputs, cube, stream, topics
from scipy import sparse
from scipy.optimize import linprog
from scipy.sparse.linalg import svds
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer

import privopt as po
from privopt import audit, cover, graph, leakage, lp, lsh, query, rings
from privopt.query.linear.design import _remembered

PLANE = {"domain": SQUARE, **BUDGET}
TABLE = {"person": None, **BUDGET}
# A quick case is repeated for this many seconds, and its best run counts.
ENOUGH = 0.4


def greedy(members, k):
    left, by_set = np.ones(members.shape[0]), members.T.tocsr().astype(float)
    for _ in range(k):
        left[by_set[[np.argmax(by_set @ left)]].indices] = 0


def farthest_first(plane, k):
    gaps = np.full(len(plane), np.inf)
    for _ in range(k):
        gaps = np.minimum(gaps, cdist(plane[[gaps.argmax()]], plane)[0])


def planned(workload, **budget):
    _remembered.cache_clear()
    return query.plan(workload, **budget)


def each(ask, items, *arguments, **options):
    return [ask(item, *arguments, **options) for item in items]


def matching(edges, n_vertices=None):
    return {end for pair in nx.maximal_matching(nx.Graph(edges.tolist())) for end in pair}


def tables(table, k):
    for names in combinations(COLUMNS, k):
        np.bincount(np.ravel_multi_index(each(table.get, names), each(COLUMNS.get, names)))


def encoded(visits):
    return pd.get_dummies(visits[["bill", "nights", "paid", "band"]], dtype=float)


def described(visits):
    groups = visits.groupby("ward")
    groups[["bill", "nights"]].agg(["mean", "median"])
    return groups["paid"].value_counts(), groups["band"].value_counts()


def alone():
    """For a call that has no non-private equivalent."""


# fmt: off
# Each non-private equivalent, with the calls that it stands beside. Parameters name inputs.
CALLS = [
    ("scikit-learn", lambda plane, k: KMeans(k, n_init=1).fit(plane), {
        "KMeans, 2-d": lambda plane, k: po.KMeans(k, **PLANE).fit(plane),
        "KMedian, 2-d": lambda plane, k: po.KMedian(k, **PLANE).fit(plane),
        "coreset, 2-d": lambda plane: po.coreset(plane, **PLANE),
        "Coreset.solve": lambda release, k: release.solve(k),
        "Coreset.solve, candidates":
            lambda release, k, candidates: release.solve(k, candidates=candidates),
        "Coreset.sweep": lambda release, k: release.sweep(range(k - 4, k)),
        "Coreset.sweep, from 1 to 5k": lambda release, k: release.sweep(range(1, 5 * k + 1)),
        "Coreset.report": lambda release, k, new: release.report(new.with_suffix(".html"), k=k),
        "Stream": lambda plane, new: po.Stream(stream(new, plane)).coreset(),
        "local.simulate": lambda plane: po.local.simulate(plane, domain=SQUARE, epsilon=2),
    }),
    ("scikit-learn", lambda cloud, k: KMeans(k, n_init=1).fit(cloud), {
        "KMeans, many-d": lambda cloud, k: po.KMeans(k, **cube(cloud)).fit(cloud),
        "KMedian, many-d": lambda cloud, k: po.KMedian(k, **cube(cloud)).fit(cloud),
        "coreset, many-d": lambda cloud: po.coreset(cloud, **cube(cloud)),
    }),
    ("pandas groupby", lambda visits: visits.groupby(["zone", "band"])["patient"].nunique(), {
        "coreset, zones and groups": lambda visits, zones: po.coreset(
            visits, domain=zones, zone="zone", by={"band": BANDS}, **PATIENTS),
        "coreset, nearest zone": lambda visits, zones: po.coreset(visits, domain=zones, **PATIENTS),
        "lp.release": lambda visits, zones: lp.release(
            lp.Counts(visits, by="zone", amount="nights", most=20, person="patient"),
            zones.ids, **BUDGET),
    }),
    ("Shapely", lambda plane, coast: shapely.contains_xy(coast, plane), {
        "Region.from_geometry": lambda coast: po.Region.from_geometry(coast),
        "coreset, boundary": lambda visits, county: po.coreset(visits, domain=county, **PATIENTS),
        "coreset, boundary and groups": lambda visits, county: po.coreset(
            visits, domain=county, by={"band": BANDS}, **PATIENTS),
    }),
    ("pandas pivot", lambda drives: drives.pivot(index="from_id", columns="to_id"), {
        "Travel": lambda drives: po.Travel(drives, unit="min"),
        "Coreset.solve, travel":
            lambda zoned, k, plots, travel: zoned.solve(k, candidates=plots, travel=travel),
        "Coreset.solve, budget": lambda zoned, k, plots, travel: zoned.solve(
            budget=k, costs="cost", candidates=plots, travel=travel),
        "Coreset.solve, target": lambda zoned, plots, travel: zoned.solve(
            objective="coverage", radius=40, target=0.8, candidates=plots, travel=travel),
        "Coreset.breakdown": lambda zoned, plan: zoned.breakdown(plan, by="band", radius=20),
        "Plan.to_file": lambda plan, new: plan.to_file(new.with_suffix(".gpkg")),
    }),
    ("pandas groupby", described, {
        "query.summarize": lambda visits, profile: query.summarize(
            visits, profile, by={"ward": range(50)}, **PATIENTS),
        "TableSummary.to_pandas": lambda summary: summary.to_pandas(),
        "TableSummary.report": lambda summary, new: summary.report(new.with_suffix(".html")),
    }),
    ("scikit-learn", lambda visits, k: KMeans(k, n_init=1).fit(encoded(visits)), {
        "KMeans, schema":
            lambda visits, profile, k: po.KMeans(k, domain=profile, **PATIENTS).fit(visits),
    }),
    ("scikit-learn", lambda messages, k: KMeans(k, n_init=1).fit(np.stack(messages["embedding"])), {
        "KMeans, sphere": topics,
    }),
    ("CountVectorizer", lambda messages: CountVectorizer().fit_transform(messages["text"]), {
        "query.keywords":
            lambda messages, topics: query.keywords(messages, text="text", by=topics, **TABLE),
    }),
    ("scikit-learn", lambda town, k: KMeans(k, n_init=1).fit(town), {
        "rings.weak_net": lambda town: rings.weak_net(town, 0.1, **PLANE),
        "rings.bicriteria": lambda town, k: rings.bicriteria(town, k, **PLANE),
        "rings.ring_coreset": lambda town, k: rings.ring_coreset(town, k, **PLANE),
        "rings.exponential_coreset":
            lambda town: rings.exponential_coreset(town, 2, side=4, size=4, **PLANE),
        "rings.nonprivate_coreset": lambda town, k: rings.nonprivate_coreset(town, k, gamma=0.5),
        "rings.nonprivate_bicriteria": lambda town, k: rings.nonprivate_bicriteria(town, k),
        "lsh.candidates": lambda town, k: lsh.candidates(town, 4 * k, **PLANE),
        "lsh.local_search": lambda town, sites: lsh.local_search(town, sites, 5, **PLANE),
        "lsh.local_search_in_table":
            lambda values: lsh.local_search_in_table(values, 3, bound=1, **BUDGET),
    }),
    ("k-d tree", lambda plane, sites: cKDTree(sites).query(plane), {
        "Coreset.cost": lambda release, sites: release.cost(sites),
        "Coreset.compare": lambda release, sites: release.compare(sites, -sites),
        "Coreset.coverage": lambda release, sites: release.coverage(sites, 0.2),
        "lsh.coreset_around": lambda plane, sites: lsh.coreset_around(plane, sites, **PLANE),
    }),
    ("scikit-learn", lambda cloud: PCA(5).fit(cloud), {
        "PCA": lambda cloud: po.PCA(5, **cube(cloud)).fit(cloud),
    }),
    ("SciPy svds", lambda matrix: svds(1.0 * matrix, 5), {
        "query.low_rank": lambda matrix: query.low_rank(matrix, 5, sensitivity=1, **BUDGET),
    }),
    ("pandas read_csv", lambda plane_csv: pd.read_csv(plane_csv), {
        "check": lambda plane_csv: po.check(plane_csv, person=None, domain=SQUARE),
    }),
    ("HiGHS", lambda arrays: linprog(*arrays), {
        "lp.read": lambda program_lp: lp.read(program_lp),
        "lp.solve, Rhs": lambda program: lp.solve(program, private=lp.Rhs(1), **BUDGET),
        "lp.solve, Objective":
            lambda program: lp.solve(program, private=lp.Objective(1e-3), **BUDGET),
    }),
    ("HiGHS", lambda needs: linprog(-np.ones(4), *needs, bounds=(0, 1)), {
        "lp.solve, Constraints": lambda needs: lp.solve(
            lp.Program(-np.ones(4), bounds=(0, 1)), private=lp.Constraints(*needs), **BUDGET),
    }),
    ("sorting each good's bids", lambda values: values.argsort(axis=0), {
        "lp.allocate": lambda values: lp.allocate(
            values, np.linspace(0.2, 1, len(values.T)) * len(values) / len(values.T), **BUDGET),
    }),
    ("greedy", greedy, {
        "cover.max_coverage": lambda members, k: cover.max_coverage(members, k, **BUDGET),
        "cover.partial_cover": lambda members: cover.partial_cover(members, 0.7, **BUDGET),
        "cover.set_cover": lambda members: cover.set_cover(members, **BUDGET),
        "cover.fractional_cover": lambda members: cover.fractional_cover(members, **BUDGET),
    }),
    ("NetworkX matching", lambda edges: matching(edges), {
        "graph.vertex_cover":
            lambda edges, vertices: graph.vertex_cover(edges, n_vertices=vertices, **BUDGET),
        "leakage.vertex_cover":
            lambda edges, vertices: leakage.vertex_cover(edges, n_vertices=vertices, bits=64),
        "leakage.matching_cover":
            lambda edges, vertices: leakage.matching_cover(edges, n_vertices=vertices),
        "leakage.cover_size":
            lambda edges, vertices: leakage.cover_size(edges, n_vertices=vertices),
    }),
    ("a sparse matrix", lambda edges: sparse.csr_array((np.ones(len(edges)), edges.T)), {
        "graph.cuts": lambda edges, vertices: graph.cuts(edges, n_vertices=vertices, **BUDGET),
        "graph.edge_count":
            lambda edges, vertices: graph.edge_count(edges, n_vertices=vertices, **BUDGET),
        "Cuts.cut": lambda cuts, vertices: cuts.cut(range(vertices // 3)),
        "Cuts.synthetic": lambda cuts: cuts.synthetic(),
    }),
    ("NumPy bincount", lambda table: tables(table, 3), {
        "query.marginals, 3-way": lambda table: query.marginals(table, COLUMNS, k=3, **TABLE),
    }),
    ("NumPy bincount", lambda table: tables(table, 2), {
        "query.marginals, 2-way": lambda table: query.marginals(table, COLUMNS, k=2, **TABLE),
        "query.synthesize": lambda table: query.synthesize(table, COLUMNS, **TABLE),
        "Synthetic.sample": lambda model: model.sample(),
    }),
    ("NumPy noise and sums", lambda grid: np.random.default_rng().normal(grid).cumsum(0), {
        "query.Plan.release": lambda boxes, grid: boxes.release(grid),
        "Answers.project": lambda answers: answers.project(),
    }),
    ("a matrix product", lambda asked, line: asked @ line, {
        "query.session": lambda asked, line: each(query.session(line, rho=50).ask, asked, rmse=9),
        "query.sparse_vector": lambda asked, line: each(
            query.sparse_vector(line, epsilon=1).exceeds, asked, int(line.sum())),
        "query.multiplicative_weights":
            lambda asked, line: each(query.multiplicative_weights(line, rho=0.5).ask, asked),
        "query.mwem": lambda asked, line, rounds: query.mwem(asked, line, rounds=rounds, rho=0.5),
    }),
    ("NumPy", lambda plane, sites: cdist(sites, plane, "cityblock").mean(axis=1), {
        "query.distances":
            lambda plane, sites: query.distances(plane, metric="l1", **PLANE).means(sites),
    }),
    ("NumPy", lambda plane: np.sin(plane[:, 0]).mean(), {
        "query.mean_of":
            lambda release: query.mean_of(lambda at: np.sin(at[:, 0]), release, lipschitz=1),
        "query.aggregate": lambda plane: query.aggregate(np.mean, plane, bounds=(-1, 1), **BUDGET),
    }),
    ("NumPy", farthest_first, {
        "leakage.k_center": lambda plane, k: leakage.k_center(plane, k),
    }),
    ("least squares", lambda subsets, sums: np.linalg.lstsq(subsets, sums), {
        "audit.reconstruct": lambda subsets, sums: audit.reconstruct(subsets, sums),
    }),
    ("", alone, {
        "merge": lambda release, other: po.merge([release, other]),
        "load": lambda city_coreset: po.load(city_coreset),
        "preview": lambda rows: po.preview(rows, **BUDGET),
        "risk, budget_for": lambda: (po.risk(rho=0.5), po.budget_for(advantage=0.1, delta=1e-6)),
        "query.marginals_rmse": lambda: query.marginals_rmse(COLUMNS, k=3, **BUDGET),
        "query.plan, ranges": lambda cells: planned(query.ranges(cells), rho=0.5),
        "query.plan, ranges, pure": lambda side: planned(query.ranges(side), epsilon=1),
        "query.plan, matrix": lambda subsets: planned(subsets, rho=0.5),
        "query.counter": lambda line: each(query.counter(len(line), **BUDGET).add, line),
        "query.evaluate":
            lambda size: query.evaluate(max, [size, 9, 70], caps=2000, lipschitz=1, epsilon=1),
        "query.combine": lambda sums: query.combine(sums[::20], noise="laplace", deviation=9),
        "query.pufferfish": lambda size: query.pufferfish(
            1, [(np.ones(size) / size, np.ones(size + 5) / (size + 5))], secrets="One.", epsilon=1),
        "leakage.max_e3sat":
            lambda clauses: leakage.max_e3sat(clauses, n_variables=3000, gamma=0.1),
        "audit.epsilon": lambda size: audit.epsilon(
            lambda rows, rng=np.random.default_rng(0): rng.laplace(len(rows)),  # noqa: B008
            [1], [1, 2], runs=20 * size),
        "audit.epsilon_from_outputs": lambda outputs: audit.epsilon_from_outputs(*outputs),
        "audit.reconstruct_from_fits": lambda fits: audit.reconstruct_from_fits(fits),
        "audit.vertex_cover_leak": lambda size: audit.vertex_cover_leak(matching, runs=size),
        "audit.clustering_leak":
            lambda size: audit.clustering_leak(leakage.k_center, runs=size // 5),
    }),
]
# fmt: on

POINTS = "--one-row-per-person --columns x,y --box=-1:1"
LABELLED = "{table_csv} --one-row-per-person --schema {schema_json} --epsilon 1 --delta 1e-6"
GRAPH = "{edges_csv} --n-vertices {vertices}"
VISITS = "{visits_csv} --person patient --epsilon 1 --delta 1e-6"
TRAVEL = "--travel {drives_csv} --travel-unit min"
COMMANDS = {
    "--help": "",
    "demo": "",
    "preview": "--people 50000 --epsilon 1",
    "risk": "--rho 0.5",
    "ledger create": "{new} --epsilon 1",
    "ledger show": "{year_ledger}",
    "check": "{plane_csv} " + POINTS,
    "release": "{plane_csv} --epsilon 1 -o {new} " + POINTS,
    "release, zones": VISITS + " --zones {places_csv} --zone-id id --zone zone -o {new}",
    "place": "{city_coreset} -k {k}",
    "place, travel": "{zoned_coreset} -k {k} --candidates {plots_csv} " + TRAVEL,
    "people": "{city_coreset}",
    "loads": "{city_coreset} {sites_csv}",
    "breakdown": "{zoned_coreset} {plots_csv} --by band " + TRAVEL,
    "summarize": VISITS + " --schema {profile_json} --by band=" + ",".join(BANDS),
    "cluster": VISITS + " --schema {profile_json} -k {k}",
    "cluster, topics": "{messages_parquet} --columns embedding --sphere {dimension} -k {k} "
    "--text text --one-row-per-person --epsilon 1 --delta 1e-6",
    "profiles": "{summary_release}",
    "lp release": VISITS + " --by zone --names {ids_csv} -o {new}.csv",
    "cost": "{city_coreset} {sites_csv}",
    "compare": "{city_coreset} {sites_csv} {sites_csv}",
    "coverage": "{city_coreset} {sites_csv} --radius 0.2",
    "report": "{city_coreset} -k {k} -o {new}.html",
    "statement": "{city_coreset}",
    "points": "{city_coreset} -o {new}.csv",
    "merge": "{city_coreset} {other_coreset} -o {new}",
    "stream create": "{new} --epsilon 1 " + POINTS,
    "stream add": "{old_stream} {plane_csv} --period {period}",
    "stream coreset": "{old_stream} -o {new}",
    "stream counts": "{old_stream}",
    "stream show": "{old_stream}",
    "cover": "{members_csv} --sets {sets_csv} --person person -k {k} --epsilon 1",
    "marginals": LABELLED + " -k 2 -o {new}.release",
    "synthesize": LABELLED + " -o {new}.csv",
    "lp solve": "{program_lp} --private rhs --sensitivity 1 --epsilon 1 --delta 1e-6",
    "graph vertex-cover": GRAPH + " --epsilon 1",
    "graph count": GRAPH + " --epsilon 1",
    "graph release": GRAPH + " --epsilon 1 -o {new}",
    "graph cut": "{cuts_release} 0:300",
    "graph synthesize": "{cuts_release} -o {new}.csv",
    "audit epsilon": "{first_csv} {second_csv}",
    "audit reconstruct": "{sums_csv}",
    "leakage vertex-cover": GRAPH + " --bits 64",
    "leakage matching-cover": GRAPH,
    "leakage cover-size": GRAPH,
    "leakage k-center": "{plane_csv} --columns x,y -k {k} --as coordinates",
    "leakage max-e3sat": "{clauses_cnf} --gamma 0.1",
}


def cpu_seconds():
    finished = os.times()
    return time.process_time() + finished.children_user + finished.children_system


def timed(prepare, warm):
    """The best (CPU, wall) seconds. `prepare` makes the inputs, and returns what is timed."""
    if not warm:
        prepare()()
    runs = []
    while sum(wall for _, wall in runs) < ENOUGH and len(runs) < 5:
        task = prepare()
        cpu, wall = cpu_seconds(), time.perf_counter()
        task()
        runs.append((cpu_seconds() - cpu, time.perf_counter() - wall))
    return min(runs, key=lambda run: run[1])


def call(function, inputs):
    return partial(function, *inputs.arguments(function))


def process(words, inputs):
    program, *arguments = (word.format_map(inputs) for word in words)
    path = Path(sys.executable).with_name(program)
    return partial(subprocess.run, [path, *arguments], check=True, capture_output=True)


def cases():
    """Name, what prepares it, its equivalent's name and the same, and whether it has a size."""
    for label, equivalent, calls in CALLS:
        theirs = partial(call, equivalent) if label else None
        for name, function in calls.items():
            yield name, partial(call, function), label, theirs, function.__code__.co_argcount > 0
    script = cache(lambda code: partial(process, ["python", "-c", code]))
    for name, arguments in COMMANDS.items():
        ours = partial(process, f"privopt {name.partition(',')[0]} {arguments}".split())
        # A command that reads no data takes as long whatever the data's size was.
        if table := re.search(r"{(?!sites|plots)\w+_(csv|parquet)}", arguments):
            label = f"pandas read_{table[1]}"
            code = f"import pandas; pandas.read_{table[1]}(r'{table[0]}')"
        else:
            label, code = "importing NumPy", "import numpy"
        sized = bool(table or re.search("{(k|program_lp|clauses_cnf|cuts_release)}", arguments))
        yield f"privopt {name}", ours, label, script(code), sized


def figure(value):
    return np.format_float_positional(value, 2, fractional=False, trim="-")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a pattern in the cases' names")
    parser.add_argument("--only", choices=["small", "large"])
    parser.add_argument("--cpu", action="store_true", help="ratios of CPU time, not of wall time")
    options = parser.parse_args()
    clock = 0 if options.cpu else 1
    warnings.simplefilter("ignore")
    print("| Case | Beside | Small: wall | CPU | Ratio | Large: wall | CPU | Ratio |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        sizes = {"small": Inputs(False, Path(first)), "large": Inputs(True, Path(second))}

        @cache
        def seconds(prepare, size):
            # Only a call needs warming up: a command's start is part of what its user waits for.
            warm = size == "large" or prepare.func is process
            return timed(partial(prepare, sizes[size]), warm)

        for name, ours, label, theirs, sized in cases():
            if not re.search(options.filter, name):
                continue
            cells = [f"`{name}`", label]
            for size in sizes:
                if options.only not in (None, size) or (size == "large" and not sized):
                    cells += [""] * 3
                    continue
                cpu, wall = times = seconds(ours, size)
                ratio = figure(times[clock] / seconds(theirs, size)[clock]) if theirs else ""
                cells += [figure(wall), figure(cpu), ratio]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
