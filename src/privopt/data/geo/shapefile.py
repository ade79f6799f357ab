"""The rows of a shapefile, zipped or not. Its cells are text, and stay so: see geopackage.py."""

import codecs
import re
import struct
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate
from pathlib import Path
from typing import IO, Any

from privopt.data import gate
from privopt.data.geo.layers import choose_layer, zipped_shapefiles

# The format's codes for kinds of shape, each plain, with heights and with measures.
POINTS, MULTIPOINTS = (1, 11, 21), (8, 18, 28)
WKB_POINT = b"\1\1\0\0\0"
HEADER_BYTES = 100


class Shapefile:
    geometry = "geometry"

    def __init__(self, path: Path, layer: str | None, encoding: str) -> None:
        self._path, self._zipped = path, path.suffix.lower() != ".shp" and zipfile.is_zipfile(path)
        if self._zipped:
            with zipfile.ZipFile(path) as archive:
                layers, names = zipped_shapefiles(archive), archive.namelist()
            stem = layers[choose_layer(list(layers), layer, path)][:-4]
        else:
            stem, names = path.stem, [each.name for each in path.parent.iterdir()]
        self._parts = {name[-4:].lower(): name for name in names if name[:-4] == stem}
        if not self._parts.keys() >= {".shp", ".shx", ".dbf"}:
            gate.refuse("A shapefile needs its .shp, .shx and .dbf files together.", path)
        self.system, self.encoding = self._text(".prj") or None, encoding
        with suppress(LookupError):
            page = re.sub(r"^(?:ANSI )?(\d{3,4})$", r"cp\1", self._text(".cpg"))
            self.encoding = codecs.lookup(page).name
        with self._open(".dbf") as table:
            self._count, self._start, self._width = struct.unpack("<4xIHH20x", table.read(32))
            layout = table.read(self._start - 32)
        fields = []
        while layout[0] != ord("\r"):
            fields.append(struct.unpack_from("11s5xB", layout))
            layout = layout[32:]
        ends = accumulate((size for _, size in fields), initial=1)
        self._spans = {
            self._decoded(name.partition(b"\0")[0]): slice(start, start + size)
            for (name, size), start in zip(fields, ends, strict=False)
        }
        self.names = [*(name for name in self._spans if name != self.geometry), self.geometry]

    def rows(self, names: Sequence[str]) -> Iterator[Sequence[Any]]:
        spans = [None if name == self.geometry else self._spans[name] for name in names]
        with self._open(".shp") as shapes, self._open(".shx") as index, self._open(".dbf") as table:
            index.seek(HEADER_BYTES)
            table.seek(self._start)
            for _ in range(self._count):
                start, words = struct.unpack(">II", index.read(8))
                shapes.seek(2 * start + 8)
                # No more than the first point of any shape is needed.
                shape, record = shapes.read(size := min(2 * words, 56)), table.read(self._width)
                if len(shape) < size or len(record) < self._width:
                    raise EOFError
                if not record.startswith(b"*"):  # The mark of a deleted row.
                    yield [self._cell(record[span]) if span else _wkb(shape) for span in spans]
            if index.read(1):
                raise EOFError

    def _cell(self, raw: bytes) -> str:
        """A missing number is written as stars."""
        return self._decoded(raw) if raw.strip(b"* \0") else ""

    def _decoded(self, raw: bytes) -> str:
        return raw.strip(b" \0").decode(self.encoding, "replace")

    def _text(self, suffix: str) -> str:
        if suffix not in self._parts:
            return ""
        with self._open(suffix) as part:
            return part.read(2**16).decode("utf-8-sig", "replace").strip()

    @contextmanager
    def _open(self, suffix: str) -> Iterator[IO[bytes]]:
        if self._zipped:
            with zipfile.ZipFile(self._path) as archive, archive.open(self._parts[suffix]) as part:
                yield part
        else:
            with self._path.with_name(self._parts[suffix]).open("rb") as part:
                yield part


def _wkb(shape: bytes) -> bytes | None:
    kind = int.from_bytes(shape[:4], "little")
    if kind in POINTS:
        return WKB_POINT + shape[4:20]
    if kind in MULTIPOINTS and shape[36:40] == b"\1\0\0\0":
        return WKB_POINT + shape[40:56]
    return b"?" if kind else None
