"""The three layers of a plan's GeoPackage."""

import geopandas
from matplotlib.colors import LogNorm

from pictures import MARK, TRUE, panels
from pictures.tutorial import as_map


def draw(_):
    names = "density", "catchments", "sites"
    density, catchments, sites = (geopandas.read_file("plan.gpkg", layer=name) for name in names)
    figure, left, middle, right = panels(3, height=3.8)
    scale = LogNorm(10, 3000)
    density.plot(density.people_per_km2.clip(10), ax=left, cmap="Blues", norm=scale)
    bar = left.inset_axes((0.1, -0.34, 0.8, 0.05))
    figure.colorbar(left.collections[0], bar, label="People per km²", orientation="horizontal")
    catchments.plot("name", ax=middle, cmap="Pastel2", edgecolor="white")
    geopandas.read_file("boundary.geojson").boundary.plot(ax=right, color=TRUE, linewidth=0.8)
    sites.plot(ax=right, color=MARK, markersize=sites.people / 60, label="Sized by people")
    right.legend(loc="upper center", bbox_to_anchor=(0.45, -0.3), frameon=False, markerscale=0.7)
    for axes, name in zip((left, middle, right), names, strict=True):
        axes.set_ylabel("")
        as_map(axes, name)
    return figure
