"""Naming the files that hold a table, and what cannot be told from their headers."""

import glob
import gzip
import io
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple, TypeAlias

from privopt.data import gate
from privopt.data.formats import signatures
from privopt.errors import InputError, check_choice
from privopt.privacy.storage import FilePath, as_path

# A header is looked for in this many lines from the top, within this many characters.
HEADER_LINES, HEADER_CHARACTERS = 100, 2**20
MAX_LINE_BYTES = 2**26
UNFINISHED = "_temporary"
# These mark a Delta, Hudi or Iceberg table, or the output of a Spark stream. Such a folder also
# holds rows that were replaced, deleted or never committed.
TABLE_LOGS = ("_delta_log", ".hoodie", ".metadata.json", "_spark_metadata")


class Stamp(NamedTuple):
    inode: int
    size: int
    modified: int


Stamps: TypeAlias = dict[Path, Stamp]


class File:
    r"""One table in one or more files, with options for reading it.

    A plain path is enough for most files. Give a `File` in its place to set an option, or to name
    several paths. :doc:`/reference/files` lists the formats.

    Parameters
    ----------
    *paths : path
        Files, folders or patterns such as ``"visits/*.csv"``. They make one table, in which a
        person who is in several files counts once.
    encoding : str, default "utf-8-sig"
        The encoding of text that is not UTF-8, such as "cp1252". A file's byte order mark
        overrides it.
    sheet : str or list of str, optional
        A workbook's sheet, several sheets, or ``"*"`` for every visible sheet. The default is the
        only visible sheet that has the header.
    decimal : {".", ","}, optional
        The decimal mark. It is needed only to say whether numbers like 1,234 and 1.234 are
        thousands or fractions.
    quoting : {"standard", "backslash", "none"}, optional
        How a text file uses quotes, if it is refused for them. "standard" says that quoted cells
        may span lines, even lines that look like rows. "backslash" says the same, and that a quote
        within a cell is written ``\"``. "none" says that quotes are ordinary characters.
    layer : str, optional
        The layer to read, in a GeoPackage or a ZIP archive of shapefiles that has several.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("spend.csv").write_text("id;spend\nZoë;1.250\n", encoding="cp1252")
    >>> file = po.File("spend.csv", encoding="cp1252", decimal=",")
    >>> po.check(file, person="id", domain=po.Box(1000, 2000)).rows["usable"]
    1
    """

    def __init__(
        self,
        *paths: FilePath,
        encoding: str = "utf-8-sig",
        sheet: str | Sequence[str] | None = None,
        decimal: Literal[".", ","] | None = None,
        quoting: Literal["standard", "backslash", "none"] | None = None,
        layer: str | None = None,
    ) -> None:
        if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
            raise InputError("File takes one or more paths, such as File('a.csv', 'b.csv').")
        if decimal not in (None, ".", ","):
            raise InputError("decimal must be '.' or ','.")
        if quoting is not None:
            check_choice("quoting", quoting, ("standard", "backslash", "none"))
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise InputError(f"{encoding!r} is no text encoding. Try cp1252 or utf-16.") from None
        if isinstance(sheet, Sequence) and not isinstance(sheet, str):
            sheet = tuple(sheet) or None
        self.patterns = tuple(os.fspath(path) for path in paths)
        self.encoding, self.sheet, self.decimal, self.quoting = encoding, sheet, decimal, quoting
        self.layer = layer

    def paths(self) -> list[Path]:
        """Each file once, however often it is named: a second reading would count people twice.

        :meta private:
        """
        found: dict[object, Path] = {}
        for pattern in self.patterns:
            named = as_path(pattern)
            matches = [named] if named.exists() else _matches(named)
            if not matches:
                raise InputError(f"There is no file {pattern}.")
            for path in chain.from_iterable(map(_files_at, matches)):
                if not path.is_file():
                    raise InputError(f"{path} is not a regular file. Save the table to one first.")
                status = path.stat()
                identity = (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
                found.setdefault(identity, path)
        paths = list(found.values())
        # A shell that expands a pattern lists these too.
        if len({UNFINISHED in path.parts for path in paths}) > 1:
            raise InputError(
                f"Some files lie in a folder called {UNFINISHED}, where Spark's unfinished "
                "attempts repeat rows. Leave them out, or put the pattern in quotes."
            )
        return paths

    def stamps(self) -> Stamps:
        """The paths, with what shows whether each is later written to.

        :meta private:
        """
        return {path: _stamp(path) for path in self.paths()}

    def open_text(self, path: Path) -> IO[str]:
        """A byte that does not decode becomes U+FFFD, so only a column that is used need mind.

        :meta private:
        """
        encoding = signatures.text_encoding(path, self.encoding)
        content = io.BufferedReader(ShortLines(signatures.unpacked(path), path))
        return io.TextIOWrapper(content, encoding, "replace")

    def __repr__(self) -> str:
        return f"File({', '.join(map(repr, self.patterns))})"


class ShortLines(io.RawIOBase):
    """Passes bytes on, and refuses a line past the limit before it can fill the memory."""

    def __init__(self, stream: IO[bytes] | gzip.GzipFile, path: Path) -> None:
        self._stream, self._path, self._length = stream, path, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # No more than completes the longest line, so one that is too long has no end in it.
        part = self._stream.read(min(len(buffer), MAX_LINE_BYTES + 1 - self._length))
        last = part.rfind(b"\n")
        last = max(last, part.rfind(b"\r", last + 1))
        self._length = len(part) - last - 1 + (self._length if last < 0 else 0)
        if self._length > MAX_LINE_BYTES:
            gate.refuse(
                f"It has a line of over {MAX_LINE_BYTES // 2**20} MiB. Check that it is the right "
                "file and undamaged, or break the line up.",
                self._path,
            )
        buffer[: len(part)] = part
        return len(part)

    def close(self) -> None:
        self._stream.close()
        super().close()


def _matches(pattern: Path) -> list[Path]:
    found = map(Path, sorted(glob.glob(str(pattern), recursive=True)))  # noqa: PTH207
    # Spark's unfinished attempts repeat rows, which would count their people twice.
    finished = (path for path in found if UNFINISHED not in {*path.parts} - {*pattern.parts})
    return [path for path in finished if not path.is_dir() or _holds_rows(path)]


def _files_at(path: Path) -> list[Path]:
    """The path itself or, for a folder, the files at any depth that hold its one table."""
    if not path.is_dir():
        return [path]
    found = list(_files_below(path))
    kinds = [kind for kind, _ in Counter(map(_kind, found)).most_common()]
    if not found:
        raise InputError(f"There is no file in the folder {path}.")
    if len(kinds) > 1:  # One may be a copy of another, or no table at all.
        raise InputError(
            f"The folder {path} holds files of several kinds ({', '.join(map(repr, kinds))}). "
            f"Choose with a pattern such as '{path / '**' / '*'}{kinds[0]}'."
        )
    return found


def _files_below(folder: Path) -> Iterator[Path]:
    for path in filter(_holds_rows, sorted(folder.iterdir())):
        yield from _files_below(path) if path.is_dir() else [path]


def _holds_rows(path: Path) -> bool:
    """False for the markers, checksums and unfinished parts that Spark and its like leave."""
    if path.name.endswith(TABLE_LOGS):
        raise InputError(
            f"{path.parent} belongs to a versioned table, whose files also hold old rows. Read it "
            "with Spark or its own library, and pass the data frame."
        )
    return not path.name.startswith(signatures.SKIPPED_STARTS)


def _kind(path: Path) -> str:
    packed = path.suffix.lower() in signatures.PACKED_SUFFIXES
    return ((Path(path.stem).suffix if packed else "") + path.suffix).lower()


@contextmanager
def unchanged(stamps: Stamps) -> Iterator[None]:
    """For one reading. It is an error if a file has been written to by the time that it ends.

    A row could be read twice as it moved, or a half-written identifier make one person two.
    """

    def check() -> None:
        for path, stamp in stamps.items():
            if not path.exists() or _stamp(path) != stamp:
                raise InputError(
                    f"{path} changed while it was being read. Wait until it is complete, or "
                    "release from a copy."
                ) from None

    try:
        yield
    except InputError:
        check()
        raise
    check()


def _stamp(path: Path) -> Stamp:
    status = path.stat()
    return Stamp(status.st_ino, status.st_size, status.st_mtime_ns)


def as_file(source: File | FilePath) -> File:
    return source if isinstance(source, File) else File(source)
