from pictures import PRIVATE, TRUE, panels


def draw(guide):
    figure, whole, close = panels(2, height=2.4)
    true = guide.orders.groupby("town")["crates"].sum()[guide.towns].to_numpy()
    value, low, high = guide.demand.figures.T
    whole.barh(guide.towns, value, 0.5, color=PRIVATE)
    whole.set(xlabel="Released demand (crates)")
    close.axvline(0, color=TRUE, label="True demand")
    reach = [value - low, high - value]
    label = "value, with low and high"
    close.errorbar(
        value - true, guide.towns, xerr=reach, fmt="o", c=PRIVATE, capsize=4, label=label
    )
    close.set(xlabel="Difference from the true demand (crates)")
    for axes in (whole, close):
        axes.set_ylim(2.5, -0.5)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure
