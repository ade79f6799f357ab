"""The manual's examples run as written, its links lead somewhere, and it leaves nothing out."""

import csv
import inspect
import os
import re
import shlex
import subprocess
import sys
from contextlib import nullcontext
from functools import reduce
from pathlib import Path
from types import ModuleType

import pytest
import typer

import privopt as po
from privopt.cli.app import app, run
from privopt.loading import KINDS

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# Its examples ask a statement for its risk, and testing noise has none to give.
NEEDS_REAL_NOISE = {"risk.md"}
PROGRAM = "from privopt.cli import main; main()"
SEEDED_PROGRAM = """
from privopt.cli import main
from privopt.testing import seeded_noise
with seeded_noise(0):
    main()
"""


def read(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return FENCED.sub("", read(page))


def examples(page):
    return [block for block in FENCED.findall(read(page)) if block[0] in ("sh", "python")]


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


def run_shell(code, program):
    """Run in bash, stop at the first failure, and stay in the folder where it ends."""
    command = shlex.join([sys.executable, "-c", program])
    script = f'privopt() {{ {command} "$@"; }}\n{code}\nprintf "\\0%s" "$PWD"'
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script], stdout=subprocess.PIPE, encoding="utf-8"
    )
    printed, _, folder = done.stdout.partition("\0")
    print(printed)
    assert done.returncode == 0, code
    os.chdir(folder)


def run_in_process(code, _):
    """Plain commands only, without the seconds that each takes to start."""
    for line in code.replace("\\\n", "").splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "cd":
            os.chdir(*arguments)
            continue
        assert program == "privopt"
        with pytest.raises(SystemExit) as stop:
            run(arguments)
        assert stop.value.code == 0, line


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Runs a page's examples in order, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run_page(page, shell=run_shell):
        seeded = page.name not in NEEDS_REAL_NOISE
        module = ModuleType("examples")  # So that their classes can be pickled.
        monkeypatch.setitem(sys.modules, module.__name__, module)
        with po.testing.seeded_noise(0) if seeded else nullcontext():
            for number, (language, code) in enumerate(examples(page), 1):
                if language == "sh":
                    shell(code, SEEDED_PROGRAM if seeded else PROGRAM)
                else:
                    exec(compile(code, f"{page.name}, example {number}", "exec"), vars(module))

    return run_page


def test_the_tutorial_does_the_whole_job(follow, capsys):
    follow(DOCS / "tutorial.md", run_in_process)
    printed = capsys.readouterr().out
    assert "proposal-b.csv is better." in printed
    assert "\nb is better\n" in printed
    assert len(po.read_sites("clinics.geojson", po.load("town.coreset").domain)) == 8
    assert po.Ledger("2027.ledger").spent == pytest.approx(0.5)
    assert all(Path(page).stat().st_size for page in ("town.html", "town-2.html"))


def test_the_tutorial_on_postcodes_does_the_whole_job(follow, capsys):
    pyogrio = pytest.importorskip("pyogrio")
    follow(DOCS / "tutorial-postcodes.md", run_in_process)
    assert "fastest.csv is better." in capsys.readouterr().out
    with Path("by-age.csv").open(encoding="utf-8") as file:
        [old] = (row for row in csv.DictReader(file) if row["group"] == "65+")
    assert old["coverage_is"] == "within 10 min"
    assert float(old["coverage_high"]) > 0.7
    assert set(pyogrio.list_layers("plan.gpkg")[:, 0]) == {"sites", "catchments", "density"}


def test_the_guide_to_demand_opens_depots_that_meet_it(follow):
    follow(DOCS / "demand.md", lambda *_: None)
    guide = vars(sys.modules["examples"])
    orders = guide["orders"]
    for town in guide["towns"]:
        shipped = sum(each.value() for (_, to), each in guide["ship"].items() if to == town)
        assert 0 <= shipped - orders["crates"][orders["town"] == town].sum() < 120


@pytest.mark.slow
@each_page([page for page in PAGES if examples(page)])
def test_the_examples_run(page, follow, request):
    if any("pyspark" in code for _, code in examples(page)):
        request.getfixturevalue("spark")
    follow(page)


def test_a_failing_command_fails_its_page(follow):
    Path("page.md").write_text("```sh\nfalse | cat\ntrue\n```\n")
    with pytest.raises(AssertionError, match="false"):
        follow(Path("page.md"))


def test_no_example_escapes_under_another_language():
    languages = {(page.name, block[0]) for page in PAGES for block in FENCED.findall(read(page))}
    assert not {pair for pair in languages if pair[1] not in ("sh", "python", "text", "json")}


def links(page):
    """Each link within the project, as a path and an anchor."""
    for target in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_and_anchors_resolve():
    broken = [
        (page.name, path.name, anchor)
        for page in PAGES
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


def test_the_scripts_that_pages_name_exist():
    pattern = r"\b(?:benchmarks|examples|tests)/[\w/]+\.py"
    named = {script for page in PAGES for script in re.findall(pattern, read(page))}
    assert not {script for script in named if not (ROOT / script).exists()}


def test_the_readme_lists_every_page():
    listed = {path for path, _ in links(ROOT / "README.md")}
    assert not {page.resolve() for page in DOCS.glob("*.md")} - listed


def public_names(module):
    for name in module.__all__:
        member = getattr(module, name)
        if inspect.ismodule(member):
            yield from (f"{name}.{inner}" for inner in public_names(member))
        else:
            yield name


def rows(page):
    """The cells of each row of the page's tables."""
    lines = (line for line in prose(page).splitlines() if line.startswith("| "))
    return [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def first_column(page):
    return {name for row in rows(page) for name in quoted(row[0])}


def test_the_reference_lists_exactly_the_public_names():
    assert first_column(DOCS / "api.md") == set(public_names(po))


def commands(group):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from (f"{name} {inner}" for inner in commands(command))
        else:
            yield name


def test_every_command_is_listed():
    usages = (
        usage for row in rows(DOCS / "command-line.md") if row[2:] for usage in quoted(row[0])
    )
    listed = {re.match(r"[a-z][\w-]*( [a-z][\w-]*)?", usage)[0] for usage in usages}
    assert listed == set(commands(typer.main.get_command(app)))


def test_every_saved_kind_is_described_once():
    named = [name for row in rows(DOCS / "formats.md") for name in quoted(row[0])]
    assert sorted(name for name in named if name in KINDS) == sorted(KINDS)


def test_each_result_of_the_papers_names_real_functions_and_tests():
    sources = "".join(read(path) for path in (ROOT / "tests").rglob("test_*.py"))
    defined = set(re.findall(r"^def (test_\w+)", sources, re.MULTILINE))
    _, *results = (row for row in rows(DOCS / "papers.md") if row[1])
    assert results
    for result, calls, tests, _ in results:
        assert quoted(calls), result
        assert quoted(tests), result
        assert not set(quoted(tests)) - defined, result
        for call in quoted(calls):
            name, _, arguments = call.partition("(")
            if name.endswith(".py"):
                continue  # An example, which the test of scripts finds.
            parameters = inspect.signature(reduce(getattr, name.split("."), po)).parameters
            assert not set(re.findall(r"(\w+)=", arguments)) - set(parameters), result
