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
from importlib import import_module
from pathlib import Path
from types import ModuleType

import pytest
from pictures import save
from public_names import public_names

import privopt as po
from privopt.cli.app import program, run
from privopt.loading import KINDS

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
GUIDES, REFERENCE, PICTURES = DOCS / "guides", DOCS / "reference", DOCS / "pictures"
MANUAL = [page for page in DOCS.rglob("*.md") if not {"generated", "_build"} & set(page.parts)]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(MANUAL)]
FENCED = re.compile(r"^```([\w{}-]*)[^\n]*\n(.*?)^```", re.DOTALL | re.MULTILINE)
# Its examples ask a statement for its risk, and testing noise has none to give.
NEEDS_REAL_NOISE = {"budget.md", "risk.md"}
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
    return pytest.mark.parametrize(
        "page", pages, ids=lambda page: f"{page.parent.name}/{page.stem}"
    )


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
        return module

    return run_page


def test_the_tutorial_does_the_whole_job(follow, capsys):
    follow(GUIDES / "tutorial.md", run_in_process)
    printed = capsys.readouterr().out
    assert "proposal-b.csv is better." in printed
    assert "\nb is better\n" in printed
    assert len(po.read_sites("clinics.geojson", po.load("town.coreset").domain)) == 8
    assert po.Ledger("2027.ledger").spent == pytest.approx(0.5)
    assert all(Path(page).stat().st_size for page in ("town.html", "town-2.html"))


def test_the_tutorial_on_postcodes_does_the_whole_job(follow, capsys):
    pyogrio = pytest.importorskip("pyogrio")
    follow(GUIDES / "drive-times.md", run_in_process)
    assert "fastest.csv is better." in capsys.readouterr().out
    with Path("by-age.csv").open(encoding="utf-8") as file:
        [old] = (row for row in csv.DictReader(file) if row["group"] == "65+")
    assert old["coverage_is"] == "within 10 min"
    assert float(old["coverage_high"]) > 0.7
    assert set(pyogrio.list_layers("plan.gpkg")[:, 0]) == {"sites", "catchments", "density"}


def test_the_guide_to_demand_opens_depots_that_meet_it(follow):
    follow(GUIDES / "demand.md", lambda *_: None)
    guide = vars(sys.modules["examples"])
    orders = guide["orders"]
    for town in guide["towns"]:
        shipped = sum(each.value() for (_, to), each in guide["ship"].items() if to == town)
        assert 0 <= shipped - orders["crates"][orders["town"] == town].sum() < 120


@pytest.mark.slow
@each_page([page for page in PAGES if examples(page)])
def test_the_examples_run(page, follow, request):
    """With PRIVOPT_REDRAW=1, a guide's picture is drawn again from its examples' results."""
    if any("pyspark" in code for _, code in examples(page)):
        request.getfixturevalue("spark")
    results = follow(page)
    script = PICTURES / f"{page.stem.replace('-', '_')}.py"
    if page.parent == GUIDES and script.exists():
        figure = import_module(f"pictures.{script.stem}").draw(results)
        folder = PICTURES if os.environ.get("PRIVOPT_REDRAW") else Path()
        save(figure, folder / f"{page.stem}.png")


def test_a_failing_command_fails_its_page(follow):
    Path("page.md").write_text("```sh\nfalse | cat\ntrue\n```\n")
    with pytest.raises(AssertionError, match="false"):
        follow(Path("page.md"))


def test_no_example_escapes_under_another_language():
    languages = {(page.name, block[0]) for page in PAGES for block in FENCED.findall(read(page))}
    known = ("sh", "python", "text", "json", "{eval-rst}", "{include}")
    assert not {pair for pair in languages if pair[1] not in known}


def links(page):
    """Each link within the project, as a path and an anchor."""
    for target in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page(PAGES)
def test_links_and_anchors_resolve(page):
    broken = [
        (path.name, anchor)
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


def test_the_scripts_that_pages_name_exist():
    pattern = r"\b(?:benchmarks|examples|tests)/[\w/]+\.py"
    named = {script for page in PAGES for script in re.findall(pattern, read(page))}
    assert not {script for script in named if not (ROOT / script).exists()}


@each_page(PAGES[:1] + MANUAL)
def test_the_names_that_a_page_gives_exist(page):
    for name in re.findall(r"`po\.([\w.]*\w)", prose(page)):
        owner, _, last = name.rpartition(".")
        owner = reduce(getattr, filter(None, owner.split(".")), po)
        assert hasattr(owner, last) or re.search(rf"^ *{last} :", owner.__doc__, re.M), name


def test_the_guides_are_short_and_have_pictures():
    guides = {page.stem: read(page) for page in GUIDES.glob("*.md")}
    assert sum(len(text.split()) for text in guides.values()) < 15_000
    assert {name for name, text in guides.items() if ".png)" not in text} == {"index"}


def rows(page):
    """The cells of each row of the page's tables."""
    lines = (line for line in prose(page).splitlines() if line.startswith("| "))
    return [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def test_the_reference_lists_exactly_the_public_names():
    listed = re.findall(r"^   ([\w.]+)$", read(REFERENCE / "api.md"), re.MULTILINE)
    assert sorted(listed) == sorted(name for name, _ in public_names())


def commands(group):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from (f"{name} {inner}" for inner in commands(command))
        else:
            yield name


def test_every_command_is_listed():
    usages = (
        usage for row in rows(REFERENCE / "command-line.md") if row[2:] for usage in quoted(row[0])
    )
    listed = {re.match(r"[a-z][\w-]*( [a-z][\w-]*)?", usage)[0] for usage in usages}
    assert listed == set(commands(program()))


def test_every_saved_kind_is_described_once():
    named = [name for row in rows(REFERENCE / "formats.md") for name in quoted(row[0])]
    assert sorted(name for name in named if name in KINDS) == sorted(KINDS)


def test_each_result_of_the_papers_names_real_functions_and_tests():
    sources = "".join(read(path) for path in (ROOT / "tests").rglob("test_*.py"))
    defined = set(re.findall(r"^def (test_\w+)", sources, re.MULTILINE))
    table = [row for row in rows(DOCS / "methods" / "papers.md") if "Function" not in row]
    results, tested = [row for row in table if row[2:]], dict(row for row in table if not row[2:])
    assert results
    assert {calls for _, calls, _, _ in results} == set(tested)
    for result, calls, size, _ in results:
        assert size, result
        assert quoted(calls), result
        assert quoted(tested[calls]), result
        assert not set(quoted(tested[calls])) - defined, result
        for call in quoted(calls):
            name, _, arguments = call.removeprefix("po.").partition("(")
            if name.endswith(".py"):
                continue  # An example, which the test of scripts finds.
            parameters = inspect.signature(reduce(getattr, name.split("."), po)).parameters
            assert not set(re.findall(r"(\w+)=", arguments)) - set(parameters), result
