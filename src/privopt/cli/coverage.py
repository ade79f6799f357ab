"""`privopt coverage`: how many people a placement reaches."""

from typing import Annotated

from typer import Option

from privopt.cli import options
from privopt.cli.output import in_words, print_json, say


def coverage(
    release: options.Release,
    sites: options.SiteList,
    radius: Annotated[float, Option(help="In km, or in the data's units.")],
    encoding: options.Encoding = options.UTF8,
    decimal: options.Decimal = None,
    json: options.Json = False,
) -> None:
    """Estimate the share of people within a radius of some site."""
    from privopt.cli.progress import working

    with working("Estimating"):
        coreset = options.coreset_of(release)
        estimate = coreset.coverage(options.sites_of(sites, coreset, encoding, decimal), radius)
    unit = coreset.domain.length_unit
    if json:
        print_json({**estimate._asdict(), "radius": radius, "unit": unit})
    else:
        say(f"People within {radius:g} {unit} of a site: {in_words(estimate, share=True)}")
