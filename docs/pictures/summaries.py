import numpy as np

from pictures import MARK, PRIVATE, panels


def draw(guide):
    figure, left, right = panels(2, height=2.4)
    visits, summary = guide.visits, guide.summary
    weights = 1 / visits.groupby("patient").patient.transform("size")
    for at, ward in enumerate(guide.wards):
        bills, own = visits.bill[visits.ward == ward], weights[visits.ward == ward]
        median = np.quantile(bills, 0.5, weights=own, method="inverted_cdf")
        for axes, (value, low, high), truth in (
            (left, summary.mean("bill", ward), np.average(bills, weights=own)),
            (right, summary.median("bill", ward), median),
        ):
            ends = [[value - low], [high - value]]
            released = axes.errorbar(value, at, xerr=ends, fmt="o", color=PRIVATE, capsize=3)
            true = axes.scatter(truth, at, marker="|", s=350, color=MARK, zorder=3)
    names = [f"{ward}\n{summary.size(ward).value:,.0f} people" for ward in guide.wards]
    limits = {"xlim": (0, left.get_xlim()[1]), "ylim": (len(names) - 0.5, -0.5)}
    left.set(xlabel="Mean bill", yticks=range(len(names)), yticklabels=names, **limits)
    right.set(xlabel="Median bill", yticks=[], **limits)
    labels = ["Released, with 95% interval", "True (secret)"]
    figure.legend([released, true], labels, loc="outside upper center", ncols=2, frameon=False)
    return figure
