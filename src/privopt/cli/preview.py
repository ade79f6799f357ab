"""`privopt preview`: the accuracy to expect, before any budget is spent."""

from typing import Annotated

from typer import Option

import privopt as po
from privopt.cli import options
from privopt.cli.output import print_json, say


def preview(
    people: Annotated[int, Option(help="A round, public guess at the number of people.")],
    k: Annotated[int, Option("-k", "--k", help="How many sites to place.")] = 8,
    epsilon: options.Epsilon = None,
    delta: options.Delta = None,
    rho: options.Rho = None,
    json: options.Json = False,
) -> None:
    """See what accuracy a budget buys, on a simulated town. It reads no data."""
    from privopt.cli.progress import working

    with working("Simulating releases"):
        result = po.preview(people, k=k, epsilon=epsilon, delta=delta, rho=rho)
    if json:
        print_json(result.to_dict())
    else:
        say(str(result))
