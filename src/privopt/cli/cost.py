"""`privopt cost`: how good one placement is."""

from privopt.cli import options
from privopt.cli.output import in_words, print_json, say


def cost(
    release: options.Release,
    sites: options.SiteList,
    objective: options.Objective = options.ObjectiveName.MEDIAN,
    radius: options.Radius = None,
    quantile: options.Quantile = None,
    encoding: options.Encoding = options.UTF8,
    decimal: options.Decimal = None,
    json: options.Json = False,
) -> None:
    """Estimate how far people are from a list of sites."""
    from privopt.cli.progress import working

    with working("Estimating"):
        coreset = options.coreset_of(release)
        listed = options.sites_of(sites, coreset, encoding, decimal)
        estimate = coreset.cost(listed, objective.value, radius=radius, quantile=quantile)
        loads = coreset.loads(listed).tolist()
    measure = options.measure_of(coreset, objective, radius, quantile)
    if json:
        details = {"objective": objective, "measure": measure, "names": listed.names}
        print_json({**estimate._asdict(), **details, "loads": loads})
    else:
        figure = in_words(estimate, share=objective == "coverage")
        say(f"{len(listed)} {'site' if len(listed) == 1 else 'sites'}, {measure}: {figure}")
