"""`privopt merge`: one release from several."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import privopt as po
from privopt.cli import options
from privopt.cli.destinations import check_release_output
from privopt.cli.output import print_json, say
from privopt.cli.statement import facts, headline

Output = Annotated[Path, Option("--output", "-o", help="Where to save the coreset.")]


def merge(
    releases: Annotated[list[Path], Argument(help="Releases with the same domain and columns.")],
    output: Output,
    disjoint: Annotated[
        bool, Option("--disjoint", help="No person is in two of them, so budgets do not add up.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Merge releases into one, whose guarantee adds up their budgets."""
    # On Windows no shell expands a pattern.
    releases = [path for given in releases for path in po.File(given).paths()]
    check_release_output(output, releases, coreset=True, free=True)
    coreset = po.merge(releases, disjoint=disjoint)
    save(coreset, output, coreset.statement.parts[0], json)


def save(coreset: "po.Coreset", output: Path, scope: str, json: bool) -> None:
    coreset.save(output)
    if json:
        print_json({"output": str(output), **facts(coreset)})
    else:
        say(f"Saved {output}: {headline(coreset)}\n{scope}")
