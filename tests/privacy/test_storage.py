import io
import json
import os
import signal
import tracemalloc
import zipfile

import numpy as np
import pytest

import privopt as po
from privopt.privacy import storage
from privopt.privacy.storage import SavedRelease, read_release, write_atomically, write_release


@pytest.fixture
def saved(tmp_path, blobs, square):
    path = tmp_path / "city.coreset"
    po.coreset(blobs, domain=square, epsilon=0.1).save(path)
    return path


def repack(path, edit_header=lambda header: None, **replacements):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members[storage.HEADER])
    edit_header(header)
    members[storage.HEADER] = json.dumps(header)
    members |= {f"{name}.npy": content for name, content in replacements.items()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def test_loading_and_saving_again_gives_the_same_bytes(saved, tmp_path):
    po.load(saved).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()
    with zipfile.ZipFile(saved) as archive:
        assert {member.date_time for member in archive.infolist()} == {(1980, 1, 1, 0, 0, 0)}


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_an_interrupted_save_leaves_the_earlier_file_and_no_litter(saved, failure, monkeypatch):
    def fail(descriptor):
        raise failure

    earlier = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        write_atomically(saved, b"later")
    assert saved.read_bytes() == earlier
    assert list(saved.parent.iterdir()) == [saved]


def test_a_killed_save_leaves_the_earlier_file(saved, forks):
    def die_while_saving():
        os.fsync = lambda descriptor: os.kill(os.getpid(), signal.SIGKILL)
        write_atomically(saved, b"later")

    earlier = saved.read_bytes()
    child = forks.Process(target=die_while_saving)
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    assert saved.read_bytes() == earlier


def test_saving_keeps_permissions_and_links(saved, tmp_path):
    saved.chmod(0o600)
    (tmp_path / "link").symlink_to(saved)
    write_atomically(tmp_path / "link", b"later")
    assert saved.read_bytes() == b"later"
    assert saved.stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(tmp_path / "pipe", b"content")
        assert reader.read() == b"content"


def test_a_save_never_replaces_a_ledger(saved, ledger):
    with pytest.raises(po.InputError, match="is a ledger"):
        po.load(saved).save(ledger.path)
    assert ledger.remaining == 1


def test_a_save_replaces_a_release_of_any_name_but_never_data(saved, tmp_path):
    release, table = po.load(saved), tmp_path / "visits.csv"
    table.write_text("lon,lat\n1,2\n")
    with pytest.raises(po.InputError, match="may be data"):
        release.save(table)
    assert table.read_text() == "lon,lat\n1,2\n"
    for name, before in {"a.zip": saved.read_bytes(), "b.tmp": b"", "c.coreset": b"cut"}.items():
        (tmp_path / name).write_bytes(before)
        release.save(tmp_path / name)
        assert (tmp_path / name).read_bytes() == saved.read_bytes()


def test_a_ledger_or_stream_given_as_a_release_is_named(ledger, square, tmp_path):
    po.Stream.create(tmp_path / "a.stream", domain=square, person=None, epsilon=1)
    for kind, path in {"ledger": ledger.path, "stream": tmp_path / "a.stream"}.items():
        with pytest.raises(po.InputError, match=f"is a {kind}, not a release"):
            po.load(path)


def test_a_missing_file_or_folder_is_named(saved, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        po.load(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match=r"absent.city"):
        po.load(saved).save(tmp_path / "absent" / "city")


def test_any_damage_is_reported_or_harmless(tmp_path):
    path = tmp_path / "small"
    statement = po.Statement("one person", 1.0, None, None, True, (), (), (), ())
    write_release(path, SavedRelease("test", statement, {}, {"values": np.arange(3.0)}))
    whole = path.read_bytes()
    for length in range(0, len(whole), 50):
        path.write_bytes(whole[:length])
        with pytest.raises(po.InputError, match="damaged"):
            read_release(path)
    for at in range(len(whole)):
        for flip in (0x0C, 0xFF):
            path.write_bytes(whole[:at] + bytes([whole[at] ^ flip]) + whole[at + 1 :])
            try:
                release = read_release(path)
            except po.InputError:
                continue
            assert release.statement == statement
            assert all(values.tolist() == [0, 1, 2] for values in release.arrays.values())


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda header: header.update(version=storage.VERSION + 1), "newer privopt"),
        (lambda header: header.update(kind="unheard of"), "newer privopt"),
        (lambda header: header.update(format="other"), "not a privopt release"),
        (lambda header: header.update(details=None), "damaged"),
        (lambda header: header["statement"].update(epsilon="one"), "damaged"),
        (lambda header: header["statement"].pop("private"), "damaged"),
        (lambda header: header["details"]["domain"].update(type="Sphere"), "damaged"),
    ],
)
def test_a_wrong_header_gets_a_clear_error(saved, edit, message):
    repack(saved, edit)
    with pytest.raises(po.InputError, match=message):
        po.load(saved)


def test_loading_runs_no_code(saved, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    pickled = io.BytesIO()
    np.save(pickled, np.array([MakesFolder()]))
    repack(saved, extra=pickled.getvalue())
    with pytest.raises(po.InputError, match="damaged"):
        po.load(saved)
    assert not (tmp_path / "ran").exists()


def test_a_small_file_cannot_claim_much_memory(saved, monkeypatch):
    claim = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (2**50,)}
    np.lib.format.write_array_header_1_0(claim, header)
    repack(saved, extra=claim.getvalue())
    with pytest.raises(po.InputError, match="damaged"):
        po.load(saved)
    monkeypatch.setattr(storage, "MAX_GROWTH_BYTES", 0)
    with pytest.raises(po.InputError, match="unpacks to far more"):
        po.load(saved)


def test_a_member_that_understates_its_size_is_not_unpacked_in_full(saved):
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(storage.HEADER, bytes(2**24))
        archive.getinfo(storage.HEADER).file_size = 100
    tracemalloc.start()
    with pytest.raises(po.InputError, match="damaged"):
        po.load(saved)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20


def test_a_release_too_large_for_the_memory_is_refused(saved, monkeypatch):
    monkeypatch.setattr(np.lib.format, "read_array", lambda *_, **__: np.empty(2**59))
    with pytest.raises(po.InputError, match="free memory"):
        po.load(saved)


@pytest.mark.slow
def test_an_array_of_over_2_gib_is_saved_and_opens(saved):
    values, statement = np.broadcast_to(1.0, 2**28 + 1), po.load(saved).statement
    write_release(saved, SavedRelease("test", statement, {}, {"values": values}))
    opened = read_release(saved).arrays["values"]
    saved.unlink()
    assert opened.sum() == len(values)
