"""A stream's file: a SQLite database, in which each operation is one transaction."""

import io
import json
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from privopt.errors import InputError
from privopt.privacy.database import creation, transaction
from privopt.privacy.storage import (
    BADLY_PACKED,
    MALFORMED,
    STREAM_MARK,
    open_archive,
    read_arrays,
    reserve_room,
)

APPLICATION_ID = int.from_bytes(STREAM_MARK)
VERSION = 5
# More than a new stream takes, with its journal, in the most dimensions.
FIRST_BYTES = 2**20
SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    "CREATE TABLE records (name TEXT PRIMARY KEY, content BLOB, crc32 INTEGER)",
)

Arrays = dict[str, NDArray[Any]]
Record = TypeVar("Record")


class Store:
    """Named records. One that is missing or altered is an error, as it could free a person."""

    def __init__(self, path: Path, database: sqlite3.Connection) -> None:
        self._path, self._database = path, database

    @property
    def version(self) -> int:
        return self._database.execute("PRAGMA user_version").fetchone()[0]

    def upgrade(self) -> None:
        """Shut out readers that know only earlier versions, as part of this transaction."""
        self._database.execute(f"PRAGMA user_version = {VERSION}")

    def read(self, name: str) -> bytes:
        query = "SELECT CAST(content AS BLOB), crc32 FROM records WHERE name = ?"
        content, checksum = self._database.execute(query, (name,)).fetchone() or (None, None)
        if content is None or zlib.crc32(content) != checksum:
            raise _damaged(self._path)
        return content

    def write(self, name: str, content: bytes) -> None:
        record = name, content, zlib.crc32(content)
        self._database.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", record)

    def delete(self, name: str) -> None:
        self._database.execute("DELETE FROM records WHERE name = ?", (name,))

    def read_json(self, name: str, form: type[Record]) -> Record:
        content = self.read(name)
        with self._checking():
            return msgspec.convert(json.loads(content), form)

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, json.dumps(value).encode())

    def read_arrays(self, name: str, build: Callable[[Arrays], Record]) -> Record:
        """`build` checks the arrays, and raises ValueError if they are wrong."""
        content = io.BytesIO(self.read(name))
        with self._checking(), open_archive(content, self._path) as archive:
            return build(read_arrays(archive))

    def write_arrays(self, name: str, arrays: Arrays) -> None:
        packed = io.BytesIO()
        np.savez(packed, **arrays)  # type: ignore[arg-type]
        self.write(name, packed.getvalue())

    @contextmanager
    def _checking(self) -> Iterator[None]:
        try:
            yield
        except (*BADLY_PACKED, *MALFORMED, msgspec.ValidationError):
            raise _damaged(self._path) from None


@contextmanager
def created(path: Path) -> Iterator[Store]:
    """A new file that only its owner can read. It is removed if the block fails."""
    with creation(path, "stream", _damaged(path), mode=0o600) as database:
        # Nothing is written before the commit, by when a ledger has been charged.
        reserve_room(path, FIRST_BYTES).close()
        for command in (*SCHEMA, f"PRAGMA user_version = {VERSION}"):
            database.execute(command)
        yield Store(path, database)


@contextmanager
def opened(path: Path, *, write: bool = False) -> Iterator[Store]:
    """Commit to disk on leaving, or roll back after an error. Writers take turns."""
    if not path.is_file():
        raise InputError(
            f"There is no stream at {path}. Check the path, or start one with "
            "`privopt stream create` or Stream.create."
        )
    with transaction(path, "stream", _damaged(path), write=write) as database:
        if database.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
            raise _damaged(path)
        if database.execute("PRAGMA user_version").fetchone()[0] > VERSION:
            raise InputError(f"{path} was made by a newer privopt. Upgrade to use it.")
        yield Store(path, database)


def _damaged(path: Path) -> InputError:
    return InputError(
        f"{path} is not a privopt stream, or it is damaged. Give the right file or an up-to-date "
        "copy. A new stream would spend a new budget."
    )
