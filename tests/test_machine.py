"""Signals, full disks, forks, threads and other systems' ways cost no budget and lose nothing."""

import base64
import os
import pickle
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd
import pytest
import threadpoolctl
import typer.core
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import privopt as po
from privopt.cli import app
from privopt.cli.support import spending
from privopt.numerics.threads import one_blas_thread
from privopt.privacy import database, storage
from privopt.privacy.exact import Exact
from privopt.privacy.meter import open_meter

RELEASE = "release rows.csv --one-row-per-person --columns a,b --box 0:2"
posix = pytest.mark.skipif(os.name != "posix", reason="It needs POSIX signals, limits or locks.")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text("a,b\n" + "0,1\n1,1\n" * 300)

    def run(command):
        with pytest.raises(SystemExit) as stop:
            app.run(command.split())
        return stop.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def home(tmp_path, monkeypatch):
    (folder := tmp_path / "home").mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))
    return folder


@pytest.fixture
def in_child(forks):
    """The exit code of a function in a forked process, or None if it hangs."""

    def in_child(function):
        child = forks.Process(target=function)
        child.start()
        child.join(60)
        code = child.exitcode
        child.kill()
        return code

    return in_child


def limit_files(size):
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def full_disk(path, *_):
    raise OSError(28, "No space left on device", str(path))


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_to_end_costs_what_ran_and_still_ends_the_process(ledger, in_child, name):
    number = getattr(signal, name)

    def release():
        signal.signal(number, signal.SIG_DFL)
        with open_meter("test", ledger=ledger, share=1) as meter:
            for _ in range(2):
                meter.noisy("count", Exact.proved(np.zeros(1, np.int64), l1=1), share=1 / 16)
            signal.raise_signal(number)

    assert in_child(release) == -number
    assert ledger.spent == 1 / 8


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN, print])
def test_a_release_leaves_the_handling_of_signals_as_it_was(handler):
    before = signal.signal(signal.SIGTERM, handler)
    try:
        with open_meter("test", epsilon=1):
            during = signal.getsignal(signal.SIGTERM)
        assert signal.getsignal(signal.SIGTERM) is handler
        assert (during is handler) == (handler is not signal.SIG_DFL)
    finally:
        signal.signal(signal.SIGTERM, before)


@posix
@pytest.mark.parametrize(
    "command",
    [
        f"{RELEASE} -o made.coreset",
        "stream create made.stream --one-row-per-person --columns a --box 0:2",
    ],
)
def test_a_full_disk_is_found_before_the_charge(run, ledger, in_child, command):
    def attempt():
        limit_files(30_000)
        code, said = run(f"{command} --ledger {ledger.path} --share 1")
        assert code == 1
        assert "Nothing was spent. Free" in said

    assert in_child(attempt) == 0
    assert ledger.spent == 0
    assert not list(Path().glob("made*"))


@pytest.mark.parametrize("failure", [full_disk, lambda *_: signal.raise_signal(signal.SIGINT)])
def test_a_release_that_cannot_be_saved_is_put_elsewhere(run, monkeypatch, failure):
    monkeypatch.setattr(po.Coreset, "save", failure)
    code, said = run(f"{RELEASE} --epsilon 5 -o made.coreset")
    [rescued] = Path().glob("rescued-*.coreset")
    assert code != 0
    assert rescued.name in said
    assert po.load(rescued).statement.epsilon == 5


def test_a_release_that_fits_on_no_disk_is_printed(run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "write_atomically", full_disk)
        code, said = run(f"{RELEASE} --epsilon 5 -o made.coreset")
    lines = said.partition("BEGIN\n")[2].partition("\nEND\n")[0].splitlines()
    Path("back.coreset").write_bytes(base64.b64decode("".join(lines)))
    assert code == 1
    assert po.load("back.coreset").statement.epsilon == 5


def test_a_release_that_was_only_to_be_printed_is_saved_if_printing_fails(run, blobs, square):
    with (
        pytest.raises(BrokenPipeError),
        spending.spending("", lambda: po.coreset(blobs, domain=square, epsilon=1)),
    ):
        raise BrokenPipeError
    assert len(list(Path().glob("rescued-*"))) == 1


@posix
def test_a_failed_ledger_leaves_no_file_to_block_the_next(tmp_path, in_child):
    def attempt():
        limit_files(1000)
        with pytest.raises(po.LedgerError, match="room"):
            po.Ledger.create(tmp_path / "new.ledger", epsilon=1)

    assert in_child(attempt) == 0
    assert not list(tmp_path.iterdir())


@posix
@pytest.mark.parametrize("kind", ["stream", "ledger"])
def test_mistaking_a_database_for_another_file_keeps_its_lock(kind, square, ledger, blobs):
    path = ledger.path
    if kind == "stream":
        path = po.Stream.create(path.with_name("a.stream"), domain=square, epsilon=1).path
    coreset = po.coreset(blobs, domain=square, epsilon=1)
    rival = f"import sqlite3; sqlite3.connect({str(path)!r}, timeout=0).execute('BEGIN IMMEDIATE')"
    with database.transaction(path, kind, po.InputError(), write=True):
        for mistake in (po.load, coreset.save):
            with pytest.raises(po.InputError, match=f"is a {kind}"):
                mistake(path)
        tried = subprocess.run([sys.executable, "-S", "-c", rival], capture_output=True, text=True)
    assert "database is locked" in tried.stderr


def test_a_tilde_is_the_home_folder_in_every_path(run, home, square, blobs):
    po.Ledger.create("~/a.ledger", epsilon=3)
    po.coreset(blobs, domain=square, epsilon=1, ledger="~/a.ledger").save("~/a.coreset")
    po.KMeans(2, domain=square, epsilon=1, ledger="~/a.ledger").fit(blobs)
    po.write_sites("~/sites.csv", po.load("~/a.coreset").points[:2], square)
    (home / "schema.json").write_text('{"a": 2}')
    (home / "plan.lp").write_text("Maximize\n obj: a\nSubject To\n north: a <= 9\nEnd\n")
    assert po.Schema.read("~/schema.json").sizes == (2,)
    assert po.lp.read("~/plan.lp").row_names == ("north",)
    assert run(f"{RELEASE} --epsilon 1 --ledger=~/a.ledger -o ~/b.coreset")[0] == 0
    assert po.Ledger("~/a.ledger").spent == 1
    assert {"a.coreset", "b.coreset", "sites.csv"} < {path.name for path in home.iterdir()}
    (home / "mine.html").write_text("My own page")
    with pytest.raises(po.InputError, match="not a report"):
        po.load("~/a.coreset").report("~/mine.html", k=1)


@pytest.fixture
def unfinished(run):
    for name in ("visits/part.csv", "visits/_temporary/0/part.csv"):
        Path(name).parent.mkdir(parents=True)
        Path(name).write_text(Path("rows.csv").read_text())
    return RELEASE + " --epsilon 100 -o made.coreset"


def test_a_pattern_counts_people_once_on_windows(run, unfinished, monkeypatch):
    class Windows:
        name = "nt"

        def __getattr__(self, name):
            return getattr(os, name)

    monkeypatch.setattr(typer.core, "os", Windows())
    monkeypatch.setattr(sys, "argv", ["", *unfinished.replace("rows", "visits/**/*").split()])
    with pytest.raises(SystemExit, match=r"^0$"):
        app.run()
    assert po.load("made.coreset").weights.sum() == pytest.approx(600, abs=50)


def test_unfinished_attempts_listed_by_a_shell_are_refused(run, unfinished):
    files = "visits/_temporary/0/part.csv visits/part.csv"
    assert "put the pattern in quotes" in run(unfinished.replace("rows.csv", files))[1]


def test_sqlite_accepts_the_address_of_a_windows_share():
    uri = database._uri(PureWindowsPath(r"\\server\share\2027.ledger"))
    assert uri == "file:////server/share/2027.ledger"
    sqlite3.connect(f"{uri}?mode=memory", uri=True).close()


def test_commits_pass_the_drive_s_cache_on_macos(ledger):
    with database.transaction(ledger.path, "ledger", po.LedgerError(), write=True) as connection:
        assert connection.execute("PRAGMA fullfsync").fetchone() == (1,)


def test_overlapping_threads_put_blas_back_as_it_was():
    def counts():
        pools = threadpoolctl.threadpool_info()
        return {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}

    entered, first_left = threading.Event(), threading.Event()

    def second():
        with one_blas_thread():
            entered.set()
            first_left.wait()

    # Set from a thread that then ends, since threadpoolctl lets one living thread change it.
    def limit(count):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(threadpoolctl.threadpool_limits, count, "blas").result()

    usual = max(counts())
    limit(2)
    before, thread = counts(), threading.Thread(target=second)
    with one_blas_thread():
        thread.start()
        entered.wait()
        during = counts()
    first_left.set()
    thread.join()
    after = counts()
    limit(usual)
    assert (during, after) == ({1}, before)


def test_a_forked_worker_predicts_after_its_parent(square, blobs, in_child):
    model, rows = po.KMeans(3, domain=square, epsilon=1).fit(blobs), blobs.repeat(20, axis=0)
    labels = model.predict(rows)
    assert (labels == model.transform(rows).argmin(axis=1)).all()
    assert in_child(lambda: np.testing.assert_array_equal(model.predict(rows), labels)) == 0


@pytest.mark.parametrize("kind", [po.KMeans, po.KMedian, po.PCA])
def test_a_column_that_is_not_read_leaves_no_trace_in_a_pickle(kind, square):
    def fitted(*others):
        frame = pd.DataFrame({"x": [0.1] * 500, "y": 0.2, **dict.fromkeys(others, 0)})
        model = kind(1, domain=square, columns=["x", "y"], person=None, epsilon=1)
        pipeline = make_pipeline(FunctionTransformer(feature_names_out="one-to-one"), model)
        with po.testing.seeded_noise(0):
            assert len(pipeline.fit(frame).get_feature_names_out()) == 1
        return pickle.dumps(model)

    assert fitted() == fitted("flu") == fitted("flu", "huntington")
