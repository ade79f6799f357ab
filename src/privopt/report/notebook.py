"""Figures and short displays for notebooks."""

import numpy as np
from bokeh import models
from bokeh.models.annotations.legends import ColorBar
from bokeh.plotting import figure

from privopt.cluster.coreset import Coreset
from privopt.report.maps import PALETTE, draw_map
from privopt.report.markup import render
from privopt.report.style import ACCENT
from privopt.report.view import choose_view
from privopt.siting.lists import SiteList, as_sites
from privopt.siting.plan import Plan

# A display shows no more of a plan's sites and coordinates than this.
MAX_ROWS, MAX_COLUMNS = 20, 6


def plot(coreset: Coreset, sites: SiteList | None = None) -> figure:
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
        legend = ColorBar(
            color_mapper=models.LogColorMapper(palette=PALETTE, low=low, high=high),
            title="People per km²" if view.geographic else "People per square unit",
            height=10,
        )
        result.add_layout(legend, "below")
    if not coreset.statement.private:
        result.title = coreset.statement.guarantee
    return result


def coreset_html(coreset: Coreset) -> str:
    return render("coreset", coreset=coreset)


def plan_html(plan: Plan) -> str:
    loads = np.concatenate([plan.loads, plan.existing_loads])
    rows = list(zip(plan.names, plan.all_sites[:MAX_ROWS, :MAX_COLUMNS], loads, strict=False))
    return render("plan", plan=plan, rows=rows, has_interval=np.isfinite(plan.cost.low))
