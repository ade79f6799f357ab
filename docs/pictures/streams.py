from pathlib import Path

import numpy as np

from pictures import MARK, PRIVATE, TRUE, panels


def draw(guide):
    figure, left, right = panels(2, height=3.2)
    months = ["Jan", "Feb", "Mar", "Apr", "May", "Jun"]
    visits = [Path(f"{month}.csv").read_bytes().count(b"\n") - 1 for month in guide.counts]
    left.plot(months, np.cumsum(visits), "o-", color=TRUE, label="Visits (not released)")
    people = [count.value for count in guide.counts.values()]
    left.plot(months, people, "o-", color=PRIVATE, label="Patients (running count)")
    left.set(title="A returning patient counts once", ylabel="Number so far", ylim=(0, None))
    left.yaxis.set_major_formatter("{x:,.0f}")
    left.legend(frameon=False, fontsize=9)

    sizes = guide.cs.weights / guide.cs.weights.mean()
    right.scatter(*guide.cs.points.T, s=sizes, color=PRIVATE, linewidths=0, label="Coreset")
    right.scatter(*guide.plan.sites.T, color=MARK, marker="^", edgecolors="white", label="Sites")
    right.set(title="After six months", xlabel="Longitude", ylabel="Latitude")
    right.set(xlim=(-98.65, -98.35), ylim=(38.4, 38.6), aspect=1 / np.cos(np.radians(38.5)))
    right.locator_params(nbins=4)
    right.legend(fontsize=9, loc="lower center", ncols=2)
    return figure
