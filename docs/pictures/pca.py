import numpy as np
from sklearn.decomposition import PCA

from pictures import PRIVATE, TRUE, panels


def draw(guide):
    exact = PCA(2).fit(guide.marks[guide.subjects]).components_
    figure, *both = panels(2, height=2.8)
    for number, (axes, private) in enumerate(zip(both, guide.pca.components_, strict=True)):
        true = exact[number] * np.sign(exact[number] @ private)  # A component's sign is arbitrary.
        axes.barh(guide.subjects, true, color=TRUE, alpha=0.5, label="Exact, not private")
        axes.plot(private, guide.subjects, "o", color=PRIVATE, label="Private, at ε=1")
        axes.set(xlabel=f"Weight in component {number + 1}", xlim=(-0.55, 0.55))
        axes.invert_yaxis()
    legend = both[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside upper center", ncols=2, frameon=False)
    return figure
