"""`privopt ledger`: keep one privacy budget across many releases."""

from pathlib import Path
from typing import Annotated

import typer

import privopt as po
from privopt.cli import options
from privopt.cli.output import print_json, say

app = typer.Typer(help="Keep one privacy budget across many releases.", no_args_is_help=True)

LedgerPath = Annotated[Path, typer.Argument(help="The ledger file.")]


@app.command()
def create(
    path: LedgerPath,
    epsilon: options.Epsilon = None,
    delta: options.Delta = None,
    rho: options.Rho = None,
    json: options.Json = False,
) -> None:
    """Start a ledger with a total for all releases together. It never replaces a file."""
    show(po.Ledger.create(path, epsilon=epsilon, delta=delta, rho=rho).path, json)


@app.command()
def show(path: LedgerPath, json: options.Json = False) -> None:
    """List what was spent and what is left. Changes nothing."""
    ledger = po.Ledger(path)
    if json:
        print_json({"path": str(ledger.path), **ledger.balance().to_dict()})
    else:
        say(f"Ledger {ledger.path}\n{ledger.balance()}")
