"""The rows of a GeoJSON FeatureCollection, a feature at a time.

GDAL gives a property one type for the whole file, so one row could change how the rest are read.
"""

import io
import json
import re
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, Any

from privopt.data import gate
from privopt.data.geo.layers import geojson_system

BLOCK_CHARACTERS, MAX_FEATURE_CHARACTERS = 2**16, 2**26
SPACE = re.compile(r"\s*")


class GeoJson:
    """It has no header, and one person's properties may not stand in for one.

    So it has the `names` that are asked for, and is refused if no feature has one of them.
    """

    geometry = "geometry"

    def __init__(self, opener: Callable[[], IO[str]], path: Path, names: Sequence[str]) -> None:
        self._opener, self._path = opener, path
        self.names = list(dict.fromkeys([*names, self.geometry]))
        with closing(self._members()) as members:
            found = next((each for each in members if each[0] in ("crs", "features")), ("", None))
        self.system = geojson_system(found[1]) if found[0] == "crs" else None

    def rows(self, names: Sequence[str]) -> Iterator[Sequence[Any]]:
        unseen, empty = set(names), True
        for key, value in self._members():
            if key == "crs" and geojson_system(value) != self.system:
                gate.refuse('Its "crs" comes after its features. Move that to the top.', self._path)
            if key == "features":
                cells, empty = _cells(value), False
                unseen -= cells.keys()
                yield [cells.get(name) for name in names]
        if unseen and not empty:
            missing = " or ".join(map(repr, sorted(unseen)))
            gate.refuse(f"No feature has the property {missing}. Check its spelling.", self._path)

    def _members(self) -> Any:
        """The document's keys and values, with "features" once for each feature."""
        with self._opener() as stream:
            text, listed = _Text(stream), False
            for _ in text.items("{", "}"):
                key = text.value()
                text.expect(":")
                listed |= key == "features"
                for _ in text.items("[", "]") if key == "features" else [None]:
                    yield key, text.value()
            if text.peek() or not listed:
                gate.refuse("It is not one GeoJSON FeatureCollection. Save it as one.", self._path)


def starts_a_collection(start: str) -> bool:
    """Whether the first object says that it is a FeatureCollection, or lists a Feature first."""
    text = _Text(io.StringIO(start))
    with suppress(ValueError, RecursionError):
        for _ in text.items("{", "}"):
            key = text.value()
            text.expect(":")
            if key == "features" and text.peek() == "[":
                for _ in text.items("[", "]"):
                    return isinstance(item := text.value(), dict) and item.get("type") == "Feature"
            elif (key, text.value()) == ("type", "FeatureCollection"):
                return True
    return False


def _cells(feature: Any) -> dict[str, Any]:
    if not isinstance(feature, dict):
        return {}
    properties = feature.get("properties")
    own = {"id": feature["id"]} if "id" in feature else {}
    own |= properties if isinstance(properties, dict) else {}
    return own | {GeoJson.geometry: _wkb(feature.get("geometry"))}


def _wkb(shape: Any) -> bytes | None:
    with suppress(LookupError, TypeError, ValueError, OverflowError, struct.error):
        (point,) = {"Point": [shape["coordinates"]], "MultiPoint": shape["coordinates"]}[
            shape["type"]
        ]
        return struct.pack("<BIdd", 1, 1, *point[:2]) if point else None
    return None if shape is None else b"?"


class _Text:
    """JSON values from a stream, of which only a block or one value is held at a time."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream, self._text, self._at = stream, "", 0
        self._decode = json.JSONDecoder(strict=False, parse_int=_whole).raw_decode

    def items(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each item of an object or a list, for the caller to read it."""
        self.expect(opening)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self.expect(",")
        self.expect(closing)

    def peek(self) -> str:
        while True:
            self._at = SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_on():
                return self._text[self._at : self._at + 1]

    def expect(self, mark: str) -> None:
        if self.peek() != mark:
            raise ValueError("It is not JSON.")
        self._at += 1

    def value(self) -> Any:
        self.peek()
        while True:
            with suppress(ValueError):
                value, end = self._decode(self._text, self._at)
                # Otherwise it is a number that goes on in the next block.
                if self._text[end : end + 1] not in ".eE":
                    self._at = end
                    return value
            if len(self._text) > MAX_FEATURE_CHARACTERS or not self._read_on():
                raise ValueError("It is not JSON.")

    def _read_on(self) -> bool:
        rest = self._text[self._at :]
        more = self._stream.read(max(BLOCK_CHARACTERS, len(rest)))
        self._text, self._at = rest + more, 0
        return bool(more)


def _whole(digits: str) -> int | str:
    """Python refuses to convert thousands of digits, and no cell may raise an error."""
    return int(digits) if len(digits) < 20 else digits
