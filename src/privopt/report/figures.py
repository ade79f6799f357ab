"""The figures: a map of where the people are, and a chart of cost against the number of sites."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from bokeh import models
from bokeh.models.annotations.legends import ColorBar, Legend
from bokeh.palettes import interp_palette
from bokeh.plotting import figure
from bokeh.transform import linear_cmap

from privopt.data.region import Region
from privopt.numerics.arrays import Floats
from privopt.numerics.estimate import Estimate
from privopt.report.view import Tiling, View, choose_view, has_cells, shares
from privopt.siting.demand import Demand
from privopt.siting.lists import SiteList, as_sites

MUTED = "#5a6675"
RULE = "#dde2e8"
BLUE = "#225ea8"
ACCENT = "#c8401a"
FONT = "system-ui, Helvetica, Arial, sans-serif"

PALETTE = interp_palette(("#ffffff", "#e6f0f6", "#b5d9e8", "#5aaed0", "#225ea8", "#0b1f5c"), 64)
# Over a base map, the emptiest places are left clear.
TRANSLUCENT = tuple(f"{colour}{min(8 * step, 170):02x}" for step, colour in enumerate(PALETTE))
TILE_HOST = "https://tile.openstreetmap.org"
TILE_CREDIT = '© <a href="https://www.openstreetmap.org/copyright">OpenStreetMap</a> contributors'
# The first view leaves out this share of the people on each side, so outliers do not shrink it.
OUTLIERS = 0.005
# The colour scale spans this many powers of ten, at least and at most.
DECADES = 2, 4.5
# A plane longer than this for its width would be a sliver if drawn to scale.
MAX_ASPECT = 8
BINS = 128


@dataclass(frozen=True)
class Map:
    """`decades` are the logarithms at the ends of the colour scale, if there is one. `aspect` is
    the first view's width over its height.
    """

    plot: figure
    decades: tuple[float, float] | None
    aspect: float


def blank_figure(**options: Any) -> figure:
    plot = figure(tools=[], outline_line_color=RULE, **options)
    plot.toolbar.logo = None
    plot.grid.grid_line_color = "#eef1f4"
    plot.axis.axis_line_color = plot.axis.major_tick_line_color = RULE
    plot.axis.formatter = models.BasicTickFormatter(power_limit_high=9)
    plot.axis.minor_tick_line_color = None
    plot.axis.major_label_text_color = plot.axis.axis_label_text_color = MUTED
    plot.axis.major_label_text_font = plot.axis.axis_label_text_font = FONT
    plot.axis.axis_label_text_font_style = "normal"
    return plot


def notebook_map(coreset: Demand, sites: SiteList | None = None) -> figure:
    """The report's map as a Bokeh figure, for `bokeh.io.show` or `bokeh.io.save`."""
    view = choose_view(coreset)
    drawn = np.empty((0, 2))
    if sites is not None:
        drawn = view.draw(as_sites(sites, "sites", coreset.domain, coreset.columns).points)
    drawing = draw_map(coreset, view, drawn)
    result = drawing.plot
    result.scatter(
        drawn[:, 0], drawn[:, 1], size=13, fill_color=ACCENT, line_color="white", line_width=2
    )
    if drawing.decades is not None:
        low, high = 10.0 ** np.array(drawing.decades)
        area = f"{coreset.domain.length_unit}²" if view.geographic else "square unit"
        legend = ColorBar(
            color_mapper=models.LogColorMapper(palette=PALETTE, low=low, high=high),
            title=f"People per {area}",
            height=10,
        )
        result.add_layout(legend, "below")
    if not coreset.statement.private:
        result.title = coreset.statement.guarantee
    return result


def draw_map(coreset: Demand, view: View, sites: Floats, colours: list[str] | None = None) -> Map:
    """The first view takes in the (k, 2) drawn `sites`. `colours` has one for each point."""
    plot = blank_figure(min_border_top=0, min_border_right=0, toolbar_inner=True)
    _add_axes(plot, view)
    _add_tools(plot, view)
    drawn, weights = view.draw(coreset.points), shares(coreset)
    decades = None
    if isinstance(coreset.summary, Tiling) and has_cells(coreset):
        lower, upper, people = coreset.summary.rectangles()
        if view.kind == "line":
            _add_histogram(plot, lower[:, 0], upper[:, 0], people, sites)
            return Map(plot, None, MAX_ASPECT)
        density = people / _sizes(coreset, lower, upper)
        corners = view.draw_unwrapped(lower), view.draw_unwrapped(upper)
        decades = _add_cells(plot, view, *corners, people, density)
    else:
        plot.yaxis.visible = view.kind != "line"
        # Areas are in proportion to people, and together fill a fixed part of the figure.
        sizes = np.sqrt(weights) * min(320, 44 / np.sqrt(weights.max()))
        plot.scatter(
            drawn[:, 0],
            drawn[:, 1],
            size=sizes,
            color=colours or BLUE,
            fill_alpha=0.5,
            line_alpha=0.7,
        )
    bulk = np.quantile(drawn, [OUTLIERS, 1 - OUTLIERS], 0, weights=weights, method="inverted_cdf")
    return Map(plot, decades, _frame(plot, view, np.vstack([bulk, sites])))


def _add_histogram(
    plot: figure, lower: Floats, upper: Floats, people: Floats, sites: Floats
) -> None:
    """Equal bins, since one very narrow cell would dwarf the rest."""
    order = np.argsort(lower)
    edges = np.linspace(lower.min(), upper.max(), BINS + 1)
    knots, totals = np.append(edges[0], upper[order]), np.append(0, people[order].cumsum())
    density = np.diff(np.interp(edges, knots, totals)) / np.diff(edges)
    plot.quad(edges[:-1], edges[1:], density, 0, color=BLUE, alpha=0.7, line_color=None)
    plot.scatter(sites[:, 0], 0, color=None)  # Keeps a site outside the domain in view.
    plot.y_range = models.DataRange1d(range_padding=0.15)


def _sizes(coreset: Demand, lower: Floats, upper: Floats) -> Floats:
    """Each cell's area. An axis with no width is left out."""
    if isinstance(coreset.domain, Region):
        bands = np.sin(np.radians(upper[:, 1])) - np.sin(np.radians(lower[:, 1]))
        return coreset.domain.earth_radius**2 * np.radians(upper[:, 0] - lower[:, 0]) * bands
    return np.where(upper > lower, upper - lower, 1.0).prod(axis=1)


def _add_cells(
    plot: figure, view: View, lower: Floats, upper: Floats, people: Floats, density: Floats
) -> tuple[float, float] | None:
    (west, south), (east, north) = lower.min(axis=0), upper.max(axis=0)
    if view.kind != "mercator":
        plot.background_fill_color = "#eceff2"
        plot.quad(west, east, north, south, color="white", level="image")
    held = people > 0
    if not held.any():
        return None
    logs = np.log10(density[held])
    low, high = np.quantile(logs, [0.01, 0.99], weights=people[held], method="inverted_cdf")
    high = max(high, low + 1)  # An even spread takes the middle of the scale.
    decades = float(high - np.clip(high - low + 0.3, *DECADES)), float(high)
    cells = {
        "left": lower[held, 0],
        "right": upper[held, 0],
        "bottom": lower[held, 1],
        "top": upper[held, 1],
        "log": logs.astype(np.float32),
    }
    # An outline closes the hairline gaps between cells, but would show through a translucent one.
    palette, outline = (TRANSLUCENT, 0.0) if view.kind == "mercator" else (PALETTE, 0.7)
    colour = linear_cmap("log", palette, *decades)
    plot.quad(source=models.ColumnDataSource(cells), color=colour, line_width=outline)
    return decades


def _add_axes(plot: figure, view: View) -> None:
    plot.grid.visible = False
    if view.kind == "mercator":
        plot.axis.visible = False
        plot.min_border = 0
        url = TILE_HOST + "/{Z}/{X}/{Y}.png"
        plot.add_tile(
            models.WMTSTileSource(url=url, attribution=TILE_CREDIT, max_zoom=19), alpha=0.6
        )
    elif view.kind == "degrees":
        for axis, sides in ((plot.xaxis, "WE"), (plot.yaxis, "SN")):
            axis.formatter = models.CustomJSTickFormatter(
                args={"sides": sides},
                code="""
                    if (sides === "SN" && Math.abs(tick) > 90) return "";
                    const angle = +(tick - 360 * Math.round(tick / 360)).toFixed(7);
                    return `${Math.abs(angle)}°${angle % 180 ? sides[+(angle > 0)] : ""}`;
                """,
            )
            fine = models.AdaptiveTicker(mantissas=[1, 2, 5], max_interval=20)
            coarse = models.AdaptiveTicker(mantissas=[3, 6], min_interval=30, max_interval=60)
            axis.ticker = models.CompositeTicker(tickers=[fine, coarse], desired_num_ticks=4)
        plot.yaxis.major_label_orientation = "vertical"
    else:
        # PlainText keeps a column name with dollar signs from being read as TeX.
        for axis, label in zip((plot.xaxis, plot.yaxis), view.labels, strict=True):
            axis.axis_label = models.PlainText(text=label)


def _add_tools(plot: figure, view: View) -> None:
    along: dict[str, Any] = {"dimensions": "width" if view.kind == "line" else "both"}
    pan = models.PanTool(visible=False, **along)
    # A bare wheel scrolls the page. A pinch on a trackpad arrives as Ctrl and the wheel.
    wheel = models.WheelZoomTool(visible=False, modifiers={"ctrl": True}, **along)
    zooms = models.ZoomInTool(factor=0.4, **along), models.ZoomOutTool(factor=0.6, **along)
    plot.add_tools(pan, wheel, *zooms, models.ResetTool(description="Back to the first view"))
    plot.toolbar.styles = {"background": "none"}
    plot.toolbar.active_drag, plot.toolbar.active_scroll = pan, wheel


def _frame(plot: figure, view: View, shown: Floats) -> float:
    """Start with `shown` in view, and draw both axes to one scale. Returns the aspect."""
    low, high = shown.min(axis=0), shown.max(axis=0)
    frame = plot.quad(low[0], high[0], high[1], low[1], color=None)
    plot.x_range = models.DataRange1d(renderers=[frame], range_padding=0.15)
    plot.y_range = models.DataRange1d(renderers=[frame], range_padding=0.15)
    sides = high - low
    plot.match_aspect = view.geographic or bool(sides.max() <= MAX_ASPECT * sides.min())
    if view.kind == "degrees":
        plot.aspect_scale = max(float(np.cos(np.radians((low[1] + high[1]) / 2))), 0.01)
    return float(sides[0] * plot.aspect_scale / sides[1]) if plot.match_aspect and sides[1] else 1.0


def draw_costs(
    costs: Mapping[int, Estimate], unit: str, noun: str, marker: models.ColumnDataSource
) -> figure:
    """`marker` has columns k and value, for the sites now on the page."""
    values, lows, highs = zip(*costs.values(), strict=True)
    source = models.ColumnDataSource(
        {"k": list(costs), "value": values, "low": lows, "high": highs}
    )
    plot = blank_figure(toolbar_location=None, height=300, sizing_mode="stretch_width")
    plot.xaxis.axis_label, plot.yaxis.axis_label = f"Number of {noun}s", f"Mean distance ({unit})"
    plot.xaxis.ticker = models.BasicTicker(min_interval=1, desired_num_ticks=12)
    plot.xgrid.visible = False
    plot.y_range = models.DataRange1d(start=0, range_padding=0.2)

    line = plot.line("k", "value", source=source, color=BLUE, line_width=2)
    dots = plot.scatter("k", "value", source=source, color=BLUE, size=6)
    band = plot.varea("k", "low", "high", source=source, color=BLUE, alpha=0.18)
    ring = plot.scatter(
        "k", "value", source=marker, size=14, line_color=ACCENT, line_width=2.5, fill_color=None
    )
    items: list[tuple[str, Any]] = [
        ("Best found", [line, dots]),
        ("95% interval", [band]),
        ("Shown", [ring]),
    ]
    legend = Legend(
        items=items,
        location="bottom_left",
        orientation="horizontal",
        border_line_color=None,
        background_fill_alpha=0,
        label_text_color=MUTED,
        label_text_font=FONT,
        label_text_font_size="12px",
        margin=4,
        spacing=6,
    )
    plot.add_layout(legend, "above")
    digits = models.CustomJSHover(code="return String(+value.toPrecision(3))")
    tips = [
        (f"{noun.capitalize()}s", "@k"),
        ("Mean distance", f"@value{{custom}} {unit}"),
        ("95% interval", "@low{custom} to @high{custom}"),
    ]
    formatters: dict[str, Any] = dict.fromkeys(("@value", "@low", "@high"), digits)
    plot.add_tools(
        models.HoverTool(renderers=[dots], tooltips=tips, formatters=formatters, mode="vline")
    )
    return plot
