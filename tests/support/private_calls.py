"""Every public call that spends a privacy budget, with small data on which to make it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from types import ModuleType
from typing import Any, get_args

import numpy as np

import privopt as po

BUDGET_NAMES = ("epsilon", "delta", "rho", "ledger", "share")

RNG = np.random.default_rng(0)
SQUARE = po.Box([0, 0], [1, 1])
POINTS = RNG.normal([[0.2, 0.2], [0.7, 0.8]] * 300, 0.03)
SITES = [[0.2, 0.2], [0.7, 0.8], [0.9, 0.1]]
EDGES = np.argwhere(np.triu(RNG.random((30, 30)) < 0.4, 1))
MEMBERS = RNG.random((3000, 4)) < 0.7
SCHEMA, CODES = {"a": 3, "b": 2}, RNG.integers(0, [3, 2], (600, 2))
TEXTS = np.rec.fromrecords([("Card lost", 0), ("Late refund?", 1)] * 300, names="text,topic")
COUNTS = np.array([100, 200, 300])
PROGRAM = po.lp.Program([3, 2], np.eye(2), [9000, 5000], maximize=True)


@dataclass(frozen=True)
class Call:
    """`run` takes the public function, the data and the budget."""

    data: Any
    run: Callable[[Any, Any, dict], Any]


def on(data, *arguments, **options):
    return Call(data, lambda call, data, budget: call(data, *arguments, **options, **budget))


def fitted():
    return Call(POINTS, lambda call, data, budget: call(2, domain=SQUARE, **budget).fit(data))


def _stream(create, data, budget):
    stream = create("visits.stream", domain=SQUARE, person=None, **budget)
    stream.add(data, period=1)
    return stream.coreset()


def _counter(create, data, budget):
    counter = create(4, **budget)
    counter.add(data)
    return counter


CALLS = {
    "KMeans": fitted(),
    "KMedian": fitted(),
    "PCA": fitted(),
    "Stream.create": Call(POINTS, _stream),
    "coreset": on(POINTS, domain=SQUARE),
    "cover.fractional_cover": on(MEMBERS),
    "cover.max_coverage": on(MEMBERS, 2),
    "cover.partial_cover": on(MEMBERS, 0.5),
    "cover.set_cover": on(MEMBERS),
    "graph.cuts": on(EDGES, n_vertices=30),
    "graph.edge_count": on(EDGES, n_vertices=30),
    "graph.vertex_cover": on(EDGES, n_vertices=30),
    "lp.allocate": on(POINTS, [250, 250]),
    "lp.release": Call(
        TEXTS,
        lambda call, data, budget: call(
            po.lp.Counts(data, "topic", person=None), range(2), **budget
        ),
    ),
    "lp.solve": on(PROGRAM, private=po.lp.Rhs(sensitivity=1)),
    "lsh.candidates": on(POINTS, 4, domain=SQUARE),
    "lsh.coreset_around": on(POINTS, SITES, domain=SQUARE),
    "lsh.local_search": on(POINTS, SITES, 2, domain=SQUARE),
    "lsh.local_search_in_table": on(POINTS, 1, bound=1),
    "query.aggregate": Call(
        POINTS, lambda call, data, budget: call(np.mean, data, bounds=(0, 1), **budget)
    ),
    "query.counter": Call(5, _counter),
    "query.distances": on(POINTS, domain=SQUARE, metric="l1"),
    "query.evaluate": Call(
        [3, 4], lambda call, data, budget: call(max, data, caps=9, lipschitz=1, **budget)
    ),
    "query.keywords": on(TEXTS, "text", by={"topic": 2}, person=None),
    "query.low_rank": on(POINTS[:9], 1, sensitivity=1),
    "query.marginals": on(CODES, SCHEMA, k=2),
    "query.multiplicative_weights": on(COUNTS),
    "query.mwem": Call(COUNTS, lambda call, data, budget: call(np.tri(3), data, **budget)),
    "query.plan": Call(COUNTS, lambda call, data, budget: call(np.tri(3), **budget).release(data)),
    "query.pufferfish": on(1, [({0: 0.5, 1: 0.5}, {1: 0.5, 2: 0.5})], secrets="Who is ill."),
    "query.session": on(COUNTS),
    "query.sparse_vector": on(COUNTS),
    "query.summarize": on(CODES, {"a": po.Range(0, 9), "b": 2}, by={"b": 2}),
    "query.synthesize": on(CODES, SCHEMA),
    "rings.bicriteria": on(POINTS, 2, domain=SQUARE),
    "rings.exponential_coreset": on(POINTS, 1, side=2, size=2, domain=SQUARE),
    "rings.ring_coreset": on(POINTS, 2, domain=SQUARE),
    "rings.weak_net": on(POINTS, 0.5, domain=SQUARE),
}
# These select from a set that nobody listed, which takes a δ.
NEED_DELTA = {"query.keywords"}
# A person's own ε is the whole budget of the local model, which has no meter.
LOCAL = {"local.Client", "local.Server", "local.simulate"}
SPEND_NOTHING = {
    "Ledger.create",
    "Risk",
    "Statement",
    "audit.EpsilonBound",
    "audit.recovery_limit",
    "preview",
    "query.marginals_rmse",
    "risk",
}


def public(name):
    return attrgetter(name)(po)


def make(name, budget, data=None):
    call = CALLS[name]
    return call.run(public(name), call.data if data is None else data, budget)


def names_that_take(parameter, module=po, prefix=""):
    """Among the public functions, classes and methods."""
    for name in module.__all__:
        value = getattr(module, name)
        if isinstance(value, ModuleType):
            if hasattr(value, "__all__"):
                yield from names_that_take(parameter, value, f"{prefix}{name}.")
            continue
        methods = inspect.getmembers(value, callable) if inspect.isclass(value) else []
        parts = {f"{name}.{key}": method for key, method in methods if not key.startswith("_")}
        for path, part in {name: value, **parts}.items():
            if parameter in parameters(part):
                yield prefix + path


def parameters(function):
    """By name, with those of a `**request: Unpack[Request]` spelled out."""
    try:
        found = dict(inspect.signature(function).parameters)
    except ValueError:  # Built-in methods have no signature.
        return {}
    for parameter in list(found.values()):
        if parameter.kind == parameter.VAR_KEYWORD:
            for keys in get_args(parameter.annotation):
                for key in getattr(keys, "__optional_keys__", ()):
                    found[key] = inspect.Parameter(key, parameter.KEYWORD_ONLY, default=None)
    return found
