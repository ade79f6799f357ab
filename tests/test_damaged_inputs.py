"""Damaged ledgers, streams, instances, lists and messages get a quick refusal, or are harmless."""

import gzip
import io
import json
import os
import re
import shutil
import sqlite3
import zlib
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from damage import ODD_WORDS, SPARE_BYTES, array_variants, check_each, json_variants, some
from saved_files import SAVED

import privopt as po
from privopt.cli.support.graph_options import vertex_list
from privopt.data.edges.graph import read_edges
from privopt.data.edges.vertices import public_vertices
from privopt.data.public.audit_files import read_sums
from privopt.data.public.name_lists import read_sets
from privopt.leakage.cnf import read_formula
from privopt.privacy.ledger import _seal

CITY = po.Region(west=10, south=50, east=11, north=51)
MPS = b"""NAME plan
ROWS
 N cost
 L north
 E south
COLUMNS
 a cost -3 north 1
 b cost -2 south 1
RHS
 rhs north 900 south 5
RANGES
 range north 4
BOUNDS
 UP bound a 1000
ENDATA
"""
LP = b"Maximize\n obj: 3 a + 2 b\nSubject To\n north: a + b <= 900\nBounds\n a <= 10\nEnd\n"
SCHEMA = {"sex": ["F", None], "age": {"bins": [0, 18, 99]}, "code": 5, "pay": {"range": [0, 9]}}
FEATURE = {
    "type": "Feature",
    "geometry": {"type": "Point", "coordinates": [10.5, 50.5]},
    "properties": {"name": "a", "capacity": 5},
}


def read_schema(path):
    schema = po.Schema.read(path)
    return repr(schema), schema.labellers, schema.clean(np.ones((1, len(schema.names))))


def read_graph(path, **options):
    read_edges(path, public_vertices(9, None), **options)
    read_edges(path, public_vertices(None, ["0", "1", "2", "a"]), **options)


FILES = {
    "formula.cnf": (
        b"c note\np cnf 4 2\n1 -2 3 0\n-1 2 4 0\n%\n0\n",
        lambda p: read_formula(p, None),
    ),
    "edges.txt": (b"# note\n0 1\n1\t2\n3 a\n", read_graph),
    "edges.csv": (b'from,to,weight\n0,1,2.5\n"a",2,1\n', partial(read_graph, weighted=True)),
    "vertices.txt": (
        b"id\n0\n1\n7\n",
        lambda path: public_vertices(None, vertex_list(path, "utf-8")),
    ),
    "sites.csv": (
        b'name,lon,lat,capacity\n"a",10.5,50.5,40\nb,10.1,50.2,\n',
        lambda path: po.read_sites(path, CITY),
    ),
    "sites.geojson": (
        {"type": "FeatureCollection", "features": [FEATURE]},
        lambda path: po.read_sites(path, CITY),
    ),
    "travel.csv": (b"point,site,cost\n1,a,5\n2,a,6.5\n", lambda p: po.read_travel(p, 2, ["a"])),
    "sets.csv": (b'set,cost\n"a",1\nb,2.5\n', lambda path: read_sets(po.File(path), "set", None)),
    "schema.json": (SCHEMA, read_schema),
    "plan.mps": (MPS, po.lp.read),
    "plan.mps.gz": (MPS, po.lp.read),
    "plan.lp": (LP, po.lp.read),
}

counts = pytest.mark.parametrize("count", [12, pytest.param(None, marks=pytest.mark.slow)])


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def text_variants(text):
    """Cut short at each word, or with that word replaced."""
    for word in re.finditer(rb"[\w.-]+|\n", text):
        before, after = text[: word.start()], text[word.end() :]
        yield f"cut at {word.start()}", before
        for odd in ODD_WORDS:
            yield f"{odd!r:.20} at {word.start()}", before + odd + after


def byte_variants(content, places):
    for at in places:
        yield f"cut at {at}", content[:at]
        for flip in (0x01, 0xFF):
            changed = content[:at] + bytes([content[at] ^ flip]) + content[at + 1 :]
            yield f"byte {at} ^ {flip}", changed


def as_json(value):
    yield from ((what, json.dumps(changed).encode()) for what, changed in json_variants(value))
    yield from (("only an odd word", odd) for odd in ODD_WORDS)


@counts
@pytest.mark.parametrize("name", FILES)
def test_instances_and_lists(name, count):
    whole, read = FILES[name]
    if isinstance(whole, dict):
        whole, variants = json.dumps(whole).encode(), as_json(whole)
    elif name.endswith(".gz"):
        whole = gzip.compress(whole, mtime=0)
        variants = byte_variants(whole, range(len(whole)))
    else:
        variants = text_variants(whole)

    def use(content):
        Path(name).write_bytes(content)
        read(name)

    use(whole)
    check_each(use, some(variants, count))


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in FILES if not name.endswith(".gz")])
def test_a_file_larger_than_the_memory(name):
    whole, read = FILES[name]
    Path(name).write_bytes(whole if isinstance(whole, bytes) else json.dumps(whole).encode())
    read(name)
    # The added zeros take no room on the disk.
    os.truncate(name, 4 * SPARE_BYTES)
    check_each(read, [("padded", name)])


def test_an_endless_line_is_refused_before_memory_runs_out(monkeypatch):
    monkeypatch.setattr("privopt.data.formats.files.MAX_LINE_BYTES", 2**21)
    readers = {name: read for name, (_, read) in FILES.items() if not name.endswith(("json", "gz"))}
    readers["points.csv"] = lambda path: po.coreset(path, domain=CITY, person=None, epsilon=1)
    readers["sums.csv"] = lambda path: read_sums(po.File(path), "lat")
    endless = gzip.compress(b"1" * 2**22) * (4 * SPARE_BYTES // 2**22)

    def use(name):
        top = FILES[name][0] if name in FILES else b"lon,lat\n"
        Path(f"{name}.gz").write_bytes(gzip.compress(top) + endless)
        with pytest.raises(po.InputError, match="has a line of over 2 MiB"):
            readers[name](f"{name}.gz")

    check_each(use, [(name, name) for name in readers])


@pytest.mark.parametrize("end", [b"\n", b"\r", b"\r\n"])
@pytest.mark.parametrize("before", [0, 7, 99])
def test_the_limit_on_a_line_does_not_depend_on_the_lines_above(before, end, monkeypatch):
    monkeypatch.setattr("privopt.data.formats.files.MAX_LINE_BYTES", 100)

    def read(length):
        Path("lines").write_bytes(b"a" * before + end + b"b" * length + end + b"c")
        with po.File("lines").open_text(Path("lines")) as text:
            return text.read()

    assert read(100) == "a" * before + "\n" + "b" * 100 + "\nc"
    with pytest.raises(po.InputError, match="has a line of over"):
        read(101)


@counts
@pytest.mark.parametrize("domain", [CITY, po.Ball(np.zeros(5), 1)], ids=["cells", "centers"])
def test_messages_of_the_local_model(domain, count, seeded):
    server = po.local.Server(domain=domain, epsilon=2, people=5000)

    def answer(question):
        return po.local.Client([domain.center], domain=domain, epsilon=2).answer(question)

    server.close_round()
    people, report = iter(server.invited), answer(server.question)
    assert server.receive(next(people), report)
    check_each(answer, some(as_json(json.loads(server.question)), count))
    check_each(
        lambda text: server.receive(next(people), text), some(as_json(json.loads(report)), count)
    )


def use_ledger(path):
    ledger = po.Ledger(path)
    po.query.counter(1, ledger=ledger, share=0.1)
    return str(ledger.balance()), ledger.balance().to_dict()


def use_stream(path):
    stream = po.Stream(path)
    str(stream.status()), str(stream.coreset()), str(stream.coreset().statement)
    if path == "v1.stream":
        stream.add([stream.domain.center], period=9, person=[1])
    else:
        stream.add([stream.domain.center], period=9)
        stream.running_counts()


DATABASES = {"v1.ledger": use_ledger, "v1.stream": use_stream, "v2.stream": use_stream}


@counts
@pytest.mark.parametrize("name", DATABASES)
def test_changed_bytes_in_a_database(name, count, seeded):
    whole = (SAVED / name).read_bytes()

    def use(content):
        Path(name).write_bytes(content)
        DATABASES[name](name)

    # The first pages hold the structure, and are mostly empty.
    places = np.flatnonzero(np.frombuffer(whole[: 2**14], np.uint8))
    use(whole)
    check_each(use, byte_variants(whole, some(places, count // 3 if count else 300)))


def ledger_edits(database):
    for table in ("allowance", "charges"):
        yield f"DELETE FROM {table}", ()
        yield f"ALTER TABLE {table} ADD COLUMN other", ()
        for _, column, *_ in database.execute(f"PRAGMA table_info({table})").fetchall():
            for odd in (None, "", "x", "0", "-1", "1", "1/0", "1e999", "1e999999999", b"\xff"):
                yield f"UPDATE {table} SET {column} = ?", (odd,)


def stream_edits(database):
    for name, content in database.execute("SELECT name, content FROM records").fetchall():
        variants = [("empty", b""), ("halved", content[: len(content) // 2])]
        if content.startswith(b"PK"):
            arrays = dict(np.load(io.BytesIO(content)))
            for key, array in arrays.items():
                for what, changed in array_variants(array):
                    variants.append((f"{key} {what}", {**arrays, key: changed}))
        elif not name.startswith("people"):
            variants += as_json(json.loads(content))
        yield from ((f"{name} {what}", (name, changed)) for what, changed in variants)


@counts
def test_wrong_content_in_a_ledger_with_a_matching_seal(count):
    def use(edit):
        path = shutil.copy(SAVED / "v1.ledger", ".")
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(*edit)
            _seal(database)
        use_ledger(path)

    with closing(sqlite3.connect(shutil.copy(SAVED / "v1.ledger", "."))) as database:
        edits = [(str(edit), edit) for edit in ledger_edits(database)]
    use_ledger("v1.ledger")
    check_each(use, some(edits, count))


@pytest.mark.parametrize("count", [6, pytest.param(600, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", ["v1.stream", "v2.stream"])
def test_wrong_content_in_a_stream_with_matching_checksums(name, count, seeded):
    def use(edit):
        record, content = edit
        if isinstance(content, dict):
            np.savez(packed := io.BytesIO(), **content)
            content = packed.getvalue()
        with closing(sqlite3.connect(shutil.copy(SAVED / name, "."))) as database, database:
            row = record, content, zlib.crc32(content)
            database.execute("REPLACE INTO records VALUES (?, ?, ?)", row)
        use_stream(name)

    with closing(sqlite3.connect(shutil.copy(SAVED / name, "."))) as database:
        edits = list(stream_edits(database))
    use_stream(name)
    check_each(use, some(edits, count))
