from pictures import MARK, PRIVATE, TRUE, panels


def draw(guide):
    figure, truth, *surveys = panels(3, height=2.9)
    truth.scatter(*guide.homes[:4000].T, s=1, color=TRUE, linewidths=0)
    truth.set(title="True homes", ylabel="Latitude")
    titles = ("Survey of 3,000", "Survey of 200,000")
    for axes, cs, title in zip(surveys, (guide.small, guide.cs), titles, strict=True):
        areas = 1500 * cs.weights / cs.weights.sum()
        axes.scatter(*cs.points.T, s=areas, color=PRIVATE, linewidths=0, label="Coreset")
        axes.scatter(*cs.solve(4).sites.T, marker="x", color=MARK, label="Chosen sites")
        axes.set(title=title, yticklabels=[])
    for axes in figure.axes:
        axes.set(xlim=(-74.3, -73.7), ylim=(40.5, 41), xticks=[-74.2, -74, -73.8])
        axes.set_xlabel("Longitude")
    legend = figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    legend.set_frame_on(False)
    legend.legend_handles[0].set_sizes([20])
    return figure
