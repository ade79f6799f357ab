import numpy as np

from pictures import PRIVATE, panels


def draw(guide):
    figure, axes = panels(height=2.0)
    sizes = guide.topics.sizes
    order = np.argsort(sizes.value)
    places, names = range(len(order)), [", ".join(guide.words.top(at, 5)) for at in order.tolist()]
    ends = [(sizes - sizes.low)[order], (sizes.high - sizes)[order]]
    axes.barh(places, sizes[order], 0.6, xerr=ends, capsize=3, color=PRIVATE)
    axes.set(xlabel="People, with 95% interval", ylabel="Keywords")
    axes.set_yticks(places, names)
    return figure
