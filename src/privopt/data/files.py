"""Naming the files that hold a table, and what cannot be told from their headers."""

import bz2
import glob
import gzip
import io
import lzma
import os
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, Literal

from privopt.errors import InputError
from privopt.privacy.storage import FilePath

UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# A header is looked for in this many lines from the top.
HEADER_LINES = 100


class File:
    """One table in one or more files, with reading options. A plain path means File(path).

    paths: files or patterns such as "visits/*.csv". A person counts once across all of them.
    encoding: of a text file. Needed only for UTF-16, or if a wanted column's name is not ASCII.
    sheet: the name of a workbook's sheet; by default the first.
    decimal: "." or ",". Needed only to say whether 1,234 and 1.234 are thousands or fractions.
    """

    def __init__(
        self,
        *paths: FilePath,
        encoding: str = "utf-8-sig",
        sheet: str | None = None,
        decimal: Literal[".", ","] | None = None,
    ) -> None:
        if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
            raise InputError("File takes one or more paths, such as File('a.csv', 'b.csv').")
        if decimal not in (None, ".", ","):
            raise InputError("decimal must be '.' or ','.")
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise InputError(f"{encoding!r} is no text encoding. Try cp1252 or utf-16.") from None
        self.patterns = tuple(os.fspath(path) for path in paths)
        self.encoding, self.sheet, self.decimal = encoding, sheet, decimal

    def paths(self) -> list[Path]:
        """Each file once, however often it is named: a second reading would count people twice."""
        found: dict[object, Path] = {}
        for pattern in self.patterns:
            named = Path(pattern).expanduser()
            matches = [str(named)] if named.exists() else glob.glob(str(named), recursive=True)  # noqa: PTH207
            if not matches:
                raise InputError(f"There is no file {pattern}.")
            for path in map(Path, sorted(matches)):
                if not path.is_file():
                    raise InputError(
                        f"{path} is not a regular file. "
                        "For the files in a folder, give a pattern such as 'folder/*.csv'."
                    )
                status = path.stat()
                identity = (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
                found.setdefault(identity, path)
        return list(found.values())

    def open_text(self, path: Path) -> IO[str]:
        """A byte that does not decode becomes an escape, so it is no error and stays distinct."""
        opener = UNPACKERS.get(path.suffix.lower(), open)
        return opener(path, "rt", encoding=self.encoding, errors="backslashreplace")

    def __repr__(self) -> str:
        return f"File({', '.join(map(repr, self.patterns))})"


def as_file(source: File | FilePath) -> File:
    return source if isinstance(source, File) else File(source)
