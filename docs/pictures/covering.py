from matplotlib.patches import Circle

from pictures import MARK, PRIVATE, TRUE, panels


def draw(guide):
    figure, *maps = panels(2, height=4.4)
    goals = {"max_coverage": guide.best, "partial_cover": guide.enough}
    for axes, (goal, cover) in zip(maps, goals.items(), strict=True):
        chosen, rent = guide.sites[cover.sets], guide.rents[cover.sets].sum()
        axes.plot(*guide.homes[:3000].T, ".", color=TRUE, markersize=2, label="Homes (private)")
        axes.plot(*chosen.T, "o", color=MARK, markersize=4, label="Chosen clinics")
        for site in chosen:
            reach = axes.add_patch(Circle(site, 4, color=PRIVATE, alpha=0.2, linewidth=0))
        reach.set_label("Their reach")
        axes.set(xlim=(-17, 17), ylim=(-17, 17), aspect=1, xlabel="East (km)", ylabel="North (km)")
        axes.set_title(f"{goal}: {len(chosen)} clinics, rent {rent:.0f}", fontsize=11)
    figure.legend(
        *maps[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    return figure
