import numpy as np
from matplotlib.patches import Rectangle

from pictures import MARK, PRIVATE, TRUE, panels


def draw(guide):
    figure, dropping, moving = panels(2, height=3.3)
    lower, upper = (guide.city.west, guide.city.south), (guide.city.east, guide.city.north)
    homes = guide.homes[:8000]
    moved = np.clip(homes, lower, upper)
    outside = (moved != homes).any(axis=1)
    for axes, title in ((dropping, "Region"), (moving, "Box")):
        axes.add_patch(Rectangle(lower, *np.subtract(upper, lower), fill=False, linewidth=0.7))
        axes.scatter(*homes[~outside].T, s=2, color=PRIVATE, linewidths=0, label="Used as it is")
        axes.set(title=title, xlabel="Longitude (°)", xlim=(-1.76, -1.34), ylim=(53.69, 53.91))
    dropping.scatter(*homes[outside].T, s=12, color=TRUE, marker="x", lw=0.8, label="Dropped")
    dropping.set(ylabel="Latitude (°)")
    for start, end in zip(homes[outside], moved[outside], strict=True):
        moving.plot(*np.transpose([start, end]), color=MARK, linewidth=0.4, alpha=0.5)
    moving.scatter(*moved[outside].T, s=8, color=MARK, zorder=3, label="Moved to the edge")
    handles = [*dropping.collections, moving.collections[-1]]
    figure.legend(handles=handles, loc="outside lower center", ncols=3, markerscale=2.5)
    return figure
