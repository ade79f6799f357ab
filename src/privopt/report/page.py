"""The report: one HTML file that needs no network."""

from privopt.data.region import Region
from privopt.errors import InputError
from privopt.measure.probe import TOO_FEW_PEOPLE
from privopt.privacy.storage import FilePath, as_path, write_atomically
from privopt.report import view
from privopt.report.comparison import compare, verdict_of
from privopt.report.content import Content, Request, gather
from privopt.report.density import RAMP, density_of
from privopt.report.profiles import profiles
from privopt.report.proposal import Proposal
from privopt.report.script_data import origins_for, script_data, why_fixed
from privopt.report.wording import check_page, interval_text, plain_guarantee, render
from privopt.siting.demand import Demand
from privopt.siting.serving import label_of

# Every report has this in its script, which tells an earlier one from somebody's own page.
START = "function startReport("
TILE_HOST = "https://tile.openstreetmap.org"


def write_report(
    coreset: Demand, path: FilePath, request: Request, title: str | None, base_map: bool
) -> None:
    """The work of `Coreset.report`."""
    check_page(as_path(path), START)
    if base_map and not isinstance(coreset.domain, Region):
        raise InputError("A base map needs a release of longitudes and latitudes. Leave it out.")
    write_atomically(path, _page(gather(coreset, request), request, title, base_map).encode())


def _page(content: Content, request: Request, title: str | None, base_map: bool) -> str:
    shown, rival = content.shown, content.rival
    coreset, statement = shown.coreset, shown.coreset.statement
    layout, origins = view.choose_view(coreset), origins_for(content)
    density = density_of(coreset, layout)
    data = script_data(content, layout, density, origins, request.districts)
    data["tiles"] = TILE_HOST if base_map else None
    many = coreset.domain.dimension > 2
    # That finding has a rougher total of its own, so the page says it in other words.
    findings = [text for text in statement.findings if not text.startswith(TOO_FEW_PEOPLE)]
    return render(
        "page",
        title=title or ("Clusters in the data" if many else "Where to put the sites"),
        data=data,
        coreset=coreset,
        content=content,
        shown=shown,
        chosen_for=_chosen_for(shown),
        why_fixed=why_fixed(shown, origins),
        side_by_side=rival and compare(shown, rival, content.radius, request.parts),
        verdict_of=verdict_of,
        counted=view.counted(coreset),
        area_unit=view.area_unit(coreset),
        density=density,
        ramp=RAMP,
        profiles=profiles(coreset, shown.placement.points) if many else [],
        statement=statement,
        findings=findings,
        too_few=len(findings) < len(statement.findings),
        meaning=plain_guarantee(statement),
    )


def _chosen_for(shown: Proposal) -> str:
    """An objective that has no place among the headline figures brings its value."""
    goal, coreset, travel = shown.goal, shown.coreset, shown.travel
    if goal is None:
        return "As proposed"
    if goal.radius is not None:
        return f"Chosen for coverage within {goal.radius:g} {shown.unit}"
    label = label_of(coreset.summary, shown.placement, goal)
    if goal.name == "median":
        return f"Chosen for the {label.partition(' (')[0]}"
    cost = coreset.cost(shown.sites, goal.name, quantile=goal.quantile, travel=travel)
    return f"Chosen for the {label}: {interval_text(cost)}"
