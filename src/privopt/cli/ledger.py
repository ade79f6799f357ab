"""`privopt ledger`: keep one privacy budget across many releases."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from privopt.privacy.ledger import Ledger

app = typer.Typer(help="Keep one privacy budget across many releases.", no_args_is_help=True)

LedgerPath = Annotated[Path, typer.Argument(help="The ledger file.", show_default=False)]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


@app.command()
def create(
    path: LedgerPath,
    epsilon: Annotated[float | None, typer.Option(help="The total for all releases.")] = None,
    delta: Annotated[float | None, typer.Option(help="Leave out for pure DP.")] = None,
    rho: Annotated[float | None, typer.Option(help="A zCDP total, in place of epsilon.")] = None,
    as_json: AsJson = False,
) -> None:
    """Start a ledger with a total budget. It never replaces a file."""
    from privopt.privacy.ledger import Ledger

    _print(Ledger.create(path, epsilon=epsilon, delta=delta, rho=rho), as_json)


@app.command()
def show(path: LedgerPath, as_json: AsJson = False) -> None:
    """List what was spent and what is left. Changes nothing."""
    from privopt.privacy.ledger import Ledger

    _print(Ledger(path), as_json)


def _print(ledger: "Ledger", as_json: bool) -> None:
    balance = ledger.balance()
    if as_json:
        typer.echo(json.dumps({"path": str(ledger.path), **balance.to_dict()}, indent=2))
    else:
        typer.echo(f"Ledger {ledger.path}\n{balance!r}")
