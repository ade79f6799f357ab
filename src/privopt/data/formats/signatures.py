"""Telling a file's format from its first bytes, or else from its suffix, and unpacking it."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable
from enum import Enum
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from privopt.data import gate
from privopt.data.geo.geojson import starts_a_collection
from privopt.data.geo.layers import zipped_shapefiles

PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
# What Spark, macOS and Excel leave beside a table.
SKIPPED_STARTS = (".", "_", "~$")
# The mark of a tar archive lies furthest in, at byte 257.
HEAD_BYTES = 512
# GeoJSON's members may come in any order, so it can take this many bytes to show what it is.
JSON_HEAD_BYTES = 2**20
ZIP = b"PK\x03\x04"
WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
# UTF-32 comes first, since one of its marks starts with one of UTF-16's.
BYTE_ORDER_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf-8-sig": (codecs.BOM_UTF8,),
}


class Format(Enum):
    """The formats that are read."""

    TEXT = "delimited text"
    JSON_LINES = "JSON Lines"
    PARQUET = "Parquet"
    FEATHER = "Feather"
    WORKBOOK = "a workbook"
    NPY = "a NumPy array"
    GEOPACKAGE = "a GeoPackage"
    SHAPEFILE = "a shapefile"
    GEOJSON = "GeoJSON"


class Signature(NamedTuple):
    """`start` matches a file's first bytes, and no plausible header such as ORCID or PAR1."""

    format: Format | str
    start: bytes
    suffixes: tuple[str, ...] = ()


JSON, MARKUP = "a JSON document and not JSON Lines", "HTML or XML"
TEXTUAL = (Format.TEXT, Format.JSON_LINES, Format.GEOJSON, JSON, MARKUP)
GIS_FORMATS = (Format.GEOPACKAGE, Format.SHAPEFILE, Format.GEOJSON)
SIGNATURES = (
    Signature(Format.PARQUET, rb"PAR1[\0-\x08\x0e-\x1f]"),
    Signature(Format.FEATHER, rb"ARROW1\0\0|\xff{4}..\0\0"),
    Signature(Format.WORKBOOK, rb"PK\x03\x04|\xd0\xcf\x11\xe0"),
    Signature(Format.NPY, rb"\x93NUMPY"),
    Signature(Format.GEOPACKAGE, rb"SQLite format 3\0.{52}GP(KG|1[01])"),
    Signature(Format.SHAPEFILE, rb"\0\0\x27\x0a", (".shp", ".shx")),
    Signature(Format.GEOJSON, rb'\s*\{\s*"type"\s*:\s*"FeatureCollection"'),
    Signature(Format.JSON_LINES, rb'\s*\{ *"', (".jsonl", ".ndjson")),
    Signature(JSON, rb'\s*(\[\s*[\[{]|\{\s*\n\s*")', (".json",)),
    Signature(MARKUP, rb"(?i)\s*(<(\?xml|!doctype|html|head|meta|style|div|table)\b|MIME-Version)"),
    Signature("a Stata file", rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\0", (".dta",)),
    Signature("a SAS file", rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}", (".sas7bdat", ".xpt")),
    Signature("an SPSS file", rb"\$FL[23]@\(#\)", (".sav", ".zsav", ".por")),
    Signature("an R data file", rb"X\n\0\0\0[\x02\x03]|RD[AX][23]\n", (".rds", ".rda", ".rdata")),
    Signature("a MATLAB file", rb"MATLAB \d\.\d MAT-file"),
    Signature("a pickle", rb"\x80[\x02-\x05]", (".pkl", ".pickle")),
    Signature("an SQLite database", rb"SQLite format 3\0", (".sqlite",)),
    Signature("a DuckDB database", rb".{8}DUCK.\0", (".duckdb",)),
    Signature("an Access database", rb"\0\x01\0\0Standard ", (".mdb", ".accdb")),
    Signature("a FlatGeobuf file", rb"fgb\x03", (".fgb",)),
    Signature("a dBase file", rb"[\x03\x83].[\x01-\x0c][\x01-\x1f]", (".dbf",)),
    Signature("an HDF5 or NetCDF file", rb"\x89HDF|CDF[\x01\x02\x05]", (".h5", ".hdf5", ".nc")),
    Signature("an ORC file", rb"ORC(\n.)?[\0-\x08\x0e-\x1f]", (".orc",)),
    Signature("an Avro file", rb"Obj\x01", (".avro",)),
    Signature("Feather of version 1", rb"FEA1\0"),
    Signature("encrypted Parquet", rb"PARE.{0,3}\0"),
    Signature("a PDF document", rb"%PDF-\d", (".pdf",)),
)
ARCHIVES = (
    Signature("a 7z archive", rb"7z\xbc\xaf", (".7z",)),
    Signature("a RAR archive", rb"Rar!\x1a\x07", (".rar",)),
    Signature("a tar archive", rb".{257}ustar(\x0000|  \0)", (".tar",)),
    Signature("packed with LZ4", rb"\x04\x22\x4d\x18", (".lz4",)),
    Signature("packed twice", rb"\x1f\x8b|\x28\xb5\x2f\xfd|\xfd7zXZ"),
)
# With one of these and no signature, a file is damaged. Not .xls: many systems give that to text.
SIGNED_SUFFIXES = {*PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES, *PACKED_SUFFIXES} - {".xls"}
SIGNED_SUFFIXES |= {".feather", ".arrow", ".npy", ".gpkg"}


def format_of(path: Path) -> Format:
    """The format of what a file holds once it is unpacked. One that is not read is refused."""
    found = _recognise(path)
    if not isinstance(found, Format):
        gate.refuse(_not_read(found), path)
    return found


def text_encoding(path: Path, stated: str) -> str:
    """A byte order mark outranks the stated encoding. A file that is not text is refused."""
    if (found := _recognise(path)) not in TEXTUAL:
        gate.refuse(_not_read(found), path)
    return _marked_encoding(_head(path)[0]) or stated


def _not_read(found: Format | str) -> str:
    if isinstance(found, Format):
        return f"It is {found.value}, where text is needed. Save it as CSV."
    if any(found == archive.format for archive in ARCHIVES):
        return f"It is {found}. Unpack it first."
    return (
        f"It is {found}, which privopt does not read. Load it as a data frame and pass that, or "
        "save it as CSV or Parquet."
    )


def _recognise(path: Path) -> Format | str:
    if _unpacker(path) is _open_member:
        with zipfile.ZipFile(path) as archive:
            if zipped_shapefiles(archive):
                return Format.SHAPEFILE
    head, suffix = _head(path)
    if suffix == ".geojson":  # Its members may come in any order.
        return Format.GEOJSON
    if encoding := _marked_encoding(head):
        head = head.decode(encoding, "replace").encode()
    by_bytes = [each for each in SIGNATURES + ARCHIVES if re.match(each.start, head, re.DOTALL)]
    by_suffix = [each for each in SIGNATURES + ARCHIVES if suffix in each.suffixes]
    if suffix == ".json" and not head:  # Spark writes an empty part like this.
        return Format.JSON_LINES
    if suffix == ".json":
        with unpacked(path) as stream:
            start = stream.read(JSON_HEAD_BYTES).decode(encoding or "utf-8", "replace")
        if starts_a_collection(start):
            return Format.GEOJSON
    if not by_bytes and suffix in SIGNED_SUFFIXES:
        gate.refuse(
            "It does not start as its suffix says that it should, so it is damaged or misnamed. "
            "Copy it again or, if it is text, give it the suffix .csv.",
            path,
        )
    return next((each.format for each in by_bytes + by_suffix), Format.TEXT)


def _marked_encoding(head: bytes) -> str | None:
    return next((name for name, marks in BYTE_ORDER_MARKS.items() if head.startswith(marks)), None)


def _head(path: Path) -> tuple[bytes, str]:
    """The first bytes and the suffix of what a file holds once it is unpacked."""
    stream, name = _unpack(path)
    with stream:
        return stream.read(HEAD_BYTES), PurePosixPath(name).suffix.lower()


def unpacked(path: Path) -> IO[bytes]:
    return _unpack(path)[0]


def is_packed(path: Path) -> bool:
    return _unpacker(path) is not None


def seekable(path: Path) -> Path | io.BytesIO:
    """For a reader that moves about in a file. A packed one has to be held in memory."""
    if not is_packed(path):
        return path
    with unpacked(path) as stream:
        return io.BytesIO(stream.read())


def _unpack(path: Path) -> tuple[IO[bytes], str]:
    """The content, and the name that it would have on its own."""
    unpacker = _unpacker(path)
    if unpacker is None:
        return path.open("rb"), path.name
    stream = unpacker(path)
    if unpacker is _open_member:
        return stream, stream.name
    return stream, path.stem if path.suffix.lower() in PACKED_SUFFIXES else ""


def _unpacker(path: Path) -> Callable[[Path], Any] | None:
    with path.open("rb") as stream:
        start = stream.read(10)
    if start.startswith(ZIP):
        with zipfile.ZipFile(path) as archive:
            names = {name.replace("\\", "/").lower() for name in archive.namelist()}
        return None if names & WORKBOOK_PARTS else _open_member
    unpackers: dict[bytes, Callable[[Path], Any]] = {
        rb"\x1f\x8b": gzip.open,
        rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
        rb"\xfd7zXZ|\x5d\0\0": lzma.open,
        rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": _open_zstd,
    }
    return next((opener for mark, opener in unpackers.items() if re.match(mark, start)), None)


def _open_zstd(path: Path) -> Any:
    import pyarrow as pa

    return pa.input_stream(path, compression="zstd")


def _open_member(path: Path) -> IO[bytes]:
    """The one file of a ZIP archive. Of several, one may be a copy of another, or no table."""
    with zipfile.ZipFile(path) as archive:
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir()
            and not PurePosixPath(member.filename).name.startswith(SKIPPED_STARTS)
        ]
        if len(members) != 1:
            gate.refuse(
                "It is a ZIP archive that does not hold exactly one file. Unpack it, and give "
                "the table's files or their folder.",
                path,
            )
        try:
            return archive.open(members[0])
        except RuntimeError:
            gate.refuse(
                "It is a ZIP archive with a password or an unusual packing. Unpack it first.", path
            )
