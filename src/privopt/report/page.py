"""The report: one HTML file that needs no network."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from bokeh.embed import components
from bokeh.models import ColumnDataSource, CustomJS
from bokeh.palettes import Category10_10
from bokeh.resources import Resources

from privopt.data.region import SQUASH, Region
from privopt.errors import InputError
from privopt.privacy.storage import FilePath, as_path, write_atomically
from privopt.report import figures, view
from privopt.report.content import Content, gather, profiles
from privopt.report.wording import plain_guarantee, render
from privopt.siting.cost_query import assign
from privopt.siting.demand import Demand
from privopt.siting.lists import SiteList

# The script that starts the page. It also tells an earlier report from somebody's own page.
START = "startReport(plot, marker, data)"


def write_report(
    coreset: Demand,
    path: FilePath,
    k: int | None,
    sites: SiteList | None,
    names: Collection[str] | None,
    radius: float | None,
    title: str | None,
    base_map: bool,
) -> None:
    """The work of `Coreset.report`."""
    _check_path(as_path(path))
    if base_map and not isinstance(coreset.domain, Region):
        raise InputError("A base map needs a release of longitudes and latitudes. Leave it out.")
    content = gather(coreset, k, sites, names, radius)
    write_atomically(path, _page(coreset, content, title, base_map).encode())


def _check_path(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} must end in .html.")
    if path.is_file() and path.stat().st_size and START.encode() not in path.read_bytes():
        raise InputError(f"{path} exists and is not a report. Remove it, or choose another name.")


def _page(coreset: Demand, content: Content, title: str | None, base_map: bool) -> str:
    domain, statement = coreset.domain, coreset.statement
    layout = view.choose_view(coreset, base_map)
    editable = view.has_cells(coreset)
    drawn = layout.draw(content.sites)
    colours, point_colours = [figures.ACCENT] * len(drawn), None
    if not editable:
        colours = [Category10_10[at % 10] for at in range(len(drawn))]
        owners = assign(domain, domain.embed(coreset.points), content.sites)[0]
        point_colours = [colours[owner] for owner in owners]

    drawing = figures.draw_map(coreset, layout, drawn, point_colours)
    drawing.plot.sizing_mode = "stretch_both"
    marker = ColumnDataSource({"k": [len(drawn)], "value": [content.cost.value]})
    chart = figures.draw_costs(content.costs, domain.length_unit, view.noun(coreset), marker)

    data = _script_data(coreset, content, layout)
    data["sites"] = [
        {"name": name, "at": at, "drawn": position, "colour": colour}
        for name, at, position, colour in zip(
            content.names, content.sites.tolist(), drawn.tolist(), colours, strict=True
        )
    ]
    handles = {"plot": drawing.plot, "marker": marker, "data": data}
    start = CustomJS(args=handles, code=START)
    drawing.plot.js_on_change("inner_width", start)
    script, divs = components({"map": drawing.plot, "chart": chart})
    return render(
        "page",
        title=title or ("Where to put the sites" if editable else "Clusters in the data"),
        bokeh=Resources(mode="inline", components=["bokeh"], log_level="warn").render_js(),
        script=script,
        divs=divs,
        tile_host=figures.TILE_HOST if base_map else "",
        view=layout,
        editable=editable,
        noun=view.noun(coreset),
        content=content,
        unit=domain.length_unit,
        people=coreset.weights.sum(),
        decades=drawing.decades,
        aspect=drawing.aspect,
        palette=figures.TRANSLUCENT if base_map else figures.PALETTE,
        profiles=profiles(coreset, content.sites) if domain.dimension > 2 else [],
        dimension=domain.dimension,
        colours=colours,
        statement=statement,
        meaning=plain_guarantee(statement),
    )


def _script_data(coreset: Demand, content: Content, layout: view.View) -> dict[str, Any]:
    domain = coreset.domain
    data: dict[str, Any] = {
        "kind": layout.kind,
        "editable": view.has_cells(coreset),
        "columns": view.column_names(coreset),
        "people": float(coreset.weights.sum()),
        "radius": content.radius,
        "cost": list(content.cost),
        "coverage": list(content.coverage),
        "loads": content.loads.tolist(),
    }
    if data["editable"]:
        data.update(points=coreset.points.ravel(), shares=view.shares(coreset))
    if isinstance(domain, Region):
        data["earth"] = {
            "radius": domain.earth_radius,
            "unit": domain.length_unit,
            "squash": SQUASH,
            "middle": float(domain.center[0]),
            "mercatorRadius": view.MERCATOR_RADIUS,
            "mercatorLimit": view.MERCATOR_LIMIT,
        }
    return data
