"""The saved form of a release: a ZIP archive of one JSON header and plain NumPy arrays.

Loading runs no code, and saving writes no time stamp, so equal releases give equal bytes.
"""

import io
import json
import lzma
import math
import os
import secrets
import shutil
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from privopt.errors import InputError
from privopt.privacy.statement import Statement

FORMAT = "privopt release"
VERSION = 1
HEADER = "release.json"
MAX_UNPACKED_BYTES = 2**30
LEDGER_MARK = b"pOpt"
STREAM_MARK = b"pOps"
# What unpacking a damaged archive raises, and what reading well-packed but wrong content does.
BADLY_PACKED = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError)
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, TokenError)

FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class SavedRelease:
    """`kind` names the type of release, which gives meaning to `details` and `arrays`."""

    kind: str
    statement: Statement
    details: dict[str, Any]
    arrays: dict[str, NDArray[Any]]


def write_release(path: FilePath, release: SavedRelease) -> None:
    header = {
        "format": FORMAT,
        "version": VERSION,
        "kind": release.kind,
        "statement": release.statement.to_dict(),
        "details": release.details,
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header, indent=1, allow_nan=False))
        for name, array in release.arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.save(member, array, allow_pickle=False)
    write_atomically(path, packed.getvalue())


def write_atomically(path: FilePath, content: bytes) -> None:
    """Replace a file in one step, so that an interruption leaves the earlier one whole."""
    if Path(path).is_char_device() or Path(path).is_fifo():
        # A pipe or /dev/stdout is written to, never replaced.
        Path(path).write_bytes(content)
        return
    check_not_ledger(path)
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def check_not_ledger(path: FilePath) -> None:
    """Writing over a ledger or a stream would erase the only record of what was spent."""
    if Path(path).is_file():
        with Path(path).open("rb") as file:
            # SQLite keeps a file's application id at this place in its header.
            if kind := {LEDGER_MARK: "ledger", STREAM_MARK: "stream"}.get(file.read(72)[68:]):
                raise InputError(f"{path} is a {kind}. Choose another name for the output.")


def read_release(path: FilePath) -> SavedRelease:
    with Path(path).open("rb") as file:
        try:
            return _unpack(file, path)
        except InputError:
            raise
        except (*BADLY_PACKED, *MALFORMED):
            raise damaged(path) from None


def _unpack(file: BinaryIO, path: FilePath) -> SavedRelease:
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{path} unpacks to over 1 GiB, more than any release holds.")
        header = json.loads(archive.read(HEADER))
        if header["format"] != FORMAT:
            raise damaged(path)
        if header["version"] > VERSION:
            raise InputError(f"{path} was saved by a newer privopt. Upgrade to open it.")
        arrays = {
            name.removesuffix(".npy"): _read_array(archive.read(name))
            for name in archive.namelist()
            if name != HEADER
        }
    statement = Statement.from_dict(header["statement"])
    return SavedRelease(header["kind"], statement, header["details"], arrays)


def damaged(path: FilePath) -> InputError:
    return InputError(
        f"{path} is not a privopt release, or it is damaged. "
        "Give a file written by `privopt release` or by a release's save method."
    )


def _read_array(content: bytes) -> NDArray[Any]:
    """Like np.load, but a header cannot claim more memory than the file has bytes."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if math.prod(shape) * dtype.itemsize > len(content):
        raise ValueError("truncated array")
    return np.load(io.BytesIO(content), allow_pickle=False)
