"""A release's map as a Bokeh figure, for notebooks."""

from typing import Any

import numpy as np
from bokeh import models
from bokeh.models.annotations.legends import ColorBar
from bokeh.palettes import interp_palette
from bokeh.plotting import figure

from privopt.numerics.arrays import Floats
from privopt.report.density import RAMP, Density, density_of
from privopt.report.view import View, area_unit, bulk, choose_view, counted, to_scale
from privopt.siting.demand import Demand
from privopt.siting.lists import SiteList, as_sites

BLUE, ACCENT = "#225ea8", "#c8401a"


def notebook_map(coreset: Demand, sites: SiteList | None = None) -> figure:
    """For `bokeh.io.show` or `bokeh.io.save`."""
    view, drawn = choose_view(coreset), np.empty((0, 2))
    if sites is not None:
        drawn = view.draw(as_sites(sites, "sites", coreset.domain, coreset.columns).points)
    plot = figure(tools="pan,wheel_zoom,reset,save")
    plot.toolbar.logo, plot.grid.visible = None, False
    # PlainText keeps a column name with dollar signs from being read as TeX.
    for axis, label in zip((plot.xaxis, plot.yaxis), view.labels, strict=True):
        axis.axis_label = models.PlainText(text=label)
    _add_density(plot, density_of(coreset, view), f"{counted(coreset)} per {area_unit(coreset)}")
    if view.kind != "line":
        _frame(plot, view, np.vstack([bulk(coreset, view.draw(coreset.points)), drawn]))
    plot.scatter(
        drawn[:, 0], drawn[:, 1], size=13, fill_color=ACCENT, line_color="white", line_width=2
    )
    if not coreset.statement.private:
        plot.title = coreset.statement.guarantee
    return plot


def _add_density(plot: figure, density: Density, legend: str) -> None:
    columns: dict[str, Any] = {"colour": np.full(len(density.people), np.nan)}
    colour: Any = BLUE
    if density.decades is not None and density.per_area is not None:
        low, high = 10.0 ** np.array(density.decades)
        mapper = models.LogColorMapper(palette=interp_palette(RAMP, 64), low=low, high=high)
        columns["colour"] = np.maximum(density.per_area, low)
        colour = {"field": "colour", "transform": mapper}
        plot.add_layout(ColorBar(color_mapper=mapper, title=legend, height=10), "below")
    if density.kind == "dots":
        # Areas are in proportion to people, and together fill a fixed part of the figure.
        shares = density.people / (density.people.sum() or 1)
        sizes = np.sqrt(shares) * min(320, 44 / np.sqrt(shares.max() or 1))
        plot.scatter(density.lower[:, 0], density.lower[:, 1], size=sizes, color=BLUE, alpha=0.5)
    elif density.kind == "polygons":
        for axis, name in enumerate(("xs", "ys")):
            columns[name] = [[[ring[:, axis] for ring in rings]] for rings in density.rings]
        plot.multi_polygons(source=models.ColumnDataSource(columns), color=colour)
    else:
        sides = ("left", "bottom", "right", "top")
        columns |= dict(zip(sides, np.c_[density.lower, density.upper].T, strict=True))
        # An outline closes the gaps between boxes, and keeps the smallest in sight.
        plot.quad(source=models.ColumnDataSource(columns), color=colour, line_width=1)


def _frame(plot: figure, view: View, shown: Floats) -> None:
    low, high = shown.min(axis=0), shown.max(axis=0)
    frame = plot.quad(low[0], high[0], high[1], low[1], color=None)
    plot.x_range = models.DataRange1d(renderers=[frame], range_padding=0.15)
    plot.y_range = models.DataRange1d(renderers=[frame], range_padding=0.15)
    plot.match_aspect = to_scale(view, high - low)
    if view.kind == "earth":
        plot.aspect_scale = max(float(np.cos(np.radians((low[1] + high[1]) / 2))), 0.01)
