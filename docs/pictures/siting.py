"""Two objectives choose different plots."""

from matplotlib.patches import Ellipse

from pictures import MARK, PRIVATE, panels
from pictures.tutorial import ASPECT, as_map

RADIUS, KM_PER_DEGREE = 3, 111


def draw(guide):
    cs, height = guide.cs, 2 * RADIUS / KM_PER_DEGREE
    figure, *both = panels(2, height=4.4)
    plans = {"Least mean distance": guide.nearest, "Most people within 3 km": guide.widest}
    for axes, (name, plan) in zip(both, plans.items(), strict=True):
        axes.scatter(*cs.points.T, s=cs.weights / 4, c=PRIVATE, linewidths=0, label="People")
        for site in plan.all_sites:
            axes.add_patch(Ellipse(site, height * ASPECT, height, fill=False, color=MARK, ls="--"))
        axes.scatter(*plan.sites.T, s=60, c=MARK, edgecolors="white", label="New clinic")
        axes.scatter(
            *plan.existing.T, s=50, c="k", marker="s", edgecolors="white", label="Existing clinic"
        )
        mean, covered = cs.cost(plan).value, cs.coverage(plan, RADIUS).value
        as_map(axes, f"{name}\nMean {mean:.1f} km, {covered:.0%} within {RADIUS} km")
    entries = both[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside lower center", ncols=3, frameon=False)
    return figure
