"""`privopt report`: an interactive page about a placement."""

from pathlib import Path
from typing import Annotated

from typer import Option

from privopt.cli import options
from privopt.cli.destinations import check_output
from privopt.cli.output import print_json, say


def report(
    release: options.Release,
    output: Annotated[Path, Option("--output", "-o", help="An .html file.")],
    k: Annotated[
        int | None, Option("-k", "--k", help="How many sites to place, 8 if not set.")
    ] = None,
    sites: Annotated[
        str | None, Option(metavar="FILE", help="A list of sites to show, in place of -k.")
    ] = None,
    radius: options.Radius = None,
    title: Annotated[str | None, Option(help="The page's heading.")] = None,
    base_map: Annotated[
        bool,
        Option("--base-map", help="Draw over OpenStreetMap, which readers' browsers then contact."),
    ] = False,
    encoding: options.Encoding = options.UTF8,
    decimal: options.Decimal = None,
    json: options.Json = False,
) -> None:
    """Write a page with a map, movable sites and the privacy statement. It works offline."""
    from privopt.cli.progress import working

    check_output(output, [release, sites])
    with working("Drawing the report"):
        coreset = options.coreset_of(release)
        listed = None if sites is None else options.sites_of(sites, coreset, encoding, decimal)
        coreset.report(output, k=k, sites=listed, radius=radius, title=title, base_map=base_map)
    if json:
        print_json({"output": str(output), "private": coreset.statement.private})
    else:
        say(f"Saved {output}. Open it in a browser.")
        if base_map:
            say("OpenStreetMap may refuse tiles to a local file. If so, use a web server.")
