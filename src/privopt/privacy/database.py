"""Durable transactions on a SQLite file, for state that must never be half written.

Closing a file drops every POSIX lock that the process has on it, even another thread's. SQLite
guards against that among its own connections, so nothing else may open a ledger or a stream.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath

from privopt.errors import InputError

WAIT_SECONDS = 60
# Errors with these in their names mean that the file is out of reach, rather than damaged.
UNAVAILABLE = ("BUSY", "READONLY", "CANTOPEN", "IOERR", "FULL", "PERM", "LOCKED", "NOLFS")


@contextmanager
def transaction(
    path: Path, kind: str, damaged: InputError, *, write: bool
) -> Iterator[sqlite3.Connection]:
    """Commit to disk on leaving, or roll back after an error. Writers take turns.

    SQLite's own errors become `damaged`, or one of its type if the file is only out of reach.
    """
    try:
        # mode=rw never creates a file, and lets a reader undo a killed writer's half-made change.
        database = sqlite3.connect(f"{_uri(path)}?mode=rw", timeout=WAIT_SECONDS, uri=True)
        with closing(database), database:
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("PRAGMA fullfsync = ON")  # On macOS, fsync stops at the drive's cache.
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield database
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if not any(cause in getattr(error, "sqlite_errorname", "") for cause in UNAVAILABLE):
            raise damaged from None
        raise type(damaged)(
            f"Cannot use the {kind} {path}: {error}. It and its folder must be writable, with room "
            "on the disk, and no other program may keep it locked."
        ) from None


@contextmanager
def creation(
    path: Path, kind: str, damaged: InputError, *, mode: int = 0o666
) -> Iterator[sqlite3.Connection]:
    """The first transaction on a new file. A failure removes it, or it would block the next try."""
    try:
        path.touch(mode, exist_ok=False)
    except FileExistsError:
        raise type(damaged)(
            f"{path} already exists, and a {kind} never replaces a file. "
            f"Keep using that {kind}, or choose another name."
        ) from None
    except OSError as error:
        raise type(damaged)(f"Cannot create the {kind} {path}: {error.strerror}.") from None
    try:
        with transaction(path, kind, damaged, write=True) as database:
            yield database
    except BaseException:
        path.unlink(missing_ok=True)
        path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
        raise


def application_id(path: Path) -> int | None:
    """The mark in a database's header, or None for any other file. It waits for no writer."""
    try:
        uri = f"{_uri(path.resolve())}?mode=ro&immutable=1"
        with closing(sqlite3.connect(uri, uri=True)) as database:
            # Otherwise a file that is cut short, or growing in a commit, is refused as corrupt.
            database.execute("PRAGMA writable_schema = ON")
            return database.execute("PRAGMA application_id").fetchone()[0]
    except sqlite3.Error:
        return None


def _uri(path: PurePath) -> str:
    """SQLite takes a Windows share's server as the start of the path, and refuses it as a host."""
    uri = path.as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)
