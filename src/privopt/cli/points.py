"""`privopt points`: a coreset's weighted points, for other tools."""

from pathlib import Path
from typing import Annotated

from typer import Option

import privopt as po
from privopt.cli import options
from privopt.cli.destinations import check_sites_output
from privopt.cli.output import print_json, say


def points(
    release: options.Release,
    output: Annotated[Path, Option("--output", "-o", help="A .csv or .geojson file.")],
    json: options.Json = False,
) -> None:
    """Save a coreset's numbered points and weights, to map them or compute travel costs."""
    from privopt.cli.progress import working

    with working("Saving the points"):
        coreset = options.coreset_of(release)
        count = len(coreset.weights)
        properties = {"point": range(1, count + 1), "people": coreset.weights}
        check_sites_output(output, [release], coreset.domain, list(properties))
        po.write_sites(output, coreset.points, coreset.domain, coreset.columns, properties)
    if json:
        print_json({"output": str(output), "points": count})
    else:
        say(f"Saved {count:,} points to {output}.")
