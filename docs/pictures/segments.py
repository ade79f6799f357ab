from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from pictures import MARK, PRIVATE, TRUE, panels


def draw(guide):
    figure, left, right = panels(2)
    some, centers = guide.customers[:3000], guide.segments.cluster_centers_
    left.scatter(some.spend, some.visits, s=3, color=TRUE, lw=0, label="Customers (secret)")
    left.scatter(*centers[:, :2].T, s=90, marker="X", color=MARK, label="Private centres")
    left.set(xscale="log", xlabel="Spend", ylabel="Visits", ylim=(-2, 58))
    left.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    left.legend(loc="upper left", frameon=False)
    right.plot(guide.costs.keys(), guide.costs.values(), "o-", color=PRIVATE)
    right.set(xlabel="Number of clusters, k", ylabel="Cost, against one cluster", ylim=(0, 1.05))
    right.set_xticks(list(guide.costs))
    right.yaxis.set_major_formatter(PercentFormatter(1))
    return figure
