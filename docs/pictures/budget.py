import numpy as np

import privopt as po
from pictures import MARK, PRIVATE, TRUE, panels


def draw(guide):
    figure, left, right = panels(2)
    shown = list(guide.previews)
    epsilons = np.geomspace(shown[0], shown[-1], 25)
    risks = [po.risk(epsilon=epsilon, delta=1e-6) for epsilon in epsilons]
    left.plot(epsilons, [100 * risk.accuracy for risk in risks], color=MARK, label="Any release")
    stricter = [100 * risk.with_zcdp.accuracy for risk in risks]
    left.plot(epsilons, stricter, color=PRIVATE, label="Accounted as zCDP")
    left.axhline(50, color=TRUE, linestyle=":", label="Tossing a coin")
    left.set(title="What it risks", ylabel="Right guesses, at most (%)", ylim=(45, 100))

    for field, label, color in [
        ("cost_margin", "95% margin on the mean distance", PRIVATE),
        ("extra_distance", "Extra distance to the sites", MARK),
    ]:
        errors = [100 * getattr(preview, field).typical for preview in guide.previews.values()]
        right.plot(shown, errors, "o-", color=color, label=label, clip_on=False)
    right.set(title="What it buys, for 10,000 people", ylabel="Share of the mean distance (%)")
    right.set_ylim(0, 1.25 * right.get_ylim()[1])

    for axes in left, right:
        axes.set(xscale="log", xlabel="ε, with δ = 1e-6")
        axes.set_xticks(shown, map(str, shown))
        axes.minorticks_off()
        axes.legend(frameon=False, fontsize=9)
    return figure
