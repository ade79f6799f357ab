"""A digest of every private call's result under seeded noise, to show that a change alters none.

    python benchmarks/seeded_bytes.py record FILE [PART ...]    before the change
    python benchmarks/seeded_bytes.py compare FILE [PART ...]   after it

Each PART picks the cases whose names start with it. The digests depend on the machine's
floating-point libraries, so compare them only on the machine that recorded them.
"""

import contextlib
import hashlib
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import privopt as po

BUDGETS = {"pure": {"epsilon": 1}, "delta": {"epsilon": 1, "delta": 1e-6}, "rho": {"rho": 0.5}}
RNG = np.random.default_rng(0)
N = 6000
PEOPLE = RNG.integers(N // 2, size=N)
SQUARE, TOWN = po.Box([0, 0], 1), po.Region(west=0, south=0, east=1, north=1)


def groups(dimension):
    centers = RNG.uniform(0.2, 0.8, (4, dimension))
    points = RNG.normal(centers[RNG.integers(4, size=N)], 0.04)
    points[::97] = np.nan
    return points


POINTS = {dimension: groups(dimension) for dimension in (1, 2, 3, 8, 40)}
PLANE, SITES = POINTS[2], RNG.random((12, 2))
VISITS = {"id": PEOPLE, "lon": PLANE[:, 0], "lat": PLANE[:, 1]}
CODES = RNG.binomial([4, 1, 11, 2], RNG.uniform(0.2, 0.8, (N, 1)))
SCHEMA = po.Schema({"a": 5, "b": 2, "c": 12, "d": 3})
TABLE = {"id": PEOPLE, **dict(zip("abcd", CODES.T, strict=True))}
COUNTS = RNG.integers(400, size=16)
EDGES = np.argwhere(np.triu(RNG.random((80, 80)) < 0.3, 1))
HEAVY = np.column_stack([EDGES, RNG.integers(1, 200, len(EDGES))])
SIDES = RNG.random((20, 80)) < 0.5
MEMBERS = RNG.random((N, 12)) < 0.3
MEMBERSHIPS = {"id": PEOPLE, "set": CODES[:, 2]}
MATRIX = np.array([[1, 0, 0.5], [0.25, 1, 0], [0, 0.5, 1], [1, 1, 1]])
PROGRAM = po.lp.Program(
    [3, 2, 1], MATRIX, [900, 500, 700, 2000], bounds=(0, 1000), maximize=True, row_names=[*"0123"]
)
LIMITS = RNG.uniform(0, 1, (N, 3)), RNG.uniform(500, 1500, N)


def box(dimension):
    return po.Box(np.zeros(dimension), 1)


def written(table):
    rows = zip(*table.values(), strict=True)
    lines = [",".join(table), *(",".join(map(str, row)) for row in rows)]
    Path("table.csv").write_text("\n".join(lines))
    return "table.csv"


def fit(kind, data, *arguments, **options):
    model = kind(*arguments, **options).fit(data)
    return {name: value for name, value in vars(model).items() if name.endswith("_")}


def streamed(dimension, options, **budget):
    stream = po.Stream.create("a.stream", domain=box(dimension), **options, **budget)
    for period, rows in enumerate([slice(4000), slice(3500, 4500), slice(0), slice(4200, N)]):
        stream.add(POINTS[dimension][rows], person=np.arange(N)[rows], period=period)
    return [stream.coreset(), options.get("count_share") and stream.running_counts()]


def merged(**budget):
    methods = ("tree", "voronoi", "rings")
    return po.merge([po.coreset(PLANE, domain=SQUARE, method=m, **budget) for m in methods])


def asked(dimension, **budget):
    coreset = po.coreset(POINTS[dimension], domain=box(dimension), **budget)
    plan, other = coreset.solve(3), np.full((1, dimension), 0.5)
    return [plan.to_dict(), coreset.compare(plan, other), coreset.coverage(plan, 0.2)]


def online(start, ask, **budget):
    holder = start(TABLE, schema=SCHEMA, person="id", **budget)
    return [[ask(holder, {"a": code}) for code in range(3)], holder.statement]


def counted(**budget):
    counter = po.query.counter(8, **budget)
    return [[counter.add(count) for count in range(8)], counter.statement]


def cases():
    """Each case's name, and a function of the budget."""
    for d, points in POINTS.items():
        methods = ["auto", *(["rings", "lsh", "voronoi"] if d == 2 else ["lsh"] if d == 8 else [])]
        for method in methods:
            given = {"domain": box(d), "method": method}
            yield f"cluster coreset {method} {d}", partial(po.coreset, points, **given)
            for kind in (po.KMeans, po.KMedian):
                name = f"cluster {kind.__name__} {method} {d}"
                yield name, partial(fit, kind, points, 4, **given)
        yield f"pca {d}", partial(fit, po.PCA, points, domain=box(d))
    for d in (2, 8):
        yield f"cluster questions {d}", partial(asked, d)
        yield f"stream {d}", partial(streamed, d, {})
    yield "stream counts", partial(streamed, 2, {"count_share": 0.2})
    yield "stream returns", partial(streamed, 2, {"periods_per_person": 2})
    yield "cluster merge", merged
    yield "cluster frame", partial(po.coreset, VISITS, person="id", domain=TOWN)
    yield "cluster file", lambda **b: po.coreset(written(VISITS), person="id", domain=TOWN, **b)
    yield "cluster ball", partial(po.coreset, POINTS[3], domain=po.Ball([0] * 3, 50))
    for name, call in {
        "candidates": partial(po.lsh.candidates, PLANE, 10),
        "around": partial(po.lsh.coreset_around, PLANE, SITES),
        "search": partial(po.lsh.local_search, PLANE, SITES, 3),
        "swaps": partial(po.lsh.local_search, PLANE, SITES, 3, variant="exponential"),
        "net": partial(po.rings.weak_net, PLANE, 0.3),
        "bicriteria": partial(po.rings.bicriteria, PLANE, 2),
        "rings": partial(po.rings.ring_coreset, PLANE, 2),
        "grid": partial(po.rings.exponential_coreset, PLANE, 1, side=2, size=2),
    }.items():
        yield f"cluster {name}", partial(call, domain=SQUARE)
    yield "cluster table", partial(po.lsh.local_search_in_table, POINTS[8], 2, bound=1)
    for d in (2, 8):
        yield f"local {d}", lambda d=d, **_: po.local.simulate(POINTS[d], domain=box(d), epsilon=4)

    sets = {"sets": list(range(12)), "person": "id"}
    for name, data, given in (("matrix", MEMBERS, {}), ("table", MEMBERSHIPS, sets)):
        yield f"cover most {name}", partial(po.cover.max_coverage, data, 3, **given)
        yield f"cover partial {name}", partial(po.cover.partial_cover, data, 0.7, **given)
        yield f"cover order {name}", partial(po.cover.set_cover, data, **given)
        yield f"cover fractional {name}", partial(po.cover.fractional_cover, data, **given)
    yield "cover dense", partial(po.cover.fractional_cover, MEMBERS[:, :5], method="dense")

    graph = {"n_vertices": 80}
    yield (
        "graph cuts filter",
        partial(po.graph.cuts, HEAVY, weighted=True, method="filter", **graph),
    )
    for method in ("auto", "pairs", "flips", "blocks", "projection"):
        yield f"graph cuts {method}", partial(po.graph.cuts, EDGES, method=method, **graph)
    for method in ("auto", "weights"):
        given = {"sides": SIDES, "method": method}
        yield f"graph listed {method}", partial(po.graph.cuts, EDGES, **given, **graph)
    for method in ("greedy", "degree", "gupta"):
        yield f"graph cover {method}", partial(po.graph.vertex_cover, EDGES, method=method, **graph)
    for most in (None, 20):
        yield f"graph count {most}", partial(po.graph.edge_count, EDGES, max_degree=most, **graph)

    counts = po.lp.Counts(TABLE, by="a", person="id", amount="c", most=20)
    for name, part, method in (
        ("rhs", po.lp.Rhs(1), "auto"),
        ("counts", po.lp.Rhs(counts=counts), "auto"),
        ("objective", po.lp.Objective(0.01), "auto"),
        ("rows", po.lp.Rows(0.001), "auto"),
        ("columns", po.lp.Columns(0.001), "auto"),
        ("primal", po.lp.Rhs(0.1), "weights"),
        ("descent", po.lp.Constraints(*LIMITS), "gradient"),
        ("dense", po.lp.Constraints(*LIMITS), "weights"),
    ):
        yield f"lp {name}", partial(po.lp.solve, PROGRAM, private=part, method=method)
    yield "lp allocate", partial(po.lp.allocate, POINTS[3], [1000] * 3)
    wishes = {"person": "id", "good": "d", "value": "c"}
    yield "lp allocate table", partial(po.lp.allocate, TABLE, {0: 900, 1: 500, 2: 700}, **wishes)

    query, labelled = po.query, {"schema": SCHEMA, "person": "id"}
    yield "query marginals", partial(query.marginals, TABLE, k=2, **labelled)
    yield "query marginals file", lambda **b: query.marginals(written(TABLE), k=1, **labelled, **b)
    for method in ("tree", "adaptive"):
        yield (
            f"query synthesize {method}",
            partial(query.synthesize, TABLE, method=method, **labelled),
        )
    yield "query plan", lambda **budget: query.plan(query.ranges(16), **budget).release(COUNTS)
    yield "query mwem", partial(query.mwem, query.ranges(16), COUNTS)
    yield "query session", partial(online, query.session, lambda it, q: it.ask(q, rmse=60))
    tests = partial(query.sparse_vector, positives=3)
    yield "query thresholds", partial(online, tests, lambda it, q: it.exceeds(q, 600))
    yield "query guesser", partial(online, query.multiplicative_weights, lambda it, q: it.ask(q))
    yield "query counter", counted
    for metric in ("l1", "l2"):
        given = {"domain": SQUARE, "metric": metric}
        yield f"query distances {metric}", partial(query.distances, PLANE, **given)
    for method in ("entries", "power"):
        given = {"sensitivity": 0.01, "method": method}
        yield f"query low rank {method}", partial(query.low_rank, POINTS[40][1:90], 2, **given)
    yield "query aggregate", partial(query.aggregate, np.mean, PLANE, bounds=(0, 1))
    yield "query evaluate", partial(query.evaluate, max, [3, 4], caps=9, lipschitz=1)
    pairs = [({0: 0.5, 1: 0.5}, {1: 0.5, 2: 0.5})]
    yield "query pufferfish", partial(query.pufferfish, 1, pairs, secrets="Who is ill.")


def as_bytes(value):
    if hasattr(value, "save"):
        value.save("result.release")
        return Path("result.release").read_bytes()
    if isinstance(value, dict):
        return as_bytes(sorted(value.items()))
    if isinstance(value, list | tuple):
        return b",".join(map(as_bytes, value))
    if isinstance(value, po.Statement):
        return json.dumps(value.to_dict()).encode()
    return repr(value.tolist() if isinstance(value, np.ndarray) else value).encode()


def outcome(call, budget):
    """A digest of the result or, for a budget that the call does not take, its refusal."""
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        po.testing.seeded_noise(0),
    ):
        try:
            return hashlib.sha256(as_bytes(call(**budget))).hexdigest()
        except po.PrivoptError as error:
            return f"refused: {error}"


def main(action, path, *parts):
    found = {
        f"{name} ({kind})": outcome(call, budget)
        for name, call in cases()
        if name.startswith(parts or "")
        for kind, budget in BUDGETS.items()
    }
    if action == "record":
        Path(path).write_text(json.dumps(found, indent=1))
        return
    recorded = json.loads(Path(path).read_text())
    changed = [name for name in found if found[name] != recorded[name]]
    print(*changed, f"{len(changed)} of {len(found)} results changed.", sep="\n")
    sys.exit(bool(changed))


if __name__ == "__main__":
    main(*sys.argv[1:])
