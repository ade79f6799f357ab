"""A GIS file as a table, in batches, with each row's point in one column of WKB."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from privopt.data import gate, geometry, parsing
from privopt.data.formats.files import File
from privopt.data.formats.header import Header, Selector, Wanted
from privopt.data.formats.signatures import Format, seekable
from privopt.data.geo.geojson import GeoJson
from privopt.data.geo.geopackage import GeoPackage
from privopt.data.geo.shapefile import Shapefile

# Few enough that rows, as Python objects, take little memory.
BATCH_ROWS = 2**14


class Features:
    """One layer, and the columns that are wanted from it."""

    def __init__(self, file: File, path: Path, found: Format, selector: Selector) -> None:
        self._layer: GeoPackage | Shapefile | GeoJson
        if found is Format.GEOPACKAGE:
            self._layer = GeoPackage(seekable(path), path, file.layer)
        elif found is Format.SHAPEFILE:
            self._layer = Shapefile(path, file.layer, file.encoding)
        elif isinstance(selector, Wanted):
            self._layer = GeoJson(lambda: file.open_text(path), path, selector.named())
        else:
            gate.refuse("It is GeoJSON, where a table is needed. Save it as CSV.", path)
        names, self._path = self._layer.names, path
        positions = selector.with_geometry(self._layer.geometry, names).require(names, path)
        self.header = Header(names, positions=positions)
        self._encoding = getattr(self._layer, "encoding", "utf-8")

    def rows(self) -> Iterator[Sequence[Any]]:
        """Every cell, as a Python value."""
        return self._layer.rows(self.header.names)

    def runs(self) -> Iterator[pa.Table]:
        """The wanted cells. The first run is empty, so that no row decides if a system is known."""
        names = [self.header.names[at] for at in self.header.positions]
        rows = self._layer.rows(names)
        yield self._table(names, [])
        while batch := list(islice(rows, BATCH_ROWS)):
            yield self._table(names, batch)

    def _table(self, names: list[str], rows: list[Sequence[Any]]) -> pa.Table:
        columns = []
        for at, name in enumerate(names):
            cells = [row[at] for row in rows]
            if name == self._layer.geometry:
                points = pa.array(cells, pa.large_binary())
                columns.append(geometry.declaring(points, self._layer.system))
            else:
                columns.append(parsing.from_objects(cells))
                gate.check_text(columns[-1], self._path, self._encoding)
        return pa.table(columns, names=list(map(str, range(len(names)))))
