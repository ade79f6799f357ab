"""The saved form of a release: a ZIP archive of one JSON header and plain NumPy arrays.

Loading runs no code, and saving writes no time stamp, so equal releases give equal bytes.
Nothing is compressed, so loading can refuse a file that claims much more than its own size.
"""

import io
import json
import math
import os
import secrets
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from privopt.errors import InputError, within_memory
from privopt.privacy.database import application_id
from privopt.privacy.statement import Statement

FORMAT = "privopt release"
VERSION = 1
HEADER = "release.json"
# How far an archive may outgrow its file, if another program has compressed it.
MAX_GROWTH_BYTES = 2**24
LEDGER_MARK = b"pOpt"
STREAM_MARK = b"pOps"
DATABASES = {int.from_bytes(LEDGER_MARK): "ledger", int.from_bytes(STREAM_MARK): "stream"}
USUAL_SUFFIXES = (".coreset", ".release")
# What unpacking a damaged archive raises, and what reading well-packed but wrong content does.
BADLY_PACKED = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, SyntaxError)
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, TokenError)

FilePath = str | os.PathLike[str]


def as_path(path: FilePath) -> Path:
    """A path as a user gives it, where ~ is their home. A name such as ~$book.xlsx stays."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@dataclass(frozen=True)
class SavedRelease:
    """`kind` names the type of release, which gives meaning to `details` and `arrays`."""

    kind: str
    statement: Statement
    details: dict[str, Any]
    arrays: dict[str, NDArray[Any]]


def write_release(path: FilePath, release: SavedRelease) -> None:
    path = as_path(path)
    if _file_kind(path) == "other" and path.suffix.lower() not in USUAL_SUFFIXES:
        raise InputError(
            f"{path} exists and is not a release, so it may be data. "
            "Save under a name that ends in .coreset or .release."
        )
    write_atomically(path, packed(release))


def packed(release: SavedRelease) -> bytes:
    header = {
        "format": FORMAT,
        "version": VERSION,
        "kind": release.kind,
        "statement": release.statement.to_dict(),
        "details": release.details,
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header, indent=1, allow_nan=False))
        for name, array in release.arrays.items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            # Told the size ahead, zipfile switches to the form that holds over 2 GiB.
            entry.file_size = array.nbytes
            with archive.open(entry, "w") as member:
                np.save(member, array, allow_pickle=False)
    return content.getvalue()


def write_atomically(path: FilePath, content: bytes) -> None:
    """Replace a file in one step, so that an interruption leaves the earlier one whole."""
    path = as_path(path)
    if path.is_char_device() or path.is_fifo():
        # A pipe or /dev/stdout is written to, never replaced.
        path.write_bytes(content)
        return
    check_not_ledger(path)
    target = path.resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, draft)
            _write_through(file, content)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def reserve_room(path: Path, size: int) -> IO[bytes]:
    """Take up this much room beside `path`, in a nameless file, until that is closed."""
    try:
        with ExitStack() as unless_written:
            file = unless_written.enter_context(tempfile.TemporaryFile(dir=path.resolve().parent))
            _write_through(file, bytes(size))
            unless_written.pop_all()
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Nothing was spent. Free "
            f"{math.ceil(size / 2**20)} MiB there, or name another folder."
        ) from None
    return file


def _write_through(file: IO[bytes], content: bytes) -> None:
    file.write(content)
    file.flush()
    os.fsync(file.fileno())
    if sys.platform == "darwin":  # There, fsync stops at the drive's cache.
        import fcntl

        with suppress(OSError):  # Network drives lack it.
            fcntl.fcntl(file, fcntl.F_FULLFSYNC)


def check_not_ledger(path: Path) -> None:
    """Writing over a ledger or a stream would erase the only record of what was spent."""
    if (kind := _file_kind(path)) in DATABASES.values():
        raise InputError(f"{path} is a {kind}. Choose another name for the output.")


def _file_kind(path: Path) -> str:
    """One of release, ledger, stream and other, or none for a missing or empty file."""
    if not path.is_file():
        return "none"
    if (mark := application_id(path)) is not None and mark in DATABASES:
        return DATABASES[mark]
    with path.open("rb") as file:
        start = file.read(72)
    # ZIP names its first member at byte 30.
    if start.startswith(b"PK") and start.startswith(HEADER.encode(), 30):
        return "release"
    # A database that is too damaged for SQLite may still have its mark, at byte 68.
    return DATABASES.get(int.from_bytes(start[68:]), "other" if start else "none")


def read_release(path: FilePath) -> SavedRelease:
    path = as_path(path)
    if _file_kind(path) in DATABASES.values():
        raise damaged(path)
    with path.open("rb") as file, within_memory(path):
        try:
            return _unpack(file, path)
        except InputError:
            raise
        except (*BADLY_PACKED, *MALFORMED):
            raise damaged(path) from None


def _unpack(file: BinaryIO, path: FilePath) -> SavedRelease:
    with open_archive(file, path) as archive:
        with archive.open(HEADER) as member:
            header = json.loads(member.read(archive.getinfo(HEADER).file_size))
        if header["format"] != FORMAT:
            raise damaged(path)
        if header["version"] > VERSION:
            raise InputError(f"{path} was saved by a newer privopt. Upgrade to open it.")
        if not isinstance(header["kind"], str):
            raise damaged(path)
        arrays = read_arrays(archive)
    statement = Statement.from_dict(header["statement"])
    return SavedRelease(header["kind"], statement, header["details"], arrays)


def open_archive(file: BinaryIO, path: FilePath) -> zipfile.ZipFile:
    most = file.seek(0, os.SEEK_END) + MAX_GROWTH_BYTES
    archive = zipfile.ZipFile(file)
    entries = archive.infolist()
    if sum(max(entry.file_size, entry.compress_size) for entry in entries) > most:
        raise InputError(
            f"{path} unpacks to far more than its size, so it is damaged or was compressed again. "
            "Give the file as privopt saved it."
        )
    # zipfile stops at the stated size only for these methods, and only if a read gives a length.
    if {entry.compress_type for entry in entries} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise zipfile.BadZipFile
    return archive


def read_arrays(archive: zipfile.ZipFile) -> dict[str, NDArray[Any]]:
    size = sum(entry.file_size for entry in archive.infolist())
    return {
        entry.filename.removesuffix(".npy"): _read_array(archive, entry, size)
        for entry in archive.infolist()
        if entry.filename != HEADER
    }


@contextmanager
def refusing_damage(path: FilePath) -> Iterator[None]:
    """For building a release from a file's content, which may be wrong in any way."""
    try:
        yield
    except MALFORMED:
        raise damaged(path) from None


def damaged(path: FilePath) -> InputError:
    remedies = {
        "ledger": "Open it with Ledger or `privopt ledger show`.",
        "stream": "Take its coreset first, with Stream.coreset or `privopt stream coreset`.",
    }
    if (kind := _file_kind(as_path(path))) in remedies:
        return InputError(f"{path} is a {kind}, not a release. {remedies[kind]}")
    return InputError(
        f"{path} is not a privopt release, or it is damaged. "
        "Give a file written by a privopt command or by a release's save method."
    )


def _read_array(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, most: int) -> NDArray[Any]:
    """Like np.load, but a header cannot claim more than the file has, even for an empty array."""
    with archive.open(entry) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        # The checksum is tested only on reaching the end, so no bytes may be left over.
        exact = member.tell() + math.prod(shape) * dtype.itemsize == entry.file_size
        if not exact or math.prod(max(length, 1) for length in shape) > most:
            raise ValueError("An array does not have the size that it claims.")
        member.seek(0)
        array = np.lib.format.read_array(member, allow_pickle=False)
    return array.astype(dtype.newbyteorder("="), copy=False)
