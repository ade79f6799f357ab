"""The options that say where people may be, and how a release counts them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import privopt as po
from privopt.cli.support.options import (
    columns_of,
    in_table,
    labels_of,
    panel,
    refuse_alone,
    unchecked,
)
from privopt.errors import InputError

if TYPE_CHECKING:
    from privopt.data.domains import Domain

_domain, _map = panel("Public domain (give one)"), panel("Maps")
_counting = panel("Groups and weights")


@dataclass
class DomainOptions:
    region: Annotated[
        str | None,
        _domain(
            "A rectangle of longitude and latitude, in degrees.", metavar="WEST,SOUTH,EAST,NORTH"
        ),
    ] = None
    boundary: Annotated[
        str | None, _domain("The area that a GIS file's polygons cover.", metavar="FILE")
    ] = None
    box: Annotated[
        str | None,
        _domain(
            "Bounds for each column, or one pair of bounds for all.", metavar="LOW:HIGH,LOW:HIGH"
        ),
    ] = None
    ball: Annotated[
        str | None,
        _domain(
            "A centre and a radius. One number can stand for every coordinate.",
            metavar="X,Y:RADIUS",
        ),
    ] = None
    sphere: Annotated[
        int | None,
        _domain("Embeddings of N numbers. Each is scaled to length 1.", min=1, metavar="N"),
    ] = None
    dimensions: Annotated[
        int | None,
        _domain(
            "The number of coordinates, for a short form such as --box 0:1. Needed unless "
            "--columns names each of them.",
            min=1,
            max=100_000,
            metavar="N",
        ),
    ] = None
    unit: Annotated[
        str | None, _map("The unit of distances on the Earth. The default is km.", metavar="km|mi")
    ] = None
    tolerance: Annotated[
        float | None, _map("Keep rows up to this far outside --boundary, by moving them onto it.")
    ] = None
    map_layer: Annotated[
        str | None,
        _map("The layer of --boundary or --zones, if the file has several.", metavar="NAME"),
    ] = None
    map_crs: Annotated[
        str | None,
        _map(
            "The coordinate system of --boundary or --zones, if the file declares none.",
            metavar="EPSG:N",
        ),
    ] = None

    def choices(self) -> dict[str, object]:
        """The options of which exactly one must be given."""
        names = "region", "boundary", "box", "ball", "sphere"
        return {f"--{name}": getattr(self, name) for name in names}

    def domain(self, columns: list[str] | None) -> "Domain":
        choices = self.choices()
        if sum(value is not None for value in choices.values()) != 1:
            raise InputError(
                f"Give one of {', '.join(choices)}: public bounds that were not read off the data."
            )
        refuse_alone("--boundary", self.boundary, tolerance=self.tolerance)
        flat = self.box or self.ball or self.sphere
        refuse_alone("a domain on the Earth", not flat, unit=self.unit)
        mapped = not (self.region or flat)
        refuse_alone("a domain from a file", mapped, map_layer=self.map_layer, map_crs=self.map_crs)
        return self._made(self.dimensions or len(columns or ()), unchecked(self.unit or "km"))

    def _made(self, count: int, unit: Any) -> "Domain":
        """A single range or centre stands for each of `count` columns."""
        if self.boundary is not None:
            source = self.boundary, self.map_layer, self.map_crs
            return po.Region.from_file(*source, unit=unit, tolerance=self.tolerance or 0)
        if self.region is not None:
            usage = "--region takes four numbers: west,south,east,north."
            west, south, east, north = _numbers(self.region, ",", usage, 4)
            return po.Region(west=west, south=south, east=east, north=north, unit=unit)
        if self.sphere is not None:
            if count not in (0, 1, self.sphere):  # One column may hold whole vectors.
                raise InputError(
                    f"--sphere has {self.sphere} dimensions, not {count}. Name one column of "
                    "vectors, or a column for each dimension."
                )
            return po.Sphere(self.sphere)
        if self.box is not None:
            usage = "--box takes LOW:HIGH for each column, such as 0:100,-5:5."
            ranges = [_numbers(pair, ":", usage, 2) for pair in self.box.split(",")]
            return po.Box(*zip(*_for_each_column(ranges, count), strict=True))
        usage = "--ball takes the centre and then the radius, such as 0,0:10."
        center_text, _, radius = str(self.ball).partition(":")
        center = _numbers(center_text, ",", usage)
        return po.Ball(_for_each_column(center, count), *_numbers(radius, ",", usage, 1))


@dataclass
class DomainOrZones(DomainOptions):
    zones: Annotated[
        str | None,
        _domain(
            "A GIS file or table of areas to count people in, such as postcodes.", metavar="FILE"
        ),
    ] = None
    zone_id: Annotated[
        str | None, _map("The column of --zones that identifies a zone.", metavar="COLUMN")
    ] = None
    zone_point: Annotated[
        str | None,
        _map("The columns of --zones that hold each zone's longitude and latitude.", metavar="A,B"),
    ] = None

    def choices(self) -> dict[str, object]:
        return super().choices() | {"--zones": self.zones}

    def _made(self, count: int, unit: Any) -> "Domain":
        refuse_alone("--zones", self.zones, zone_id=self.zone_id, zone_point=self.zone_point)
        if self.zones is None:
            return super()._made(count, unit)
        if self.zone_id is None:
            raise InputError("Give --zone-id: the column of --zones that identifies a zone.")
        source: dict[str, Any] = {"crs": self.map_crs, "layer": self.map_layer, "unit": unit}
        return po.Zones(self.zones, id=self.zone_id, columns=columns_of(self.zone_point), **source)


@dataclass
class CountingOptions:
    """What `release` and `check` read from a row, besides its person and coordinates."""

    zone: Annotated[
        str | None, in_table("With --zones, the column that names a row's zone.", metavar="COLUMN")
    ] = None
    crs: Annotated[
        str | None,
        in_table(
            "The data's coordinate system, if it declares none and is not in degrees.",
            metavar="EPSG:N",
        ),
    ] = None
    layer: Annotated[
        str | None, in_table("The layer of a GIS file that has several.", metavar="NAME")
    ] = None
    by: Annotated[
        list[str] | None,
        _counting(
            "Keep groups apart, by a column and its public labels. May be repeated.",
            metavar="COLUMN=A,B",
        ),
    ] = None
    weight: Annotated[
        str | None,
        _counting(
            "A column of amounts to count in place of people, or 1 to count rows.", metavar="COLUMN"
        ),
    ] = None
    most: Annotated[float | None, _counting("The cap on each person's total --weight.")] = None

    def keywords(self) -> dict[str, Any]:
        refuse_alone("--weight", self.weight, most=self.most)
        refuse_alone(
            "--most: the cap on each person's total", self.most is not None, weight=self.weight
        )
        return {
            "zone": self.zone,
            "crs": self.crs,
            "by": labels_of("--by", self.by) or None,
            "weight": 1 if self.weight == "1" else self.weight,
            "most": self.most,
        }


def _for_each_column(values: list[Any], count: int) -> list[Any]:
    if len(values) > 1:
        if count not in (0, 1, len(values)):  # One column may hold whole points.
            raise InputError(
                f"The domain has {len(values)} dimensions, not {count}. Give one value or range "
                "for each column, or a single one for them all."
            )
        return values
    if not count:
        raise InputError(
            "Say which columns the domain is for: name them with --columns, or give their number "
            "with --dimensions to take all but the person's."
        )
    return values * count


def _numbers(text: str, separator: str, usage: str, count: int | None = None) -> list[float]:
    try:
        numbers = [float(part) for part in text.split(separator)]
    except ValueError:
        raise InputError(usage) from None
    if count not in (None, len(numbers)):
        raise InputError(usage)
    return numbers
