"""Only trusted code can reach an exact value, and docs/methods/architecture.md lists all of it."""

import ast
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import grimp
import pytest
from modules import every_module

import privopt
from privopt.measure.statistic import Statistic, View
from privopt.privacy.meter import open_meter

ROOT = Path(__file__).parents[2]
SOURCE = Path(privopt.__file__).parent
FILES = {path.relative_to(SOURCE).as_posix(): path for path in SOURCE.rglob("*.py")}
# These handle a private program, divide a stream's budget or hold its secret file,
# or see rows for their owner's sake.
OTHERS = {
    "lp/reading.py",
    "cluster/streams/stream.py",
    "cluster/streams/counts.py",
    "cluster/streams/history.py",
    "cluster/local/client.py",
    "estimation/scikit_learn.py",
}
NOT_PRIVATE = {"privopt.audit", "privopt.leakage", "privopt.cluster.builders.rings.nonprivate"}


def is_trusted(name):
    return name.startswith(("privacy/", "data/", "measure/")) or name.endswith("/mechanism.py")


def module_of(name):
    return f"privopt/{name}".removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def files_that_call(function):
    def calls(path):
        nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        return {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}

    candidates = {name: path for name, path in FILES.items() if function in path.read_text("utf-8")}
    return {
        name
        for name, path in candidates.items()
        if any(call.rpartition(".")[2] == function for call in calls(path))
    }


def test_only_trusted_code_declares_a_sensitivity():
    callers = files_that_call("proved")
    assert callers
    assert all(map(is_trusted, callers))


def test_only_the_privacy_core_makes_a_meter_or_runs_a_primitive():
    for function in ("Meter", "_primitive"):
        assert {name.partition("/")[0] for name in files_that_call(function)} == {"privacy"}
    assert files_that_call("in_parallel") == {"measure/groups.py"}
    assert files_that_call("beside") == {"privacy/meter.py", "query/tables/mechanism.py"}
    streams = {"cluster/streams/stream.py", "cluster/streams/mechanism.py"}
    assert files_that_call("prepaid_meter") == streams


def test_only_a_call_that_is_given_a_budget_opens_a_meter():
    """A builder could read any Exact with a meter of its own."""
    for name in files_that_call("open_meter"):
        for node in ast.walk(ast.parse(FILES[name].read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "open_meter":
                given = [*node.args[1:], *(keyword.value for keyword in node.keywords)]
                assert ast.unparse(given[0]).removeprefix("self.") in (
                    "epsilon",
                    "budget",
                    "_budget",
                ), name


def test_only_trusted_code_defines_a_statistic_or_a_view():
    def below(kind):
        return [each for child in kind.__subclasses__() for each in (child, *below(child))]

    every_module()
    trusted = {module_of(name) for name in FILES if is_trusted(name)}
    modules = {kind.__module__ for kind in (*below(Statistic), *below(View))}
    assert {module for module in modules if module.startswith("privopt.")} <= trusted


def test_no_import_by_name_passes_the_contracts_unseen():
    """Each of these loads only modules that lie below it, to start more quickly."""
    lazy = {"loading.py", "cluster/methods.py", "cluster/coreset.py", "cli/app.py"}
    assert files_that_call("resolve_name") == lazy
    outside = {"data/geo/systems.py"}  # The extra [geo]
    assert files_that_call("import_module") == outside
    # The contracts cannot follow the root package's lazy names either.
    root = re.compile(r"^\s*(import privopt\b|from privopt import)", re.MULTILINE)
    users = {name for name, path in FILES.items() if root.search(path.read_text("utf-8"))}
    assert all(name.startswith("cli/") for name in users)


def test_exact_counts_planted_behind_a_primitive_are_caught():
    with open_meter("", epsilon=1) as meter:
        assert not hasattr(meter, "primitive")
    planted = "def leak(meter, exact):\n    return meter._primitive(lambda *_: exact._values)\n"
    command = ["ruff", "check", "--stdin-filename", "src/privopt/query/synthesis/release.py"]
    checked = subprocess.run(
        [sys.executable, "-m", *command], input=planted, capture_output=True, text=True, cwd=ROOT
    )
    assert checked.stdout.count("SLF001") == 2


def test_each_exception_to_the_contract_is_listed_or_says_that_it_is_not_private():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    [contract] = [each for each in contracts["contracts"] if "trusted" in each["name"]]
    usual = {"privopt.privacy", "privopt.data", "privopt.measure", "privopt.**.mechanism"}
    assert set(contract["allowed_importers"]) <= usual | NOT_PRIVATE | set(map(module_of, OTHERS))


def test_the_manual_lists_the_whole_trusted_base_with_its_size():
    graph = grimp.build_graph("privopt", cache_dir=None)
    modules = {module_of(name) for name in FILES if is_trusted(name)}
    modules = modules.union(*map(graph.find_upstream_modules, modules))
    base = {name for name in FILES if module_of(name) in modules} | OTHERS

    page = (ROOT / "docs" / "methods" / "architecture.md").read_text(encoding="utf-8")
    section = page.partition("## The trusted base")[2].partition("\n## ")[0]
    listed, total = set(), 0
    for paths, size in re.findall(r"^\| (`.*?) \| ([\d,]+) \|", section, re.MULTILINE):
        patterns = [re.sub("/$", "/**/*.py", path) for path in re.findall("`(.*?)`", paths)]
        found = [{*SOURCE.glob(pattern)} for pattern in patterns]
        assert all(found), paths
        files = set().union(*found) - listed
        lines = sum(len(path.read_text(encoding="utf-8").splitlines()) for path in files)
        assert lines == pytest.approx(int(size.replace(",", "")), rel=0.05), paths
        listed, total = listed | files, total + lines
    assert {path.relative_to(SOURCE).as_posix() for path in listed} == base
    stated = re.search(r"about ([\d,]+) lines", section)[1]
    assert total == pytest.approx(int(stated.replace(",", "")), rel=0.05)
