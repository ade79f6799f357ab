"""Each postcode's drive to its nearest clinic, without and with the floor for older people."""

import geopandas
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import BoundaryNorm, ListedColormap

from pictures import MARK, TRUE, panels
from pictures.tutorial import as_map


def draw(_):
    postcodes = geopandas.read_file("postcodes.geojson")
    drives = pd.read_csv("drive-times.csv", dtype={"origin": str})
    figure, *both = panels(2, height=3.8)
    plans = {"Shortest mean drive": "fastest.csv", "70% of 65+ within 10 min": "plan.csv"}
    blues = ListedColormap(colormaps["Blues"]([0.15, 0.3, 0.6, 0.8, 1.0]))
    steps = BoundaryNorm([0, 5, 10, 15, 20], blues.N, extend="max")
    no_road = {"color": TRUE, "label": "No road"}
    for axes, (title, path) in zip(both, plans.items(), strict=True):
        sites = pd.read_csv(path)
        minutes = drives[drives.site.isin(sites.name)].groupby("origin").minutes.min()
        postcodes.assign(minutes=postcodes.code.map(minutes)).plot(
            "minutes", ax=axes, cmap=blues, norm=steps, missing_kwds=no_road
        )
        for status, colour, marker in ("new", MARK, "o"), ("existing", "black", "s"):
            x, y = sites.loc[sites.status == status, ["longitude", "latitude"]].T.to_numpy()
            label = f"{status.capitalize()} clinic"
            axes.scatter(x, y, s=55, c=colour, marker=marker, edgecolors="white", label=label)
        axes.set_ylabel("")
        as_map(axes, title)
    figure.colorbar(both[0].collections[0], ax=both, label="Drive to a clinic (min)", shrink=0.8)
    entries = both[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside lower center", ncols=3, frameon=False)
    return figure
