"""`privopt compare`: which of two placements is better."""

from privopt.cli import options
from privopt.cli.output import in_words, print_json, say


def compare(
    release: options.Release,
    a: options.SiteList,
    b: options.SiteList,
    objective: options.Objective = options.ObjectiveName.MEDIAN,
    radius: options.Radius = None,
    quantile: options.Quantile = None,
    encoding: options.Encoding = options.UTF8,
    decimal: options.Decimal = None,
    json: options.Json = False,
) -> None:
    """Say which of two lists of sites is better, or that it is too close to call."""
    from privopt.cli.progress import working

    with working("Comparing"):
        coreset = options.coreset_of(release)
        first, second = (options.sites_of(path, coreset, encoding, decimal) for path in (a, b))
        name = objective.value
        costs = [coreset.cost(s, name, radius=radius, quantile=quantile) for s in (first, second)]
        difference = coreset.compare(first, second, name, radius=radius, quantile=quantile)
    measure = options.measure_of(coreset, objective, radius, quantile)
    if json:
        details = {"verdict": difference.verdict, "objective": objective, "measure": measure}
        print_json(
            difference._asdict() | details | {"a": costs[0]._asdict(), "b": costs[1]._asdict()}
        )
        return
    say(f"Lower is better: {measure}")
    for label, estimate in zip((a, b, "Difference"), (*costs, difference), strict=True):
        say(f"  {label}: {in_words(estimate, share=objective == 'coverage')}")
    better = {"a is better": a, "b is better": b}.get(difference.verdict)
    say(f"{better} is better." if better else "Too close to call.")
