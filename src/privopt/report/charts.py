"""The chart of mean distance against the number of sites."""

from collections.abc import Mapping
from typing import Any

from bokeh import models
from bokeh.models.annotations.legends import Legend
from bokeh.plotting import figure

from privopt.numerics.estimate import Estimate
from privopt.report.style import ACCENT, BLUE, FONT, MUTED, blank_figure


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
