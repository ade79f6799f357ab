import numpy as np

from pictures import MARK, PRIVATE, TRUE, panels


def draw(guide):
    women = guide.patients[guide.patients["sex"] == "F"]
    true, ages = np.bincount(women["age"], minlength=100), np.arange(100)
    figure, each, up_to = panels(2)
    each.bar(ages, true, 1, color=TRUE, alpha=0.5, label="True")
    each.plot(ages, guide.release.histogram[:, 0], ".", ms=4, color=PRIVATE, label="Released")
    each.plot(ages, guide.fitted.histogram[:, 0], lw=0.7, color=MARK, label="Projected")
    each.set(xlabel="Age (years)", ylabel="Women of this age")
    up_to.bar(ages, true.cumsum(), 1, color=TRUE, alpha=0.5)
    up_to.plot(ages, guide.release.histogram[:, 0].cumsum(), ".", ms=4, color=PRIVATE)
    up_to.set(xlabel="Age (years)", ylabel="Women up to this age")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure
