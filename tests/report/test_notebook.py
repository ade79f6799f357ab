import dataclasses
import math
from dataclasses import replace

import numpy as np
import pytest
from bokeh.embed import json_item

from privopt.report.view import choose_view


@pytest.mark.parametrize("shape", ["antimeridian", "line", "plane", "features"])
def test_a_plot_shows_the_plan(release, shape):
    coreset = release(shape)
    plan = coreset.solve(3)
    plot = coreset.plot(plan)
    marks = plot.renderers[-1].data_source.data
    assert np.allclose(
        np.transpose([marks["x"], marks["y"]]), choose_view(coreset).draw(plan.sites)
    )
    assert "NOT PRIVATE" in str(json_item(coreset.plot()))


def test_a_coreset_displays_its_guarantee_and_escapes_its_columns(release):
    shown = dataclasses.replace(release("plane"), columns=("<b>", "y"))._repr_html_()
    assert "NOT PRIVATE" in shown
    assert "&lt;b&gt;, y" in shown


def test_a_plan_escapes_its_names(release):
    plan = dataclasses.replace(release("plane").solve(1), names=("<b>",))
    assert "<td>&lt;b&gt;</td>" in plan._repr_html_()


def test_a_plan_displays_an_interval_only_if_it_has_one(release):
    coreset = release("town")
    shown = coreset.solve(25)._repr_html_()
    assert "95% interval" in shown
    assert "and 5 more" in shown
    full = coreset.solve(2, candidates=[[-98.5, 38.5], [-98, 38]], capacity=[100, 1e6])
    assert "95% interval" in full._repr_html_()
    unknown = replace(full, cost=full.cost._replace(low=math.nan, high=math.nan))
    assert "interval" not in unknown._repr_html_()
