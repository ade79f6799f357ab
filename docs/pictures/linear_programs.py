import numpy as np

import privopt as po
from pictures import MARK, PRIVATE, TRUE, panels


def draw(guide):
    figure, whole, close = panels(2, height=3.2)
    job = {"private": po.lp.Rhs(1), "epsilon": 1, "delta": 1e-6}
    with po.testing.seeded_noise(0):
        points = np.array([po.lp.solve(guide.program, **job).x for _ in range(40)])
    for axes in (whole, close):
        axes.fill([0, 150, 120, 0], [0, 0, 60, 120], color=TRUE, alpha=0.3, label="Feasible plans")
        axes.plot(120, 60, "*", color=MARK, markersize=11, label="True optimum")
        axes.plot(*points.T, ".", color=PRIVATE, label="Private solutions")
        axes.set(xlabel="Day courses", ylabel="Evening courses")
    whole.set(xlim=(0, 160), ylim=(0, 130))
    arrow = {"arrowprops": {"arrowstyle": "->"}}
    whole.annotate("Limit of drivers", (50, 95), (70, 110), **arrow)
    whole.annotate("Limit of tutors", (137, 26), (50, 15), **arrow)
    close.set(xlim=(105, 130), ylim=(47, 68), title="Close up")
    figure.legend(
        *whole.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False
    )
    return figure
