"""The real homes, beside the coreset that stands in for them."""

import privopt as po
from pictures import MARK, PRIVATE, TRUE, panels
from privopt.demo.town import TOWN, homes

# A degree of latitude is this many times as long as one of longitude, in the town.
ASPECT = 1.28


def as_map(axes, title):
    axes.set(xlim=(TOWN.west, TOWN.east), ylim=(TOWN.south, TOWN.north), aspect=ASPECT)
    axes.set(xticks=[-98.6, -98.5, -98.4], yticks=[38.4, 38.5, 38.6], xlabel="Longitude")
    axes.set_title(title, fontsize="medium")
    if axes.get_subplotspec().is_first_col():
        axes.set_ylabel("Latitude")
    else:
        axes.tick_params(labelleft=False)


def draw(_):
    cs = po.load("town.coreset")
    clinics = po.read_sites("clinics.csv", TOWN).points
    figure, real, released = panels(2, height=4.1)
    real.scatter(*homes(50_000).T, s=1, c=TRUE, alpha=0.4, linewidths=0)
    label = "Coreset point, sized by its people"
    released.scatter(*cs.points.T, s=cs.weights / 4, c=PRIVATE, linewidths=0, label=label)
    released.scatter(*clinics.T, s=60, c=MARK, edgecolors="white", label="Clinic")
    as_map(real, "The patients' homes (never published)")
    as_map(released, "The coreset (can be published)")
    figure.legend(loc="outside lower right", ncols=2, frameon=False)
    return figure
