"""The gate's options reach the library from every command, and a refusal leaves nothing behind."""

from pathlib import Path

import pytest

import privopt as po
from privopt.cli.support.options import TableFormat
from privopt.data import gate, parsing

pytestmark = pytest.mark.usefixtures("seeded")

ROWS = "rows.csv --person id"
COMMANDS = {
    "release": f"release {ROWS} --columns a --box 0:2",
    "cover": f"cover {ROWS} --sets sets.csv --column a -k 1",
    "marginals": f"marginals {ROWS} --schema schema.json -k 1 -o out.csv",
    "synthesize": f"synthesize {ROWS} --schema schema.json -o out.csv",
    "lp release": f"lp release {ROWS} --by row=north",
    "lp": f"lp solve plan.lp --private rhs --counts {ROWS} --by row",
}
CHOSEN = "--identifiers exact --unidentified drop"
CREATE = "stream create s --person id --columns a --box 0:2 --epsilon 1"


@pytest.fixture(autouse=True)
def _inputs(run):
    Path("rows.csv").write_text("id,a,row\n" + "".join(f"p{at},1,north\n" for at in range(600)))
    Path("sets.csv").write_text("a\n0\n1\n")
    Path("schema.json").write_text('{"a": 2}')
    Path("plan.lp").write_text("Maximize\n obj: a\nSubject To\n north: a <= 900\nEnd\n")


@pytest.fixture
def refusing(monkeypatch):
    """The reader refuses on meeting the private table's identifiers."""
    simplified = parsing.simplified

    def read(*arguments):
        found = simplified(*arguments)
        return gate.refuse("Mend the file.") if "p0" in found[:1].to_pylist() else found

    monkeypatch.setattr(parsing, "simplified", read)


def check_chosen(statement):
    assert "are different people" in " ".join(statement.rules)
    assert "Any number of rows" in " ".join(statement.rules)


def files():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("name", COMMANDS)
def test_the_options_reach_the_release(name, run):
    command = f"{COMMANDS[name]} --epsilon 1 -o out.release"
    assert "identifiers must be" in run(f"{command} --identifiers yes")[1]
    assert run(f"{command} {CHOSEN}")[0] == 0
    check_chosen(po.load("out.release").statement)


@pytest.mark.parametrize(("first", "later"), [(CHOSEN, ""), ("", CHOSEN)])
def test_a_stream_takes_them_at_creation_or_later(first, later, run):
    assert run(f"{CREATE} {first}")[0] == run(f"stream add s rows.csv --period 1 {later}")[0] == 0
    check_chosen(po.Stream("s").status().statement)


@pytest.mark.usefixtures("refusing")
@pytest.mark.parametrize("name", [*COMMANDS, "stream"])
def test_a_refusal_changes_no_file(name, run):
    po.Ledger.create("year.ledger", epsilon=1)
    run(CREATE)
    paid = f"{COMMANDS.get(name)} --ledger year.ledger --share 0.5 -o out.release"
    before = files()
    code, said = run("stream add s rows.csv --period 1" if name == "stream" else paid)
    assert code != 0
    assert "Mend the file. Nothing was spent." in said
    assert files() == before


def test_the_options_need_a_table(run):
    command = "lp solve plan.lp --private rhs --sensitivity 1 --epsilon 1"
    assert "need a table" in run(f"{command} --identifiers exact")[1]


def test_quoting_is_passed_on(monkeypatch):
    monkeypatch.setattr(po, "File", lambda *paths, **options: options)
    assert TableFormat().table("a.csv")["quoting"] is None
    assert TableFormat(quoting="none").table("a.csv")["quoting"] == "none"
