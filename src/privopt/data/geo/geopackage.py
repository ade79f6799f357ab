"""The rows of a GeoPackage, each cell as it is stored.

GDAL would force cells into their column's type, which can make two identifiers one, and its
warnings quote them. So private files do not go through it.
"""

import io
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from privopt.data.geo.layers import choose_layer, is_undefined

# The bytes before a geometry's WKB, by the kind of bounding box that its flags announce.
HEADER_BYTES = (8, 40, 56, 56, 72, 8, 8, 8)
LAYERS = """
    select table_name, column_name, organization, organization_coordsys_id, srs_name, definition
    from gpkg_geometry_columns left join gpkg_spatial_ref_sys using (srs_id)
"""


class GeoPackage:
    def __init__(self, content: Path | io.BytesIO, path: Path, layer: str | None) -> None:
        self._content = content
        with closing(self._connect()) as database:
            layers = {name: rest for name, *rest in database.execute(LAYERS)}
            self._table = choose_layer(list(layers), layer, path)
            columns = database.execute("select name from pragma_table_info(?)", [self._table])
            self.names: list[str] = [name for (name,) in columns]
        self.geometry, authority, code, name, definition = layers[self._table]
        stated = f"EPSG:{code}" if str(authority).upper() == "EPSG" else definition
        self.system: str | None = None if is_undefined(name) or is_undefined(stated) else stated

    def rows(self, names: Sequence[str]) -> Iterator[Sequence[Any]]:
        query = f"select {', '.join(map(_quoted, names))} from {_quoted(self._table)}"
        shapes = [name == self.geometry for name in names]
        with closing(self._connect()) as database:
            for row in database.execute(query):
                yield [
                    _wkb(cell) if shape else cell for cell, shape in zip(row, shapes, strict=True)
                ]

    def _connect(self) -> sqlite3.Connection:
        # Threads take turns to read on.
        if isinstance(self._content, Path):
            address = f"{self._content.absolute().as_uri()}?mode=ro"
            database = sqlite3.connect(address, uri=True, check_same_thread=False)
        else:
            database = sqlite3.connect(":memory:", check_same_thread=False)
            database.deserialize(self._content.getvalue())
        database.text_factory = lambda text: text.decode(errors="replace")
        return database


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def _wkb(cell: object) -> bytes | None:
    if isinstance(cell, bytes) and len(cell) > 8 and cell.startswith(b"GP"):
        return cell[HEADER_BYTES[cell[3] >> 1 & 7] :]
    return None if cell is None else b"?"
