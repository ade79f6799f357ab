"""The look that all figures share."""

from typing import Any

from bokeh.models import BasicTickFormatter
from bokeh.plotting import figure

MUTED = "#5a6675"
RULE = "#dde2e8"
BLUE = "#225ea8"
ACCENT = "#c8401a"
FONT = "system-ui, Helvetica, Arial, sans-serif"


def blank_figure(**options: Any) -> figure:
    plot = figure(tools=[], outline_line_color=RULE, **options)
    plot.toolbar.logo = None
    plot.grid.grid_line_color = "#eef1f4"
    plot.axis.axis_line_color = plot.axis.major_tick_line_color = RULE
    plot.axis.formatter = BasicTickFormatter(power_limit_high=9)
    plot.axis.minor_tick_line_color = None
    plot.axis.major_label_text_color = plot.axis.axis_label_text_color = MUTED
    plot.axis.major_label_text_font = plot.axis.axis_label_text_font = FONT
    plot.axis.axis_label_text_font_style = "normal"
    return plot
