"""The options of every question to a coreset: whom it is about, its lists, and travel costs."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import privopt as po
from privopt.cli.support import options
from privopt.errors import InputError

if TYPE_CHECKING:
    from privopt.data.public.travel_files import TravelFile

_among, _travel = options.panel("Only some people"), options.panel("Travel costs")
_lists, _districts = options.panel("Lists of sites"), options.panel("Districts")


@dataclass
class Among:
    where: Annotated[
        list[str] | None,
        _among(
            "Ask only about people with one of these labels. May be repeated.", metavar="COLUMN=A,B"
        ),
    ] = None
    within: Annotated[
        str | None,
        _among(
            "Ask only about people in a GIS file's polygons, or in a rectangle.",
            metavar="FILE|W,S,E,N",
        ),
    ] = None
    within_layer: Annotated[
        str | None, _among("The layer of the --within file, if it has several.", metavar="NAME")
    ] = None

    def of(self, release: Path) -> "po.Coreset":
        options.refuse_alone("--within", self.within, within_layer=self.within_layer)
        coreset = options.coreset_of(release)
        for column, labels in options.labels_of("--where", self.where).items():
            # A release from Python may have numbers for labels. No label stands for the blanks.
            own = {str(label): label for label in coreset.groups.get(column, ())} | {"": None}
            coreset = coreset.where({column: [own.get(label, label) for label in labels or [""]]})
        return coreset if self.within is None else coreset.within(self._area(self.within))

    def _area(self, text: str) -> Any:
        with suppress(ValueError):
            if len(numbers := [float(part) for part in text.split(",")]) % 2 == 0:
                return numbers
        if not Path(text).exists():
            raise InputError(
                f"There is no file {text}. --within takes a GIS file, or west,south,east,north."
            )
        return text if self.within_layer is None else po.Region.from_file(text, self.within_layer)

    @property
    def heading(self) -> str:
        """A line for the top of a result, which would otherwise pass for everybody's."""
        parts = [*(self.where or ()), *([f"within {self.within}"] if self.within else [])]
        return f"Only {' and '.join(parts)}.\n" if parts else ""

    def facts(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("where", "within") if vars(self)[name]}


@dataclass
class Districts:
    districts: Annotated[
        str | None, _districts("A GIS file of polygons, each of which gets a row.", metavar="FILE")
    ] = None
    district_id: Annotated[
        str | None,
        _districts("The column of --districts that names each district.", metavar="COLUMN"),
    ] = None
    district_layer: Annotated[
        str | None, _districts("The layer of --districts, if it has several.", metavar="NAME")
    ] = None

    def zones(self) -> "po.Zones | None":
        column, layer = self.district_id, self.district_layer
        options.refuse_alone(
            "--districts", self.districts, district_id=column, district_layer=layer
        )
        if self.districts is None:
            return None
        if column is None:
            raise InputError("--districts needs --district-id, the column that names each one.")
        return po.Zones(self.districts, id=column, layer=layer)


@dataclass
class ListFormat:
    encoding: options.Encoding = options.UTF8
    decimal: options.Decimal = None
    crs: Annotated[
        str | None, _lists("The coordinate system of a list that declares none.", metavar="EPSG:N")
    ] = None
    layer: Annotated[
        str | None, _lists("The layer of a GIS file that has several.", metavar="NAME")
    ] = None
    ignore_capacities: Annotated[
        bool, _lists("Ignore the lists' capacity columns.", "--ignore-capacities")
    ] = False

    def sites(self, path: str, coreset: "po.Coreset") -> "po.Sites":
        file = options.table_of([path], self.encoding, None, self.decimal, layer=self.layer)
        sites = po.read_sites(file, coreset.domain, coreset.columns, crs=self.crs)
        return replace(sites, capacity=None) if self.ignore_capacities else sites


@dataclass
class TravelOptions:
    travel: Annotated[
        str | None,
        _travel(
            "A table of travel costs to use in place of distance. "
            "They start from the zones, or from the points that `privopt points` saves.",
            metavar="FILE",
        ),
    ] = None
    travel_origin: Annotated[
        str | None,
        _travel("The column of --travel that names the zone or point.", metavar="COLUMN"),
    ] = None
    travel_site: Annotated[
        str | None, _travel("The column of --travel that names the site.", metavar="COLUMN")
    ] = None
    travel_cost: Annotated[
        str | None, _travel("The column of --travel that holds the cost.", metavar="COLUMN")
    ] = None
    travel_unit: Annotated[
        str | None, _travel("The unit of the costs, such as min.", metavar="WORD")
    ] = None
    travel_no_route: Annotated[
        float | None, _travel("Read any cost of at least this much as no route.", metavar="COST")
    ] = None
    straight: Annotated[
        bool,
        _travel("Use straight-line distance, even for a plan made with --travel.", "--straight"),
    ] = False

    def table(self, files: ListFormat) -> "TravelFile | None":
        from privopt.data.public.travel_files import TravelFile

        if self.straight and self.travel:
            raise InputError("Give --travel or --straight, but not both.")
        own = {name: value for name, value in vars(self).items() if name.startswith("travel_")}
        options.refuse_alone("--travel", self.travel, **own)
        own |= {"decimal": files.decimal}
        own |= {"encoding": None if files.encoding == options.UTF8 else files.encoding}
        reading = {name.removeprefix("travel_"): x for name, x in own.items() if x is not None}
        return None if self.travel is None else TravelFile(self.travel, reading)

    def paths(self) -> list[Path]:
        return [] if self.travel is None else list(po.File(self.travel).paths())


@dataclass
class Asking(TravelOptions, ListFormat, Among):
    """All that a question about given sites takes."""

    def lists(
        self, coreset: "po.Coreset", *paths: str
    ) -> "tuple[list[po.Sites | po.Plan], po.Travel | None]":
        """Each list, as a plan if `place` saved it, and the travel costs for those that are not."""
        from privopt.siting.restoring import restored

        table, summary = self.table(self), coreset.summary
        lists: list[Any] = [
            restored(summary, coreset.columns, self.sites(path, coreset), table, self.straight)
            for path in paths
        ]
        plans = [sites for sites in lists if isinstance(sites, po.Plan)]
        if len(plans) == len(lists):
            return lists, None
        return lists, plans[0].travel if plans else table.costs if table else None
