import numpy as np

from pictures import MARK, PRIVATE, TRUE, panels


def draw(guide):
    figure, axes = panels()
    numbers, ends = np.arange(1, 7), guide.team[guide.edges]
    true = np.bincount(ends[ends[:, 0] != ends[:, 1]].ravel())
    axes.hlines(true, numbers - 0.35, numbers + 0.35, color=TRUE, label="True cut")
    for release, shift, colour, label in (
        (guide.release, -0.12, PRIVATE, "Release of all cuts"),
        (guide.listed, 0.12, MARK, "Teams listed as sides"),
    ):
        value, low, high = np.array([release.cut(team) for team in guide.teams]).T
        reach = [value - low, high - value]
        axes.errorbar(numbers + shift, value, reach, fmt=".", c=colour, capsize=3, label=label)
    axes.set(xlabel="Team", ylabel="Links to other teams\n(with 95% intervals)")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure
