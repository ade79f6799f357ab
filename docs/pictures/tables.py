import numpy as np

from pictures import MARK, PRIVATE, TRUE, panels


def draw(guide):
    def smokers(rows):
        return np.histogram(rows["age"][rows["smokes"] == "yes"], guide.schema["age"].edges)[0]

    table = guide.release.table("age", "smokes")
    count, low, high = table.estimates[:, :, 1]
    figure, axes = panels()
    at = np.arange(len(count))
    axes.bar(at, smokers(guide.survey), 0.6, color=TRUE, alpha=0.4, label="True")
    reach, label = [count - low, high - count], "Marginal, 95% interval"
    axes.errorbar(at - 0.12, count, reach, fmt="o", ms=4, capsize=4, color=PRIVATE, label=label)
    axes.plot(at + 0.12, smokers(guide.rows), "D", ms=5, color=MARK, label="Synthetic rows")
    axes.set_xticks(at, table.labels[0])
    axes.set(xlabel="Age (years)", ylabel="Smokers")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure
