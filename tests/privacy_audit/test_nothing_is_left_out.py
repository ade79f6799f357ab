"""A new mechanism or primitive fails here until it has an audit."""

import ast
import pkgutil
from functools import cache
from pathlib import Path

import pytest
from private_calls import CALLS, LOCAL

from privopt.privacy import primitives

TESTS = Path(__file__).parents[1]
# A replay cannot see inside a primitive, so each needs a test of its own.
PRIMITIVES = {
    "block_median": "privacy/primitives/test_block_median.py",
    "cellwise": "query/online/test_online.py",
    "continual_counter": "query/online/test_online.py",
    "euclidean": "privacy/primitives/test_euclidean.py",
    "flips": "graph/test_graph_primitives.py",
    "greedy": "privacy/primitives/test_greedy.py",
    "high_pass": "graph/test_graph_primitives.py",
    "neighbour_counts": "graph/test_graph_primitives.py",
    "noisy_greedy": "graph/test_noisy_greedy.py",
    "partition_selection": "privacy/primitives/test_partition_selection.py",
    "real_noise": "privacy/primitives/test_real_noise.py",
    "sample": "privacy/primitives/test_greedy.py",
    "sparse_vector": "privacy/primitives/test_sparse_vector.py",
    "vertex_order": "graph/test_graph_primitives.py",
    "wishart": "privacy/primitives/test_wishart.py",
}


@cache
def names_used(path):
    """Each dotted name in a file's code, spelled out from the package that it comes from."""
    tree, origins, used = ast.parse(path.read_text(encoding="utf-8")), {}, set()

    def in_full(node):
        first, dot, rest = ast.unparse(node).partition(".")
        return origins.get(first, first) + dot + rest

    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                origins |= {each.asname or each.name: each.name for each in names}
            case ast.ImportFrom(module, names):
                origins |= {each.asname or each.name: f"{module}.{each.name}" for each in names}
            case ast.Assign([ast.Name(alias)], ast.Attribute() as value):
                origins[alias] = in_full(value)
            case ast.Name() | ast.Attribute():
                used.add(in_full(node))
    return used


@pytest.mark.parametrize("name", sorted(CALLS.keys() | LOCAL))
def test_each_public_mechanism_is_in_an_audit(name):
    assert any(
        f"privopt.{name}" in names_used(path) for path in TESTS.glob("privacy_audit/test_*.py")
    )


@pytest.mark.parametrize("name", [each.name for each in pkgutil.iter_modules(primitives.__path__)])
def test_each_primitive_is_tested_alone(name):
    module = f"{primitives.__name__}.{name}."
    assert any(used.startswith(module) for used in names_used(TESTS / PRIMITIVES[name]))
