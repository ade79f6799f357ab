"""Making and reading saved releases: `release`, `merge`, `points` and `statement`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import privopt as po
from privopt.cli.support import options
from privopt.cli.support.asking import Among
from privopt.cli.support.destinations import check_release_output, check_sites_output
from privopt.cli.support.domain_options import CountingOptions, DomainOrZones
from privopt.cli.support.output import (
    answer,
    coreset_facts,
    headline,
    print_json,
    say,
    statement_facts,
)
from privopt.cli.support.progress import working
from privopt.cli.support.spending import spending


def release(
    *,
    data: options.Data,
    output: options.CoresetOutput,
    columns: options.Columns = None,
    identity: options.Identity,
    files: options.TableFormat,
    bounds: DomainOrZones,
    counting: CountingOptions,
    budget: options.BudgetOptions,
    method: Annotated[
        str,
        Option(
            help="The algorithm: tree, voronoi, rings or lsh. "
            "auto takes tree up to three dimensions, and voronoi above."
        ),
    ] = "auto",
    json: options.Json = False,
) -> None:
    """Spend privacy budget on a coreset, which then answers any number of questions."""
    names = options.columns_of(columns)
    domain = bounds.domain(names)
    owners = identity.keywords()
    table = files.table(*data, layer=counting.layer)
    check_release_output(output, [*table.paths(), budget.ledger], coreset=True)
    make = partial(
        po.coreset,
        table,
        columns=names,
        **owners,
        domain=domain,
        **counting.keywords(),
        method=options.unchecked(method),
        **vars(budget),
    )
    with spending("Reading the data and measuring it", make, output) as coreset:
        if json:
            print_json({"output": str(output), **coreset_facts(coreset)})
        else:
            say(f"Saved {output}: {headline(coreset)}")
            # Bounds in another order may still make a region, a vast one.
            if isinstance(domain, po.Region):
                say(f"Covers {domain!r}.")


def merge(
    releases: Annotated[list[Path], Argument(help="Releases with the same domain and columns.")],
    output: options.CoresetOutput,
    disjoint: Annotated[
        bool,
        Option(
            "--disjoint",
            help="Declare that no person is in two releases, so budgets do not add up.",
        ),
    ] = False,
    json: options.Json = False,
) -> None:
    """Merge releases into one, whose guarantee adds up their budgets."""
    # On Windows no shell expands a pattern.
    releases = [path for given in releases for path in po.File(given).paths()]
    check_release_output(output, releases, coreset=True, free=True)
    coreset = po.merge(releases, disjoint=disjoint)
    save_pooled(coreset, output, coreset.statement.parts[0], json)


def save_pooled(coreset: "po.Coreset", output: Path, scope: str, json: bool) -> None:
    coreset.save(output)
    facts = {"output": str(output), **coreset_facts(coreset)}
    answer(json, facts, f"Saved {output}: {headline(coreset)}\n{scope}")


def points(
    release: options.Release,
    output: Annotated[Path, options.output_option("The .csv or .geojson file to write.")],
    among: Among,
    json: options.Json = False,
) -> None:
    """Save a coreset's numbered points or its zones, to map them or compute travel costs."""
    with working("Saving the points"):
        coreset = among.of(release)
        origins = coreset.origins
        by_zone, count = isinstance(coreset.domain, po.Zones), len(origins)
        names = {"zone": origins.names} if by_zone else {"point": range(1, count + 1)}
        properties = {**names, coreset.summary.load_heading: coreset.summary.origin_people()}
        # A table that ends in "weight" could be private data, so it is never replaced.
        check_sites_output(output, [release, among.within], coreset.domain, [*names, "people"])
        po.write_sites(output, origins, coreset.domain, coreset.columns, properties)
    answer(json, {"output": str(output), "points": count}, f"Saved {count:,} points to {output}.")


def statement(
    release: Annotated[Path, Argument(help="A saved release of any kind.")],
    json: options.Json = False,
) -> None:
    """Print a release's privacy statement."""
    from privopt.privacy.storage import read_release

    saved = read_release(release)  # Unlike `load`, it does not import the release's family.
    if not json:
        say(str(saved.statement))
    elif saved.kind == "coreset":
        print_json(coreset_facts(po.load(release)))
    else:
        print_json(statement_facts(saved.statement))
