import numpy as np

from pictures import MARK, PRIVATE, panels


def draw(guide):
    figure, axes = panels(height=2.4)
    chats, sizes = guide.chats, guide.topics.sizes
    weights = 1 / chats.groupby("user").user.transform("size")
    true, order = np.bincount(guide.topics.predict(chats), weights), np.argsort(sizes.value)
    places, names = range(len(order)), [", ".join(guide.words.top(at, 5)) for at in order.tolist()]
    ends = [(sizes - sizes.low)[order], (sizes.high - sizes)[order]]
    label = "Released, with 95% interval"
    axes.barh(places, sizes[order], 0.6, xerr=ends, capsize=3, color=PRIVATE, label=label)
    axes.scatter(true[order], places, marker="|", s=600, color=MARK, label="True (secret)")
    axes.set(xlabel="People", ylabel="Keywords", yticks=places, yticklabels=names)
    axes.legend(loc="lower right", frameon=False, markerscale=0.5)
    return figure
